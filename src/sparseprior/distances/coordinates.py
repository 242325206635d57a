"""Distances that are a norm between rows of two matrices."""

from collections.abc import Callable

import numpy as np
from scipy.special import rel_entr, xlogy

from sparseprior.core.compiled import allocating_kernel, kernel
from sparseprior.core.types import Array
from sparseprior.distances.route import Measured, Route

_SMALL = 1e-3  # of the squared lengths


def between_masses(p: Array, q: Array, name: str) -> Route:
    """TV, Hellinger or KL between rows of masses over the same cells."""
    p, q = np.ascontiguousarray(p, np.float64), np.ascontiguousarray(q, np.float64)
    if name == "tv":
        return absolute(p, q, 0.5, most=1.0)
    if name == "hellinger":
        roots = np.sqrt(p / 2)
        others = roots if q is p else np.sqrt(q / 2)
        return squared(
            roots, others, lambda total: np.sqrt(np.minimum(total, 1.0, out=total), out=total)
        )
    return Route(
        lambda i, j: Measured.certain(np.maximum(rel_entr(p[i], q[j]).sum(axis=1), 0.0)),
        lambda rows, columns: _divergences(p[rows], q[columns]),
        threaded=True,
    )


def absolute(a: Array, b: Array, scale: float = 1.0, most: float = np.inf) -> Route:
    """The sum of absolute differences, times `scale`. Rounding cannot take it past `most`."""
    return Route(
        lambda i, j: Measured.certain(np.minimum(scale * _paired_sums(a, b, i, j, False), most)),
        lambda rows, columns: np.minimum(_absolute_tile(a[rows], b[columns], scale), most),
        threaded=True,
    )


def squared(a: Array, b: Array, finish: Callable[[Array], Array]) -> Route:
    """`finish` of the sum of squared differences."""
    of_a, of_b = np.vecdot(a, a), np.vecdot(b, b)

    def tile(rows: slice, columns: slice) -> Array:
        totals = a[rows] @ b[columns].T
        _from_products(a[rows], b[columns], of_a[rows], of_b[columns], totals)
        return finish(totals)

    return Route(
        lambda i, j: Measured.certain(finish(_paired_sums(a, b, i, j, True))), tile, threaded=True
    )


def _divergences(p: Array, q: Array) -> Array:
    empty = q == 0
    total: Array = xlogy(p, p).sum(axis=1)[:, None] - p @ np.log(q + empty).T
    if empty.any():
        total[p @ empty.T > 0] = np.inf
    return np.maximum(total, 0.0)


@allocating_kernel
def _paired_sums(a: Array, b: Array, i: Array, j: Array, square: bool) -> Array:
    out = np.empty(len(i))
    for pair in range(len(i)):
        x, y, total = a[i[pair]], b[j[pair]], 0.0
        for cell in range(len(x)):
            gap = x[cell] - y[cell]
            total += gap * gap if square else abs(gap)
        out[pair] = total
    return out


@kernel
def _from_products(a: Array, b: Array, of_a: Array, of_b: Array, totals: Array) -> None:
    """A matrix product loses the digits of a small distance, so those are summed directly."""
    for row in range(len(a)):
        small = 0
        for column in range(len(b)):
            both = of_a[row] + of_b[column]
            totals[row, column] = total = both - 2 * totals[row, column]
            small += not total > _SMALL * both
        for column in range(len(b) if small else 0):
            if not totals[row, column] > _SMALL * (of_a[row] + of_b[column]):
                total = 0.0
                for cell in range(a.shape[1]):
                    total += (a[row, cell] - b[column, cell]) ** 2
                totals[row, column] = total


@allocating_kernel
def _absolute_tile(a: Array, b: Array, scale: float) -> Array:
    """Four rows against two columns at a time, so that each load serves several sums.

    Scaling each term is faster than scaling the sum: it gives the idle multipliers the additions.
    """
    out = np.empty((len(a), len(b)))
    for i0 in range(0, len(a), 4):
        i1, i2, i3 = min(i0 + 1, len(a) - 1), min(i0 + 2, len(a) - 1), min(i0 + 3, len(a) - 1)
        for j0 in range(0, len(b), 2):
            j1 = min(j0 + 1, len(b) - 1)
            s0 = s1 = s2 = s3 = t0 = t1 = t2 = t3 = 0.0
            for cell in range(a.shape[1]):
                x0, x1, x2, x3 = a[i0, cell], a[i1, cell], a[i2, cell], a[i3, cell]
                y, z = b[j0, cell], b[j1, cell]
                s0, t0 = s0 + scale * abs(x0 - y), t0 + scale * abs(x0 - z)
                s1, t1 = s1 + scale * abs(x1 - y), t1 + scale * abs(x1 - z)
                s2, t2 = s2 + scale * abs(x2 - y), t2 + scale * abs(x2 - z)
                s3, t3 = s3 + scale * abs(x3 - y), t3 + scale * abs(x3 - z)
            out[i0, j0], out[i1, j0], out[i2, j0], out[i3, j0] = s0, s1, s2, s3
            out[i0, j1], out[i1, j1], out[i2, j1], out[i3, j1] = t0, t1, t2, t3
    return out
