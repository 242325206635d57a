"""Putting batches together and taking them apart, whatever their types."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sparseprior.core.errors import InputError
from sparseprior.core.types import Array
from sparseprior.data import labels
from sparseprior.distributions.batch import Batch
from sparseprior.distributions.empirical import Empirical
from sparseprior.distributions.from_scipy import FromScipy
from sparseprior.distributions.histogram import Histogram
from sparseprior.distributions.masses import Masses
from sparseprior.distributions.normal import Normal


@dataclass(frozen=True, eq=False)
class Assorted(Batch):
    """Members of any types, each asked in turn."""

    members: tuple[Batch, ...]  # each of length 1

    noun = "assorted values"

    def __len__(self) -> int:
        return len(self.members)

    @property
    def event_shape(self) -> tuple[int, ...]:
        return self.members[0].event_shape

    def take(self, index: Array) -> Assorted:
        return Assorted(tuple(self.members[position] for position in index))

    def logpdf(self, x: Array) -> Array:
        return self._at(x, lambda one, at: one.logpdf(at))

    def pmf(self, x: Array) -> Array:
        return self._at(x, lambda one, at: one.pmf(at))

    def cdf(self, x: Array) -> Array:
        return self._at(x, lambda one, at: one.cdf(at))

    def ccdf(self, x: Array) -> Array:
        return self._at(x, lambda one, at: one.ccdf(at))

    def icdf(self, p: Array) -> Array:
        return self._at(p, lambda one, at: one.icdf(at))

    def mean(self) -> Array:
        return np.concatenate([one.mean() for one in self.members])

    def variance(self) -> Array:
        return np.concatenate([one.variance() for one in self.members])

    def covariance(self) -> Array:
        return np.concatenate([one.covariance() for one in self.members])

    def marginal(self, column: int | str) -> Batch:
        return join([one.marginal(column) for one in self.members])

    def sample(self, size: int, rng: np.random.Generator) -> Array:
        return np.concatenate([one.sample(size, rng) for one in self.members], axis=1)

    def _at(self, x: Array, work: Callable[[Batch, Array], Array]) -> Array:
        return np.hstack([work(one, x[:, g : g + 1]) for g, one in enumerate(self.members)])


def member(batch: Batch, position: int) -> Batch:
    """One member of any batch, in its own type."""
    if isinstance(batch, Assorted):
        return batch.members[position]
    return batch if len(batch) == 1 else batch.take(np.array([position]))


def for_all(batch: Batch, points: Array) -> Array:
    """The same points for every member: (points, members, *event_shape)."""
    return np.broadcast_to(points[:, None], (len(points), len(batch), *points.shape[1:]))


def join(batches: Sequence[Batch]) -> Batch:
    """All their members in order: in one type where they fit it, since that is the fastest."""
    shapes = {batch.event_shape for batch in batches}
    if len(shapes) > 1:
        raise InputError(f"Values of the shapes {sorted(shapes)} cannot be compared.")
    if len(batches) == 1:
        return batches[0]
    alike = _of_one_type(batches) if len(set(map(type, batches))) == 1 else None
    return alike or Assorted(tuple(member(one, g) for one in batches for g in range(len(one))))


def _of_one_type(batches: Sequence[Any]) -> Batch | None:
    def all_of(field: str) -> Array:
        return np.concatenate([getattr(batch, field) for batch in batches])

    def offsets() -> Array:
        return np.cumsum(np.concatenate([[0], *(np.diff(batch.offsets) for batch in batches)]))

    first = batches[0]
    if isinstance(first, FromScipy):
        return FromScipy(tuple(law for batch in batches for law in batch.laws))
    if isinstance(first, Empirical):
        return Empirical(offsets(), all_of("points"), all_of("masses"))
    if isinstance(first, Masses):
        alike = all(np.array_equal(batch.labels, first.labels) for batch in batches)
        return Masses(first.labels, all_of("masses")) if alike else _over_all_labels(batches)
    if isinstance(first, Normal) and all(np.array_equal(b.scales, first.scales) for b in batches):
        width = max(batch.means.shape[1] for batch in batches)
        return replace(first, means=np.vstack([batch.leading_means(width) for batch in batches]))
    if isinstance(first, Histogram) and all(batch.origin == first.origin for batch in batches):
        ends = [
            np.zeros((len(b), 2), bool) if b.open_ends is None else b.open_ends for b in batches
        ]
        curves = offsets(), all_of("knots"), all_of("cumulative")
        return Histogram(*curves, all_of("steps"), first.origin, np.concatenate(ends))
    return None


def _over_all_labels(batches: Sequence[Masses]) -> Masses:
    every = labels.union([batch.labels for batch in batches])
    parts = [np.zeros((len(batch), len(every))) for batch in batches]
    for part, batch in zip(parts, batches, strict=True):
        part[:, labels.unite(every, batch.labels)[2]] = batch.masses
    return Masses(every, np.concatenate(parts))
