"""Spans inside spans. The usual chain finds the outermost; a second finds each further layer, given the one before."""
