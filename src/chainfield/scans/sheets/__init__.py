"""Tables of values: those that people type for training, and those that `extract` writes."""
