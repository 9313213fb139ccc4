"""The parts of `distill`: its teacher, the text that it labels, and the labels kept on disk."""
