"""Putting a tagger under rules, and making one of rules alone."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from chainfield.data.alignment import RAW_SCHEME
from chainfield.data.corpus import Origin
from chainfield.data.tokenize import Tokenizer
from chainfield.errors import ChainfieldError, DataWarning
from chainfield.labels import BETWEEN_COLUMNS, LabelSet, parse_tag
from chainfield.models.kinds import DataKind, kind_for
from chainfield.models.options import Options
from chainfield.models.rules.labelling import NO_SPAN, tags_of_label, values_of, with_rule_labels
from chainfield.models.rules.matching import Rules
from chainfield.models.rules.model import BlankModel, RuledModel, with_labels
from chainfield.models.tag_head import TagHead
from chainfield.tagger import Tagger


def read_rules(options: Options, label_columns: Sequence[str] = ()) -> Rules | None:
    """Those of `--rules`, if it was given. `label_columns` names the columns of a model that fills several."""
    choices = options.input
    return None if choices.rules is None else Rules.read(choices.rules, choices.encoding, label_columns)


def check_rules(rules: Rules | None, labels: LabelSet) -> None:
    """Refuse rules that bring too many labels, and warn of a label that looks like a slip."""
    if rules is None:
        return
    with_rule_labels(labels, rules.labels)
    known = set().union(*(values_of(column) for column, _ in labels.by_column))
    twins = {name.casefold(): name for name in sorted(known)}
    for label in sorted({value for given in rules.labels for value in given.split(BETWEEN_COLUMNS)} - known):
        if twin := twins.get(label.casefold()):
            problem = f"the rules' {label!r} and the data's {twin!r} differ only in letter case, and are two labels."
            warnings.warn(problem, DataWarning, stacklevel=2)


def with_rules(tagger: Tagger, rules: Rules | None) -> Tagger:
    """A tagger that has no rules yet, under these."""
    if rules is None:
        return tagger
    model, tags = RuledModel(tagger.model, rules, tagger.labels), set(tagger.origin.tags)
    if tagger.labels.scheme is None:
        tags.update(model.labels.names[len(tagger.labels) :])
    else:
        tags.update(*(tags_of_label(label, tagger.labels.scheme) for label in rules.labels))
    heads, origin = with_labels(tagger.heads, model.labels), replace(tagger.origin, tags=tuple(sorted(tags)))
    return replace(tagger, model=model, heads=heads, origin=origin, rules=rules)


def without_rules(tagger: Tagger) -> Tagger:
    """The reverse of `with_rules`."""
    if tagger.rules is None:
        return tagger
    model = cast(RuledModel, tagger.model)
    labels = model.learnt_labels
    learnt = {_label_of(name, labels) for name in labels.names}
    origin = replace(tagger.origin, tags=tuple(tag for tag in tagger.origin.tags if _label_of(tag, labels) in learnt))
    return replace(tagger, model=model.learnt, heads=with_labels(tagger.heads, labels), origin=origin, rules=None)


def rules_alone(options: Options) -> Tagger:
    """A tagger of raw text that finds the matches of `--rules`, and nothing else."""
    if (kind := kind_for(options.model, DataKind.NONE)) is None:
        raise ChainfieldError(f"--model {options.model} needs training data. Give a labelled file, or leave it out.")
    kind.check_options(options)
    if options.input.unit not in (None, "word", "char"):
        raise ChainfieldError(f"{options.input.unit!r} is not a unit. Choose word or char.")
    labels = LabelSet((NO_SPAN,), RAW_SCHEME, replace(RAW_SCHEME, name="BIOES"))
    tokenizer = Tokenizer(options.input.unit or "word", unwraps=True, normalizes=True)
    origin = Origin(tags=(NO_SPAN,), raw_text=True, whole_texts=True, text_ends="unwrapped line")
    return with_rules(Tagger(kind.name, BlankModel(), (TagHead(labels),), tokenizer, origin), read_rules(options))


def _label_of(tag: str, labels: LabelSet) -> str:
    """The label that a rule would need, to give this tag."""
    return tag if labels.scheme is None else parse_tag(tag)[1]
