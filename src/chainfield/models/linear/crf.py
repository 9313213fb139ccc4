"""The CRF on text (Lafferty, McCallum and Pereira, 2001), with the default features or a CRF++ template."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

from chainfield.data.unknown_tags import partial_labels, with_unknown_marked
from chainfield.document import Column, joined_bounds, joined_labels
from chainfield.errors import ChainfieldError
from chainfield.features.crfpp import TemplateFile, read_template
from chainfield.features.defaults import default_templates, list_templates
from chainfield.features.derived.folds import Folds
from chainfield.features.derived.phrases import NO_MATCH, Phrases, read_phrases
from chainfield.features.matrix import FeatureMatrix
from chainfield.features.sources import FeatureSource
from chainfield.features.sources.dense import DenseSource
from chainfield.features.sources.function import FunctionSource
from chainfield.features.sources.patterns import PatternSource
from chainfield.features.sources.templates import TemplateSource
from chainfield.features.templates import Templates
from chainfield.linear.examples import Examples
from chainfield.linear.parts.spelling import find_parts
from chainfield.models.linear.continuing import EarlierModel, with_prior
from chainfield.models.linear.dense import DenseFeatures
from chainfield.models.linear.model import EdgeFeatures, LinearModel
from chainfield.models.linear.naming import with_template_names
from chainfield.models.linear.parts import fit_with_parts, go_on_with_parts
from chainfield.models.linear.training import ChainProblem, Recipe
from chainfield.models.nested.head import InnerHead
from chainfield.models.nested.training import inner_examples
from chainfield.models.options import Options
from chainfield.models.run import Run, TrainingSet
from chainfield.native.fingerprints import FingerprintIndex
from chainfield.optimize import Settings
from chainfield.runtime.files import display_name

# A template means CRFsuite's objective and settings, which know no margin.
_TEMPLATE_RECIPE = Recipe(Settings())
_DEFAULT_RECIPE = Recipe(
    Settings(c1=0.05, c2=0.5, delta=6e-2, period=5),
    wrong_cost=2.0,
    missed_cost=2.0,
    # Default training stops early, so rounding differences between thread counts would give different models.
    reproducible=True,
)
# With less, the words of the training data are learnt by heart, and leave the vectors little to explain.
_C2_WITH_VECTORS = 1.5
_TAG_TEMPERATURE, _SPAN_TEMPERATURE = 1.6, 2.0


def fit(training: TrainingSet, options: Options, run: Run) -> LinearModel:
    """Train a CRF."""
    file, earlier = templates_for(training, options), EarlierModel.of(training.start)
    untrained, problem = text_problem(training, file, options, run)
    recipe = recipe_for(training, options, run)
    if training.inner is not None:
        return earlier.fit(*_nested(untrained, problem, training.inner, training, run), recipe, run)
    # A model goes on as it began: with weights for the parts of its labels, or for whole labels.
    if earlier.linear is not None and earlier.linear.parts is not None:
        if training.unknown is not None or untrained.edges is not None:
            extra = "features of transitions" if training.unknown is None else "unknown tags"
            raise ChainfieldError(f"the labels of --from have parts, which cannot learn from {extra}. Leave those out.")
        [prior] = earlier.priors(untrained)
        return go_on_with_parts(untrained, with_prior(problem, prior, untrained), earlier.linear.parts, recipe, run)
    may_have_parts = options.linear.template is None and training.start is None and training.unknown is None
    if may_have_parts and (members := find_parts(training.labels)) is not None:
        return fit_with_parts(untrained, problem, members, recipe, run)
    model = earlier.fit(untrained, [problem], recipe, run)
    if not file.patterns:
        return model
    return with_template_names(model, file, training.documents, run, earlier.linear, options.input.encoding)


def follows_template(training: TrainingSet, options: Options) -> bool:
    """Whether the model is CRFsuite's: the user gives a template, or gave one to the earlier model."""
    return options.linear.template is not None or EarlierModel.of(training.start).follows_template


def recipe_for(training: TrainingSet, options: Options, run: Run) -> Recipe:
    """How to train on the default features, or on the user's template."""
    if follows_template(training, options):
        return _TEMPLATE_RECIPE.with_options(options.linear)
    labels = training.labels
    temperature = _TAG_TEMPERATURE if labels.scheme is None else _SPAN_TEMPERATURE
    recipe = replace(_DEFAULT_RECIPE, temperature=temperature)
    # The weights of rare spans settle later than those of plain tags, and those of vectors later still. A student's
    # loss includes its teacher's entropy, so the same progress is a smaller share of it.
    has_spans, pretrained = labels.scheme is not None, options.pretrained
    if pretrained.vectors is not None or (has_spans and (pretrained.encoder is not None or run.teacher is not None)):
        recipe = replace(recipe, settings=replace(recipe.settings, delta=1e-2, period=10))
    elif has_spans:
        recipe = replace(recipe, settings=replace(recipe.settings, delta=2e-2))
    if pretrained.vectors is not None and pretrained.encoder is None:
        recipe = replace(recipe, settings=replace(recipe.settings, c2=_C2_WITH_VECTORS))
    return recipe.with_options(options.linear)


def templates_for(training: TrainingSet, options: Options) -> TemplateFile:
    """The user's templates, or else the default ones."""
    first = training.documents[0]
    if options.linear.template is not None:
        file = read_template(options.linear.template, len(first.columns), options.input.encoding)
    elif follows_template(training, options):
        file = TemplateFile([], False)
    else:
        file = TemplateFile(default_templates(first, training.summary, training.labels.scheme is not None), True)
    return EarlierModel.of(training.start).with_its_templates(file)


def text_problem(
    training: TrainingSet, file: TemplateFile, options: Options, run: Run
) -> tuple[LinearModel, ChainProblem]:
    """The model with its features and no weights, and the training data as integers."""
    function, labels = options.linear.features, training.labels
    if function is not None and not callable(function):
        raise ChainfieldError(f"features is {function!r:.60}. Give a function from tokens to feature dicts.")
    # A template means CRFsuite's objective, which knows no tag scheme.
    constraints = None if follows_template(training, options) else labels.constraints
    untrained, examples = training_examples(training, file, options, run)
    return untrained, ChainProblem("tags", labels, lambda: examples, constraints, file.has_transitions)


def training_examples(
    training: TrainingSet,
    file: TemplateFile,
    options: Options,
    run: Run,
    ready_lists: dict[str, Phrases] | None = None,
    ready_vectors: Sequence[DenseSource] = (),
) -> tuple[LinearModel, Examples]:
    """As `text_problem`, for given templates, and any word lists and vectors that another model has.

    All ranks number their features alike.
    """
    documents, labels, bounds = training.documents, training.labels, joined_bounds(training.documents)
    gold = Column(list(labels.names), labels.encode(joined_labels(documents), bounds))
    folds = Folds.of(training.summary.shard_sizes, run.ranks.rank, run.ranks.concatenate)

    earlier = EarlierModel.of(training.start)
    ready_lists = earlier.word_lists | (ready_lists or {})
    numbered_files = enumerate(options.linear.lexicon_files, len(ready_lists) + 1)
    list_files = {f"lexicon{number}": path for number, path in numbered_files}
    word_lists = {name: read_phrases(path, options.input.encoding) for name, path in list_files.items()}
    word_lists |= ready_lists
    of_lists = [one for name in word_lists for one in list_templates(name, documents[0].unit)]
    templates = [*file.unigrams, *(one for one in of_lists if one not in file.unigrams)]
    known = gold if training.unknown is None else with_unknown_marked(gold, training.unknown)
    source, columns = TemplateSource.learn(templates, documents, known, word_lists, folds)
    source, columns = earlier.with_its_tables(source, columns, documents)
    for name, path in list_files.items():
        if not any(run.ranks.gather(columns[f"{name}.place"].values != [NO_MATCH])):
            problem = "nothing in this list is in the training data, so the model cannot learn to use it."
            remedy = "Give a phrase a line, with any kind after a tab."
            warnings.warn(f"{display_name(path)}: {problem} {remedy}", stacklevel=2)

    def shared(features: FeatureMatrix, index: FingerprintIndex) -> tuple[FeatureMatrix, FingerprintIndex]:
        index, attributes = folds.shared_index(index, features.attributes)
        return replace(features, attributes=attributes), index

    other_sources: list[FeatureSource] = (
        [] if file.follows_crfpp else [PatternSource(file.state_patterns, file.cell_encoding)]
    )
    if options.linear.features is not None:
        other_sources.append(FunctionSource(options.linear.features))
    dense = DenseFeatures.learn(documents, options.pretrained, run, earlier.dense_sources or ready_vectors)
    index = dense.new_index()
    bundles = source.by_word.bundles(columns, bounds, index.add)
    if bundles is not None:
        # All ranks number these before any others, as a single process does.
        members, index = shared(bundles.members, index)
        bundles = replace(bundles, members=members)
    parts = [replace(source.by_word.of_tokens.features(columns, bounds, index.add), bundles=bundles)]
    parts += [other.features(documents, index.add) for other in other_sources]
    features, index = shared(FeatureMatrix.side_by_side(parts), index)
    examples, edges = Examples(dense.added_to(features), len(index), len(labels), gold.codes), None
    if training.unknown is not None:
        partial, candidates = partial_labels(gold.codes, training.unknown, bounds, labels)
        examples = replace(examples, labels=partial, candidates=candidates)
    if file.bigrams or file.edge_patterns:
        of_patterns = PatternSource(file.edge_patterns, file.cell_encoding)
        edge_source = TemplateSource(Templates(file.bigrams)) if file.bigrams else of_patterns
        edge_index = FingerprintIndex()
        edge_features, edge_index = shared(edge_source.features(documents, edge_index.add), edge_index)
        examples = replace(examples, edge_features=edge_features, edge_attribute_count=len(edge_index))
        edges = EdgeFeatures(edge_source, edge_index)
    return LinearModel((source, *other_sources), index, edges=edges, dense=dense.untrained()), examples


def _nested(
    untrained: LinearModel, outer: ChainProblem, head: InnerHead, training: TrainingSet, run: Run
) -> tuple[LinearModel, list[ChainProblem]]:
    """The chain of the outermost spans, and on the same features that of the spans inside them."""
    folds = Folds.of(training.summary.shard_sizes, run.ranks.rank, run.ranks.concatenate)
    inside, index = inner_examples(head, training.documents, outer.examples(), untrained.index, folds)
    outside = replace(outer.examples(), attribute_count=len(index))
    problems = [
        replace(outer, name="outermost spans", examples=lambda: outside),
        ChainProblem("inner spans", head.labels, lambda: inside, head.labels.constraints),
    ]
    return replace(untrained, index=index), problems
