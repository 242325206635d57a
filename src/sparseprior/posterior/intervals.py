"""How far to trust each group's estimate, read off draws from its posterior."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from sparseprior.core.errors import InputError
from sparseprior.core.types import Array
from sparseprior.data.tally import Tally
from sparseprior.distances.between import paired
from sparseprior.distributions.batch import Batch, numbers
from sparseprior.distributions.histogram import Histogram
from sparseprior.distributions.ranked import Ranked
from sparseprior.models.model import Model

Column = int | str | None

_DECILES = np.arange(1, 10)[:, None] / 10
_AROUND_A_QUANTILE = 0.02 * np.sinh(np.linspace(-6.2, 6.2, 21))[:, None]  # in normal scores
_MOST_COLUMNS = 16
_PIECES_WORTH_ALL_DRAWS, _LEAST_DRAWS = 32, 16


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """A block of groups and `size` draws for each. Points are (points, groups) arrays."""

    model: Model
    tally: Tally
    size: int
    rng: np.random.Generator

    @cached_property
    def estimate(self) -> Batch:
        return self.model.mean(self.tally)

    def cdf_interval(self, x: Array, level: float, column: Column = None) -> Array:
        """(2, points, groups)"""
        points = numbers(x)
        order = points.argsort(axis=0)
        ascending = np.take_along_axis(points, order, axis=0)
        centre = self._view(self.estimate, column).cdf(ascending)
        ends = _central(self._cdfs(np.nan_to_num(ascending, nan=np.inf), column), level, centre)
        return np.take_along_axis(ends, order.argsort(axis=0)[None], axis=1)

    def icdf_interval(self, p: Array, level: float, column: Column = None) -> Array:
        """(2, points, groups). A quantile is at most x exactly when the cdf at x reaches p."""
        estimate, ends = self._view(self.estimate, column), np.empty((2, *p.shape))
        for index, wanted in enumerate(p):
            cuts = estimate.icdf(ndtr(ndtri(wanted.clip(1e-9, 1 - 1e-9)) + _AROUND_A_QUANTILE))
            centre = estimate.cdf(cuts)
            low, high = _central(self._cdfs(cuts, column), level, centre)
            reached = [np.minimum(_crossing(high, centre, wanted), wanted)]
            reached.append(np.maximum(_crossing(low, centre, wanted), wanted))
            ends[:, index] = estimate.icdf(np.array(reached))
        return ends

    def pmf_interval(self, x: Array, level: float) -> Array:
        """(2, points, groups)"""
        if self.model.kind != "categorical":
            raise InputError("pmf_interval is for categories; for numbers, use cdf_interval.")
        draws = self.model.draw_pmfs(self.tally, x, self.size, self.rng)
        return _central(draws, level, self.estimate.pmf(x))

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
        estimate = self._view(self.estimate, column)
        cuts = estimate.icdf(np.broadcast_to(_DECILES, (len(_DECILES), len(self.tally))))
        gaps = self._cdfs(cuts, column) - estimate.cdf(cuts)[:, :, None]
        errors: Array = np.abs(np.diff(gaps, axis=0, prepend=0, append=0)).sum(axis=0) / 2
        return errors

    def radius(self, level: float, column: Column = None) -> Array:
        return np.asarray(np.quantile(self.errors(column), level, axis=1, method="weibull"))

    def _errors_of_categories(self) -> Array:
        estimate, size = _on_ranks(self.estimate), self.size
        if isinstance(estimate, Histogram):
            # A sum over many categories hardly varies, so fewer draws do.
            pieces = len(estimate.knots) // len(estimate)
            size = min(size, max(size * _PIECES_WORTH_ALL_DRAWS // pieces, _LEAST_DRAWS))
        each = estimate.take(np.arange(len(self.tally)).repeat(size))
        draws = self.model.draw(self.tally, size, self.rng)
        errors = paired(each, _on_ranks(draws)).value.reshape(-1, size)
        # Where both give mass to unseen categories, they do not give it to the same ones.
        unseen = draws.unseen_mass().reshape(-1, size), self.estimate.unseen_mass()[:, None]
        return np.asarray(errors + np.minimum(*unseen))

    @cached_property
    def _draws(self) -> Batch:
        return self.model.draw(self.tally, self.size, self.rng)

    def _view(self, laws: Batch, column: Column) -> Batch:
        if column is None and laws.event_shape:
            raise InputError("These are vectors; say which column, by position or name: column=0.")
        return laws if column is None else laws.marginal(column)

    def _cdfs(self, cuts: Array, column: Column) -> Array:
        if column is None:
            return self.model.draw_cdfs(self.tally, cuts, self.size, self.rng)
        cdfs = self._draws.marginal(column).cdf(cuts.repeat(self.size, axis=1))
        return cdfs.reshape(*cuts.shape, self.size)


def some_columns(vectors: Batch) -> list[int]:
    """All of a few columns, or an even spread of many."""
    (columns,) = vectors.event_shape
    return list(range(0, columns, -(-columns // _MOST_COLUMNS)))


def groups_at_once(model: Model) -> int:
    """Draws of one numeric column are only cdfs at a few cuts; other kinds need them whole."""
    return max(model.block_size // (4 if model.kind in ("continuous", "count") else 32), 1)


def _on_ranks(laws: Batch) -> Batch:
    return laws.histogram if isinstance(laws, Ranked) else laws


def _central(draws: Array, level: float, estimate: Array) -> Array:
    """The central interval of the last axis, stretched if need be to hold the estimate."""
    draws.sort(axis=-1)
    place = np.clip((1 - level) / 2 * (draws.shape[-1] + 1) - 1, 0, draws.shape[-1] - 2)
    rank, part = int(place), place % 1
    low = draws[..., rank] * (1 - part) + draws[..., rank + 1] * part
    high = draws[..., -1 - rank] * (1 - part) + draws[..., -2 - rank] * part
    return np.stack([np.minimum(low, estimate), np.maximum(high, estimate)]).clip(0, 1)


def _crossing(band: Array, centre: Array, wanted: Array) -> Array:
    """The estimate's cdf at the point where the (cuts, groups) band reaches `wanted`."""
    after = (band < wanted).sum(axis=0).clip(1, len(band) - 1)
    pair = np.stack([after - 1, after]), np.arange(band.shape[1])
    (below, above), (left, right) = band[pair], centre[pair]
    part = ((wanted - below) / np.maximum(above - below, 1e-300)).clip(0, 1)
    crossing: Array = left + part * (right - left)
    return crossing
