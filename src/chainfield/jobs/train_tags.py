"""Training on tagged tokens, or on text with spans."""

from collections.abc import Sequence
from dataclasses import replace
from pkgutil import resolve_name

from chainfield.data.alignment import RAW_SCHEME, as_tagged_tokens
from chainfield.data.corpus import Origin, read_labelled
from chainfield.data.summary import CorpusSummary, TextSummary
from chainfield.data.tag_summary import TagSummary
from chainfield.data.unknown_tags import UNKNOWN, has_question_mark_on_word, unknown_marks, with_stand_in
from chainfield.document import Document, joined_labels
from chainfield.jobs.knowledge.earlier_tagger import EarlierTagger
from chainfield.jobs.knowledge.rules import check_rules, read_rules, with_rules
from chainfield.jobs.label_columns import joint_labels
from chainfield.jobs.nesting import inner_head, needs_inner_chain
from chainfield.jobs.training_job import TrainingJob
from chainfield.labels import OUTSIDE, is_span_tag, parse_tag
from chainfield.models.interface import Model
from chainfield.models.kinds import KINDS, DataKind, ModelKind, kind_for
from chainfield.models.options import Options, ScanOptions
from chainfield.models.run import Run, TrainingSet
from chainfield.models.segmenter.training import start_segmenter
from chainfield.models.tag_head import TagHead
from chainfield.native.jit import Array
from chainfield.scans.geometry.reader import ScanReader
from chainfield.tagger import Tagger

# The margin of default training favours spans over O, so the best path has some that are hardly ever right.
_LEAST_LABEL_PROBABILITY = 0.25


def train_tags(given: list[Document], origin: Origin, job: TrainingJob) -> Tagger:
    """Train on this rank's documents. Every choice is made from merged summaries, so all ranks choose alike."""
    earlier, earlier_rules = EarlierTagger.and_rules(job.options)
    if earlier:
        job.options = earlier.options(job.options)
    options, ranks = job.options, job.ranks
    kind = _kind_for(given, options, earlier)
    job.check(kind)
    follows_template = options.linear.template is not None or (earlier is not None and earlier.follows_template)
    scan_reader = earlier.tagger.scan_reader if earlier else ScanReader(kind.scan_tokens)
    if options.scans != ScanOptions() or given[0].layout is not None:
        from chainfield.scans.documents import ready_for_training

        given, scan_reader = ready_for_training(given, options.scans, scan_reader)

    text_summary = ranks.merged(TextSummary.of(given))
    if text_summary.is_all_raw and not text_summary.spans:
        raise given[0].error("no text has a span, so there is nothing to learn. Check the file's markup and --format.")
    tokenizer = text_summary.tokenizer(options.input.unit, given[0], options.input.sentences)
    # A template means CRFsuite's model, which reads each cell as it stands.
    tokenizer = replace(tokenizer, normalizes=not follows_template)
    if earlier:
        tokenizer = earlier.tokenizer(tokenizer, given[0])
    is_nested = needs_inner_chain(given, kind, ranks)
    tagged = as_tagged_tokens(given, tokenizer, keeps_nested=is_nested)
    documents = [tokenizer.for_model(document) for document in tagged if len(document)]
    if not documents:
        raise given[0].error("there are no tokens in it, only invisible characters. Give a file of labelled text.")

    summary, tag_summary = ranks.merged(CorpusSummary.of(documents)), ranks.merged(TagSummary.of(documents))
    documents, tag_summary, unknown = _without_unknown_tags(documents, tag_summary, kind, job)
    origin = replace(origin, raw_text=text_summary.is_all_raw, text_ends=text_summary.text_ends(tokenizer))
    origin = origin.describing(documents[0], summary, tag_summary.tags)
    dev: list[Document] = []
    if job.dev is not None and ranks.leads:
        dev += read_labelled(job.dev, options.input.format, options.input.encoding, origin)
    summary.check_columns([*documents, *(document for document in dev if not document.is_raw)])
    if not follows_template:
        documents = list(map(summary.without_fillers, documents))
    rules = read_rules(options, origin.label_columns) or earlier_rules
    if earlier:
        earlier.check_data(tag_summary, origin, documents[0])
        origin = replace(origin, tags=tuple(sorted({*origin.tags, *earlier.tagger.origin.tags})))
    if origin.label_columns:
        earlier_labels = earlier.tagger.labels if earlier else None
        documents, labels = joint_labels(documents, origin.label_columns, ranks, earlier_labels)
    elif earlier:
        labels = earlier.labels(tag_summary, documents)
    else:
        # A template or ready attributes mean CRFsuite's model, which works on the user's own tags.
        marks_ends = not follows_template and DataKind.ATTRIBUTES not in kind.accepts
        labels = tag_summary.label_set(marks_ends, RAW_SCHEME if origin.raw_text else None)
    check_rules(rules, labels)
    if tokenizer.spaces == "skipped" and labels.scheme and all(parse_tag(tag)[0] != OUTSIDE for tag in labels.names):
        tokenizer = replace(tokenizer, spaces="boundary")  # every character is in a word, and no word has a space

    # Where spans cover most of a text, as the parts of a reference do, a doubtful one is still better than a hole.
    drops_doubtful_spans = kind.favours_spans and not follows_template and summary.is_mostly_outside
    head = TagHead(labels, least_label_probability=_LEAST_LABEL_PROBABILITY if drops_doubtful_spans else 0.0)
    earlier_inner = earlier.inner if earlier else None
    inner = inner_head(documents, head, ranks, earlier_inner) if is_nested and head.has_spans else None
    # Data with no span inside another says nothing of such spans, so an earlier chain of them stays as it is.
    heads = tuple(filter(None, [head, inner or earlier_inner]))
    segmenter = earlier.segmenter if earlier else start_segmenter(documents, tokenizer, Run(job.threads, ranks))

    def tagger_with(model: Model) -> Tagger:
        return with_rules(Tagger(kind.name, model, heads, tokenizer, origin, scan_reader, segmenter()), rules)

    def dev_score(model: Model) -> tuple[str, float]:
        return tagger_with(model).evaluate(dev, threads=job.threads, trade_off=False).headline

    with job.running(kind, documents, dev, dev_score) as run:
        tags = f"{labels.scheme.name} span tags" if labels.scheme else "tags"
        sizes = f"{summary.token_count:,} tokens (unit: {tokenizer.unit}), {summary.sentence_count:,} sentences"
        run.progress.say(f"{sizes}, {len(origin.tags)} {tags}" + (f", on {ranks.size} ranks" if ranks.size > 1 else ""))
        training = TrainingSet(documents, labels, summary, unknown, inner, earlier.tagger.model if earlier else None)
        return tagger_with(resolve_name(kind.fit)(training, options, run))


def _without_unknown_tags(
    documents: list[Document], summary: TagSummary, kind: ModelKind, job: TrainingJob
) -> tuple[list[Document], TagSummary, Array | None]:
    """The documents with a stand-in for each unknown tag; their summary; and (N,) bool: where those stand, if any."""
    is_on_word = UNKNOWN in summary.counts and any(job.ranks.gather(has_question_mark_on_word(documents)))
    if not (marks := unknown_marks(summary.tags, is_on_word)):
        return documents, summary, None
    if not kind.learns_partial_labels:
        problem = f"the tag {marks[0]!r} marks an unknown tag, which only a CRF or a MEMM on text can learn round."
        marked = next((one for one in documents if marks[0] in one.tags), documents[0])
        raise marked.error(
            f"{problem} Give every token its tag.", int(joined_labels([marked]).numbered_by(marks).argmax())
        )
    known = [tag for tag in summary.tags if tag not in marks]
    stand_in = known[0] if not all(map(is_span_tag, known)) else "o" if "o" in known else "O"
    unknown = joined_labels(documents).numbered_by(marks) >= 0
    documents = [with_stand_in(document, marks, stand_in) for document in documents]
    return documents, job.ranks.merged(TagSummary.of(documents)), unknown


def _kind_for(documents: Sequence[Document], options: Options, earlier: EarlierTagger | None) -> ModelKind:
    has_attributes = documents[0].attributes is not None
    for document in documents:
        if (document.attributes is not None) != has_attributes:
            raise document.error("files in CRFsuite's format cannot be mixed with others. Train on one kind.")
    if earlier is not None:
        KINDS[earlier.tagger.kind].check_input(documents[0])
        return KINDS[earlier.tagger.kind]
    data = DataKind.ATTRIBUTES if has_attributes else DataKind.TOKENS
    # A template reads only columns, so with one the boxes do not count.
    if options.linear.template is None and any(document.layout is not None for document in documents):
        data = DataKind.BOXES
    if (kind := kind_for(options.model, data)) is None:
        raise documents[0].error(f"{data.value} train only a CRF, not --model {options.model}. Leave that out.")
    return kind
