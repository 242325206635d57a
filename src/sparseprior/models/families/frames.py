"""Each group's frame: an anchor and a scale near its posterior mode, and its rows counted there."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from sparseprior.core.compiled import kernel
from sparseprior.core.types import Array
from sparseprior.data.tally import Tally
from sparseprior.models.atoms import CellRanges
from sparseprior.models.observations import Observations, stand_ins

NORMAL_IQR = 1.349

_QUARTILES = np.add.outer([0.25, 0.5, 0.75], [-0.013, 0.013]).ravel()  # around ties of rank


class Frames(NamedTuple):
    anchors: Array
    scales: Array
    counts: Array  # (groups, cells)
    log_density: Array  # (groups,): turns the mass of the rows' cells into their density
    censored: CellRanges | None

    @classmethod
    def of(cls, on_axis: Observations, log_jacobians: Array, frame: Array, places: Array) -> Frames:
        """At these (2, groups) anchors and scales, with a log Jacobian for each group.

        A row is spread over its interval, so that no atom gains by spiking at its middle.
        """
        (anchors, scales), tally, ranges = places, on_axis.tally, None
        counts = np.empty((len(tally), len(frame) - 1), np.float32)
        entries = tally.offsets, on_axis.intervals, tally.counts
        _count(*entries, tally.rows, frame, anchors, scales, counts)
        widths = counts @ np.log(frame[1:] - frame[:-1]) + tally.rows * np.log(scales)
        if (censored := on_axis.censored) is not None:
            anchor, scale = places[:, censored.group, None]
            ranges = CellRanges.of(censored, (censored.values - anchor) / scale, frame)
        return cls(anchors, scales, counts, log_jacobians - widths, ranges)


def first_places(on_axis: Observations, prior: tuple[float, ...]) -> Array:
    """(2, groups): each group's median and spread, shrunk to those of a `Hyperprior`."""
    tally, intervals = on_axis.tally, on_axis.intervals
    places = _places(tally, intervals, prior)
    if (censored := on_axis.censored) is None:
        return places
    points = stand_ins(np.hstack([intervals, censored.values.T]))
    group, counts = np.append(tally.group, censored.group), np.append(tally.counts, censored.counts)
    both = Tally.of(group, points, counts, len(tally))
    return np.where(censored.rows > 0, _places(both, np.array([both.values] * 2), prior), places)


def _places(tally: Tally, intervals: Array, prior: tuple[float, ...]) -> Array:
    places = np.empty((2, len(tally)))
    _place(tally.offsets, intervals, tally.counts, tally.rows, tuple(prior), places)
    return places


@kernel
def _place(
    offsets: Array,
    intervals: Array,
    counts: Array,
    sizes: Array,
    prior: tuple[float, ...],
    places: Array,
) -> None:
    location, location_spread, log_scale, log_scale_spread, slope, coupling, _ = prior
    ordinary = 4 * math.exp(4 * log_scale_spread)
    for group in range(len(sizes)):
        rows = sizes[group]
        entry, below, median, width = offsets[group], 0.0, 0.0, 0.0
        for level in range(len(_QUARTILES) if rows else 0):
            wanted = _QUARTILES[level] * rows * (1 - 1e-15)
            while below + counts[entry] < wanted:
                below += counts[entry]
                entry += 1
            low, high = intervals[0, entry], intervals[1, entry]
            half = (low + (wanted - below) / counts[entry] * (high - low)) / 2
            median += half if level // 2 == 1 else 0.0
            width += half * (level // 2 - 1)

        away = (median - location) / location_spread if rows else 0.0
        usual = log_scale + slope * location_spread * min(max(away, -4.0), 4.0)
        # With coupling, the distance from the centre is one more sight of the scale.
        freedom, sight = max(rows - 1, 0.0), min(abs(away), ordinary) * math.exp(log_scale)
        spread = math.hypot(width / NORMAL_IQR * math.sqrt(freedom), coupling * sight)
        noise = 1 / max(freedom + coupling, 1e-9)
        seen = math.log(spread * math.sqrt(noise)) if spread > 0 else usual
        scale = math.exp(_shrunk(seen, noise, usual, log_scale_spread, 4 * noise * noise))
        places[1, group] = scale = max(scale, 1e-12 * abs(median))
        noise = scale * scale / max(rows, 1.0)
        places[0, group] = _shrunk(median, noise, location, location_spread, 0.0)


@kernel
def _count(
    offsets: Array,
    intervals: Array,
    counts: Array,
    sizes: Array,
    frame: Array,
    anchors: Array,
    scales: Array,
    counted: Array,
) -> None:
    for group in range(len(sizes)):
        entry, stop, below, before = offsets[group], offsets[group + 1], 0.0, 0.0
        for cell in range(len(frame) - 2):
            edge = anchors[group] + frame[cell + 1] * scales[group]
            while entry < stop and intervals[1, entry] <= edge:
                below += counts[entry]
                entry += 1
            reached = below
            if entry < stop and intervals[0, entry] < edge:
                low = intervals[0, entry]
                reached += counts[entry] * (edge - low) / (intervals[1, entry] - low)
            counted[group, cell], before = reached - before, reached
        counted[group, -1] = sizes[group] - before


@kernel
def _shrunk(own: float, noise: float, usual: float, spread: float, leeway: float) -> float:
    """Near the posterior mode: the normal one, which gives way to the group's own for outliers.

    It moves by at most three standard errors, and by less where it would be over twice that.
    """
    most, move = 3 * math.sqrt(noise) + leeway, noise / (noise + spread * spread) * (usual - own)
    most = min(max(3 * most - abs(move), 0.0), most)
    return own + min(max(move, -most), most)
