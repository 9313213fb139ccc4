"""`--vectors`: reading tables, cutting words into their pieces, and folding them into a model."""

import gzip
import json
import pickle
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import save_file

from chainfield import ChainfieldError, Document, load, train
from chainfield.features.vectors.reading import read_vectors
from chainfield.features.vectors.vocabulary import Vocabulary
from chainfield.models.linear import vectors
from chainfield.models.linear.dense import DenseWeights
from chainfield.runtime import spill, store

_RANDOM = random.Random(0)
# Nothing but its vector tells a word's tag.
WORDS = sorted({"".join(_RANDOM.choices("abcdefgh", k=6)) for _ in range(400)}, key=lambda _: _RANDOM.random())
TAGS = {word: "XYZ"[number % 3] for number, word in enumerate(WORDS)}
SEEN, UNSEEN = WORDS[:300], WORDS[300:]


def tagged(words, tags=TAGS):
    sentences = [words[first : first + 5] for first in range(0, len(words), 5)]
    return Document.from_sentences(sentences, [[tags[word] for word in sentence] for sentence in sentences])


def vector_lines(tags=TAGS):
    noise = np.random.default_rng(0).normal(0, 0.1, (len(tags), 12))
    rows = np.eye(12)[["XYZ".index(tag) for tag in tags.values()]] + noise
    return [" ".join([word, *map("{:.4f}".format, row)]) for word, row in zip(tags, rows, strict=True)]


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    path = tmp_path_factory.mktemp("vectors") / "words.vec"
    path.write_text("\n".join([f"{len(WORDS)} 12", *vector_lines()]))
    return path


@pytest.fixture(scope="module")
def tagger(table):
    return train(tagged(SEEN), vectors=table, threads=1)


def emissions(tagger, document):
    return tagger.model.scores([document])[0].emissions


@given(
    st.sets(st.text(" abж", min_size=1, max_size=3), min_size=1), st.lists(st.text("abжc", max_size=7)), st.booleans()
)
def test_words_are_cut_by_the_longest_piece_at_each_place(pieces, words, filter_passes_all):
    pieces = sorted(pieces)

    def cut(word):
        found, place = [], 0
        while place < len(word):
            forms = [(end, mark + word[place:end]) for end in range(len(word), place, -1) for mark in (" ", "")]
            known = [(end, form) for end, form in forms if form in pieces and (place == 0 or form[0] != " ")]
            found += [pieces.index(form) for _, form in known[:1]]
            place = known[0][0] if known else place + 1
        return found

    vocabulary, _ = Vocabulary.of([piece.encode() for piece in pieces], is_cased=True)
    if filter_passes_all:
        vocabulary._filter.fill(255)
    split = vocabulary.split(words)
    assert [rows.tolist() for rows in np.split(split.rows, split.starts[1:])[:-1]] == list(map(cut, words))


def test_words_that_training_never_showed_are_tagged_by_their_vectors(tagger):
    assert train(tagged(SEEN), threads=1).evaluate(tagged(UNSEEN)).accuracy < 0.6
    assert tagger.evaluate(tagged(UNSEEN)).accuracy > 0.95
    # This table has no capitals, and a longer word is known by its start.
    assert tagger.tag([word.upper() + "!" for word in UNSEEN[:5]]).tags == [TAGS[word] for word in UNSEEN[:5]]


def test_a_word_is_also_looked_up_in_other_letter_case(write):
    # Capitals count in this table, and it has only one spelling of each word: the one that the text lacks.
    tags = {word.title() if number % 2 else word: tag for number, (word, tag) in enumerate(TAGS.items())}
    in_text = {word.title() if word.islower() else word.lower(): tag for word, tag in tags.items()}
    words = list(in_text)
    lines = vector_lines(tags | {word: in_text[word] for word in words[:30]})  # but for these few
    tagger = train(tagged(words[:300], in_text), vectors=write("cased.vec", "\n".join(lines)), threads=1)
    document = tagged(words[300:], in_text)
    assert tagger.evaluate(document).accuracy > 0.95
    named = list(tagger.model.contributions(document, range(len(document))))
    assert named[0][0][-2:] == [f"vector.lower[0]={words[300]}", f"vector.title[0]={words[300]}"]
    assert np.allclose([table.sum(axis=0) for _, table in named], emissions(tagger, document), atol=1e-5)


def test_characters_have_vectors_too(write):
    tags = {chr(0x4E00 + number): "XYZ"[number % 3] for number in range(200)}
    characters = random.Random(0).sample(list(tags), 200)
    tagger = train(tagged(characters[:150], tags), vectors=write("han.vec", "\n".join(vector_lines(tags))), threads=1)
    assert tagger.tokenizer.unit == "char" and tagger.evaluate(tagged(characters[150:], tags)).accuracy > 0.95


@pytest.mark.parametrize("model", ["crf", "memm"])
def test_the_model_needs_no_other_file_and_every_route_gives_its_scores(model, write, tmp_path):
    path, document = write("words.vec", "\n".join(vector_lines())), tagged([*UNSEEN, *SEEN[:3]])
    tagger = train(tagged(SEEN), model=model, vectors=path, threads=1)
    path.unlink()
    tagger.save(tmp_path / "model")
    for copy in (load(tmp_path / "model"), pickle.loads(pickle.dumps(tagger))):
        assert np.array_equal(emissions(copy, document), emissions(tagger, document))


def test_explain_names_the_vectors_and_accounts_for_the_whole_score(tagger):
    document = tagged(UNSEEN[:10])
    named = list(tagger.model.contributions(document, range(10)))
    assert named[4][0][-2:] == [f"vector[0]={UNSEEN[4]}", f"vector[-1]={UNSEEN[3]}"]
    assert np.allclose([table.sum(axis=0) for _, table in named], emissions(tagger, document), atol=1e-5)


def test_folding_keeps_the_scores_and_obeys_the_limit_on_size(tagger, table, monkeypatch):
    monkeypatch.setattr(DenseWeights, "folded", lambda self: self)
    whole, document = train(tagged(SEEN), vectors=table, threads=1), tagged(UNSEEN)
    assert whole.model.dense[0].source.rows.shape[1] == 12 and tagger.model.dense[0].source.rows.shape[1] == 9
    assert np.allclose(emissions(whole, document), emissions(tagger, document), atol=0.03)
    monkeypatch.undo()
    monkeypatch.setattr(vectors, "_MOST_NUMBERS", 3 * len(WORDS))
    small = train(tagged(SEEN), vectors=table, threads=1)
    assert small.model.dense[0].source.rows.shape[1] == 3 and small.evaluate(document).accuracy > 0.95


def test_vectors_that_outgrow_memory_go_to_disk_and_give_the_same_model(tagger, table, monkeypatch):
    monkeypatch.setattr(spill, "total_memory", lambda: 1000)
    assert isinstance(spill.large_array((300, 36), "").base, np.memmap)
    assert train(tagged(SEEN), vectors=table, threads=1).contents().checksum() == tagger.contents().checksum()
    with pytest.raises(ChainfieldError, match="TMPDIR"):
        spill.large_array((2**40, 2**10), "the vectors")


def test_a_file_reads_alike_however_it_was_saved(table, write):
    lines = vector_lines()
    saved = {
        "glove.txt": "\n".join(lines),
        "windows.vec": f"\ufeff{len(lines)} 12\r\n" + " \r\n".join(lines) + "\r\n\r\n",
        "tabs.vec": "\n".join(lines).replace(" ", "\t"),
        "words.vec.gz": gzip.compress(table.read_bytes()),
    }
    pieces, rows = read_vectors(table)
    for name, content in saved.items():
        other_pieces, other_rows = read_vectors(write(name, content))
        assert other_pieces == pieces and np.array_equal(other_rows, rows)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a 1 2\nb 1\n", "line 2: this is not a word and 2 numbers"),
        ("a 1 2\nb 1 2 3\n", "line 2: this is not a word and 2 numbers"),
        ("a 1 2\nb 1 nan\n", "line 2"),
        (b"2 3\nab \x00\x01\xff\xfe", "line 2.*as text"),
        ("just words\n", "line 1"),
        ("", "no vectors in it"),
        ("кот 1 2\nпёс 2 1\n", "the text is in the Latin script"),
        ("zzz 1 2\nyyy 2 1\n", "no vectors for the words"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(write, content, message):
    with pytest.raises(ChainfieldError, match=message):
        train(tagged(SEEN), vectors=write("words.vec", content))


@pytest.mark.parametrize("name", ["words.vec", "./missing", "a/b/c", "/missing/folder", "no such name"])
def test_a_mistyped_path_is_not_sent_to_the_hub(name, monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(ChainfieldError, match="no such file or folder"):
        read_vectors(name)
    with pytest.raises(ChainfieldError, match="needs the hub extra"):
        read_vectors("owner/model")


@pytest.fixture
def hub_files(monkeypatch):
    """The files of the model owner/model, by name, on a hub that is only a dict."""
    client, files = pytest.importorskip("huggingface_hub"), {}

    def download(model, name):
        found = files.get(name) if model == "owner/model" else None
        if not isinstance(found, Path):
            raise (found or client.errors.EntryNotFoundError)(name)
        return found

    monkeypatch.setattr(client, "hf_hub_download", download)
    monkeypatch.setattr(client, "list_repo_files", lambda model: list(files))
    return files


def test_word_vectors_come_from_the_hub_by_the_name_of_their_model_or_file(hub_files, table):
    hub_files |= {"README.txt": table, "vectors/words.vec": table}
    assert read_vectors("owner/model")[0] == read_vectors(table)[0]
    hub_files["words.txt"] = table
    with pytest.raises(ChainfieldError, match=r"Name one, as in hf://owner/model/vectors/words\.vec"):
        read_vectors("owner/model")
    assert read_vectors("hf://owner/model/vectors/words.vec")[0] == read_vectors(table)[0]
    with pytest.raises(ChainfieldError, match="owner/model has no such file"):
        read_vectors("hf://owner/model/other.vec")


def test_with_no_network_a_cached_encoder_needs_only_one_of_the_files_of_a_tokeniser(hub_files, write, tmp_path):
    from huggingface_hub.errors import LocalEntryNotFoundError

    save_file({"embeddings.word_embeddings.weight": np.ones((2, 2), np.float32)}, tmp_path / "weights")
    hub_files |= {"tokenizer.json": LocalEntryNotFoundError, "model.safetensors": tmp_path / "weights"}
    with pytest.raises(ChainfieldError, match="cannot be reached"):
        read_vectors("owner/model")
    hub_files["vocab.txt"] = write("vocab.txt", "ab\n##c\n")
    assert read_vectors("owner/model")[0] == {b" ab": 0, b"c": 1}


@pytest.mark.parametrize(
    "spoil",
    [
        lambda settings: settings["layout"].clear(),
        lambda settings: settings["layout"][0].update(offset=7),
        lambda settings: settings["layout"][0].update(spelling="other"),
        lambda settings: settings["layout"][0].update(width=999),
        lambda settings: settings.update(end_weights=[1e300, 0]),
    ],
)
def test_the_layout_in_a_model_file_is_checked(tagger, tmp_path, spoil):
    contents = tagger.contents()
    spoil(contents.settings["model"]["dense_sources"][0])
    store.save(tmp_path / "model", contents)
    with pytest.raises(ChainfieldError, match="damaged"):
        load(tmp_path / "model")


@pytest.mark.parametrize(
    ("file", "content", "pieces"),
    [
        ("vocab.txt", "ab\n##c\n##d\n,\n中\n", [" ab", "c", "d", ",", "中"]),
        ("vocab.json", json.dumps({"Ġab": 0, "c": 1, "ĠÐ¶": 2}), [" ab", "c", " ж"]),
        ("tokenizer.json", json.dumps({"model": {"vocab": [["▁ab", -1], ["c", -2]]}}), [" ab", "c"]),
    ],
)
def test_each_family_of_tokenisers_marks_the_start_of_a_word_alike(write, tmp_path, file, content, pieces):
    write(file, content)
    weights = {"bert.embeddings.position_embeddings.weight": np.zeros((9, 2), np.float16)}
    weights["bert.embeddings.word_embeddings.weight"] = np.ones((5, 2), np.float16)
    save_file(weights, tmp_path / "model.safetensors")
    found, rows = read_vectors(tmp_path)
    assert found == {piece.encode(): row for row, piece in enumerate(pieces)} and rows.tolist() == [[1, 1]] * 5


def test_pytorch_is_never_imported(table):
    code = (
        "import sys, chainfield\n"
        f"data = chainfield.Document.from_sentences([{SEEN[:3]}], [['X', 'Y', 'Z']])\n"
        f"chainfield.train(data, vectors={str(table)!r}).tag('a')\n"
        "assert not {'torch', 'transformers', 'huggingface_hub'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_text_with_no_capitals_has_its_own_weights_for_the_same_table(table, tmp_path):
    def with_names(words):
        spelled = {word.title() if TAGS[word] == "X" else word: "B-X" if TAGS[word] == "X" else "O" for word in words}
        return tagged(list(spelled), spelled)

    tagger, names = train(with_names(SEEN), vectors=table, threads=1), with_names(UNSEEN)
    arrays = tagger.contents().arrays
    assert "caseless/vectors.v2/weights" in arrays and "caseless/vectors.rows" not in arrays
    tagger.save(tmp_path / "model")
    assert load(tmp_path / "model").evaluate(tagged(UNSEEN, dict(zip(UNSEEN, names.tags, strict=True)))).accuracy > 0.95
