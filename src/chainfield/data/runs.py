"""A long document as shorter ones."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from chainfield.document import Column, Document


def sentence_runs(document: Document, size: int) -> Iterator[Document]:
    """A tokenised document's columns, cut between sentences into runs of about so many tokens."""
    bounds = np.unique(document.sentence_bounds)
    cuts = np.unique([*bounds.searchsorted(np.arange(0, len(document), size)), len(bounds) - 1])
    for first, last in pairwise(cuts):
        columns = {name: Column.of(column[bounds[first] : bounds[last]]) for name, column in document.columns.items()}
        run_bounds = bounds[first : last + 1] - bounds[first]
        yield Document(
            columns, run_bounds, unit=document.unit, is_one_text=document.is_one_text, source=document.source
        )
