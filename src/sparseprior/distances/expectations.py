"""The distances that compare expectations: MMD, the user's functions, and W1 of vectors."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from sparseprior.core.compiled import kernel
from sparseprior.core.errors import InputError
from sparseprior.core.extras import require
from sparseprior.core.types import Array
from sparseprior.distances import tails
from sparseprior.distances.points import Points, listed, nodes
from sparseprior.distances.route import Measured, Method, Metric, Route, least_exact, one_by_one
from sparseprior.distances.simulated import average, root
from sparseprior.distributions.assorted import member
from sparseprior.distributions.batch import Batch
from sparseprior.distributions.discrete import as_masses, has_categories

_REPEATS = 8
_NODES_FOR_FUNCTIONS = 2**15
_NODES_FOR_KERNEL = 1024


def route(first: Batch, second: Batch, metric: Metric) -> Route | None:
    if metric.name != "ipm":
        return None
    of_first = cache(lambda i: _expectations(member(first, i), metric))
    of_second = cache(lambda j: _expectations(member(second, j), metric))
    return one_by_one(lambda i, j: _widest(of_first(i), of_second(j)))


def _widest(p: Measured, q: Measured) -> Measured:
    gaps = abs(p.value - q.value)
    widest = [gaps.argmax()]
    error = np.hypot(p.standard_error, q.standard_error)
    return Measured(gaps[widest], error[widest], least_exact(p.method, q.method))


def _expectations(one: Batch, metric: Metric) -> Measured:
    if has_categories(one):
        known = as_masses(one)
        points = Points(known.labels, known.masses[0], "exact")
    else:
        points = _as_points(one, _NODES_FOR_FUNCTIONS, metric.size, metric)
    values = np.stack([_applied(function, points.values) for function in metric.functions], axis=1)
    if points.method == "simulated":
        return average(values)
    means = np.average(values, axis=0, weights=points.masses)
    if points.method == "integrated":
        applied = (partial(_applied, function) for function in metric.functions)
        means += [tails.of_expectation(one, function, points.values) for function in applied]
    if not np.isfinite(means).all():
        raise InputError(f"Function {np.isfinite(means).argmin()} has no finite expectation.")
    return Measured.certain(means, points.method)


def _applied(function: Callable[[Array], Any], points: Array) -> Array:
    values = np.asarray(function(points), np.float64)
    if values.shape != points.shape[:1]:
        raise InputError(
            f"A function must give one number for each of {len(points):,} values, "
            f"not an array of shape {values.shape}."
        )
    return values


def _as_points(one: Batch, quantiles: int, draws: int, metric: Metric) -> Points:
    if points := listed(one):
        return points
    if not one.event_shape:
        return nodes(one, quantiles)
    return Points(one.sample(draws, metric.generator)[:, 0], np.full(draws, 1 / draws), "simulated")


def _repeated(
    p: Batch, q: Batch, metric: Metric, measure: Callable[[Points, Points], float]
) -> Measured:
    """`measure` once, or where points have to be drawn, on several independent sets of them."""

    def once() -> tuple[float, Method]:
        a, b = (_as_points(x, _NODES_FOR_KERNEL, metric.size // _REPEATS, metric) for x in (p, q))
        return measure(a, b), least_exact(a.method, b.method)

    value, method = once()
    if method != "simulated":
        return Measured.certain(np.array([value]), method)
    return average(np.array([value, *(once()[0] for _ in range(_REPEATS - 1))])[:, None])


def transport(p: Batch, q: Batch, metric: Metric) -> Measured:
    """W1 between vectors. From draws it is too high, by up to the gap between two sets of them."""
    return _repeated(p, q, metric, _cheapest_plan)


def _cheapest_plan(p: Points, q: Points) -> float:
    require("transport", "W1 between vectors")
    import ot
    from scipy.spatial.distance import cdist

    costs = cdist(p.values, q.values)
    unit = costs.max() or 1.0  # the solver's tolerance is absolute
    return float(unit * ot.emd2(p.masses, q.masses, costs / unit, numItermax=2**31 - 1))


class _Blobs(NamedTuple):
    """Points in units of the bandwidth. A quadrature node may be spread over its cell."""

    centres: Array
    masses: Array
    variances: Array

    @classmethod
    def of(cls, points: Points, bandwidth: float) -> "_Blobs":
        centres = points.values.reshape(len(points.masses), -1) / bandwidth
        cells = points.method == "integrated" and len(centres) > 1
        widths = np.gradient(centres[:, 0]) if cells else np.zeros(len(centres))
        # Nodes farther apart than the kernel is wide must be widened, or their sum would ripple.
        variances = np.maximum(widths**2 - 1, 0.0) / 2
        return cls(centres, points.masses / points.masses.sum(), variances)


def discrepancy(p: Batch, q: Batch, metric: Metric) -> Measured:
    """MMD under the kernel exp(-|x - y|^2 / (2 bandwidth^2))."""

    def with_itself(points: Points) -> float:
        blobs = _Blobs.of(points, metric.bandwidth)
        mean = _mean_kernel(*blobs, *blobs)
        size = len(points.masses)
        # A draw's likeness to itself says nothing of the distribution.
        return (size * mean - 1) / (size - 1) if points.method == "simulated" else mean

    def square(a: Points, b: Points) -> float:
        across = _mean_kernel(*_Blobs.of(a, metric.bandwidth), *_Blobs.of(b, metric.bandwidth))
        return with_itself(a) + with_itself(b) - 2 * across

    return root(_repeated(p, q, metric, square))


@kernel
def _mean_kernel(x: Array, p: Array, u: Array, y: Array, q: Array, v: Array) -> float:
    total = 0.0
    for a in range(len(x)):
        row = 0.0
        for b in range(len(y)):
            gap = 0.0
            for column in range(x.shape[1]):
                gap += (x[a, column] - y[b, column]) ** 2
            spread = 1 + u[a] + v[b]
            if gap < 80 * spread:
                row += q[b] * np.exp(-gap / (2 * spread)) / np.sqrt(spread)
        total += p[a] * row
    return total
