"""Finite sums: the distances that involve a discrete distribution."""

from typing import TypeAlias

import numpy as np

from sparseprior.core.compiled import allocating_kernel, kernel
from sparseprior.core.types import Array
from sparseprior.distances import tails
from sparseprior.distances.coordinates import between_masses
from sparseprior.distances.points import NEGLIGIBLE, Points, is_discrete, listed
from sparseprior.distances.route import ONLY, OVERLAPS, Measured, Metric, Route, least_exact
from sparseprior.distributions.batch import Batch
from sparseprior.distributions.empirical import Empirical
from sparseprior.distributions.from_scipy import FromScipy
from sparseprior.distributions.histogram import Histogram

# The next entry of either side, the last point passed, the gap between the cdfs, the area so far.
Merge: TypeAlias = tuple[np.uint64, np.uint64, float, float, float]
Ends: TypeAlias = tuple[np.uint64, np.uint64]


def route(first: Batch, second: Batch, metric: Metric) -> Route | None:
    """Between samples of numbers."""
    if not (isinstance(first, Empirical) and isinstance(second, Empirical)) or first.event_shape:
        return None
    p = first.offsets, first.points, first.masses
    q = second.offsets, second.points, second.masses
    if metric.name == "w1":
        return Route(lambda i, j: Measured.certain(_areas(*p, *q, i, j)), threaded=True)
    if metric.name in OVERLAPS:
        which = OVERLAPS.index(metric.name)
        return Route(lambda i, j: Measured.certain(_overlaps(*p, *q, i, j, which)), threaded=True)
    return None


def transport(p: Points, q: Points) -> Measured:
    """W1 between two lists of numbers."""
    a, b = p.normalised(), q.normalised()
    value = _areas(a.offsets, a.points, a.masses, b.offsets, b.points, b.masses, ONLY, ONLY)
    return Measured.certain(value, least_exact(p.method, q.method))


def overlap(p: Batch, q: Batch, name: str) -> Measured:
    """TV, Hellinger or KL of two single distributions, of which at least one is discrete."""
    if listed(p) is None and name != "kl":
        p, q = q, p
    own = listed(p)
    if own is None:
        return Measured.certain(np.array([np.inf]))
    logs = _log_masses(q, own.values[:, None])[:, 0]
    if name == "kl":
        # From the logs, since q's masses may underflow where p still has some.
        held = own.masses > 0
        value = own.masses[held] @ (np.log(own.masses[held]) - logs[held])
        value += tails.of_divergence(p, q, own.values) if np.isfinite(value) else 0.0
        return Measured.certain(np.array([max(value, 0.0)]), own.method)
    cells = between_masses(_with_the_rest(own.masses), _with_the_rest(np.exp(logs)), name)
    return cells.pairs(ONLY, ONLY)._replace(method=own.method)


def _log_masses(one: Batch, x: Array) -> Array:
    if isinstance(one, FromScipy) and is_discrete(one):
        return one.logpdf(x)
    if not (is_discrete(one) or isinstance(one, Histogram)):
        return np.full(x.shape[:2], -np.inf)
    with np.errstate(divide="ignore"):
        logs: Array = np.log(one.pmf(x))
    return logs


def _with_the_rest(masses: Array) -> Array:
    rest = 1 - masses.sum()
    return np.append(masses, rest if rest > NEGLIGIBLE else 0.0)[None]


@allocating_kernel
def _areas(
    p_offsets: Array, x: Array, p: Array, q_offsets: Array, y: Array, q: Array, i: Array, j: Array
) -> Array:
    """The area between two step cdfs. A merge waits on each comparison, so two run side by side."""
    out = np.empty(len(i))
    for m in range(0, len(i), 2):
        n = min(m + 1, len(i) - 1)
        one, one_ends = _begin(p_offsets, q_offsets, i[m], j[m])
        two, two_ends = _begin(p_offsets, q_offsets, i[n], j[n])
        while _is_running(one, one_ends) and _is_running(two, two_ends):
            one, two = _advance(x, p, y, q, one), _advance(x, p, y, q, two)
        out[m], out[n] = _finish(x, p, y, q, one, one_ends), _finish(x, p, y, q, two, two_ends)
    return out


@kernel
def _begin(p_offsets: Array, q_offsets: Array, i: int, j: int) -> tuple[Merge, Ends]:
    ends = np.uint64(p_offsets[i + 1]), np.uint64(q_offsets[j + 1])
    return (np.uint64(p_offsets[i]), np.uint64(q_offsets[j]), 0.0, 0.0, 0.0), ends


@kernel
def _is_running(merge: Merge, ends: Ends) -> bool:
    return bool(merge[0] < ends[0] and merge[1] < ends[1])


@kernel
def _advance(x: Array, p: Array, y: Array, q: Array, merge: Merge) -> Merge:
    """Which side comes next is a coin toss, so it is arithmetic here and not a branch."""
    a, b, left, lead, area = merge
    from_p, from_q, right = x[a] <= y[b], y[b] <= x[a], min(x[a], y[b])
    area += abs(lead) * (right - left)
    lead += from_p * p[a] - from_q * q[b]
    return a + np.uint64(from_p), b + np.uint64(from_q), right, lead, area


@kernel
def _finish(x: Array, p: Array, y: Array, q: Array, merge: Merge, ends: Ends) -> float:
    while _is_running(merge, ends):
        merge = _advance(x, p, y, q, merge)
    a, b, left, _, area = merge
    for rest in range(a, ends[0]):
        area += p[rest] * (x[rest] - left)
    for rest in range(b, ends[1]):
        area += q[rest] * (y[rest] - left)
    return area


@allocating_kernel
def _overlaps(
    p_offsets: Array,
    x: Array,
    p: Array,
    q_offsets: Array,
    y: Array,
    q: Array,
    i: Array,
    j: Array,
    which: int,
) -> Array:
    """TV, Hellinger or KL, by their position in OVERLAPS."""
    out = np.empty(len(i))
    for pair in range(len(i)):
        a, a_stop = p_offsets[i[pair]], p_offsets[i[pair] + 1]
        b, b_stop = q_offsets[j[pair]], q_offsets[j[pair] + 1]
        total = 0.0
        while a < a_stop or b < b_stop:
            next_x, next_y = x[a] if a < a_stop else np.inf, y[b] if b < b_stop else np.inf
            u, v = p[a] if next_x <= next_y else 0.0, q[b] if next_y <= next_x else 0.0
            if which == 0:
                total += abs(u - v) / 2
            elif which == 1:
                total += (np.sqrt(u) - np.sqrt(v)) ** 2 / 2
            elif u > 0:
                total += u * np.log(u / v)
            a, b = a + (next_x <= next_y), b + (next_y <= next_x)
        total = max(total, 0.0) if which == 2 else min(total, 1.0)
        out[pair] = np.sqrt(total) if which == 1 else total
    return out
