"""The terms of an additive model, and its sparse design matrix."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from sparseprior.core.compiled import kernel
from sparseprior.core.types import Array
from sparseprior.data.features import MISSING, Reading, reading_of

Form = Literal["line", "curve", "levels"]

# A line runs on past the data by so many times their range, and then stays level, so that a wild
# feature cannot give a wild value.
_LINE_RANGES = 2.0


@dataclass(frozen=True, eq=False)
class Term:
    """One block of coefficients. Its last is for a missing number, or a level never seen."""

    feature: int
    reading: Reading
    form: Form
    points: Array  # ascending: a line's low end, middle, one spread up and high end; knots; levels
    of_group: bool  # whether the feature is the same in all of a group's rows

    def __post_init__(self) -> None:
        least = {"line": 4, "curve": 2, "levels": 1}[self.form]
        if self.points.ndim != 1 or len(self.points) < least or self.feature < 0:
            raise ValueError("A term lacks its points.")

    def __len__(self) -> int:
        return 1 if self.form == "line" else len(self.points) + 1

    def entries(self, x: Array) -> list[tuple[Array | int, Array | float]]:
        """Each row's coefficients and their weights."""
        points, missing = self.points, x == MISSING
        if self.form == "line":
            low, middle, spread, high = points
            further = _LINE_RANGES * (high - low)
            return [
                (0, (x.clip(low - further, high + further) - middle) * ~missing / (spread - middle))
            ]
        if self.form == "levels":
            place = points.searchsorted(x).clip(max=len(points) - 1)
            return [(np.where(points[place] == x, place, len(points)), 1.0)]
        place = np.interp(x, points, np.arange(len(points)))
        below = np.minimum(place.astype(np.int64), len(points) - 2)
        part = place - below
        return [(np.where(missing, len(points), below), 1 - part), (below + 1, part)]


class Matrix(NamedTuple):
    """A design matrix with the same number of entries in each row."""

    columns: Array  # (rows, entries) int32, term after term
    weights: Array
    width: int

    def times(self, coefficients: Array) -> Array:
        out = np.empty(len(self.columns))
        _times(self.columns, self.weights, coefficients, out)
        return out

    def times_own(self, coefficients: Array, group: Array) -> Array:
        """By the (groups, first columns) coefficients of each row's group."""
        inside = self.columns < coefficients.shape[1]
        return np.asarray(
            np.vecdot(self.weights * inside, coefficients[group[:, None], self.columns * inside])
        )

    def quadratic(self, covariance: Array) -> Array:
        out = np.empty(len(self.columns))
        _quadratic(self.columns, self.weights, covariance, out)
        return out

    def sums(
        self, per_row: Array, group: Array | None = None, groups: int = 1, width: int | None = None
    ) -> Array:
        """(groups, width): the rows of each group added up, in the first `width` columns."""
        out = np.zeros((groups, self.width if width is None else width))
        owner = np.zeros(len(per_row), np.int64) if group is None else group
        _sums(self.columns, self.weights, per_row, owner, out)
        return out


@dataclass(frozen=True, eq=False)
class Design:
    """Coefficient 0 is the intercept, and the terms' follow in turn."""

    terms: tuple[Term, ...]

    @cached_property
    def starts(self) -> Array:
        return np.cumsum([1, *map(len, self.terms)])

    @cached_property
    def owners(self) -> Array:
        """The term of each entry of a row; -1 for the intercept."""
        entries = [1 + (term.form == "curve") for term in self.terms]
        return np.append(-1, np.repeat(np.arange(len(entries)), entries)).astype(np.int64)

    def points_of(self, feature: int) -> Array:
        return np.concatenate(
            [[], *(term.points for term in self.terms if term.feature == feature)]
        )

    def matrix(self, features: Array) -> Matrix:
        shape = len(self.owners), len(features)
        columns, weights = np.zeros(shape, np.int32), np.ones(shape)
        filled = 1
        for term, start in zip(self.terms, self.starts, strict=False):
            for place, weight in term.entries(reading_of(features[:, term.feature], term.reading)):
                columns[filled], weights[filled] = start + place, weight
                filled += 1
        return Matrix(columns.T.copy(), weights.T.copy(), int(self.starts[-1]))


@dataclass(frozen=True, eq=False)
class Additive:
    design: Design
    coefficients: Array

    def __post_init__(self) -> None:
        if self.coefficients.shape != (self.design.starts[-1],):
            raise ValueError("The coefficients do not fit the terms.")

    def __call__(self, features: Array) -> Array:
        return np.asarray(self.coefficients[0] + self.by_feature(features).sum(axis=1))

    def extrapolated(self, matrix: Matrix) -> Array:
        """The part of each row's sum that lines add past the range of their data."""
        total, design = np.zeros(len(matrix.weights)), self.design
        for index, term in enumerate(design.terms):
            if term.form == "line":
                weights = matrix.weights[:, design.owners.searchsorted(index)]
                low, high = (term.points[[0, 3]] - term.points[1]) / (
                    term.points[2] - term.points[1]
                )
                total += (weights - weights.clip(low, high)) * self.coefficients[
                    design.starts[index]
                ]
        return total

    def by_feature(self, features: Array) -> Array:
        """(rows, features): what each feature adds."""
        effects = np.zeros(features.shape[::-1])
        for term, start in zip(self.design.terms, self.design.starts, strict=False):
            for place, weight in term.entries(reading_of(features[:, term.feature], term.reading)):
                effects[term.feature] += weight * self.coefficients[start + place]
        return effects.T


@kernel
def _times(columns: Array, weights: Array, coefficients: Array, out: Array) -> None:
    for row in range(len(out)):
        total = 0.0
        for entry in range(columns.shape[1]):
            total += weights[row, entry] * coefficients[columns[row, entry]]
        out[row] = total


@kernel
def _sums(columns: Array, weights: Array, per_row: Array, group: Array, out: Array) -> None:
    for row in range(len(per_row)):
        own = out[group[row]]
        for entry in range(columns.shape[1]):
            if columns[row, entry] < len(own):
                own[columns[row, entry]] += weights[row, entry] * per_row[row]


@kernel
def _quadratic(columns: Array, weights: Array, covariance: Array, out: Array) -> None:
    """x' C x for each row, over the columns that C has."""
    for row in range(len(out)):
        total = 0.0
        for a in range(columns.shape[1]):
            if columns[row, a] < len(covariance):
                own, inner = covariance[columns[row, a]], 0.0
                for b in range(a):
                    inner += weights[row, b] * own[columns[row, b]]
                total += weights[row, a] * (2 * inner + weights[row, a] * own[columns[row, a]])
        out[row] = total
