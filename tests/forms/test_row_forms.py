"""Trials, exposure, weights, censoring and ordered labels, against known truths."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from worlds import FORMS, LIKERT, coverage, rms, surveyed

import sparseprior as sp
from sparseprior.integrations import dask

GROUPS = np.arange(300)


def test_trials_match_the_true_beta_prior():
    rng = np.random.default_rng(0)
    rates, tries = rng.beta(6, 18, 300), np.geomspace(3, 2_000, 300).astype(int)
    hits = rng.binomial(tries, rates)
    posterior = sp.fit(hits, GROUPS, trials=tries, rng=0)
    assert rms(posterior.estimate().mean() - rates) < 1.05 * rms((hits + 6) / (tries + 24) - rates)
    assert 0.85 < coverage(posterior.mean_interval(), rates) < 0.95


def test_booleans_ones_and_trials_give_the_same_answers():
    rng, groups = np.random.default_rng(1), GROUPS.repeat(12)
    events = rng.random(len(groups)) < rng.beta(2, 5, 300)[groups]
    ones = sp.fit(events.astype(int), groups, rng=0).estimate().mean()
    booleans = sp.fit(events, groups, rng=0).estimate().pmf(True)
    trials = sp.fit(np.bincount(groups, events), GROUPS, trials=np.full(300, 12), rng=0)
    np.testing.assert_allclose(booleans, ones, atol=1e-6)
    np.testing.assert_allclose(trials.estimate().mean(), ones, atol=1e-6)


def test_exposure_matches_the_true_gamma_prior():
    rng = np.random.default_rng(2)
    rates, years = rng.gamma(3, 0.1, 300), np.geomspace(0.5, 300, 300)
    claims = rng.poisson(rates * years)
    posterior = sp.fit(claims, GROUPS, exposure=years, rng=0)
    exact = (claims + 3) / (years + 10)
    assert rms(posterior.estimate().mean() - rates) < 1.07 * rms(exact - rates)
    assert 0.85 < coverage(posterior.mean_interval(), rates) < 0.95
    ahead = posterior.predict({"group": GROUPS}, exposure=20.0)
    np.testing.assert_allclose(ahead.mean(), 20 * posterior.estimate().mean(), rtol=0.03)
    assert 0.85 < coverage(ahead.icdf([[0.05], [0.95]]), rng.poisson(20 * rates)) < 0.98


@pytest.mark.parametrize("groups", [3, 6, 30])
def test_a_new_group_has_a_sane_rate_after_a_small_table(groups):
    rng = np.random.default_rng(groups)
    years = rng.uniform(1, 200, groups)
    claims = rng.poisson(rng.gamma(3, 0.1, groups) * years)
    new = sp.learn(claims, np.arange(groups), exposure=years, rng=0).estimate()
    assert 0.7 < new.mean() / np.mean(claims / years) < 1.6
    assert new.variance() < 2


def test_no_events_at_all_leave_a_small_rate():
    posterior = sp.fit(np.zeros(30), np.arange(30), exposure=np.full(30, 100), rng=0)
    events = 3_000 * np.median(posterior.mean_interval()[1])
    assert 1 < events < 10  # 3 by the rule of three


@pytest.fixture(scope="module")
def survey():
    """The upper stratum is a third of each group, and two thirds of its rows."""
    rng, groups = np.random.default_rng(3), GROUPS.repeat(12)
    centres, upper = rng.normal(0, 0.5, 300), rng.random(len(groups)) < 2 / 3
    values, weights = rng.normal(centres[groups] + 2 * upper), np.where(upper, 1.0, 4.0)
    return values, groups, weights, centres + 2 / 3


def test_weights_remove_the_bias_of_a_stratum(survey):
    values, groups, weights, means = survey
    posterior = sp.fit(values, groups, weights=weights, rng=0)
    assert abs(np.mean(posterior.estimate().mean() - means)) < 0.08  # 0.67 without them
    assert 0.84 < coverage(posterior.mean_interval(), means) < 0.95
    assert (posterior.rows == 12).all()


@settings(max_examples=5, deadline=None, derandomize=True)
@given(st.floats(1e-9, 1e9))
def test_the_scale_of_weights_changes_nothing(survey, scale):
    values, groups, weights = (one[:360] for one in survey[:3])
    one, other = (sp.fit(values, groups, weights=weights * k, rng=0) for k in (1, scale))
    assert one.summary(level=0.9).equals(other.summary(level=0.9))


def test_a_heavy_row_is_one_row_and_no_tie(survey):
    values, groups, weights, _ = survey
    prior, own = sp.learn(values, groups, weights=weights, rng=0), values[:40]
    heavy = prior.update(own, weights=np.append(1e6, np.ones(39)))
    assert np.ptp(heavy.mean_interval()) > 0.85 * np.ptp(prior.update(own[:1]).mean_interval())
    assert np.ptp(heavy.estimate().cdf(own[0] + np.array([-0.01, 0.01]))) < 0.02
    even = prior.update(own, weights=np.full(40, 7)).estimate()
    assert even.mean() == pytest.approx(prior.update(own).estimate().mean(), abs=1e-6)


@pytest.mark.parametrize("side", ["right", "left"])
def test_censored_rows_give_the_true_cdf(side):
    rng, groups = np.random.default_rng(4), GROUPS.repeat(15)
    centres = rng.normal(0, 0.5, 300)
    times = np.exp(rng.normal(centres[groups], 0.8))
    sign = 1 if side == "right" else -1
    limits = np.exp(rng.normal(0.5 * sign, 0.6, len(times)))
    cut = sign * (times - limits) > 0
    posterior = sp.fit(np.where(cut, limits, times), groups, censored=cut, censoring=side, rng=0)
    at = np.array([[0.5], [1], [2]])
    truth = stats.norm.cdf(np.log(at), centres, 0.8)
    whole = sp.fit(times, groups, rng=0).estimate()
    assert rms(posterior.estimate().cdf(at) - truth) < 1.25 * rms(whole.cdf(at) - truth)
    assert 0.85 < coverage(posterior.cdf_interval(at), truth) < 0.95


def test_what_lies_past_the_end_of_a_study_is_doubtful():
    rng, groups = np.random.default_rng(5), GROUPS.repeat(15)
    scales = np.exp(rng.normal(0, 0.3, 300))
    times = rng.weibull(1.5, len(groups)) * scales[groups]
    times[groups == 0] = 9
    posterior = sp.fit(np.minimum(times, 1), groups, censored=times > 1, rng=0)
    estimate = posterior.estimate()
    assert estimate.ccdf(1.0).argmax() == 0
    assert np.isfinite(estimate.mean()).all()
    low, high = posterior.icdf_interval([[0.3], [0.99]])
    assert np.median(high[1] / low[1]) > 1.3 * np.median(high[0] / low[0])
    assert coverage((low[1], high[1]), scales * np.log(100) ** (1 / 1.5)) > 0.85


def test_ordered_labels_have_a_cdf_and_neighbours_share_strength():
    rng, groups = np.random.default_rng(6), GROUPS.repeat(8)
    centres, cuts = rng.normal(0, 0.7, 300), np.array([-1.5, -0.5, 0.5, 1.5])
    answers = np.array(LIKERT)[cuts.searchsorted(rng.normal(centres[groups]))]
    posterior = sp.fit(answers, groups, order=LIKERT, rng=0)
    estimate, labels = posterior.estimate(), np.array(LIKERT)[:, None]
    truth = stats.norm.cdf(cuts[:, None], centres)
    unordered = sp.fit(answers, groups, rng=0).estimate().pmf(labels).cumsum(axis=0)
    assert rms(estimate.cdf(labels[:4]) - truth) < rms(unordered[:4] - truth)
    assert 0.85 < coverage(posterior.cdf_interval(labels[:4]), truth) < 0.95
    medians = labels[(estimate.cdf(labels) < 0.5).sum(axis=0), 0]
    table = posterior.summary(above=["neutral"], level=0.9)
    assert table["q0.5"].to_list() == estimate.icdf(0.5).tolist() == medians.tolist()
    np.testing.assert_allclose(table["above_neutral"], estimate.pmf(labels[3:]).sum(axis=0), 1e-5)
    for column in (
        pl.Series(answers, dtype=pl.Enum(LIKERT)),
        pd.Categorical(answers, LIKERT, True),
    ):
        np.testing.assert_allclose(
            sp.fit(column, groups, rng=0).estimate().cdf(labels), estimate.cdf(labels)
        )


@pytest.mark.parametrize("features", [[], ["x"]], ids=["plain", "features"])
@pytest.mark.parametrize("weights", [{}, {"weights": "weight"}], ids=["even", "weighted"])
@pytest.mark.parametrize("form", FORMS)
def test_forms_combine_with_later_rows_saving_and_the_backtest(form, weights, features, tmp_path):
    table, (value, options) = surveyed(), FORMS[form]
    options = {**options, **weights, "features": features, "data": table, "rng": 0}
    posterior = sp.fit(value, "group", **options)
    expected = posterior.summary(level=0.8)
    later = posterior.prior.update(value, "group", data=table[1::2])
    later.save(tmp_path / "saved")
    later = sp.load(tmp_path / "saved").update(value, "group", data=table[::2])
    assert later.summary(level=0.8).equals(expected)
    laws = posterior.predict(table.drop("years"))
    middle = "neutral" if form == "order" else posterior.prior.estimate().icdf(0.4)
    told = np.corrcoef(laws.ccdf(middle), table["signal" if features else "effect"])[0, 1]
    assert told > 0.75
    result = sp.backtest(value, "group", **options)
    assert ("The features" in result.verdict) == bool(features)
    assert result.groups_differ


@pytest.mark.parametrize("form", FORMS)
def test_partitions_give_the_same_posterior(form):
    table, (value, options) = surveyed().to_pandas(), FORMS[form]
    options = {**options, "weights": "weight", "rng": 0}
    parts = dd.from_pandas(table, npartitions=3)
    found = dask.update(sp.learn(value, "group", data=parts, **options), value, "group", data=parts)
    expected = sp.fit(value, "group", data=table, **options)
    pd.testing.assert_frame_equal(found.summary(), expected.summary())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"trials": [5, 1, 5, 5]}, "more hits than trials; row 1 has 2 and 1"),
        ({"trials": [5, 5, 5.5, 5]}, "trials must be whole"),
        ({"exposure": [1, 1, -1, 1]}, "exposure must not be negative; row 2"),
        ({"exposure": [1, 0, 1, 1]}, "Events need some exposure"),
        ({"weights": [1, 1, 1, -2]}, "weights must not be negative; row 3"),
        ({"censored": [0, 2, 1, 1]}, "censored must hold booleans"),
        ({"censored": [1, 1, 1, 1]}, "not censored"),
        ({"censored": [0, 0, 0, 1], "censoring": "up"}, "censoring must be"),
        ({"censoring": "left"}, "pass censored= too"),
        ({"trials": [5] * 4, "exposure": [1] * 4}, "trials and exposure cannot"),
        ({"censored": [0] * 4, "trials": [5] * 4}, "trials and censored cannot"),
        ({"trials": [5] * 4, "order": [1, 2, 3, 4]}, "order and trials cannot"),
        ({"order": [1, 2, 3]}, "4 is not among"),
        ({"order": [1, 1]}, "distinct labels"),
    ],
)
def test_what_has_no_meaning_is_refused_by_name(options, cause):
    with pytest.raises(sp.InputError, match=cause):
        sp.fit([1, 2, 3, 4], ["a", "a", "b", "b"], **options)
