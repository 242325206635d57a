"""Cutting a table down to what a fit can afford."""

import numpy as np

from sparseprior.core.types import Array
from sparseprior.data.tally import Tally


def some_groups(tally: Tally, most: int, rng: np.random.Generator) -> Tally:
    """At random, among those with rows."""
    filled = np.flatnonzero(tally.rows)
    # A single row says nothing about the shape of a group, so half the places go to larger ones.
    order = rng.permutation(len(filled))
    several = tally.rows[filled[order]] > 1
    order = order[np.argsort(~several | (several.cumsum() > most // 2), kind="stable")]
    return tally.take(np.sort(filled[order[:most]]))


def at_most(tally: Tally, budget: int, sizes: Array, rng: np.random.Generator) -> Tally:
    """With the largest groups cut to one number of rows, so that their `sizes` fit the budget."""
    if sizes.sum() <= budget:
        return tally
    ordered = np.sort(sizes)
    totals = ordered.cumsum() + ordered * np.arange(len(sizes))[::-1]  # with each as the cap
    most = max(np.interp(budget, totals, ordered, left=budget / len(sizes)), 2)
    return tally.split(np.where(sizes > most, most, tally.rows).astype(np.int64), rng)[0]
