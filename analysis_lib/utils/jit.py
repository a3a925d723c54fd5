"""Compilation and caching of numba kernels. `NUMBA_DISABLE_JIT=1` runs them as plain Python."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.extending import register_jitable

# Fused multiply-add and reassociation let the compiler vectorize the loops.
_OPTIONS: Any = {"error_model": "numpy", "fastmath": {"contract", "reassoc"}}

# Decorator for a function that only other kernels call.
inline_kernel: Any = register_jitable(forceinline=True, **_OPTIONS)


@cache
def _hash_kernel_sources() -> str:
    """Return a hash of every source file that a kernel can depend on."""
    package_directory = Path(__file__).parents[1]
    paths = [Path(__file__), *sorted(package_directory.glob("mixture/**/*.py"))]
    return hashlib.sha256(b"".join(map(Path.read_bytes, paths))).hexdigest()[:12]


def compile_kernel(function: Callable) -> Any:
    """Return `function` compiled as a kernel that releases the GIL and is cached on disk.

    Numba does not invalidate its cache when a callee in another file changes. It names cache files
    after the function, so a hash of the sources is appended to the function's name.
    """
    function.__qualname__ += f"_{_hash_kernel_sources()}"
    try:
        return numba.njit(function, nogil=True, cache=True, **_OPTIONS)
    except RuntimeError:  # no cache directory is writable, so each process compiles
        return numba.njit(function, nogil=True, **_OPTIONS)
