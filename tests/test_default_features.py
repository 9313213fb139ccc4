"""The default features and the columns that they derive, each against a plain way to get the same."""

import pickle
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from thread_ranks import ThreadRanks

from chainfield import ChainfieldError, Document, load, train
from chainfield.chain.lattice import Lattice
from chainfield.data.summary import CorpusSummary
from chainfield.data.tag_summary import TagSummary
from chainfield.document import Column
from chainfield.errors import ModelFileError
from chainfield.features.crfpp import TemplateFile
from chainfield.features.defaults import default_templates, named
from chainfield.features.derived.folds import Folds
from chainfield.features.derived.letters import Letters
from chainfield.features.derived.mentions import Mentions
from chainfield.features.derived.phrase_columns import PhraseColumns
from chainfield.features.derived.phrases import Entry, Phrases, read_phrases
from chainfield.features.derived.training_spans import learn_phrases
from chainfield.features.derived.usual_tags import learn_usual_tags
from chainfield.features.view_sets import view_fingerprints
from chainfield.features.views import VIEWS
from chainfield.labels import TokenSpans
from chainfield.linear.likelihood import Targets, crf_loss
from chainfield.linear.margin import mistake_costs, with_margin
from chainfield.models.linear.crf import training_examples
from chainfield.models.options import Options
from chainfield.models.run import Run, TrainingSet
from chainfield.native.fingerprints import fingerprint_strings
from chainfield.runtime import store
from chainfield.runtime.distributed import Ranks


@given(st.lists(st.text("aZ9-я語İ😀 \0", max_size=18), max_size=6))
def test_every_view_has_the_fingerprints_of_its_strings(values):
    expected = [fingerprint_strings(view(values)) for view in VIEWS.values()]
    assert np.array_equal(view_fingerprints(values, list(VIEWS)), expected)


@given(st.lists(st.text("abZ9-", max_size=6), max_size=6))
def test_a_shape_has_a_letter_for_each_run_of_one_class(values):
    expected = ["".join(key for key, _ in groupby(word.translate(str.maketrans("abZ", "xxX")))) for word in values]
    assert VIEWS["shape"](values) == expected


def test_views_say_what_saved_models_expect():
    expected = {"shape": "XxXx-9", "pattern": "XxXxxxxx", "stem": "mcdona", "gram3@2": "don", "script": "LATIN"}
    assert {name: VIEWS[name](["McDonald-42"])[0] for name in expected} == expected
    assert VIEWS["script"](list("語三の7。")) == ["CJK", "number", "HIRAGANA", "number", "Po"]


@given(st.lists(st.tuples(st.integers(0, 3), st.sampled_from("ABC")), min_size=1, max_size=19), st.integers(0, 19))
def test_usual_tags_come_only_from_the_other_folds(tokens, cut):
    keys, tags = np.array([key for key, _ in tokens], np.uint64), Column.of(tag for _, tag in tokens)
    table, unseen = learn_usual_tags(keys, tags, Folds((np.arange(len(tokens)) >= cut).astype(int)))

    def describe(key, evidence):
        counts = Counter(tag for own, tag in evidence if own == key)
        ranked = sorted(counts, key=lambda tag: (counts[tag], tags.values.index(tag)), reverse=True)
        if len(ranked) < 2:
            return f"{'once' if counts.total() == 1 else 'always'} {ranked[0]}" if ranked else "?"
        return f"{'mostly' if counts[ranked[0]] >= 0.75 * counts.total() else 'often'} {ranked[0]}, or {ranked[1]}"

    others = [tokens[cut:] if place < cut else tokens[:cut] for place in range(len(tokens))]
    assert list(unseen["tags"]) == [describe(key, own) for (key, _), own in zip(tokens, others, strict=True)]
    found = table.find(np.arange(5, dtype=np.uint64), np.arange(5))
    assert list(found["tags"]) == [describe(key, tokens) for key in range(5)]


def letters(*sentences):
    document = Document.from_sentences(sentences)
    return Letters.of(document.columns["word"], document.sentence_bounds)


def phrase_columns(phrases, *sentences):
    document = Document.from_sentences(sentences)
    return PhraseColumns(phrases).columns(document.columns["word"], [document])


@pytest.mark.parametrize("seed", range(5))
def test_phrases_are_found_as_by_trying_every_run_of_tokens(seed):
    rng = np.random.default_rng(seed)
    listed = sorted({"".join(rng.choice([*"ab"], rng.integers(1, 6))) for _ in range(30)})
    phrases = Phrases.of([Entry(1, text, text) for text in listed], "list")
    sentences = [rng.choice(["a", "B", "ab", " ", "c"], 12, p=[0.4, 0.3, 0.15, 0.1, 0.05]).tolist() for _ in range(3)]
    expected = [
        (12 * number + first, 12 * number + first + length, text)
        for length in range(1, 11)
        for number, tokens in enumerate(sentences)
        for first in range(13 - length)
        if (text := "".join(tokens[first : first + length]).lower().replace(" ", "")) in listed
        and " " not in (tokens[first], tokens[first + length - 1])
    ]
    [found] = phrases.found(letters(*sentences), [])
    assert [(first, stop, phrases.kinds[kind]) for first, stop, kind in found.tolist()] == expected


def test_a_phrase_matches_whole_tokens_within_a_sentence_whatever_their_case_and_spaces(write):
    phrases = read_phrases(write("list", "\ufeffNew York\tcity\r\n\r\n new york times \rSt. Paul\nork\n"), None)
    columns = phrase_columns(phrases, ["NEW", "York", "Times", "St", ".", "Paul", "New"], ["York"], [*" New York "])
    assert list(columns["place"])[:10] == ["first", "inner", "last", "first", "inner", "last", *"---", "first city"]
    assert list(columns["ends"])[:3] == ["-", "2 city", "3"]
    assert list(columns["through"])[8:] == ["-", "-", *["6+ city"] * 6, "-", "-"]


@pytest.mark.parametrize(("text", "message"), [("\n \n", "list: .*empty"), ("a\n" + "b" * 300, "list, line 2: ")])
def test_a_bad_word_list_is_named(write, text, message):
    with pytest.raises(ChainfieldError, match=message):
        read_phrases(write("list", text), None)


def test_a_training_span_is_known_only_to_the_other_folds():
    text, tags = letters([*"abc"], [*"abd"], [*"cd"]), Column.of(["B-X", "I-X", "S-Y", "B-X", "I-X", "O", "O", "O"])
    bounds = np.array([0, 3, 6, 8])
    phrases, unseen = learn_phrases(
        text, TokenSpans.from_tags(tags, bounds), Folds(np.repeat(range(len(bounds) - 1), np.diff(bounds)))
    )
    assert list(unseen["starts"]) == ["2 once X", "-", "-", "2 once X", "-", "-", "1 once Y", "-"]
    assert list(phrase_columns(phrases, [*"cab"])["place"]) == ["only often Y", "first always X", "last always X"]


def test_mentions_are_other_tokens_of_the_same_text():
    texts = [[["Smithers", "left"], ["Mr", "Smithers", "said"]], [["smithers", "Smithers"]]]
    documents = [Document.from_sentences(sentences).replace(is_one_text=True) for sentences in texts]
    columns = Mentions().columns(Column.of(documents[0].tokens + documents[1].tokens), documents)
    assert list(columns["case"]) == ["capital, after capital", "-", "-", "-", "-", "capital", "small"]
    assert list(columns["count"]) == [*"1001011"]
    assert (columns["before"][0], columns["after"][0], columns["before"][3]) == ("mr", "said", "-")


def test_the_margin_loss_is_the_log_sum_of_scores_plus_costs():
    document = Document.from_sentences([["a", "b"]], [["B-X", "O"]])
    labels = TagSummary.of([document]).label_set()
    costs, emissions = mistake_costs(labels, 1.0, 2.0), np.array([[0.3, -0.2], [1.0, 0.5]])
    assert (labels.names, costs.tolist()) == (("B-X", "O"), [[0, 3], [1, 0]])
    lattice = Lattice(np.zeros((2, 2)), np.float32)
    scores, targets = lattice.pad(emissions), Targets(np.array([0, 2]), np.ones(1), np.array([0, 1], np.int32), None)
    loss = with_margin(crf_loss, costs)(lattice, targets, scores, np.empty_like(scores), lattice.zero_edges(1))
    assert loss == pytest.approx(np.logaddexp.reduce(emissions + costs, axis=1).sum() - 0.8, rel=1e-5)


@pytest.fixture(scope="module")
def names():
    """Random words, of which some are names for no reason that their letters show; and a test part."""
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("abcdefghijklmnop"), 7)) for _ in range(2600)]
    special = set(rng.choice(words, 900))
    sentences = [words[first : first + 5] for first in range(0, 2600, 5)]
    tags = [["B-X" if word in special else "O" for word in sentence] for sentence in sentences]
    parts = (Document.from_sentences(sentences[own], tags[own]) for own in (slice(500), slice(500, None)))
    return *parts, special


def test_a_word_list_finds_new_names_and_is_kept_in_the_model(names, write, tmp_path):
    known, new, special = names
    listed = write("names.txt", "\n".join(sorted(special)).upper())
    assert train(known).evaluate(new).overall.f1 < 0.6
    with pytest.warns(UserWarning, match=r"other\.csv: nothing in this list"):
        assert train(known, lexicon=[write("other.csv", "zz,city"), listed]).evaluate(new).overall.f1 == 1
    train(known, lexicon=str(listed)).save(tmp_path / "model")
    listed.unlink()
    assert load(tmp_path / "model").evaluate(new).overall.f1 == 1


@pytest.mark.parametrize("feature", [lambda listed: {"listed": 2.0 * listed}, lambda listed: [f"listed={listed}"]])
def test_a_feature_function_is_used_and_asked_for_on_loading(names, tmp_path, feature):
    known, new, special = names

    def function(tokens):
        return [feature(token in special) for token in tokens]

    train(known, features=function).save(tmp_path / "model")
    assert load(tmp_path / "model", features=function).evaluate(new).overall.f1 == 1
    with pytest.raises(ChainfieldError, match=r"model: .*trained with a feature function"):
        load(tmp_path / "model")


def test_a_feature_function_that_cannot_be_used_is_refused(names, tmp_path):
    train(names[1]).save(tmp_path / "model")
    with pytest.raises(ChainfieldError, match="trained without"):
        load(tmp_path / "model", features=list)
    for function in (lambda tokens: [{}], lambda tokens: None, lambda tokens: tokens, "suffixes"):
        with pytest.raises(ChainfieldError, match="dict"):
            train(names[1], features=function)


def test_all_possible_states_gives_every_feature_every_label(names):
    weights = train(names[1], all_possible_states=True, c1=0).model.weights[0]
    assert set(weights.pairs.sizes) == {2} != set(train(names[1], c1=0).model.weights[0].pairs.sizes)


@pytest.mark.parametrize("unit", ["word", "char"])
def test_scores_do_not_depend_on_what_else_is_in_the_batch(names, unit):
    tagger = train(replace(names[0], is_one_text=True, unit=unit))
    sentences = [["Abc", "x"], [], ["y", "Abc", " ", ""], ["abc"]]
    apart = [Document.from_sentences([sentence]) for sentence in sentences if sentence]
    alone = np.concatenate([tagger.model.scores([document])[0].emissions for document in apart])
    copy = pickle.loads(pickle.dumps(tagger))
    for batch in ([Document.from_sentences(sentences)], [replace(document, is_one_text=True) for document in apart]):
        assert np.array_equal(copy.model.scores(batch)[0].emissions, alone)


@pytest.mark.parametrize("unit", ["word", "char"])
@pytest.mark.parametrize("tags", [["X"], ["B-X"], ["B-X", *["I-X"] * 11], ["O", "B-X", "I-X", "O"]])
def test_one_sentence_is_enough_to_learn_it(unit, tags):
    document = Document.from_sentences([list("abcdefghijkl"[: len(tags)])], [tags])
    assert train(replace(document, unit=unit, is_one_text=True)).tag(document.tokens).tags == tags


@pytest.mark.parametrize(
    "spoil",
    [
        lambda file: file.arrays["lower/fields"].fill(9999),
        lambda file: file.arrays["lower/keys"].fill(1),
        lambda file: file.settings["model"]["sources"][0]["derived"]["phrases"]["lexicon1"].update(
            reach=[10**9, 10**9]
        ),
    ],
)
def test_stored_tables_are_checked(names, write, tmp_path, spoil):
    train(names[0], lexicon=write("list", names[0].tokens[0]), max_iterations=1).save(tmp_path / "model")
    with store.opened(tmp_path / "model") as contents:
        spoil(contents)
    store.save(tmp_path / "model", contents)
    with pytest.raises(ModelFileError, match="damaged"):
        load(tmp_path / "model")


@pytest.mark.parametrize("unit", ["word", "char"])
def test_ranks_give_their_tokens_the_features_that_one_process_does(unit):
    rng = np.random.default_rng(0)
    # The second rank has no span, and only the third has a whole text.
    documents = []
    for count, tags in ((150, ["B-X", "I-X", "B-Y", "O"]), (3, ["O"]), (200, ["B-X", "O"])):
        words = rng.choice([*"abcdefgABC", f"own{count}"], (count, 7)).tolist()
        document = Document.from_sentences(words, rng.choice(tags, (count, 7)).tolist())
        documents.append(replace(document, unit=unit, is_one_text=count == 200))
    labels, group = TagSummary.of(documents).label_set(True), (threading.Barrier(3, timeout=200), [None] * 3)

    def prepare(own, ranks):
        summary = ranks.merged(CorpusSummary.of(own))
        file = TemplateFile(default_templates(own[0], summary, True), True, [named("lower[0]")])
        return training_examples(TrainingSet(own, labels, summary), file, Options(), Run(ranks=ranks))

    model, whole = prepare(documents, Ranks())
    with ThreadPoolExecutor(3) as pool:
        shares = list(pool.map(lambda rank: prepare([documents[rank]], ThreadRanks(rank, 3, group)), range(3)))
    for kind in ("features", "edge_features"):
        joined = np.concatenate([getattr(examples, kind).attributes for _, examples in shares])
        assert np.array_equal(joined, getattr(whole, kind).attributes)
    words = documents[0].columns["word"]
    expected = {name: list(column) for name, column in model.sources[0].derived.columns(words, documents[:1]).items()}
    for own, _ in shares:
        assert np.array_equal(own.index.fingerprints, model.index.fingerprints)
        assert {
            name: list(column) for name, column in own.sources[0].derived.columns(words, documents[:1]).items()
        } == expected


def test_context_decides_between_a_numeral_and_a_verb(repository):
    tagger = train(repository / "examples/pos-ru.conll")
    assert [tagger.tag(text).tags[0] for text in ("Три дня лил дождь", "Три паркет")] == ["NUM", "VERB"]


@pytest.mark.parametrize("model", ["crf", "memm"])
def test_the_default_model_is_the_same_on_any_threads(corpora, model):
    corpus = corpora / "pos-ru/train.conllu"
    one, three = (train(corpus, model=model, threads=threads, max_iterations=15) for threads in (1, 3))
    assert store.to_bytes(one.contents()) == store.to_bytes(three.contents())


def test_a_letters_script_is_the_same_in_every_python():
    assert VIEWS["script"](list("京两钩三万\uf973\U0002f890")) == ["CJK"] * 3 + ["number"] * 4
