"""What the features say of a row's latent value: its location m(x) and its scale s(x)."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sparseprior.core.types import Array
from sparseprior.data.features import MISSING, Reading, reading_of
from sparseprior.models.regression.design import Additive, Design, Matrix
from sparseprior.models.regression.trees import Trees

# Past its data, the sd of a line's slope over that slope: a trend may well bend by a half, but it
# seldom turns back.
_BENDING = 0.3


@dataclass(frozen=True, eq=False)
class Encoder:
    """A first additive fit, which turns any feature into a number: its effect."""

    first: Additive
    is_category: Array  # (features,)
    of_group: Array  # (features,)
    centres: Array  # (features,): the mean effects
    mix_strength: float  # how many of a group's rows the table's common mix is worth

    def effects(self, x: Array) -> Array:
        """(rows, features)"""
        return np.asarray(self.first.by_feature(x) - self.centres)

    def contexts(self, effects: Array, counts: Array, group: Array, groups: int) -> Array:
        """(groups, row features): each group's mean effects, shrunk to the table's (Mundlak).

        With these as features, a group's mix is not mistaken for the features' own effects.
        """
        sums = [np.bincount(group, counts * own, groups) for own in effects.T[~self.of_group]]
        rows = np.bincount(group, counts, groups) + self.mix_strength
        return np.asarray((np.reshape(sums, (len(sums), groups)) / rows).T)

    def tree_inputs(self, x: Array, effects: Array, *, of_group: bool) -> Array:
        """Numbers as they are, dates also in their cycles, and categories by their effects."""
        chosen = self.of_group if of_group else np.ones(len(self.of_group), bool)
        cycles = [reading_of(x[:, at], reading) for at, reading in self._cycles if chosen[at]]
        levels = (
            effects[:, self.of_group].sum(axis=1),
            effects[:, chosen & ~self.of_group].sum(axis=1),
        )
        sums = levels[:1] if of_group else (*levels, sum(levels))
        inputs = np.column_stack(
            [np.where(self.is_category, effects, x)[:, chosen], *cycles, *sums]
        )
        return np.where(inputs == MISSING, np.nan, inputs)

    @cached_property
    def _cycles(self) -> list[tuple[int, Reading]]:
        terms = self.first.design.terms
        return sorted({(one.feature, one.reading) for one in terms if one.reading != "itself"})


class Located(NamedTuple):
    """Rows, as the regression sees them."""

    location: Array
    scale: Array
    variance: Array  # of the location, for lying past the range of the data
    matrix: Matrix


@dataclass(frozen=True, eq=False)
class Regression:
    encoder: Encoder
    location: Additive  # of the features and the group's contexts
    group_trees: Trees | None
    row_trees: Trees | None
    log_scale: Additive  # of the features and the location
    bounds: Array  # (2, 2): the least and the greatest location, and log scale
    covariance: Array  # of the location's first coefficients
    variances: Array  # of the others; and for a level never seen, its term's
    of_new: Additive  # what a row tells of its group's level, when it is all that is known of it
    new_variance: float  # of that level, given the row, beyond that of a known group's

    def __post_init__(self) -> None:
        size, known = len(self.location.coefficients), len(self.covariance)
        if (
            self.covariance.shape != (known, known)
            or known > size
            or self.variances.shape != (size,)
        ):
            raise ValueError("The covariance does not fit the coefficients.")

    @classmethod
    def of_nothing(cls) -> Regression:
        """For rows without features."""
        zero, none = Additive(Design(()), np.zeros(1)), np.zeros(0, bool)
        encoder, known = (
            Encoder(zero, none, none, np.zeros(0), 1.0),
            (np.zeros((1, 1)), np.zeros(1)),
        )
        return cls(encoder, zero, None, None, zero, np.zeros((2, 2)), *known, zero, 0.0)

    def locate(
        self,
        x: Array,
        effects: Array,
        contexts: Array,
        group_folds: Array,
        row_folds: Array,
        new: Array | None = None,
    ) -> Located:
        matrix = self.location.design.matrix(np.hstack([x, contexts]))
        beyond = self.location.extrapolated(matrix)
        location = matrix.times(self.location.coefficients) - beyond
        for trees, folds in ((self.group_trees, group_folds), (self.row_trees, row_folds)):
            if trees is not None:
                location += trees(
                    self.encoder.tree_inputs(x, effects, of_group=trees is self.group_trees), folds
                )
        location = location.clip(*self.bounds[0])
        log_scale = self.log_scale(np.column_stack([x, location])).clip(*self.bounds[1])
        if new is not None and new.any():
            location[new] = (location[new] + self.of_new(x[new])).clip(*self.bounds[0])
        return Located(location + beyond, np.exp(log_scale), (_BENDING * beyond) ** 2, matrix)

    def variances_of_contrasts(self, features: Array) -> Array:
        """Of the mean location of each later one of (sets, rows, features), less the first's."""
        sets, size, known = *features.shape[:2], len(self.covariance)
        x = features.reshape(sets * size, -1)
        matrix = self.location.design.matrix(np.hstack([x, 0 * x[:, ~self.encoder.of_group]]))
        means = matrix.sums(np.full(len(x), 1 / size), np.arange(sets).repeat(size), sets)
        apart = means[1:] - means[0]
        variances = np.vecdot(apart[:, :known] @ self.covariance, apart[:, :known])
        return np.asarray(variances.clip(min=0) + apart**2 @ self.variances)

    def level_variances(self, matrix: Matrix) -> tuple[Array, Array, Array]:
        """Each row's variance from levels: its group's unseen ones, its known ones, and its own."""
        design = self.location.design
        of_group = np.array([False, *(term.of_group for term in design.terms)])[design.owners + 1]
        unseen = matrix.columns + 1 == design.starts[design.owners + 1]
        each = self.variances[matrix.columns]
        return (each * unseen) @ of_group, (each * ~unseen) @ of_group, each @ ~of_group
