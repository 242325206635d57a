"""The layout of a tally whose rows are more than their values.

Its columns are a key, the value, a detail, a weight, and then any features. The detail is the
exposure, or the side on which the value is censored.
"""

from dataclasses import replace

import numpy as np

from sparseprior.core.types import Array
from sparseprior.data.tally import Tally

KEY, VALUE, DETAIL, WEIGHT, FIRST = range(5)

_ROW_BITS = 40  # of a key, below those of its group
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def matrix_of(
    group_hashes: Array,
    values: Array,
    features: Array,
    details: Array | float = 0.0,
    weights: Array | float = 1.0,
) -> Array:
    """A key follows from a row's group and features, and deals it to a fold."""
    mixed = group_hashes.astype(np.uint64)
    for column in features.T:
        mixed = (mixed ^ column.view(np.uint64)) * _MIXER
        mixed ^= mixed >> np.uint64(29)
    keys = (group_hashes % 2**12) * 2.0**_ROW_BITS + (mixed * _MIXER >> np.uint64(64 - _ROW_BITS))
    further = np.broadcast_arrays(values, details + 0.0, weights)
    return np.column_stack([keys * bool(features.shape[1]), *further, features])


def as_matrix(tally: Tally) -> Tally:
    """Plain rows in this layout."""
    if tally.values.ndim > 1:
        return tally
    nothing = np.zeros((len(tally.values), 0))
    return replace(tally, values=matrix_of(np.zeros(len(nothing)), tally.values, nothing))


def values_only(tally: Tally) -> Tally:
    return (
        tally if tally.values.ndim == 1 else recounted(tally, tally.values[:, VALUE], tally.levels)
    )


def recounted(tally: Tally, values: Array, levels: Array | None = None) -> Tally:
    """The tally of the same rows, with another value for each entry."""
    counted = Tally.of(tally.group, values, tally.counts, len(tally), levels)
    if tally.repeats is None:
        return counted
    return replace(counted, repeats=Tally.of(tally.group, values, tally.repeats, len(tally)).counts)


def folds_of(keys: Array, count: int, *, by_group: bool) -> Array:
    return np.asarray((keys.astype(np.int64) >> (_ROW_BITS * by_group)) % count)
