"""The posterior of each group's location and log scale, on a grid that moves to where it lies."""

import math

import numpy as np

from sparseprior.core.compiled import allocating_kernel, kernel
from sparseprior.core.types import Array

LOCATIONS, SCALES = np.linspace(-3.2, 3.2, 9), np.linspace(-2.4, 2.4, 5)  # in posterior sds

_NARROW = 0.25  # in scales; the chance of such an interval is its width times the density
_MOST_MOVES = 16
_WILD_SCALES = 1e-3  # the share of groups whose scale is of another order


@kernel
def _read(table: Array, knee: float, x: float) -> float:
    place = (1 + x / (abs(x) + knee)) * (len(table) - 2) / 2
    cell = int(place)
    return float(table[cell] + (place - cell) * (table[cell + 1] - table[cell]))


@kernel
def _log_posterior(
    rows: Array,
    noise: Array,
    effects: Array,
    knee: float,
    spread: float,
    scale_spread: float,
    frame: Array,
    out: Array,
) -> None:
    wild = _WILD_SCALES * min(scale_spread / 0.1, 1) ** 2  # none, where all scales are one
    for j in range(len(SCALES)):
        log_scale = frame[2] + frame[3] * SCALES[j]
        logs, inverse = out[j], math.exp(-log_scale)
        usual = math.exp(-((log_scale / scale_spread) ** 2) / 2) / scale_spread
        of_scale = math.log(usual + wild / (1 + log_scale**2))
        for i in range(len(LOCATIONS)):
            logs[i] = of_scale + _read(
                effects[1], knee, (frame[0] + frame[1] * LOCATIONS[i]) / spread
            )
        for row in rows:
            low, high, unit, count = row[0], row[1], inverse / row[2], row[3]
            narrow = (high - low) < _NARROW * row[2] * math.exp(frame[2])
            for i in range(len(LOCATIONS)):
                location = frame[0] + frame[1] * LOCATIONS[i]
                if narrow:
                    logs[i] += count * (
                        _read(noise[1], knee, ((low + high) / 2 - location) * unit) - log_scale
                    )
                else:
                    mass = _read(noise[0], knee, (high - location) * unit) - _read(
                        noise[0], knee, (low - location) * unit
                    )
                    logs[i] += count * math.log(max(mass, 1e-14))


@allocating_kernel
def weigh(
    offsets: Array,
    rows: Array,
    noise: Array,
    effects: Array,
    knee: float,
    spreads: Array,
    scale_spread: float,
    frames: Array,
    weights: Array,
) -> None:
    """Move each of `frames`, a mean and an sd for each axis, and fill in the grid's `weights`.

    A row is its interval, its scale and its count.
    """
    for group in range(len(frames)):
        frame, own = frames[group], weights[group]
        for move in range(_MOST_MOVES):
            _log_posterior(
                rows[offsets[group] : offsets[group + 1]],
                noise,
                effects,
                knee,
                spreads[group],
                scale_spread,
                frame,
                own,
            )
            top, total, a, aa, b, bb = own.max(), 0.0, 0.0, 0.0, 0.0, 0.0
            for j in range(len(SCALES)):
                for i in range(len(LOCATIONS)):
                    own[j, i] = weight = math.exp(own[j, i] - top)
                    total, a, b = total + weight, a + weight * LOCATIONS[i], b + weight * SCALES[j]
                    aa, bb = aa + weight * LOCATIONS[i] ** 2, bb + weight * SCALES[j] ** 2
            a, b = a / total, b / total
            aa, bb = max(aa / total - a * a, 0.0), max(bb / total - b * b, 0.0)
            settled = max(abs(a), abs(b)) < 0.6 and min(aa, bb) > 0.45 and max(aa, bb) < 1.5
            if settled or move == _MOST_MOVES - 1:
                for j in range(len(SCALES)):
                    for i in range(len(LOCATIONS)):
                        own[j, i] /= total
                break
            # A mode at the grid's edge may lie far beyond it, so the grid then widens.
            frame[0] += frame[1] * a
            frame[2] += frame[3] * b
            frame[1] *= 2.0 if abs(a) > 2.6 else math.sqrt(aa + 0.06 + 0.2 * (aa > 1.5))
            frame[3] *= 2.0 if abs(b) > 2.0 else math.sqrt(bb + 0.12 + 0.2 * (bb > 1.5))
            frame[3] = min(frame[3], 2.0)


@kernel
def add_cdfs(
    noise: Array, knee: float, knots: Array, nodes: Array, weights: Array, out: Array
) -> None:
    """To each (group, draw) of `out`, the weighted cdfs of its nodes: a location and a scale."""
    for group in range(len(out)):
        for draw in range(out.shape[1]):
            cdf, own = out[group, draw], knots[group]
            for node in range(weights.shape[2]):
                weight = weights[group, draw, node]
                location, unit = nodes[0, group, draw, node], 1 / nodes[1, group, draw, node]
                if weight > 1e-6:
                    for knot in range(len(own)):
                        cdf[knot] += weight * _read(noise, knee, (own[knot] - location) * unit)
