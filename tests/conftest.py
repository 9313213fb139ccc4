import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# The first example of a test may wait for the compiler, so there is no deadline.
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def corpora():
    folder = os.environ.get("CHAINFIELD_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("CHAINFIELD_DATA does not name the folder of corpora")
    return Path(folder).resolve()
