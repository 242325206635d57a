"""Sampling weights as fractional counts that add up to each group's effective number of rows."""

from dataclasses import replace

import numpy as np

from sparseprior.core.types import Array
from sparseprior.data.matrix import Records
from sparseprior.data.tally import Tally

# A ratio estimator is biased by O(1 / n), because a row's weight is also in the denominator.
# Leaving it out there removes the bias, but lets a heavy row take over, so that step is capped.
_MOST_CORRECTION = 1.25
_LEAST_KEPT = 0.4  # of the effective rows, when thinning; heavier rows are then repeated


def effective(tally: Tally, weights: Array | None = None) -> Tally:
    """Counts near w Σw / Σw², which add up to Kish's effective number of rows, (Σw)² / Σw².

    The `weights` of the entries are by default the rows' sampling weights.
    """
    group, weights = tally.group, Records.of(tally).weight if weights is None else weights
    largest = np.ones(len(tally))
    largest[tally.rows > 0] = np.maximum.reduceat(weights, tally.offsets[:-1][tally.rows > 0])
    # Single precision drops all trace of the weights' scale.
    weights = (weights / largest[group]).astype(np.float32).astype(float).clip(min=1e-7)
    total, squares = (tally.sums(tally.counts * weights**power)[group] for power in (1, 2))
    left_out = (total - weights + 1e-15) / (squares - weights**2 + 1e-15).clip(min=1e-15)
    correction = (left_out * squares / total).clip(1 / _MOST_CORRECTION, _MOST_CORRECTION)
    counts = tally.counts * weights * correction
    counts *= total**2 / squares / tally.sums(counts)[group]
    repeats = tally.counts if tally.repeats is None else tally.repeats
    return replace(tally, counts=counts, repeats=repeats)


def thinned(tally: Tally, rng: np.random.Generator) -> Tally:
    """Rows kept with chances that follow their weights: a sample that needs none."""
    each: Array = effective(tally).counts / tally.counts
    heavy = np.quantile(each, 0.95, weights=each * tally.counts, method="inverted_cdf")
    sure, chance = np.divmod(each * np.clip(1 / heavy, _LEAST_KEPT, 1) + 1e-9, 1)
    if np.all(sure == 1) and chance.max() < 1e-6:
        return tally  # equal weights draw no random number, so they give the plain prior
    counts = sure * tally.counts + rng.binomial(tally.counts.astype(np.int64), chance)
    kept = tally.with_counts(counts)
    return kept if np.count_nonzero(kept.rows) > 1 and kept.rows.max() > 1 else tally
