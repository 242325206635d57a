"""Means, rates and tails, and their intervals, against a known truth."""

import numpy as np
import pytest
from scipy import stats
from tables import by_group, column
from worlds import coverage, rms

import sparseprior as sp


def test_fit_is_learn_then_update():
    rows, x = by_group(column("rounded", groups=30)), np.arange(20, 90)[:, None]
    together, apart = sp.fit(*rows, rng=3), sp.learn(*rows, rng=3).update(*rows)
    np.testing.assert_array_equal(together.estimate().cdf(x), apart.estimate().cdf(x))
    assert together.prior.training_rows == together.rows.sum() == 360


@pytest.mark.parametrize("rows", [2, 20])
def test_means_of_skewed_spending_keep_the_total_and_beat_each_group_alone(rows):
    rng = np.random.default_rng(rows)
    level, shape = rng.normal(4, 0.8, (6_000 // rows, 1)), (6_000 // rows, rows)
    values = (rng.random(shape) < 0.8) * rng.lognormal(level, 1.3, shape)
    means, truth = sp.fit(*by_group(values), rng=0).estimate().mean(), 0.8 * np.exp(level + 0.845)
    assert means.mean() == pytest.approx(values.mean(), rel=0.1)
    assert rms(means - truth[:, 0]) < rms(values.mean(axis=1) - truth[:, 0])


def test_rare_rates_are_as_good_as_under_their_true_beta_prior():
    rng = np.random.default_rng(0)
    rates, trials = rng.beta(2, 998, 300), rng.integers(500, 8_000, 300)
    events = rng.binomial(trials, rates)
    outcomes, groups = np.repeat([True, False], 300), np.tile(np.arange(300), 2)
    posterior = sp.fit(outcomes, groups, counts=np.append(events, trials - events), rng=0)
    exact = (events + 2) / (trials + 1_000)
    assert rms(posterior.estimate().pmf(True) - rates) < 1.1 * rms(exact - rates)
    assert 0.84 < coverage(posterior.pmf_interval(True), rates) < 0.96


def test_no_events_does_not_mean_impossible():
    high = sp.fit(np.zeros(600, bool), np.arange(600) // 20, rng=0).pmf_interval(True)[1]
    assert np.median(high) == pytest.approx(stats.beta(0.5, 600.5).ppf(0.95), rel=0.3)  # Jeffreys'


def test_far_quantiles_of_large_groups_are_covered():
    rng = np.random.default_rng(0)
    laws = stats.norm(rng.normal(size=100), rng.lognormal(0, 0.3, 100))
    posterior = sp.fit(*by_group(laws.rvs((3_000, 100), random_state=rng).T), rng=0)
    assert coverage(posterior.icdf_interval(0.99), laws.ppf(0.99)) > 0.82
    assert coverage(posterior.mean_interval(), laws.mean()) > 0.82


def test_many_small_groups_are_not_pulled_to_a_few_large_ones():
    sizes, gaps = np.repeat([3, 2_000], [190, 10]), []
    for rng in map(np.random.default_rng, range(4)):
        means, groups = rng.normal(3.0 * (sizes > 3), 0.4), np.arange(200).repeat(sizes)
        found = sp.fit(rng.normal(means[groups]), groups, rng=0).estimate().mean()
        gaps.append((found - means)[:190])
    assert abs(np.mean(gaps)) < 3**-0.5 / 2
    assert rms(gaps) < 3**-0.5


def test_a_group_in_other_units_keeps_its_place_and_leaves_the_others_theirs():
    values = 100 + 5 * column("continuous", rows=6)
    clean = sp.fit(*by_group(values), rng=0).estimate()
    values[0] *= 1_000
    mixed = sp.fit(*by_group(values), rng=0).estimate()
    assert mixed.mean()[0] == pytest.approx(values[0].mean(), rel=0.02)
    assert 0.5 < mixed.standard_deviation()[0] / values[0].std(ddof=1) < 2
    assert rms((mixed.mean() - clean.mean())[1:]) < 0.5
