"""A batch whose members are of different types."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sparseprior.core.types import Array
from sparseprior.distributions.batch import Batch


@dataclass(frozen=True, eq=False)
class Assorted(Batch):
    """It exists to be compared, member by member."""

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
