from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sparseprior as sp
from sparseprior.api import streaming
from sparseprior.data import excerpt, pooling
from sparseprior.data.gathering import gather


def batches(values, groups, size):
    for start in range(0, len(values), size):
        yield gather(values[start : start + size], groups[start : start + size], kind=None)


def assert_same(first, second):
    assert first.groups.tolist() == second.groups.tolist()
    assert first.left_out == second.left_out
    for part in ("offsets", "values", "counts", "depth", "levels"):
        assert np.array_equal(getattr(first.tally, part), getattr(second.tally, part)), part


@pytest.fixture
def small_buffers(monkeypatch):
    monkeypatch.setattr(pooling, "LEAST_BUFFER", 500)
    monkeypatch.setattr(pooling, "_ENTRIES_AT_ONCE", 700)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(0, 999), st.sampled_from(["numbers", "categories", "vectors"]))
def test_pooling_parts_equals_counting_at_once(seed, kind):
    rng = np.random.default_rng(seed)
    numbers = rng.choice([1.0, 2.0, 3.0, 4.0, np.nan], (30, 2))
    values = {
        "numbers": numbers[:, 0],
        "categories": rng.choice(np.array(["x", "y", "z", None]), 30),
        "vectors": numbers,
    }[kind]
    groups = rng.choice(np.array([*"abcdefgh", None]), 30)
    cuts = pairwise([0, *np.sort(rng.integers(31, size=4)), 30])
    parts = [gather(values[a:b], groups[a:b], kind=None) for a, b in cuts]
    assert_same(pooling.pooled(parts), gather(values, groups, kind=None))


def test_two_passes_give_exactly_learn_and_update_in_any_order(small_buffers):
    rng = np.random.default_rng(0)
    groups = rng.geometric(0.3, 6_000)
    values = rng.normal(groups)
    order = rng.permutation(len(values))
    held = streaming.excerpt_of(batches(values[order], groups[order], 350), seed=3)
    prior = streaming.prior_from(held, kind=None, support=None, step=None, seed=3)
    streamed = streaming.condition_on(prior, batches(values[order], groups[order], 350))

    expected = sp.learn(values, groups, rng=3).update(values, groups)
    assert len(expected._counted.tally.values) < len(values), "large groups should be compacted"
    assert_same(streamed._counted, expected._counted)
    assert np.array_equal(streamed.estimate().mean(), expected.estimate().mean())


def test_a_large_table_leaves_a_bounded_fair_sample(small_buffers, monkeypatch):
    monkeypatch.setattr(excerpt, "MOST_HELD", 2_000)
    monkeypatch.setattr(excerpt, "SAMPLED_GROUPS", 30)
    monkeypatch.setattr(excerpt, "SAMPLED_ROWS", 50)
    values = np.linspace(0, 1, 60_000)  # sorted, so that favouring early or late rows would show
    groups = np.random.default_rng(0).integers(100, size=len(values))
    held = streaming.excerpt_of(batches(values, groups, 1_000), seed=0)
    sample = streaming.rows_to_learn_from(held)

    assert np.array_equal(held.sizes, np.bincount(groups))
    assert len(sample.groups) == 30
    assert sample.tally.rows.mean() == pytest.approx(50, abs=4)
    assert np.histogram(sample.tally.values, 5)[0] == pytest.approx(300, abs=55)
    prior = streaming.prior_from(held, kind=None, support=None, step=None, seed=0)
    assert (prior.training_groups, prior.training_rows) == (100, 60_000)
