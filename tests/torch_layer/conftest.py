import os
import warnings

import pytest
import torch

from chainfield.torch import cpu, gpu, operators, reference

# Triton reads this when it is imported, so test_triton.py runs the laws again in a process that has it set.
INTERPRETING = os.environ.get("TRITON_INTERPRET") == "1"
IMPLEMENTATIONS = {"cpu": cpu, "reference": reference}
if INTERPRETING or torch.cuda.is_available():
    IMPLEMENTATIONS["triton"] = gpu


@pytest.fixture(autouse=True)
def seeded_on_one_thread():
    threads = torch.get_num_threads()
    torch.manual_seed(0)
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(params=IMPLEMENTATIONS)
def implementation(request, monkeypatch):
    """Send every call to one implementation, and make tensors where it runs."""
    module = IMPLEMENTATIONS[request.param]
    monkeypatch.setattr(operators, "implementation_for", lambda scores: module)
    if module is not gpu:
        yield request.param
    elif INTERPRETING:
        # The interpreter computes with NumPy, which warns of log(0).
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            yield "interpreter"
    else:
        with torch.device("cuda"):
            yield "cuda"
    assert not gpu._failed_devices
