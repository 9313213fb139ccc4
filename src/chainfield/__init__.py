"""Sequence labelling with conditional random fields."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from chainfield.runtime.moved_modules import allow_old_pickles
from chainfield.runtime.version import __version__ as __version__

if TYPE_CHECKING:
    from chainfield.chain import Chain as Chain
    from chainfield.chain import ChainBatch as ChainBatch
    from chainfield.comparison import compare as compare
    from chainfield.document import Document as Document
    from chainfield.document import Span as Span
    from chainfield.errors import ChainfieldError as ChainfieldError
    from chainfield.estimators.crf import CRF as CRF
    from chainfield.estimators.hmm import HMM as HMM
    from chainfield.estimators.memm import MEMM as MEMM
    from chainfield.jobs.check import check as check
    from chainfield.jobs.compiling import compile_kernels as compile_kernels
    from chainfield.jobs.convert import convert as convert
    from chainfield.jobs.distill import distill as distill
    from chainfield.jobs.export import export as export
    from chainfield.jobs.extract import extract_files as extract_files
    from chainfield.jobs.pick import pick as pick
    from chainfield.jobs.score import evaluate_predictions as evaluate_predictions
    from chainfield.jobs.tag import tag_files as tag_files
    from chainfield.jobs.train import train as train
    from chainfield.tagger import Tagger as Tagger
    from chainfield.tagger import load as load

# Names load on first use, so that `chainfield --help` pays for neither Numba nor scikit-learn.
_HOMES = {
    "CRF": "estimators.crf",
    "HMM": "estimators.hmm",
    "MEMM": "estimators.memm",
    "Chain": "chain",
    "ChainBatch": "chain",
    "ChainfieldError": "errors",
    "Document": "document",
    "Span": "document",
    "Tagger": "tagger",
    "load": "tagger",
    "train": "jobs.train",
    "distill": "jobs.distill",
    "tag_files": "jobs.tag",
    "extract_files": "jobs.extract",
    "check": "jobs.check",
    "pick": "jobs.pick",
    "evaluate_predictions": "jobs.score",
    "convert": "jobs.convert",
    "export": "jobs.export",
    "compare": "comparison",
    "compile_kernels": "jobs.compiling",
}
__all__ = list(_HOMES)

allow_old_pickles()


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
