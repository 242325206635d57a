"""The location-and-scale family, whose atoms and cells travel with each group.

Shared cells cannot resolve groups that are narrow and far apart, nor one far from all the others.
Here each group gets a frame from its own median and spread. In that frame a fixed grid of shifts
and stretches is a quadrature rule for the posterior, so the same matrix products serve every group.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from sparseprior.core.compiled import kernel
from sparseprior.core.sequences import normal_points
from sparseprior.core.types import Array
from sparseprior.data.tally import Tally
from sparseprior.models.atoms import Atoms, CellCounts

CELLS = 64
FREEDOM = 6.0  # of the Student t prior over location and log scale
_DECAY = int(FREEDOM + 2) // 2
_SAME_SCALE = 0.08
_NUDGE = 1e-5  # the median would sit on an edge, and fall to either side as the units change
_REACH = 4.8
_NORMAL_IQR = 1.349
_EDGES = np.sinh(np.linspace(-_REACH, _REACH, CELLS + 1))
_LOG_WIDTHS = np.log(np.diff(_EDGES))
_BACKGROUND = np.diff(np.arctan(_EDGES / 2)) / np.pi * 1e-7 / (1 + _EDGES[1:] * _EDGES[:-1])


def _grid() -> tuple[Array, Array, Array]:
    """Shifts, log stretches and the area that each node stands for; densest in the middle."""
    shifts = 0.2 * np.sinh(np.linspace(-3.3, 3.3, 15))
    stretches = 0.2 * np.sinh(np.linspace(-2.8, 2.8, 13))
    area = np.outer(np.gradient(shifts), np.gradient(stretches) * np.exp(stretches))
    shift, stretch = np.meshgrid(shifts, stretches, indexing="ij")
    return (shift * np.exp(stretch)).ravel(), stretch.ravel(), area.ravel()


SHIFTS, LOG_STRETCHES, _AREAS = _grid()


@cache
def shape_masses(skew: float, tail: float) -> Array:
    """(nodes, CELLS): Tukey's g-and-h law with a normal's quartile spread, at each node."""
    normal = np.linspace(-7, 7, 561)
    bent = (np.expm1(skew * normal) / skew if skew else normal) * np.exp(tail * normal**2 / 2)
    bent *= _NORMAL_IQR / np.diff(np.interp([-_NORMAL_IQR / 2, _NORMAL_IQR / 2], normal, bent))
    standard = (_EDGES - SHIFTS[:, None]) / np.exp(LOG_STRETCHES)[:, None]
    masses: Array = np.diff(ndtr(np.interp(standard, bent, normal)), axis=1) + _BACKGROUND
    return masses.astype(np.float32)


class Frames(NamedTuple):
    """Each group's anchor and log scale on the axis, and its rows counted in that frame."""

    anchors: Array
    log_scales: Array
    counts: CellCounts
    log_density: Array  # (groups,): turns the mass of the rows' cells into their density
    log_prior: Array  # (groups,): what `log_joint` leaves out of the prior's density


@dataclass(frozen=True, eq=False)
class LocationScale:
    """On the axis asinh(x / knee), each group is one of a few shapes, shifted and stretched.

    A far knee makes the axis raw, and a near one makes it logarithmic.
    """

    knee: float
    shapes: Array  # (shapes, 3): skew, tail, weight
    centre: Array  # (2,): of location and log scale across groups
    scatter: Array  # (2, 2)

    def __post_init__(self) -> None:
        sizes = self.shapes.shape[1:], self.centre.shape, self.scatter.shape
        if sizes != ((3,), (2,), (2, 2)) or not 0 < len(self.shapes) <= 64 or not self.knee > 0:
            raise ValueError("The parts of a location and scale family do not fit together.")
        if not np.isfinite([self.knee, *self.centre, *self.scatter.flat, *self.shapes.flat]).all():
            raise ValueError("A location and scale family must be finite.")

    @cached_property
    def atoms(self) -> Atoms:
        masses = np.concatenate([shape_masses(skew, tail) for skew, tail, _ in self.shapes])
        return Atoms(masses, np.outer(self.shapes[:, 2], _AREAS).ravel())

    @cached_property
    def _prior(self) -> tuple[float, float, float, float, float]:
        """Location's centre and spread; log scale's centre, slope on location and spread."""
        (in_location, between), (_, in_scale) = self.scatter.tolist()
        slope, (location, log_scale) = between / in_location, self.centre.tolist()
        return location, in_location**0.5, log_scale, slope, (in_scale - slope * between) ** 0.5

    @property
    def dimension(self) -> int:
        """1 where the scale follows from the location, and otherwise 2."""
        return 1 + (self._prior[4] > _SAME_SCALE)

    def centres(self, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """The edges and masses of draws from the middle of the prior.

        Groups that never overlap are all 1 apart in TV, which hides their dimension; so the
        locations are kept within a few widths of each other.
        """
        location, location_spread, log_scale, slope, scale_spread = self._prior
        first, second = 2 * np.tanh(normal_points(size, 2, rng).T / 2)
        away = first * min(location_spread, math.exp(log_scale))
        log_scales = log_scale + slope * away + second * scale_spread * (self.dimension - 1)
        masses = self.atoms.masses[len(SHIFTS) // 2]
        return self.edges(location + away, log_scales), np.tile(masses, (size, 1))

    def frames(self, tally: Tally, steps: Array) -> Frames:
        found, offsets = np.empty((4, len(tally))), np.empty(len(tally) + 1, np.int64)
        cells, counts = np.empty(len(tally) * CELLS, np.int64), np.empty(len(tally) * CELLS)
        rows = tally.offsets, tally.values, tally.counts, tally.rows
        _frame(*rows, steps, self.knee, self._prior, found, offsets, cells, counts)
        counted = CellCounts(offsets, cells[: offsets[-1]], counts[: offsets[-1]])
        return Frames(found[0], found[1], counted, found[2], found[3])

    def log_joint(self, frames: Frames, power: Array) -> Array:
        """(groups, atoms), with each group's likelihood raised to its `power`."""
        weights = np.empty((len(power), len(self.atoms)), np.float32)
        _prior_weights(frames.anchors, frames.log_scales, self._prior, self.atoms.weights, weights)
        return self.atoms.forgiving.log_joint(frames.counts, power, np.log(weights, out=weights))

    def edges(self, anchors: Array, log_scales: Array) -> Array:
        """(groups, CELLS + 1), in the units of the data."""
        edges = np.empty((len(anchors), CELLS + 1))
        _on_axis(anchors, log_scales, edges)
        np.sinh(edges, out=edges)
        edges *= self.knee
        return edges


@kernel
def _frame(
    entries: Array,
    values: Array,
    counts: Array,
    rows: Array,
    steps: Array,
    knee: float,
    prior: tuple[float, float, float, float, float],
    found: Array,
    offsets: Array,
    cells: Array,
    cell_counts: Array,
) -> None:
    location, location_spread, log_scale, slope, scale_spread = prior
    filled = offsets[0] = 0
    for group in range(len(steps)):
        start, stop, total, step = entries[group], entries[group + 1], rows[group], steps[group]
        # Quartiles, each the average over one row's worth of rank.
        lower = median = upper = passed = 0.0
        for entry in range(start, stop):
            after, value = passed + counts[entry], values[entry]
            lower += value * max(min(after, total / 4 + 0.5) - max(passed, total / 4 - 0.5), 0.0)
            median += value * max(min(after, total / 2 + 0.5) - max(passed, total / 2 - 0.5), 0.0)
            upper += value * max(
                min(after, total * 0.75 + 0.5) - max(passed, total * 0.75 - 0.5), 0.0
            )
            passed = after
        anchor = math.asinh(median / knee) if total else location
        least = step / 2 / math.hypot(knee, median)
        away = min(max(anchor - location, -4 * location_spread), 4 * location_spread)
        chosen = log_scale + slope * away
        spread = max((math.asinh(upper / knee) - math.asinh(lower / knee)) / _NORMAL_IQR, least)
        if total > 1 and spread > 0:
            noise, own = 1 / (total - 1), math.log(spread)
            pull, most = noise / (noise + scale_spread**2), 3 * math.sqrt(noise) + 4 * noise**2
            chosen = own + min(max(pull * (chosen - own), -most), most)
        scale = max(math.exp(chosen), least, 1e-12 * abs(anchor))

        # A rounded row is spread over its step, so that no family gains by spiking at its middle.
        density, cell, first = -total * math.log(scale), 0, filled
        for entry in range(start, stop):
            stretch = math.hypot(knee, values[entry])
            middle = (math.asinh(values[entry] / knee) - anchor) / scale + _NUDGE
            half = step / 2 / stretch / scale + 1e-9 * (1 + abs(middle))
            density -= counts[entry] * math.log(stretch)
            while cell < CELLS - 1 and _EDGES[cell + 1] <= middle - half:
                cell += 1
            left = 1.0
            while True:
                beyond = (
                    (middle + half - _EDGES[cell + 1]) / (2 * half) if cell < CELLS - 1 else 0.0
                )
                beyond = min(max(beyond, 0.0), left)
                if filled == first or cells[filled - 1] != cell:
                    cells[filled], cell_counts[filled] = cell, 0.0
                    filled += 1
                cell_counts[filled - 1] += counts[entry] * (left - beyond)
                density -= counts[entry] * (left - beyond) * _LOG_WIDTHS[cell]
                if not beyond > 0:
                    break
                cell, left = cell + 1, beyond
        found[0, group], found[1, group], found[2, group] = anchor, math.log(scale), density
        central = _distance(anchor - location, found[1, group] - log_scale, prior)
        found[3, group] = math.log(scale / (2 * math.pi * location_spread * scale_spread))
        found[3, group] -= _DECAY * math.log(central)
        offsets[group + 1] = filled


@kernel
def _on_axis(anchors: Array, log_scales: Array, edges: Array) -> None:
    for group in range(len(edges)):
        scale = math.exp(log_scales[group])
        # A logarithmic axis would carry the outer cells absurdly far, so they stop short.
        most = 3 + 3 * min(scale, 2.0)
        for edge in range(CELLS + 1):
            edges[group, edge] = anchors[group] + min(
                max(scale * (_EDGES[edge] - _NUDGE), -most), most
            )


@kernel
def _prior_weights(
    anchors: Array,
    log_scales: Array,
    prior: tuple[float, float, float, float, float],
    areas: Array,
    out: Array,
) -> None:
    """The Student t density at each group's nodes, times their areas, over that at its anchor."""
    location, _, log_scale, _, _ = prior
    for group in range(len(out)):
        anchor, scale = anchors[group] - location, math.exp(log_scales[group])
        central = _distance(anchor, log_scales[group] - log_scale, prior)
        for shape in range(out.shape[1] // len(SHIFTS)):
            first = shape * len(SHIFTS)
            weights, own = out[group, first:], areas[first:]
            for node in range(len(SHIFTS)):
                wider = log_scales[group] - log_scale + LOG_STRETCHES[node]
                ratio = central / _distance(anchor + scale * SHIFTS[node], wider, prior)
                weights[node] = min(max(own[node] * ratio**_DECAY, 1e-30), 1e30)


@kernel
def _distance(away: float, wider: float, prior: tuple[float, float, float, float, float]) -> float:
    """1 + (squared Mahalanobis distance) / FREEDOM."""
    _, location_spread, _, slope, scale_spread = prior
    wider -= slope * min(max(away, -4 * location_spread), 4 * location_spread)
    square = (away * (1 / location_spread)) ** 2 + (wider * (1 / scale_spread)) ** 2
    return min(1 + square * (1 / FREEDOM), 1e100)
