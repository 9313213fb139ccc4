import json
import random
from types import SimpleNamespace

import pytest

from chainfield import train

PEOPLE = ["Ada Byron", "Alan Kay", "Grace Hopper", "Emmy Noether", "Kurt Gödel", "Marie Curie"]
PLACES = ["Oslo", "Lima", "New York", "Cape Town", "Kyoto", "Perth"]
FILLER = "the a long report said that after much rain and some delay we all saw how it went on".split()  # noqa: SIM905


def record(seed):
    """A person and a place, among words that make each text differ from the others."""
    rng = random.Random(seed)
    text, spans = "", []
    for label, names in (("PER", PEOPLE), ("LOC", PLACES)):
        text += " ".join(rng.choices(FILLER, k=5)) + " "
        name = rng.choice(names)
        spans.append({"start": len(text), "end": len(text) + len(name), "label": label})
        text += name + " "
    return {"id": seed, "text": text + "today", "spans": spans}


def sentence(seed):
    """Words with their parts of speech."""
    rng = random.Random(seed)
    words = {"DET": ["the", "a", "some"], "ADJ": ["old", "red", "shy"], "NOUN": ["cat", "dog", "owl", "fox"]}
    words["VERB"] = ["sees", "likes", "hears"]
    return [(rng.choice(words[tag]), tag) for tag in ("DET", "ADJ", "NOUN", "VERB", "DET", "ADJ", "NOUN")]


def as_jsonl(records):
    return "".join(json.dumps(one, ensure_ascii=False) + "\n" for one in records)


def as_columns(sentences):
    return "".join("".join(f"{word} {tag}\n" for word, tag in one) + "\n" for one in sentences)


@pytest.fixture(scope="package")
def texts():
    return SimpleNamespace(record=record, sentence=sentence, as_jsonl=as_jsonl, as_columns=as_columns)


@pytest.fixture(scope="package")
def taggers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("annotation")
    (folder / "names.jsonl").write_text(as_jsonl(map(record, range(60))), "utf-8")
    (folder / "tags.conll").write_text(as_columns(map(sentence, range(40))), "utf-8")
    return SimpleNamespace(names=train(folder / "names.jsonl"), tags=train(folder / "tags.conll"))
