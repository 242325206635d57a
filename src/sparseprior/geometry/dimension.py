"""The sparse dimension of a sample: that of its highest-dimensional component.

In k dimensions, the log distance from a point to its jth neighbour grows as digamma(j) / k.
Points are grouped by that slope, and k is read from the steepest group that has enough mass.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import digamma

from sparseprior.core.errors import InputError
from sparseprior.core.plotting import Plottable
from sparseprior.core.types import Array
from sparseprior.geometry.neighbours import Search, among_points, in_matrix
from sparseprior.geometry.space import Space

_FEWEST_POINTS = 10  # a slope needs eight neighbours
_MOST_QUERIES = 5000  # past these, the bias is larger than the sampling error
_NEIGHBOURS = 64  # further ones feel the curvature and the boundary
_LOCAL_NEIGHBOURS = 16  # for one point's own dimension
_SMOOTHED_OVER = 32  # points, whose pooling brings a local dimension's error near a tenth
_SAME_DIMENSION = 0.15  # in logs: about half the step from 3 to 4
_FEWEST_IN_A_COMPONENT = 50  # fewer may be one noisy neighbourhood
_NOISE = 1.2  # two standard errors of log k, times the root of the number of points


class Profile(NamedTuple):
    """The dimension between successive distances, from the finest to the coarsest."""

    scales: Array
    dimensions: Array


@dataclass(frozen=True, eq=False, repr=False)
class SparseDimension(Plottable):
    """An estimate, never a bound."""

    k: float
    interval: tuple[float, float]  # sampling error, and the drift between fine and coarse scales
    profile: Profile
    share: float  # of the mass, in the component that k describes
    points: int  # distinct ones

    def __float__(self) -> float:
        return self.k

    def __repr__(self) -> str:
        low, high = self.interval
        return f"<Sparse dimension {self.k:.2f} ({low:.2f} to {high:.2f}), {self.points:,} points>"


def of_points(
    points: Array, weights: Array, min_share: float, rng: np.random.Generator
) -> SparseDimension:
    """Under the Euclidean distance. The weights add up to 1."""
    # As bytes, whole rows sort quickly. Adding zero makes -0.0 and 0.0 the same bytes.
    rows = np.ascontiguousarray(points + 0.0).view(f"V{points[0].nbytes}").ravel()
    _, first, twin = np.unique(rows, return_index=True, return_inverse=True)
    totals = np.bincount(twin, weights)
    return _estimate(among_points(points[first[totals > 0]]), totals[totals > 0], min_share, rng)


def of_space(space: Space, min_share: float, rng: np.random.Generator) -> SparseDimension:
    distinct, _ = space.support()
    return _estimate(in_matrix(distinct.distances), distinct.weights, min_share, rng)


def _estimate(
    search: Search, weights: Array, min_share: float, rng: np.random.Generator
) -> SparseDimension:
    size = len(weights)
    # A point far heavier than the rest is a component of its own, with no dimension.
    spread = np.where(weights > max(min_share, _FEWEST_POINTS / size), 0.0, weights)
    if size == 1 or spread.sum() < min_share:
        return SparseDimension(0.0, (0.0, 0.0), Profile(np.zeros(0), np.zeros(0)), 1.0, size)
    if size < _FEWEST_POINTS:
        raise InputError(
            f"{size} distinct points are too few to show a dimension; "
            "sp.sparsity_constant gives their exact constant for any k."
        )
    queries = np.sort(rng.permutation(size)[:_MOST_QUERIES])
    found = search(queries, np.arange(size), min(_NEIGHBOURS + 1, size))
    logs = np.log(np.maximum(found.distances[:, 1:], np.finfo(float).tiny))
    nearby = found if len(queries) == size else search(queries, queries, _SMOOTHED_OVER)
    masses = spread[queries] * spread.sum() / spread[queries].sum()
    component = _top_component(_local_dimensions(logs, nearby.positions), masses, min_share)
    return _read_off(logs[component], float(masses[component].sum()), size)


def _local_dimensions(logs: Array, nearby: Array) -> Array:
    """The log of the likeliest dimension around each point, pooled with the points near it."""
    near = logs[:, :_LOCAL_NEIGHBOURS]
    inverse = (near[:, -1:] - near[:, :-1]).mean(axis=1)
    pooled: Array = -np.log(np.maximum(inverse[nearby[:, :_SMOOTHED_OVER]].mean(axis=1), 1e-9))
    return pooled


def _top_component(local: Array, masses: Array, min_share: float) -> Array:
    """The points around the highest mode of `local` that has enough mass; failing that, all."""
    left = np.ones(len(local), bool)
    while left.sum() >= _FEWEST_IN_A_COMPONENT:
        # The mean of a sliding window settles on a mode, here the first below the highest values.
        mode, previous = np.sort(local[left])[-_FEWEST_IN_A_COMPONENT // 2], np.inf
        while abs(mode - previous) > 1e-9:
            window: Array = left & (abs(local - mode) < _SAME_DIMENSION)
            mode, previous = local[window].mean(), mode
        upward = left & (local > mode - _SAME_DIMENSION)
        if masses[upward].sum() >= min_share and window.sum() >= _FEWEST_IN_A_COMPONENT:
            return window
        left &= ~upward
    return np.ones(len(local), bool)


def _read_off(logs: Array, share: float, points: int) -> SparseDimension:
    last_rank = min(logs.shape[1], max(8, len(logs) // 16))
    # The tighter half lies inside: at a boundary the slope reads too low, and in a tail too high.
    inner = logs[np.argsort(logs[:, last_rank - 1], kind="stable")[: len(logs) // 2]].mean(axis=0)

    def slope(first: float, last: float) -> float:
        ranks = np.unique(np.geomspace(first, last, 10).round().astype(int))
        log_counts = digamma(ranks) - digamma(ranks).mean()
        rise = (inner[ranks - 1] - inner[ranks[0] - 1]) @ log_counts
        return float(log_counts @ log_counts / rise) if rise > 1e-9 else np.inf

    middle = np.sqrt(2 * last_rank)
    k = slope(2, last_rank)
    interval = _interval(k, slope(2, middle), slope(middle, last_rank), middle / 2, len(logs))
    octaves = 2 ** np.arange(int(np.log2(last_rank)))
    scales = np.exp((inner[octaves - 1] + inner[2 * octaves - 1]) / 2)
    profile = Profile(scales, np.array([slope(j, 2 * j) for j in octaves.tolist()]))
    return SparseDimension(k, interval, profile, share, points)


def _interval(
    k: float, fine: float, coarse: float, growth: float, points: int
) -> tuple[float, float]:
    """From the slopes over the finer and the coarser ranks, which are `growth` times apart."""
    readings = [k, fine, coarse]
    if np.isfinite(readings).all():
        # A boundary's bias is in proportion to the radius, so follow the drift to a radius of 0.
        readings.append(fine + max(fine - coarse, 0.0) / (growth ** (1 / k) - 1))
    noise = np.exp(_NOISE / np.sqrt(points))
    return float(min(readings) / noise), float(max(readings) * noise)
