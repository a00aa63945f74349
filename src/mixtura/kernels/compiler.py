"""The one way a function becomes machine code."""

import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import ParamSpec, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache

from mixtura.arrays import Floats

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# Not "nnan" or "ninf": kernels test for both.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}
_HELPER_OPTIONS = {**_OPTIONS, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}

# Numba watches only a kernel's own file, so the files that all kernels share go into its name.
_SHARED = [
    Path(__file__).parent / name for name in ("compiler.py", "lanes.py", "finite/triangles.py")
]
_SHARED_DIGEST = zlib.crc32(b"".join(path.read_bytes() for path in _SHARED))
_SUFFIX = f"_{_SHARED_DIGEST:x}" + "_checked" * bool(numba.config.BOUNDSCHECK)


class _ForgivingCache(FunctionCache):  # type: ignore[misc]
    """A crash or a full disk can leave the cache's files cut short; the kernel is compiled anew."""

    def load_overload(self, signature: object, context: object) -> object:
        try:
            return super().load_overload(signature, context)
        except (EOFError, pickle.UnpicklingError):
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: object, compiled: object) -> None:
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            super().save_overload(signature, compiled)


def kernel(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile on first call, without the GIL, and keep the result on disk where possible."""
    function.__qualname__ += _SUFFIX
    dispatcher = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # no writable cache folder
        dispatcher._cache = _ForgivingCache(function)  # as `cache=True` would do with Numba's own
    return cast(Callable[Arguments, Result], dispatcher)


def helper(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile a function that only kernels call: of its own file, unless that is in `_SHARED`."""
    return cast(Callable[Arguments, Result], numba.njit(**_HELPER_OPTIONS)(function))


def exact_helper(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """A helper that is always inlined, and whose arithmetic is never reordered."""
    options = {**_HELPER_OPTIONS, "fastmath": {"contract"}, "forceinline": True}
    return cast(Callable[Arguments, Result], numba.njit(**options)(function))


def frozen(array: Floats) -> Floats:
    """A read-only, contiguous float64 view (a copy if need be): one form, so one compilation."""
    view = np.ascontiguousarray(array, dtype=np.float64).view()
    view.flags.writeable = False
    return view
