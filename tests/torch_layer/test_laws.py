"""What holds for the CPU kernels, the reference version and the Triton kernels alike."""

from math import inf, nan

import numpy as np
import pytest
import torch
import torchcrf
from enumeration import Enumeration
from torch.testing import assert_close

from chainfield import Chain
from chainfield.errors import ChainfieldError, InfeasibleError
from chainfield.torch import CRF

pytestmark = pytest.mark.usefixtures("implementation")
# Full, holes, left padding, one token, none.
MASK = [[1, 1, 1, 1], [1, 0, 0, 1], [0, 1, 1, 1], [0, 0, 1, 0], [0, 0, 0, 0]]
BIOES = ["O", "B-X", "I-X", "E-X", "S-X"]


def randomised(crf, dtype=torch.float64):
    for parameter in crf.parameters():
        torch.nn.init.normal_(parameter)
    return crf.to(dtype)


def problem(tag_count=3, dtype=torch.float64):
    emissions = torch.randn(5, 4, tag_count, dtype=dtype, requires_grad=True)
    return randomised(CRF(tag_count, True), dtype), emissions, torch.randint(tag_count, (5, 4)), torch.tensor(MASK) > 0


def array(tensor):
    return tensor.numpy(force=True)


def with_gradients(output, *inputs):
    weights = torch.linspace(-1, 2, output.numel(), dtype=output.dtype).view_as(output)
    return output, *torch.autograd.grad(output, inputs, weights)


def enumeration(crf, emissions, kept, extra=None):
    transitions = crf.transitions if extra is None else crf.transitions + extra[kept][1:]
    return Enumeration(*map(array, (emissions[kept], transitions, crf.start_transitions, crf.end_transitions)))


@pytest.mark.parametrize(
    ("reduction", "batch_first", "tag_count"),
    [("none", False, 1), ("none", True, 17), ("sum", False, 64), ("mean", True, 128), ("token_mean", False, 9)],
)
def test_equal_to_pytorch_crf(reduction, batch_first, tag_count):
    peer, crf = randomised(torchcrf.CRF(tag_count, batch_first), torch.float32), CRF(tag_count, batch_first)
    crf.load_state_dict(peer.state_dict())
    emissions, tags = torch.randn(5, 3, tag_count), torch.randint(tag_count, (5, 3))
    mask = torch.arange(5)[:, None] < torch.tensor([5, 1, 3])
    if batch_first:
        emissions, tags, mask = (tensor.transpose(0, 1).contiguous() for tensor in (emissions, tags, mask))
    emissions.requires_grad_()
    ours, theirs = (
        with_gradients(layer(emissions, tags, mask, reduction), emissions, *layer.parameters()) for layer in (crf, peer)
    )
    assert_close(ours, theirs, atol=2e-5, rtol=1e-5)
    assert crf.decode(emissions, mask.byte()) == peer.decode(emissions, mask)


@pytest.mark.parametrize("positional", [False, True])
def test_equal_to_listing_every_path(positional):
    crf, emissions, tags, mask = problem()
    extra = torch.randn(5, 4, 3, 3, dtype=torch.float64) if positional else None
    with torch.no_grad():
        tags.clamp_(max=1)
        crf.transitions[2, 0] = crf.start_transitions[2] = emissions[0, 2, 2] = -inf
    given = {"mask": mask, "extra_transitions": extra}
    likelihood, log_z = crf(emissions, tags, reduction="none", **given), crf.log_partition(emissions, **given)
    marginals, entropy = crf.marginals(emissions, **given), crf.entropy(emissions, **given)
    paths, ranked = crf.decode_padded(emissions, **given), crf.nbest(emissions, 4, **given)
    for row, kept in enumerate(mask[:-1]):
        listed = enumeration(crf, emissions[row], kept, extra[row] if positional else None)
        gold = (listed.paths == array(tags[row, kept])).all(1)
        order = [path for path in np.argsort(-listed.scores)[:4] if listed.scores[path] > -inf]
        assert likelihood[row].item() == pytest.approx(listed.scores[gold][0] - listed.log_z)
        assert log_z[row].item() == pytest.approx(listed.log_z)
        assert entropy[row].item() == pytest.approx(listed.entropy())
        assert array(marginals[row, kept]) == pytest.approx(listed.marginals())
        assert paths[row, kept].tolist() == listed.paths[order[0]].tolist()
        assert [path for path, _ in ranked[row]] == listed.paths[order].tolist()
        assert [chance for _, chance in ranked[row]] == pytest.approx(listed.scores[order] - listed.log_z)
    assert marginals[0, 2, 2] == 0 and not marginals[~mask].any() and (paths[~mask] == -100).all()
    assert (likelihood[-1], log_z[-1], entropy[-1], ranked[-1]) == (0, 0, 0, [([], 0.0)])


@pytest.mark.parametrize(("positional", "reduction"), [(False, "none"), (False, "sum"), (True, "none"), (True, "mean")])
def test_gradcheck(positional, reduction, implementation):
    crf, emissions, tags, mask = problem()
    names = [name for name, _ in crf.named_parameters()]
    extra = torch.randn(5, 4, 3, 3, dtype=torch.float64, requires_grad=True) if positional else None

    def likelihood(emissions, extra, *parameters):
        parameters = dict(zip(names, parameters, strict=True))
        return torch.func.functional_call(
            crf, parameters, (emissions, tags, mask, reduction), {"extra_transitions": extra}
        )

    if implementation == "interpreter":
        emissions, tags, mask = emissions[1:3], tags[1:3], mask[1:3]
        extra = extra[1:3] if positional else None
    inputs = emissions, extra, *crf.parameters()
    assert torch.autograd.gradcheck(likelihood, inputs, fast_mode=implementation != "cpu")


@pytest.mark.parametrize("by_label", [False, True])
def test_holes_left_padding_and_skipped_labels_equal_the_kept_positions_alone(by_label):
    crf, emissions, tags, mask = problem()
    # What lies under the mask must not matter.
    dirty = torch.where(mask[:, :, None], emissions, nan)
    given = (tags.masked_fill(~mask, -100), None) if by_label else (tags.masked_fill(~mask, 99), mask)
    alone = [(emissions[row, kept][None], tags[row, kept][None]) for row, kept in enumerate(mask)]
    assert_close(
        with_gradients(crf(dirty, *given, "none"), emissions, *crf.parameters()),
        with_gradients(torch.stack([crf(*row) for row in alone]), emissions, *crf.parameters()),
    )
    assert crf.decode(dirty, mask) == [crf.decode(own)[0] for own, _ in alone]
    assert_close(crf(dirty, *given, "token_mean") * mask.sum(), crf(emissions, tags, mask))


@pytest.mark.parametrize("shape", [(2, 3), (2, 0), (0, 3)])
@pytest.mark.parametrize("reduction", ["none", "mean", "token_mean"])
def test_empty_rows_have_no_path_loss_or_gradient(shape, reduction):
    crf, emissions = CRF(3, True), torch.randn(*shape, 3, requires_grad=True)
    mask = torch.zeros(shape, dtype=torch.bool)
    results = with_gradients(crf(emissions, mask.long(), mask, reduction), emissions, *crf.parameters())
    assert not any(result.any() for result in results)
    assert crf.decode(emissions, mask) == [[]] * shape[0]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("autocast", [False, True])
def test_half_precision_is_near_float32(dtype, autocast):
    crf, emissions, tags, mask = problem(dtype=dtype)
    # The loss is past the largest float16.
    emissions = (emissions.detach().clamp(-2, 2) * 30_000).requires_grad_()
    wide = emissions.float()
    expected = with_gradients(crf.float()(wide, tags, mask), wide, *crf.parameters())
    path = crf.decode(wide, mask)
    crf = crf if autocast else crf.to(dtype)
    with torch.autocast(emissions.device.type, dtype, enabled=autocast):
        actual = with_gradients(crf(emissions, tags, mask), emissions, *crf.parameters())
        assert crf.decode(emissions, mask) == path
    assert actual[0].dtype == torch.float32 and actual[0] < -65_504
    assert_close(actual, expected, check_dtype=False, atol=0.02, rtol=0.01)


def test_constraints_hold_in_the_loss_and_in_decoding():
    crf = randomised(CRF.from_tags(BIOES, batch_first=True))
    emissions = torch.randn(1, 3, 5, dtype=torch.float64)
    # The best last tag may not end a sequence, nor the best first tag start one.
    emissions[0, 2, 1] = emissions[0, 0, 3] = 50
    listed = enumeration(crf, emissions[0], slice(None))
    legal = [[0, 0, 0], [0, 0, 4], [0, 4, 0], [0, 4, 4], [4, 0, 0], [4, 0, 4], [4, 4, 0], [4, 4, 4]]
    legal += [[0, 1, 3], [4, 1, 3], [1, 3, 0], [1, 3, 4], [1, 2, 3]]
    scores = listed.scores[np.array(legal) @ [25, 5, 1]]
    assert crf.decode(emissions) == [legal[scores.argmax()]]
    likelihood, *gradients = with_gradients(crf(emissions, torch.tensor(legal[-1:])), *crf.parameters())
    assert likelihood.item() == pytest.approx(scores[-1] - np.logaddexp.reduce(scores))
    assert all(gradient.isfinite().all() for gradient in gradients) and gradients[2][0, 2] == 0


def test_partial_labels_sum_over_the_paths_that_they_allow():
    crf, emissions, tags, mask = problem()
    exact = torch.nn.functional.one_hot(tags, 3) > 0
    allowed = exact | (torch.rand(5, 4, 3) < 0.5)
    likelihood = crf(emissions, allowed, mask, "none")
    for row, kept in enumerate(mask[:-1]):
        listed = enumeration(crf, emissions[row], kept)
        fitting = array(allowed[row, kept])[np.arange(listed.n), listed.paths].all(1)
        assert likelihood[row].exp().item() == pytest.approx(listed.probabilities[fitting].sum())
    assert_close(*(with_gradients(crf(emissions, own, mask), emissions, *crf.parameters()) for own in (exact, tags)))


def test_large_scores_on_a_long_sequence(implementation):
    length = {"interpreter": 30, "reference": 1_000}.get(implementation, 100_000)
    crf, emissions = randomised(CRF.from_tags(BIOES), torch.float32), 3_000 * torch.randn(length, 1, 5)
    exact = Chain(*map(array, (emissions[:, 0], *crf._scores(emissions, None, None)[2:])))
    marginals = array(crf.marginals(emissions)[:, 0])
    assert np.abs(marginals.sum(1) - 1).max() < 1e-5 and np.abs(marginals - exact.marginals()).max() < 1e-3
    assert crf.log_partition(emissions).item() == pytest.approx(exact.log_partition(), rel=1e-5)
    assert exact.score(crf.decode(emissions)[0]) == pytest.approx(exact.viterbi()[1], rel=1e-9)


def test_a_state_that_underflows_can_be_the_only_way_on():
    crf = CRF(2, True)
    crf.load_state_dict({**crf.state_dict(), "transitions": torch.tensor([[0, -inf], [-inf, 0]])})
    emissions = torch.tensor([[[0, -500], [0, -500], [-inf, 0]]], requires_grad=True)
    results = with_gradients(crf(emissions, torch.ones(1, 3, dtype=torch.long)), emissions, *crf.parameters())
    assert all(result.abs().max() < 1e-4 for result in results)
    assert crf.decode(emissions) == [[1, 1, 1]]


def test_a_tie_goes_to_the_lower_tag():
    crf = CRF(20).requires_grad_(False)
    for parameter in crf.parameters():
        parameter.zero_()
    assert crf.decode(torch.zeros(3, 1, 20).index_fill(2, torch.tensor([5, 19]), 1.0)) == [[5, 5, 5]]


@pytest.mark.parametrize("layout", ["sliced", "tags first", "expanded"])
def test_any_layout_reads_as_a_copy_does_and_is_left_unchanged(layout):
    crf, _, tags, mask = problem()
    memory = torch.randn(5, 8, 7, dtype=torch.float64)
    original = memory.clone()
    views = {"sliced": memory[:2, ::2, 1:4], "tags first": memory[:3, :4, :2].permute(2, 1, 0)}
    emissions = views.get(layout, memory[0, 1, :3].expand(2, 4, 3)).requires_grad_()
    given = emissions, tags[:4:2].int(), mask.T.contiguous().T[1:3]
    copies = [tensor.contiguous() for tensor in given]
    assert_close(with_gradients(crf(*given), emissions), with_gradients(crf(*copies), copies[0]))
    assert crf.decode(*given[::2]) == crf.decode(*copies[::2])
    assert torch.equal(memory, original)


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ([0, 5, 0], "row 1, position 2: the tag 5 is out of range"),
        ([-1, 0, 0], "row 1, position 0: the tag -1 is out of range"),
        ([0, 0, 2**32], "row 1, position 3: the tag 4294967296 is out of range"),
        ([2, 3, 0], "row 1, position 0: the gold tag 2 may not start"),
        ([0, 3, 0], "row 1, position 2: the gold tag 3 may not follow the tag 0"),
        ([0, 0, 1], "row 1, position 3: the gold tag 1 may not end"),
        ([0, 4, 0], "row 1, position 2: the gold tag 4 has an emission of -inf"),
    ],
)
def test_wrong_tags_name_their_row(path, message):
    emissions = torch.randn(4, 2, 5)
    emissions[2, :, 4] = -inf
    with pytest.raises(ChainfieldError, match=message):
        CRF.from_tags(BIOES)(emissions, torch.tensor([[0] * 4, [path[0], -100, *path[1:]]]).T)


def test_a_row_with_no_path_is_named():
    crf, emissions = CRF(3, True), torch.randn(2, 3, 3)
    emissions[1, 1] = -inf
    for method in (crf.decode, crf.marginals, crf.log_partition, lambda emissions: crf.sample(emissions, 1)):
        with pytest.raises(InfeasibleError, match="row 1 has no feasible path"):
            method(emissions)


@pytest.mark.parametrize("wrong", [nan, inf])
@pytest.mark.parametrize("place", ["first", "last", "transition"])
def test_nan_reaches_its_own_loss_and_gradient_but_is_never_decoded(wrong, place):
    crf, emissions, extra = CRF(3, True), torch.randn(2, 3, 3), None
    if place == "transition":
        extra = torch.zeros(2, 3, 3, 3)
        extra[1, 1, 2, 2] = wrong
    else:
        emissions[1, 0 if place == "first" else 2, 2] = wrong
    tags, emissions = torch.zeros(2, 3, dtype=torch.long), emissions.requires_grad_()
    likelihood, gradient = with_gradients(crf(emissions, tags, reduction="none", extra_transitions=extra), emissions)
    assert likelihood.isnan().tolist() == gradient.isnan().flatten(1).any(1).tolist() == [False, True]
    with pytest.raises(ChainfieldError, match=r"row 1 has a score of NaN or \+inf"):
        crf.decode(emissions, extra_transitions=extra)
