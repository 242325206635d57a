"""A rising, piecewise-linear map of each column to the scores on which laws are Gaussian."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sparseprior.core import ragged
from sparseprior.core.compiled import kernel
from sparseprior.core.types import Array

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
        scores = self._along(values, self.knots, self.scores, slopes=False)
        return np.clip(scores, -_LARGEST_SCORE, _LARGEST_SCORE, out=scores)

    def backward(self, scores: Array) -> Array:
        return self._along(scores, self.scores, self.knots, slopes=False)

    def log_slope(self, values: Array) -> Array:
        """The log Jacobian of `forward`, summed over the columns."""
        total: Array = np.log(self._along(values, self.knots, self.scores, slopes=True)).sum(-1)
        return total

    def _along(self, points: Array, source: Array, target: Array, *, slopes: bool) -> Array:
        rows = np.array(points, np.float64, order="C").reshape(-1, len(self))
        _interpolate(rows, self.offsets, source, target, slopes)
        return rows.reshape(points.shape)


@kernel
def _interpolate(rows: Array, offsets: Array, source: Array, target: Array, slopes: bool) -> None:
    gradients = (target[1:] - target[:-1]) / (source[1:] - source[:-1])
    for column in range(rows.shape[1]):
        first, last = offsets[column], offsets[column + 1] - 1
        left = first
        for row in range(len(rows)):
            point, right = rows[row, column], last
            # Points often ascend, so look just past the last segment before searching them all.
            if source[left] <= point < source[min(left + 8, last)]:
                while source[left + 1] <= point:
                    left += 1
            elif point < source[first + 1] or point >= source[last - 1]:
                left = first if point < source[first + 1] else last - 1
            else:
                left = first
                while right - left > 1:
                    middle = (left + right) >> 1
                    left, right = (middle, right) if source[middle] <= point else (left, middle)
            slope = gradients[left]
            rows[row, column] = slope if slopes else target[left] + slope * (point - source[left])
