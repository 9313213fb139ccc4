"""Unlabelled text as the passages that a teacher labels, and a few that are kept aside to test the student."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from chainfield.data.runs import sentence_runs
from chainfield.document import Document

# A text of up to so many tokens stays whole, since a word's other mentions in it are features.
_LONGEST_TEXT = 4000
_SENTENCE_RUN_TOKENS = 250
_ASIDE_EVERY, _MOST_TOKENS_ASIDE = 20, 10_000
_SPACED_COMMA, _ATTACHED_COMMA = re.compile(" , "), re.compile(r"\S, ")


def as_ready_tokens(documents: list[Document]) -> list[Document]:
    """A file's documents. If spaces already part all its tokens, as in "Paris , France", they are cut at those."""
    sample = "\n".join(document.text[:100_000] for document in documents[:1000] if document.is_raw)
    if len(_SPACED_COMMA.findall(sample)) <= 10 * (1 + len(_ATTACHED_COMMA.findall(sample))):
        return documents
    lines = (line.split() for document in documents for line in document.text.splitlines())
    return [replace(Document.from_sentences(filter(None, lines)), source=documents[0].source)]


def passages(documents: Sequence[Document]) -> Iterator[Document]:
    """Tokenised documents, with long ones cut between sentences. Little text is cut finer, to leave some aside."""
    most = max(1, sum(map(len, documents)) // _ASIDE_EVERY)
    for document in filter(len, documents):
        if document.layout is not None or document.attributes is not None:
            yield document
        else:
            yield from sentence_runs(
                document, min(most, _LONGEST_TEXT if document.is_one_text else _SENTENCE_RUN_TOKENS)
            )


def set_aside(files: list[list[Document]]) -> tuple[list[list[Document]], list[Document]]:
    """Each file's passages for training; and the others, which are spread evenly over all the files."""
    every = [passage for file in files for passage in file]
    step = max(_ASIDE_EVERY, sum(map(len, every)) // _MOST_TOKENS_ASIDE)
    aside = every[min(step, len(every)) - 1 :: step] if len(every) > 1 else []
    chosen = set(aside)
    return [[passage for passage in file if passage not in chosen] for file in files], aside
