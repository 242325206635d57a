"""The rival for numbers: a kernel estimate from each group's own rows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize.elementwise import find_root
from scipy.special import expit, ndtr

from sparseprior.core.types import Array
from sparseprior.data.tally import Tally
from sparseprior.distributions.steps import multiples

_FARTHEST = 16.0


class Line(NamedTuple):
    """What anyone who has the table knows of a numeric column."""

    step: float
    origin: float
    low: float
    high: float
    spread: float  # of a typical group


@dataclass(frozen=True, eq=False)
class Kernels:
    """Estimates to be blended, from spiky to heavy-tailed. Points are (points, groups) arrays."""

    rows: Tally
    line: Line
    margin: Array  # (groups,): how far past the ends of the line a scored cell may reach

    def cdfs(self, x: Array) -> Array:
        """(parts, points, groups), with no mass beyond the ends of the line."""
        low, high = self.line.low - self.margin, self.line.high + self.margin
        points = np.vstack([low, high, x.clip(low, high)]).clip(-1e200, 1e200)
        parts = np.stack(list(self._parts(points)))
        inside = np.maximum(parts[:, 1:2] - parts[:, :1], 1e-300)
        return np.asarray((parts[:, 2:] - parts[:, :1]) / inside)

    def icdf(self, weights: Array, p: Array) -> Array:
        """The quantiles of a blend, as recordable values."""
        centre, scale = quantile(self.rows, 0.5), spreads(self.rows, self.line.spread)

        def excess(away: Array, at: Array) -> Array:
            every = np.zeros(p.shape)
            every.flat[at] = away
            cdfs = np.tensordot(weights, self.cdfs(centre + scale * np.sinh(every)), 1)
            return np.where(abs(away) < _FARTHEST, (cdfs - p + 1e-12).flat[at], away)

        each, close = np.arange(p.size).reshape(p.shape), {"xatol": 2e-6}
        roots = find_root(excess, (-_FARTHEST, _FARTHEST), args=(each,), tolerances=close)
        away = np.where(abs(roots.f_x) < 1e-9, roots.x, roots.bracket[1])  # at a jump, its top
        found = (centre + scale * np.sinh(away)).clip(self.line.low, self.line.high)
        step, origin = self.line.step, self.line.origin
        return np.asarray(
            origin + multiples(np.rint((found - origin) / step), np.array(step)) if step else found
        )

    def _parts(self, x: Array) -> Iterator[Array]:
        values, counts = self.rows.padded(int(np.diff(self.rows.offsets).max()))
        shares, usual = counts / self.rows.rows, self.line.spread
        centre, scale = quantile(self.rows, 0.5), spreads(self.rows, usual)
        yield self.rows.cdf(x)
        for width in (scale, usual):
            yield 0.5 + np.arctan((x - centre) / width) / np.pi
        yield from _smoothed(x, values, shares, scale, self.rows.rows)
        if self.line.low >= 0:  # such data is often skewed, and smoother in logs
            shift = np.maximum(self.line.step, 2 * self.margin)
            logs = np.log(x + shift), np.log(values + shift)
            yield from _smoothed(*logs, shares, np.log1p(scale / (centre + shift)), self.rows.rows)


def _smoothed(x: Array, values: Array, shares: Array, scale: Array, rows: Array) -> Iterator[Array]:
    """The cdfs of a fitted normal, and of logistic kernels with a narrow and a usual bandwidth."""
    mean = (shares * values).sum(axis=0)
    variance = (shares * (values - mean) ** 2).sum(axis=0) * (rows + 1) / np.maximum(rows - 1, 1)
    yield ndtr((x - mean) / np.maximum(np.sqrt(variance), scale / 2))
    for bandwidth in np.outer([0.12, 0.5], np.maximum(scale * rows**-0.2, 1e-100)):
        cdf = np.zeros(x.shape)
        for value, share in zip(values, shares, strict=True):
            cdf += share * expit((x - value) / bandwidth)
        yield cdf


def quantile(tally: Tally, p: float) -> Array:
    """Of each group's rows; every group has some."""
    rank = tally.rows.cumsum() - (1 - p) * tally.rows
    return np.asarray(tally.values[tally.counts.cumsum().searchsorted(rank)])


def spreads(tally: Tally, otherwise: float) -> Array:
    """A robust standard deviation for each group, unless nearly all its rows are equal."""
    spread = (quantile(tally, 0.89) - quantile(tally, 0.11)) / 2.45
    return np.where(spread > 0, spread, otherwise)
