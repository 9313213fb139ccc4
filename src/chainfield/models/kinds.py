"""The one table of model kinds: what each accepts, and what it supports.

Code is named here as "module:name" and imported on first use. So a linear tagger starts without PyTorch, and a name
in a model file can lead only to code that these tables list.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from chainfield.document import Document
from chainfield.errors import ChainfieldError
from chainfield.runtime.store import require

if TYPE_CHECKING:
    from chainfield.models.options import Options


class DataKind(Enum):
    """What training data consists of."""

    TOKENS = "tagged tokens, or text with spans"
    BOXES = "tagged tokens with their boxes on a page"
    ATTRIBUTES = "ready attributes"
    FIELDS = "scans with the values of their fields"
    NONE = "no data"


@dataclass(frozen=True)
class ModelKind:
    """One row of the table. Its name is stored in the model file."""

    name: str
    chosen_as: str  # the value of --model; where kinds share one, the data picks among them
    accepts: set[DataKind]
    options: set[str]  # the keywords of `train` that it honours
    fit: str  # (data, Options, Run) -> Model; the data is a TrainingSet, or LocatedValues for fields
    restore: str  # (Contents, heads) -> Model
    scan_tokens: str | None = None  # how it cuts a scan's text; None uses the tagger's tokeniser
    trains_on_many_ranks: bool = False
    keeps_checkpoints: bool = True
    resumes_on_any_ranks: bool = False
    can_be_explained: bool = True
    learns_nested_spans: bool = False
    learns_partial_labels: bool = False  # if not, it refuses unknown tags
    trains_side_by_side: bool = True  # several may train at once, on threads of one process
    favours_spans: bool = False  # its default training counts a missed span as worse than a false one

    def check_options(self, options: "Options") -> None:
        """Refuse an option that would have no effect."""
        _refuse_other_options(options, self.options)

    def check_input(self, document: Document) -> None:
        """Refuse a document that a model of this kind cannot tag."""
        if (document.attributes is not None) != self._reads_attributes:
            raise document.error("the model and its input must both be in CRFsuite's format. Check --format.")

    @cached_property
    def _reads_attributes(self) -> bool:
        return DataKind.ATTRIBUTES in self.accepts


_TAGGED = {DataKind.TOKENS, DataKind.BOXES}
_READING = {
    "format",
    "label",
    "text",
    "tag_names",
    "encoding",
    "unit",
    "sentences",
    "reading_order",
    "ocr",
    "lang",
    "rules",
}
_OPTIMISER = {"c1", "c2", "max_iterations"}
_PRETRAINED = {"vectors", "encoder", "layers"}
_LINEAR = _READING | _OPTIMISER | _PRETRAINED | {"lexicon", "features", "template", "all_possible_states", "from_"}
_NETWORK = _READING | {"crf", "epochs", "batch_size", "learning_rate", "device", "seed"}
_RESTORE_LINEAR = "chainfield.models.linear.model:restore"

KINDS = {
    kind.name: kind
    for kind in (
        ModelKind(
            "crf",
            chosen_as="crf",
            accepts={DataKind.TOKENS},
            learns_nested_spans=True,
            learns_partial_labels=True,
            options=_LINEAR,
            fit="chainfield.models.linear.caseless_training:fit",
            restore="chainfield.models.linear.caseless:restore",
            favours_spans=True,
            trains_on_many_ranks=True,
            resumes_on_any_ranks=True,
        ),
        ModelKind(
            "attributes",
            chosen_as="crf",
            accepts={DataKind.ATTRIBUTES},
            options=(_READING - {"rules"}) | _OPTIMISER | {"all_possible_states", "from_"},
            fit="chainfield.models.linear.attributes:fit",
            restore=_RESTORE_LINEAR,
        ),
        ModelKind(
            "layout",
            chosen_as="crf",
            accepts={DataKind.BOXES},
            options=_READING | _OPTIMISER | _PRETRAINED | {"from_"},
            fit="chainfield.scans.geometry.training:fit",
            restore=_RESTORE_LINEAR,
            scan_tokens="words.v1",
        ),
        ModelKind(
            "fields",
            chosen_as="crf",
            accepts={DataKind.FIELDS},
            options={"format", "encoding", "fields", "not_found", "ocr", "lang", "from_"} | _OPTIMISER | _PRETRAINED,
            fit="chainfield.scans.fields.training:fit",
            restore=_RESTORE_LINEAR,
            scan_tokens="units.v1",
            can_be_explained=False,
        ),
        ModelKind(
            "rules",
            chosen_as="crf",
            accepts={DataKind.NONE},
            options={"rules", "encoding", "unit"},
            fit="chainfield.models.rules.model:BlankModel",  # there is nothing to fit
            restore="chainfield.models.rules.model:restore_blank",
        ),
        ModelKind(
            "memm",
            chosen_as="memm",
            accepts=_TAGGED,
            options=_LINEAR,
            fit="chainfield.models.linear.memm:fit",
            restore="chainfield.models.linear.memm:restore",
            learns_partial_labels=True,
            trains_on_many_ranks=True,
            resumes_on_any_ranks=True,
        ),
        ModelKind(
            "hmm",
            chosen_as="hmm",
            accepts=_TAGGED,
            options=_READING,
            fit="chainfield.models.hmm:fit",
            restore="chainfield.models.hmm:restore",
            keeps_checkpoints=False,  # it only counts
        ),
        *(
            ModelKind(
                name,
                chosen_as=name,
                accepts=_TAGGED,
                options=_NETWORK | further_options,
                fit=f"chainfield.models.neural.{name}:fit",
                restore=f"chainfield.models.neural.{name}:restore",
                trains_side_by_side=False,  # PyTorch has one seed and one thread count for the whole process
                trains_on_many_ranks=True,
            )
            for name, further_options in (
                ("window", {"window"}),
                ("bilstm", set()),
                ("transformer", {"encoder", "layers", "freeze"}),
            )
        ),
    )
}

HEADS = {
    "tags": "chainfield.models.tag_head:TagHead",
    "inner.v1": "chainfield.models.nested.head:InnerHead",
    "field": "chainfield.scans.fields.heads.untyped:UntypedHead",
    "value": "chainfield.scans.fields.heads.values:ValueHead",
    "values": "chainfield.scans.fields.heads.values:ValuesHead",
    "rows": "chainfield.scans.fields.heads.rows:RowsHead",
}

# A model file holds the weights of a source's features, so a released version must keep giving the same features.
# To improve a source, add its next version here. New models then name that, and old ones keep theirs.
FEATURE_SOURCES = {
    "templates.v1": "chainfield.features.sources.templates:TemplateSource",
    "patterns.v1": "chainfield.features.sources.patterns:PatternSource",
    "function.v1": "chainfield.features.sources.function:FunctionSource",
    "attributes.v1": "chainfield.features.sources.attributes:AttributeSource",
    "layout.v1": "chainfield.scans.geometry.span_clues:LayoutSource",
    "fields.v1": "chainfield.scans.fields.clues:FieldSource",
    "fields.v2": "chainfield.scans.fields.unit_clues:UnitSource",
    "fields.v3": "chainfield.scans.fields.currencies:CurrencyLastSource",
}
DENSE_SOURCES = {
    "vectors.v1": "chainfield.models.linear.vectors:VectorSource",
    "vectors.v2": "chainfield.models.linear.vectors:VectorSource",
    "encoder.v1": "chainfield.models.neural.encoder:EncoderSource",
}


def check_choice(options: "Options") -> None:
    """Refuse what is wrong whatever the data turns out to be, before any of it is read."""
    candidates = [kind for kind in KINDS.values() if kind.chosen_as == options.model]
    if not candidates:
        names = ", ".join(dict.fromkeys(kind.chosen_as for kind in KINDS.values()))
        raise ChainfieldError(f"{options.model!r} is not a kind of model. Choose from {names}.")
    _refuse_other_options(options, {"fields", "not_found"}.union(*(kind.options for kind in candidates)))
    resolve_name(candidates[0].fit)  # raises if its extra is not installed
    pretrained = options.pretrained
    if pretrained.encoder is not None:
        resolve_name(DENSE_SOURCES["encoder.v1"])
    elif pretrained.layers is not None:
        raise ChainfieldError("--layers counts the layers of an encoder. Name one with --encoder, or leave it out.")


def kind_for(model: str, data: DataKind) -> ModelKind | None:
    """The kind that `--model` means on such data; None if that model cannot learn from it."""
    return next((kind for kind in KINDS.values() if kind.chosen_as == model and data in kind.accepts), None)


def trains_side_by_side(options: "Options") -> bool:
    """Whether several such models may train at once in one process, whatever the data."""
    return all(kind.trains_side_by_side for kind in KINDS.values() if kind.chosen_as == options.model)


def stored_class(table: Mapping[str, str], name: str) -> Any:
    """The class that a model file names, from `HEADS`, `FEATURE_SOURCES` or `DENSE_SOURCES`."""
    require(name in table, f"it needs {name!r:.40}, which only a newer release could have")
    return resolve_name(table[name])


def _refuse_other_options(options: "Options", honoured: set[str]) -> None:
    for name, value in options.given().items():
        if name not in honoured:
            flag = ("--no-" if value is False else "--") + name.rstrip("_").replace("_", "-")
            raise ChainfieldError(f"{flag} does not apply to --model {options.model} on this data. Leave it out.")
