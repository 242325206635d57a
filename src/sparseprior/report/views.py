"""Distributions at a resolution fit for the eye: the masses of a few bins or categories."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from sparseprior.core.errors import InputError
from sparseprior.core.types import Array
from sparseprior.data import labels
from sparseprior.distributions.assorted import for_all
from sparseprior.distributions.batch import Batch
from sparseprior.distributions.ranked import Ranked
from sparseprior.learning.rounding import find_step
from sparseprior.posterior.intervals import Column, Uncertainty, quantiles_of

MOST_CATEGORIES = 24

# Irregular, so that only rounding puts their quantiles on a lattice.
_PROBES = np.sort(np.random.default_rng(0).uniform(0.002, 0.998, 96))
_REACH = np.array([0.004, 0.08, 0.85, 0.98])
_MOST_CONSULTED = 500
_MOST_MASSES = 2_000_000


@dataclass(frozen=True, eq=False)
class Bins:
    """Equal bins, each a whole number of steps wide, so that rounding leaves no stripes."""

    start: Array  # (1,) if shared, or else one for each member
    width: Array
    size: int
    step: float
    column: Column = None
    has_zero: bool = False  # whether the mass at zero comes before that of the bins

    @classmethod
    def over(cls, low: Array, high: Array, size: int, laws: Batch, column: Column) -> Bins:
        """At most `size` bins from each `low` to its `high`, on the lattice of `laws`."""
        few = _some(_column(laws, column), 4)
        step, origin = find_step(few.icdf(for_all(few, _PROBES)).ravel())
        if not step:
            width = np.where(high > low, high - low, np.abs(low) + 1) / (size - 1)
            return cls(low - width / 2, width, size, 0.0, column)
        first = np.rint((low - origin) / step)
        values = np.rint((high - origin) / step) - first + 1
        steps = np.ceil(values / size)
        used = int(np.ceil(values / steps).max())
        return cls(origin + step * (first - 0.5), step * steps, used, step, column)

    @classmethod
    def around(cls, laws: Batch, size: int, column: Column = None) -> Bins:
        """Shared bins that hold nearly all of a typical member, and the bulk of the rest."""
        some = _some(_column(laws, column), _MOST_CONSULTED)
        quantiles = some.icdf(for_all(some, _REACH))
        far_low, far_high = np.quantile(quantiles[[0, -1]], 0.5, axis=1, method="nearest")
        low = np.minimum(np.quantile(quantiles[1], [0.005], method="lower"), far_low)
        high = np.maximum(np.quantile(quantiles[2], [0.995], method="higher"), far_high)
        return cls.over(low, high, size, laws, column)

    @property
    def edges(self) -> Array:
        """(size + 1, 1 or members)"""
        return self.start + self.width * np.arange(self.size + 1)[:, None]

    @property
    def is_discrete(self) -> bool:
        """Whether each bin holds a single value."""
        return bool((self.width == self.step).all())

    def beside_zero(self) -> Bins:
        return replace(self, start=np.maximum(self.start, self.step / 2), has_zero=True)

    def take(self, block: slice) -> Bins:
        if len(self.start) == 1:
            return self
        return replace(self, start=self.start[block], width=self.width[block])

    def masses(self, laws: Batch) -> Array:
        """(size, members), where the members may be several draws for each set of bins."""
        cuts = self.edges.repeat(len(laws) // len(self.start), axis=1)
        masses = np.diff(_column(laws, self.column).cdf(cuts), axis=0).clip(min=0)
        return np.vstack([laws.pmf(0 * cuts[:1]), masses]) if self.has_zero else masses


@dataclass(frozen=True, eq=False)
class Bars:
    """Some categories."""

    labels: Array  # (size,) if shared, or else (size, members)

    @classmethod
    def commonest(cls, laws: Batch, size: int = MOST_CATEGORIES) -> Bars:
        """All in their own order if they fit, or else the commonest first."""
        every = cls(laws.categories())
        if len(every.labels) <= size:
            return every
        totals = every.masses(_some(laws, _MOST_MASSES // len(every.labels) + 1)).sum(axis=1)
        return cls(every.labels[np.argsort(-totals, kind="stable")[:size]])

    @property
    def names(self) -> list[str]:
        return names_of(self.labels)

    def take(self, block: slice) -> Bars:
        return self if self.labels.ndim == 1 else Bars(self.labels[:, block])

    def masses(self, laws: Batch) -> Array:
        if self.labels.ndim == 1:
            return laws.pmf(for_all(laws, self.labels))
        return laws.pmf(self.labels.repeat(len(laws) // self.labels.shape[1], axis=1))


View = Bins | Bars


def has_labels(laws: Batch) -> bool:
    """Whether the values are names rather than amounts."""
    try:
        return isinstance(laws, Ranked) or laws.categories().dtype.kind not in "iuf"
    except InputError:
        return False


def ends(laws: Batch, column: Column, tail: float) -> Array:
    """(2, members): the quantiles that leave out `tail` on each side."""
    return _column(laws, column).icdf(for_all(laws, np.array([tail, 1 - tail])))


def names_of(some: Array) -> list[str]:
    """Labels as a person would write them."""
    parts = (label if isinstance(label, tuple) else (label,) for label in labels.plain(some))
    return [", ".join(map(str, part)) for part in parts]


def band_of(view: View, block: Uncertainty, level: float) -> Array:
    """(2, size, groups): the central interval for each true mass."""
    drawn = view.masses(block.draws).reshape(-1, len(block.tally), block.size)
    return quantiles_of(drawn, [(1 - level) / 2, (1 + level) / 2])


def _some(laws: Batch, most: int) -> Batch:
    return laws.take(np.linspace(0, len(laws) - 1, min(len(laws), most)).astype(np.int64))


def _column(laws: Batch, column: Column) -> Batch:
    return laws if column is None else laws.marginal(column)
