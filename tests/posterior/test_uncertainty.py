"""Intervals, plans and p-values: exact under a conjugate prior, and honest under a learned one."""

from functools import cache
from itertools import product

import numpy as np
import pytest
from scipy import stats
from tables import by_group, column, prior_for

import sparseprior as sp

DECILES = np.arange(1, 10)[:, None] / 10


def gammas(groups, rows, seed):
    """A family that the learner does not contain: the true laws, and (groups, rows) values."""
    rng = np.random.default_rng(seed)
    laws = stats.gamma(rng.uniform(1.5, 6, groups), scale=np.exp(0.3 * rng.normal(size=groups)))
    return laws, laws.rvs((rows, groups), random_state=rng).T


@cache
def learned():
    return sp.learn(*by_group(gammas(300, 60, seed=0)[1]), rng=0)


def errors(estimate, laws):
    cuts = estimate.icdf(DECILES)
    return np.abs(np.diff(laws.cdf(cuts) - DECILES, axis=0, prepend=0, append=0)).sum(axis=0) / 2


def test_intervals_under_a_dirichlet_prior_are_beta_intervals():
    one = sp.priors.dirichlet([1.0, 2, 3]).update([0, 0, 1, 2, 2, 2])
    np.testing.assert_allclose(one.pmf_interval(1), stats.beta(3, 9).interval(0.9), atol=0.02)
    low, high = one.cdf_interval([1, 0], level=0.5)
    np.testing.assert_allclose([low, high], stats.beta([6, 3], [6, 9]).interval(0.5), atol=0.015)


@pytest.mark.parametrize("rows", [5, 50, 500])
def test_learned_intervals_cover(rows):
    laws, values = gammas(500, rows, seed=rows)
    posterior = learned().update(*by_group(values))
    assert 0.85 < np.mean(errors(posterior.estimate(), laws) <= posterior.radius(0.9)) < 0.96
    low, high = posterior.cdf_interval(4.0)
    assert 0.85 < np.mean((low <= laws.cdf(4)) & (laws.cdf(4) <= high)) < 0.96
    low, high = posterior.icdf_interval(0.5)
    assert 0.85 < np.mean((low <= laws.median()) & (laws.median() <= high)) < 0.96


def test_intervals_do_not_collapse_when_one_atom_takes_all_the_weight():
    rows = stats.dgamma(30, scale=0.1).rvs(10_000, random_state=0)
    low, high = prior_for("continuous").update(rows).cdf_interval(0.0)
    assert high - low == pytest.approx(2 * 1.645 * 0.5 / 100, rel=0.2)


def test_a_quantile_interval_of_counts_has_recordable_ends():
    low, high = prior_for("counts").update([3, 5, 4, 8]).icdf_interval([0.5, 0.9])
    assert (low == np.round(low)).all()
    assert (low < high).all()


@pytest.mark.parametrize("target", [0.1, 0.06])
def test_the_planned_rows_reach_their_target(target):
    laws, values = gammas(500, learned().rows_needed(tv=target).total, seed=1)
    reached = errors(learned().update(*by_group(values)).estimate(), laws).mean()
    assert reached == pytest.approx(target, rel=0.2)


def test_rows_needed_for_a_width_match_the_closed_form():
    one = sp.priors.dirichlet([200.0, 200]).update([0, 1], counts=[50, 50])
    needed = one.rows_needed(width=0.04, at=0)
    assert needed.total + 400 == pytest.approx((1.645 / 0.04) ** 2, rel=0.2)
    assert (needed.additional, needed.extrapolated) == (needed.total - 100, False)


def test_a_plan_says_when_it_is_met_extrapolated_or_out_of_reach():
    one = learned().update(gammas(1, 20, seed=2)[1][0])
    assert tuple(one.rows_needed(tv=0.5)) == (0, 20, True, False)
    assert one.rows_needed(tv=0.02)[2:] == (True, True)
    assert one.rows_needed(tv=1e-5)[:3] == (np.inf, np.inf, False)
    with pytest.raises(sp.InputError, match="Give one target"):
        one.rows_needed(width=0.1)


def test_a_budget_is_spread_as_brute_force_would():
    rows = np.array([1, 6, 40])
    posterior = learned().update(gammas(1, 47, seed=3)[1][0], np.repeat([0, 1, 2], rows))
    plan, curve = posterior.plan(20), learned().learning_curve()
    splits = np.array([(a, b, 20 - a - b) for a, b in product(range(21), repeat=2) if a + b <= 20])
    best = (plan["now"].to_numpy() * curve(rows + splits) / curve(rows)).sum(axis=1).min()
    assert plan["new_rows"].sum() == 20
    assert plan["after"].sum() == pytest.approx(best, rel=0.005)


@pytest.mark.parametrize("rows", [3, 25])
def test_few_ordinary_groups_are_flagged(rows):
    p = learned().update(*by_group(gammas(800, rows, seed=4)[1])).p_value()
    assert np.mean(p < 0.05) < 0.07
    assert np.mean(p < 0.5) == pytest.approx(0.5, abs=0.12)


def test_strangers_are_flagged():
    noise = column("continuous", groups=1, rows=30, seed=5)[0]
    noise -= noise.mean()
    strangers = np.array([noise + 8, noise / 20, noise * 8, 3 * np.sign(noise) + noise / 5])
    assert (prior_for("continuous").update(*by_group(strangers)).p_value() < 0.05).all()


def test_benjamini_hochberg_finds_the_few_strangers_among_thousands_whatever_the_seed():
    values = column("continuous", groups=3_000, rows=30, seed=6)
    values[:10] /= 1_000
    posterior = prior_for("continuous").update(*by_group(values))
    first, second = posterior.p_value(rng=1), posterior.p_value(rng=2)
    for p in first, second:
        found = np.flatnonzero(stats.false_discovery_control(p) < 0.05)
        assert set(range(10)) <= set(found) and len(found) <= 12
    assert np.abs(first - second).max() < 0.08


def test_the_interval_of_a_mean_is_the_conjugate_one():
    rng = np.random.default_rng(0)
    values = rng.normal(rng.normal(size=(600, 1)), size=(600, 9))
    posterior = sp.fit(*by_group(values), rng=0)
    exact = stats.norm(values.sum(axis=1) / 10, 0.1**0.5).interval(0.9)
    assert np.abs(np.subtract(posterior.mean_interval(), exact)).mean() < 0.08
    summary = posterior.summary(level=0.9)
    assert np.abs(np.subtract([summary["mean_low"], summary["mean_high"]], exact)).mean() < 0.08


def test_a_high_level_gets_more_draws_or_a_refusal():
    posterior = sp.priors.dirichlet([2.0, 2]).update([0, 1] * 200, np.arange(200).repeat(2))
    low, high = posterior.pmf_interval(1, level=0.999)
    assert np.mean(stats.beta(3, 3).cdf(low) + stats.beta(3, 3).sf(high)) == pytest.approx(
        0.001, rel=0.2
    )
    with pytest.raises(sp.InputError, match=r"at most 0\.999"):
        posterior.pmf_interval(1, level=0.9999)
