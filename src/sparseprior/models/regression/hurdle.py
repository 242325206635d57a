"""The link of 0/1 rows, and of amounts with many zeros: a regression for the log odds of a value
that is not zero, and another for the amounts. A feature may raise one and lower the other.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from sparseprior.core import ragged
from sparseprior.core.types import Array
from sparseprior.data.matrix import Records
from sparseprior.data.tally import Tally
from sparseprior.distributions.histogram import Histogram
from sparseprior.distributions.recording import Recording
from sparseprior.models.column.numeric import NumericModel
from sparseprior.models.regression.axis import histograms
from sparseprior.models.regression.link import Effects, Link, Standardised
from sparseprior.models.regression.shift import Intercepts, Shift, ShiftTable

_NEWTON_STEPS, _LONGEST_STEP = 10, 2.0  # in log odds; a longer step could overshoot for good
_LEAST_CHANCE = 1e-13  # keeps log odds finite
_NODES, _NODES_OF_A_DRAW = 9, 3  # a draw has only the slight variance within its strata


class Odds(NamedTuple):
    variance: Array  # of each group's log odds, by the normal approximation
    amounts: Intercepts | None


class HurdleTable(NamedTuple):
    log_odds: Array  # (groups, draws), of the standard row
    variance: Array
    amounts: ShiftTable | None


@dataclass(frozen=True, eq=False)
class Hurdle(Link[Odds, HurdleTable]):
    centre: float  # the log odds of the standard row, in the average group
    spread: float  # their sd among groups
    amounts: Shift | None  # None where every value that is not 0 is 1

    def __post_init__(self) -> None:
        if not self.spread > 0:
            raise ValueError("The spreads of a regression are positive.")

    @property
    def regressions(self) -> int:
        return 1 + (self.amounts is not None)

    def fitted_counts(self, tally: Tally) -> list[Array]:
        is_zero, is_amount = outcomes(tally)
        return [tally.counts * (is_zero | is_amount), tally.counts * is_amount][: self.regressions]

    def residuals(self, tally: Tally, rule: Recording, own: list[Effects]) -> tuple[Tally, Odds]:
        """A row counts for as many standard rows as have the same score for its group's log odds.

        Where the chance of a zero is p for the row and p₀ for a standard one, a zero counts for
        (1 - p) / (1 - p₀), and any other value for p / p₀. On average the information agrees too.
        """
        (is_zero, is_amount), group = outcomes(tally), tally.group
        intercepts, variance = self._intercepts(tally, is_zero, is_amount, own[0].location)
        sign, level = np.where(is_zero, 1, -1), intercepts[group]
        ratios = expit(sign * (own[0].location + level)) / expit(sign * (self.centre + level))
        if self.amounts is None:
            rows = replace(tally, values=1.0 * np.column_stack([is_amount] * 2), repeats=None)
            counts = tally.counts * ratios * (is_zero | is_amount)
            return rows.with_counts(counts), Odds(variance, None)
        # An amount is one sight of the amounts whatever its odds, so the zeros take the rescaling.
        amounts, scores = (tally.sums(tally.counts * is_amount * one) for one in (1, ratios))
        ratios *= np.divide(amounts, scores, out=np.ones(len(tally)), where=scores > 0)[group]
        others = tally.with_counts(tally.counts * ~is_zero)
        effects = own[1]._replace(location=own[1].location[~is_zero], scale=own[1].scale[~is_zero])
        intervals, levels = self.amounts.residuals(others, _of_amounts(rule), effects)
        values, least = np.zeros((len(group), 2)), 1e-9 * np.ptp(self.amounts.axis.warp.knots[:2])
        values[~is_zero] = intervals.values.clip(min=least)
        values[~is_zero & ~is_amount, 0] = -np.inf
        counts = tally.counts * np.where(is_zero, ratios, 1)
        return replace(tally, values=values, counts=counts.clip(min=1e-300)), Odds(variance, levels)

    def _intercepts(
        self, tally: Tally, is_zero: Array, is_amount: Array, locations: Array
    ) -> tuple[Array, Array]:
        """Each group's posterior mode, and the variance there."""
        counts, found = tally.counts * (is_zero | is_amount), np.zeros(len(tally))
        for _ in range(_NEWTON_STEPS):
            chances = expit(locations + found[tally.group])
            variance = 1 / (tally.sums(counts * chances * (1 - chances)) + self.spread**-2)
            score = tally.sums(counts * (is_amount - chances)) - found / self.spread**2
            found += (variance * score).clip(-_LONGEST_STEP, _LONGEST_STEP)
        return found, variance

    def standardise(
        self, engine: NumericModel, tally: Tally, rule: Recording, own: list[Effects]
    ) -> Standardised[Odds]:
        intervals, odds = self.residuals(tally, rule, own)
        shrinkages = [1 - odds.variance / self.spread**2]
        shrinkages += [] if odds.amounts is None else [odds.amounts.shrinkage]
        return Standardised(engine.families.of_intervals(intervals), odds, shrinkages)

    def tabulate(
        self, levels: Odds, estimate: Histogram, draws: Histogram | None, errors: Array
    ) -> HurdleTable:
        table = None
        if self.amounts is not None and levels.amounts is not None:
            drawn = None if draws is None else _without_zeros(draws)
            table = self.amounts.tabulate(levels.amounts, _without_zeros(estimate), drawn, errors)
        if draws is not None:
            log_odds = _log_odds(draws).reshape(len(estimate), -1) + errors[0]
            return HurdleTable(log_odds, 0 * levels.variance, table)
        # The mean of the log odds, such that their normal law has the estimate's mean chance.
        wanted = found = _log_odds(estimate)
        for _ in range(_NEWTON_STEPS):
            reached = mean_chance(found, levels.variance).clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)
            found = found + wanted - logit(reached)
        return HurdleTable(found[:, None], levels.variance, table)

    def laws(
        self,
        table: HurdleTable,
        group: Array,
        rule: Recording,
        effects: list[Effects],
        shares: Array,
        exposures: Array,
    ) -> Histogram:
        log_odds = table.log_odds[group, None] + (effects[0].location - self.centre)[..., None]
        variances = table.variance[group, None] + effects[0].variance
        nodes = _NODES if shares.shape[2] == 1 else _NODES_OF_A_DRAW
        shares = shares * mean_chance(log_odds, variances[..., None], nodes).clip(min=_LEAST_CHANCE)
        chances, half = shares.sum(axis=1, keepdims=True), rule.step[:, None] / 2
        if self.amounts is None or table.amounts is None:
            knots, cdfs = np.ones((len(group), 1)) + half, np.ones(chances.mT.shape)
        else:
            knots, cdfs = self.amounts.cdfs(
                table.amounts, group, _of_amounts(rule), effects[1], shares / chances
            )
        cdfs = 1 - chances.mT * (1 - np.pad(cdfs, [(0, 0), (0, 0), (2, 0)]))
        cdfs[..., 0] = 0
        return histograms(np.hstack([-half, half, knots]), cdfs, rule)

    def sample(
        self,
        engine: NumericModel,
        laws: Histogram,
        effects: list[Effects],
        rng: np.random.Generator,
    ) -> tuple[Array, Array]:
        chances = expit(_log_odds(laws) + effects[0].location - self.centre)
        amounts = exposures = np.ones(chances.shape)
        if self.amounts is not None:
            amounts = self.amounts.sample(engine, _without_zeros(laws), effects, rng)[0]
        return amounts * (rng.random(chances.shape) < chances), exposures


def outcomes(tally: Tally) -> tuple[Array, Array]:
    """Which entries are zero, and which are not. One censored from the left may be either."""
    rows = Records.of(tally)
    is_zero = (rows.value == 0) & (rows.side <= 0)
    return is_zero, ~is_zero & (rows.side >= 0)


def mean_chance(log_odds: Array, variances: Array, nodes: int = _NODES) -> Array:
    """Where the log odds are normal, by Gauss-Hermite quadrature."""
    (scores, weights), sds = np.polynomial.hermite_e.hermegauss(nodes), np.sqrt(variances)
    terms = (w * expit(log_odds + z * sds) for z, w in zip(scores, weights, strict=True))
    return np.asarray(sum(terms) / weights.sum())


def _of_amounts(rule: Recording) -> Recording:
    return replace(rule, low=rule.step + 0.0)


def _log_odds(laws: Histogram) -> Array:
    zeros = laws.cdf(np.zeros((1, len(laws))))[0]
    return np.asarray(-logit(zeros.clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)))


def _without_zeros(laws: Histogram) -> Histogram:
    zeros = expit(-_log_odds(laws))[ragged.owners(laws.offsets)]
    return replace(laws, cumulative=((laws.cumulative - zeros) / (1 - zeros)).clip(0, 1))
