"""The one way a function becomes machine code."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np

from mixtura.arrays import Floats

Function = TypeVar("Function", bound=Callable[..., Any])

# Not "nnan" or "ninf": kernels test for both.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}
_HELPER_OPTIONS = {**_OPTIONS, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}

# Numba watches only a kernel's own file, so the files that all kernels share go into its name.
_SHARED = [
    Path(__file__).parent / name for name in ("compiler.py", "lanes.py", "finite/triangles.py")
]
_SHARED_DIGEST = zlib.crc32(b"".join(path.read_bytes() for path in _SHARED))


def kernel(function: Function) -> Function:
    """Compile on first call, without the GIL, and keep the result on disk where possible."""
    function.__qualname__ += f"_{_SHARED_DIGEST:x}"
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # no writable cache folder
        return cast(Function, numba.njit(**_OPTIONS)(function))


def helper(function: Function) -> Function:
    """Compile a function that only kernels of the same file call; no Python wrapper is built."""
    return cast(Function, numba.njit(**_HELPER_OPTIONS)(function))


def exact_helper(function: Function) -> Function:
    """A helper that is always inlined, and whose arithmetic is never reordered."""
    options = {**_HELPER_OPTIONS, "fastmath": {"contract"}, "forceinline": True}
    return cast(Function, numba.njit(**options)(function))


def frozen(array: Floats) -> Floats:
    """A read-only, contiguous float64 view (a copy if need be): one form, so one compilation."""
    view = np.ascontiguousarray(array, dtype=np.float64).view()
    view.flags.writeable = False
    return view
