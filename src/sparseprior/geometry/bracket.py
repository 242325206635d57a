"""Bounds on the sparsity constant of a space too large to enumerate.

Both are valid however little of the search is done, so each stops at a budget of work.
"""

import numpy as np

from sparseprior.core.compiled import allocating_kernel
from sparseprior.core.types import Array
from sparseprior.geometry.space import Space

_GROWTH = 1.15  # from one scale to the next; finer ones tighten the bounds, but take longer
_BUDGET = 1e9  # distances read, which takes seconds


def witnessed(space: Space, k: float, r_min: float) -> tuple[float, Array]:
    """A lower bound, and the well-separated subset that proves it."""
    size, scales = len(space.weights), _scales(space, r_min)
    centres = np.linspace(0, size - 1, min(size, int(_BUDGET / size**2 / 10) + 1)).astype(int)
    best, witness = 1.0, np.zeros(1, np.int64)
    for centre in centres:
        outward = np.argsort(space.distances[centre])
        counts = space.distances[centre, outward].searchsorted(scales, side="right")
        for count in np.unique(counts[counts > 1]):
            ball = outward[:count][::-1].copy()
            bound, length = _best_prefix(space.distances, space.weights, ball, k, r_min)
            if bound > best:
                best, witness = bound, np.sort(ball[:length])
    return best, witness


def certified(space: Space, k: float, r_min: float, lower: float) -> float:
    """An upper bound: a ball that splits into M small cells has 1/M of any subset's mass in one."""
    scales, bound = _scales(space, r_min), lower
    for level in reversed(range(1, len(scales))):
        bound = _bound_at(space.distances, scales, level, k, bound)
    # Any subset also has its heaviest point, which is enough where the weights fall fast.
    ascending = np.sort(space.weights)
    with np.errstate(over="ignore"):
        by_weight = (np.cumsum(ascending) / ascending).max() ** (1 / k)
    return max(lower, min(bound, float(by_weight)))


def _scales(space: Space, r_min: float) -> Array:
    """From below every distance that counts to at least the diameter."""
    start = space.distances[space.distances > r_min].min() * (1 - 1e-12)
    steps = int(np.log(space.distances.max() / start) / np.log(_GROWTH) + 1e-9) + 2
    scales: Array = start * _GROWTH ** np.arange(steps)
    return scales


def _bound_at(distances: Array, scales: Array, level: int, k: float, bound: float) -> float:
    """Raise `bound` to hold for gaps between scales[level - 1] and scales[level].

    One split of the whole space bounds every ball; the worst balls are then split on their own.
    """
    width, radii = scales[level - 1], scales[level:]
    factors = np.minimum(1.0, scales[level] / scales[level - 1 : -1])
    cell = _split(distances, np.argsort(-distances[distances[0].argmax()]), width)
    with np.errstate(over="ignore"):
        bounds = factors * _cells_met(distances, cell, radii) ** (1 / k)
        work = _BUDGET / len(scales)
        suspects = np.flatnonzero(bounds > bound)
        for suspect in suspects[np.argsort(-bounds.flat[suspects])]:
            centre, radius = divmod(suspect, len(radii))
            if bounds[centre, radius] <= bound or work < 0:
                return max(bound, float(bounds[centre, radius]))
            ball = np.flatnonzero(distances[centre] <= radii[radius])
            cells = _split(distances, ball[np.argsort(-distances[centre, ball])], width).max() + 1
            bound = max(bound, min(bounds[centre, radius], factors[radius] * cells ** (1 / k)))
            work -= len(ball) ** 2 + 10_000
    return float(bound)


@allocating_kernel
def _best_prefix(
    distances: Array, weights: Array, ball: Array, k: float, r_min: float
) -> tuple[float, int]:
    """Reorder `ball` farthest point first; return the best bound that a prefix proves."""
    gaps = np.full(len(ball), np.inf)
    best, length, mass, heaviest, diameter = 1.0, 1, 0.0, 0.0, 0.0
    for turn in range(len(ball)):
        farthest = turn
        for other in range(turn, len(ball)):
            farthest = other if gaps[other] > gaps[farthest] else farthest
        point, separation = ball[farthest], gaps[farthest]
        if separation <= r_min:
            break
        ball[farthest], gaps[farthest], ball[turn] = ball[turn], gaps[turn], point
        for other in range(turn):
            diameter = max(diameter, distances[point, ball[other]])
        for other in range(turn + 1, len(ball)):
            gaps[other] = min(gaps[other], distances[point, ball[other]])
        mass, heaviest = mass + weights[point], max(heaviest, weights[point])
        bound = separation / diameter * (mass / heaviest) ** (1 / k) if turn else 1.0
        if bound > best:
            best, length = bound, turn + 1
    return best, length


@allocating_kernel
def _split(distances: Array, points: Array, width: float) -> Array:
    """A cell number for each of `points` (0 for the rest), with no cell wider than `width`."""
    cell, free = np.zeros(len(distances), np.int64), np.ones(len(points), np.bool_)
    widths, cells = np.empty(len(points)), 0
    for seed in range(len(points)):
        if not free[seed]:
            continue
        widths[seed:] = 0.0
        newest = seed
        while newest >= 0:
            point, free[newest] = points[newest], False
            cell[point], newest = cells, -1
            for other in range(seed + 1, len(points)):
                if free[other] and widths[other] <= width:
                    widths[other] = max(widths[other], distances[point, points[other]])
                    if widths[other] <= width and (newest < 0 or widths[other] < widths[newest]):
                        newest = other
        cells += 1
    return cell


@allocating_kernel
def _cells_met(distances: Array, cell: Array, radii: Array) -> Array:
    """(points, radii): how many cells each ball touches."""
    met, nearest = np.zeros((len(cell), len(radii))), np.empty(cell.max() + 1)
    for centre in range(len(cell)):
        nearest[:] = np.inf
        for point in range(len(cell)):
            nearest[cell[point]] = min(nearest[cell[point]], distances[centre, point])
        for gap in nearest:
            met[centre, np.searchsorted(radii, gap)] += 1
        for radius in range(1, len(radii)):
            met[centre, radius] += met[centre, radius - 1]
    return met
