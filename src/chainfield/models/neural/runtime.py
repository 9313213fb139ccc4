"""PyTorch's devices, threads and random state. What is changed for a job is put back after it."""

import os
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import TypeVar

import torch

from chainfield.errors import ChainfieldError
from chainfield.native.threads import thread_count
from chainfield.runtime.distributed import launched_size

Network = TypeVar("Network", bound=torch.nn.Module)
Answer = TypeVar("Answer")

# Dropout draws on the one generator of the process, so seeded jobs take turns.
_GENERATOR = threading.RLock()
_FIRST_PROCESS = os.getpid()
# OpenMP's threads do not survive a fork, and a child that asks for more than one waits for them for ever.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


def is_forked() -> bool:
    """A forked process can use neither its parent's threads nor a GPU that its parent has touched."""
    return os.getpid() != _FIRST_PROCESS


def choose_device(name: str | None) -> torch.device:
    """The named device; by default a GPU, if there is one that serves. Ranks on one machine share out its GPUs."""
    gpu = torch.accelerator.current_accelerator() if not is_forked() and torch.accelerator.is_available() else None
    # Of all GPUs, Gloo sums gradients only on CUDA's.
    if name is None and (gpu is None or (gpu.type != "cuda" and launched_size() > 1)):
        return torch.device("cpu")
    chosen = name
    if gpu is not None and name in (None, gpu.type):
        chosen = f"{gpu.type}:{int(os.environ.get('LOCAL_RANK', 0)) % torch.accelerator.device_count()}"
    try:
        # Older releases lack this operator on Apple's GPUs, and a build may have no code at all for an old card.
        table = torch.ones(1, 1, device=chosen)
        torch.nn.functional.embedding_bag(torch.zeros_like(table, dtype=torch.long), table).item()
    except (RuntimeError, AssertionError, ImportError, TypeError) as error:
        cause = str(error).partition("\n")[0].partition(". ")[0]
        problem = f"PyTorch cannot use the device {chosen!r} ({cause})"
        if name is not None:
            raise ChainfieldError(f"{problem}. Give one such as cpu or cuda:0, or leave --device out.") from None
        warnings.warn(f"{problem}, so the network runs on the CPU.", stacklevel=1)
        return torch.device("cpu")
    return table.device


def gpu_copy_of(network: Network, device: torch.device) -> Network | None:
    """A copy of the network on the device. None if that is the CPU, or has no room for it."""
    if device.type != "cpu":
        with _surviving_full_gpu():
            return deepcopy(network).to(device)
    return None


def on_gpu_or_cpu(work: Callable[[Network], Answer], gpu_copy: Network | None, network: Network) -> Answer:
    """The work done by the copy, if it can be; or else by the network on the CPU."""
    if gpu_copy is not None and not is_forked():
        with _surviving_full_gpu():
            return work(gpu_copy)
    return work(network)


@contextmanager
def _surviving_full_gpu() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        # Apple's GPUs raise no class of their own for this.
        if not isinstance(error, torch.OutOfMemoryError) and "out of memory" not in str(error):
            raise
        warnings.warn("the GPU ran out of memory, so the CPU does this work, more slowly.", stacklevel=1)


@contextmanager
def limited_threads(threads: int | None) -> Iterator[None]:
    """Keep PyTorch to so many threads within the block. None changes nothing."""
    if threads is None or is_forked():
        yield
        return
    before = torch.get_num_threads()
    torch.set_num_threads(thread_count(threads))
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed PyTorch within the block, and put the caller's random state back after it."""
    on_cpu = device.type == "cpu"
    gpus = [] if on_cpu else range(torch.accelerator.device_count())
    with _GENERATOR, torch.random.fork_rng(gpus, device_type="cuda" if on_cpu else device.type):
        reseed(seed, device)
        yield


def reseed(seed: int, device: torch.device) -> None:
    """Seed the generator that dropout uses on a device."""
    (torch.default_generator.manual_seed if device.type == "cpu" else torch.manual_seed)(seed)


def generator_state(device: torch.device) -> torch.Tensor:
    """The state of a device's random generator."""
    return torch.get_rng_state() if device.type == "cpu" else torch.get_device_module(device).get_rng_state(device)


def set_generator_state(state: torch.Tensor, device: torch.device) -> None:
    """The reverse of `generator_state`."""
    if device.type == "cpu":
        torch.set_rng_state(state)
    else:
        torch.get_device_module(device).set_rng_state(state, device)
