"""Columns that the input lacks, computed from training data, word lists or the rest of a text."""
