"""The CRF layer beside pytorch-crf and torch-struct, in float32, with the same weights and inputs."""

import argparse
import statistics
import sys
import time
import warnings
from collections.abc import Callable

import torch
import torch_struct
import torchcrf
from harness import heading, row
from torch import Tensor

from chainfield.torch import CRF

SHAPES = [(32, 128, 9), (32, 128, 23), (8, 512, 64)]
# torch-struct's scan multiplies a K x K matrix for each token, and keeps K cubed numbers for each.
STRUCT_MOST_NUMBERS = 2**28


class Struct(torchcrf.CRF):
    """pytorch-crf's weights and calls, answered by torch-struct. Rows are of full length."""

    def distribution(self, emissions: Tensor) -> torch_struct.LinearChainCRF:
        potentials = emissions[:, 1:, :, None] + self.transitions.T
        potentials[:, 0] += (emissions[:, 0] + self.start_transitions)[:, None]
        potentials[:, -1] += self.end_transitions[:, None]
        return torch_struct.LinearChainCRF(potentials)

    def forward(self, emissions: Tensor, tags: Tensor, mask: Tensor, reduction: str) -> Tensor:
        distribution = self.distribution(emissions)
        pairs = tags[:, 1:] * self.num_tags + tags[:, :-1]
        gold = distribution.log_potentials.flatten(2).gather(2, pairs[:, :, None]).sum((1, 2))
        return gold - distribution.partition

    def decode(self, emissions: Tensor, mask: Tensor) -> list[list[int]]:
        pairs = self.distribution(emissions).argmax.flatten(2).argmax(2)
        return torch.cat([pairs[:, :1] % self.num_tags, pairs // self.num_tags], 1).tolist()


def milliseconds(work: Callable[[], object], device: torch.device, seconds: float) -> float:
    """The median of as many calls as fit in the time, and at least three."""
    times: list[float] = []
    while len(times) < 3 or sum(times) < seconds:
        started = time.perf_counter()
        work()
        if device.type != "cpu":
            torch.accelerator.synchronize(device)
        times.append(time.perf_counter() - started)
    return 1e3 * statistics.median(times)


def compare(shape: tuple[int, int, int], part: str, options: argparse.Namespace) -> None:
    device, (rows, length, tag_count) = options.device, shape
    emissions = torch.randn(shape, device=device, requires_grad=True)
    tags = torch.randint(tag_count, (rows, length), device=device)
    mask = torch.ones_like(tags, dtype=torch.bool)

    def run(layer: torch.nn.Module) -> object:
        if part == "decode":
            with torch.set_grad_enabled(isinstance(layer, Struct)):
                return layer.decode(emissions, mask)
        loss = -layer(emissions, tags, mask, "none" if part == "rows" else "sum").sum()
        return loss, *torch.autograd.grad(loss, [emissions, *layer.parameters()])

    kinds = [CRF, torchcrf.CRF]
    if not options.no_struct and part != "rows" and rows * length * tag_count**3 <= STRUCT_MOST_NUMBERS:
        kinds.append(Struct)
    ours, *peers = (kind(tag_count, batch_first=True).to(device) for kind in kinds)
    for peer in peers:
        peer.load_state_dict(ours.state_dict())
        # This also warms both up. The peers' sums are float32, which the tolerance allows for.
        torch.testing.assert_close(run(ours), run(peer), rtol=1e-3, atol=0.01)
    own, *others = (milliseconds(lambda layer=layer: run(layer), device, options.seconds) for layer in (ours, *peers))
    cells = [f"{other:,.1f} ms, {other / own:,.0f}x" for other in others]
    row(PARTS[part], shape, f"{own:.2f} ms", *cells, *["not run"] * (2 - len(cells)))


PARTS = {"loss": "loss and backward", "rows": 'the same, `reduction="none"`', "decode": "decode"}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--seconds", type=float, default=1.0, help="the time spent on each figure")
    parser.add_argument("--no-struct", action="store_true", help="leave torch-struct out")
    options = parser.parse_args()
    if not set(options.parts) <= set(PARTS):
        parser.error(f"the parts are {', '.join(PARTS)}")
    if options.device.type == "cuda" and not torch.cuda.is_available():
        sys.exit("PyTorch finds no CUDA device.")
    warnings.filterwarnings("ignore", message=".*arg_constraints")
    torch.manual_seed(0)
    place = torch.cuda.get_device_name(options.device) if options.device.type == "cuda" else options.device
    print(f"PyTorch {torch.__version__} on {place}, {torch.get_num_threads()} threads")
    heading("Work", "(batch, length, tags)", "Chainfield", "pytorch-crf", "torch-struct")
    for part in options.parts or PARTS:
        for shape in SHAPES:
            compare(shape, part, options)
