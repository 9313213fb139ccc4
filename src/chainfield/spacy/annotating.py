"""From spaCy's `Doc` to a `Document`, and from the tagger's answer back to the `Doc`."""

from spacy.parts_of_speech import IDS
from spacy.tokens import Doc, Span
from spacy.util import filter_spans

from chainfield.data.alignment import token_ranges
from chainfield.data.formats.spacy import sentences_of
from chainfield.document import Document
from chainfield.labels import BETWEEN_COLUMNS
from chainfield.tagger import Tagger

_FEATURE_COLUMNS = ("feats", "morph")  # in CoNLL-U, and in a .spacy file


def model_input(doc: Doc, tagger: Tagger) -> Document:
    """A model of spans cuts the text as it did in training. Plain tags must be for spaCy's own tokens."""
    if tagger.has_spans:
        return Document.from_text(doc.text)
    return Document.from_sentences([token.text for token in tokens] for tokens in sentences_of(doc))


def set_spans(doc: Doc, tagged: Document, spans_key: str | None, overwrite_ents: bool) -> None:
    """Add the outermost spans to the entities, and all of them to the span group `spans_key` if there is one."""
    places = zip(tagged.spans, _places(doc, tagged), strict=True)
    widened = (doc.char_span(*place, one.label or "span", alignment_mode="expand") for one, place in places)
    spans = [span for span in widened if span is not None]
    if spans_key is not None:
        earlier = doc.spans.get(spans_key, [])
        doc.spans[spans_key] = list({(span.start, span.end, span.label): span for span in [*earlier, *spans]}.values())
    found, earlier = filter_spans(spans), list(doc.ents)
    doc.ents = _joined(found, earlier) if overwrite_ents else _joined(earlier, found)


def set_tags(doc: Doc, tagged: Document, tagger: Tagger) -> None:
    """Set `morph` from features, `pos` from universal parts of speech, and `tag` from any other tags."""
    tokens = [token for sentence in sentences_of(doc) for token in sentence]
    origin = tagger.origin
    for place, name in enumerate(origin.label_columns or (origin.label or "",)):
        if name in tagger.span_columns:
            continue
        cells = {tag: tag.split(BETWEEN_COLUMNS)[place] if origin.label_columns else tag for tag in origin.tags}
        is_universal = name not in ("xpos", "tag") and all(cell in IDS for cell in cells.values())
        for token, tag in zip(tokens, tagged.tags, strict=True):
            if name.lower() in _FEATURE_COLUMNS:
                token.set_morph(cells[tag])
            elif is_universal:
                token.pos_ = cells[tag]
                token.tag_ = token.tag_ or cells[tag]
            else:
                token.tag_ = cells[tag]


def _places(doc: Doc, tagged: Document) -> list[tuple[int, int]]:
    """Where each span starts and ends in the `Doc`'s text. The tagger may have been given only its tokens."""
    if tagged.raw_text is not None:
        return [(span.start, span.end) for span in tagged.spans]
    tokens = [token for sentence in sentences_of(doc) for token in sentence]
    ranges = zip(*token_ranges(tagged, tagged.spans), strict=True)
    return [(tokens[first].idx, tokens[stop - 1].idx + len(tokens[stop - 1])) for first, stop in ranges]


def _joined(winners: list[Span], others: list[Span]) -> list[Span]:
    """The `winners`, and those of the `others` that share no token with them."""
    taken = {place for span in winners for place in range(span.start, span.end)}
    return [*winners, *(span for span in others if taken.isdisjoint(range(span.start, span.end)))]
