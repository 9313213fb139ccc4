"""The layer's interface, and what does not depend on the kernels in use."""

import copy
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import torchcrf
from enumeration import Enumeration
from torch.testing import assert_close

from chainfield.errors import ChainfieldError, LimitError
from chainfield.labels import Constraints, constraints_for
from chainfield.torch import CRF, cpu

MASK = torch.tensor([[0, 1, 0, 1, 1], [0, 0, 0, 0, 0], [1, 1, 0, 0, 0]]) > 0


def first_row_listed(crf, emissions):
    scores = emissions[0, MASK[0]], crf.transitions, crf.start_transitions, crf.end_transitions
    return Enumeration(*(part.numpy(force=True) for part in scores))


def test_the_same_seed_gives_the_weights_of_pytorch_crf_and_they_load_both_ways():
    torch.manual_seed(3)
    crf = CRF.from_tags(["O", "B-X", "I-X"])
    torch.manual_seed(3)
    peer = torchcrf.CRF(3)
    assert_close(crf.state_dict(), peer.state_dict(), atol=0, rtol=0)
    peer.load_state_dict(crf.state_dict())
    crf.load_state_dict(peer.state_dict())
    assert repr(crf) == repr(peer) == repr(CRF(torch.tensor(3)))


@pytest.mark.parametrize(
    "call",
    [
        lambda kind: kind(0),
        lambda kind: kind(3)(torch.zeros(2, 3), torch.zeros(2, 3).long()),
        lambda kind: kind(3).decode(torch.zeros(2, 2, 4)),
        lambda kind: kind(3)(torch.zeros(1, 2, 3), torch.zeros(2, 2).long()),
        lambda kind: kind(3).decode(torch.zeros(1, 2, 3), torch.ones(2, 2)),
        lambda kind: kind(3)(torch.zeros(1, 2, 3), torch.zeros(1, 2).long(), reduction="max"),
    ],
)
def test_mistakes_get_the_messages_of_pytorch_crf(call):
    with pytest.raises(ValueError) as theirs:
        call(torchcrf.CRF)
    with pytest.raises(ChainfieldError) as ours:
        call(CRF)
    assert str(ours.value).startswith(str(theirs.value))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: CRF(3)(torch.zeros(1, 2, 3), torch.zeros(1, 2)), "Give whole numbers"),
        (lambda: CRF(3).decode(torch.zeros(2, 2, 3), extra_transitions=torch.zeros(3, 3)), "extra_transitions must"),
        (lambda: CRF(3).nbest(torch.zeros(2, 2, 3), -1), "the number of paths"),
        (lambda: CRF(3).sample(torch.zeros(2, 2, 3), 1.5), "the number of paths"),
        (lambda: CRF(2, constraints=["O", "B-X"]), "from_tags"),
        (lambda: CRF(3, constraints=constraints_for(["O", "B-X"], "IOB2")), "for 3 tags"),
        (lambda: CRF(1, constraints=Constraints(np.ones(1), np.ones((1, 1)), np.ones(1))), "0 to allow"),
        (lambda: CRF.from_tags(["NOUN", "VERB"]), "follow no scheme"),
        (lambda: CRF.from_tags({"O": 1, "B-X": 0}), "as a list"),
        (lambda: CRF.from_tags(["O", "B-X"], scheme="BIOX"), "IOB1, IOB2"),
        (lambda: CRF.from_tags(["O", "B-X", "E-X", "S-X"], scheme="IOB2"), "BIOES"),
        (lambda: CRF.from_tags(["<pad>", "O", "B-X", "I-X"], scheme="BIOES"), "spelled as IOB2"),
        (lambda: CRF.from_tags(["PER", "LOC"], scheme="IOB2"), "no tag is spelled"),
    ],
)
def test_other_mistakes_are_refused(call, message):
    with pytest.raises(ChainfieldError, match=message):
        call()


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int64, torch.float16, torch.float32])
def test_a_mask_of_ones_and_zeros_may_have_any_type(dtype):
    crf, emissions = CRF(3), torch.randn(5, 3, 3)
    assert crf.decode(emissions, MASK.T.to(dtype)) == crf.decode(emissions, MASK.T)


@pytest.mark.parametrize(
    "mask", [~MASK * -1e4, ~MASK * -10_000, MASK.float().log(), torch.zeros(3, 5), MASK * 0.5, MASK * torch.nan]
)
def test_an_additive_or_soft_mask_is_refused(mask):
    crf, emissions = CRF(3, True), torch.randn(3, 5, 3)
    for call in (lambda: crf(emissions, MASK.long(), mask), lambda: crf.decode(emissions, mask)):
        with pytest.raises(ChainfieldError, match="additive attention mask"):
            call()


def test_too_many_tags_are_refused_before_allocating():
    with pytest.raises(LimitError, match="1,000,000"):
        CRF(1_000_000)


@pytest.mark.parametrize(
    ("names", "scheme", "path"),
    [
        (["I-X", "O", "B-X"], None, [2, 0, 0]),
        (["I-X", "O", "B-X"], "bio", [2, 0, 0]),
        (["I-X", "O", "B-X"], "IOB1", [0, 0, 0]),
        (["I-X", "O"], None, [0, 0, 0]),
        (["I-X", "O", "B-X", "L-X", "U-X"], None, [2, 0, 3]),
        (["M", "S", "B", "E"], None, [2, 0, 3]),
        (["<pad>", "B-X", "I-X"], "IOB2", [1, 1, 1]),
        (["<pad>", "I-X", "O"], "IOB1", [1, 1, 1]),
        (["<pad>", "S-X", "O"], "IOBES", [1, 1, 1]),
    ],
)
def test_constraints_from_the_names_of_tags(names, scheme, path):
    emissions = torch.zeros(3, 1, len(names))
    emissions[:, :, :2] = torch.tensor([20.0, 2.0])
    assert CRF.from_tags(names, scheme=scheme).decode(emissions) == [path]


def test_constraints_survive_copies_casts_and_the_meta_device():
    crf, emissions = CRF.from_tags(["O", "B-X", "I-X"]), torch.tensor([[[0.0, 5, 9]]])
    with torch.device("meta"):
        loaded = CRF.from_tags(["O", "B-X", "I-X"])
        assert loaded.marginals(torch.empty(4, 2, 3)).shape == (4, 2, 3)
    loaded.to_empty(device="cpu").load_state_dict(crf.state_dict())
    for other in (loaded, pickle.loads(pickle.dumps(crf)), copy.deepcopy(crf).half()):
        assert other.decode(emissions) == [[1]]


def test_samples_follow_the_distribution_and_the_seed():
    crf, emissions = CRF(2, True), torch.randn(3, 5, 2)
    drawn = crf.sample(emissions, 20_000, MASK, generator=torch.Generator().manual_seed(1))
    shares = torch.bincount(drawn[:, 0, MASK[0]] @ torch.tensor([4, 2, 1]), minlength=8) / len(drawn)
    assert shares.numpy() == pytest.approx(first_row_listed(crf, emissions).probabilities, abs=0.015)
    assert ((drawn == -100) == ~MASK).all()
    crf.batch_first = False
    torch.manual_seed(1)
    assert torch.equal(crf.sample(emissions.transpose(0, 1), 20_000, MASK.T), drawn.transpose(1, 2))
    assert not torch.equal(crf.sample(emissions.transpose(0, 1), 20_000, MASK.T), drawn.transpose(1, 2))


def test_span_probabilities_run_over_the_kept_positions():
    crf, emissions = CRF(3, True), torch.randn(3, 5, 3)
    listed = first_row_listed(crf, emissions)
    spans = [(0, 1, [2, 0]), (0, 3, torch.tensor([1, 1])), (2, 1, [2])]
    assert crf.span_probabilities(emissions, spans, MASK).tolist() == pytest.approx(
        [
            listed.probabilities[(listed.paths[:, :2] == [2, 0]).all(1)].sum(),
            listed.probabilities[(listed.paths[:, 1:] == [1, 1]).all(1)].sum(),
            crf.marginals(emissions, MASK)[2, 1, 2].item(),
        ],
        rel=1e-5,
    )
    assert crf.span_probabilities(emissions, [], MASK).shape == (0,)
    for wrong in [(0, 0, [1]), (3, 0, [1]), (0, -1, [1]), (0, 4, [1, 1]), (0, 1, []), (0, 1, [3])]:
        with pytest.raises(ChainfieldError, match="span 1"):
            crf.span_probabilities(emissions, [spans[0], wrong], MASK)


def test_padded_paths_keep_the_layout_and_feed_back_into_the_loss():
    crf, emissions = CRF(3), torch.randn(5, 3, 3)
    with torch.inference_mode():
        paths = crf.decode_padded(emissions, MASK.T)
        likelihoods = crf(emissions, paths, reduction="none").tolist()
    assert likelihoods == pytest.approx([best[0][1] for best in crf.nbest(emissions, 1, MASK.T)], abs=1e-5)
    assert torch.equal(crf.decode_padded(emissions, MASK.T, padding=0), paths.clamp(min=0))


@pytest.mark.parametrize("reduction", ["sum", "none"])
def test_threads_and_runs_of_rows_change_nothing(reduction, monkeypatch):
    crf, emissions = CRF.from_tags(["O", "B-X", "I-X"], True), torch.randn(23, 9, 3)
    # Some rows need the log-space pass.
    emissions[::4] *= 200
    tags, mask = torch.randint(2, (23, 9)), torch.rand(23, 9) < torch.rand(23, 1)

    def answers(_):
        likelihood = crf(emissions, tags, mask, reduction)
        gradients = torch.autograd.grad(likelihood.square().sum(), list(crf.parameters()))
        return likelihood, gradients, crf.decode_padded(emissions, mask)

    expected = answers(0)
    singly = torch.stack([crf(emissions[[row]], tags[[row]], mask[[row]]) for row in range(23)])
    singly = singly if reduction == "none" else singly.sum()
    assert_close(expected[1], torch.autograd.grad(singly.square().sum(), list(crf.parameters())), rtol=1e-4, atol=0.1)
    monkeypatch.setattr(cpu, "_WORK_PER_THREAD", 1)
    monkeypatch.setattr(cpu, "_RUN_SCORES", 100)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    with ThreadPoolExecutor(4) as pool:
        for actual in pool.map(answers, range(8)):
            assert_close(actual, expected)


def run_without(package, program):
    hide = f"import sys; sys.modules[{package!r}] = None\n"
    return subprocess.run([sys.executable, "-c", hide + program], capture_output=True, text=True)


def test_without_pytorch_the_message_says_how_to_install_it():
    message = run_without("torch", "import chainfield.torch").stderr
    assert "MissingExtraError" in message and 'pip install ".[torch]"' in message


def test_the_layer_needs_neither_triton_nor_the_compiler():
    program = """
import torch, chainfield.torch
crf, emissions = chainfield.torch.CRF(2), torch.ones(1, 1, 2)
crf(emissions, crf.decode_padded(emissions)).backward()
print("torch._dynamo" in sys.modules)
"""
    done = run_without("triton", program)
    assert done.stdout == "False\n", done.stderr
