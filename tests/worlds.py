"""Tables with features, and the truth behind them."""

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
