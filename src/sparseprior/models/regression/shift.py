"""The link of numbers: T(y) = m(x) + u + s(x) e, on an axis T where effects add up.

The standard row has the table's mean m and s. Its values are taken back through T, so the engine
sees a column in the table's own units, and the table itself where the features add nothing.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from sparseprior.core.types import Array
from sparseprior.data.matrix import Records
from sparseprior.data.tally import Tally
from sparseprior.distributions.histogram import Histogram
from sparseprior.distributions.recording import Recording
from sparseprior.models.column.numeric import NumericModel
from sparseprior.models.observations import stand_ins
from sparseprior.models.regression.axis import Axis, histograms
from sparseprior.models.regression.link import Effects, Link, Standardised
from sparseprior.models.regression.mixes import mixed_cdfs
from sparseprior.models.regression.truncated import NARROW, Truncated

# A law is tabulated at quantiles, out to one in a million, and at even steps that find its gaps.
_LEVELS = ndtr(np.sinh(np.linspace(-1.3, 1.3, 46)) * 4.75 / np.sinh(1.3))
_EVEN = np.linspace(0, 1, 24)[1:-1]
_QUARTILES = np.array([[0.25], [0.5], [0.75]])  # their mean is a law's centre, even with two modes
_ROUNDS = 3  # of expectation propagation, where rows are intervals


class Intercepts(NamedTuple):
    """The normal approximation to each group's u, as the table has it and as the engine does."""

    mean: Array
    variance: Array
    standard_mean: Array
    standard_variance: Array
    shrinkage: Array
    stretch: Array  # the s(x) of a group's usual row, over the standard one


class ShiftTable(NamedTuple):
    knots: Array  # (groups, knots), on the axis
    cdfs: Array  # (groups, draws, knots)
    centres: Array  # (groups,), of the estimates
    intercepts: Intercepts


@dataclass(frozen=True, eq=False)
class Shift(Link[Intercepts, ShiftTable]):
    axis: Axis
    centre: float  # the standard row's m
    noise: float  # and its s
    spread: float  # the sd of u
    # A fit leaves too little of its own rows: these undo that, between groups and within them.
    optimism: tuple[float, float]
    origin: float = 0.0  # the value that is 0 to the engine

    def __post_init__(self) -> None:
        if not min(self.noise, self.spread, *self.optimism) > 0:
            raise ValueError("The spreads of a regression are positive.")

    def residuals(self, tally: Tally, rule: Recording, own: Effects) -> tuple[Tally, Intercepts]:
        """Each entry as an interval of the standard row; its ends are equal if it is narrow.

        A group's mean and its rows' deviations from it are rescaled apart, since s(x) stretches e
        but not u. Each then has the variance that it would have had in standard rows.
        """
        rows, group = Records.of(tally), tally.group
        ends = self.axis.intervals(rows.value, rows.side, rule[group]) - own.location
        means, standard, intercepts = self._intercepts(tally, ends, own)
        widths = ends[1] - ends[0]
        repeats = tally.counts if tally.repeats is None else tally.repeats
        # Equal points would pass for a point mass. So repeated rows stay intervals, and others are
        # put a little off the middle, by their key.
        is_point = (widths == 0) | ((widths < NARROW * own.scale) & (repeats <= 1))
        points = stand_ins(ends) + np.where(is_point, widths, 0) * (rows.key % 997 / 997 - 0.5) / 5
        away = (np.where(is_point, points, ends) - means[group]) / own.scale
        moved = self.centre + standard[group] + away * self.noise * self.optimism[1]
        values = np.where(np.isinf(moved), moved, self.axis.backward(moved) - self.origin)
        return replace(tally, values=values.T), intercepts

    def _intercepts(
        self, tally: Tally, ends: Array, own: Effects
    ) -> tuple[Array, Array, Intercepts]:
        """Each group's mean residual, that mean in standard rows, and what they say of its u.

        A mean of precision P has the variance τ² + 1 / P, and is shrunk by τ² P / (1 + τ² P).
        """
        variance, has_rows = self.spread**2 + own.variance, tally.rows > 0
        means, precisions, sizes = _group_means(tally, ends, own.scale, variance)
        shrinkage = variance * precisions / (1 + variance * precisions)
        standard_shrinkage = self.spread**2 * sizes / (self.spread**2 * sizes + self.noise**2)
        ratio = self.spread**2 * shrinkage / (variance * standard_shrinkage).clip(min=1e-300)
        standard = means * np.sqrt(ratio) * self.optimism[0]
        found = Intercepts(
            mean=shrinkage * means,
            variance=np.where(has_rows, variance / (1 + variance * precisions), self.spread**2),
            standard_mean=self.centre + standard_shrinkage * standard,
            standard_variance=1 / (self.spread**-2 + sizes / self.noise**2),
            shrinkage=shrinkage,
            stretch=np.where(
                has_rows, np.sqrt(sizes / precisions.clip(min=1e-300)) / self.noise, 1
            ),
        )
        return means, standard, found

    def standardise(
        self, engine: NumericModel, tally: Tally, rule: Recording, own: list[Effects]
    ) -> Standardised[Intercepts]:
        intervals, intercepts = self.residuals(tally, rule, own[0])
        observed = engine.families.of_intervals(intervals)
        return Standardised(observed, intercepts, [intercepts.shrinkage])

    def tabulate(
        self, levels: Intercepts, estimate: Histogram, draws: Histogram | None, errors: Array
    ) -> ShiftTable:
        knots = _knots_of(self._quantiles(estimate, _LEVELS[:, None]).T)
        middle = self._quantiles(estimate, _QUARTILES).mean(axis=0)
        if draws is None:
            return ShiftTable(knots, self._cdfs(estimate, knots)[:, None], middle, levels)
        # Each draw's noise will be stretched by s(x), and its location is to have its own spread.
        centres = self._quantiles(draws, _QUARTILES).mean(axis=0).reshape(len(knots), -1)
        wanted = np.sqrt(levels.variance / levels.standard_variance)[:, None]
        usual = levels.stretch[:, None]
        moves = (centres - centres.mean(axis=1, keepdims=True)) * (wanted - usual) + errors[-1]
        points = (knots[:, None] - (moves / usual)[..., None]).reshape(len(draws), -1)
        known = levels._replace(variance=0 * levels.mean, standard_variance=0 * levels.mean)
        return ShiftTable(knots, self._cdfs(draws, points).reshape(*moves.shape, -1), middle, known)

    def _quantiles(self, laws: Histogram, levels: Array) -> Array:
        return self.axis.forward(laws.icdf(levels) + self.origin)

    def _cdfs(self, laws: Histogram, points: Array) -> Array:
        return laws.cdf((self.axis.backward(points) - self.origin).T).T

    def laws(
        self,
        table: ShiftTable,
        group: Array,
        rule: Recording,
        effects: list[Effects],
        shares: Array,
        exposures: Array,
    ) -> Histogram:
        return histograms(*self.cdfs(table, group, rule, effects[0], shares), rule)

    def cdfs(
        self, table: ShiftTable, group: Array, rule: Recording, effects: Effects, shares: Array
    ) -> tuple[Array, Array]:
        """(members, knots) in the units of the data, and the (members, draws, knots) cdfs there."""
        mean, variance, standard_mean, standard_variance = (
            part[group, None] for part in table.intercepts[:4]
        )
        own, standard = variance + effects.scale**2, standard_variance + self.noise**2
        rescaled, stretches = np.sqrt(own / standard), np.sqrt((own + effects.variance) / standard)
        # The regression's uncertainty widens a law about its centre, and does not move it.
        centres = table.centres[group, None]
        moved = effects.location + mean + rescaled * (centres - standard_mean)
        shifts, weights = moved - stretches * centres, shares.mean(axis=2)
        moves = group, shifts, stretches * (weights > 0)
        if shifts.shape[1] == 1:
            latent = shifts + stretches * table.knots[group]
        else:
            latent = _spanning(table, *moves, weights)
        knots = self.axis.knots(latent, rule)
        cdfs = mixed_cdfs(table.knots, table.cdfs, *moves, shares, self.axis.forward(knots))
        # What lies past a bound is recorded at the bound.
        rounded = rule.step[:, None] > 0
        first, last = rounded & (knots == knots[:, :1]), rounded & (knots == knots[:, -1:])
        first[:, 0] = last[:, -1] = True
        return knots, np.where(first[:, None], 0.0, np.where(last[:, None], 1.0, cdfs))

    def sample(
        self,
        engine: NumericModel,
        laws: Histogram,
        effects: list[Effects],
        rng: np.random.Generator,
    ) -> tuple[Array, Array]:
        location, scale, _ = effects[-1]
        middle = self._quantiles(laws, _QUARTILES).mean(axis=0)
        away = self._quantiles(laws, rng.random(location.shape)) - middle
        values = self.axis.backward(location + middle - self.centre + away * scale / self.noise)
        return values, np.ones(values.shape)


def _group_means(
    tally: Tally, ends: Array, scales: Array, variance: Array
) -> tuple[Array, Array, Array]:
    """Each group's weighted mean, its precision, and its rows in terms of exact ones."""
    group, points, information = tally.group, stand_ins(ends), np.ones(len(scales))
    is_wide = ends[1] - ends[0] >= NARROW * scales
    wide, unit = np.flatnonzero(is_wide), scales[is_wide]
    for left in reversed(range(1 + _ROUNDS * is_wide.any())):
        weights = tally.counts * information / scales**2
        precisions, totals = tally.sums(weights), tally.sums(weights * points)
        if left:
            centre = (totals / (precisions + 1 / variance))[group[wide]]
            seen = Truncated.of(*((ends[:, wide] - centre) / unit))
            points[wide] = centre + unit * seen.mean / seen.information
            information[wide] = seen.information
    return totals / precisions.clip(min=1e-300), precisions, tally.sums(tally.counts * information)


def _knots_of(quantiles: Array) -> Array:
    low, high = quantiles[:, [6]], quantiles[:, [-7]]  # some 99.7% lies between
    knots = np.sort(np.hstack([quantiles, low + (high - low) * _EVEN]))
    least_gap = 1e-12 * (1 + abs(knots).max(axis=1, keepdims=True))  # kernels divide by the gaps
    return np.asarray(knots + least_gap * np.arange(knots.shape[1]))


def _spanning(
    table: ShiftTable, group: Array, shifts: Array, stretches: Array, weights: Array
) -> Array:
    """Knots for mixtures, from a first look at those of their lowest, highest and mean strata."""
    knots, member = table.knots[group], np.arange(len(group))
    centres = np.where(weights > 0, shifts + stretches * np.median(knots, axis=1)[:, None], np.nan)
    ends = np.nanargmin(centres, axis=1), np.nanargmax(centres, axis=1)
    moves = [(shifts[member, at], stretches[member, at]) for at in ends]
    moves.append((np.vecdot(weights, shifts), np.vecdot(weights, stretches)))
    points = np.sort(np.hstack([a[:, None] + b[:, None] * knots for a, b in moves]))
    means = table.cdfs.mean(axis=1, keepdims=True)
    cdfs = mixed_cdfs(table.knots, means, group, shifts, stretches, weights[..., None], points)
    first_look = Histogram.on_cells(points, np.diff(cdfs[:, 0]).clip(min=0))
    return _knots_of(first_look.icdf(_LEVELS[:, None]).T)
