"""Nearest neighbours, from coordinates or from a matrix of distances."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from sparseprior.core.compiled import allocating_kernel
from sparseprior.core.threads import blocks, in_parallel
from sparseprior.core.types import Array

_MOST_COLUMNS_FOR_A_TREE = 6  # with more, a k-d tree visits most points anyway
_ENTRIES_AT_ONCE = 2**20  # 8 MB of distances for each thread


class Neighbours(NamedTuple):
    """(queries, count), nearest first. A query that is among the candidates is its own first."""

    distances: Array
    positions: Array  # among the candidates


# From the positions of the queries, those of the candidates, and a count.
Search: TypeAlias = Callable[[Array, Array, int], Neighbours]


def in_matrix(distances: Array) -> Search:
    def search(queries: Array, candidates: Array, count: int) -> Neighbours:
        def block(rows: Array) -> Neighbours:
            gaps = distances[rows].take(candidates, axis=1)
            nearest = _smallest(gaps, count)
            return _in_order(np.take_along_axis(gaps, nearest, axis=1), nearest)

        return _by_blocks(block, queries, len(candidates))

    return search


def among_points(points: Array) -> Search:
    """Under the Euclidean distance."""

    def by_tree(queries: Array, candidates: Array, count: int) -> Neighbours:
        from scipy.spatial import KDTree

        tree = KDTree(points[candidates])
        return _by_blocks(lambda rows: Neighbours(*tree.query(points[rows], count)), queries, 1024)

    def by_products(queries: Array, candidates: Array, count: int) -> Neighbours:
        centre = points.mean(axis=0)
        others = points[candidates] - centre
        scoring = np.vstack([-2 * others.T, (others**2).sum(axis=1)])

        def block(rows: Array) -> Neighbours:
            # The product ranks well, but has lost the digits of small distances.
            scores = np.column_stack([points[rows] - centre, np.ones(len(rows))]) @ scoring
            nearest = _smallest(scores, count)
            gaps = points[candidates[nearest]] - points[rows, None]
            return _in_order(np.sqrt(np.einsum("qnc,qnc->qn", gaps, gaps)), nearest)

        return _by_blocks(block, queries, len(candidates))

    return by_tree if points.shape[1] <= _MOST_COLUMNS_FOR_A_TREE else by_products


def _in_order(distances: Array, positions: Array) -> Neighbours:
    order = distances.argsort(axis=1)
    return Neighbours(*(np.take_along_axis(each, order, axis=1) for each in (distances, positions)))


def _by_blocks(block: Callable[[Array], Neighbours], queries: Array, width: int) -> Neighbours:
    parts = blocks(len(queries), max(8, _ENTRIES_AT_ONCE // width))
    found = in_parallel(lambda part: block(queries[part]), parts)
    return Neighbours(*map(np.concatenate, zip(*found, strict=True)))


@allocating_kernel
def _smallest(scores: Array, count: int) -> Array:
    """Their positions in each row. Few scores beat the running list, so it outruns a partition."""
    positions, best = np.zeros((len(scores), count), np.int64), np.empty(count)
    for query in range(len(scores)):
        row, found, limit = scores[query], positions[query], np.inf
        best[:] = np.inf
        for candidate in range(len(row)):
            if row[candidate] < limit:
                place = count - 1
                while place > 0 and best[place - 1] > row[candidate]:
                    best[place], found[place] = best[place - 1], found[place - 1]
                    place -= 1
                best[place], found[place] = row[candidate], candidate
                limit = best[count - 1]
    return positions
