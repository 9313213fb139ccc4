"""What a path on the chain of a field means: one value, several values, or rows."""
