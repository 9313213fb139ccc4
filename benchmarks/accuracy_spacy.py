"""spaCy's default CPU pipeline, as `spacy init config --optimize efficiency` writes it, trained from nothing."""

import io
import tempfile
from pathlib import Path

import spacy
from corpus import Corpus, Result, Sentence
from harness import processor_timed
from spacy.cli.init_config import init_config
from spacy.tokens import Doc, DocBin
from spacy.training.initialize import init_nlp
from spacy.training.loop import train


def save(sentences: list[Sentence], has_spans: bool, path: Path) -> str:
    vocabulary, annotation = spacy.blank("xx").vocab, "ents" if has_spans else "tags"
    DocBin(docs=(Doc(vocabulary, one.tokens, **{annotation: one.tags}) for one in sentences)).to_disk(path)
    return str(path)


def run(corpus: Corpus) -> Result | None:
    """None for a job that the pipeline is not made for: characters, or tokens with further columns."""
    training, test = corpus.sentences("train"), corpus.sentences("test")
    if corpus.unit == "char" or training[0].columns:
        return None
    # spaCy stops by its score on dev data. Where the corpus has none, it gets the last tenth of the training data.
    if corpus.file("dev").exists():
        dev = corpus.sentences("dev")
    else:
        training, dev = training[: len(training) * 9 // 10], training[len(training) * 9 // 10 :]
    config = init_config(lang="xx", pipeline=["ner" if corpus.has_spans else "tagger"], optimize="efficiency")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        config["paths"]["train"] = save(training, corpus.has_spans, folder / "train.spacy")
        config["paths"]["dev"] = save(dev, corpus.has_spans, folder / "dev.spacy")
        training_seconds, _ = processor_timed(lambda: train(init_nlp(config), folder, stdout=io.StringIO()))
        pipeline = spacy.load(folder / "model-best")
    seconds, tagged = processor_timed(lambda: list(pipeline.pipe(Doc(pipeline.vocab, one.tokens) for one in test)))
    if corpus.has_spans:
        predicted = [[f"{word.ent_iob_}-{word.ent_type_}" if word.ent_type_ else "O" for word in doc] for doc in tagged]
    else:
        predicted = [[word.tag_ for word in doc] for doc in tagged]
    return Result(corpus.score(test, predicted), training_seconds, sum(map(len, predicted)) / seconds)
