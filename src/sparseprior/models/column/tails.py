"""The taper of a group's tails, on its own scale."""

from __future__ import annotations

import numpy as np

from sparseprior.core.compiled import kernel
from sparseprior.core.types import Array
from sparseprior.distributions.assorted import for_all
from sparseprior.distributions.histogram import Histogram

_BULK = np.array([0.1, 0.5, 0.9])  # wide enough to span two modes, and clear of the tails
_LEAST_SIDE = 1e-3  # of a heap; less may be all that a group has inherited from others


def bulk(laws: Histogram) -> Array:
    """(2, members): the median, and the width of the central 80%; infinite where that is none.

    A point mass such as zero may fill that, which says nothing of the scale of the other values. So
    where one holds over half, the width runs to the outer fifth of those on each side of it.
    """
    low, median, high = laws.icdf(for_all(laws, _BULK))
    if (is_heap := (heap := laws.pmf(median[None])[0]) > 0.5).any():
        upto = laws.cdf(median[None])[0]
        sides = np.array([upto - heap, 1 - upto]).clip(min=0)
        tails = np.where(is_heap & (sides > _LEAST_SIDE), sides / 5, 0.1)
        low, high = laws.icdf(np.array([tails[0], 1 - tails[1]]))
    width = high - low + laws.steps
    return np.array([median, np.where(width > 0, width, np.inf)])


def taper(laws: Histogram, bulks: Array, cutoffs: tuple[float, float]) -> Array:
    """Each piece's factor: 1 / (1 + d ** 4), at d times a cutoff, in widths from the median."""
    factors = np.empty(len(laws.knots))
    _taper(laws.offsets, laws.knots, bulks[0], 1 / (bulks[1, :, None] * cutoffs), factors)
    return factors


@kernel
def _taper(offsets: Array, knots: Array, median: Array, inverses: Array, out: Array) -> None:
    for group in range(len(median)):
        own, factors = knots[offsets[group] : offsets[group + 1]], out[offsets[group] :]
        below, above = inverses[group, 0], inverses[group, 1]
        for piece in range(len(own) - 1):
            away = (own[piece] + own[piece + 1]) / 2 - median[group]
            factors[piece] = 1 / (1 + min(away * (above if away > 0 else -below), 1e50) ** 4)
