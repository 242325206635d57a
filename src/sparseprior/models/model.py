"""The protocol that every prior implements. Rules, intervals and risk are written against it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from sparseprior.core.errors import InputError
from sparseprior.core.types import Array, Kind
from sparseprior.data.matrix import FIRST
from sparseprior.data.tally import Tally
from sparseprior.distributions.batch import Batch

if TYPE_CHECKING:
    from sparseprior.models.features.design import Term


class Model(ABC):
    """A prior over distributions, which can be conditioned on a tally of rows.

    Each method takes a block of groups, any of which may have no rows. A model is a frozen
    dataclass of arrays, numbers, text and other such dataclasses, so that it can be saved.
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

    def candidates(self, tally: Tally, size: int, rng: np.random.Generator) -> tuple[Batch, Array]:
        """One group's posterior as about `size` weighted laws; exact where it is finite."""
        return self.draw(tally, size, rng), np.full(size, 1 / size)

    def centres(self, size: int, rng: np.random.Generator) -> tuple[Batch, Array]:
        """Weighted draws of the prior without the blur around each atom: what has a dimension."""
        return self.candidates(Tally.empty(), size, rng)

    def simulate(self, laws: Batch, rows: int, rng: np.random.Generator) -> Tally:
        """Rows drawn from each law, or any cheaper tally that leads to the same posteriors."""
        return laws.tally(rows, rng)

    def log_evidence(self, tally: Tally) -> Array:
        """The log density of each group's rows, in any one order; -inf where they cannot occur."""
        raise InputError(f"This prior ({self.describe()}) cannot be part of a mixture.")

    def log_likelihoods(self, tally: Tally) -> Array:
        """A fresh (groups, atoms) array for `reweight`, up to a constant in each group."""
        raise InputError(f"This prior ({self.describe()}) has no atoms to reweight.")

    def with_weights(self, weights: Array) -> "Model":
        """A copy with new weights for the atoms of `log_likelihoods`. Some may be zero."""
        raise NotImplementedError


class RowModel(Model):
    """A prior whose tallies hold more of each row than its value; see `data.matrix`."""

    @property
    @abstractmethod
    def sample(self) -> Array:
        """(rows, features): some of the training rows' features."""

    @property
    @abstractmethod
    def terms(self) -> "tuple[Term, ...]":
        """Of its additive part."""

    @abstractmethod
    def predictor(
        self, tally: Tally, members: Array, x: Array, exposures: Array | float = 1.0
    ) -> Callable[[slice], Batch]:
        """What makes the laws of any block of new rows, from each one's group and features."""

    @abstractmethod
    def new_groups(self, count: int, rows: int, rng: np.random.Generator) -> Tally:
        """Simulated groups, features and all."""

    def adjusted(self) -> "RowModel":
        """The model whose estimates put every group at the table's common mix of rows."""
        return self

    def surprise(self, tally: Tally) -> Array | None:
        """How unlike other groups with its features each is, if the model has its own measure."""
        return None

    def doubt_in_means(self, x: Array) -> Array:
        """The sd of the mean of each later one of (sets, rows, features), against the first's."""
        return np.full(len(x) - 1, np.nan)

    def checked(self, tally: Tally) -> Tally:
        """The tally, if it has this prior's features; one with no rows gets their shape."""
        width = FIRST + self.sample.shape[1]
        if len(tally.values) and tally.values.shape[1:] != (width,):
            raise InputError("This prior has features, and these rows have none.")
        return replace(tally, values=tally.values.reshape(-1, width))
