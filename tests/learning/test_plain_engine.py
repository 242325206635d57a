"""A learned prior for one column, against worlds whose truth is known."""

import numpy as np
import pytest
from scipy import stats
from worlds import coverage, rms

import sparseprior as sp

GROUPS = 200


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def around(rng, centre, log_sd):
    return centre * rng.lognormal(0, log_sd, GROUPS)


def between(rng, low, high):
    return rng.uniform(low, high, GROUPS)


def rows_of(laws, rows, rng):
    """(values, groups), from a SciPy law with parameters for each group."""
    return laws.rvs((rows, GROUPS), random_state=rng).ravel(), np.tile(np.arange(GROUPS), rows)


def fitted(values, groups):
    return sp.learn(values, groups, rng=0).update(values, groups)


def skewed(rng, apart):
    skew, mean, log_sd = rng.uniform(-1, 1, (3, GROUPS))
    return stats.pearson3(1.5 * skew, apart * mean, np.exp(log_sd / 2))


FAMILIES = {
    "exponential": (1, lambda rng: stats.expon(scale=around(rng, 1, 0.5))),
    "poisson": (1, lambda rng: stats.poisson(around(rng, 4, 0.7))),
    "large counts": (1, lambda rng: stats.poisson(around(rng, 100, 1))),
    "means apart": (1, lambda rng: stats.norm(between(rng, -5, 5))),
    "means far apart": (1, lambda rng: stats.norm(between(rng, -50, 50))),
    "gamma": (2, lambda rng: stats.gamma(between(rng, 2, 8), scale=around(rng, 1, 0.3))),
    "beta": (2, lambda rng: stats.beta(between(rng, 1, 6), between(rng, 1, 6))),
    "normal far apart": (2, lambda rng: stats.norm(between(rng, -50, 50), around(rng, 1, 0.3))),
    "skewed": (3, lambda rng: skewed(rng, 1)),
    "skewed far apart": (3, lambda rng: skewed(rng, 50)),
}


@pytest.mark.parametrize("name", FAMILIES)
def test_the_dimension_is_the_number_of_free_parameters(name, rng):
    parameters, family = FAMILIES[name]
    prior = sp.learn(*rows_of(family(rng), 200, rng), rng=0)
    assert sp.sparse_dimension(prior, size=600).k == pytest.approx(parameters, abs=0.4)


def test_the_dimension_of_groups_far_apart_survives_saving(tmp_path, rng):
    prior = sp.learn(*rows_of(FAMILIES["normal far apart"][1](rng), 20, rng), rng=0)
    prior.save(tmp_path / "prior")
    found = [sp.sparse_dimension(one, size=300).k for one in (prior, sp.load(tmp_path / "prior"))]
    assert found[0] == found[1]


def test_tail_chances_are_covered_with_two_weibull_rows():
    covered = []
    for rng in map(np.random.default_rng, range(8)):
        laws = stats.weibull_min(around(rng, 3, 0.3), scale=around(rng, 100, 0.4))
        values, groups = rows_of(laws, 2, rng)
        limit = np.quantile(values, 0.9)
        low, high = fitted(values, groups).cdf_interval(limit)
        covered.append(coverage((low - 1e-5, high + 1e-5), laws.cdf(limit)))
    assert np.mean(covered) > 0.83


def test_seasons_have_two_modes_and_short_tails(rng):
    laws = stats.arcsine(between(rng, -15, 25), around(rng, 15, 0.3))
    values, groups = rows_of(laws, 20, rng)
    estimate = fitted(values + rng.normal(0, 0.5, len(values)), groups).estimate()
    # The ends of a season tell its middle far better than the mean of its rows does.
    own = np.bincount(groups, values) / 20
    assert rms(estimate.mean() - laws.mean()) < 0.7 * rms(own - laws.mean())


def test_means_of_amounts_with_many_zeros_match_the_best_credibility_blend():
    ours, blends = [], []
    for rng in map(np.random.default_rng, range(6)):
        paid, amounts = rng.beta(3, 3, GROUPS), stats.gamma(2, scale=around(rng, 50, 1))
        values, groups = rows_of(amounts, 20, rng)
        values *= rng.random(len(values)) < paid[groups]
        truth, own = paid * amounts.mean(), np.bincount(groups, values) / 20
        ours.append(fitted(values, groups).estimate().mean() - truth)
        blends.append([z * own + (1 - z) * own.mean() - truth for z in np.linspace(0.5, 1, 11)])
    assert rms(ours) < 1.15 * min(map(rms, np.swapaxes(blends, 0, 1)))


def test_means_are_covered_where_ten_groups_leave_their_spread_unknown():
    covered, groups = [], np.arange(10).repeat(10)
    for rng in map(np.random.default_rng, range(40)):
        means = rng.normal(0, 0.5, 10)
        values = rng.normal(means[groups], rng.uniform(1, 1.4))
        covered.append(coverage(fitted(values, groups).mean_interval(), means))
    assert np.mean(covered) >= 0.87


def test_a_narrow_group_does_not_inherit_the_tail_of_wide_ones(rng):
    is_wide = np.arange(GROUPS) < GROUPS // 5
    laws = stats.lognorm(0.5, scale=np.where(is_wide, 1_000, 1))
    estimate = fitted(*rows_of(laws, 10, rng)).estimate()
    ratios = (estimate.standard_deviation() / laws.std())[~is_wide]
    assert np.median(ratios) < 1.5


def test_amounts_that_are_nine_tenths_zero_keep_their_total(rng):
    values, groups = rows_of(stats.lognorm(1, scale=around(rng, 150, 0.5)), 40, rng)
    values = values.round(2) * (rng.random(len(values)) < 0.1)
    assert fitted(values, groups).estimate().mean().mean() == pytest.approx(values.mean(), rel=0.05)
