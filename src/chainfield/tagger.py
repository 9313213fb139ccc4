"""A trained model with all that it needs to tag text: what is saved, loaded and used by the commands."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from importlib import import_module
from types import ModuleType

import numpy as np

from chainfield import formats, store
from chainfield.chain import ChainBatch
from chainfield.document import WORD, Document, in_batches, joined_bounds, joined_labels
from chainfield.errors import ChainfieldError, InputError
from chainfield.files import PathLike, display_name
from chainfield.labels import LabelSet, Scheme
from chainfield.limits import MAX_LABELS
from chainfield.metrics import Evaluation
from chainfield.model import Model
from chainfield.native.threads import map_ahead, thread_count
from chainfield.options import FeatureFunction

# Each kind's module, imported only when it is used.
MODEL_KINDS = {
    "crf": "chainfield.linear.crf_model",
    "memm": "chainfield.linear.memm_model",
    "hmm": "chainfield.linear.hmm_model",
    "window": "chainfield.torch.window",
    "bilstm": "chainfield.torch.bilstm",
    "transformer": "chainfield.torch.transformer",
}
_BATCH_TOKENS = 8192

Data = PathLike | Document | Iterable[PathLike | Document]


@dataclass(frozen=True)
class Origin:
    """The shape of the training data, which says how to read what comes later."""

    format: str | None = None  # None for documents made in Python
    label: str | None = None
    column_count: int = 1  # without the label
    tags: tuple[str, ...] = ()  # as the user spells them
    last_column_has_tags: bool = False


@dataclass(frozen=True, eq=False, repr=False)
class Tagger:
    """Made by `train` or `load`. It is never changed, so threads may share it."""

    kind: str
    model: Model
    labels: LabelSet
    origin: Origin

    def __repr__(self) -> str:
        return f"<Tagger: {self.kind}, {len(self.origin.tags)} tags>"

    def tag(self, text: str | Sequence[str] | Document) -> Document:
        """Tag raw text, one sentence given as a list of tokens, or a Document. See `tokens`, `tags` and `spans`."""
        if isinstance(text, str):
            from chainfield.tokenize import tokenize

            text = tokenize(text)
        elif not isinstance(text, Document):
            text = Document.from_sentences([text])
        [tagged] = self._label_batch([text])
        return replace(tagged, spans=self.labels.spans(tagged))

    def label(self, documents: Iterable[Document], threads: int | None = None) -> Iterator[Document]:
        """The documents with predicted `tags`, in order, as they come. It makes no Span objects."""
        for batch in map_ahead(self._label_batch, in_batches(documents, _BATCH_TOKENS), thread_count(threads)):
            yield from batch

    def chain(self, documents: Sequence[Document]) -> ChainBatch:
        """The scores of the documents' sentences over `labels.names`, with ill-formed spans forbidden."""
        for document in documents:
            self._check_columns(document)
        scores, rules = self.model.scores(documents), self.labels.constraints
        transitions, start, end = scores.transitions, scores.start, scores.end
        if rules is not None:
            transitions = transitions + rules.transitions
            start = rules.start if start is None else start + rules.start
            end = rules.end if end is None else end + rules.end
        return ChainBatch(scores.emissions, joined_bounds(documents), transitions, start, end, threads=1)

    def evaluate(
        self, data: Data, *, format: str | None = None, encoding: str | None = None, threads: int | None = None
    ) -> Evaluation:
        """Score the tagger on labelled files or documents."""
        evaluation = Evaluation(has_spans=self.labels.scheme is not None)
        batches = in_batches(read_labelled(data, format, encoding, self.origin), _BATCH_TOKENS)
        for gold, tagged in map_ahead(lambda batch: (batch, self._label_batch(batch)), batches, thread_count(threads)):
            evaluation.add(joined_labels(gold), joined_labels(tagged), joined_bounds(gold))
        return evaluation

    def save(self, path: PathLike) -> None:
        """Write the model file. If that fails, what was at `path` stays whole."""
        contents = self.model.contents()
        settings = {"kind": self.kind, "labels": asdict(self.labels), "origin": asdict(self.origin)}
        store.save(path, store.Contents({**settings, "model": contents.settings}, contents.arrays))

    def _label_batch(self, documents: list[Document]) -> list[Document]:
        filled = [document for document in documents if len(document)]
        path, bounds = (self.chain(filled).viterbi()[0] if filled else np.empty(0, np.int64), joined_bounds(documents))
        tags, ends = self.labels.decode(path, bounds), np.cumsum(list(map(len, documents))).tolist()
        return [doc.with_labels(tags[end - len(doc) : end]) for doc, end in zip(documents, ends, strict=True)]

    def _check_columns(self, document: Document) -> None:
        missing = [name for name in self.model.columns if name not in document.columns]
        count, origin = len(document.columns), self.origin
        if not missing and count == origin.column_count > 1 and not origin.last_column_has_tags:
            # Without this, a file of words and gold tags would pass for one of words and an extra column.
            name, last = list(document.columns.items())[-1]
            if name in self.model.columns and set(last.values) <= set(origin.tags):
                missing = [name]
        if missing:
            raise document.error(
                f"the model needs column{'s' * (len(missing) > 1)} {' and '.join(missing)} (the {WORD} is column 0), "
                f"which this input lacks. Give it {origin.column_count} columns before any label, as in training, "
                "or train a model on the words alone."
            )


def load(path: PathLike, features: FeatureFunction | None = None) -> Tagger:
    """Open a model file. It holds no code, so a model trained with a feature function needs that again."""
    with store.opened(path) as contents:
        settings, stored = contents.settings, contents.settings["labels"]
        schemes = (stored[key] and Scheme(**stored[key]) for key in ("scheme", "inner_scheme"))
        labels = LabelSet(tuple(stored["names"]), *schemes)
        origin = Origin(**{**settings["origin"], "tags": tuple(settings["origin"]["tags"])})
        all_text = all(isinstance(name, str) for name in (*labels.names, *origin.tags, origin.label or ""))
        store.require(all_text and 0 < len(labels) <= MAX_LABELS, "its labels are invalid")
        store.require(isinstance(origin.column_count, int), "its column count is invalid")
        model = module_of(settings["kind"]).restore(store.Contents(settings["model"], contents.arrays), labels)
    if hasattr(model, "with_features"):
        model = model.with_features(features, display_name(path))
    elif features is not None:
        raise InputError.at(display_name(path), None, "this model takes no feature function. Leave `features` out.")
    return Tagger(settings["kind"], model, labels, origin)


def module_of(kind: str) -> ModuleType:
    if kind not in MODEL_KINDS:
        raise ChainfieldError(f"{kind!r} is not a kind of model. Choose from {', '.join(MODEL_KINDS)}.")
    return import_module(MODEL_KINDS[kind])


def read_labelled(data: Data, format: str | None, encoding: str | None, origin: Origin) -> Iterator[Document]:
    """The documents of files that should be like the training data. A file with no tokens is an error."""
    for item in listed(data):
        if isinstance(item, Document):
            yield item
            continue
        own_format, tokens = formats.format_of(item, format), 0
        label = origin.label if origin.format in (own_format, None) else None
        for document in formats.read(item, own_format, formats.Request(label=label, encoding=encoding)):
            tokens += len(document)
            if len(document):
                yield document
        if not tokens:
            raise InputError.at(display_name(item), None, "there are no tokens in it. Give a file of labelled text.")


def listed(data: Data) -> list[PathLike | Document]:
    items = list(data) if isinstance(data, Iterable) and not isinstance(data, str) else [data]
    for item in items:
        if not isinstance(item, str | Document) and not hasattr(item, "__fspath__"):
            raise InputError(f"{item!r:.60} is no path and no Document. Wrap lists with Document.from_sentences.")
    return items
