"""Simulated tables, the truth behind them, and how far answers are from it."""

from typing import NamedTuple

import numpy as np
import polars as pl

FEATURES = ["district", "background"]
SLOPE = 0.8


class Schools(NamedTuple):
    """Pupils in schools in districts. Each school draws on its own backgrounds."""

    table: pl.DataFrame
    levels: np.ndarray  # each school's mean at a background of 0
    intakes: np.ndarray  # its mean background
    districts: np.ndarray


def schools(seed, count=200, rows=(3, 30), confounding=0.0, districts=25):
    """With `confounding`, the better schools also have the better backgrounds."""
    rng = np.random.default_rng(seed)
    district, own = rng.integers(districts, size=count), rng.normal(0, 0.5, count)
    levels = rng.normal(0, 0.6, districts)[district] + own
    intakes = rng.normal(0, 0.8, count) + confounding * own
    school = np.arange(count).repeat(rng.integers(*rows, count))
    background = rng.normal(intakes[school])
    score = levels[school] + SLOPE * background + rng.normal(size=len(school))
    columns = {"school": school, "district": [f"d{d}" for d in district[school]]}
    return Schools(
        pl.DataFrame({**columns, "background": background, "score": score}),
        levels,
        intakes,
        district,
    )


def mixed_model_means(world, confounding=0.0):
    """The schools' means at the mean background, by the true model with its variances known."""
    table, count = world.table, len(world.levels)
    school, x = table["school"].to_numpy(), table["background"].to_numpy()
    sizes, districts = np.bincount(school), np.eye(world.districts.max() + 1)[world.districts]
    # A school's mean background tells of its own effect, if the two are confounded.
    noise = 0.64 + 1 / sizes
    told = confounding * 0.25 / (confounding**2 * 0.25 + noise)
    context = told * np.bincount(school, x) / sizes
    levels = np.column_stack([np.ones(count), context, districts, np.eye(count)])
    design = np.column_stack([x, levels[school]])
    variances = np.r_[
        1e6, 1e6, 1e6, np.full(districts.shape[1], 0.36), 0.25 * (1 - confounding * told)
    ]
    found = np.linalg.solve(
        design.T @ design + np.diag(1 / variances), design.T @ table["score"].to_numpy()
    )
    return levels @ found[1:] + found[0] * x.mean()


LIKERT = ["never", "seldom", "neutral", "often", "always"]
FORMS = {  # of `surveyed`: the value's column, and the options
    "trials": ("hits", {"trials": "tries"}),
    "exposure": ("claims", {"exposure": "years"}),
    "censored": ("days", {"censored": "open"}),
    "order": ("answer", {"order": LIKERT}),
}


def surveyed(groups=60, rows=14):
    """One `signal`, a group's `effect` plus a row's `x`, recorded in every form."""
    rng, group = np.random.default_rng(0), np.arange(groups).repeat(rows)
    effect, x = rng.normal(0, 0.8, groups)[group], rng.normal(0, 0.6, len(group)).round(2)
    signal, tries, years = effect + x, *rng.integers(1, 9, (2, len(group)))
    noisy, limits = rng.normal(signal, 0.7), rng.integers(50, 400, len(group))
    days = np.ceil(100 * np.exp(noisy)).astype(int)
    columns = {
        "group": np.char.add("g", group.astype(str)),
        "effect": effect,
        "x": x,
        "signal": signal,
        "weight": rng.choice([1.5, 3.0], len(group)),
        "tries": tries,
        "hits": rng.binomial(tries, 1 / (1 + np.exp(-signal))),
        "years": years / 2,
        "claims": rng.poisson(years / 2 * np.exp(signal)),
        "days": np.minimum(days, limits),
        "open": days > limits,
        "answer": np.array(LIKERT)[np.searchsorted([-1.5, -0.5, 0.5, 1.5], noisy)],
    }
    return pl.DataFrame(columns)


def rms(gaps):
    return np.sqrt(np.mean(np.square(gaps)))


def coverage(interval, truth):
    return np.mean((interval[0] <= truth) & (truth <= interval[1]))
