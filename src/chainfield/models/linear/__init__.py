"""The one linear model, its training, and the kinds of tagger that are made of it."""
