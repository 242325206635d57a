import matplotlib
import numpy as np
import polars as pl
import pytest
from worlds import LIKERT

import sparseprior as sp

matplotlib.use("Agg")


@pytest.fixture(scope="package")
def awkward():
    """Names that HTML, JavaScript or matplotlib might take for something else."""
    return [
        "$\\oops$",
        "</script><script>window.ran = 1</script>",
        "<!--<script>",
        "<img src=x onerror='window.ran = 1'>",
        "$title São",
    ]


@pytest.fixture(scope="package")
def table(awkward):
    """Forty groups of 12 rows, whose means rise with their position."""
    rng = np.random.default_rng(0)
    group = np.arange(40).repeat(12)
    names = np.array([*awkward, *(f"g{k:02}" for k in range(5, 40))])
    x = rng.normal(group / 5, 1)
    columns = {"name": names[group], "x": x, "y": rng.normal(-x), "stars": x.round().clip(1, 5)}
    level = (x / 2).clip(0, 4).astype(int)
    columns |= {"label": names[level], "answer": pl.Series(LIKERT, dtype=pl.Enum(LIKERT))[level]}
    amount = (rng.exponential(1 + group / 4) * (rng.random(len(x)) < 0.5)).round(1)
    return pl.DataFrame(columns | {"amount": amount, "hit": (x > 4).astype(int)})


@pytest.fixture(scope="package")
def posteriors(table, awkward):
    table = table.rename({"x": awkward[1], "y": awkward[0]})
    kinds = {"numbers": awkward[1], "rounded": "stars", "categories": "label"}
    kinds |= {"vectors": awkward[:2], "zeros": "amount", "rates": "hit", "ordered": "answer"}
    return {kind: sp.fit(values, "name", data=table, rng=0) for kind, values in kinds.items()}


@pytest.fixture(scope="package")
def backtest(table):
    return sp.backtest("x", "name", data=table, rows=4, rng=0)
