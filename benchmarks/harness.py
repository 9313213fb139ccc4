"""What every benchmark shares: where the corpora are, timing, and the table that it prints."""

import os
import platform
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

Result = TypeVar("Result")
CHAINFIELD = [sys.executable, "-m", "chainfield"]
# A child starts with its parent's peak memory, so a small process stands between them.
_WATCHER = """
import os, subprocess, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(time.perf_counter() - started, peak_bytes, usage.ru_utime + usage.ru_stime)
sys.exit(status != 0)
"""


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float  # peak resident memory
    processor_seconds: float


def corpora() -> Path:
    folder = os.environ.get("CHAINFIELD_DATA")
    if not folder:
        sys.exit("Set CHAINFIELD_DATA to the folder of corpora: see docs/development.md.")
    return Path(folder).resolve()


def timed(work: Callable[[], Result], repeats: int = 1) -> tuple[float, Result]:
    """The median seconds of some calls, and the last result."""
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds), result


def processor_timed(work: Callable[[], Result]) -> tuple[float, Result]:
    """The processor seconds of one call, over all threads, and its result."""
    started = time.process_time()
    result = work()
    return time.process_time() - started, result


def run_process(*command: object, text: str = "", repeats: int = 1, **environment: str) -> Run:
    """Medians for a whole process, with Python's bytecode cached as it is after an install."""
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", **environment}
    runs = []
    for _ in range(repeats):
        watched = [sys.executable, "-c", _WATCHER, *map(str, command)]
        done = subprocess.run(watched, input=text, capture_output=True, encoding="utf-8", env=environment)
        if done.returncode:
            sys.exit(done.stderr)
        runs.append([float(number) for number in done.stdout.split()])
    seconds, peak_bytes, processor_seconds = map(statistics.median, zip(*runs, strict=True))
    return Run(seconds, peak_bytes / 1e6, processor_seconds)


def heading(*columns: str) -> None:
    print(f"\n{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    row(*columns)
    print("|" + "---|" * len(columns))


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
