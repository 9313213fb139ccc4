"""The pipeline component, and `.spacy` files as spaCy writes them."""

import pickle
import subprocess
import sys
from importlib import import_module

import pytest

from chainfield import ChainfieldError, Document, train
from chainfield.data import formats
from chainfield.errors import DataWarning

spacy = pytest.importorskip("spacy")
import_module("chainfield.spacy")  # one test finds it by its entry point instead

TEXT = "Ann Lee joined Bank of Oslo."
SPANS = [(0, 7, "PER"), (15, 27, "ORG"), (23, 27, "LOC")]


def pipeline(tagger, folder, **config):
    tagger.save(folder / "my.model")
    nlp = spacy.blank("en")
    nlp.add_pipe("chainfield", config={"path": str(folder / "my.model"), **config})
    return nlp


def places(spans):
    return sorted((span.start_char, span.end_char, span.label_) for span in spans)


def saved(path, docs):
    spacy.tokens.DocBin(docs=docs).to_disk(path)
    return path


@pytest.fixture(scope="module")
def nested():
    return train([Document.from_text(TEXT, SPANS)] * 20, threads=1)


def test_entities_and_the_span_group_survive_saving(nested, tmp_path):
    nlp = pipeline(nested, tmp_path)
    (tmp_path / "my.model").unlink()
    nlp.to_disk(tmp_path / "pipeline")
    from_bytes = spacy.util.load_model_from_config(nlp.config).from_bytes(nlp.to_bytes())
    for one in (nlp, spacy.load(tmp_path / "pipeline"), from_bytes, pickle.loads(pickle.dumps(nlp))):
        first, empty, blank, last = one.pipe([TEXT, "", " \n", TEXT])
        assert not empty.ents and not blank.ents
        for doc in (first, last, one(TEXT)):
            assert (places(doc.ents), places(doc.spans["sc"])) == (SPANS[:2], SPANS)


@pytest.mark.parametrize(("overwrite", "last"), [(False, (23, 27, "CITY")), (True, SPANS[1])])
def test_earlier_entities(nested, tmp_path, overwrite, last):
    nlp = pipeline(nested, tmp_path, overwrite_ents=overwrite)
    nlp.add_pipe("entity_ruler", first=True).add_patterns([{"label": "CITY", "pattern": "Oslo"}])
    assert places(nlp(TEXT).ents) == [SPANS[0], last]


def test_a_wrong_path_is_named():
    nlp = spacy.blank("en")
    nlp.add_pipe("chainfield", config={"path": "absent.model"})
    with pytest.raises(ChainfieldError, match=r"absent\.model"):
        nlp(TEXT)


def test_tags_go_from_a_file_to_the_same_attributes(tmp_path):
    tags = {"pos": ["PROPN", "VERB"], "tags": ["NNP", "VBD"], "morphs": ["", "Tense=Past"]}
    path = saved(tmp_path / "a.spacy", [spacy.tokens.Doc(spacy.blank("en").vocab, ["Ann", "left"], **tags)] * 5)
    tagger = train(path, label="pos,tag,morph", threads=1)
    assert tagger.evaluate(path).as_dict()["accuracy"] == 1
    nlp = pipeline(tagger, tmp_path)
    found = [(token.pos_, token.tag_, str(token.morph)) for token in nlp("Ann \n left")]
    assert found == [("PROPN", "NNP", ""), ("", "", ""), ("VERB", "VBD", "Tense=Past")]
    assert len(nlp("")) == 0
    assert [token.pos_ for token in pipeline(train(path, threads=1), tmp_path)("Ann left")] == tags["pos"]


def test_entities_span_groups_and_unknown_tokens_are_read(tmp_path):
    whole, partial, untouched = spacy.blank("en").pipe([TEXT] * 3)
    whole.spans["sc"] = [whole.char_span(*span) for span in SPANS]
    whole.ents = list(whole.spans["sc"])[:2]
    partial.set_ents([partial.char_span(*SPANS[0])], missing=[partial[3:6]])
    path = saved(tmp_path / "a.spacy", [whole, partial, untouched] * 5)
    with pytest.warns(DataWarning, match="left out"):
        first, second, *_ = formats.read(path, None, formats.ReadRequest())
        assert train(path, label="sc", threads=1).evaluate(path).as_dict()["f1"] == 1
        assert [span.text for span in train(path, threads=1).tag(TEXT).spans] == ["Ann Lee", "Bank of Oslo"]
    assert [(span.start, span.end, span.label) for span in first.spans] == SPANS[:2]
    assert second.tags == ["B-PER", "I-PER", "O", "-", "-", "-", "O"]
    with pytest.raises(ChainfieldError, match=r"--label pos is none of its labels \(ents, sc\)"):
        train(path, label="pos")


@pytest.mark.parametrize(("lost", "label"), [("Surname", None), ("Lee", None), ("Proper", "tag")])
def test_a_file_that_lacks_one_of_its_strings_is_refused(lost, label, tmp_path):
    doc = spacy.tokens.Doc(spacy.blank("xx").vocab, ["Lee", "sang"], tags=["Proper", "Verb"], ents=["B-Surname", "O"])
    packed = spacy.tokens.DocBin(docs=[doc])
    packed.strings.remove(lost)
    packed.to_disk(tmp_path / "a.spacy")
    with pytest.raises(ChainfieldError, match=r"a\.spacy.*: spaCy cannot read it"):
        train(tmp_path / "a.spacy", label=label)


def test_a_damaged_file_and_a_missing_extra(write, monkeypatch):
    with pytest.raises(ChainfieldError, match=r"a\.spacy: spaCy cannot read it"):
        train(write("a.spacy", "text"))
    monkeypatch.setitem(sys.modules, "spacy", None)
    with pytest.raises(ImportError, match=r'pip install ".\[spacy\]"'):
        train("a.spacy")


def test_spacy_finds_the_component_with_no_import_of_ours(nested, tmp_path):
    pipeline(nested, tmp_path).to_disk(tmp_path / "pipeline")
    program = f"""
import sys
sys.modules["torch"] = None  # spaCy would take seconds to import it
import spacy
spacy.blank("en")
assert "numba" not in sys.modules
print(spacy.load("pipeline")({TEXT!r}).ents)
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "(Ann Lee, Bank of Oslo)\n", done.stderr


def test_a_column_of_span_tags_sets_entities_beside_the_other_columns(tmp_path):
    words, tags = ["Ann", "Lee", "left"], ["PROPN\tB-PER", "PROPN\tI-PER", "VERB\tO"]
    tagger = train(Document.from_sentences([words] * 3, [tags] * 3), label=["upos", "NE"])
    doc = pipeline(tagger, tmp_path)("  Ann Lee left")
    assert places(doc.ents) == [(2, 9, "PER")]
    assert [token.tag_ for token in doc[1:]] == ["PROPN", "PROPN", "VERB"]
