from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import sparseprior as sp
from sparseprior.data.tally import Tally
from sparseprior.learning.backtest import run
from sparseprior.learning.backtest.judges import Exam, OfCategories, OfNumbers
from sparseprior.learning.backtest.kernels import Kernels, Line
from sparseprior.learning.backtest.result import Backtest, Score
from sparseprior.learning.scale import stated_scale

LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
NORMAL_LOSS = stats.norm.pdf(stats.norm.ppf(LEVELS)).mean()


def normal_groups(groups, rows, between, columns=()):
    rng = np.random.default_rng(0)
    means = rng.normal(0, between, (groups, *columns)).repeat(rows, axis=0)
    return rng.normal(means), np.arange(groups).repeat(rows)


def is_near(score, truth, slack=0.0):
    return abs(score.value - truth) < 3 * score.standard_error + slack


def test_normal_groups_score_as_theory_says():
    result = sp.backtest(*normal_groups(800, 70, between=1), rng=0)
    for method, variance in {"sparseprior": 1 + 1 / 11, "pool": 2}.items():
        scores = result.scores[method]
        assert is_near(scores["log_score"], -stats.norm(0, variance**0.5).entropy(), 0.01)
        assert is_near(scores["quantile_loss"], NORMAL_LOSS * variance**0.5)
        assert is_near(scores["coverage"], 0.9)
    # The rival is fair: it comes close to the best that ten normal rows allow.
    mean_log_sd = (special.digamma(4.5) - np.log(4.5)) / 2
    student = -stats.t(9, 0, 1.1**0.5).entropy() - mean_log_sd
    assert is_near(result.scores["alone"]["log_score"], student)
    assert result.pooling_helps and result.groups_differ and not result.worth_is_lower_bound
    assert 11 < result.worth < 30
    low, high = result.worth_interval
    assert low < result.worth < high
    assert repr(result).startswith(
        f"10 rows here are worth {result.worth:.0f} alone (90% interval: {low:.0f} to {high:.0f})."
    )
    # The mean of the 17 hidden rows has its own noise.
    for method, variance in {"sparseprior": 1 / 11, "pool": 1, "alone": 1 / 10}.items():
        assert is_near(result.scores[method]["mean_error"], (variance + 1 / 17) ** 0.5)
    tail = stats.norm.sf(2**0.5 * stats.norm.ppf(0.9) - stats.norm.ppf(np.arange(0.5, 999) / 999))
    noise = np.mean(tail * (1 - tail))
    assert is_near(result.scores["pool"]["tail_error"], (tail.var() + noise / 17) ** 0.5)
    assert is_near(result.scores["alone"]["tail_error"], (noise / 10 + noise / 17) ** 0.5)


def test_equal_groups_are_never_said_to_be_alike():
    result = sp.backtest(*normal_groups(800, 30, between=0), rng=0)
    assert not result.groups_differ and result.worth_is_lower_bound
    assert result.verdict == (
        "10 rows here are worth at least 23 alone. "
        "Whether the groups differ is inconclusive: there are too few rows to tell them from the "
        "pool."
    )


def test_a_few_equal_groups_of_counts_do_not_differ():
    values = np.random.default_rng(0).poisson(2, 1200)
    assert not sp.backtest(values, np.arange(1200) % 40, rng=0).groups_differ


def test_groups_with_nothing_in_common_gain_nothing():
    rng, groups = np.random.default_rng(0), np.arange(6).repeat(600)
    values = 50.0 * groups**3 + np.exp(rng.normal(size=3600) * (groups % 3 + 0.3)) * (-1) ** groups
    result = sp.backtest(values, groups, rows=300, rng=0)
    assert result.groups_differ and not result.pooling_helps
    assert result.verdict.startswith("Whether pooling helps is inconclusive")  # of six groups


def test_categories_score_as_their_dirichlet_does():
    rng = np.random.default_rng(0)
    counts = rng.multinomial(50, rng.dirichlet([8, 3, 1, 1], 800))
    table = pd.DataFrame({"v": list("abcd") * 800, "g": np.arange(3200) // 4, "n": counts.ravel()})
    result = sp.backtest("v", "g", data=table, counts="n", rng=0)
    best = np.array([8, 3, 1, 1]) + rng.multinomial(10, rng.dirichlet([8, 3, 1, 1], 20_000))
    assert is_near(result.scores["sparseprior"]["log_score"], -stats.entropy(best.T).mean())
    assert is_near(result.scores["pool"]["log_score"], -stats.entropy([8, 3, 1, 1]))
    assert result.pooling_helps and result.measure == "log score"
    assert list(result.table().columns) == ["method", "log_score", "log_score_se"]
    assert isinstance(result.table(), pd.DataFrame)


def test_small_groups_of_vectors_show_half_their_rows():
    result = sp.backtest(*normal_groups(800, 6, between=1, columns=(2,)), rng=0)
    assert (result.rows, result.columns) == (3, 2)
    assert "too small for 10" in result.setting
    assert is_near(result.scores["sparseprior"]["log_score"], -stats.norm(0, 1.25**0.5).entropy())
    assert is_near(result.scores["sparseprior"]["coverage"], 0.9, 0.01)


def test_no_prior_sees_a_group_that_it_scores(monkeypatch):
    seen, checked, fit, score = {}, [], run.fit_prior, run._ours_and_pools

    def fitting(rows, **options):
        prior = fit(rows, **options)
        seen[prior] = rows.tally.values
        return prior

    def scoring(judges, learned, shown, exam):
        assert not np.isin(exam.whole.values, seen[learned.prior]).any()
        assert not np.isin(exam.whole.values, learned.pool.values).any()
        assert (shown.plus(exam.hidden).counts == 1).all()
        checked.extend(exam.whole.values)
        return score(judges, learned, shown, exam)

    monkeypatch.setattr(run, "fit_prior", fitting)
    monkeypatch.setattr(run, "_ours_and_pools", scoring)
    values, groups = normal_groups(3, 2, between=1)
    assert sp.backtest(values, groups, rng=0).rows == 1
    assert set(checked) == set(values)


@pytest.mark.parametrize(
    ("groups", "options", "message"),
    [
        ([0, 0, 1, 1], {}, "three groups"),
        ([None] * 4, {}, "missing value or group"),
        ([0, 1, 2, 2], {}, "1 with several"),
        ([0, 0, 1, 1], {"rows": 0}, "rows must be"),
    ],
)
def test_what_cannot_be_tested_is_refused(groups, options, message):
    with pytest.raises(sp.InputError, match=message):
        sp.backtest([1.0, 2, 3, 4], groups, **options)


def one_group(values):
    return Tally.of(np.zeros(len(values), int), np.array(values, float), None, 1)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(*[st.lists(st.sampled_from([0, 0, 1, 2.5, 7, -3, 1e9]), min_size=1, max_size=6)] * 2)
def test_the_rival_always_has_a_finite_score(shown, hidden):
    whole = one_group(shown + hidden)
    judge = OfNumbers.of(whole, None, stated_scale(1, None, None, None))
    assert np.isfinite(judge.marks_alone(one_group(shown), Exam(whole, one_group(hidden)))).all()


def test_every_kernel_keeps_its_mass_on_the_support():
    kernels = Kernels(one_group([0, 0, 1, 4, 9]), Line(1.0, 0.0, 0.0, 10.0, 2.0), np.array([0.5]))
    masses = np.diff(kernels.cdfs(np.arange(-0.5, 11)[:, None])[:, :, 0])
    assert (masses >= 0).all()
    np.testing.assert_allclose(masses.sum(axis=1), 1)
    weights = np.full(len(masses), 1 / len(masses))
    expected = (weights @ masses).cumsum().searchsorted(LEVELS)
    np.testing.assert_array_equal(kernels.icdf(weights, LEVELS[:, None])[:, 0], expected)


def test_frequencies_get_the_best_additive_smoothing():
    shown, hidden = one_group([0, 0, 0, 1]), one_group([0, 0, 0, 1, 1, 2])
    marks = OfCategories(np.array(list("abc"))).marks_alone(shown, Exam(hidden, hidden))
    added = np.geomspace(0.01, 100, 999)[:, None]
    scores = np.log(np.add([3, 1, 0], added) / (4 + 3 * added)) @ [3, 2, 1] / 6
    assert marks[0, 0] == pytest.approx(scores.max(), abs=1e-4)


def test_worth_is_read_off_the_curve():
    gains = {10: Score(0.3, 0.01), 20: Score(0.1, 0.01), 80: Score(-0.1, 0.01)}
    result = Backtest(10, 10, 50, {"alone": {}}, Score(1, 0.1), gains, (), 1, "polars")
    assert result.worth == pytest.approx(40)
    np.testing.assert_allclose(result.worth_interval, 40 * 4 ** (np.array([-1, 1]) * 0.01645 / 0.2))
    losing = replace(result, losses=(("tail_error", "pool"),))
    assert losing.verdict.endswith("For the tail, the pool does better.")
    behind = replace(result, gain_over_alone={5: Score(-0.1, 0.01), 10: Score(-0.2, 0.01)})
    assert behind.verdict.endswith("groups alone do better.")
