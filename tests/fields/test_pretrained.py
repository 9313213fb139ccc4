"""Vectors and distillation, on scans."""

import json

import numpy as np
import pytest

from chainfield import distill, load, train


@pytest.mark.parametrize("name", ["invoices", "forms"])
def test_a_model_of_scans_weighs_vectors_and_teaches_a_student(folder, write, tmp_path, name):
    letters, new = "abcdefабвгдеёиклмнопрстуСИЗ0123456789", folder / f"new-{name}.jsonl"
    rows = np.random.default_rng(0).normal(size=(len(letters), 4)).round(2).astype(str)
    table = write("letters.vec", "\n".join(map(" ".join, np.column_stack([list(letters), rows]))))
    train(folder / f"{name}.jsonl", vectors=table, reading_order=name == "forms", threads=1).save(tmp_path / "model")
    tagger = load(tmp_path / "model")
    assert tagger.model.dense[0].matrix.any() and tagger.evaluate(new).headline[1] > 0.9

    records = map(json.loads, (folder / f"{name}.jsonl").read_text("utf-8").splitlines())
    unlabelled = [{key: record[key] for key in record.keys() - {"fields", "tags"}} for record in records]
    student = distill(tagger, write("raw.jsonl", "\n".join(map(json.dumps, unlabelled))), threads=1)
    assert student.kind == tagger.kind and student.model.dense and student.evaluate(new).headline[1] > 0.9
