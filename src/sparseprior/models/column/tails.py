"""The taper of a group's tails, on its own scale."""

from __future__ import annotations

import numpy as np

from sparseprior.core.compiled import kernel
from sparseprior.core.types import Array
from sparseprior.distributions.assorted import for_all
from sparseprior.distributions.histogram import Histogram

_BULK = np.array([0.1, 0.5, 0.9])  # wide enough to span two modes, and clear of the tails


def bulk(laws: Histogram) -> Array:
    """(2, members): the median, and the width of the central 80%; infinite where that is none."""
    low, median, high = laws.icdf(for_all(laws, _BULK))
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
