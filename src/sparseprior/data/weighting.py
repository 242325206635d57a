"""Sampling weights as fractional counts that add up to each group's effective number of rows."""

from dataclasses import replace

import numpy as np

from sparseprior.core.types import Array
from sparseprior.data.matrix import WEIGHT, as_matrix
from sparseprior.data.tally import Tally

_MOST_ABOVE_KISH = 1.3
_LEAST_KEPT = 0.4


def effective(tally: Tally) -> Tally:
    """A row is weighed against the others of its group, and not against itself too.

    That would shrink a large weight most, and leave a bias in small groups. The totals are close
    to Kish's effective number.
    """
    group, weights = tally.group, as_matrix(tally).values[:, WEIGHT]
    largest = np.ones(len(tally))
    largest[tally.rows > 0] = np.maximum.reduceat(weights, tally.offsets[:-1][tally.rows > 0])
    # Single precision drops all trace of the weights' scale.
    weights = (weights / largest[group]).astype(np.float32).astype(float).clip(min=1e-7)
    total, squares = (tally.sums(tally.counts * weights**power) for power in (1, 2))
    others = np.maximum(squares[group] - weights**2, 1e-15)
    counts = tally.counts * np.where(
        tally.rows[group] > 1, weights * (total[group] - weights) / others, 1
    )
    kish = total**2 / np.maximum(squares, 1e-300)
    found = np.maximum(tally.sums(counts), 1e-300)
    most = np.minimum(kish + (_MOST_ABOVE_KISH - 1) * np.maximum(kish - 1, 0), tally.rows)
    return replace(tally, counts=counts * np.minimum(most / found, 1)[group], repeats=tally.counts)


def thinned(tally: Tally, rng: np.random.Generator) -> Tally:
    """Rows kept with chances that follow their weights: a sample that needs none."""
    each: Array = effective(tally).counts / tally.counts
    heavy = np.quantile(each, 0.95, weights=each * tally.counts, method="inverted_cdf")
    sure, chance = np.divmod(each * np.clip(1 / heavy, _LEAST_KEPT, 1) + 1e-9, 1)
    counts = sure * tally.counts + rng.binomial(tally.counts.astype(np.int64), chance)
    kept = tally.with_counts(counts)
    return kept if np.count_nonzero(kept.rows) > 1 and kept.rows.max() > 1 else tally
