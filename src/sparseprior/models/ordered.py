"""Priors of labels in an order: those of their ranks, so that neighbours share strength."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from sparseprior.core.errors import InputError
from sparseprior.core.types import Array, Kind
from sparseprior.data import labels
from sparseprior.data.matrix import VALUE, recounted
from sparseprior.data.tally import Tally
from sparseprior.distributions.assorted import for_all
from sparseprior.distributions.batch import Batch
from sparseprior.distributions.masses import Masses, OrderedMasses
from sparseprior.models.model import Model, RowModel

if TYPE_CHECKING:
    from sparseprior.models.features.design import Term

_LEAST_MASS = 1e-15


@dataclass(frozen=True, eq=False)
class OrderedModel(Model):
    labels: Array
    on_ranks: Model
    is_stated: bool  # or else there are only two, whose order means nothing

    def __post_init__(self) -> None:
        if self.labels.ndim != 1 or len(self.labels) < 2:
            raise ValueError("An order needs two or more labels.")

    @property
    def kind(self) -> Kind:
        return "categorical"

    @property
    def block_size(self) -> int:
        return self.on_ranks.block_size

    @property
    def known_dimension(self) -> float | None:
        return self.on_ranks.known_dimension

    @property
    def checked_rows(self) -> float:
        return self.on_ranks.checked_rows

    def describe(self) -> str:
        return f"{len(self.labels):,} {'ordered ' * self.is_stated}categories"

    def admit(self, tally: Tally) -> Tally:
        ranks_of(tally, self.labels)
        return tally

    def mean(self, tally: Tally) -> Masses:
        return self._labelled(self.on_ranks.mean(ranks_of(tally, self.labels)))

    def draw(self, tally: Tally, size: int, rng: np.random.Generator) -> Masses:
        return self._labelled(self.on_ranks.draw(ranks_of(tally, self.labels), size, rng))

    def candidates(self, tally: Tally, size: int, rng: np.random.Generator) -> tuple[Masses, Array]:
        laws, weights = self.on_ranks.candidates(ranks_of(tally, self.labels), size, rng)
        return self._labelled(laws), weights

    def centres(self, size: int, rng: np.random.Generator) -> tuple[Masses, Array]:
        laws, weights = self.on_ranks.centres(size, rng)
        return self._labelled(laws), weights

    def log_likelihoods(self, tally: Tally) -> Array:
        return self.on_ranks.log_likelihoods(ranks_of(tally, self.labels))

    def with_weights(self, weights: Array) -> OrderedModel:
        return replace(self, on_ranks=self.on_ranks.with_weights(weights))

    def _labelled(self, laws: Batch) -> Masses:
        masses = laws.pmf(for_all(laws, np.arange(len(self.labels), dtype=float))).T.clip(
            min=_LEAST_MASS
        )
        return (OrderedMasses if self.is_stated else Masses)(
            self.labels, masses / masses.sum(axis=1, keepdims=True)
        )


@dataclass(frozen=True, eq=False)
class OrderedRows(OrderedModel, RowModel):
    """The same, where rows have features."""

    on_ranks: RowModel

    @property
    def sample(self) -> Array:
        return self.on_ranks.sample

    @property
    def terms(self) -> tuple[Term, ...]:
        return self.on_ranks.terms

    def adjusted(self) -> OrderedRows:
        return replace(self, on_ranks=self.on_ranks.adjusted())

    def surprise(self, tally: Tally) -> Array | None:
        return self.on_ranks.surprise(ranks_of(tally, self.labels))

    def predictor(
        self, tally: Tally, members: Array, x: Array, exposures: Array | float = 1.0
    ) -> Callable[[slice], Batch]:
        return partial(
            self._of_block, self.on_ranks.predictor(ranks_of(tally, self.labels), members, x)
        )

    def new_groups(self, count: int, rows: int, rng: np.random.Generator) -> Tally:
        return replace(self.on_ranks.new_groups(count, rows, rng), levels=self.labels)

    def doubt_in_means(self, x: Array) -> Array:
        return self.on_ranks.doubt_in_means(x)

    def _of_block(self, make: Callable[[slice], Batch], block: slice) -> Masses:
        return self._labelled(make(block))


def ranks_of(tally: Tally, order: Array) -> Tally:
    """The tally of numbers that has each label's place in the order for its value."""
    if tally.levels is None:
        return tally
    places, values = labels.Lookup(order).many(tally.levels), tally.values.copy()
    if (places < 0).any():
        (stray, *_), known = labels.plain(tally.levels[places < 0]), labels.plain(order[:12])
        raise InputError(f"{stray!r} is not among the categories {known}.")
    own = values if values.ndim == 1 else values[:, VALUE]
    own[:] = places[own.astype(np.int64)]
    return recounted(tally, own) if values.ndim == 1 else replace(tally, values=values, levels=None)
