"""The one numba policy: serial, cached, free of the GIL, and exact about infinities."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "forceinline": True,
    "no_cfunc_wrapper": True,  # a part of the compiling that no caller needs
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract"},
}


def kernel(function: Function) -> Function:
    """Compile on first call. A kernel may call only kernels of its own file, or caches go stale."""
    try:
        return cast(Function, numba.njit(function, cache=True, **_OPTIONS))
    except RuntimeError:  # nowhere writable for the cache
        return cast(Function, numba.njit(function, **_OPTIONS))
