"""The training engine: from integer features and labels to weights."""
