"""Putting batches together and taking them apart, whatever their types."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparseprior.core.errors import InputError
from sparseprior.core.types import Array
from sparseprior.distributions.batch import Batch
from sparseprior.distributions.empirical import Empirical
from sparseprior.distributions.from_scipy import FromScipy
from sparseprior.distributions.histogram import Histogram
from sparseprior.distributions.masses import Masses


@dataclass(frozen=True, eq=False)
class Assorted(Batch):
    """Members of different types, which can only be compared one by one."""

    members: tuple[Batch, ...]  # each of length 1

    def __len__(self) -> int:
        return len(self.members)

    @property
    def event_shape(self) -> tuple[int, ...]:
        return self.members[0].event_shape

    def take(self, index: Array) -> Assorted:
        return Assorted(tuple(self.members[position] for position in index))

    def logpdf(self, x: Array) -> Array:
        return np.hstack([one.logpdf(x[:, [g]]) for g, one in enumerate(self.members)])


def member(batch: Batch, position: int) -> Batch:
    """One member of any batch, in its own type."""
    if isinstance(batch, Assorted):
        return batch.members[position]
    return batch if len(batch) == 1 else batch.take(np.array([position]))


def joined(batches: Sequence[Batch]) -> Batch:
    """All their members in order: in one type where they fit it, since that is compared fastest."""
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
    if isinstance(first, Masses) and all(np.array_equal(b.labels, first.labels) for b in batches):
        return Masses(first.labels, all_of("masses"))
    if isinstance(first, Histogram) and all(batch.origin == first.origin for batch in batches):
        ends = [
            np.zeros((len(b), 2), bool) if b.open_ends is None else b.open_ends for b in batches
        ]
        curves = offsets(), all_of("knots"), all_of("cumulative")
        return Histogram(*curves, all_of("steps"), first.origin, np.concatenate(ends))
    return None
