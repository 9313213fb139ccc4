"""Families of processors that can run the same machine code."""

import platform
from functools import cache

# The levels of x86-64 that LLVM knows, newest first, and what each needs beyond the next.
_X86_LEVELS = {
    "x86-64-v3": ("avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave"),
    "x86-64-v2": ("cx16", "popcnt", "sahf", "sse3", "sse4.1", "sse4.2", "ssse3"),
}


@cache
def families_of_this_processor() -> list[str]:
    """LLVM's names for the families whose code runs here, the fastest first."""
    from llvmlite.binding import get_host_cpu_features

    families = ["generic"]
    if platform.machine().lower() in ("x86_64", "amd64"):
        features = get_host_cpu_features()
        for level, needed in reversed(_X86_LEVELS.items()):
            if not all(features.get(name) for name in needed):
                break
            families.insert(0, level)
    return families
