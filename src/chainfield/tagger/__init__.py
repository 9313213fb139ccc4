"""A trained model with all that it needs to tag text: what is saved, loaded and used by the commands."""

from chainfield.tagger.core import Tagger, load

__all__ = ["Tagger", "load"]
