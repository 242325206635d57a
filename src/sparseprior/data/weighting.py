"""Sampling weights as fractional counts that add up to each group's effective number of rows."""

from dataclasses import replace

import numpy as np

from sparseprior.core.types import Array
from sparseprior.data.matrix import Records
from sparseprior.data.tally import Tally

_MOST_CORRECTION = 1.5  # of a count, for the bias of a ratio
_CHANCE_RELATION = (
    2.0  # standard errors; a bias that passes unseen is then no larger than the noise
)
_LEAST_KEPT = 0.4  # of the effective rows, when thinning; heavier rows are then repeated


def effective(tally: Tally, weights: Array | None = None) -> Tally:
    """Counts near w Σw / Σw², which add up to Kish's effective number of rows, (Σw)² / Σw².

    A row's weight is also in those sums, which shrinks the heavy rows and biases small groups.
    Leaving it out of them mends that, but lets one very heavy row take over. So that correction
    fades as the design effect, n over Kish's number, grows and variance outweighs bias.

    The `weights` of the entries are by default the rows' sampling weights.
    """
    group, weights = tally.group, Records.of(tally).weight if weights is None else weights
    if tally.repeats is not None:  # they were weighed before, and the two weights multiply
        weights, tally = (
            weights * tally.counts / tally.repeats,
            replace(tally, counts=tally.repeats),
        )
    largest = np.ones(len(tally))
    largest[tally.rows > 0] = np.maximum.reduceat(weights, tally.offsets[:-1][tally.rows > 0])
    # Single precision drops all trace of the weights' scale.
    weights = (weights / largest[group]).astype(np.float32).astype(float).clip(min=1e-7)
    total, squares = (tally.sums(tally.counts * weights**power)[group] for power in (1, 2))
    left_out = (total - weights + 1e-15) / (squares - weights**2 + 1e-15).clip(min=1e-15)
    design_effect = tally.rows[group] * squares / total**2
    correction = (left_out * squares / total) ** design_effect**-2.0
    counts = (
        tally.counts
        * weights
        * total
        / squares
        * correction.clip(1 / _MOST_CORRECTION, _MOST_CORRECTION)
    )
    counts *= np.minimum(tally.rows / tally.sums(counts).clip(min=1e-300), 1)[group]
    return replace(tally, counts=counts, repeats=tally.counts)


def thinned(tally: Tally, rng: np.random.Generator) -> Tally:
    """Rows kept with chances that follow their weights: a sample that needs none.

    Weights that are unrelated to the values bias nothing, and then every row is kept.
    """
    if _are_ignorable(tally):
        return tally
    each: Array = effective(tally).counts / tally.counts
    heavy = np.quantile(each, 0.95, weights=each * tally.counts, method="inverted_cdf")
    sure, chance = np.divmod(each * np.clip(1 / heavy, _LEAST_KEPT, 1) + 1e-9, 1)
    counts = sure * tally.counts + rng.binomial(tally.counts.astype(np.int64), chance)
    kept = tally.with_counts(counts)
    return kept if np.count_nonzero(kept.rows) > 1 and kept.rows.max() > 1 else tally


def _are_ignorable(tally: Tally) -> bool:
    """Whether weights within groups are equal, or follow neither a value's rank nor its square."""
    rows, group = Records.of(tally), tally.group
    means = tally.sums(tally.counts * rows.weight) / tally.rows.clip(min=1)
    excess = tally.counts * (rows.weight / means[group] - 1)
    if (abs(excess) < 1e-9 * tally.counts).all():
        return True
    is_numeric = tally.levels is None or len(tally.levels) <= 2
    if rows.features.size or not is_numeric or np.ptp(rows.exposure):  # a weight may follow those
        return False
    ranks = tally.mid_ranks(rows.value) - 0.5
    scores = np.array([tally.sums(excess * ranks**power) for power in (1, 2)])
    return bool(
        (abs(scores.sum(axis=1)) <= _CHANCE_RELATION * np.linalg.norm(scores, axis=1)).all()
    )
