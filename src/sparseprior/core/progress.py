"""How long work tells a listener how far it has come."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import count

Listener = Callable[[str, int, int], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Within the block, call `listener(task, done, total)` as work advances."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def ticker(task: str, total: int) -> Callable[[], None]:
    """Announce a task of `total` steps, and return what to call, from any thread, after each."""
    listener, done = _listener.get(), count(1)
    if listener is None:
        return lambda: None
    listener(task, 0, total)
    return lambda: listener(task, next(done), total)
