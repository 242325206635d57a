"""Censoring as a property of a table: where its rows are cut off, and what that hides."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from sparseprior.core import ragged
from sparseprior.core.types import Array
from sparseprior.data.matrix import Records
from sparseprior.data.tally import Tally
from sparseprior.distributions.histogram import Histogram

NO_HORIZONS = (-np.inf, np.inf)

# The sd of the log of a tail's length where nothing was observed. Nine times in ten, the length is
# then within a factor of 2.3 of the extrapolated one; lognormal and Weibull fits differ by as much.
_LOG_STRETCH_SD = 0.5


def with_uncertain_tails(
    draws: Histogram, horizons: tuple[float, float], rng: np.random.Generator
) -> Histogram:
    """Each draw's tail is stretched from the horizon by a random factor, as in accelerated time."""
    cdfs, unrounded = draws.cumulative.copy(), replace(draws, steps=0 * draws.steps)
    knots = Tally(draws.offsets, draws.knots, np.ones(len(cdfs)), np.zeros(len(draws), np.int8))
    for side, horizon in zip((-1, 1), horizons, strict=True):
        is_past = side * (draws.knots - horizon) > 0
        past = knots.with_counts(1.0 * is_past)
        stretches = np.exp(_LOG_STRETCH_SD * rng.normal(size=len(draws)))[past.group]
        cdfs[is_past] = past.at_entries(
            unrounded.cdf, horizon + (past.values - horizon) / stretches
        )
    cdfs[draws.offsets[:-1]], cdfs[draws.offsets[1:] - 1] = 0, 1
    return replace(draws, cumulative=cdfs)


def cut_off(rows: Records, limits: Array | None, rng: np.random.Generator) -> Records:
    """Simulated rows, each censored at one of the (2, points) lower and upper limits."""
    if limits is None:
        return rows
    low, high = rng.choice(limits, len(rows.value), axis=1)
    sides = 1.0 * (rows.value > high) - (rows.value < low)
    return rows._replace(value=rows.value.clip(low, high), side=sides)


def one_by_one(tally: Tally, most: float = np.inf) -> Tally:
    """With each entry repeated once for each of its rows, or `most` times, to share its count."""
    copies = np.minimum(np.ceil(tally.counts), most).astype(np.int64)
    values, counts = tally.values.repeat(copies, axis=0), (tally.counts / copies).repeat(copies)
    return Tally(ragged.offsets_of(copies)[tally.offsets], values, counts, tally.depth)


def imputed(censored: Tally, laws: Histogram, uniform: Array) -> Array:
    """For each censored entry, the `uniform` quantile of its group's law within its interval."""
    (low, high), half = censored.values.T, laws.steps[censored.group] / 2
    unrounded = replace(laws, steps=0 * laws.steps)
    first = censored.at_entries(unrounded.cdf, low)
    last = censored.at_entries(unrounded.cdf, np.nextafter(high, -np.inf))
    values = censored.at_entries(laws.icdf, first + (last - first).clip(min=0) * uniform)
    return np.asarray(values.clip(low + half, high - half))
