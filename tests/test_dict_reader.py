"""The reader of feature dicts gives the same features whether or not it may read object headers."""

import sys

import numpy as np

from chainfield.crfsuite import ItemSequence
from chainfield.features import dicts
from chainfield.native import cpython

TOKENS = [{"w": "a", "n": 2, "x": np.float32(0.5), "in": {"b": True, "l": ["p", "q"]}}, ["r", "r"]]
EXPECTED = [{"w:a": 1, "n": 2, "x": 0.5, "in:b": 1, "in:l:p": 1, "in:l:q": 1}, {"r": 2}]


def test_the_layout_is_found_on_this_build():
    assert cpython.KNOWN_OBJECTS[cpython.TYPE_OFFSET] > 0
    assert ItemSequence(TOKENS).items() == EXPECTED


def test_another_layout_is_noticed(monkeypatch):
    # This moves the expected place of the type to the start of the header, where the reference count is.
    monkeypatch.setattr(cpython.ctypes, "sizeof", lambda _: object.__basicsize__)
    assert cpython._type_offset() == -1


def test_without_the_layout_the_interpreter_is_asked(monkeypatch):
    known = dicts.KNOWN_OBJECTS.copy()
    known[cpython.TYPE_OFFSET] = -1
    monkeypatch.setattr(dicts, "KNOWN_OBJECTS", known)
    assert ItemSequence(TOKENS).items() == EXPECTED
    references = sys.getrefcount(np.float32)
    ItemSequence(TOKENS * 1000)
    afterwards = sys.getrefcount(np.float32)
    assert afterwards == references
