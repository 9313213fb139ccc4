"""Linear layers that multiply in 8-bit integers, which a CPU does about twice as fast.

Each token's input has a scale of its own, so no answer depends on the rest of its batch. A few of an encoder's
inputs are far larger than the others, and would leave those no precision. So inputs and weights are both rotated
by a Hadamard matrix first. That spreads the large ones out and keeps the product (QuaRot: Ashkboos and others, 2024).
"""

import platform
from functools import reduce

import torch
from torch import Tensor, nn

# Sylvester's construction. Inputs are rotated in blocks of 32, which costs little beside the product.
_ROTATION = reduce(torch.kron, [torch.tensor([[1.0, 1.0], [1.0, -1.0]]) / 2**0.5] * 5)
_BLOCK = len(_ROTATION)
# AVX2 adds two products in 16 bits, which weights of all 8 bits would overflow.
_LARGEST_WEIGHT = 63
_LARGEST_INPUT, _INPUT_ZERO = 127, 128
_TINY = 1e-20
# Below this many weights, rounding the input costs more than the product saves.
_LEAST_WEIGHTS = 2**16


class Int8Linear(nn.Module):
    """Stands in for a trained `nn.Linear`."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        rotated = _rotated(layer.weight.detach())
        self.scales = _largest(rotated)[:, 0] / _LARGEST_WEIGHT
        self.weight = (rotated / self.scales[:, None]).round().to(torch.int8)
        self.bias = torch.zeros(layer.out_features) if layer.bias is None else layer.bias.detach()
        self._packed = torch.ops.onednn.qlinear_prepack(self.weight, None)
        self._weight_zeros = torch.zeros(layer.out_features, dtype=torch.long)

    def forward(self, inputs: Tensor) -> Tensor:
        """From (..., in_features) to (..., out_features)."""
        rotated = _rotated(inputs)
        scales = _largest(rotated) / _LARGEST_INPUT
        # The cast rounds down, so half a step is added.
        integers = rotated.mul_(1 / scales).add_(_INPUT_ZERO + 0.5).to(torch.uint8)
        weights = self._packed, self.scales, self._weight_zeros
        product = torch.ops.onednn.qlinear_pointwise(
            integers, 1.0, _INPUT_ZERO, *weights, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return torch.addcmul(self.bias, product, scales, out=product)


def use_int8(network: nn.Module) -> None:
    """Replace the network's large linear layers, on the processors where that is known to be faster."""
    if platform.machine().lower() not in ("x86_64", "amd64") or not torch.backends.mkldnn.is_available():
        return
    for parent in list(network.modules()):
        for name, layer in list(parent.named_children()):
            if type(layer) is nn.Linear and layer.weight.numel() >= _LEAST_WEIGHTS and layer.in_features % _BLOCK == 0:
                setattr(parent, name, Int8Linear(layer))


def _rotated(rows: Tensor) -> Tensor:
    return (rows.reshape(-1, _BLOCK) @ _ROTATION).view(rows.shape)


def _largest(rows: Tensor) -> Tensor:
    """(..., 1): each row's largest magnitude, and never 0."""
    return torch.maximum(rows.amax(-1, keepdim=True), -rows.amin(-1, keepdim=True)).clamp_(min=_TINY)
