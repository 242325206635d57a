"""A finite metric space with a mass on each point, as every function here takes it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sparseprior.core.arrays import finite_array, shares
from sparseprior.core.errors import InputError
from sparseprior.core.types import Array

_ROUNDING = 1e-6  # of the diameter: what a matrix made in single precision may be off by
_SAME_POINT = 1e-14  # the same, in double precision


class Space(NamedTuple):
    distances: Array  # (points, points)
    weights: Array  # (points,), adding up to 1

    @classmethod
    def of(cls, distances: ArrayLike, weights: ArrayLike | None = None) -> Space:
        matrix = finite_array(distances, "Distances", dimensions=(2,))
        if matrix.shape[0] != matrix.shape[1]:
            raise InputError(f"Distances must be a square matrix, not of shape {matrix.shape}.")
        slack = _ROUNDING * matrix.max()
        if matrix.min() < 0 or matrix.diagonal().max() > slack:
            raise InputError("Distances cannot be negative, and must be 0 on the diagonal.")
        symmetric = np.maximum(matrix, matrix.T, order="C")
        if (symmetric - matrix).max() > slack:
            raise InputError("Distances must be symmetric; KL, for one, is not.")
        np.fill_diagonal(symmetric, 0.0)
        return cls(symmetric, shares(weights, len(matrix)))

    def support(self) -> tuple[Space, Array]:
        """The points that have mass, with those at distance 0 merged, and their old positions."""
        twin = (self.distances <= _SAME_POINT * self.distances.max()).argmax(axis=1)
        totals = np.bincount(twin, self.weights, len(twin))
        kept = np.flatnonzero(totals)
        whole = len(kept) == len(twin)
        distances = self.distances if whole else self.distances[np.ix_(kept, kept)]
        return Space(distances, totals[kept]), kept
