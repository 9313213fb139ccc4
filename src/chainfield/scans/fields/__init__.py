"""Fields of scans, learnt from a table of their values."""
