"""The prior of many categories, given group features."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sparseprior.core.types import Array, Kind
from sparseprior.data.matrix import FIRST, matrix_of, values_only
from sparseprior.data.tally import Tally
from sparseprior.distributions.batch import Batch
from sparseprior.distributions.ranked import Ranked
from sparseprior.models.column.categories import CategoricalModel, ranked
from sparseprior.models.features.design import Design, Term
from sparseprior.models.model import RowModel

_LEAST_HINT = 0.003  # rows


@dataclass(frozen=True, eq=False)
class ManyCategories(RowModel):
    """A group's features weigh the atoms as so many rows would: rows like those of its kind."""

    plain: CategoricalModel
    design: Design
    coefficients: Array  # (design's width, cells): the hints are linear in the terms
    most_hints: float  # in all cells together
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
    def known_dimension(self) -> float:
        return self.plain.known_dimension

    @property
    def checked_rows(self) -> float:
        return self.plain.checked_rows

    @property
    def sample(self) -> Array:
        return self.examples

    @property
    def terms(self) -> tuple[Term, ...]:
        return self.design.terms

    def describe(self) -> str:
        return self.plain.describe()

    def admit(self, tally: Tally) -> Tally:
        self.plain.admit(self.checked(tally))
        return tally

    def mean(self, tally: Tally) -> Ranked:
        return self._mean(values_only(tally), *self._of_groups(tally))

    def draw(self, tally: Tally, size: int, rng: np.random.Generator) -> Ranked:
        (ranks, new), hints = (
            ranked(values_only(tally), self.plain.ranking),
            self._hints(*self._of_groups(tally)),
        )
        return Ranked(self.plain.on_ranks.draw(ranks, size, rng, hints), self.plain.ranking, new)

    def centres(self, size: int, rng: np.random.Generator) -> tuple[Ranked, Array]:
        return self.plain.centres(size, rng)

    def predictor(
        self, tally: Tally, members: Array, x: Array, exposures: Array | float = 1.0
    ) -> Callable[[slice], Batch]:
        return partial(self._of_rows, values_only(tally), members, x)

    def new_groups(self, count: int, rows: int, rng: np.random.Generator) -> Tally:
        x = self.examples[rng.integers(len(self.examples), size=count)]
        plain, ranking = self.plain, self.plain.ranking
        laws = plain.on_ranks.draw(Tally.empty(count), 1, rng, self._hints(x, np.ones(count, bool)))
        drawn = Ranked(laws, ranking, ranking.known[:0]).tally(rows, rng)
        return replace(
            drawn, values=matrix_of(np.zeros(len(drawn.values)), drawn.values, x[drawn.group])
        )

    def _of_rows(self, tally: Tally, members: Array, x: Array, block: slice) -> Ranked:
        kinds, member = np.unique(
            np.column_stack([members[block], x[block]]), axis=0, return_inverse=True
        )
        groups = tally.take(kinds[:, 0].astype(np.int64))
        return self._mean(groups, kinds[:, 1:], np.ones(len(kinds), bool)).take(member)

    def _mean(self, tally: Tally, x: Array, known: Array) -> Ranked:
        ranks, new = ranked(tally, self.plain.ranking)
        return Ranked(
            self.plain.on_ranks.mean(ranks, self._hints(x, known)), self.plain.ranking, new
        )

    def _of_groups(self, tally: Tally) -> tuple[Array, Array]:
        """Each group's features, and whether it has any rows to tell them."""
        known, x = tally.rows > 0, np.zeros((len(tally), self.examples.shape[1]))
        x[known] = np.maximum.reduceat(
            self.checked(tally).values[:, FIRST:], tally.offsets[:-1][known]
        )
        return x, known

    def _hints(self, x: Array, known: Array) -> Tally:
        matrix = self.design.matrix(x)
        hints = np.einsum("ge,gec->gc", matrix.weights, self.coefficients[matrix.columns]).clip(
            min=0
        )
        hints *= (known / np.maximum(hints.sum(axis=1) / self.most_hints, 1))[:, None]
        group, cell = np.nonzero(hints > _LEAST_HINT)
        return Tally.of(
            group, self.plain.on_ranks.families.cells.edges[cell] + 0.5, hints[group, cell], len(x)
        )
