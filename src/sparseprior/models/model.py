"""The protocol that every prior implements. Rules, intervals and risk are written against it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from sparseprior.core.errors import InputError
from sparseprior.core.types import Array, Kind
from sparseprior.data.matrix import Records
from sparseprior.data.tally import Tally
from sparseprior.distributions.batch import Batch

Predictor = Callable[[slice], Batch]  # the laws of a block of new rows
GroupMaker = Callable[[int, np.random.Generator], Tally]  # simulated groups of so many rows

_MOST_KEPT = 20_000  # groups whose estimates are made once for all blocks: some 100 MB


class Model(ABC):
    """A prior over distributions, which can be conditioned on a tally of rows.

    Each method takes a block of groups, any of which may have no rows. A model is a frozen
    dataclass of arrays, numbers, text and other such dataclasses, so that it can be saved.
    A tally holds `Records` if its rows are censored, or have an exposure or features in use.
    """

    @property
    @abstractmethod
    def kind(self) -> Kind: ...

    @property
    def block_size(self) -> int:
        """How many groups to condition at once."""
        return 512

    @property
    def known_dimension(self) -> float | None:
        """The sparse dimension, where it follows from how the prior is built."""
        return None

    @property
    def checked_rows(self) -> float:
        """The largest group size at which the prior was tried on held-out groups, if learned."""
        return np.inf

    @property
    def takes_censored(self) -> bool:
        return False

    @property
    def sample(self) -> Array:
        """(rows, features): those of some training rows. It has no column if none is in use."""
        return np.zeros((1, 0))

    @property
    def is_adjusted(self) -> bool:
        return False

    def levels_in_use(self, feature: int) -> Array:
        """The hashes of those levels of a feature that have an effect."""
        return np.zeros(0)

    @abstractmethod
    def describe(self) -> str:
        """A few words for the prior's repr."""

    def admit(self, tally: Tally) -> Tally:
        """Refuse rows that cannot occur, and return what a posterior should keep of the rest."""
        return tally

    @abstractmethod
    def mean(self, tally: Tally) -> Batch:
        """Each group's posterior mean distribution."""

    @abstractmethod
    def draw(self, tally: Tally, size: int, rng: np.random.Generator) -> Batch:
        """`size` draws from each group's posterior; member g * size + i is group g's ith."""

    def quantiles(
        self, tally: Tally, p: Array, size: int, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Those of `mean` and `draw`, at (points, groups) levels. A model may have a short cut."""
        return self.mean(tally).icdf(p), self.draw(tally, size, rng).icdf(p.repeat(size, axis=1))

    def predictor(self, tally: Tally, members: Array, rows: Records) -> Predictor:
        """For new rows, of these `members` of the tally. Their values are not read."""
        return _Estimates(self, tally, members)

    def adjusted(self) -> Model:
        """The model whose estimates put every group at the table's common mix of rows."""
        return self

    def standardised(self, tally: Tally) -> tuple[Model, Tally]:
        """The prior of a group's standard row, and what these rows amount to in its terms."""
        return self, tally

    def unlabelled(self, tally: Tally) -> tuple[Model, Tally]:
        """The same prior and rows in numbers, if the labels have an order."""
        return self, tally

    def unpooled(self) -> Model:
        """A rival for the backtest, in which other groups tell nothing of a group's level."""
        raise NotImplementedError

    def standard_errors(self, features: Array) -> Array:
        """Of the mean value of each later one of (sets, rows, features), less the first set's."""
        return np.full(len(features) - 1, np.nan)

    def candidates(self, tally: Tally, size: int, rng: np.random.Generator) -> tuple[Batch, Array]:
        """One group's posterior as about `size` weighted laws; exact where it is finite."""
        return self.draw(tally, size, rng), np.full(size, 1 / size)

    def centres(self, size: int, rng: np.random.Generator) -> tuple[Batch, Array]:
        """Weighted draws of the prior without the blur around each atom: what has a dimension."""
        return self.candidates(Tally.empty(), size, rng)

    def true_laws(self, size: int, rng: np.random.Generator) -> Batch:
        """Of `size` new groups, each drawn given a first row of its own.

        That is still a draw from the prior, and it lets a learned one place narrow groups.
        """
        return self.draw(self.admit(self.mean(Tally.empty(size)).tally(1, rng)), 1, rng)

    def group_maker(self, size: int, rng: np.random.Generator) -> GroupMaker:
        """Of `size` new groups, whose rows have the form of the table's."""
        return partial(self.simulate, self.true_laws(size, rng))

    def simulate(self, laws: Batch, rows: int, rng: np.random.Generator) -> Tally:
        """Rows drawn from each law, or any cheaper tally that leads to the same posteriors."""
        return laws.tally(rows, rng)

    def log_evidence(self, tally: Tally) -> Array:
        """The log density of each group's rows, in any one order; -inf where they cannot occur."""
        raise InputError(f"This prior ({self.describe()}) cannot be part of a mixture.")

    def log_likelihoods(self, tally: Tally) -> Array:
        """A fresh (groups, atoms) array for `reweight`, up to a constant in each group."""
        raise InputError(f"This prior ({self.describe()}) has no atoms to reweight.")

    def with_weights(self, weights: Array) -> Model:
        """A copy with new weights for the atoms of `log_likelihoods`. Some may be zero."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class _Estimates:
    """Each new row gets its group's estimate."""

    model: Model
    tally: Tally
    members: Array

    def __call__(self, block: slice) -> Batch:
        if len(self.tally) <= _MOST_KEPT:
            return self._of_all.take(self.members[block])
        used, members = np.unique(self.members[block], return_inverse=True)
        return self.model.mean(self.tally.take(used)).take(members)

    @cached_property
    def _of_all(self) -> Batch:
        return self.model.mean(self.tally)
