"""The prior of many categories, given group features."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sparseprior.core.types import Array, Kind
from sparseprior.data.matrix import Records, values_only
from sparseprior.data.tally import Tally
from sparseprior.distributions.ranked import Ranked
from sparseprior.models.column.categories import CategoricalModel, ranked
from sparseprior.models.model import GroupMaker, Model, Predictor
from sparseprior.models.regression.design import Design
from sparseprior.models.regression.model import with_features

_LEAST_PSEUDO_COUNT = 0.003  # less would not change a weight, and costs as much time as a row


@dataclass(frozen=True, eq=False)
class ManyCategories(Model):
    """A group's features weigh the atoms as so many rows would: rows like those of its kind."""

    plain: CategoricalModel
    design: Design
    coefficients: Array  # (design's width, cells): the pseudo-rows are linear in the terms
    most_pseudo_rows: float  # in all cells together
    examples: Array  # (groups, features)

    def __post_init__(self) -> None:
        if self.coefficients.shape != (
            self.design.starts[-1],
            len(self.plain.on_ranks.families.cells),
        ):
            raise ValueError("The coefficients do not fit the terms and the cells.")

    @property
    def kind(self) -> Kind:
        return "categorical"

    @property
    def known_dimension(self) -> float | None:
        return self.plain.known_dimension

    @property
    def checked_rows(self) -> float:
        return self.plain.checked_rows

    @property
    def sample(self) -> Array:
        return self.examples

    def levels_in_use(self, feature: int) -> Array:
        return self.design.points_of(feature)

    def describe(self) -> str:
        return self.plain.describe()

    def admit(self, tally: Tally) -> Tally:
        return self.plain.admit(tally)

    def mean(self, tally: Tally) -> Ranked:
        return self._mean(values_only(tally), self._of_groups(tally))

    def draw(self, tally: Tally, size: int, rng: np.random.Generator) -> Ranked:
        return self._draw(values_only(tally), self._of_groups(tally), size, rng)

    def centres(self, size: int, rng: np.random.Generator) -> tuple[Ranked, Array]:
        return self.plain.centres(size, rng)

    def log_likelihoods(self, tally: Tally) -> Array:
        return self.plain.log_likelihoods(values_only(tally))

    def with_weights(self, weights: Array) -> ManyCategories:
        return replace(self, plain=self.plain.with_weights(weights))

    def predictor(self, tally: Tally, members: Array, rows: Records) -> Predictor:
        return partial(self._of_rows, values_only(tally), members, rows.features)

    def group_maker(self, size: int, rng: np.random.Generator) -> GroupMaker:
        x = rng.choice(self.examples, size)
        return partial(_new_groups, self._draw(Tally.empty(size), self._pseudo_rows(x), 1, rng), x)

    def _of_rows(self, tally: Tally, members: Array, x: Array, block: slice) -> Ranked:
        kinds, member = np.unique(
            np.column_stack([members[block], x[block]]), axis=0, return_inverse=True
        )
        groups = tally.take(kinds[:, 0].astype(np.int64))
        return self._mean(groups, self._pseudo_rows(kinds[:, 1:])).take(member)

    def _mean(self, tally: Tally, pseudo_rows: Tally) -> Ranked:
        (ranks, new), engine = ranked(tally, self.plain.ranking), self.plain.on_ranks
        laws = engine.mean_given(engine.families.observe(ranks), pseudo_rows)
        return Ranked(laws, self.plain.ranking, new)

    def _draw(
        self, tally: Tally, pseudo_rows: Tally, size: int, rng: np.random.Generator
    ) -> Ranked:
        (ranks, new), engine = ranked(tally, self.plain.ranking), self.plain.on_ranks
        laws = engine.draw_given(engine.families.observe(ranks), size, rng, pseudo_rows)
        return Ranked(laws, self.plain.ranking, new)

    def _of_groups(self, tally: Tally) -> Tally:
        """The pseudo-rows of each group that has rows to tell its features."""
        if tally.values.ndim == 1:
            return Tally.empty(len(tally))
        known, x = tally.rows > 0, np.zeros((len(tally), self.examples.shape[1]))
        features = Records.of(with_features(tally, x.shape[1])).features
        x[known] = np.maximum.reduceat(features, tally.offsets[:-1][known])
        rows = self._pseudo_rows(x)
        return rows.with_counts(rows.counts * known[rows.group])

    def _pseudo_rows(self, x: Array) -> Tally:
        matrix, edges = self.design.matrix(x), self.plain.on_ranks.families.cells.edges
        counts = np.einsum("ge,gec->gc", matrix.weights, self.coefficients[matrix.columns])
        counts = counts.clip(min=0)
        counts /= np.maximum(counts.sum(axis=1, keepdims=True) / self.most_pseudo_rows, 1)
        group, cell = np.nonzero(counts > _LEAST_PSEUDO_COUNT)
        return Tally.of(group, edges[cell] + 0.5, counts[group, cell], len(x))


def _new_groups(laws: Ranked, x: Array, rows: int, rng: np.random.Generator) -> Tally:
    drawn = laws.tally(rows, rng)
    return replace(drawn, values=Records.new(drawn.values, x[drawn.group]).matrix)
