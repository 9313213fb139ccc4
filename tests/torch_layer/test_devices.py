"""What the layer does for devices and tracers, as far as a CPU can show it."""

import pytest
import torch
from torch.testing import assert_close

from chainfield import ChainfieldError
from chainfield.torch import CRF, host, operators, reference

TAGS = ["O", "B-X", "I-X"]


@pytest.mark.filterwarnings("ignore")
def test_only_tensors_can_be_traced():
    layer, first, second = CRF.from_tags(TAGS).requires_grad_(False), torch.randn(5, 2, 3), torch.randn(5, 2, 3)
    for method in (lambda x: torch.tensor(layer.decode(x)), lambda x: layer.sample(x, 1)):
        with pytest.raises(ChainfieldError, match="cannot be traced"):
            torch.jit.trace(method, first)
    assert_close(torch.jit.trace(lambda x: layer.decode_padded(x), first)(second), layer.decode_padded(second))


def test_the_way_through_the_cpu_agrees_with_the_definition(monkeypatch):
    layer, emissions = CRF.from_tags(TAGS), torch.randn(5, 2, 3, requires_grad=True)
    tags, answers = torch.tensor([[1, 0], [2, 0], [0, 1], [0, 1], [1, -100]]), []
    for module in (host, reference):
        monkeypatch.setattr(operators, "implementation_for", lambda scores, module=module: module)
        loss = layer(emissions, tags)
        answers.append([loss, torch.autograd.grad(loss, [emissions, *layer.parameters()]), layer.decode(emissions)])
    assert_close(*answers)


def test_constraints_outlive_the_meta_device():
    layer = CRF.from_tags(TAGS).to("meta").to_empty(device="cpu")
    layer.reset_parameters()
    assert layer.decode(torch.tensor([[[1.0, 0, 9]]])) == [[0]]
