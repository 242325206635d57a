"""With features, against the truth."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from scipy import special, stats
from worlds import FEATURES, SLOPE, mixed_model_means, rms, schools

import sparseprior as sp

LEVELS = np.array([0.05, 0.5, 0.95])[:, None]


def inside(interval, truth):
    return (interval[0] <= truth) & (truth <= interval[1])


def fitted(features, **columns):
    table = pl.DataFrame(columns)
    return sp.fit("y", "g", data=table, features=features, rng=0), table


@pytest.mark.parametrize("confounding", [0, 1.5])
def test_adjusted_means_are_as_good_as_the_true_mixed_models(confounding):
    ours, theirs, covered = [], [], []
    for seed in range(100, 105):
        world = schools(seed, confounding=confounding)
        fair = sp.fit("score", "school", data=world.table, features=FEATURES, rng=0).adjusted()
        truth = world.levels + SLOPE * world.table["background"].mean()
        ours.append(fair.estimate().mean() - truth)
        theirs.append(mixed_model_means(world, confounding) - truth)
        covered.append(inside(fair.mean_interval(), truth))
    assert rms(ours) < 1.05 * rms(theirs)
    assert 0.86 < np.mean(covered) < 0.95


def test_estimates_are_of_each_groups_own_mix():
    world = schools(0, count=400)
    posterior = sp.fit("score", "school", data=world.table, features=FEATURES, rng=0)
    blind = sp.fit("score", "school", data=world.table, rng=0)
    means, sd = world.levels + SLOPE * world.intakes, np.hypot(SLOPE, 1)
    estimate = posterior.estimate()
    assert rms(estimate.mean() - means) < rms(blind.estimate().mean() - means)
    assert 0.85 < inside(posterior.mean_interval(), means).mean() < 0.95
    assert 0.85 < inside(posterior.icdf_interval(0.9), stats.norm.ppf(0.9, means, sd)).mean() < 0.95
    assert 0.85 < inside(posterior.cdf_interval(0.5), stats.norm.cdf(0.5, means, sd)).mean() < 0.95
    everyone = posterior.prior.estimate()
    assert everyone.mean() == pytest.approx(world.table["score"].mean(), abs=0.08)
    assert everyone.standard_deviation() == pytest.approx(world.table["score"].std(), rel=0.05)


def test_the_doubt_about_an_effect_widens_the_groups_that_it_moves_most():
    rng = np.random.default_rng(0)
    g = np.arange(40).repeat(6)
    x = rng.normal(np.where(g == 0, 12, 0), 1)
    posterior, _ = fitted(["x"], g=g, x=x, y=0.5 * x + rng.normal(rng.normal(size=40)[g]))
    widths = np.diff(posterior.adjusted().mean_interval(), axis=0)[0]
    assert widths[0] > 1.5 * np.median(widths)


def test_a_small_or_unseen_parent_is_shrunk_and_doubted():
    world = schools(1, count=300, districts=150)
    posterior = sp.fit("score", "school", data=world.table, features=FEATURES, rng=0)
    truth = world.levels + SLOPE * world.table["background"].mean()
    assert rms(posterior.adjusted().estimate().mean() - truth) < 1.05 * rms(
        mixed_model_means(world) - truth
    )
    new = posterior.predict(pl.DataFrame({"school": [-1], "district": "new", "background": 0.0}))
    assert new.standard_deviation() == pytest.approx(np.sqrt(1 + 0.25 + 0.36), rel=0.08)


def curved(seed):
    rng = np.random.default_rng(seed)
    g, (a, b), brand = (
        rng.integers(150, size=9_000),
        rng.uniform(-2, 2, (2, 9_000)),
        rng.integers(4, size=9_000),
    )
    mean, sd = rng.normal(size=150)[g] + np.sin(2 * a) + b * (brand - 1.5), 0.6 * np.exp(0.4 * a)
    table = pl.DataFrame(
        {"g": g, "a": a, "b": b, "brand": brand.astype(str), "y": rng.normal(mean, sd)}
    )
    laws = sp.fit("y", "g", data=table[:7_000], features=["a", "b", "brand"], rng=0).predict(
        table[7_000:]
    )
    below = (table["y"][7_000:].to_numpy() < laws.icdf(LEVELS)).mean(axis=1)
    scales = np.corrcoef(laws.standard_deviation(), sd[7_000:])[0, 1]
    return rms(laws.mean() - mean[7_000:]), scales, *below


def test_curves_interactions_and_scales_are_found():
    error, scales, *below = np.mean([curved(seed) for seed in range(4)], axis=0)
    assert error < 0.27
    assert scales > 0.9
    np.testing.assert_allclose(below, LEVELS[:, 0], atol=0.025)


def test_a_group_keeps_a_shape_of_its_own():
    rng = np.random.default_rng(0)
    g = np.append(np.zeros(1_500, int), np.arange(1, 101).repeat(20))
    x, noise = rng.normal(size=(2, len(g)))
    noise = np.where(g == 0, np.sign(noise) + 0.2 * rng.normal(size=len(g)), noise)
    posterior, _ = fitted(["x"], g=g, x=x, y=2 * x + noise)
    law = posterior.predict({"g": [0], "x": [1.0]})
    points = np.array([-1.0, -0.4, 0.4, 1.0])
    truth = (stats.norm.cdf(points, -1, 0.2) + stats.norm.cdf(points, 1, 0.2)) / 2
    np.testing.assert_allclose(law.cdf(2 + points[:, None])[:, 0], truth, atol=0.08)
    assert posterior.p_value().argmin() == 0


def test_amounts_that_are_mostly_zero():
    errors, ratios = [], []
    for rng in map(np.random.default_rng, range(3)):
        g, x = np.arange(300).repeat(20), rng.normal(size=6_000)
        level = 0.5 * rng.normal(size=300)[g] + 0.7 * x - 0.5
        latent = rng.normal(level)
        posterior, table = fitted(
            ["x"], g=g, x=x, y=np.where(latent > 0, 5 * np.exp(latent), 0).round(2)
        )
        laws = posterior.predict(table)
        errors.append(laws.pmf(0) - special.ndtr(-level))
        means = 5 * np.exp(level + 0.5) * special.ndtr(level + 1)
        ratios.append(laws.mean().mean() / means.mean())
        draws = laws.sample(5, rng=0)
        assert draws.min() == 0 and np.mean((draws > 0) & (draws < 4.9)) < 0.002
        np.testing.assert_allclose(draws, draws.round(2), atol=1e-9)
    assert rms(np.array(errors)) < 0.085
    assert np.mean(ratios) == pytest.approx(1, rel=0.06)


def test_counts():
    rng = np.random.default_rng(0)
    g, x = np.arange(200).repeat(15), rng.normal(size=3_000)
    rates = np.exp(0.4 * rng.normal(size=200)[g] + 0.6 * x)
    posterior, table = fitted(["x"], g=g, x=x, y=rng.poisson(rates))
    laws, fresh = posterior.predict(table), rng.poisson(rates)
    assert posterior.prior.kind == "count"
    assert laws.logpdf(fresh).mean() > stats.poisson.logpmf(fresh, rates).mean() - 0.05
    np.testing.assert_allclose(laws.pmf(np.arange(200)[:, None]).sum(axis=0), 1, atol=1e-6)


@pytest.mark.parametrize("offset", [0, -3.5])
def test_rates_are_the_same_as_numbers_booleans_or_words(offset):
    rng = np.random.default_rng(0)
    g, x = np.arange(200).repeat(50), rng.normal(size=10_000)
    level = offset + 0.6 * rng.normal(size=200)
    chance = special.expit(level[g] + x)
    hit = rng.random(len(g)) < chance
    posterior, table = fitted(["x"], g=g, x=x, y=hit.astype(int))
    found = posterior.predict(table).mean()
    grid = np.linspace(-2.5, 2.5, 101)[:, None]
    odds = offset + grid + x
    logs = (hit * odds - np.logaddexp(0, odds)).reshape(101, 200, -1).sum(axis=2)
    best = (special.softmax(logs - grid**2 / 0.72, axis=0)[:, g] * special.expit(odds)).sum(axis=0)
    assert rms(found - chance) < 1.12 * rms(best - chance)
    assert found.mean() == pytest.approx(hit.mean(), rel=0.05)
    at_the_mix = special.expit(level[:, None] + x[:2_000]).mean(axis=1)
    assert 0.84 < inside(posterior.adjusted().mean_interval(), at_the_mix).mean() < 0.96
    for values, label in ((hit, True), (np.where(hit, "yes", "no"), "yes")):
        other, _ = fitted(["x"], g=g, x=x, y=values)
        np.testing.assert_allclose(other.predict(table).pmf(label), found, atol=0.02)
        assert other.summary(categories=[label], level=0.9).height == 200


def test_a_group_feature_that_wavers_still_places_new_groups():
    rng, g = np.random.default_rng(0), np.arange(200).repeat(10)
    miles = rng.integers(100, 2_600, 200)[g] + (rng.random(len(g)) < 0.3) * (g % 9 == 0)
    minutes = (20 + miles / 8) * np.exp(rng.normal(0, 0.03, 200)[g] + rng.normal(0, 0.05, len(g)))
    posterior, _ = fitted(["miles"], g=g, miles=miles, y=minutes.round())
    new = np.arange(200, 2_500, 7)
    found = posterior.predict({"g": np.full(len(new), -1), "miles": new}).median()
    np.testing.assert_allclose(found, 20 + new / 8, rtol=0.06)


def test_a_rare_flag_belongs_to_its_rows():
    rng, g = np.random.default_rng(0), np.arange(200).repeat(20)
    flag = (g < 10) & (rng.random(len(g)) < 0.4)
    posterior, _ = fitted(["flag"], g=g, flag=flag, y=rng.normal(5.0 * flag))
    assert posterior.estimate().mean()[:10].mean() > 1.5
    assert posterior.adjusted().estimate().mean()[:10].mean() < 0.5


def test_many_categories_follow_their_groups_features():
    rng = np.random.default_rng(0)
    kind, menus = rng.integers(6, size=400), rng.dirichlet(np.full(12, 0.4), 6)
    truth = np.array([rng.dirichlet(40 * menus[own] + 0.01) for own in kind])
    g = np.arange(400).repeat(6)
    dishes = np.array([rng.choice(12, p=truth[own]) for own in g]).astype(str)
    posterior, table = fitted(["kind"], g=g, kind=kind[g].astype(str), y=dishes)
    asked = np.arange(12).astype(str)[:, None]

    def error(laws, masses):
        return abs(laws.pmf(asked).T - masses).sum(axis=1).mean() / 2

    assert error(posterior.estimate(), truth) < 0.85 * error(
        sp.fit("y", "g", data=table, rng=0).estimate(), truth
    )
    assert error(posterior.predict({"g": [-1] * 6, "kind": list("012345")}), menus) < 0.15
    assert (posterior.p_value() < 0.05).mean() < 0.09
    assert posterior.prior.effects()["kind"].size > 0.05
    with pytest.raises(sp.InputError, match="'x' varies within groups"):
        fitted(["x"], g=g, x=rng.normal(size=len(g)), y=dishes)


def test_dates_gaps_and_crossed_group_columns():
    rng = np.random.default_rng(0)
    days, (store, brand) = rng.integers(700, size=6_000), rng.integers(15, size=(2, 6_000))
    price, lost = rng.normal(size=6_000), rng.random(6_000) < 0.2
    mean = (
        days / 350
        + (days % 7 == 5)
        + np.where(lost, 1.5, -price)
        + rng.normal(size=(2, 15))[[[0], [1]], [store, brand]].sum(axis=0)
    )
    when = [datetime(2024, 1, 1) + timedelta(int(day)) for day in days]
    table = pl.DataFrame(
        {
            "store": store,
            "brand": brand,
            "when": when,
            "price": np.where(lost, np.nan, price),
            "y": rng.normal(mean, 0.5),
        }
    )
    unseen = (store + brand) % 5 == 0
    features = ["store", "brand", "when", "price"]
    posterior = sp.fit(
        "y", ["store", "brand"], data=table.filter(~unseen), features=features, rng=0
    )
    assert rms(posterior.predict(table.filter(unseen)).mean() - mean[unseen]) < 0.12
    effects = posterior.prior.effects()
    weekday = effects["when (weekday)"]
    assert weekday.values[weekday.effect.argmax()] == "Saturday"
    assert np.ptp(weekday.effect) == pytest.approx(1, abs=0.1)
    assert effects["price"].values[-1] is None and effects["price"].effect[-1] == pytest.approx(
        1.2, abs=0.2
    )


def test_effects_are_the_true_ones_within_their_intervals():
    covered = []
    for seed in range(6):
        prior = sp.learn(
            "score", "school", data=schools(seed, confounding=1.5).table, features=FEATURES, rng=0
        )
        found = prior.effects()["background"]
        truth = SLOPE * (found.values - prior.model.sample[:, 1].mean())
        assert rms(found.effect - truth) < 0.1
        covered.extend(inside((found.low, found.high), truth))
    assert np.mean(covered) > 0.75
    assert "background   size 1." in repr(prior.effects())
    assert prior.effects().table().columns == ["feature", "value", "effect", "low", "high"]
    assert prior.effects().plot(feature="district").get_xlabel() == "district"
    assert len(prior.effects().plot().lines) == 3


def test_p_values_and_plans_keep_their_meaning():
    world = schools(2, count=500, confounding=1.5)
    odd = pl.col("school") == world.table["school"].mode().min()
    table = world.table.with_columns(pl.col("score") + 4 * odd)
    posterior = sp.learn("score", "school", data=world.table, features=FEATURES, rng=0).update(
        "score", "school", data=table
    )
    p_values = posterior.p_value()
    assert p_values[table.filter(odd)["school"][0]] < 0.001
    assert 0.015 < (p_values < 0.05).mean() < 0.08 and 0.4 < (p_values < 0.5).mean() < 0.6
    # The chance of a value under the median has a standard error of 0.5 / sqrt(n) at most.
    needed = posterior.prior.rows_needed(width=0.1, at=0.0).total
    assert 0.4 < needed / (2 * 1.645 * 0.5 / 0.1) ** 2 < 1.1
    assert posterior.plan(500)["new_rows"].sum() == 500


def test_useless_features_change_nothing():
    rng, table = np.random.default_rng(0), schools(3).table
    noise = {
        "id": np.arange(len(table)).astype(str),
        "number": np.arange(len(table)),
        "x": rng.normal(size=len(table)),
        "same": 1,
        "empty": None,
    }
    table = table.with_columns(
        **{
            name: pl.Series(cells) if np.ndim(cells) else pl.lit(cells)
            for name, cells in noise.items()
        }
    )
    posterior = sp.fit("score", "school", data=table, features=[*noise, "school"], rng=0)
    blind = sp.fit("score", "school", data=table, rng=0)
    assert rms(posterior.predict(table).icdf(LEVELS) - blind.predict(table).icdf(LEVELS)) < 0.05
    assert set(posterior.prior.effects().unused) == {*noise, "school"}
    assert len(posterior.prior._features[0].levels) == 1


def test_the_backtest_says_what_the_features_bought():
    table = schools(4, rows=(20, 40)).table
    result = sp.backtest("score", "school", data=table, features=FEATURES, rng=0)
    assert result.gain_from_features.value == pytest.approx(1 - 1 / np.hypot(SLOPE, 1), abs=0.04)
    assert "The features cut the quantile loss by 2" in result.verdict
    assert result.table()["method"].to_list() == ["sparseprior", "pool", "alone", "no features"]
    assert result.scores["sparseprior"]["coverage"].value == pytest.approx(0.9, abs=0.025)
    useless = table.with_columns(background=np.random.default_rng(0).normal(size=len(table)))
    assert (
        "The features do not help."
        in sp.backtest("score", "school", data=useless, features=["background"], rng=0).verdict
    )
    passed = table.with_columns(pl.col("score") > 0)
    assert (
        "raise the log score"
        in sp.backtest("score", "school", data=passed, features=FEATURES, rng=0).verdict
    )
