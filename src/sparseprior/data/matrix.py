"""Rows that are more than their values. A tally holds each as a row of a matrix."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sparseprior.core.types import Array
from sparseprior.data.tally import Tally

VALUE, FIRST_FEATURE = 1, 5  # columns of the matrix, which are in the order of `Records`

_ROW_BITS = 40  # of a key, below those of its group; 52 in all, which a float holds exactly
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2 ** 64 over the golden ratio (Fibonacci hashing)


class Records(NamedTuple):
    """The columns of the matrix, by name."""

    key: Array  # a hash of the row's group and features, which deals it to a fold
    value: Array
    side: Array  # 1 if the true value lies above `value`, -1 if below, and otherwise 0
    exposure: Array
    weight: Array
    features: Array  # (rows, features)

    @classmethod
    def of(cls, tally: Tally) -> Records:
        """Of its entries. Plain values are uncensored, with an exposure and a weight of 1."""
        if tally.values.ndim == 1:
            return cls.new(tally.values)
        key, value, side, exposure, weight = tally.values[:, :FIRST_FEATURE].T
        return cls(key, value, side, exposure, weight, tally.values[:, FIRST_FEATURE:])

    @classmethod
    def new(
        cls, value: Array, features: Array | None = None, group_hashes: Array | None = None
    ) -> Records:
        zeros, ones = np.zeros(len(value)), np.ones(len(value))
        if features is None or not features.shape[1]:
            return cls(zeros, value, zeros, ones, ones, np.zeros((len(value), 0)))
        keys = _keys(zeros if group_hashes is None else group_hashes, features)
        return cls(keys, value, zeros, ones, ones, features)

    @property
    def matrix(self) -> Array:
        return np.column_stack(self)

    def folds(self, count: int, *, by_group: bool) -> Array:
        return np.asarray((self.key.astype(np.int64) >> (_ROW_BITS * by_group)) % count)


def _keys(group_hashes: Array, features: Array) -> Array:
    mixed = group_hashes.astype(np.uint64)
    for column in features.T:
        mixed = (mixed ^ column.view(np.uint64)) * _MIXER
        mixed ^= mixed >> np.uint64(29)
    of_rows = mixed * _MIXER >> np.uint64(64 - _ROW_BITS)
    return np.asarray((group_hashes % 2**12) * 2.0**_ROW_BITS + of_rows)


def as_matrix(tally: Tally) -> Tally:
    return tally if tally.values.ndim > 1 else replace(tally, values=Records.of(tally).matrix)


def values_only(tally: Tally) -> Tally:
    return (
        tally if tally.values.ndim == 1 else recounted(tally, tally.values[:, VALUE], tally.levels)
    )


def uncensored(tally: Tally) -> Tally:
    """The values of the rows that are not censored."""
    if tally.values.ndim == 1:
        return tally
    return values_only(tally.with_counts(tally.counts * (Records.of(tally).side == 0)))


def without_features(tally: Tally) -> Tally:
    if tally.values.shape[1:] <= (FIRST_FEATURE,):
        return tally
    rows = Records.of(tally)
    bare = rows._replace(key=0 * rows.key, features=rows.features[:, :0])
    return recounted(tally, bare.matrix, tally.levels)


def recounted(tally: Tally, values: Array, levels: Array | None = None) -> Tally:
    """The tally of the same rows, with another value for each entry."""
    counted = Tally.of(tally.group, values, tally.counts, len(tally), levels)
    if tally.repeats is None:
        return replace(counted, depth=tally.depth)
    repeats = Tally.of(tally.group, values, tally.repeats, len(tally)).counts
    return replace(counted, depth=tally.depth, repeats=repeats)
