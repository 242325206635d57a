"""Counts and amounts over an exposure, against SciPy and known truths."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from worlds import coverage, rms

import sparseprior as sp
from sparseprior.data.matrix import Records
from sparseprior.data.tally import Tally
from sparseprior.models.families.counts import Counts, Likelihoods

GROUP = np.arange(100).repeat(40)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.floats(0.01, 3_000), st.floats(0.001, 2), st.floats(0, 0.9))
def test_laws_of_counts_are_scipys(mean, dispersion, zeros):
    law = stats.nbinom(1 / dispersion, 1 / (1 + dispersion * mean))
    at = np.append(0, law.ppf([0.1, 0.5, 0.9, 0.999]))
    expected = zeros + (1 - zeros) * law.cdf(at)
    parts = np.array([1, mean, dispersion, zeros])
    np.testing.assert_allclose(Counts(*parts).cdf(at), expected, atol=1e-9)
    np.testing.assert_allclose(
        Counts(*parts[:, None, None]).laws().cdf(at[:, None])[:, 0], expected, atol=2e-3
    )


def test_the_likelihood_of_a_rate_is_scipys_near_its_mode():
    rng = np.random.default_rng(0)
    years, sides = rng.uniform(0.5, 4, 200), rng.choice([0.0, 0, 0, 1, -1], 200)
    counts = rng.poisson(3 * years * rng.gamma(4, 0.25, 200)) * (rng.random(200) < 0.7) + (
        sides < 0
    )
    rows = Records.new(1.0 * counts)._replace(side=sides, exposure=years)
    found = Likelihoods.of(
        Tally.of_one_group(rows.matrix, np.ones(200)), np.array([[0, 0.25, 0.3]]), 3
    )
    events, exposure, log_factor = np.ravel(found)
    for rate in events / exposure * np.array([0.93, 1, 1.07]):
        law = stats.nbinom(4, 1 / (1 + 0.25 * rate * years))
        chances = np.choose(
            sides.astype(int) + 1, [law.cdf(counts - 1), law.pmf(counts), law.sf(counts)]
        )
        expected = np.log(0.7 * chances + 0.3 * ((sides < 0) | (counts + sides == 0))).sum()
        assert log_factor + events * np.log(rate) - exposure * rate == pytest.approx(
            expected, abs=0.2
        )


@pytest.mark.parametrize("spread", [0.3, 1])
def test_each_group_has_its_own_share_of_closed_days(spread):
    rng = np.random.default_rng(0)
    closed, rates, hours = (
        rng.beta(2, 2, 100),
        rng.lognormal(-1, 0.2, 100),
        rng.lognormal(3, spread, len(GROUP)),
    )
    sales = rng.poisson(rates[GROUP] * hours) * (rng.random(len(GROUP)) > closed[GROUP])
    posterior = sp.fit(sales, GROUP, exposure=hours, rng=0)
    assert 0.85 < coverage(posterior.mean_interval(), rates * (1 - closed)) < 0.96
    long = posterior.predict(None, np.arange(100), exposure=200)
    assert rms(long.pmf(0) - closed) < 0.08  # 0.069 with the true prior
    np.testing.assert_allclose(long.mean(), 200 * posterior.estimate().mean(), rtol=0.01)


def test_the_spread_between_ten_groups_is_in_their_intervals():
    group, covered = np.arange(10).repeat(10), []
    for seed in range(100, 160):
        rng = np.random.default_rng(seed)
        rates = rng.lognormal(-0.7, 0.5, 10)
        posterior = sp.fit(rng.poisson(rates[group]), group, exposure=np.ones(100), rng=0)
        covered.append(coverage(posterior.mean_interval(), rates))
    assert 0.86 < np.mean(covered) < 0.95


@pytest.mark.parametrize("digits", [0, 2])
def test_claim_costs_over_policy_years_add_up(digits):
    rng = np.random.default_rng(digits)
    frequencies, years = rng.gamma(6, 0.04, 100), rng.uniform(0.1, 1, len(GROUP))
    costs = rng.gamma(2 * rng.poisson(frequencies[GROUP] * years), 500).round(digits)
    table = pl.DataFrame({"zone": GROUP, "cost": costs, "years": years})
    posterior = sp.fit("cost", "zone", exposure="years", data=table, rng=0)
    laws, premiums = posterior.predict(table), 1_000 * frequencies
    assert laws.mean().sum() == pytest.approx(costs.sum(), rel=0.06)
    assert rms(laws.pmf(0) - np.exp(-frequencies[GROUP] * years)) < 0.05
    own = np.bincount(GROUP, costs) / np.bincount(GROUP, years)
    assert rms(posterior.estimate().mean() - premiums) < 0.8 * rms(own - premiums)
    assert coverage(posterior.mean_interval(), premiums) > 0.85
    assert (posterior.drift("cost", "zone", data=table[::2])["p_value"] < 0.05).mean() < 0.1
    assert posterior.plan(100)["new_rows"].sum() == 100


def test_amounts_need_several_rows_a_group():
    with pytest.raises(sp.InputError, match="amounts and not counts"):
        sp.fit([1.5, 2.5, 0.0], ["a", "b", "c"], exposure=[1, 2, 3])
