"""Sequence labelling with conditional random fields."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from chainfield.chain import Chain as Chain
    from chainfield.chain import ChainBatch as ChainBatch
    from chainfield.document import Document as Document
    from chainfield.document import Span as Span
    from chainfield.errors import ChainfieldError as ChainfieldError
    from chainfield.linear.estimator import CRF as CRF
    from chainfield.linear.hmm import HMM as HMM
    from chainfield.linear.memm import MEMM as MEMM
    from chainfield.tagger import Tagger as Tagger
    from chainfield.tagger import load as load
    from chainfield.training import train as train

__version__ = "0.2.0"

# Names load on first use, so that `chainfield --help` pays for neither Numba nor scikit-learn.
_HOMES = {
    "CRF": "linear.estimator",
    "HMM": "linear.hmm",
    "MEMM": "linear.memm",
    "Chain": "chain",
    "ChainBatch": "chain",
    "ChainfieldError": "errors",
    "Document": "document",
    "Span": "document",
    "Tagger": "tagger",
    "load": "tagger",
    "train": "training",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
