"""Distances between batches, each by the most exact route that fits.

The options of both functions are the fields of `Metric`: bandwidth, functions, draws and rng.
"""

from functools import lru_cache, partial
from typing import Any

import numpy as np

from sparseprior.core.errors import InputError
from sparseprior.core.threads import blocks, in_parallel
from sparseprior.core.types import Array
from sparseprior.distances import (
    categories,
    expectations,
    finite,
    histograms,
    line,
    normals,
    simulated,
)
from sparseprior.distances.points import is_discrete
from sparseprior.distances.route import (
    ONLY,
    OVERLAPS,
    Measured,
    Method,
    Metric,
    Route,
    least_exact,
    one_by_one,
)
from sparseprior.distributions.assorted import Assorted, member
from sparseprior.distributions.batch import Batch
from sparseprior.distributions.discrete import is_rounded

_PAIRS_AT_ONCE = 2048
_TILE = 256
_WHOLE_BATCH_ROUTES = (finite.route, categories.route, normals.route, expectations.route)


def paired(first: Batch, second: Batch, metric: str = "tv", **options: Any) -> Measured:
    """From each member of `first` to the same member of `second`. Either may have just one."""
    m, n = len(first), len(second)
    if m != n and 1 not in (m, n):
        raise InputError(f"{m:,} distributions cannot be paired with {n:,}.")
    route = _route(first, second, Metric(metric, **options))
    each = np.arange(max(m, n))
    i, j = (each, each) if m == n else (each % m, each % n)
    if len(each) <= _PAIRS_AT_ONCE:
        return route.pairs(i, j)
    run = in_parallel if route.threaded else map
    parts = run(lambda part: route.pairs(i[part], j[part]), blocks(len(each), _PAIRS_AT_ONCE))
    return Measured.join(list(parts))


def cross(
    first: Batch, second: Batch | None = None, metric: str = "tv", **options: Any
) -> Measured:
    """From every member of `first` (rows) to every member of `second`, or of `first` itself."""
    other = first if second is None else second
    route = _route(first, other, Metric(metric, **options))
    mirrored = second is None and metric != "kl"
    shape = len(first), len(other)
    value = np.empty(shape)
    error = np.broadcast_to(0.0, shape) if route.tile else np.zeros(shape)

    def fill(tile: tuple[slice, slice]) -> Method:
        rows, columns = tile
        if route.tile:
            value[tile] = found = route.tile(rows, columns)
            if mirrored:
                value[columns, rows] = found.T
            return route.tile_method
        i, j = _pairs_in(rows, columns)
        if second is None:
            wanted = i < j if mirrored else i != j
            i, j = i[wanted], j[wanted]
        if not len(i):
            return "exact"
        value[i, j], error[i, j], method = route.pairs(i, j)
        if mirrored:
            value[j, i], error[j, i] = value[i, j], error[i, j]
        return method

    side = _TILE if route.tile else _TILE // 2
    tiles = [
        (rows, columns)
        for rows in blocks(len(first), side)
        for columns in blocks(len(other), side)
        if not mirrored or columns.start >= rows.start
    ]
    method = least_exact(*(in_parallel if route.threaded else map)(fill, tiles))
    if second is None:
        np.fill_diagonal(value, 0.0)
    return Measured(value, error, method)


def metric_matrix(batch: Batch, metric: str, rng: np.random.Generator) -> Array:
    """All pairs, for their geometry. Noise of each pair's own would read as extra dimensions."""
    if metric not in ("tv", "hellinger", "w1", "mmd"):
        raise InputError(f'Use the metric "tv", "hellinger", "w1" or "mmd" here, not {metric!r}.')
    if batch.event_shape and not is_discrete(batch):
        if normals.route(batch, batch, Metric(metric)):
            return cross(batch, None, metric).value
        if metric not in OVERLAPS:
            raise InputError(f'For these vectors use "tv" or "hellinger" here, not {metric!r}.')
        batch = simulated.on_shared_draws(batch, rng)
    return cross(batch, None, metric).value


def _pairs_in(rows: slice, columns: slice) -> tuple[Array, Array]:
    i, j = np.mgrid[rows, columns]
    return i.ravel(), j.ravel()


def _route(first: Batch, second: Batch, metric: Metric) -> Route:
    if first.event_shape != second.event_shape:
        raise InputError(
            f"Values of shape {first.event_shape} cannot be compared with {second.event_shape}."
        )
    for find in _WHOLE_BATCH_ROUTES:
        if route := find(first, second, metric):
            return route
    if metric.name in OVERLAPS and _have_vector_densities(first, second):
        return simulated.route(first, second, metric)
    if member(first, 0) is first and member(second, 0) is second:
        singly = one_by_one(lambda i, j: _single(first, second, metric))
    else:
        of_first, of_second = (lru_cache(_TILE)(partial(member, side)) for side in (first, second))
        singly = one_by_one(
            lambda i, j: _route(of_first(i), of_second(j), metric).pairs(ONLY, ONLY)
        )
    return (
        histograms.route(first, second, metric, otherwise=singly)
        or line.shared_route(first, second, metric)
        or singly
    )


def _have_vector_densities(*sides: Batch) -> bool:
    plain = not any(isinstance(side, Assorted) or is_discrete(side) for side in sides)
    return plain and bool(sides[0].event_shape)


def _single(p: Batch, q: Batch, metric: Metric) -> Measured:
    if metric.name == "mmd":
        return expectations.discrepancy(p, q, metric)
    if metric.name == "w1":
        return expectations.transport(p, q, metric) if p.event_shape else line.transport(p, q)
    if is_rounded(p) or is_rounded(q) or not (is_discrete(p) or is_discrete(q)):
        return line.overlap(p, q, metric.name)
    return finite.overlap(p, q, metric.name)
