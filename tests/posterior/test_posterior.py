import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tables import NUMERIC, by_group, column, prior_for

import sparseprior as sp

LEVELS = np.array([[0.1], [0.5], [0.9]])


@settings(derandomize=True, deadline=None, max_examples=15)
@given(
    st.sampled_from(NUMERIC),
    st.sampled_from([3, 700, 5_000]),
    st.integers(2, 5),
    st.integers(0, 99),
)
def test_rows_added_later_give_the_same_posterior(name, rows, batches, seed):
    values, groups = by_group(column(name, groups=3, rows=rows, seed=seed))
    first, *rest = np.array_split(np.random.default_rng(seed).permutation(len(values)), batches)
    later = prior_for(name).update(values[first], groups[first])
    for batch in rest:
        later = later.update(values[batch], groups[batch])
    at_once = prior_for(name).update(values, groups)
    np.testing.assert_array_equal(later.estimate().icdf(LEVELS), at_once.estimate().icdf(LEVELS))


@pytest.mark.parametrize("name", NUMERIC)
def test_a_group_alone_and_in_a_batch_of_several_blocks(name):
    values = column(name, groups=600, seed=1)
    posterior = prior_for(name).update(*by_group(values))
    for group in (0, 300, 599):
        alone = prior_for(name).update(values[group]).estimate().cdf(values[group])
        np.testing.assert_allclose(posterior.estimate().cdf(values.T)[:, group], alone, atol=1e-5)
        np.testing.assert_array_equal(posterior[group].estimate().cdf(values[group]), alone)


def test_a_group_with_no_rows_gets_the_prior():
    prior = prior_for("continuous")
    with pytest.warns(sp.MissingRowsWarning, match="Left out 2 rows"):
        posterior = prior.update([np.nan, 1.0, 2.0], ["empty", "full", None])
    assert (posterior.left_out, posterior.rows.tolist()) == (2, [0, 1])
    expected = prior.estimate().icdf(LEVELS)
    np.testing.assert_allclose(posterior["empty"].estimate().icdf(LEVELS), expected)
    np.testing.assert_allclose(prior.update([]).estimate().icdf(LEVELS), expected)
    assert prior.estimate().standard_deviation() == pytest.approx(np.sqrt(2), rel=0.1)


def test_updating_returns_a_new_value():
    first = prior_for("counts").update([1, 2], ["b", "b"])
    second = first.update([3, 4], ["a", "b"])
    assert (list(first), first.rows.tolist()) == (["b"], [2])
    assert (list(second), second.rows.tolist()) == (["a", "b"], [1, 3])


def test_mistakes_name_their_cause():
    posterior = prior_for("counts").update([1, 2], ["a", "b"])
    with pytest.raises(KeyError, match="no group 'c' among the 2"):
        posterior["c"]
    with pytest.raises(sp.InputError, match="needs group labels"):
        posterior.update([1])
    with pytest.raises(sp.InputError, match="level must be"):
        posterior.radius(90)
    with pytest.raises(sp.InputError, match="text in values"):
        posterior.update(["x"], ["a"])


@pytest.mark.parametrize(
    ("build", "kind"),
    [(pd.DataFrame, pd.DataFrame), (pl.DataFrame, pl.DataFrame), (pa.table, pa.Table)],
)
def test_summary_is_the_estimates_in_the_kind_of_table_that_came_in(build, kind):
    data = build({"g": ["b", "a", "b"], "v": [55.0, 70.1, 48.2]})
    posterior = prior_for("rounded").update("v", "g", data=data)
    summary, estimate = posterior.summary(quantiles=[0.5, 0.9], above=[60]), posterior.estimate()
    assert isinstance(summary, kind)
    assert pl.DataFrame(summary).to_dict(as_series=False) == {
        "group": ["a", "b"],
        "rows": [1, 2],
        "mean": estimate.mean().tolist(),
        "sd": estimate.standard_deviation().tolist(),
        "q0.5": estimate.median().tolist(),
        "q0.9": estimate.icdf(0.9).tolist(),
        "above_60": estimate.ccdf(60).tolist(),
    }


def test_summary_intervals_hold_their_estimates():
    summary = (
        prior_for("rounded").update(*by_group(column("rounded"))).summary([0.9], [60], level=0.9)
    )
    for name in ("q0.9", "above_60"):
        assert summary[name].is_between(summary[f"{name}_low"], summary[f"{name}_high"]).all()
        assert (summary[f"{name}_low"] < summary[f"{name}_high"]).all()
    assert summary["radius"].is_between(0.03, 0.5).all()


def test_groups_are_chosen_by_labels_or_by_a_mask():
    posterior = prior_for("counts").update([1, 2, 3, 4], [0, 1, 2, 3])
    assert list(posterior[[3, 1]]) == [3, 1]
    assert list(posterior[posterior.groups >= 2]) == [2, 3]


def test_tuples_as_labels_become_columns():
    data = pd.DataFrame({"key": [("a", 1), ("b", 2)], "v": [1, 2]})
    summary = prior_for("counts").update("v", "key", data=data).summary()
    assert summary[["group_0", "group_1"]].to_numpy().tolist() == [["a", 1], ["b", 2]]
