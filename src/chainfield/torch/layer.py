"""The CRF layer."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Self

import numpy as np
import torch
from torch import Tensor, inf, nn

from chainfield.data.tag_summary import TagSummary
from chainfield.document import Column
from chainfield.errors import ChainfieldError
from chainfield.labels import BEGIN, OUTSIDE, SINGLE, Constraints, constraints_for, parse_tag
from chainfield.runtime.limits import check_label_count
from chainfield.torch import operators, packed
from chainfield.torch.checks import refuse_tracing
from chainfield.torch.scores import IGNORED, LayerScores

_REDUCTIONS = ("none", "sum", "mean", "token_mean")
_SCHEMES = ("IOB1", "IOB2", "BIOES", "BILOU", "BMES")
_OTHER_NAMES = {"BIO": "IOB2", "IOBES": "BIOES", "BIOUL": "BILOU"}


class CRF(nn.Module):
    """A linear-chain CRF over a network's scores, with the calls and `state_dict` of `torchcrf.CRF`.

    With T positions, B rows and K tags, the methods take:

    emissions:          (T, B, K), or (B, T, K) with `batch_first`; -inf forbids
    mask:               (T, B) or (B, T); True or 1 keeps. A row's sequence is its kept positions, wherever they are
    extra_transitions:  (T, B, K, K) or (B, T, K, K), added to the layer's own; [t] leads into position t

    `constraints` hold in every method, and are no part of the `state_dict`.
    """

    def __init__(self, num_tags: int, batch_first: bool = False, *, constraints: Constraints | None = None) -> None:
        num_tags = num_tags.tolist() if isinstance(num_tags, Tensor) else num_tags
        if not isinstance(num_tags, int | np.integer) or num_tags <= 0:
            raise ChainfieldError(f"invalid number of tags: {num_tags!r}. Give a whole number, 1 or more.")
        check_label_count(num_tags)
        super().__init__()
        self.num_tags = int(num_tags)
        self.batch_first = batch_first
        self.start_transitions = nn.Parameter(torch.empty(num_tags))
        self.end_transitions = nn.Parameter(torch.empty(num_tags))
        self.transitions = nn.Parameter(torch.empty(num_tags, num_tags))
        # Not a buffer: loaders that build a model on the meta device leave unsaved buffers uninitialised.
        self._penalties = None if constraints is None else _stacked(constraints, num_tags)
        self._place_penalties()
        self.reset_parameters()

    @classmethod
    def from_tags(cls, tags: Sequence[str], batch_first: bool = False, *, scheme: str | None = None) -> "CRF":
        """A layer for tags such as O, B-PER and I-PER that allows only well-formed paths.

        The letters tell IOB2, BIOES, BILOU and BMES apart. IOB1 has to be named as the `scheme`.
        """
        if isinstance(tags, Mapping | set | frozenset | str | Iterator) or not all(
            isinstance(tag, str) for tag in tags
        ):
            raise ChainfieldError("give the tags' names as a list, in the order of their numbers.")
        tags = list(tags)
        strays = [number for number, tag in enumerate(tags) if scheme is not None and parse_tag(tag)[1] == tag]
        name = _scheme_of([tag for number, tag in enumerate(tags) if number not in strays], scheme)
        constraints = constraints_for(tags, name)
        constraints.start[strays] = constraints.transitions[:, strays] = -inf
        return cls(len(tags), batch_first, constraints=constraints)

    def reset_parameters(self) -> None:
        """Draw the transitions anew, from U(-0.1, 0.1) as pytorch-crf does."""
        for parameter in (self.start_transitions, self.end_transitions, self.transitions):
            nn.init.uniform_(parameter, -0.1, 0.1)

    def extra_repr(self) -> str:
        """What printing the layer shows."""
        return f"num_tags={self.num_tags}"

    def forward(
        self,
        emissions: Tensor,
        tags: Tensor,
        mask: Tensor | None = None,
        reduction: str = "sum",
        *,
        extra_transitions: Tensor | None = None,
    ) -> Tensor:
        """The log-likelihood of the tags: negate it for a loss. It is (B,) if `reduction` is "none".

        `tags` is shaped like the mask, and -100 skips a position. For partial labels it is bool and shaped
        like the emissions, True for each tag that may be right.
        """
        if reduction not in _REDUCTIONS:
            raise ChainfieldError(f"invalid reduction: {reduction}. Give one of {', '.join(_REDUCTIONS)}.")
        scores, summed = self._scores(emissions, mask, extra_transitions), reduction != "none"
        _, mask, *chain = scores  # PyTorch 2.6 compiles neither a named tuple's slices nor its `_replace`
        if tags.dtype == torch.bool and tags.dim() == 3:
            allowed = self._rows_first("partial tags", tags, emissions.shape)
            narrowed = LayerScores(torch.where(allowed.to(emissions.device), scores.emissions, -inf), mask, *chain)
            likelihood = _log_partition(narrowed, None, False) - _log_partition(scores, None, False)
            likelihood = likelihood.sum() if summed else likelihood
        else:
            if tags.is_floating_point():
                raise ChainfieldError(f"tags are {tags.dtype}. Give whole numbers, or bool for partial labels.")
            tags = self._rows_first("tags", tags, emissions.shape[:2]).to(emissions.device, torch.int64)
            scores = LayerScores(scores.emissions, mask & (tags != IGNORED), *chain)
            likelihood = -_log_partition(scores, tags, summed)
        if reduction == "mean":
            return likelihood / max(len(scores.mask), 1)
        return likelihood / scores.mask.sum().clamp(min=1) if reduction == "token_mean" else likelihood

    def decode(
        self, emissions: Tensor, mask: Tensor | None = None, *, extra_transitions: Tensor | None = None
    ) -> list[list[int]]:
        """Each row's best path, with a tag for each kept position. A tie goes to the lower tag."""
        refuse_tracing("`decode`")
        paths = operators.viterbi(self._scores(emissions, mask, extra_transitions))[0].numpy(force=True)
        kept = paths != IGNORED
        tags = paths[kept].tolist()
        return [tags[first:stop] for first, stop in pairwise(accumulate(kept.sum(1).tolist(), initial=0))]

    def decode_padded(
        self,
        emissions: Tensor,
        mask: Tensor | None = None,
        *,
        padding: int = IGNORED,
        extra_transitions: Tensor | None = None,
    ) -> Tensor:
        """The best paths, shaped like the mask, with `padding` at the positions that are not kept."""
        scores = self._scores(emissions, mask, extra_transitions)
        return self._as_given(torch.where(scores.mask, operators.viterbi(scores)[0], padding))

    def log_partition(
        self, emissions: Tensor, mask: Tensor | None = None, *, extra_transitions: Tensor | None = None
    ) -> Tensor:
        """(B,): log Z, the log of the summed weight of every path."""
        return _log_partition(self._scores(emissions, mask, extra_transitions), None, False)

    def marginals(
        self, emissions: Tensor, mask: Tensor | None = None, *, extra_transitions: Tensor | None = None
    ) -> Tensor:
        """Each tag's probability at each position, shaped like the emissions; 0 where not kept."""
        tokens = operators.forward_backward(self._scores(emissions, mask, extra_transitions)).tokens
        # Rounding can pass 1, and a plain clamp would drop the gradient there.
        return self._as_given(tokens - (tokens.detach() - 1.0).clamp(min=0.0))

    def entropy(
        self, emissions: Tensor, mask: Tensor | None = None, *, extra_transitions: Tensor | None = None
    ) -> Tensor:
        """(B,): the entropy of the distribution over paths, in nats."""
        scores = self._scores(emissions, mask, extra_transitions)
        # log Z less the expected score, which cancel in all but the last digits of a float32.
        wide = torch.float32 if emissions.device.type == "mps" else torch.float64
        parts = [part.to(wide) for part in (scores.emissions, scores.transitions, scores.start, scores.end)]
        nats, tokens, edges, borders = operators.forward_backward(
            LayerScores(parts[0], scores.mask, *parts[1:]), with_edges=True
        )
        for chances, part in zip((tokens, edges, *borders.unbind(1)), parts, strict=True):
            nats = nats - (chances * torch.where(chances == 0, 0.0, part)).flatten(1).sum(1)
        return nats.clamp(min=0.0).to(scores.emissions.dtype)

    def nbest(
        self, emissions: Tensor, count: int, mask: Tensor | None = None, *, extra_transitions: Tensor | None = None
    ) -> list[list[tuple[list[int], float]]]:
        """For each row up to `count` pairs (path, log-probability), best first, feasible paths only."""
        return packed.nbest(self._scores(emissions, mask, extra_transitions), count)

    def sample(
        self,
        emissions: Tensor,
        count: int,
        mask: Tensor | None = None,
        *,
        generator: torch.Generator | None = None,
        extra_transitions: Tensor | None = None,
    ) -> Tensor:
        """`count` stacked tensors of tags, drawn by their probability; -100 where not kept."""
        paths = packed.sample(self._scores(emissions, mask, extra_transitions), count, generator)
        return paths if self.batch_first else paths.transpose(1, 2)

    def span_probabilities(
        self,
        emissions: Tensor,
        spans: Sequence[packed.TaggedSpan],
        mask: Tensor | None = None,
        *,
        extra_transitions: Tensor | None = None,
    ) -> Tensor:
        """For each (row, position, tags), the probability that the kept positions from there on have those tags."""
        return packed.span_probabilities(self._scores(emissions, mask, extra_transitions), spans)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        # `to`, `cuda` and their kin all come through here.
        super()._apply(fn, recurse)
        self._place_penalties()
        return self

    def _place_penalties(self) -> None:
        """Keep the constraints beside the weights. A copy from the CPU in each call would break a CUDA graph."""
        if self._penalties is not None and not self.transitions.is_meta:
            self._penalties = self._penalties.to(self.transitions.device)

    def _scores(self, emissions: Tensor, mask: Tensor | None, extra_transitions: Tensor | None) -> LayerScores:
        if emissions.dim() != 3:
            raise ChainfieldError(f"emissions must have dimension of 3, got {emissions.dim()}")
        if emissions.shape[2] != self.num_tags:
            raise ChainfieldError(f"expected last dimension of emissions is {self.num_tags}, got {emissions.shape[2]}")
        parts = emissions, self.transitions, self.start_transitions, self.end_transitions
        # Half precision would lose a long sum, so it is widened.
        dtype = torch.float64 if torch.float64 in (emissions.dtype, parts[1].dtype) else torch.float32
        emissions, transitions, start, end = (part if part.dtype == dtype else part.to(dtype) for part in parts)
        if self._penalties is not None:
            penalties = self._penalties.to(transitions.device)
            transitions, start, end = transitions + penalties[2:], start + penalties[0], end + penalties[1]
        if extra_transitions is not None:
            shape = (*emissions.shape, self.num_tags)
            transitions = transitions + self._rows_first("extra_transitions", extra_transitions, shape).to(dtype)
        if mask is None:
            mask = emissions.new_ones(emissions.shape[:2], dtype=torch.bool)
        mask = self._rows_first("mask", operators.kept(mask), emissions.shape[:2]).to(emissions.device)
        return LayerScores(self._as_given(emissions), mask, transitions, start, end)

    def _rows_first(self, name: str, tensor: Tensor, shape: Sequence[int]) -> Tensor:
        if tensor.shape != shape:
            subject = "the first two dimensions" if len(shape) == 2 else "the shapes"
            raise ChainfieldError(
                f"{subject} of emissions and {name} must match, got {tuple(shape)} and {tuple(tensor.shape)}"
            )
        return self._as_given(tensor)

    def _as_given(self, tensor: Tensor) -> Tensor:
        """Swap between the caller's order of dimensions and (B, T, ...)."""
        return tensor if self.batch_first else tensor.transpose(0, 1)


def _log_partition(scores: LayerScores, tags: Tensor | None, summed: bool) -> Tensor:
    with_edges = scores.transitions.requires_grad and torch.is_grad_enabled()
    return operators.forward_backward(scores, tags, summed, with_edges).values


def _scheme_of(tags: Sequence[str], named: str | None) -> str:
    found = TagSummary.of_tags(Column.of(tags), np.array([0, len(tags)])).scheme()
    spelled = None if found is None else found.name.replace("IOB1", "IOB2")
    if named is None:
        if spelled is None:
            raise ChainfieldError(
                "the tags follow no scheme. For plain tags use CRF(num_tags). If some, such as <pad>, "
                "are never to be predicted, name the `scheme` of the rest."
            )
        # With no B at all, spans can only open with I.
        return spelled if any(parse_tag(tag)[0] in (BEGIN, SINGLE) for tag in tags) else "IOB1"
    name = _OTHER_NAMES.get(named.upper(), named.upper())
    if name not in _SCHEMES:
        raise ChainfieldError(f"unknown tag scheme {named!r}. Give one of {', '.join(_SCHEMES)}.")
    if not any(parse_tag(tag)[0] != OUTSIDE for tag in tags):
        raise ChainfieldError(f"no tag is spelled as in {name}, such as B-PER. For plain tags use CRF(num_tags).")
    if spelled and ("IOB" in spelled) != ("IOB" in name):
        raise ChainfieldError(f"the tags are spelled as {spelled}, not {name}. Leave `scheme` out.")
    return name


def _stacked(constraints: Constraints, tag_count: int) -> Tensor:
    """(2 + K, K): the scores for the start, the end and the transitions."""
    if not isinstance(constraints, Constraints):
        raise ChainfieldError("`constraints` must be a labels.Constraints. For tags' names, use CRF.from_tags(names).")
    parts = [np.asarray(part) for part in (constraints.start, constraints.end, constraints.transitions)]
    if [part.shape for part in parts] != [(tag_count,), (tag_count,), (tag_count, tag_count)]:
        raise ChainfieldError(f"the constraints must be for {tag_count} tags, as the layer is.")
    stacked = np.vstack(parts)
    if not np.isin(stacked, (0, -np.inf)).all():
        raise ChainfieldError("constraints are scores: 0 to allow and -inf to forbid.")
    return torch.from_numpy(stacked.astype(np.float32))
