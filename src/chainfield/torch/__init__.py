"""A CRF layer for PyTorch."""

from chainfield.errors import MissingExtraError

try:
    import torch  # noqa: F401
except ModuleNotFoundError as error:
    if error.name != "torch":
        raise
    raise MissingExtraError(
        "the CRF layer and the neural models need PyTorch. In a clone of Chainfield, "
        'run: pip install ".[torch]", or pip install ".[transformers]" for the transformer model'
    ) from None

from chainfield.torch.layer import CRF
from chainfield.torch.scores import IGNORED

__all__ = ["CRF", "IGNORED"]
