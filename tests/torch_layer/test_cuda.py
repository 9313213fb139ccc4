"""What only a real GPU can show: races between threads, CUDA graphs, streams and the compiler."""

from copy import deepcopy

import pytest
import torch
from torch.testing import assert_close

from chainfield.torch import CRF, gpu

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
TAGS = ["O", "B-X", "I-X", "B-Y", "I-Y"]


@pytest.fixture(autouse=True)
def triton_never_gives_up():
    yield
    assert not gpu._failed_devices


def answers(crf, emissions, tags, mask):
    loss = crf(emissions, tags, mask, "none")
    return loss, *torch.autograd.grad(loss.sum(), (emissions, *crf.parameters())), crf.decode_padded(emissions, mask)


def batch(rows, length, tag_count, highest_tag=None):
    emissions = torch.randn(rows, length, tag_count, device="cuda", requires_grad=True)
    tags = torch.randint(highest_tag or tag_count, (rows, length), device="cuda")
    return emissions, tags, torch.rand(rows, length, device="cuda") < 0.8


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("tag_count", [2, 16, 17, 33, 64, 100, 128, 129, 304])
def test_a_full_gpu_agrees_with_the_cpu_and_with_itself(tag_count, dtype):
    crf, (emissions, tags, mask) = CRF(tag_count, True), batch(300, 60, tag_count)
    torch.nn.init.normal_(crf.transitions)
    *expected, best = answers(deepcopy(crf).double(), emissions.cpu().double(), tags.cpu(), mask.cpu())
    crf, emissions = crf.to("cuda", dtype), emissions.to(dtype)
    *found, paths = first = answers(crf, emissions, tags, mask)
    tolerance = 1e-9 if dtype == torch.float64 else 2e-3
    assert_close(found, expected, check_device=False, check_dtype=False, atol=tolerance, rtol=tolerance / 10)
    # Rounding may part two paths that all but tie, so their scores are compared.
    assert_close(crf(emissions, paths, reduction="none"), crf(emissions, best, reduction="none"))
    for _ in range(3):
        assert_close(answers(crf, emissions, tags, mask), first, atol=0, rtol=0)


@pytest.mark.parametrize("types", [2, 70])
def test_a_cuda_graph_of_a_constrained_layer_replays_on_new_input(types):
    names = ["O", *(f"{letter}-T{number}" for number in range(types) for letter in "BI")]
    crf, inputs = CRF.from_tags(names, batch_first=True).cuda(), batch(4, 9, len(names), 2)
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        answers(crf, *inputs)
    with torch.cuda.graph(graph, stream=stream):
        recorded = answers(crf, *inputs)
    for place, fresh in zip(inputs, batch(4, 9, len(names), 2), strict=True):
        place.detach().copy_(fresh.detach())
    graph.replay()
    assert_close(recorded, answers(crf, *inputs))


@pytest.mark.parametrize("mode", ["default", "reduce-overhead"])
def test_compiled_steps_equal_eager_ones(mode):
    crf = CRF.from_tags(TAGS, batch_first=True).cuda()

    def step(emissions, tags, mask):
        return crf(emissions, tags, mask.long(), "mean"), crf.decode_padded(emissions, mask)

    compiled = torch.compile(step, fullgraph=True, mode=mode)
    # The third call and later ones replay a graph.
    for _ in range(5):
        inputs, results = batch(4, 9, len(TAGS), 2), []
        for run in (compiled, step):
            loss, paths = run(*inputs)
            gradients = torch.autograd.grad(loss, (inputs[0], *crf.parameters()))
            results.append([tensor.detach().clone() for tensor in (loss, paths, *gradients)])
        assert_close(*results)
