"""The one numba policy: serial, cached, free of the GIL, and exact about infinities."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "forceinline": True,
    "no_cfunc_wrapper": True,  # a part of the compiling that no caller needs
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract"},
}


class _Cache(FunctionCache):  # type: ignore[misc]
    """A cache only saves time, so one that is damaged or cannot be written counts as empty."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            # numba would first load its whole compiler, which takes longer than all the rest.
            rtsys.initialize(context)
            return self._load_overload(signature, context)
        except Exception:  # unpickling fails in many ways
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *entry: Any) -> None:
        with suppress(Exception):
            super().save_overload(*entry)


def kernel(function: Function) -> Function:
    """Compile on first call, or load what an earlier run compiled.

    A cache goes stale only with its own file, so a kernel uses no kernel or constant of another.
    It makes no arrays, which spares it reference counts and a sixth of the compiling.
    """
    return _compiled(function, allocates=False)


def allocating_kernel(function: Function) -> Function:
    """A `kernel` that may make arrays."""
    return _compiled(function, allocates=True)


def _compiled(function: Function, *, allocates: bool) -> Function:
    if numba.config.DISABLE_JIT:
        return function
    compiled = numba.njit(function, **_OPTIONS, _nrt=allocates)
    compiled.compile = _collector_paused()(compiled.compile)
    with suppress(RuntimeError):  # nowhere writable for the cache
        compiled._cache = _Cache(function)
    return cast(Function, compiled)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Sweeping the compiler's many objects would take a tenth of its time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
