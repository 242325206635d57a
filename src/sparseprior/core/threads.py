"""Running blocks of work on every core."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import numpy as np

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS, _LARGE_BLOCK = 16, 32_000_000
_busy = threading.Lock()
_loan = threading.local()


def _forget_other_threads() -> None:
    global _busy
    _busy = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_other_threads)


@cache
def _libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@cache
def _keep_freed_memory() -> None:
    """glibc hands freed memory back, to be faulted in again, until it has seen a block this big."""
    np.empty(_LARGE_BLOCK, np.uint8)


@contextmanager
def borrowed_cores() -> Iterator[int]:
    """Take over the cores that BLAS may use. Only one thread at a time gets more than one.

    BLAS's own threads spin for a while after each call, so work that goes in and out of
    `in_parallel` is faster inside one loan.
    """
    if cores := getattr(_loan, "cores", 0):
        yield cores
        return
    lock = _busy
    if not lock.acquire(blocking=False):
        yield 1
        return
    try:
        allowed = [library["num_threads"] for library in _libraries().info()]
        with _libraries().limit(limits=1):
            _loan.cores = min(min(allowed, default=os.cpu_count() or 1), _MOST_THREADS)
            yield _loan.cores
    finally:
        _loan.cores = 0
        lock.release()


def in_parallel(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`work` on each item, in order. The threads end with the call, so forking stays safe."""
    if len(items) < 2:
        return [work(item) for item in items]
    _keep_freed_memory()
    with borrowed_cores() as cores:
        if cores == 1:
            return [work(item) for item in items]
        with ThreadPoolExecutor(cores) as pool:
            return list(pool.map(work, items))


@contextmanager
def meanwhile(work: Callable[[], Result]) -> Iterator[Callable[[], Result]]:
    """Start `work` on a thread of its own, if there are cores for it. Call for the result."""
    with borrowed_cores() as cores, ThreadPoolExecutor(1) as pool:
        yield pool.submit(work).result if cores > 1 else cache(work)


def blocks(total: int, size: int) -> list[slice]:
    """Consecutive slices of at most `size` items that cover range(total)."""
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]
