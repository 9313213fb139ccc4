"""A model of fields that starts from an earlier one."""

import pytest

from chainfield import ChainfieldError, load, train
from chainfield.data.corpus import Origin, read_labelled


def test_it_gains_a_field_and_keeps_those_that_the_new_data_lacks(made, folder, write, tmp_path):
    def with_fields(seed):
        record = made.invoice(seed)
        return {**record, "fields": {"due": f"15.0{seed % 9 + 1}.2025", "total": record["fields"]["total"]}}

    earlier, data = load(folder / "invoices.model"), write("new.jsonl", made.as_jsonl(map(with_fields, range(40, 52))))
    train(data, from_=folder / "invoices.model", threads=1).save(tmp_path / "m")
    tagger = load(tmp_path / "m")
    assert tagger.fields == [*earlier.fields, "due"]
    scans = list(read_labelled(folder / "new-invoices.jsonl", None, None, Origin()))
    for seed, before, after in zip(range(100, 112), earlier.tag_all(scans), tagger.tag_all(scans), strict=True):
        assert after.fields == before.fields | with_fields(seed)["fields"]

    unmoved = train(data, from_=folder / "invoices.model", max_iterations=0, threads=1)
    scan = earlier.tokenized(scans[0])
    for before, after in zip(earlier.model.scores([scan]), unmoved.model.scores([scan]), strict=False):
        assert after.emissions == pytest.approx(before.emissions)
        assert after.transitions == pytest.approx(before.transitions)


def test_values_of_another_type_and_a_model_of_tags_are_refused(made, folder, write):
    records = [{**one, "fields": {"date": one["fields"]["seller"]}} for one in map(made.invoice, range(6))]
    data = write("new.jsonl", made.as_jsonl(records))
    with pytest.raises(ChainfieldError, match="'date' has another type"):
        train(data, from_=folder / "invoices.model")
    with pytest.raises(ChainfieldError, match="tags tokens, but the new data has fields"):
        train(data, from_=folder / "forms.model")
