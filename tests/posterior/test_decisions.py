"""Draws and what follows from them, against closed forms and known truths."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from worlds import FORMS, LIKERT, coverage, surveyed

import sparseprior as sp

GROUPS = 200


@pytest.fixture(scope="module")
def world():
    rng = np.random.default_rng(0)
    means, group = rng.normal(0, 0.6, GROUPS), np.arange(GROUPS).repeat(rng.integers(3, 40, GROUPS))
    return means, sp.fit(rng.normal(means[group]), group, rng=0)


@pytest.fixture(scope="module")
def coins():
    """Three coins, each with a chance of 0.2 or 0.7, and the posterior chances of the latter."""
    heads, tails = np.array([3, 1, 0]), np.array([1, 1, 4])
    prior = sp.Prior.from_masses([[0.8, 0.2], [0.3, 0.7]])
    posterior = prior.update([1, 1, 1, 0, 0, 0], list("abcabc"), counts=[*heads, *tails])
    odds = (0.7 / 0.2) ** heads * (0.3 / 0.8) ** tails
    return posterior, odds / (1 + odds)


def test_an_exact_prior_gives_the_closed_forms(coins):
    posterior, high = coins
    assert posterior.compare("a", "b").chance == pytest.approx(high[0] * (1 - high[1]), abs=0.02)
    assert posterior.compare("a", "b", "p_1").difference == pytest.approx((high[0] - high[1]) / 2)
    np.testing.assert_allclose(posterior.flag(above=0.5)["chance"], high, atol=0.03)
    np.testing.assert_allclose(posterior.flag(below=[0.5, 0, 1])["chance"][1:], [0, 1])
    for tosses in (10, 500):
        heads = np.arange(tosses + 1)[:, None]
        exact = stats.binom.cdf(heads, tosses, [0.7, 0.2]) @ [high, 1 - high]
        np.testing.assert_allclose(posterior.total(tosses).cdf(heads), exact, atol=0.03)
    table = posterior.rank(top=1)
    assert table["rank"].to_list() == [1, 2, 3] == list(4 - posterior.rank(lowest=True)["rank"])
    assert table["p_top"].sum() == pytest.approx(1)


def test_draws_are_a_batch_of_draws_by_groups(world):
    posterior = world[1]
    draws, points = posterior.draws(120, rng=0), np.linspace(-1, 1, GROUPS)
    means, cdfs = draws.mean(), draws.cdf(points)
    assert draws.batch_shape == means.shape == cdfs.shape == (120, GROUPS)
    assert draws.icdf(np.array([0.1, 0.9])[:, None, None]).shape == (2, 120, GROUPS)
    assert draws.sample(3, rng=0).shape == (3, 120, GROUPS)
    np.testing.assert_allclose(means.mean(axis=0), posterior.estimate().mean(), atol=0.12)
    np.testing.assert_allclose(draws.cdf(draws.icdf(0.3)), 0.3, atol=1e-6)
    np.testing.assert_allclose(draws[7].cdf(points), cdfs[7])
    assert draws[7][150].mean() == pytest.approx(means[7, 150])
    assert posterior[3].draws(50).mean().shape == (50,)
    with pytest.raises(sp.InputError, match="do not broadcast"):
        draws.cdf([1, 2, 3])


def test_intervals_hold_the_truth(world):
    means, posterior = world
    table = posterior.rank(top=20)
    assert (
        0.85 < coverage(table["rank_low", "rank_high"].to_numpy().T, stats.rankdata(-means)) < 0.96
    )
    assert table.sort("rank")["mean"].is_sorted(descending=True)
    tails = np.quantile(posterior.draws(200, rng=0).tail_mean(0.9), [0.05, 0.95], axis=0)
    assert 0.85 < coverage(tails, means + stats.norm.pdf(stats.norm.ppf(0.9)) / 0.1) < 0.98
    found = np.array([posterior.compare(g, g + 1, "q0.9")[1:3] for g in range(0, 120, 2)])
    assert coverage(found.T, means[:120:2] - means[1:120:2]) > 0.83
    passed = stats.norm.sf(posterior.total(28).icdf(0.9), 28 * means, 28**0.5)
    assert 0.07 < passed.mean() < 0.13


def test_flags_hold_their_false_discovery_rate(world):
    means, posterior = world
    table = posterior.flag("q0.95", above=1.9, fdr=0.1)
    flagged, breach = table["flagged"].to_numpy(), means + 1.645 > 1.9
    assert (flagged & ~breach).sum() <= 0.17 * flagged.sum()
    assert flagged[breach].mean() > 0.5
    assert 1 - table.filter("flagged")["chance"].mean() <= 0.1
    assert not posterior.flag(above=9)["flagged"].any()


def test_drift_finds_changes_and_spares_the_rest(world):
    (means, posterior), later = world, np.arange(GROUPS).repeat(20)
    noise = np.random.default_rng(1).normal(size=len(later))

    def share(values):
        return (posterior.drift(means[later] + values, later)["p_value"] < 0.05).mean()

    assert 0.01 < share(noise) < 0.09
    assert min(share(noise + 1), share(2 * noise)) > 0.65
    table = posterior.drift([50.0, 60.0, 0.0], [0, 0, 999])
    assert table["p_value"][0] < 0.01
    assert np.isnan(table["p_value"][1])
    assert table["past_rows"][1] == 0


@pytest.mark.parametrize("features", [[], ["x"]], ids=["plain", "features"])
@pytest.mark.parametrize("form", [*FORMS, "categories", "booleans"])
def test_every_form_of_rows_has_decisions(form, features):
    table = surveyed(150, 24).with_columns(high=pl.col("days") > 100)
    plain = {"categories": ("answer", {}), "booleans": ("high", {})}
    value, options = {**FORMS, **plain}[form]
    features = ["weight"] if features and form == "categories" else features
    table = table.with_columns(weight=pl.col("weight").first().over("group"))
    posterior = sp.fit(value, "group", data=table[::2], features=features, **options, rng=0)
    moved = table[1::2].with_columns(pl.col("group").reverse())
    same, other = (
        posterior.drift(value, "group", data=one)["p_value"] for one in (table[1::2], moved)
    )
    assert (same < 0.05).mean() < 0.1
    assert (other < 0.05).mean() > 0.2
    statistic = {"order": "q0.5", "categories": "p_always"}.get(form, "mean")
    effects = table.group_by("group").first().sort("group")["effect"]
    assert stats.spearmanr(posterior.rank(statistic)["rank"], effects).statistic < -0.75
    if form == "order":
        flags = posterior.flag("median", above="neutral")
        assert set(flags.filter("flagged")["median"]) <= set(LIKERT[3:])
        assert flags["flagged"].any()
    elif form != "categories":
        totals, estimate = posterior.total(50), posterior.estimate()
        assert np.median(totals.mean() / estimate.mean()) == pytest.approx(50, rel=0.03)
        assert (totals.icdf(0.9) % 1 == 0).all()


def test_vectors_have_decisions_by_column():
    rng, group = np.random.default_rng(2), np.arange(60).repeat(10)
    centres = rng.normal(size=(60, 2))
    posterior = sp.fit(rng.normal(centres[group]), group, rng=0)
    assert stats.spearmanr(posterior.rank("x1_mean")["rank"], centres[:, 1]).statistic < -0.85
    assert posterior.draws(20, rng=0).marginal(0).cdf(0).shape == (20, 60)
    same, other = (posterior.drift(rng.normal(centres[group] + [0, k]), group) for k in (0, 2))
    assert (same["p_value"] < 0.05).mean() < 0.12 < 0.8 < (other["p_value"] < 0.05).mean()
    estimate = posterior.estimate()
    points, weights = estimate.quadrature()
    np.testing.assert_allclose(
        (weights[..., None] * points).sum(axis=0), estimate.mean(), atol=0.12
    )
    np.testing.assert_allclose(
        posterior.total(9, column=1).mean(), 9 * estimate.mean()[:, 1], atol=0.7
    )


@pytest.mark.parametrize("law", [stats.norm(3, 2), stats.lognorm(0.8), stats.poisson(4)])
def test_tail_means_and_quadrature_match_scipy(law):
    estimate = sp.Prior.from_distributions([law]).estimate()
    points, weights = estimate.quadrature()
    assert weights @ points**2 == pytest.approx(law.moment(2), rel=2e-3)
    levels = 0.9 + (np.arange(100_000) + 0.5) / 1e6
    assert estimate.tail_mean(0.9) == pytest.approx(law.ppf(levels).mean(), rel=2e-3)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.integers(-50, 50), min_size=1, max_size=30), st.data())
def test_the_tail_mean_of_a_sample_is_the_mean_of_its_largest(values, data):
    top = data.draw(st.integers(1, len(values)))
    found = sp.empirical(values).tail_mean(1 - top / len(values))
    assert found == pytest.approx(np.mean(sorted(values)[-top:]), abs=1e-9)


@pytest.mark.parametrize("value", ["claims", "days", "signal"])
def test_learned_estimates_integrate_like_their_own_quantiles(value):
    estimate = sp.fit(value, "group", data=surveyed(), rng=0).estimate()
    points, weights = estimate.quadrature()
    np.testing.assert_allclose(weights.sum(axis=0), 1)
    np.testing.assert_allclose((weights * points).sum(axis=0), estimate.mean(), 0.01, 0.002)
    assert value == "signal" or (points % 1 == 0).all()
    beyond = estimate.icdf(0.8 + (np.arange(40_000)[:, None] + 0.5) / 200_000).mean(axis=0)
    np.testing.assert_allclose(estimate.tail_mean(0.8), beyond, 2e-3, 1e-3)
    np.testing.assert_allclose(estimate.tail_mean(0), estimate.mean(), atol=1e-6)


@pytest.mark.parametrize(
    ("ask", "cause"),
    [
        (lambda one: one.rank("maen"), "no statistic 'maen'; the nearest are 'mean'"),
        (lambda one: one.rank("q95"), "the nearest are 'q0.95'"),
        (lambda one: one.rank(lambda laws: 1.0), "one number for each member"),
        (lambda one: one.compare(1, 1_990), "no group 1990 .* the nearest are .*199"),
        (lambda one: one.compare(1, 1), "with itself"),
        (lambda one: one.flag(), "one limit"),
        (lambda one: one.flag(above=[1, 2]), "one for each group"),
        (lambda one: one.total(0), "n must be"),
        (lambda one: one.drift([1.0], [999]), "no group 999"),
    ],
)
def test_slips_are_named(world, ask, cause):
    with pytest.raises(sp.InputError, match=cause):
        ask(world[1])


def test_results_show_their_figures_and_labels_stay_text(world):
    posterior = world[1].prior.update([1.0, 2.0, 4.0], ["<b>", "<b>", "z"])
    mean = f"{posterior.estimate().mean()[0]:.4g}"
    for result in (posterior, posterior.estimate(), posterior["<b>"]):
        assert mean in repr(result)
        assert f"<td>{mean}</td>" in result._repr_html_()
    assert "&lt;b&gt;" in posterior._repr_html_()
    assert f"{posterior.prior.estimate().mean():.4g}" in repr(posterior.prior)
    assert "9 by 2 members" in repr(posterior.draws(9))
