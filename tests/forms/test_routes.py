"""A keyword adds to the one engine: saying nothing new with it gives the plain answer."""

import numpy as np
import polars as pl
import pytest
from scipy import special, stats
from worlds import coverage, rms

import sparseprior as sp

GROUP = np.arange(100).repeat(20)
DECILES = np.arange(0.1, 0.95, 0.1)
WORLDS = {  # from each row's group effect
    "skewed": lambda u, rng: rng.lognormal(0.5 * u, 0.8),
    "two modes": lambda u, rng: rng.normal(np.where(rng.random(len(u)) < special.expit(u), 18, 10)),
    "zeros": lambda u, rng: (rng.random(len(u)) < special.expit(u)) * rng.gamma(2, np.exp(u / 2)),
    "closed days": lambda u, rng: (
        1.0 * rng.poisson(6, len(u)) * (rng.random(len(u)) < special.expit(u))
    ),
}


def drawn(world, group=GROUP, seed=0):
    rng = np.random.default_rng(seed)
    effects = rng.normal(size=group.max() + 1)
    return WORLDS[world](effects[group], rng), effects, rng


def fit(values, group=GROUP, features=(), **columns):
    table = pl.DataFrame({"y": values, "g": group, **columns})
    options = {name: name for name in columns if name not in features}
    return sp.fit("y", "g", data=table, features=features, rng=0, **options)


def true_cdfs(world, effects, at, rng):
    rows = WORLDS[world](effects.repeat(4_000), rng).reshape(len(effects), -1)
    return (rows <= at[..., None]).mean(axis=2)


@pytest.mark.parametrize("world", ["zeros", "closed days"])
def test_what_says_nothing_changes_nothing(world):
    values, _, rng = drawn(world)
    expected = fit(values).summary(level=0.9)
    for said in (
        fit(values, censored=False),
        fit(values, weights=2.5),
        fit(values, features=["x"], x=rng.normal(size=len(values))),
    ):
        assert said.summary(level=0.9).equals(expected)


@pytest.mark.parametrize("world", ["zeros", "closed days"])
def test_an_exposure_of_one_is_as_good_as_none(world):
    values, effects, rng = drawn(world)
    at = np.quantile(values, DECILES, method="lower")[:, None]
    truth, exposed = true_cdfs(world, effects, at, rng), fit(values, exposure=1.0)
    ours, plain = exposed.estimate().cdf(at), fit(values).estimate().cdf(at)
    assert rms(ours - plain) < 0.02
    assert rms(ours - truth) < 1.05 * rms(plain - truth)
    assert coverage(exposed.cdf_interval(at), truth) > 0.85


@pytest.mark.parametrize("world", ["skewed", "two modes", "zeros"])
def test_a_real_feature_or_a_censored_tail_costs_next_to_nothing(world):
    values, effects, rng = drawn(world)
    at, x, limit = (
        np.quantile(values, DECILES)[:, None],
        rng.normal(size=len(values)),
        np.quantile(values, 0.95),
    )
    truth, plain = true_cdfs(world, effects, at, rng), fit(values).estimate()
    stretched = fit(values * np.exp(0.4 * x), features=["x"], x=x)
    stretched = stretched.predict({"g": np.arange(100), "x": np.zeros(100)})
    cut = fit(values.clip(max=limit), censored=values > limit).estimate()
    for laws in (stretched, cut):
        assert rms(laws.cdf(at) - truth) < 1.15 * rms(plain.cdf(at) - truth)
    assert stretched.mean().mean() == pytest.approx(plain.mean().mean(), rel=0.05)


def test_weights_that_are_unrelated_to_the_values_are_as_good_as_their_effective_rows():
    values, effects, rng = drawn("two modes")
    weights, at = rng.lognormal(0, 1.5, len(values)), np.array([[14.0]])
    effective = (np.bincount(GROUP, weights) ** 2 / np.bincount(GROUP, weights**2)).round()
    shown, truth = np.tile(np.arange(20), 100) < effective[GROUP], special.expit(-effects)
    ours, plain = fit(values, weights=weights), fit(values[shown], GROUP[shown])
    assert rms(ours.estimate().cdf(at) - truth) < 1.15 * rms(plain.estimate().cdf(at) - truth)
    heavy = ours.prior.update(
        np.r_[np.full(1_000, 10), 18] + rng.normal(size=1_001), weights=np.r_[np.ones(1_000), 100]
    )
    assert heavy.estimate().ccdf(14) == pytest.approx(100 / 1_100, abs=0.03)


@pytest.mark.parametrize("form", ["features", "censored", "exposure", "weights"])
def test_a_large_group_ends_at_its_own_rows(form):
    """Unlike all others, it has zeros and two modes; nor does the feature move it."""
    rng, group = np.random.default_rng(0), np.append(GROUP, np.full(6_000, 100))
    is_large, x = group == 100, rng.normal(size=len(group))
    rates = np.where(is_large, rng.choice([0, 3, 14], len(group)), rng.gamma(4, 1.5, 101)[group])
    years, limits = rng.uniform(0.7, 1.4, len(group)), rng.integers(4, 40, len(group))
    values, at = rng.poisson(rates), np.array([0, 2, 5, 10, 15])
    posterior = {
        "features": lambda: fit(
            np.where(is_large, values, rng.poisson(rates * np.exp(x / 2))), group, ["x"], x=x
        ),
        "censored": lambda: fit(np.minimum(values, limits), group, censored=values > limits),
        "exposure": lambda: fit(rng.poisson(rates * years), group, exposure=years),
        "weights": lambda: fit(values, group, weights=years),
    }[form]()
    law = posterior[100].estimate()
    np.testing.assert_allclose(
        law.cdf(at), stats.poisson.cdf(at[:, None], [0, 3, 14]).mean(axis=1), atol=0.03
    )
    assert law.mean() == pytest.approx(17 / 3, rel=0.04)


@pytest.mark.parametrize("form", ["features", "censored", "exposure", "amounts"])
def test_any_learned_prior_has_a_risk_a_dimension_and_atoms_to_reweight(form):
    rng = np.random.default_rng(0)
    scales, x = rng.lognormal(0, 0.5, 100)[GROUP], rng.normal(size=len(GROUP))
    waits, years = rng.exponential(scales), np.exp(x)
    columns = {
        "features": {"y": waits * years, "x": x},
        "censored": {"y": waits.clip(max=2), "censored": waits > 2},
        "exposure": {"y": rng.poisson(3 * scales * years), "exposure": years},
        "amounts": {"y": waits * years, "exposure": years},
    }[form]
    table = pl.DataFrame({"g": GROUP, **columns})
    prior = fit(columns.pop("y"), features=["x"] * (form == "features"), **columns).prior
    few, many = (sp.bayes_risk(prior, rows, trials=60, rng=0).value for rows in (2, 50))
    assert many < 0.8 * few
    if form != "exposure":  # whose rows are counts, and not these waits
        plain = sp.bayes_risk(fit(waits).prior, 2, trials=60, rng=0).value
        assert few == pytest.approx(plain, rel=0.2)
    assert 0.8 < sp.sparse_dimension(prior, size=600).k < 1.5
    high = prior.reweight("y", "g", data=table.filter(scales > 1.2)).prior
    assert high.estimate().median() >= prior.estimate().median()
    assert high.estimate().mean() > 1.1 * prior.estimate().mean()
