"""Forward-backward and Viterbi in plain PyTorch: the definition that the kernels are tested against.

It serves a CUDA graph where the Triton kernels cannot run, and gives the derivatives of marginals.
"""

import torch
from torch import Tensor, inf, nan, where

from chainfield.torch.scores import IGNORED, LayerScores, Posteriors


def forward_backward(scores: LayerScores, tags: Tensor | None, summed: bool, with_edges: bool) -> Posteriors:
    """The operator of that name, in plain PyTorch."""
    emissions, opens, links, closes = _steps(scores)
    kept = scores.mask[:, :, None]
    gold = torch.zeros_like(kept).expand_as(emissions)
    values = emissions.new_zeros(len(emissions))
    if tags is not None:
        gold = kept & (tags[:, :, None] == torch.arange(emissions.shape[2], device=tags.device))
        values = where((gold.any(2) == scores.mask).all(1), values, nan)

    # A position that is not kept passes alpha, beta and the last gold tag on unchanged.
    alphas, golds = [torch.zeros_like(emissions[:, 0])], [torch.zeros_like(gold[:, 0])]
    for t in range(emissions.shape[1]):
        matrix = _matrix(scores, links, t)
        arriving = where(links[:, t], _log_sum(alphas[t][:, :, None] + matrix, 1), 0.0)
        alpha, shift = _normalised(arriving + emissions[:, t])
        gain = where(gold[:, t], emissions[:, t] + where(golds[t][:, :, None], matrix, 0.0).sum(1), 0.0).sum(1)
        values = values + where(scores.mask[:, t], where(shift == inf, nan, shift) - gain, 0.0)
        alphas.append(where(kept[:, t], alpha, alphas[t]))
        golds.append(where(kept[:, t], gold[:, t], golds[t]))

    beta, marginals, each_edge, edges = alphas[0], [], [], emissions.new_zeros(())
    for t in reversed(range(emissions.shape[1])):
        marginals.append(_normalised(alphas[t + 1] + beta)[0].exp())
        onward = _matrix(scores, links, t) + (emissions[:, t] + beta)[:, None, :]
        beta = where(links[:, t], _normalised(_log_sum(onward, 2))[0], beta)
        if with_edges:
            edge = _normalised((alphas[t][:, :, None] + onward).flatten(1))[0].exp().view_as(onward)
            edge = where(links[:, t, None], edge - (golds[t][:, :, None] & gold[:, t, None]).to(edge.dtype), 0.0)
            if scores.transitions.dim() == 4:
                each_edge.append(edge)
            else:
                edges = edges + (edge.sum(0) if summed else edge)

    tokens = where(kept, torch.stack(marginals[::-1], 1) - gold.to(emissions.dtype), 0.0)
    borders = torch.stack([where(border, tokens, 0.0).sum(1) for border in (opens, closes)], 1)
    if each_edge:
        edges = torch.stack(each_edge[::-1], 1)
    elif not with_edges:
        edges = emissions.new_empty(0, *scores.transitions.shape[-2:])
    return Posteriors(values, tokens.contiguous(), edges.contiguous(), borders)


def viterbi(scores: LayerScores) -> tuple[Tensor, Tensor]:
    """The best paths (B, T), IGNORED where not kept, and their scores (B,)."""
    emissions, _, links, _ = _steps(scores)
    best, top_scores, choices = torch.zeros_like(emissions[:, 0]), emissions.new_zeros(len(emissions)), []
    for t in range(emissions.shape[1]):
        arriving, choice = (best[:, :, None] + _matrix(scores, links, t)).max(1)
        state = where(links[:, t], arriving, 0.0) + emissions[:, t]
        peak = state.amax(1, keepdim=True)
        best = where(scores.mask[:, t, None], state - peak.nan_to_num(neginf=0.0), best)
        top_scores += peak[:, 0]
        choices.append(choice)

    tag, path = best.argmax(1, keepdim=True), []
    for t in reversed(range(emissions.shape[1])):
        path.append(tag)
        tag = where(links[:, t], choices[t].gather(1, tag), tag)
    return where(scores.mask, torch.cat(path[::-1], 1), IGNORED).contiguous(), top_scores


def _steps(scores: LayerScores) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Emissions with start and end added in, and (B, T, 1): which positions open, go on with and close a chain."""
    kept = scores.mask[:, :, None]
    rank = kept.cumsum(1)
    opens, closes = kept & (rank == 1), kept & (rank == rank[:, -1:])
    emissions = where(kept, scores.emissions, 0.0) + where(opens, scores.start, 0.0) + where(closes, scores.end, 0.0)
    return emissions, opens, kept & ~opens, closes


def _matrix(scores: LayerScores, links: Tensor, t: int) -> Tensor:
    """(B, K, K): the transitions into position t; 0 where there are none."""
    return where(
        links[:, t, None], scores.transitions[:, t] if scores.transitions.dim() == 4 else scores.transitions, 0.0
    )


def _log_sum(terms: Tensor, dim: int) -> Tensor:
    """`logsumexp`, with a gradient of 0 rather than NaN where every term is -inf."""
    dead = (terms == -inf).all(dim, keepdim=True)
    return where(dead.squeeze(dim), -inf, where(dead, 0.0, terms).logsumexp(dim))


def _normalised(terms: Tensor) -> tuple[Tensor, Tensor]:
    """Log-probabilities along dimension 1, and what was subtracted."""
    shift = _log_sum(terms, 1)
    dead = (shift == -inf)[:, None]
    return where(dead, -inf, where(dead, 0.0, terms).log_softmax(1)), shift
