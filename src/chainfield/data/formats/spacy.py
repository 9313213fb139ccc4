"""spaCy's `.spacy` files, which hold a `DocBin`. Each `Doc` is read as a JSON record would be."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from chainfield.data.formats.json_values import Located
from chainfield.data.formats.record_reader import documents_from
from chainfield.data.formats.request import ReadRequest
from chainfield.data.label_columns import listed_names
from chainfield.data.unknown_tags import UNKNOWN_TAGS
from chainfield.document import Document
from chainfield.errors import DataWarning, InputError, RowSource, counted
from chainfield.runtime.files import PathLike, display_name, open_input
from chainfield.runtime.optional import import_extra

Doc = Any  # spaCy is imported only once a file is read
_ENTITIES = "ents"
_TOKEN_ATTRIBUTES = ("pos", "tag", "morph")


def read(path: PathLike, request: ReadRequest) -> Iterator[Document]:
    """A document for each `Doc`; where the labels are plain tags, for each sentence."""
    source = RowSource(display_name(path))
    docs = _read_docs(path)
    if not request.labelled:
        yield from documents_from(_text_records(docs, source), source, request)
    elif docs:
        with _refusing_damage(source):
            label = _chosen_label(docs, source, request.label)
        as_records = replace(request, label=label if _names_tags(label) else None)
        for document in documents_from(_gold_records(docs, label, source), source, as_records):
            yield replace(document, label_name=None if label == _ENTITIES else label)


def sentences_of(doc: Doc) -> list[list[Any]]:
    """The tokens of each sentence, without those that are white space. A `Doc` with no sentences set is one."""
    sentences = doc.sents if doc.has_annotation("SENT_START") else [doc]
    return [tokens for sentence in sentences if (tokens := [token for token in sentence if not token.is_space])]


def _read_docs(path: PathLike) -> list[Doc]:
    spacy = import_extra("spacy", "spacy", "a .spacy file")
    vocabulary = spacy.blank("xx").vocab
    try:
        with open_input(path) as stream, _refusing_damage(display_name(path)):
            return list(spacy.tokens.DocBin().from_bytes(stream.read()).get_docs(vocabulary))
    except OSError as error:
        raise InputError.at(display_name(path), None, f"cannot read it ({error.strerror}). Check the path.") from None


@contextmanager
def _refusing_damage(source: str, number: int | None = None) -> Iterator[None]:
    """A `Doc` holds only the hashes of its strings, so spaCy finds some damage only when a word or label is read."""
    try:
        yield
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AssertionError) as error:
        problem = f"spaCy cannot read it ({error!s:.200}). Save it again with DocBin.to_disk."
        raise InputError.at(source, number, problem) from None


def _text_records(docs: list[Doc], source: RowSource) -> Iterator[Located]:
    for number, doc in enumerate(docs):
        with _refusing_damage(source, number):
            yield {"text": doc.text, "tokens": _words(doc)}, number


def _chosen_label(docs: list[Doc], source: str, named: str | None) -> str:
    """What the user named; or else the entities, the first span group or the first kind of tag that the file has."""
    present = [_ENTITIES] if any(doc.ents for doc in docs) else []
    present += dict.fromkeys(key for doc in docs for key, group in doc.spans.items() if len(group))
    present += [name for name in _TOKEN_ATTRIBUTES if any(_has(doc, name) for doc in docs if len(doc))]
    if not present:
        raise InputError.at(source, None, "it has no entities, span groups or tags. Give a file of labelled text.")
    if named is None:
        return present[0]
    if named not in present and not (_names_tags(named) and set(listed_names(named)) <= set(present)):
        raise InputError.at(source, None, f"--label {named} is none of its labels ({', '.join(present)}). Name one.")
    return named


def _names_tags(label: str) -> bool:
    return set(listed_names(label)) <= set(_TOKEN_ATTRIBUTES)


def _has(doc: Doc, label: str) -> bool:
    """Whether a `Doc` was annotated with the label, even if nothing was found."""
    if _names_tags(label):
        return all(doc.has_annotation(name.upper()) for name in listed_names(label))
    return doc.has_annotation("ENT_IOB") if label == _ENTITIES else label in doc.spans


def _gold_records(docs: list[Doc], label: str, source: RowSource) -> Iterator[Located]:
    for number, doc in enumerate(docs):
        if _has(doc, label):
            with _refusing_damage(source, number):
                try:
                    yield from ((record, number) for record in _records(doc, label))
                except InputError as error:
                    raise InputError.at(source, number, str(error)) from None
    if unlabelled := sum(not _has(doc, label) for doc in docs):
        message = f"{source}: left out {counted(unlabelled, 'text')} whose {label} nobody has set."
        warnings.warn(message, DataWarning, stacklevel=2)


def _records(doc: Doc, label: str) -> Iterator[dict[str, Any]]:
    if _names_tags(label):
        for tokens in sentences_of(doc):
            tags = {name: [_tag(token, name) for token in tokens] for name in listed_names(label)}
            yield {"tokens": _words(tokens), **tags}
    elif label == _ENTITIES and not doc.has_annotation("ENT_IOB", require_complete=True):
        # Only tags can say that nothing is known of a token.
        for tokens in sentences_of(doc):
            yield {"tokens": _words(tokens), "tags": list(map(_entity_tag, tokens))}
    else:
        spans = doc.ents if label == _ENTITIES else doc.spans[label]
        yield {"text": doc.text, "spans": [[span.start_char, span.end_char, span.label_] for span in spans]}


def _words(tokens: Any) -> list[str]:
    return [token.text for token in tokens if not token.is_space]


def _tag(token: Any, attribute: str) -> str:
    if attribute == "morph":
        return str(token.morph) or "_"  # as CoNLL-U spells a word with no features
    if not (tag := getattr(token, f"{attribute}_")):
        raise InputError(f"the {attribute} of {token.text[:40]!r} is missing. Set it, or leave the text out.")
    return tag


def _entity_tag(token: Any) -> str:
    if not token.ent_iob_:
        return UNKNOWN_TAGS[0]
    return f"{token.ent_iob_}-{token.ent_type_}" if token.ent_type_ else "O"
