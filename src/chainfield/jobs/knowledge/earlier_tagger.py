"""`--from`: what a new tagger takes over from an earlier one, and the data that it can go on with."""

import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self, cast

from chainfield.data.corpus import Origin
from chainfield.data.label_columns import as_one_cell
from chainfield.data.tag_summary import TagSummary
from chainfield.data.tokenize import Tokenizer
from chainfield.document import Document
from chainfield.errors import ChainfieldError, DataWarning, InputError, first_few
from chainfield.jobs.knowledge.rules import check_rules, read_rules, with_rules, without_rules
from chainfield.labels import OUTSIDE, LabelSet, are_grobid_tags, is_span_tag, parse_tag
from chainfield.models.kinds import KINDS, DataKind
from chainfield.models.linear.continuing import EarlierModel
from chainfield.models.nested.head import InnerHead
from chainfield.models.options import Options
from chainfield.models.rules.matching import Rules
from chainfield.models.segmenter.model import Segmenter
from chainfield.runtime.files import display_name
from chainfield.runtime.limits import check_label_count
from chainfield.tagger import Tagger, load

_REMEDY = "Train on all the data, without --from."


@dataclass(frozen=True, eq=False)
class EarlierTagger:
    """The tagger of `--from`, apart from its rules."""

    tagger: Tagger
    file_name: str

    @classmethod
    def and_rules(cls, options: Options, has_fields: bool = False) -> tuple[Self | None, Rules | None]:
        """The tagger to go on from, if any; and the rules that it was under. `has_fields` is about the new data."""
        if options.pretrained.from_ is None:
            return None, None
        tagger, name = _load(options), display_name(options.pretrained.from_)
        kind = KINDS[tagger.kind]
        if has_fields != bool(tagger.fields):
            finds, data = ("tags tokens", "fields") if has_fields else ("finds fields", "tags or spans")
            raise InputError.at(name, None, f"this model {finds}, but the new data has {data}. Leave out --from.")
        if DataKind.NONE in kind.accepts:
            return None, tagger.rules
        if "from_" not in kind.options:
            raise InputError.at(name, None, f"--from needs a CRF or a MEMM. {_REMEDY}")
        if options.model not in (Options.model, kind.chosen_as):
            raise ChainfieldError(f"with --from, the model is of the kind that {name} is. Leave out --model.")
        if kept := sorted(options.given().keys() & {"unit", "sentences"}):
            raise ChainfieldError(f"with --from, text is cut as {name} cuts it. Leave out --{kept[0]}.")
        return cls(without_rules(tagger), name), tagger.rules

    def segmenter(self) -> Segmenter | None:
        """Its learnt tokeniser, which stays as it is."""
        return self.tagger.segmenter

    @property
    def inner(self) -> InnerHead | None:
        """The head of its spans inside spans, if it has any."""
        return cast(InnerHead, self.tagger.heads[1]) if self.tagger.has_nested_spans else None

    @property
    def follows_template(self) -> bool:
        """Whether its features are those of a template file."""
        takes_templates = "template" in KINDS[self.tagger.kind].options
        return takes_templates and EarlierModel.of(self.tagger.model).follows_template

    def options(self, given: Options) -> Options:
        """The user's options, with its kind and its reading order, and without any vectors or encoder that it has."""
        pretrained = given.pretrained
        for source in EarlierModel.of(self.tagger.model).dense_sources:
            name = source.stored_as.partition(".")[0]  # that of its option
            if getattr(pretrained, name) is not None:
                problem = f"the new model keeps the {name} of {self.file_name}, so --{name} has no effect."
                warnings.warn(problem, stacklevel=2)
                pretrained = replace(pretrained, **{name: None})
        scans = replace(given.scans, reading_order=given.scans.reading_order or self.tagger.scan_reader.reading_order)
        return replace(given, model=KINDS[self.tagger.kind].chosen_as, pretrained=pretrained, scans=scans)

    def tokenizer(self, suited: Tokenizer, first: Document) -> Tokenizer:
        """Its tokeniser, but that it ends no sentence where the one `suited` to the new data would not."""
        if not first.is_raw and suited.unit == "word" != self.tagger.tokenizer.unit:
            raise first.error(f"these tokens are words, but {self.file_name} tags characters. {_REMEDY}")
        earlier = self.tagger.tokenizer
        return replace(
            earlier,
            cuts_at_stops=earlier.cuts_at_stops and suited.cuts_at_stops,
            false_stops=tuple(sorted({*earlier.false_stops, *suited.false_stops})),
            breaks=max(earlier.breaks, suited.breaks, key=["line", "paragraph", "none"].index),
        )

    def check_data(self, summary: TagSummary, origin: Origin, first: Document) -> None:
        """Refuse data whose columns or labels are of another kind than its own."""
        earlier, its_origin = self.tagger.labels, self.tagger.origin
        its_origin.check_columns(first, self.tagger.model.columns)
        if earlier.column_schemes:
            its_names, names = ([name.lower() for name in one.label_columns] for one in (its_origin, origin))
            fits = len(names) == len(its_names) and (names == its_names or set(names).isdisjoint(its_names))
        elif earlier.scheme is None:
            fits = not origin.raw_text and not set(summary.tags).isdisjoint(earlier.names)
        else:
            summary.refuse_slips()
            fits = not origin.label_columns and (all(map(is_span_tag, summary.tags)) or are_grobid_tags(summary.tags))
        if not fits:
            known = first_few(list(map(as_one_cell, its_origin.tags)), 5)
            remedy = "Check --label." if its_origin.label is None else f"It learnt with --label {its_origin.label}."
            raise first.error(f"these labels are not of the kind that {self.file_name} has ({known}). {remedy}")

    def labels(self, summary: TagSummary, documents: Sequence[Document]) -> LabelSet:
        """Its labels of one column, and after them those that only the new data has."""
        earlier = self.tagger.labels
        if earlier.scheme is None:
            return labels_after(earlier, summary.tags)
        marks_ends = earlier.inner_scheme != earlier.scheme.for_labels()
        names = summary.label_set(marks_ends, earlier.scheme).names
        marked = _span_types(names) | {span.label for document in documents for span in document.spans}
        self._warn_of_unmarked_types(_span_types(earlier.names) - marked, documents)
        return labels_after(earlier, names)

    def _warn_of_unmarked_types(self, absent: set[str], documents: Sequence[Document]) -> None:
        tagged = self.tagger.tag_all(documents, spans=False, threads=1) if absent else ()
        outermost = (span for document in tagged for span in self.tagger.labels.spans(document))
        counts = Counter(span.label for span in outermost if span.label in absent)
        if counts:
            found = first_few([f"{count:,} {label}" for label, count in counts.most_common()], 5)
            problem = f"{self.file_name} finds {found} in this data, which marks none. The model will unlearn those."
            warnings.warn(f"{problem} To keep them, mark them too.", DataWarning, stacklevel=2)


def labels_after(earlier: LabelSet, names: Iterable[str]) -> LabelSet:
    """An earlier model's labels, and after them those of `names` that it lacks."""
    labels = replace(earlier, names=(*earlier.names, *sorted(set(names).difference(earlier.names))))
    check_label_count(len(labels))
    return labels


def with_other_rules(options: Options) -> Tagger:
    """With no training data: the tagger of `--from` as it is, under the rules of `--rules`."""
    if unused := sorted(options.given().keys() - {"from_", "rules", "encoding", "features"}):
        raise ChainfieldError(f"--{unused[0].replace('_', '-')} needs training data. Give some, or leave it out.")
    tagger = without_rules(_load(options))
    rules = read_rules(options, tagger.origin.label_columns)
    if "rules" not in KINDS[tagger.kind].options:
        raise InputError.at(tagger.path or "", None, "rules need a tagger of text, and this model is none.")
    check_rules(rules, tagger.labels)
    return with_rules(replace(tagger, path=None), rules)


def _load(options: Options) -> Tagger:
    path, function = options.pretrained.from_, options.linear.features
    assert path is not None
    try:
        return load(path, function, encoding=options.input.encoding)
    except InputError:
        if function is None:
            raise
        return load(path, encoding=options.input.encoding)  # the feature function is a new one


def _span_types(tags: Sequence[str]) -> set[str]:
    return {name for role, name in map(parse_tag, tags) if role != OUTSIDE}
