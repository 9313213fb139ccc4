"""A CRF layer for PyTorch."""

from chainfield.errors import MissingExtraError

try:
    import torch  # noqa: F401
except ModuleNotFoundError as error:
    if error.name != "torch":
        raise
    raise MissingExtraError(
        "the CRF layer, the neural models and pretrained encoders need PyTorch. In a clone of Chainfield, "
        'run: pip install ".[torch]". For a pretrained encoder or teacher, run: pip install ".[transformers]"'
    ) from None

from chainfield.torch.layer import CRF
from chainfield.torch.scores import IGNORED

__all__ = ["CRF", "IGNORED"]
