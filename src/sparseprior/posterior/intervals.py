"""How far to trust each group's estimate, read off draws from its posterior."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sparseprior.core.arguments import number
from sparseprior.core.errors import InputError
from sparseprior.core.types import Array
from sparseprior.data.labels import Lookup
from sparseprior.data.tally import Tally
from sparseprior.distances.between import paired
from sparseprior.distributions.assorted import for_all
from sparseprior.distributions.batch import Batch, numbers
from sparseprior.distributions.masses import OrderedMasses
from sparseprior.distributions.ranked import Ranked
from sparseprior.models.model import Model

Column = int | str | None

HIGHEST_LEVEL = 0.999

_DECILES = np.arange(1, 10) / 10
_MOST_COLUMNS, _FEW_POINTS = 16, 4
_DRAWS_IN_A_TAIL = 5
_DRAWS_PER_GROUP_OF_A_BLOCK = 30


@dataclass(eq=False)
class Uncertainty:
    """A block of groups and `size` draws for each. Points are (points, groups) arrays."""

    model: Model
    tally: Tally
    size: int
    rng: np.random.Generator
    # Not cached properties: in Python 3.11 all threads would wait on one lock for those.
    _estimate: Batch | None = None
    _drawn: Batch | None = None

    @property
    def estimate(self) -> Batch:
        if self._estimate is None:
            self._estimate = self.model.mean(self.tally)
        return self._estimate

    def mean_interval(self, level: float, column: Column = None) -> Array:
        """(2, groups)"""
        estimate, draws = self.views(column)
        return central(draws.mean(), level, estimate.mean())

    def cdf_interval(self, x: Array, level: float, column: Column = None) -> Array:
        """(2, points, groups)"""
        estimate, draws = self.views(column)
        points = x if isinstance(estimate, OrderedMasses) else numbers(x)
        return central(draws.cdf(self._for_draws(points)), level, estimate.cdf(points))

    def icdf_interval(self, p: Array, level: float, column: Column = None) -> Array:
        """(2, points, groups)"""
        is_plain = column is None and self.model.kind in ("continuous", "count")
        if is_plain and self._drawn is None and len(p) <= _FEW_POINTS:
            estimates, drawn = self.model.quantiles(self.tally, p, self.size, self.rng)
            return central(drawn, level, estimates)
        estimate, draws = self.views(column)
        if isinstance(estimate, OrderedMasses) and isinstance(draws, OrderedMasses):
            ranks = central(draws.ranks.icdf(self._for_draws(p)), level, estimate.ranks.icdf(p))
            return np.asarray(estimate.labels[ranks])
        return central(draws.icdf(self._for_draws(p)), level, estimate.icdf(p))

    def pmf_interval(self, x: Array, level: float) -> Array:
        """(2, points, groups)"""
        if self.model.kind != "categorical":
            raise InputError("pmf_interval is for categories; for numbers, use cdf_interval.")
        draws, estimate = self.draws.pmf(self._for_draws(x)), self.estimate.pmf(x)
        ends = central(draws, level, estimate)
        # A category never seen may have all the mass that is left for such, or none.
        unseen = central(self.draws.unseen_mass(), level, self.estimate.unseen_mass())[1]
        known = Lookup(self.estimate.categories()).many(x) >= 0
        return np.where(known, ends, np.array([0 * unseen, unseen])[:, None])

    def errors(self, column: Column = None) -> Array:
        """(groups, draws): the TV from the estimate to each draw, over the estimate's deciles.

        Categories have a cell each. Vectors take the mean over their columns, or some of them.
        """
        if self.model.kind == "categorical":
            return self._errors_of_categories()
        if column is None and self.estimate.event_shape:
            return np.asarray(
                np.mean([self.errors(k) for k in some_columns(self.estimate)], axis=0)
            )
        estimate, draws = self.views(column)
        cuts = estimate.icdf(for_all(estimate, _DECILES))
        gaps = draws.cdf(self._for_draws(cuts)) - self._for_draws(estimate.cdf(cuts))
        errors: Array = np.abs(np.diff(gaps, axis=0, prepend=0, append=0)).sum(axis=0) / 2
        return errors.reshape(-1, self.size)

    def radius(self, level: float, column: Column = None) -> Array:
        return quantiles_of(self.errors(column), level)

    def _errors_of_categories(self) -> Array:
        each = self.estimate.take(np.arange(len(self.tally)).repeat(self.size))
        errors = paired(_on_ranks(each), _on_ranks(self.draws)).value
        # Where both give mass to unseen categories, they do not give it to the same ones.
        unseen = np.minimum(self.draws.unseen_mass(), each.unseen_mass())
        return np.asarray(errors + unseen).reshape(-1, self.size)

    @property
    def draws(self) -> Batch:
        if self._drawn is None:
            self._drawn = self.model.draw(self.tally, self.size, self.rng)
        return self._drawn

    def views(self, column: Column = None) -> tuple[Batch, Batch]:
        """The estimates and the draws, of one column."""
        if column is not None:
            return self.estimate.marginal(column), self.draws.marginal(column)
        if self.estimate.event_shape:
            raise InputError("These are vectors; say which column, by position or name: column=0.")
        return self.estimate, self.draws

    def _for_draws(self, points: Array) -> Array:
        if points.strides[1]:
            return points.repeat(self.size, axis=1)
        return np.broadcast_to(points[:, :1], (len(points), len(self.tally) * self.size))


def central(draws: Array, level: float, estimate: Array) -> Array:
    """The central interval of each estimate's draws, between two of them, stretched to hold it."""
    ordered = np.sort(draws.reshape(*estimate.shape, draws.size // max(estimate.size, 1) or 1))
    rank = max(int((1 - level) / 2 * (ordered.shape[-1] + 1) + 1e-9) - 1, 0)
    low, high = ordered[..., rank], ordered[..., -1 - rank]
    return np.stack([np.minimum(low, estimate), np.maximum(high, estimate)])


def quantiles_of(draws: Array, levels: ArrayLike) -> Array:
    """NumPy's "weibull" quantiles along the last axis, but by sorting, which is faster."""
    ordered, size = np.moveaxis(np.sort(draws), -1, 0), draws.shape[-1]
    places = (np.multiply(levels, size + 1) - 1).clip(0, size - 1)
    low, high = ordered[np.floor(places).astype(int)], ordered[np.ceil(places).astype(int)]
    return np.asarray(low + ((high - low).T * (places % 1)).T)


def checked_level(level: float) -> float:
    if number("level", level, 0, 1, strict=True) > HIGHEST_LEVEL:
        raise InputError(
            f"level can be at most {HIGHEST_LEVEL}, not {level}: neither the draws nor the model "
            "can resolve a rarer miss."
        )
    return float(level)


def draws_for(level: float, least: int) -> int:
    """Enough that several fall past each end of the interval."""
    return max(least, math.ceil(2 * _DRAWS_IN_A_TAIL / (1 - level) - 1e-6) - 1)


def some_columns(vectors: Batch) -> list[int]:
    """All of a few columns, or an even spread of many."""
    (columns,) = vectors.event_shape
    return list(range(0, columns, -(-columns // _MOST_COLUMNS)))


def groups_at_once(model: Model, draws: int) -> int:
    return max(model.block_size * _DRAWS_PER_GROUP_OF_A_BLOCK // draws, 1)


def _on_ranks(laws: Batch) -> Batch:
    return laws.histogram if isinstance(laws, Ranked) else laws
