"""`--from`: what a new tagger takes over from an earlier one, and the data that it can go on with."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from chainfield.data.corpus import Origin
from chainfield.data.tag_summary import TagSummary
from chainfield.data.tokenize import Tokenizer
from chainfield.document import Document
from chainfield.errors import ChainfieldError, DataWarning, InputError, first_few
from chainfield.jobs.knowledge.rules import check_rules, read_rules, with_rules, without_rules
from chainfield.labels import OUTSIDE, LabelSet, is_span_tag, parse_tag
from chainfield.models.kinds import KINDS, DataKind
from chainfield.models.options import Options
from chainfield.models.rules.matching import Rules
from chainfield.models.run import Start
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
    def and_rules(cls, options: Options) -> tuple[Self | None, Rules | None]:
        """The tagger to go on from, if any; and the rules of `--rules`, or else its own."""
        rules = read_rules(options)
        if options.pretrained.from_ is None:
            return None, rules
        tagger, name = _load(options), display_name(options.pretrained.from_)
        rules, kind = rules or tagger.rules, KINDS[tagger.kind]
        if DataKind.NONE in kind.accepts:
            return None, rules
        if "from_" not in kind.options or len(tagger.heads) > 1 or tagger.labels.column_schemes:
            raise InputError.at(name, None, f"--from needs a CRF on text, with one column of flat labels. {_REMEDY}")
        if kept := sorted(options.given().keys() & {"unit", "sentences"}):
            raise ChainfieldError(f"with --from, text is cut as {name} cuts it. Leave out --{kept[0]}.")
        return cls(without_rules(tagger), name), rules

    @property
    def start(self) -> Start:
        """What the new model's `fit` needs of it."""
        return Start(self.tagger.model.contents(), self.tagger.heads[0], self.file_name)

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

    def labels(self, summary: TagSummary, origin: Origin, documents: Sequence[Document]) -> LabelSet:
        """Its labels, and after them those that only the new data has. Refuses data of another kind."""
        earlier, first = self.tagger.labels, documents[0]
        self.tagger.origin.check_columns(first, self.tagger.model.columns)
        if earlier.scheme is None:
            fits = not origin.raw_text and not set(summary.tags).isdisjoint(earlier.names)
        else:
            summary.refuse_slips()
            fits = all(map(is_span_tag, summary.tags))
        if origin.label_columns or not fits:
            known = first_few(list(self.tagger.origin.tags), 5)
            raise first.error(f"these labels are not of the kind that {self.file_name} has ({known}). Check --label.")
        names = set(summary.tags)
        if earlier.scheme is not None:
            names = set(summary.label_set(earlier.inner_scheme != earlier.scheme, earlier.scheme).names)
            self._warn_of_unmarked_types(_span_types(earlier.names) - _span_types(summary.tags), documents)
        labels = replace(earlier, names=(*earlier.names, *sorted(names.difference(earlier.names))))
        check_label_count(len(labels))
        return labels

    def _warn_of_unmarked_types(self, absent: set[str], documents: Sequence[Document]) -> None:
        tagged = self.tagger.tag_all(documents, threads=1) if absent else ()
        counts = Counter(span.label for document in tagged for span in document.spans if span.label in absent)
        if counts:
            found = first_few([f"{count:,} {label}" for label, count in counts.most_common()], 5)
            problem = f"{self.file_name} finds {found} in this data, which marks none. The model will unlearn those."
            warnings.warn(f"{problem} To keep them, mark them too.", DataWarning, stacklevel=2)


def with_other_rules(options: Options) -> Tagger:
    """With no training data: the tagger of `--from` as it is, under the rules of `--rules`."""
    if unused := sorted(options.given().keys() - {"from_", "rules", "encoding", "features"}):
        raise ChainfieldError(f"--{unused[0].replace('_', '-')} needs training data. Give some, or leave it out.")
    tagger, rules = without_rules(_load(options)), read_rules(options)
    if "rules" not in KINDS[tagger.kind].options:
        raise InputError.at(tagger.path or "", None, "rules need a tagger of text, and this model is none.")
    check_rules(rules, tagger.labels)
    return with_rules(replace(tagger, path=None), rules)


def _load(options: Options) -> Tagger:
    path, function = options.pretrained.from_, options.linear.features
    assert path is not None
    try:
        return load(path, function)
    except InputError:
        if function is None:
            raise
        return load(path)  # the feature function is a new one


def _span_types(tags: Sequence[str]) -> set[str]:
    return {name for role, name in map(parse_tag, tags) if role != OUTSIDE}
