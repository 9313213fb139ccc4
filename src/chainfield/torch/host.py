"""The layer on a device that has no kernels: its scores go to the CPU's kernels, and the answers come back.

Two copies cost far less than the reference version, which starts many small operations at every position.
"""

from torch import Tensor

from chainfield.torch import cpu
from chainfield.torch.scores import LayerScores, Posteriors


def forward_backward(scores: LayerScores, tags: Tensor | None, summed: bool, with_edges: bool) -> Posteriors:
    """The operator of that name, by way of the CPU."""
    found = cpu.forward_backward(_on_cpu(scores), None if tags is None else tags.cpu(), summed, with_edges)
    return Posteriors(*(tensor.to(scores.emissions.device) for tensor in found))


def viterbi(scores: LayerScores) -> tuple[Tensor, Tensor]:
    """The operator of that name, by way of the CPU."""
    paths, top_scores = cpu.viterbi(_on_cpu(scores))
    return paths.to(scores.emissions.device), top_scores.to(scores.emissions.device)


def _on_cpu(scores: LayerScores) -> LayerScores:
    return LayerScores(*(tensor.detach().cpu() for tensor in scores))
