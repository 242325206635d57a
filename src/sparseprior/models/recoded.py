"""A prior that is another one's, for rows that are written differently."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sparseprior.core.types import Array
from sparseprior.data.tally import Tally
from sparseprior.distributions.batch import Batch
from sparseprior.models.model import Model


@dataclass(frozen=True, eq=False)
class Recoded(Model):
    inner: Model

    @abstractmethod
    def recoded(self, tally: Tally) -> Tally:
        """As the inner prior takes them."""

    def restored(self, laws: Batch) -> Batch:
        """The inner prior's laws, in the terms of these rows."""
        return laws

    @property
    def block_size(self) -> int:
        return self.inner.block_size

    @property
    def known_dimension(self) -> float | None:
        return self.inner.known_dimension

    @property
    def checked_rows(self) -> float:
        return self.inner.checked_rows

    @property
    def takes_censored(self) -> bool:
        return self.inner.takes_censored

    @property
    def sample(self) -> Array:
        return self.inner.sample

    @property
    def is_adjusted(self) -> bool:
        return self.inner.is_adjusted

    def levels_in_use(self, feature: int) -> Array:
        return self.inner.levels_in_use(feature)

    def mean(self, tally: Tally) -> Batch:
        return self.restored(self.inner.mean(self.recoded(tally)))

    def draw(self, tally: Tally, size: int, rng: np.random.Generator) -> Batch:
        return self.restored(self.inner.draw(self.recoded(tally), size, rng))

    def candidates(self, tally: Tally, size: int, rng: np.random.Generator) -> tuple[Batch, Array]:
        laws, weights = self.inner.candidates(self.recoded(tally), size, rng)
        return self.restored(laws), weights

    def centres(self, size: int, rng: np.random.Generator) -> tuple[Batch, Array]:
        laws, weights = self.inner.centres(size, rng)
        return self.restored(laws), weights

    def standardised(self, tally: Tally) -> tuple[Model, Tally]:
        return self.inner.standardised(self.recoded(tally))

    def log_likelihoods(self, tally: Tally) -> Array:
        return self.inner.log_likelihoods(self.recoded(tally))

    def with_weights(self, weights: Array) -> Self:
        return replace(self, inner=self.inner.with_weights(weights))

    def adjusted(self) -> Self:
        inner = self.inner.adjusted()
        return self if inner is self.inner else replace(self, inner=inner)

    def unpooled(self) -> Self:
        return replace(self, inner=self.inner.unpooled())
