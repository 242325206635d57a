"""How a case is declared and timed.

Each side of a case has a fresh process of its own, so that its peak memory is its own, and the two
take turns. Both call the case's function, so that should only make the input: what just one side
needs is imported or loaded by that side, during its warm-up.
"""

import multiprocessing
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

REPEATS = 7
PAUSE_SECONDS = 0.2  # for the other side's BLAS threads, which spin on after their work
ENOUGH_SECONDS = 12.0  # a side that has been timed for this long is not repeated
SHORTEST_SECONDS = 0.05  # a quicker call is looped, and its mean taken
BYTES_PER_UNIT = 1 if sys.platform == "darwin" else 1024


class Race(NamedTuple):
    """Two calls. `check` gets their results, and raises or returns a note for the table."""

    ours: Callable[[], Any]
    peer: Callable[[], Any] | None = None
    check: Callable[[Any, Any], str | None] | None = None
    warm_ours: Callable[[], Any] | None = None  # by default, the timed call itself
    warm_peer: Callable[[], Any] | None = None


class Timed(NamedTuple):
    """What a side returns if its work was done in another program."""

    seconds: float
    peak_bytes: int
    result: Any = None


@dataclass(frozen=True)
class Case:
    name: str
    work: str
    peer: str | None
    target: float | None  # the least ratio of the peer's time to ours
    most_bytes: float | None
    build: Callable[[], Race]


CASES: list[Case] = []


def case(name, work, peer=None, target=None, *, most_bytes=None, **arguments):
    """Register a function that builds a `Race`. Stack it to call one with several `arguments`."""

    def register(build):
        place = next((i for i, one in enumerate(CASES) if one.build.func is build), len(CASES))
        CASES.insert(place, Case(name, work, peer, target, most_bytes, partial(build, **arguments)))
        return build

    return register


def quick() -> bool:
    return os.environ["SPEED_QUICK"] == "1"


def sized(full: int) -> int:
    """A size, which --quick cuts down."""
    return min(full, max(full // 50, 60)) if quick() else full


def scratch(name: str) -> Path:
    """A path in the folder that lasts for the whole run."""
    return Path(os.environ["SPEED_FOLDER"]) / name


def written(name: str, write: Callable[..., None], *arguments: Any) -> Path:
    """A file made once a run by `write(path, *arguments)`, in a process that is not measured."""
    path = scratch(name)
    if not path.exists():
        with _fresh_process() as apart:
            apart.submit(write, path, *arguments).result()
    return path


def run(*command: Any, **environment: str) -> Timed:
    """Run a program to its end. The result is what it printed."""
    # Some installers leave no bytecode, which would triple the time of a peer's imports.
    environment |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(scratch("bytecode"))}
    with scratch("output").open("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), stdout=output, stderr=output, env=os.environ | environment
        )
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        printed = output.read()
    if process.returncode:
        raise RuntimeError(f"{Path(command[0]).name} failed:\n{printed[-2000:]}")
    return Timed(seconds, usage.ru_maxrss * BYTES_PER_UNIT, printed)


def measure(chosen: Case) -> tuple[dict[str, Timed], str | None]:
    """The best time and the peak memory of "ours" and of any "peer", and the check's note."""
    with ExitStack() as stack:
        sides = ["ours", "peer"] if chosen.peer else ["ours"]
        workers = {side: stack.enter_context(_fresh_process()) for side in sides}
        for side, worker in workers.items():
            checked = worker.submit(_prepare, chosen, side).result()
        runs: dict[str, list[Timed]] = {side: [] for side in sides}
        for _ in range(1 if quick() else REPEATS):
            for side, worker in workers.items():
                if sum(one.seconds for one in runs[side]) < ENOUGH_SECONDS:
                    runs[side].append(worker.submit(_time, side).result())
        note = None
        if checked:
            theirs = workers["peer"].submit(_last_result).result() if chosen.peer else None
            note = workers["ours"].submit(_check, theirs).result()
    best = {
        side: Timed(min(one.seconds for one in own), max(one.peak_bytes for one in own))
        for side, own in runs.items()
    }
    return best, note


def _fresh_process() -> ProcessPoolExecutor:
    # A child's peak memory starts from its parent's, and the fork server stays small.
    return ProcessPoolExecutor(1, multiprocessing.get_context("forkserver"))


_worker: dict[str, Any] = {}  # in a worker: its "race", and its last "result"


def _prepare(chosen: Case, side: str) -> bool:
    race = _worker["race"] = chosen.build()
    (getattr(race, f"warm_{side}") or getattr(race, side))()
    return race.check is not None


def _time(side: str) -> Timed:
    time.sleep(PAUSE_SECONDS)
    call, calls, seconds = getattr(_worker["race"], side), 0, 0.0
    start = time.perf_counter()
    while seconds < SHORTEST_SECONDS:
        _worker["result"] = None  # or two results would be in memory at once
        _worker["result"] = call()
        calls, seconds = calls + 1, time.perf_counter() - start
    if isinstance(_worker["result"], Timed):
        seconds, peak, _worker["result"] = _worker["result"]
        return Timed(seconds, peak)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * BYTES_PER_UNIT
    return Timed(seconds / calls, peak)


def _last_result() -> Any:
    return _worker["result"]


def _check(theirs: Any) -> str | None:
    return _worker["race"].check(_worker["result"], theirs)
