"""Exact distances between histograms: between merged knots, both densities are constant."""

import numpy as np

from sparseprior.core.compiled import allocating_kernel, kernel
from sparseprior.core.types import Array
from sparseprior.distances.coordinates import between_masses
from sparseprior.distances.route import OVERLAPS, Measured, Metric, Route
from sparseprior.distributions.batch import Batch
from sparseprior.distributions.histogram import Histogram

_NAMES = ("tv", "hellinger", "kl", "w1")
_TV, _HELLINGER, _KL, _W1 = range(4)


def route(first: Batch, second: Batch, metric: Metric, otherwise: Route) -> Route | None:
    """Left to `otherwise` are pairs with different steps, and KL that reaches past an open end."""
    if not (isinstance(first, Histogram) and isinstance(second, Histogram)):
        return None
    if metric.name not in _NAMES or first.origin != second.origin:
        return None
    if metric.name in OVERLAPS and _share_cells(first, second):
        return between_masses(_masses(first), _masses(second), metric.name)
    curves = [(batch.offsets, batch.knots, batch.cumulative) for batch in (first, second)]

    def pairs(i: Array, j: Array) -> Measured:
        value = _merged(*curves[0], *curves[1], i, j, first.steps[i], _NAMES.index(metric.name))
        left = first.steps[i] != second.steps[j]
        if np.any(second.open_ends):
            left |= np.isinf(value)
        if not left.any():
            return Measured.certain(value)
        value[left], _, method = otherwise.pairs(i[left], j[left])
        return Measured.certain(value, method)

    return Route(pairs, threaded=True)


def _share_cells(first: Histogram, second: Histogram) -> bool:
    knots = first.knots[: first.offsets[1]]
    return all(
        (np.diff(batch.offsets) == len(knots)).all()
        and (batch.steps == first.steps[0]).all()
        and (batch.knots.reshape(len(batch), -1) == knots).all()
        for batch in (first, second)
    )


def _masses(batch: Histogram) -> Array:
    return np.maximum(np.diff(batch.cumulative.reshape(len(batch), -1)), 0.0)


@allocating_kernel
def _merged(
    p_offsets: Array,
    p_knots: Array,
    p_cumulative: Array,
    q_offsets: Array,
    q_knots: Array,
    q_cumulative: Array,
    i: Array,
    j: Array,
    steps: Array,
    which: int,
) -> Array:
    out = np.empty(len(i))
    for pair in range(len(i)):
        p = slice(p_offsets[i[pair]], p_offsets[i[pair] + 1])
        q = slice(q_offsets[j[pair]], q_offsets[j[pair] + 1])
        total = _walk(p_knots[p], p_cumulative[p], q_knots[q], q_cumulative[q], steps[pair], which)
        if which in (_TV, _HELLINGER):
            total = min(total / 2, 1.0)
        out[pair] = np.sqrt(total) if which == _HELLINGER else max(total, 0.0)
    return out


@kernel
def _walk(x: Array, f: Array, y: Array, g: Array, step: float, which: int) -> float:
    a = b = 0
    left, lead, total = min(x[0], y[0]), 0.0, 0.0
    while a < len(x) or b < len(y):
        next_x, next_y = x[a] if a < len(x) else np.inf, y[b] if b < len(y) else np.inf
        right = min(next_x, next_y)
        p, q = _piece(x, f, a, right - left), _piece(y, g, b, right - left)
        if which == _TV:
            total += abs(p - q)
        elif which == _HELLINGER:
            total += (np.sqrt(p) - np.sqrt(q)) ** 2
        elif which == _KL:
            total += p * np.log(p / q) if p > 0 else 0.0
        else:
            total += _area(lead, p - q, right - left, step)
            lead += p - q
        left, a, b = right, a + (next_x == right), b + (next_y == right)
    return total


@kernel
def _piece(knots: Array, cumulative: Array, above: int, width: float) -> float:
    """The mass of a stretch of the cell that ends at knot `above`, or of a point mass there."""
    if above == 0 or above == len(knots):
        return 0.0
    mass: float = max(cumulative[above] - cumulative[above - 1], 0.0)
    span: float = knots[above] - knots[above - 1]
    return mass * width / span if span else mass


@kernel
def _area(lead: float, change: float, width: float, step: float) -> float:
    """The area between two cdfs whose gap starts at `lead` and changes evenly over `width`."""
    crossing = -lead / change if lead * (lead + change) < 0 else 0.0
    # Rounded, the gap is a staircase: it changes sign only at a step, and runs half a step ahead.
    stairs = max(np.rint(width / step), 1.0) if step else np.inf
    if step:
        crossing = np.floor(crossing * stairs) / stairs
    before: float = crossing * (lead + change * (crossing + 1 / stairs) / 2)
    whole: float = lead + change * (1 + 1 / stairs) / 2
    return width * (abs(before) + abs(whole - before))
