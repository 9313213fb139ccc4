"""Training the CRF on text, and then its weights for text that has no letter case: see `caseless`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from chainfield.document import WORD, Document, joined_bounds, joined_column, joined_labels
from chainfield.features.crfpp import TemplateFile
from chainfield.features.defaults import caseless_templates
from chainfield.features.derived.columns import SPAN
from chainfield.features.sources.templates import TemplateSource
from chainfield.labels import TokenSpans
from chainfield.models.linear import crf
from chainfield.models.linear.caseless import PART, ModelWithCaseless, in_one_case, with_caseless
from chainfield.models.linear.continuing import EarlierModel
from chainfield.models.linear.model import LinearModel
from chainfield.models.linear.training import ChainProblem
from chainfield.models.options import Options
from chainfield.models.run import Run, TrainingSet


def fit(training: TrainingSet, options: Options, run: Run) -> LinearModel:
    """Train a CRF, and where capitals mark its spans, the caseless weights too."""
    ordinary = crf.fit(training, options, run)
    constraints = training.labels.constraints
    # The second set has only the default features and vectors, so it cannot stand in for a model with others.
    if constraints is None or crf.follows_template(training, options) or len(ordinary.sources) > 1:
        return ordinary
    if options.pretrained.encoder is not None:
        return ordinary
    phrases = cast(TemplateSource, ordinary.sources[0]).derived.phrases
    # A pattern reads the text itself, of which the second set gets only the words.
    if any(listed.patterns for listed in phrases.values()):
        return ordinary
    if (start := training.start) is not None:
        # Weights from the new data alone would hide all that the earlier model knows from such text.
        if not isinstance(start, ModelWithCaseless):
            return ordinary
        start = start.caseless
    elif training.labels.scheme is None or not _capitals_mark_spans(training.documents, run):
        return ordinary

    run.progress.say("training once more, for text with no letter case")
    quiet_run = Run(run.threads, run.ranks)
    copy = replace(training, documents=list(map(in_one_case, training.documents)), start=start)
    earlier = EarlierModel.of(start)
    file = earlier.with_its_templates(TemplateFile(caseless_templates(copy.documents[0], training.summary), False))
    word_lists = {name: listed for name, listed in phrases.items() if name != SPAN}
    # It weighs the first set's folded table, so the model file needs no second one.
    vectors = [part.source for part in ordinary.dense]
    untrained, examples = crf.training_examples(copy, file, Options(), quiet_run, word_lists, vectors)
    recipe, transitions = crf.recipe_for(training, options, run), ordinary.weights[0].transitions
    fixed = replace(constraints, transitions=constraints.transitions + recipe.temperature * transitions)
    problem = ChainProblem(PART, training.labels, lambda: examples, fixed, free_transitions=False)
    caseless = earlier.fit(untrained, [problem], recipe, quiet_run)
    return with_caseless(ordinary, replace(caseless, weights=(replace(caseless.weights[0], transitions=transitions),)))


def _capitals_mark_spans(documents: Sequence[Document], run: Run) -> bool:
    """Whether the tokens are words, and most spans have a capital."""
    if documents[0].unit != "word":
        return False
    spans = TokenSpans.from_tags(joined_labels(documents), joined_bounds(documents))
    words = joined_column(documents, WORD)
    has_capital = np.array([word != word.lower() for word in words.values], bool)
    capitals_before = np.append(0, np.cumsum(has_capital[words.codes]))
    with_capital = np.count_nonzero(capitals_before[spans.ends] > capitals_before[spans.starts])
    return sum(run.ranks.gather(2 * int(with_capital) - len(spans.starts))) > 0
