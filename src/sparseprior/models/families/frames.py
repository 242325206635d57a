"""Each group's frame: an anchor and a scale near its posterior mode, and its rows counted there."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from sparseprior.core.compiled import kernel
from sparseprior.core.types import Array
from sparseprior.data.tally import Tally

NORMAL_IQR = 1.349

_QUARTILES = np.add.outer([0.25, 0.5, 0.75], [-0.013, 0.013]).ravel()  # around ties of rank


class Frames(NamedTuple):
    anchors: Array
    scales: Array
    counts: Array  # (groups, cells)
    log_density: Array  # (groups,): turns the mass of the rows' cells into their density

    @classmethod
    def of(
        cls,
        tally: Tally,
        intervals: Array,
        log_slopes: Array,
        frame: Array,
        prior: tuple[float, ...],
    ) -> Frames:
        """From the entries' intervals and log Jacobians on the axis, and a `Hyperprior`.

        A row is spread over its interval, so that no atom gains by spiking at its middle.
        """
        rows, entries = tally.rows, (tally.offsets, intervals, tally.counts)
        anchors, scales = np.empty((2, len(rows)))
        counts = np.empty((len(rows), len(frame) - 1), np.float32)
        _place(*entries, rows, tuple(prior), frame, anchors, scales, counts)
        widths = counts @ np.log(frame[1:] - frame[:-1]) + rows * np.log(scales)
        return cls(anchors, scales, counts, tally.sums(tally.counts * log_slopes) - widths)


@kernel
def _place(
    offsets: Array,
    intervals: Array,
    counts: Array,
    sizes: Array,
    prior: tuple[float, ...],
    frame: Array,
    anchors: Array,
    scales: Array,
    counted: Array,
) -> None:
    location, location_spread, log_scale, log_scale_spread, slope, coupling, _ = prior
    ordinary = 4 * math.exp(4 * log_scale_spread)
    for group in range(len(sizes)):
        first, stop, rows = offsets[group], offsets[group + 1], sizes[group]
        entry, below, median, width = first, 0.0, 0.0, 0.0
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
        scales[group] = scale = max(scale, 1e-12 * abs(median))
        noise = scale * scale / max(rows, 1.0)
        anchors[group] = anchor = _shrunk(median, noise, location, location_spread, 0.0)

        entry, below, before = first, 0.0, 0.0
        for cell in range(len(frame) - 2):
            edge = anchor + frame[cell + 1] * scale
            while entry < stop and intervals[1, entry] <= edge:
                below += counts[entry]
                entry += 1
            reached = below
            if entry < stop and intervals[0, entry] < edge:
                low = intervals[0, entry]
                reached += counts[entry] * (edge - low) / (intervals[1, entry] - low)
            counted[group, cell], before = reached - before, reached
        counted[group, -1] = rows - before


@kernel
def _shrunk(own: float, noise: float, usual: float, spread: float, leeway: float) -> float:
    """Near the posterior mode: the normal one, which gives way to the group's own for outliers.

    The pull is at most three standard errors, and fades where it would be over twice that.
    """
    most, pull = 3 * math.sqrt(noise) + leeway, noise / (noise + spread * spread) * (usual - own)
    most = min(max(3 * most - abs(pull), 0.0), most)
    return own + min(max(pull, -most), most)
