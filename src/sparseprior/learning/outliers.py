"""Values that lie far from all the rest, and are left out of learning."""

import numpy as np

from sparseprior.core.types import Array
from sparseprior.data.tally import Tally

_GAP = 8.0  # in spans of the rest; even a heavy tail seldom leaves such a gap
_FEW_GROUPS, _SHARE_OF_GROUPS = 2, 0.02  # more groups than this share a tail, not a mistake
_MOST_WEIGHT, _MOST_DROPPED = 0.1, 0.1  # of the rows: past a tenth, they are the data


def fences(tally: Tally) -> Array:
    """(2, columns): a value outside these is an outlier.

    Outliers lie past a gap several times as wide as all the rest, and come from a few groups. So a
    wild cell is one, and so is a group in other units; a heavy tail that groups share is not.
    """
    tally = tally.take(np.flatnonzero(tally.rows))
    columns = tally.values.reshape(len(tally.values), -1).T
    weights = tally.counts / tally.rows[tally.group]
    return np.array([_fences(column, weights, tally.offsets[:-1]) for column in columns]).T


def without_outliers(tally: Tally, ends: Array) -> Tally:
    """The rows inside these fences, unless too little would be left to learn from.

    With many columns most rows may hold an outlier; then it is clipped to the edge of the rest.
    """
    values = tally.values.reshape(len(tally.values), -1)
    inside = (values >= ends[0]) & (values <= ends[1])
    if inside.all():
        return tally
    if values.shape[1] > 1 and inside.all(axis=1).mean() < 1 - _MOST_DROPPED:
        edges = (
            side(values, axis=0, where=inside, initial=far)
            for side, far in ((np.min, np.inf), (np.max, -np.inf))
        )
        return Tally.of(tally.group, values.clip(*edges), tally.counts, len(tally))
    tame = tally.with_counts(tally.counts * inside.all(axis=1))
    enough = np.count_nonzero(tame.rows) > 1 and tame.rows.max() > 1
    return tame.take(np.flatnonzero(tame.rows)) if enough else tally


def _fences(values: Array, weights: Array, starts: Array) -> tuple[float, float]:
    few = min(max(_FEW_GROUPS, int(_SHARE_OF_GROUPS * len(starts))), len(starts) // 2)
    low = np.partition(np.minimum.reduceat(values, starts), few)[few]
    high = -np.partition(-np.maximum.reduceat(values, starts), few)[few]
    if low >= high:
        return -np.inf, np.inf
    while True:
        ends = low - _GAP * (high - low), high + _GAP * (high - low)
        inside = (values >= ends[0]) & (values <= ends[1])
        rest = values[inside]
        if (rest.min(), rest.max()) == (low, high):
            break
        low, high = rest.min(), rest.max()
    outside = np.add.reduceat(weights * ~inside, starts)
    if np.count_nonzero((outside > 0) & (outside < 0.5)) > _FEW_GROUPS:
        return -np.inf, np.inf
    # Where nearly all rows are equal, the others are the data, however far they lie.
    varied = weights[inside][rest != np.median(rest)].sum()
    return ends if weights[~inside].sum() <= _MOST_WEIGHT * varied else (-np.inf, np.inf)
