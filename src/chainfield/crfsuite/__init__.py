"""python-crfsuite's interface: `import chainfield.crfsuite as pycrfsuite`."""

from chainfield.crfsuite.tagger import Tagger
from chainfield.crfsuite.trainer import Trainer
from chainfield.errors import ChainfieldError as CRFSuiteError
from chainfield.features.dicts import ItemSequence

__all__ = ["CRFSuiteError", "ItemSequence", "Tagger", "Trainer"]
