"""The commands' standard streams: data on one, and all that is said to a person on the other."""

import errno
import io
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from sparseprior.core import progress

if TYPE_CHECKING:
    from rich.progress import TaskID


def say(message: str = "") -> None:
    click.echo(message, file=sys.stderr)


@contextmanager
def plain_warnings() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
        yield


@contextmanager
def whole_output() -> Iterator[None]:
    """Standard output is written in full, or an error is raised.

    Without a buffer, Python takes a write that a full disk cut short for a whole one.
    """
    given = sys.stdout
    if isinstance(getattr(given, "buffer", None), io.RawIOBase):
        raw = io.FileIO(given.fileno(), "w", closefd=False)
        sys.stdout = io.TextIOWrapper(io.BufferedWriter(raw), given.encoding, given.errors)
    try:
        yield
        sys.stdout.flush()
    except OSError as error:
        # This is how Windows reports a pipe that its reader has closed.
        if sys.platform == "win32" and error.errno == errno.EINVAL and error.filename is None:
            raise BrokenPipeError(errno.EPIPE, error.strerror) from None
        raise
    finally:
        sys.stdout = given


@contextmanager
def progress_bars() -> Iterator[None]:
    """Show a bar for each task under way, if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield
        return
    bars = _Bars()
    try:
        with progress.listening(bars.advance):
            yield
    finally:
        bars.display.stop()


class _Bars:
    """The display is up only while a task runs, so that it never draws over a result."""

    def __init__(self) -> None:
        from rich.console import Console
        from rich.progress import Progress

        self.display = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
        self._running: dict[str, TaskID] = {}
        self._lock = threading.Lock()

    def advance(self, task: str, done: int, total: int) -> None:
        with self._lock:
            if done == 0 and task not in self._running:
                self._running[task] = self.display.add_task(task, total=total)
                self.display.start()
            if task in self._running:
                self.display.update(self._running[task], completed=done)
                if done >= total:
                    self.display.remove_task(self._running.pop(task))
            if not self._running:
                self.display.stop()
