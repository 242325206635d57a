"""What exact priors over a fixed set of categories have in common."""

from abc import abstractmethod
from functools import cached_property

import numpy as np

from sparseprior.core.errors import InputError
from sparseprior.core.types import Array, Kind
from sparseprior.data.labels import Lookup, plain
from sparseprior.data.tally import Tally
from sparseprior.models.model import Model

_NUMBERS_AT_ONCE = 4_000_000


class Labelled(Model):
    @property
    @abstractmethod
    def labels(self) -> Array: ...

    @property
    def kind(self) -> Kind:
        return "categorical"

    @property
    def block_size(self) -> int:
        return min(super().block_size, _NUMBERS_AT_ONCE // len(self.labels) + 1)

    def admit(self, tally: Tally) -> Tally:
        strays = tally.values[self.cells(tally) < 0].astype(np.int64)
        if len(strays) and tally.levels is not None:
            first, last = plain(self.labels[[0, -1]])
            raise InputError(
                f"The value {plain(tally.levels[strays[:1]])[0]!r} is impossible under this "
                f"prior, whose categories run from {first!r} to {last!r}."
            )
        return tally

    def cells(self, tally: Tally) -> Array:
        """The position of each entry among `labels`, or -1."""
        if tally.levels is None:
            return np.zeros(0, np.int64)
        cells: Array = self._lookup.many(tally.levels)[tally.values.astype(np.int64)]
        return cells

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup(self.labels)


def dense_counts(tally: Tally, cells: Array, width: int) -> Array:
    """(groups, width), without the entries whose cell is -1."""
    places = tally.group * width + np.maximum(cells, 0)
    totals = np.bincount(places, tally.counts * (cells >= 0), len(tally) * width)
    return totals.reshape(len(tally), width)


def log_inside(tally: Tally, cells: Array) -> Array:
    """For each group, 0 if all its entries have a cell, and otherwise -inf."""
    return np.where(np.bincount(tally.group[cells < 0], minlength=len(tally)), -np.inf, 0.0)
