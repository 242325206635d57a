"""A mix of rows, as a few strata that each have one location and scale."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from sparseprior.core.compiled import kernel
from sparseprior.core.types import Array
from sparseprior.data.tally import Tally

STRATA = 20  # the variance within them is then 1% of that of normal locations

_CUTS = ndtr(np.linspace(-2.5, 2.5, STRATA - 1))


@dataclass(frozen=True, eq=False)
class Mix:
    """(groups, strata) each. A stratum may be empty."""

    rows: Array
    locations: Array
    blurs: Array  # the variance of the locations within it
    scales: Array

    def __post_init__(self) -> None:
        if not self.rows.shape == self.locations.shape == self.blurs.shape == self.scales.shape:
            raise ValueError("The parts of a mix differ in shape.")

    @classmethod
    def of(cls, tally: Tally, strata: Array, locations: Array, scales: Array) -> Mix:
        place, counts, groups = tally.group * STRATA + strata, tally.counts, len(tally)
        rows = np.bincount(place, counts, groups * STRATA)

        def mean(per_row: Array) -> Array:
            return np.bincount(place, counts * per_row, len(rows)) / np.maximum(rows, 1e-300)

        centres = mean(locations)
        parts = rows, centres, mean((locations - centres[place]) ** 2), np.sqrt(mean(scales**2))
        return cls(*(part.reshape(groups, STRATA) for part in parts))

    @property
    def parts(self) -> Array:
        return np.array([self.rows, self.locations, self.blurs, self.scales])


def strata_of(tally: Tally, locations: Array) -> Array:
    """By the rank of each entry's location in its group, more finely in the tails."""
    return np.asarray(_CUTS.searchsorted(tally.mid_ranks(locations)))


def mixed_cdfs(
    knots: Array,
    cdfs: Array,
    owner: Array,
    shifts: Array,
    stretches: Array,
    weights: Array,
    points: Array,
) -> Array:
    """(members, draws, points): mixtures of each member's `owner` among laws on (laws, knots).

    `cdfs` are (laws, draws, knots); `shifts` and `stretches` (members, strata); and `weights`
    (members, strata, draws).
    """
    out = np.zeros((*points.shape, cdfs.shape[1]))
    arrays = knots, cdfs.swapaxes(1, 2), owner, shifts, stretches, weights, points
    _add_strata(*map(np.ascontiguousarray, (*arrays, out)))
    return out.swapaxes(1, 2)


@kernel
def _add_strata(
    all_knots: Array,
    all_cdfs: Array,
    owner: Array,
    shifts: Array,
    stretches: Array,
    weights: Array,
    points: Array,
    out: Array,
) -> None:
    last = all_knots.shape[1] - 1
    for member in range(len(out)):
        knots, cdfs = all_knots[owner[member]], all_cdfs[owner[member]]
        for stratum in range(shifts.shape[1]):
            if not stretches[member, stratum] > 0:
                continue
            piece, unit = 0, 1 / stretches[member, stratum]
            for point in range(points.shape[1]):
                at = (points[member, point] - shifts[member, stratum]) * unit
                while piece + 1 < last and knots[piece + 1] < at:
                    piece += 1
                part = min(max((at - knots[piece]) / (knots[piece + 1] - knots[piece]), 0.0), 1.0)
                for draw in range(out.shape[2]):
                    low, high = cdfs[piece, draw], cdfs[piece + 1, draw]
                    out[member, point, draw] += weights[member, stratum, draw] * (
                        low + part * (high - low)
                    )
