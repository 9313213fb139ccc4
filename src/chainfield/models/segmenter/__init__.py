"""Cutting raw text into words and sentences as a treebank does, with a CRF learnt from it."""
