"""The splits of Pólya trees: each halves a run of a base measure's pieces."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sparseprior.core import ragged
from sparseprior.core.compiled import kernel
from sparseprior.core.types import Array
from sparseprior.distributions.histogram import Histogram
from sparseprior.models.column.pieces import Pieces

LEAST_MASS = 1e-14


class Splits(NamedTuple):
    """Of a block of groups, parents first. Group g owns starts[g] to starts[g + 1]."""

    starts: Array
    group: Array
    knots: Array  # (splits, 3): where each begins, divides and ends
    bounds: Array  # (splits, 2): the splits that divided at its ends; -2 and -1 at the group's
    mass: Array  # in the base measure
    tail: Array  # the mass from its further end outward; for categories, its own
    share: Array  # of the left side, in the base measure
    inner_share: Array  # the same, but never 0 or 1
    left: Array  # the rows on the left side
    rows: Array

    @classmethod
    def of(cls, pieces: Pieces, measure: Array, least: float, ordered: bool) -> Splits:
        """Split every run over which `measure`, given at the knots, rises by more than `least`."""
        offsets, _, cumulative = pieces.base.ragged
        starts, nodes = np.empty_like(offsets), np.empty((len(cumulative), 5), np.int64)
        _grow(offsets, cumulative, measure, least, starts, nodes)
        nodes, sizes = nodes[: starts[-1]], np.empty((6, starts[-1]))
        _measure(nodes, cumulative, pieces.counted, pieces.repeated, ordered, sizes)
        if pieces.censored is not None:
            pieces.censored.add_to_splits(starts, nodes, sizes[4], sizes[5])
        return cls(starts, ragged.owners(starts), nodes[:, :3], nodes[:, 3:].copy(), *sizes)


def fill(shapes: Histogram, knots: Array, cdfs: Array) -> Histogram:
    """Laws with these cdfs at these positions among the knots, and those shapes between them."""
    cumulative = np.full(len(shapes.knots), -1.0)
    cumulative[shapes.offsets[:-1]], cumulative[shapes.offsets[1:] - 1] = 0.0, 1.0
    cumulative[knots] = np.minimum(cdfs, 1)
    _fill(shapes.cumulative, cumulative)
    return replace(shapes, cumulative=cumulative)


@kernel
def _grow(
    offsets: Array, cdf: Array, measure: Array, least: float, starts: Array, out: Array
) -> None:
    filled = starts[0] = 0
    for group in range(len(offsets) - 1):
        low, high, before, after, side = offsets[group], offsets[group + 1] - 1, -2, -1, 2 * filled
        while True:
            if high - low > 1 and measure[high] - measure[low] > least:
                # One by one, since assigning a whole row takes over a second to compile.
                out[filled, 0], out[filled, 1], out[filled, 2] = low, _middle(cdf, low, high), high
                out[filled, 3], out[filled, 4] = before, after
                filled += 1
            if side == 2 * filled:
                break
            parent, right = divmod(side, 2)
            low, high, side = out[parent, right], out[parent, right + 1], side + 1
            before, after = (parent, out[parent, 4]) if right else (out[parent, 3], parent)
        starts[group + 1] = filled


@kernel
def _measure(
    nodes: Array, cdf: Array, counted: Array, repeated: Array, ordered: bool, out: Array
) -> None:
    """The fields of `Splits` from `mass` on."""
    for split in range(len(nodes)):
        first, inner, last = nodes[split, 0], nodes[split, 1], nodes[split, 2]
        low, middle, high = cdf[first], cdf[inner], cdf[last]
        out[0, split] = mass = high - low + 2 * LEAST_MASS
        out[1, split] = max(min(high, 1 - low), mass) if ordered else mass
        out[3, split] = share = (middle - low + LEAST_MASS) / mass
        out[2, split] = (middle - low) / (high - low) if high > low else share
        several = repeated[last] - repeated[first] > ordered + 1e-9
        out[4, split] = (counted[inner] - counted[first]) * several
        out[5, split] = (counted[last] - counted[first]) * several


@kernel
def _middle(cdf: Array, low: int, high: int) -> int:
    """The inner knot that comes nearest to halving the mass."""
    if cdf[high] - cdf[low] <= LEAST_MASS:
        return (low + high) // 2
    # A hair over a half, so that rounding does not choose between equal candidates.
    half, left, right = cdf[low] + 0.500013 * (cdf[high] - cdf[low]), low, high
    while right - left > 1:
        inner = (left + right) >> 1
        left, right = (inner, right) if cdf[inner] < half else (left, inner)
    return min(max(left if half - cdf[left] < cdf[right] - half else right, low + 1), high - 1)


@kernel
def _fill(shape: Array, cdf: Array) -> None:
    low = 0
    for high in range(1, len(cdf)):
        if cdf[high] >= 0:
            slope = (cdf[high] - cdf[low]) / max(shape[high] - shape[low], 1e-300)
            for knot in range(low + 1, high):
                cdf[knot] = min(cdf[low] + slope * (shape[knot] - shape[low]), cdf[high])
            low = high
