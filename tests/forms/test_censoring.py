"""Censored rows, against exact posteriors, Kaplan-Meier and known truths."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats
from worlds import LIKERT, coverage, rms

import sparseprior as sp
from sparseprior.data.tally import Tally
from sparseprior.models.atoms import Atoms, CellCounts, CellRanges

GROUP = np.arange(120).repeat(25)


@pytest.fixture(scope="module")
def waits():
    """A prior that saw no censored row, of exponential waits whose rates are Gamma(6, 6)."""
    rng, group = np.random.default_rng(0), np.arange(600).repeat(20)
    return sp.learn(rng.exponential(6 / rng.gamma(6, size=600)[group]), group, rng=0)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10_000), st.integers(1, 30))
def test_atoms_weigh_intervals_as_scipys_histograms_do(seed, rows):
    rng = np.random.default_rng(seed)
    edges, masses = np.sort(rng.normal(size=9)), rng.dirichlet(np.ones(8), 3)
    ends = np.sort(rng.uniform(edges[0], edges[-1], (rows, 2)))
    ends[rng.random((rows, 2)) < 0.2] *= np.nan
    ends = np.where(np.isnan(ends), [-np.inf, np.inf], ends)
    counts = rng.choice([1, 1, 1, 2.5], rows)
    ranges = CellRanges.of(Tally.of_one_group(ends, counts), ends, edges)
    none = CellCounts(np.zeros(2, np.int64), np.zeros(0, np.int64), np.zeros(0))
    laws = [stats.rv_histogram((own, edges), density=False) for own in masses]
    expected = [counts @ np.log(np.diff(law.cdf(ends))[:, 0]) for law in laws]
    np.testing.assert_allclose(
        Atoms(masses, np.ones(3)).log_joint(none, ranges)[0], expected, atol=1e-6
    )


def test_later_censored_rows_give_the_exact_posterior(waits):
    values, is_open = np.array([0.3, 1.1, 2.0, 2.0, 3.0]), np.array([0, 0, 1, 1, 1], bool)
    exact, at = stats.lomax(6 + 2, scale=6 + values.sum()), np.array([0.5, 1, 2, 4])
    at_once = waits.update(values, censored=is_open).estimate()
    np.testing.assert_allclose(at_once.cdf(at), exact.cdf(at), atol=0.03)
    in_turn = waits.update(values[:2]).update(values[2:], censored=is_open[2:]).estimate()
    np.testing.assert_array_equal(in_turn.cdf(at), at_once.cdf(at))


def test_one_repeated_value_is_no_point_mass(waits):
    assert waits.update([3.0, 3.0]).estimate().pmf(3.0) == 0
    assert waits.update([3.0] * 6).estimate().pmf(3.0) > 0.5


@pytest.mark.filterwarnings("ignore:The confidence interval is undefined")
def test_a_large_group_ends_at_kaplan_meier(waits):
    rng = np.random.default_rng(0)
    times, limits = rng.gamma(20, rng.choice([0.03, 0.15], 4_000)), rng.exponential(3, 4_000)
    seen, is_open, at = np.minimum(times, limits), times > limits, np.array([0.5, 1.5, 3, 3.5])
    expected = stats.ecdf(stats.CensoredData.right_censored(seen, is_open)).cdf
    posterior = waits.update(seen, censored=is_open)
    np.testing.assert_allclose(posterior.estimate().cdf(at), expected.evaluate(at), atol=0.015)
    greenwood = expected.confidence_interval(0.9)
    widths = greenwood.high.evaluate(at) - greenwood.low.evaluate(at)
    np.testing.assert_allclose(np.diff(posterior.cdf_interval(at), axis=0)[0], widths, rtol=0.3)


@pytest.mark.parametrize(("shape", "whole_days"), [(1, False), (1, True), (2, False)])
def test_weibull_waits_that_are_mostly_cut_off_keep_their_means(shape, whole_days):
    """Any other shape that fits the first fifth of them would be far off."""
    rng = np.random.default_rng(0)
    scales = rng.lognormal(np.log(30), 0.4, 120)
    times, means = (
        scales[GROUP] * rng.weibull(shape, len(GROUP)),
        scales * special.gamma(1 + 1 / shape),
    )
    times, means = (np.ceil(times), means + 0.5) if whole_days else (times, means)
    limit = np.quantile(times, 0.23, method="lower")
    posterior = sp.fit(times.clip(max=limit), GROUP, censored=times > limit, rng=0)
    assert posterior.estimate().mean().mean() == pytest.approx(means.mean(), rel=0.25)
    low, high = posterior.mean_interval()
    assert coverage((low, high), means) > 0.85
    assert np.median(high / low) < 10


def test_a_stated_support_reaches_below_a_positive_limit():
    rng = np.random.default_rng(0)
    centres = rng.normal(0.3, 0.4, 120)
    values = rng.normal(centres[GROUP], 0.8)
    options = {"censored": values < 0.2, "censoring": "left", "support": (-np.inf, np.inf)}
    means = sp.fit(values.clip(min=0.2), GROUP, rng=0, **options).estimate().mean()
    assert abs(np.mean(means - centres)) < 0.06


def test_small_counts_that_were_suppressed():
    rng, areas = np.random.default_rng(0), np.arange(400)
    people, rates = rng.lognormal(6, 1, 400), rng.gamma(4, 0.003, 400)
    cases = rng.poisson(rates * people)
    posterior = sp.fit(
        cases.clip(min=5), areas, exposure=people, censored=cases < 5, censoring="left", rng=0
    )
    below = [
        stats.nbinom.cdf(last, size, 1 / (1 + 0.003 * people)) for last, size in ((4, 5), (4, 4))
    ]
    exact = np.where(cases < 5, 0.012 * below[0] / below[1], (4 + cases) / (1 / 0.003 + people))
    assert rms(posterior.estimate().mean() - rates) < 1.03 * rms(exact - rates)
    assert 0.85 < coverage(posterior.mean_interval(), rates) < 0.95


def test_an_answer_that_is_only_known_to_be_above_a_label():
    rng, cuts = np.random.default_rng(0), np.array([-1.5, -0.5, 0.5, 1.5])
    centres = rng.normal(0, 0.7, 120)
    ranks = cuts.searchsorted(rng.normal(centres[GROUP]))
    is_vague = (ranks > 2) & (rng.random(len(ranks)) < 0.6)
    answers = np.array(LIKERT)[np.where(is_vague, 2, ranks)]
    laws = sp.fit(answers, GROUP, order=LIKERT, censored=is_vague, rng=0).estimate()
    assert rms(laws.cdf("neutral") - stats.norm.cdf(0.5, centres)) < 0.08


def test_a_prior_that_cannot_take_censored_rows_says_so():
    with pytest.raises(sp.InputError, match="takes no censored rows"):
        sp.Prior.from_distributions([stats.norm(0, 1)]).update([1.0], censored=[True])
