"""The layer's custom operators, which `torch.compile` treats as single steps.

chainfield::forward_backward gives `Posteriors`, so its backward pass only scales what it already has.
With `summed`, `values` is their sum, a scalar. chainfield::viterbi gives paths and their scores.
chainfield::kept checks a mask of numbers and gives it as bool; compiled code could not branch on its values.
"""

from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from chainfield.torch import cpu, gpu, host, reference
from chainfield.torch.checks import check_mask, check_operands, check_rows
from chainfield.torch.scores import IGNORED, LayerScores, Posteriors, posterior_shapes

_SCORES = "Tensor emissions, Tensor mask, Tensor transitions, Tensor start, Tensor end"
# `torch.library.custom_op` would cost more a call, and import the compiler at the first one.
_LIBRARY = torch.library.Library("chainfield", "DEF")
_LIBRARY.define(
    f"forward_backward({_SCORES}, Tensor? tags, bool summed, bool with_edges) -> (Tensor, Tensor, Tensor, Tensor)",
    tags=[torch.Tag.pt2_compliant_tag],
)
_LIBRARY.define(f"viterbi({_SCORES}) -> (Tensor, Tensor)", tags=[torch.Tag.pt2_compliant_tag])
_LIBRARY.define("kept(Tensor mask) -> Tensor", tags=[torch.Tag.pt2_compliant_tag])


def forward_backward(
    scores: LayerScores, tags: Tensor | None = None, summed: bool = False, with_edges: bool = False
) -> Posteriors:
    """log Z and the marginals, with a gradient. See `Posteriors`."""
    return Posteriors(*torch.ops.chainfield.forward_backward.default(*scores, tags, summed, with_edges))


def viterbi(scores: LayerScores) -> tuple[Tensor, Tensor]:
    """Each row's best path, and its score."""
    return torch.ops.chainfield.viterbi.default(*(tensor.detach() for tensor in scores))


def kept(mask: Tensor) -> Tensor:
    """A mask of numbers or of bools, as bools."""
    return mask if mask.dtype == torch.bool else torch.ops.chainfield.kept.default(mask.detach())


def implementation_for(scores: LayerScores) -> ModuleType:
    """The module that serves the scores' device."""
    return cpu if scores.emissions.is_cpu else gpu if scores.emissions.is_cuda else host


def _forward_backward(*operands: Any) -> tuple[Tensor, ...]:
    scores, (tags, summed, with_edges) = LayerScores(*operands[:5]), operands[5:]
    check_operands(scores, tags)
    if not scores.mask.numel():
        return tuple(tensor.zero_() for tensor in _forward_backward_shapes(*operands))
    values, *marginals = implementation_for(scores).forward_backward(scores, tags, summed, with_edges)
    # NaN goes on into the loss, as with any layer: a gradient scaler counts on that to skip the step.
    check_rows(values, scores, tags, allow_nan=True)
    return values.sum() if summed else values, *marginals


def _forward_backward_shapes(*operands: Any) -> tuple[Tensor, ...]:
    summed, with_edges = operands[6:]
    rows, *others = posterior_shapes(LayerScores(*operands[:5]), summed, with_edges)
    return tuple(operands[0].new_empty(shape) for shape in (() if summed else rows, *others))


def _viterbi(*operands: Tensor) -> tuple[Tensor, Tensor]:
    scores = LayerScores(*operands)
    check_operands(scores)
    if not scores.mask.numel():
        paths, top_scores = _viterbi_shapes(*operands)
        return paths.fill_(IGNORED), top_scores.zero_()
    paths, top_scores = implementation_for(scores).viterbi(scores)
    check_rows(top_scores, scores)
    return paths, top_scores


def _viterbi_shapes(emissions: Tensor, mask: Tensor, *_: Tensor) -> tuple[Tensor, Tensor]:
    return mask.new_empty(mask.shape, dtype=torch.int64), emissions.new_empty(mask.shape[:1])


def _kept(mask: Tensor) -> Tensor:
    check_mask(mask)
    return mask != 0


def _remember(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(*inputs[:6], *output[1:])
    ctx.summed, ctx.with_edges = inputs[6:]


def _backward(ctx: Any, weights: Tensor | None, *marginal_weights: Tensor | None) -> tuple[Tensor | None, ...]:
    *operands, tags, tokens, edges, borders = ctx.saved_tensors
    scores = LayerScores(*operands)
    gradients: list[Any] = [None] * 4
    if weights is not None:
        weights = weights if ctx.summed else weights[:, None, None]
        gradients[0], gradients[2:] = weights * tokens, (weights * borders).sum(0).unbind()
        if ctx.needs_input_grad[2]:
            edges = edges if ctx.with_edges else forward_backward(scores, tags, ctx.summed, True).edges
            weighted = (weights[..., None] if edges.dim() == 4 else weights) * edges
            gradients[1] = weighted.sum(0) if edges.dim() == 3 else weighted
    if scores.mask.numel() and any(weight is not None for weight in marginal_weights):
        second = _marginals_backward(operands, ctx.summed, list(marginal_weights))
        gradients = [
            extra if gradient is None else gradient + extra for gradient, extra in zip(gradients, second, strict=True)
        ]
    return gradients[0], None, *gradients[1:], None, None, None


# An operator too, or the compiler would unroll the reference version's loop. PyTorch 2.6 infers no schema from `list`.
@torch.library.custom_op(
    "chainfield::marginals_backward",
    mutates_args=(),
    schema="(Tensor[] operands, bool summed, Tensor?[] weights) -> Tensor[]",
)
def _marginals_backward(operands: list[Tensor], summed: bool, weights: list[Tensor | None]) -> list[Tensor]:
    """The gradient of the weighted sum of the marginals: second derivatives of log Z, which no kernel has."""
    emissions, mask, *parameters = (operand.detach() for operand in operands)
    with_edges = weights[1] is not None and weights[1].numel() > 0

    def weighted(emissions: Tensor, *parameters: Tensor) -> Tensor:
        marginals = reference.forward_backward(LayerScores(emissions, mask, *parameters), None, summed, with_edges)[1:]
        terms = [
            (marginal * weight).sum() for marginal, weight in zip(marginals, weights, strict=True) if weight is not None
        ]
        return torch.stack(terms).sum()

    gradients = torch.func.grad(weighted, argnums=(0, 1, 2, 3))(emissions, *parameters)
    return [gradient.clone(memory_format=torch.contiguous_format) for gradient in gradients]


@_marginals_backward.register_fake
def _marginals_backward_shapes(operands: list[Tensor], *_: Any) -> list[Tensor]:
    return [operand.new_empty(operand.shape) for operand in (operands[0], *operands[2:])]


_LIBRARY.impl("forward_backward", _forward_backward, "CompositeExplicitAutograd")
_LIBRARY.impl("viterbi", _viterbi, "CompositeExplicitAutograd")
_LIBRARY.impl("kept", _kept, "CompositeExplicitAutograd")
torch.library.register_fake("chainfield::kept", lambda mask: mask != 0, lib=_LIBRARY)
torch.library.register_fake("chainfield::forward_backward", _forward_backward_shapes, lib=_LIBRARY)
torch.library.register_fake("chainfield::viterbi", _viterbi_shapes, lib=_LIBRARY)
torch.library.register_autograd("chainfield::forward_backward", _backward, setup_context=_remember, lib=_LIBRARY)
