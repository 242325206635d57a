"""Priors of labels in an order: those of their ranks, so that neighbours share strength."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sparseprior.core.errors import InputError
from sparseprior.core.types import Array, Kind
from sparseprior.data import labels
from sparseprior.data.matrix import VALUE, Records, recounted
from sparseprior.data.tally import Tally
from sparseprior.distributions.batch import Batch
from sparseprior.distributions.masses import Masses, OrderedMasses
from sparseprior.models.model import GroupMaker, Model, Predictor
from sparseprior.models.recoded import Recoded

_LEAST_MASS = 1e-15  # so that every label has a finite log chance


@dataclass(frozen=True, eq=False)
class OrderedModel(Recoded):
    labels: Array
    is_stated: bool  # or else there are only two, whose order means nothing

    def __post_init__(self) -> None:
        if self.labels.ndim != 1 or len(self.labels) < 2:
            raise ValueError("An order needs two or more labels.")

    @property
    def kind(self) -> Kind:
        return "categorical"

    @property
    def takes_censored(self) -> bool:
        return self.is_stated

    def describe(self) -> str:
        return f"{len(self.labels):,} {'ordered ' * self.is_stated}categories"

    def admit(self, tally: Tally) -> Tally:
        self.recoded(tally)
        return tally

    def recoded(self, tally: Tally) -> Tally:
        return ranks_of(tally, self.labels)

    def restored(self, laws: Batch) -> Masses:
        """A standard row's law is unrounded, so each label takes all that is nearest its rank."""
        cuts = np.arange(len(self.labels) - 1) + 0.5
        below = laws.cdf(np.broadcast_to(cuts[:, None], (len(cuts), len(laws))))
        masses = np.diff(below, axis=0, prepend=0, append=1).T.clip(min=_LEAST_MASS)
        masses /= masses.sum(axis=1, keepdims=True)
        return (OrderedMasses if self.is_stated else Masses)(self.labels, masses)

    def standardised(self, tally: Tally) -> tuple[Model, Tally]:
        model, rows = super().standardised(tally)
        return (self, tally) if model is self.inner and tally.values.ndim == 1 else (model, rows)

    def unlabelled(self, tally: Tally) -> tuple[Model, Tally]:
        return self.inner, self.recoded(tally)

    def predictor(self, tally: Tally, members: Array, rows: Records) -> Predictor:
        return partial(self._of_block, self.inner.predictor(self.recoded(tally), members, rows))

    def standard_errors(self, features: Array) -> Array:
        return self.inner.standard_errors(features)

    def group_maker(self, size: int, rng: np.random.Generator) -> GroupMaker:
        return partial(self._labelled, self.inner.group_maker(size, rng))

    def _labelled(self, make: GroupMaker, rows: int, rng: np.random.Generator) -> Tally:
        return replace(make(rows, rng), levels=self.labels)

    def _of_block(self, predict: Predictor, block: slice) -> Masses:
        return self.restored(predict(block))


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
