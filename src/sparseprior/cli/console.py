"""What the commands tell the person at the terminal, on standard error."""

import sys
import threading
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
