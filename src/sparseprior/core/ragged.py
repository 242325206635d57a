"""Runs of unequal length in one array: run g is from offsets[g] to offsets[g + 1]."""

import numpy as np

from sparseprior.core.types import Array


def offsets_of(lengths: Array) -> Array:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def owners(offsets: Array) -> Array:
    """The run of each entry."""
    return np.arange(len(offsets) - 1).repeat(offsets[1:] - offsets[:-1])


def taken(offsets: Array, index: Array) -> tuple[Array, Array]:
    """The offsets of the chosen runs, which may repeat, and where their entries were."""
    starts = offsets[:-1][index]
    new = offsets_of(lengths := offsets[1:][index] - starts)
    return new, (starts - new[:-1]).repeat(lengths) + np.arange(new[-1])


def sums(offsets: Array, terms: Array) -> Array:
    """Of each run of rows."""
    totals, filled = np.zeros((len(offsets) - 1, *terms.shape[1:])), offsets[1:] > offsets[:-1]
    totals[filled] = np.add.reduceat(terms, offsets[:-1][filled])
    return totals
