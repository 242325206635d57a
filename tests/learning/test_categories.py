"""What a learned prior for categories promises."""

import tracemalloc
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from tables import by_group

import sparseprior as sp

WORDS = np.array([f"w{k}" for k in range(40)])
TOPICS = np.random.default_rng(0).dirichlet(np.full(40, 0.15), 4)


def draw(masses, rows, rng):
    return np.array([rng.choice(masses.shape[1], rows, p=row) for row in masses])


@cache
def topics_prior():
    rng = np.random.default_rng(1)
    return sp.learn(*by_group(WORDS[draw(TOPICS[rng.integers(4, size=500)], 10, rng)]), rng=0)


def test_clusters_of_groups_are_found():
    rng = np.random.default_rng(2)
    truth = TOPICS[rng.integers(4, size=100)]
    estimate = topics_prior().update(*by_group(WORDS[draw(truth, 10, rng)])).estimate()
    assert np.abs(estimate.pmf(WORDS[:, None]).T - truth).sum(axis=1).mean() / 2 < 0.07


def test_two_levels_come_near_the_conjugate_answer():
    rng = np.random.default_rng(3)
    heads = rng.random((1_500, 12)) < rng.beta(2, 5, (1_500, 1))
    prior = sp.learn(*by_group(heads), rng=0)
    assert prior.kind == "categorical"
    for count in (0, 3, 7):
        one = prior.update([True, False], counts=[count, 12 - count])
        exact = stats.beta(2 + count, 17 - count)
        assert one.estimate().pmf(True) == pytest.approx(exact.mean(), abs=0.03)
        np.testing.assert_allclose(one.pmf_interval(True), exact.interval(0.9), atol=0.05)


def test_masses_add_up_and_samples_follow_them():
    estimate = topics_prior().update(["w1", "w1", "new"]).estimate()
    masses = estimate.pmf(estimate.categories)
    assert masses.sum() + estimate.unseen_mass == pytest.approx(1)
    assert estimate.mode() == estimate.categories[masses.argmax()]
    shares = (estimate.sample(50_000, rng=0)[:, None] == estimate.categories).mean(axis=0)
    np.testing.assert_allclose(shares, masses / masses.sum(), atol=0.007)


def test_a_new_category_has_mass_and_is_learned_by_the_group_that_shows_it():
    prior = topics_prior()
    assert prior.estimate().unseen_mass > prior.estimate().pmf("new") > 0
    posterior = prior.update(["new"] * 30 + ["w1"] * 30 + ["w1"], [0] * 60 + [1])
    shown, other = posterior.estimate().pmf("new")
    assert shown == pytest.approx(0.5, abs=0.1)
    assert other < 1e-6
    assert posterior[0].estimate().pmf("new") == pytest.approx(shown, abs=1e-5)


def test_rows_added_later_give_the_same_masses():
    at_once = topics_prior().update(["w3", "a", "z", "w3"], [1, 0, 1, 1])
    later = topics_prior().update(["w3", "z"], [1, 1]).update(["a", "w3"], [0, 1])
    labels = np.array([["a"], ["z"], ["w3"]])
    np.testing.assert_array_equal(at_once.estimate().pmf(labels), later.estimate().pmf(labels))


def test_fifty_thousand_levels_stay_sparse_and_the_unseen_mass_is_right():
    rng = np.random.default_rng(4)
    zipf = 1 / np.arange(1, 50_001)
    words = rng.choice(50_000, (1_500, 20), p=zipf / zipf.sum())
    prior = sp.learn(*by_group(words), kind="categorical", rng=0)
    missing = 1 - zipf[np.unique(words)].sum() / zipf.sum()
    assert prior.estimate().unseen_mass == pytest.approx(missing, rel=0.15)
    tracemalloc.start()
    summary = prior.update(*by_group(words)).summary()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1_500 * 50_000 * 8 / 5
    assert (summary["mode"] == 0).mean() > 0.95


def test_categorical_columns_are_recognised_and_kind_overrides():
    ratings, groups = by_group(np.random.default_rng(5).integers(1, 6, (30, 8)))
    table = pd.DataFrame({"g": groups, "n": ratings, "c": pd.Categorical(ratings)})
    assert sp.learn("n", "g", data=table, rng=0).kind == "count"
    assert sp.learn("c", "g", data=table, kind="count", rng=0).kind == "count"
    prior = sp.learn("c", "g", data=table, rng=0)
    assert prior.kind == "categorical"
    assert prior.estimate().mean() == pytest.approx(ratings.mean(), abs=0.1)
    with pytest.raises(sp.InputError, match="differ only in type"):
        prior.update(["1", "2"])
    with pytest.raises(sp.InputError, match="categories are like"):
        prior.update(["good", "poor"])


def test_a_table_with_one_category():
    estimate = sp.learn(["a"] * 20, np.arange(20) // 5, rng=0).estimate()
    assert 0.9 < estimate.pmf("a") < 1


def test_labels_have_no_mean():
    with pytest.raises(sp.InputError, match="no mean for categories"):
        topics_prior().estimate().mean()


@pytest.mark.parametrize("rule", ["medoid", "ball"])
def test_the_other_rules_pick_the_right_topic(rule):
    rows = WORDS[draw(TOPICS[:1], 30, np.random.default_rng(6))[0]]
    estimate = topics_prior().update(rows).estimate(rule, rng=0)
    assert np.abs(estimate.pmf(WORDS) - TOPICS[0]).sum() / 2 < 0.12


def test_groups_that_the_prior_was_learned_from_are_pulled_like_any_other():
    rng = np.random.default_rng(7)
    truth = rng.dirichlet(np.full(40, 0.3), 100)
    rows = by_group(WORDS[draw(truth, 100, rng)])
    masses = sp.learn(*rows, rng=0).update(*rows).estimate().pmf(WORDS[:, None]).T
    conjugate = ((rows[0].reshape(100, 100, 1) == WORDS).sum(axis=1) + 0.3) / 112
    assert np.abs(masses - truth).sum() < 1.04 * np.abs(conjugate - truth).sum()
