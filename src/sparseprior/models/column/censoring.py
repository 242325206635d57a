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

# The sd of the log hazard where nothing was observed. Nine times in ten, the hazard there is then
# within a factor of 2.7 of the extrapolated one.
_LOG_HAZARD_SD = 0.6


def with_uncertain_tails(
    draws: Histogram, horizons: tuple[float, float], rng: np.random.Generator
) -> Histogram:
    """Past a horizon h, each draw's tail S becomes S(h) (S / S(h)) ** k, for a random k."""
    cdfs, member = draws.cumulative, ragged.owners(draws.offsets)
    for side, horizon in zip((-1, 1), horizons, strict=True):
        if np.isinf(horizon):
            continue
        at = draws.cdf(np.full((1, len(draws)), horizon))[0][member]
        tail, whole = (cdfs, at) if side < 0 else (1 - cdfs, 1 - at)
        past = np.flatnonzero((side * (draws.knots - horizon) > 0) & (tail < whole))
        powers = np.exp(_LOG_HAZARD_SD * rng.normal(size=len(draws)))[member[past]]
        moved = whole[past] * (tail[past] / whole[past]).clip(min=0) ** powers
        cdfs = cdfs.copy()
        cdfs[past] = moved if side < 0 else 1 - moved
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
