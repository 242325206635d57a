"""Whole programs, from the interpreter's start to its end.

A warm-up only leaves bytecode and kernels on disk: every timed run is a new process.
"""

import sys
import sysconfig
import tempfile
from functools import partial
from pathlib import Path

from harness import Race, case, run, scratch
from peers import kde
from tables import csv_file, prior_file

python = partial(run, sys.executable)
sparseprior = partial(run, Path(sysconfig.get_path("scripts")) / "sparseprior")

COLUMNS = "--group", "group", "--value", "value"
SCRIPT = "a pandas + `gaussian_kde` script"
MAIN_JOB = """
import sparseprior as sp
rows = sp.example_table().head(4000)
sp.learn("delay", "flight", data=rows, rng=0).update("delay", "flight", data=rows).summary()
"""


@case("import", "`import sparseprior`", "`import scipy.stats`", 2)
@case("help", "`sparseprior --help`", "`import scipy.stats`", 2, command=True)
def start(command=False):
    return Race(
        partial(sparseprior, "--help") if command else partial(python, "-c", "import sparseprior"),
        partial(python, "-c", "import scipy.stats"),
    )


@case("first-call", "learn + update + summary, with nothing compiled", "the same, compiled before")
def first_call():
    def cold():
        return python("-c", MAIN_JOB, NUMBA_CACHE_DIR=tempfile.mkdtemp(dir=scratch("")))

    return Race(cold, partial(python, "-c", MAIN_JOB))


@case("cli-fit", "`fit`, a CSV of 10,000 groups of 20", SCRIPT, groups=10_000, fit=True)
@case("cli-fit-small", "the same, 100 groups", SCRIPT, 1.2, groups=100, fit=True)
@case("cli-predict", "`predict`, a CSV of 10,000 groups of 20", SCRIPT, groups=10_000, fit=False)
@case("cli-predict-small", "the same, 100 groups", SCRIPT, groups=100, fit=False)
def summarise(groups, fit):
    command = ["fit"] if fit else ["predict", prior_file()]
    table, small = csv_file(groups, 20), csv_file(100, 20)
    outputs = scratch("ours.csv"), scratch("peer.csv")

    def ours(path):
        return sparseprior(*command, path, *COLUMNS, "--out", outputs[0])

    def peer(path):
        return python(kde.__file__, path, outputs[1])

    def same_groups(*_):
        first, second = (
            [line.split(",")[:2] for line in path.read_text().splitlines()] for path in outputs
        )
        assert first == second

    return Race(
        partial(ours, table),
        partial(peer, table),
        same_groups,
        warm_ours=partial(ours, small),
        warm_peer=partial(peer, small),
    )


@case("cli-sample", "`sample`, a prior and a CSV of 500 groups", words=["sample", "--rows", 100])
@case("cli-rank", "`rank`, the same", words=["rank"])
@case("cli-flag", "`flag`, the same", words=["flag", "--above", 30])
@case("cli-plan", "`plan`, the same", words=["plan", "--budget", 5_000])
def with_a_prior(words):
    return Race(partial(sparseprior, *words, prior_file(), csv_file(500, 20), *COLUMNS))


@case("cli-backtest", "`backtest`, a CSV of 500 groups of 20", command="backtest")
@case("cli-dimension", "`dimension`, the same", command="dimension")
def with_a_table(command):
    return Race(partial(sparseprior, command, csv_file(500, 20), *COLUMNS))


@case("cli-demo", "`demo`")
def demo():
    return Race(partial(sparseprior, "demo"))
