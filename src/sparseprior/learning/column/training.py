"""The groups that a column is learned from, counted in its cells."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sparseprior.core.types import Array
from sparseprior.data.tally import Tally
from sparseprior.models.column.cells import Cells

_MOST_FITTED = 1_000  # groups; more take time and hardly change a fit
FEW_ROWS = 100  # show a weak factor, and are few enough for a grid of latent points
_ROWS_OF_ONE_GROUP = 30  # past this, a group weighs little more in the pool
_GROUPS_FOR_AN_ATOM = 3.0  # well-known groups that it takes to place one atom


def row_weights(rows: Array) -> Array:
    """What a row of each group weighs in the pool. The total is Kish's (Σ w)² / Σ w²."""
    weights = 1 / (_ROWS_OF_ONE_GROUP + rows)
    scaled: Array = weights * (rows @ weights) / (rows @ weights**2)
    return scaled


@dataclass(frozen=True, eq=False)
class Training:
    tally: Tally
    cells: Cells
    smooth: Callable[[Array], Array]  # the pool's masses, from its counts in each cell
    counts: Array  # (groups, cells)
    few: Array  # the same, of a few rows of each group
    preference: Array  # (groups,): for those that can show a shape, and otherwise at random
    positions: Array  # (groups,): in the table

    @classmethod
    def of(
        cls,
        tally: Tally,
        cells: Cells,
        smooth: Callable[[Array], Array],
        rng: np.random.Generator,
        few_rows: int = FEW_ROWS,
    ) -> Training:
        both = tally, tally.split(few_rows, rng)[0]
        counts, few = (cells.counts(each).dense(len(cells)) for each in both)
        preference = np.minimum(tally.rows / _ROWS_OF_ONE_GROUP, 1) + rng.random(len(tally))
        return cls(tally, cells, smooth, counts, few, preference, np.arange(len(tally)))

    def take(self, index: Array) -> Training:
        names = ("counts", "few", "preference", "positions")
        parts = {name: getattr(self, name)[index] for name in names}
        return replace(self, tally=self.tally.take(index), **parts)

    def by_groups(self) -> Training:
        """With a pool in which each group is one row, as it is when groups hardly overlap."""
        pool = self.smooth((1 / self.tally.rows) @ self.counts)
        return replace(self, smooth=lambda _: pool)

    @cached_property
    def loads(self) -> Array:
        """(groups,): the weight of each in the pool, in effective rows."""
        return np.asarray(row_weights(self.tally.rows) * self.tally.rows)

    @property
    def collision(self) -> float:
        """The least chance that two draws are one atom, given so few groups, each partly known."""
        known = np.sum(self.tally.rows / (_ROWS_OF_ONE_GROUP + self.tally.rows))
        return min(_GROUPS_FOR_AN_ATOM / float(known), 1.0)

    @cached_property
    def pool(self) -> Array:
        return self.smooth(row_weights(self.tally.rows) @ self.counts)

    @cached_property
    def preferred(self) -> Array:
        """As many groups as a fit needs."""
        return np.argsort(-self.preference)[:_MOST_FITTED]
