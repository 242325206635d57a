"""Learning with features or an exposure: first the regressions, then the engine on the rest."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import logit

from sparseprior.core.arguments import as_integer
from sparseprior.core.types import Array, Kind
from sparseprior.data.features import Feature
from sparseprior.data.matrix import Records, uncensored, without_features
from sparseprior.data.tally import Tally
from sparseprior.distributions.recording import Recording
from sparseprior.distributions.warp import Warp
from sparseprior.learning.column.censored import censored_scale, learn_intervals, limits_of
from sparseprior.learning.column.classical import Candidate
from sparseprior.learning.column.counts import learn_counts
from sparseprior.learning.column.numeric import learn_numeric
from sparseprior.learning.regression.axis import fit_on_best_axis, with_ceiling
from sparseprior.learning.regression.glm import LogisticFit, PoissonFit
from sparseprior.learning.regression.population import population_of
from sparseprior.learning.regression.regression import first_additive, fit_regression
from sparseprior.learning.sampling import at_most, some_groups
from sparseprior.learning.scale import Stated, stated_of_ranks, stated_scale
from sparseprior.models.column.numeric import NumericModel
from sparseprior.models.observations import known_values
from sparseprior.models.regression.exposure import Exposure
from sparseprior.models.regression.groups import LocatedGroups
from sparseprior.models.regression.hurdle import Hurdle, outcomes
from sparseprior.models.regression.model import RegressionModel
from sparseprior.models.regression.regression import Regression
from sparseprior.models.regression.shift import Shift
from sparseprior.models.regression.truncated import NARROW

_GROUPS_FOR_THE_ENGINE, _ENTRIES_FOR_THE_ENGINE = 2_000, 20_000  # more change its prior little
_LEAST_ZEROS = 0.01  # of the rows; fewer cannot carry a regression of their own
# Of counts, n(0) n(2) / n(1)² is 1/2 for a Poisson law and 1 for a geometric one.
_HEAP = 3.0


def learn_regression(
    tally: Tally,
    features: Sequence[Feature],
    stated: Stated,
    kind: Kind | None,
    rng: np.random.Generator,
) -> RegressionModel | None:
    """None if the table holds no evidence that the features matter."""
    is_censored, known = Records.of(tally).side.any(), uncensored(tally)
    distinct, where = np.unique(known.values, return_inverse=True)
    if len(distinct) < 2:
        return None
    scale, totals = censored_scale(tally, stated), np.bincount(where, known.counts)
    scale = scale if is_censored else with_ceiling(scale, distinct, totals)
    rule, seed = scale.recording[0], as_integer(rng)
    is_binary = np.array_equal(distinct, [0, 1]) and not is_censored
    link: Shift | Hurdle
    if is_binary or _has_heap_at_zero(tally, distinct, totals, rule):
        link, regressions, is_evident = _fit_hurdle(tally, features, rule, is_binary, seed)
    else:
        link, regression, is_evident = _fit_shift(tally, features, rule, seed)
        regressions = (regression,)
    if not is_evident:
        return None
    some = _for_the_engine(tally, rng)
    pairs = zip(regressions, link.fitted_counts(some), strict=True)
    located = [LocatedGroups(regression, some, counts) for regression, counts in pairs]
    rules, own = scale.recording[np.zeros(len(some), np.int64)], [one.own for one in located]
    if isinstance(link, Shift):
        intervals = link.residuals(some, rules, own[0])[0]
        engine = _learn_standard(intervals, link, Records.of(some).side, rng)
    else:
        engine = _learn_hurdle(link.residuals(some, rules, own)[0], link, some, rng)
    population, whole = population_of(some, located, rng), scale.counts(kind)
    return RegressionModel(engine, regressions, link, population, scale, whole, limits_of(tally))


def learn_over_exposure(
    tally: Tally, features: Sequence[Feature], rng: np.random.Generator
) -> RegressionModel:
    """Of counts. Features without evidence are left out."""
    rows = Records.of(tally)
    start = np.log((tally.counts @ rows.value + 0.5) / (tally.counts @ rows.exposure))
    regression, link = Regression.of_nothing(), Exposure(0.0, 1.0)
    if features:
        fit = PoissonFit(tally, first_additive(tally, features, start))
        fit.settle()
        regression = fit_regression(tally, features, fit, as_integer(rng))
        if not fit.is_evident:
            return learn_over_exposure(without_features(tally), (), rng)
        centre = float(np.average(fit.locations, weights=tally.counts))
        link = Exposure(centre, fit.location.spread())
    located = LocatedGroups(regression, tally, tally.counts)
    engine = learn_counts(link.rescaled(tally, located.own), rng)
    population, scale = population_of(tally, [located], rng), stated_scale(1, "count", None, None)
    return RegressionModel(engine, (regression,), link, population, scale, True, limits_of(tally))


def _has_heap_at_zero(tally: Tally, distinct: Array, totals: Array, rule: Recording) -> bool:
    """And amounts enough beside it for a regression of their own."""
    several = np.count_nonzero(tally.sums(tally.counts * outcomes(tally)[1]) > 1)
    if not (distinct[0] == 0 == rule.low and len(distinct) > 2 and several > 1):
        return False
    one, two = (totals @ np.isclose(distinct, steps * rule.step) for steps in (1, 2))
    is_heap = not rule.step or totals[0] * (two + 1) > _HEAP * (one + 1) ** 2
    is_hidden = (Records.of(tally).side < 0).any()
    return bool(is_heap and not is_hidden and totals[0] >= _LEAST_ZEROS * totals.sum())


def _fit_shift(
    tally: Tally,
    features: Sequence[Feature],
    rule: Recording,
    seed: int,
    of_group: Array | None = None,
) -> tuple[Shift, Regression, bool]:
    additive = first_additive(tally, features, of_group=of_group)
    axis, fit = fit_on_best_axis(tally, additive, rule, seed)
    regression = fit_regression(tally, features, fit, seed, of_group)
    centre = float(np.average(fit.locations, weights=tally.counts))
    noise = float(np.exp(np.average(np.log(fit.row_scales), weights=tally.counts)))
    link = Shift(axis, centre, noise, fit.location.spread(), fit.optimism)
    return link, regression, fit.is_evident


def _fit_hurdle(
    tally: Tally, features: Sequence[Feature], rule: Recording, is_binary: bool, seed: int
) -> tuple[Hurdle, tuple[Regression, ...], bool]:
    is_amount = outcomes(tally)[1]
    start = logit((tally.counts @ is_amount + 0.5) / (tally.counts.sum() + 1))
    fit = LogisticFit(tally, is_amount, first_additive(tally, features, start))
    fit.settle()
    odds = fit_regression(tally, features, fit, seed)
    centre = float(np.average(fit.locations, weights=fit.sites().precision))
    link = Hurdle(centre, fit.location.spread(), None)
    if is_binary:
        return link, (odds,), fit.is_evident
    amounts = tally.with_counts(tally.counts * is_amount)
    amounts, rule = amounts.take(np.flatnonzero(amounts.rows)), replace(rule, low=rule.step)
    shift, regression, is_evident = _fit_shift(amounts, features, rule, seed, odds.encoder.of_group)
    # The engine's zero must lie below every amount, however far down the axis moves it.
    lowest = shift.centre - 4 * np.hypot(shift.noise, shift.spread)
    shift = replace(shift, origin=min(float(shift.axis.backward(np.array(lowest))), 0.0))
    return replace(link, amounts=shift), (odds, regression), is_evident or fit.is_evident


def _for_the_engine(tally: Tally, rng: np.random.Generator) -> Tally:
    some = some_groups(tally, _GROUPS_FOR_THE_ENGINE, rng)
    return at_most(some, _ENTRIES_FOR_THE_ENGINE, np.diff(some.offsets), rng)


def _learn_standard(
    intervals: Tally, shift: Shift, sides: Array, rng: np.random.Generator
) -> NumericModel:
    """Shifted values have no step. They are never negative only if none of these may be."""
    low = 0.0 if intervals.values.min() >= 0 else -np.inf
    unrounded = stated_scale(1, None, None, 0)
    scale = replace(unrounded, usual=replace(unrounded.usual, low=np.array([low])))
    warp = shift.axis.warp
    axis = Warp(warp.offsets, warp.knots - shift.origin, warp.scores)
    candidates = [Candidate(axis, is_weibull) for is_weibull in (False, True)[: 1 + sides.any()]]
    return learn_intervals(intervals, scale, candidates, rng, sides, NARROW * shift.noise)


def _learn_hurdle(
    intervals: Tally, link: Hurdle, rows: Tally, rng: np.random.Generator
) -> NumericModel:
    """The learner deals whole rows, so fractional zeros and ones are rounded at random."""
    if link.amounts is None:
        values = _rounded(known_values(intervals), rng)
        return learn_numeric(values, stated_of_ranks(np.arange(2)), None, rng)
    with_sides = np.column_stack([intervals.values, Records.of(rows).side])
    whole = _rounded(Tally.of(intervals.group, with_sides, intervals.counts, len(intervals)), rng)
    ends, sides = whole.values[:, :2], whole.values[:, 2]
    return _learn_standard(replace(whole, values=ends), link.amounts, sides, rng)


def _rounded(tally: Tally, rng: np.random.Generator) -> Tally:
    whole = tally.with_counts(np.floor(tally.counts + rng.random(len(tally.counts))))
    if np.count_nonzero(whole.rows) < 2 or whole.rows.max() < 2:
        whole = tally.with_counts(np.ceil(tally.counts))
    return whole.take(np.flatnonzero(whole.rows))
