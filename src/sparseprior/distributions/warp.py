"""A rising, piecewise-linear map of each column to the scores on which laws are Gaussian."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sparseprior.core import ragged
from sparseprior.core.compiled import kernel
from sparseprior.core.types import Array

_TOGETHER = 256
_LARGEST_SCORE = 1e50  # leaves room for products of squares


@dataclass(frozen=True, eq=False)
class Warp:
    """Column j owns entries offsets[j] to offsets[j + 1]. The end segments run on for ever.

    Arguments have the columns on their last axis.
    """

    offsets: Array  # (columns + 1,) int64
    knots: Array  # (entries,)
    scores: Array  # (entries,)

    def __post_init__(self) -> None:
        spans = self.offsets[0] == 0 and (np.diff(self.offsets) >= 2).all()
        if not (spans and self.knots.shape == self.scores.shape == (self.offsets[-1],)):
            raise ValueError("A warp needs two or more knots in each column, each with a score.")

    @classmethod
    def of(cls, columns: list[tuple[Array, Array]]) -> Warp:
        """From each column's knots and scores."""
        knots, scores = zip(*columns, strict=True)
        offsets = np.cumsum([0, *map(len, knots)])
        return cls(offsets, np.concatenate(knots), np.concatenate(scores))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def straight(self) -> Array:
        """Which columns are only shifted and stretched."""
        return np.asarray(np.diff(self.offsets) == 2)

    def column(self, position: int) -> Warp:
        start, stop = self.offsets[position : position + 2]
        return Warp(np.array([0, stop - start]), self.knots[start:stop], self.scores[start:stop])

    def standardised(self, centre: Array, scale: Array) -> Warp:
        """The warp whose scores are (these - centre) / scale."""
        column = ragged.owners(self.offsets)
        return Warp(self.offsets, self.knots, (self.scores - centre[column]) / scale[column])

    def forward(self, values: Array) -> Array:
        scores = self._along(values, self.knots, self.scores, self._slopes)
        return scores.clip(-_LARGEST_SCORE, _LARGEST_SCORE, out=scores)

    def backward(self, scores: Array) -> Array:
        return self._along(scores, self.scores, self.knots, 1 / self._slopes)

    def log_slope(self, values: Array) -> Array:
        """The log Jacobian of `forward`, summed over the columns."""
        total: Array = np.log(self._along(values, self.knots, self._slopes, 0 * self._slopes)).sum(
            -1
        )
        return total

    @cached_property
    def _slopes(self) -> Array:
        """From each knot to the next; those between columns are never read."""
        rises, runs = np.diff(self.scores), np.diff(self.knots)
        rises[self.offsets[1:-1] - 1] = runs[self.offsets[1:-1] - 1] = 1
        return np.asarray(rises / runs)

    def _along(self, points: Array, source: Array, target: Array, slopes: Array) -> Array:
        rows = np.array(points, np.float64, order="C").reshape(-1, len(self))
        _interpolate(rows, self.offsets, source, target, slopes, np.empty(_TOGETHER, np.uint64))
        return rows.reshape(points.shape)


@kernel
def _interpolate(
    rows: Array, offsets: Array, source: Array, target: Array, slopes: Array, lefts: Array
) -> None:
    """Many points take each step of their binary search together, so that none waits on a load."""
    for start in range(0, len(rows), len(lefts)):
        points = rows[start : start + len(lefts)]
        for column in range(rows.shape[1]):
            for row in range(len(points)):
                lefts[row] = offsets[column]
            width = offsets[column + 1] - offsets[column] - 1
            while width > 1:
                half = np.uint64(width >> 1)
                for row in range(len(points)):
                    lefts[row] += half * np.uint64(source[lefts[row] + half] <= points[row, column])
                width -= width >> 1
            for row in range(len(points)):
                left = lefts[row]
                rise = slopes[left] * (points[row, column] - source[left]) if slopes[left] else 0.0
                points[row, column] = target[left] + rise
