"""The commands as Python functions take what a caller would hand them."""

import pytest

from chainfield import ChainfieldError, convert, extract_files, tag_files, train


@pytest.fixture(scope="module")
def entities(repository):
    return repository / "examples/entities.jsonl"


@pytest.fixture(scope="module")
def tagger(entities):
    return train(entities)


def test_one_path_is_a_list_of_one(tagger, entities, tmp_path):
    tag_files(tagger, [entities], tmp_path / "listed")
    for path in (entities, str(entities), iter([entities])):
        tag_files(tagger, path, tmp_path / "alone")
        assert (tmp_path / "alone").read_bytes() == (tmp_path / "listed").read_bytes()


def test_bad_choices_are_named(tagger, entities, tmp_path):
    with pytest.raises(ChainfieldError, match="no file was given"):
        tag_files(tagger, [])
    with pytest.raises(ChainfieldError, match="Choose jsonl"):
        extract_files(tagger, entities, to="pdf")
    with pytest.raises(ChainfieldError, match="no scheme 'nope'"):
        convert(entities, tmp_path / "out", to="columns", scheme="nope")
