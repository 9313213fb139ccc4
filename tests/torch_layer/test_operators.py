"""The custom operators, under PyTorch's own checks and its compiler."""

import pytest
import torch
from torch._inductor import list_options
from torch.testing import assert_close

from chainfield.errors import ChainfieldError
from chainfield.torch import CRF, operators

OPERATORS = torch.ops.chainfield
MASK = torch.tensor([[1, 0, 1, 1], [0, 0, 0, 0], [0, 1, 1, 0]]) > 0


def operands(positional=False):
    shapes = (3, 4, 2), (3, 4, 2, 2) if positional else (2, 2), (2,), (2,)
    emissions, *others = (torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in shapes)
    return emissions, MASK, *others


@pytest.mark.parametrize(
    ("positional", "tagged", "summed", "with_edges"),
    [(False, True, True, True), (False, False, False, False), (True, True, False, True)],
)
def test_opcheck_of_forward_backward(positional, tagged, summed, with_edges):
    tags = torch.randint(2, MASK.shape) if tagged else None
    torch.library.opcheck(OPERATORS.forward_backward, (*operands(positional), tags, summed, with_edges))


def test_opcheck_of_viterbi_and_kept():
    torch.library.opcheck(OPERATORS.kept, [MASK.T.float()])
    torch.library.opcheck(OPERATORS.viterbi, [operand.detach() for operand in operands()])


@pytest.mark.parametrize("positional", [False, True])
def test_the_gradient_of_log_z_is_the_marginals(positional):
    emissions, mask, transitions, start, end = scores = operands(positional)
    log_z, tokens, edges, borders = OPERATORS.forward_backward(*scores, None, True, True)
    assert_close(torch.autograd.grad(log_z, (emissions, transitions, start, end)), (tokens, edges, *borders.sum(0)))
    assert_close(tokens.sum(2), mask.double())


@pytest.mark.parametrize(("summed", "with_edges"), [(False, True), (True, True), (False, False)])
def test_every_output_is_differentiable(summed, with_edges):
    def outputs(*scores):
        return OPERATORS.forward_backward(*scores, MASK.long(), summed, with_edges)

    assert torch.autograd.gradcheck(outputs, operands(), fast_mode=True)
    assert torch.autograd.gradgradcheck(lambda *scores: outputs(*scores)[0], operands(), fast_mode=True)


def test_entropy_and_marginals_can_be_trained_on_under_constraints():
    crf = CRF.from_tags(["O", "B-X", "I-X"], batch_first=True).double()
    emissions = torch.randn(3, 4, 3, dtype=torch.float64, requires_grad=True)
    for method in (crf.entropy, crf.marginals):
        assert torch.autograd.gradcheck(method, (emissions, MASK), fast_mode=True)


@pytest.mark.parametrize("wrong", range(5))
def test_operands_of_the_wrong_shape_never_reach_a_kernel(wrong):
    scores = [operand[:1] if number == wrong else operand for number, operand in enumerate(operands())]
    with pytest.raises(ChainfieldError, match=r"give emissions \(B, T, K\)"):
        operators.viterbi(scores)


def test_every_tensor_method_compiles_to_one_graph_for_any_length():
    crf, graphs = CRF.from_tags(["O", "B-X", "I-X"]), []

    def answers(emissions, tags, mask):
        with torch.autocast("cpu"):
            return (
                crf(emissions, tags, mask, "none"),
                crf(emissions, emissions > emissions.mean(2, keepdim=True) - 9, mask, "mean"),
                crf.log_partition(emissions, extra_transitions=emissions[..., None] * emissions[:, :, None]),
                crf.marginals(emissions, mask).square(),
                crf.entropy(emissions, mask),
                crf.decode_padded(emissions, mask),
            )

    def backend(graph, inputs):
        graphs.append(graph)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    compiled = torch.compile(answers, fullgraph=True, dynamic=True, backend=backend)
    for length in (6, 7):
        emissions, tags = torch.randn(length, 2, 3, requires_grad=True), torch.randint(2, (length, 2))
        mask = (torch.rand(length, 2) < 0.8).long()
        results = [run(emissions, tags, mask) for run in (compiled, answers)]
        assert_close(*results)
        totals = [sum(answer.sum() for answer in result) for result in results]
        assert_close(*(torch.autograd.grad(total, (emissions, *crf.parameters())) for total in totals))
    assert len(graphs) == 1
    with pytest.raises(ChainfieldError, match="row 0, position 0: the tag 3"):
        compiled(emissions, torch.full_like(tags, 3), torch.ones_like(mask))
    with pytest.raises(ChainfieldError, match="the mask holds -10000"):
        compiled(emissions, tags, (1 - mask) * -10_000)


def test_inductor_trains_and_decodes():
    crf, emissions, tags = CRF(5), torch.randn(4, 3, 5, requires_grad=True), torch.randint(5, (4, 3))

    def step(emissions):
        return crf(emissions, tags, MASK.T), crf.decode_padded(emissions, MASK.T)

    # Probing the processor and precompiling headers would take most of this test's time.
    options = {"cpp.vec_isa_ok": False, "cpp_cache_precompile_headers": False}
    options = {name: value for name, value in options.items() if name in list_options()}
    results = [run(emissions) for run in (torch.compile(step, fullgraph=True, options=options), step)]
    assert_close(*results)
    assert_close(*(torch.autograd.grad(loss, (emissions, *crf.parameters())) for loss, _ in results))
