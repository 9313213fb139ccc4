import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Tests must not write to the home folder. Those of the cache name their own.
os.environ["CHAINFIELD_OCR_CACHE"] = "off"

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


@pytest.fixture
def chainfield(tmp_path):
    """Run the command in a scratch folder. Unless `fails` it must succeed; if so, with a plain message."""

    def run(*arguments, stdin="", fails=False, **environment):
        done = subprocess.run(
            [sys.executable, "-m", "chainfield", *map(str, arguments)],
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            cwd=tmp_path,
            env={**os.environ, **environment},
            timeout=300,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert bool(done.returncode) == fails, done.stderr
        return done

    return run


@pytest.fixture
def write(tmp_path):
    """Write a scratch file, with its line ends exactly as given."""

    def write_file(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write_file


@pytest.fixture(scope="session")
def repository():
    return Path(__file__).parent.parent
