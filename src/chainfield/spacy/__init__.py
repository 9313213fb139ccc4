"""A tagger as a component of a spaCy pipeline: `nlp.add_pipe("chainfield", config={"path": "my.model"})`.

spaCy finds this module by its entry point, and imports it for every pipeline. So the tagger's own modules are
imported only once a component is made.
"""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import tee
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import chainfield
from chainfield.errors import ChainfieldError, ModelFileError
from chainfield.runtime.optional import import_extra

if TYPE_CHECKING:
    from chainfield.tagger import Tagger

spacy = import_extra("spacy", "spacy", "the pipeline component")
Doc = Any  # spaCy's, which a type checker sees only where the extra is installed
_MODEL_FILE = "tagger.model"


class Component:
    """Sets a `Doc`'s entities, or its tokens' tags. The model is saved and loaded with the pipeline.

    Args:
        path: The model file. A pipeline that was saved has its own copy, and no longer needs this one.
        spans_key: The span group that gets all the spans of a model whose spans may overlap.
        overwrite_ents: Where an earlier component's entity overlaps one of the model's, keep the model's.
        min_confidence: As in `Tagger.tag`.
    """

    def __init__(
        self, path: str | None, spans_key: str = "sc", overwrite_ents: bool = False, min_confidence: float | None = None
    ) -> None:
        self.path = path
        self.spans_key = spans_key
        self.overwrite_ents = overwrite_ents
        self.min_confidence = min_confidence
        self._tagger: Tagger | None = None
        if path is not None:
            # `spacy.load` makes the component before it hands over the saved model, so an error must wait.
            with suppress(ModelFileError):
                self._tagger = chainfield.load(path)

    @property
    def tagger(self) -> "Tagger":
        """The model."""
        if self._tagger is None:
            if self.path is None:
                raise ChainfieldError('the component has no model. Add it with config={"path": "my.model"}.')
            self._tagger = chainfield.load(self.path)
        return self._tagger

    def __call__(self, doc: Doc) -> Doc:
        """Annotate one `Doc`."""
        from chainfield.spacy.annotating import model_input

        tagged = self.tagger.tag(model_input(doc, self.tagger), min_confidence=self.min_confidence)
        return self._annotated(doc, tagged)

    def pipe(self, docs: Iterable[Doc], *, batch_size: int | None = None) -> Iterator[Doc]:
        """Annotate many, in order. The tagger makes its own batches, so `batch_size` has no effect."""
        from chainfield.spacy.annotating import model_input

        waiting, ahead = tee(docs)
        inputs = (model_input(doc, self.tagger) for doc in ahead)
        # One thread, since the components before this one run as it reads, and `n_process` is how spaCy uses cores.
        for tagged in self.tagger.tag_all(inputs, min_confidence=self.min_confidence, threads=1):
            yield self._annotated(next(waiting), tagged)

    def to_disk(self, path: str | os.PathLike[str], *, exclude: Iterable[str] = ()) -> None:
        """Save the model in the component's folder."""
        Path(path).mkdir(exist_ok=True)
        self.tagger.save(Path(path, _MODEL_FILE))

    def from_disk(self, path: str | os.PathLike[str], *, exclude: Iterable[str] = ()) -> Self:
        """Load the model from the component's folder."""
        self._tagger = chainfield.load(Path(path, _MODEL_FILE))
        return self

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        """The bytes of the model file."""
        from chainfield.runtime import store

        return store.to_bytes(self.tagger.contents())

    def from_bytes(self, saved: bytes, *, exclude: Iterable[str] = ()) -> Self:
        """Load the model from the bytes of its file, with all the checks that a file gets."""
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, _MODEL_FILE).write_bytes(saved)
            return self.from_disk(folder)

    def _annotated(self, doc: Doc, tagged: "chainfield.Document") -> Doc:
        from chainfield.spacy.annotating import set_spans, set_tags

        tagger = self.tagger
        if tagger.has_spans or tagger.span_columns:
            may_overlap = tagger.has_nested_spans or len(tagger.span_columns) > 1
            set_spans(doc, tagged, self.spans_key if may_overlap else None, self.overwrite_ents)
        if not tagger.has_spans:
            set_tags(doc, tagged, tagger)
        return doc


@spacy.Language.factory(
    "chainfield",
    default_config={"path": None, "spans_key": "sc", "overwrite_ents": False, "min_confidence": None},
    assigns=["doc.ents", "doc.spans", "token.ent_iob", "token.ent_type", "token.tag", "token.pos", "token.morph"],
)
def make_component(
    nlp: Any, name: str, path: str | None, spans_key: str, overwrite_ents: bool, min_confidence: float | None
) -> Component:
    """The factory that `nlp.add_pipe("chainfield")` calls. `Component` describes the settings."""
    return Component(path, spans_key, overwrite_ents, min_confidence)
