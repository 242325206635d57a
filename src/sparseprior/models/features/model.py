"""What the priors share that add a group's own effect to a regression on its rows' features."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self, TypeVar

import numpy as np

from sparseprior.core.threads import blocks, in_parallel
from sparseprior.core.types import Array
from sparseprior.data.matrix import FIRST, KEY, folds_of, matrix_of
from sparseprior.data.tally import Tally
from sparseprior.models.features.design import Term
from sparseprior.models.features.mixes import STRATA, Mix
from sparseprior.models.features.regression import Located, Regression
from sparseprior.models.features.trees import FOLDS
from sparseprior.models.model import RowModel

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Population:
    """What the prior keeps of the table's features."""

    sample: Array  # (rows, features), at random
    typical: Array  # (STRATA, features): a row for each stratum of the common mix of row features
    common: Mix  # its locations are offsets from those rows'
    overall: Mix  # of all rows, for a group of which nothing is known

    def __post_init__(self) -> None:
        shapes = self.common.rows.shape, self.overall.rows.shape, (1, len(self.typical))
        if set(shapes) != {(1, STRATA)} or not len(self.sample):
            raise ValueError("The parts of a population do not fit together.")


@dataclass(frozen=True, eq=False, kw_only=True)
class RegressionModel(RowModel):
    regression: Regression
    population: Population
    most_rows: float  # of a group that it was learned from
    at_common_mix: bool = False

    @property
    def block_size(self) -> int:
        return 256

    @property
    def checked_rows(self) -> float:
        return self.most_rows

    @property
    def sample(self) -> Array:
        return self.population.sample

    @property
    def terms(self) -> tuple[Term, ...]:
        return self.regression.encoder.first.design.terms

    @abstractmethod
    def unpooled(self) -> Self:
        """The model in which other groups tell nothing of a group's level."""

    @abstractmethod
    def log_chances(self, shown: Tally, hidden: Tally) -> Array:
        """Of each hidden entry, given its group's shown rows."""

    @abstractmethod
    def slopes(self, x: Array) -> Array:
        """How fast the mean of each row of a new group grows with its location."""

    @abstractmethod
    def replicates(
        self,
        tally: Tally,
        members: Array,
        x: Array,
        exposures: Array,
        size: int,
        rng: np.random.Generator,
    ) -> Array:
        """(size, rows) values of new rows. Each set shares a draw of each group's true law."""

    @abstractmethod
    def exposures_and_sides(self, details: Array) -> tuple[Array, Array]:
        """What the details of rows stand for."""

    def adjusted(self) -> Self:
        return replace(self, at_common_mix=True)

    def doubt_in_means(self, x: Array) -> Array:
        regression, rows = self.regression, x.reshape(-1, x.shape[2])
        contexts = 0 * rows[:, ~regression.encoder.of_group]
        matrix = regression.location.design.matrix(np.hstack([rows, contexts]))
        means = matrix.sums(
            np.full(len(rows), 1 / x.shape[1]), np.arange(len(x)).repeat(x.shape[1]), len(x)
        )
        apart, known = means[1:] - means[0], len(regression.covariance)
        variances = np.vecdot(apart[:, :known] @ regression.covariance, apart[:, :known])
        variances += apart**2 @ regression.variances
        return np.asarray(
            np.sqrt(variances.clip(min=0)) * self.slopes(rows).reshape(len(x), -1).mean(axis=1)[1:]
        )

    def locate(
        self, rows: Array, counts: Array, group: Array, groups: int
    ) -> tuple[Located, Array]:
        """A group's own rows, each by trees that never saw it; and the groups' contexts."""
        encoder, x = self.regression.encoder, rows[:, FIRST:]
        effects = encoder.effects(x)
        contexts = encoder.contexts(effects, counts, group, groups)
        folds = (folds_of(rows[:, KEY], FOLDS, by_group=by_group) for by_group in (True, False))
        return self.regression.locate(x, effects, contexts[group], *folds), contexts

    def _new_rows(
        self, count: int, rows: int, rng: np.random.Generator
    ) -> tuple[Array, Array, Located]:
        """The group of each, and the rows themselves, yet without values."""
        group = np.arange(count).repeat(rows)
        x, of_groups = (
            self.sample[rng.integers(len(self.sample), size=size)] for size in (len(group), count)
        )
        x = np.where(self.regression.encoder.of_group, of_groups[group], x)
        made = matrix_of(rng.integers(2**40, size=count).astype(float)[group], np.zeros(len(x)), x)
        return group, made, self.locate(made, np.ones(len(x)), group, count)[0]

    def _by_blocks(
        self, work: Callable[[Tally, Array, Array], Result], tally: Tally, members: Array
    ) -> list[Result]:
        """`work` on each block of groups, with their new rows and the group of each."""
        order = np.argsort(members, kind="stable")

        def run(block: slice) -> Result:
            rows = order[slice(*members.searchsorted([block.start, block.stop], sorter=order))]
            return work(tally.take(block), rows, members[rows] - block.start)

        return in_parallel(run, blocks(len(tally), min(self.block_size, -(-len(tally) // 2))))
