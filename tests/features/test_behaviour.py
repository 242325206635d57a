"""With features, rows still add up and laws are still laws."""

import pickle
import subprocess
import sys

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import HistGradientBoostingRegressor
from worlds import FEATURES, schools

import sparseprior as sp
from sparseprior.integrations import dask as on_dask
from sparseprior.learning.regression import boosting

LEVELS = np.linspace(0, 1, 11)[:, None]
VALUES = {
    "numbers": pl.col("score"),
    "booleans": pl.col("score") > 0,
    "categories": (pl.col("district").str.slice(1).cast(int) % 4 + (pl.col("score") > 1)).cast(str),
}


@pytest.fixture(scope="module")
def table():
    return schools(0, count=80).table.with_columns(
        pl.col("score") + pl.col("background") * (pl.col("school") % 2)
    )


@pytest.fixture(scope="module")
def posterior(table):
    return sp.fit("score", "school", data=table, features=FEATURES, rng=0)


@pytest.mark.parametrize("kind", VALUES)
def test_rows_add_up_in_any_order_on_dask_and_through_a_file(table, kind, tmp_path):
    table, features = table.with_columns(score=VALUES[kind]), FEATURES[: 1 + (kind != "categories")]
    whole = sp.fit("score", "school", data=table, features=features, rng=0)
    assert whole.prior.effects().by_feature
    shuffled = table.sample(fraction=1, shuffle=True, seed=0)
    whole.prior.update("score", "school", data=shuffled[:3]).save(tmp_path / "saved")
    later = sp.load(tmp_path / "saved").update("score", "school", data=shuffled[3:].to_pandas())
    assert later.summary(level=0.9).equals(whole.summary(level=0.9))
    parts = dd.from_pandas(shuffled.to_pandas(), npartitions=5)
    spread = sp.fit("score", "school", data=parts, features=features, rng=0)
    assert pl.from_pandas(spread.adjusted().summary()).equals(whole.adjusted().summary())
    pd.testing.assert_frame_equal(
        on_dask.summary(whole.prior, "score", "school", data=parts), spread.summary(), atol=1e-5
    )
    laws = pickle.loads(pickle.dumps(later.predict(table)))
    np.testing.assert_array_equal(
        laws.logpdf(table["score"]), whole.predict(table).logpdf(table["score"])
    )
    sp.write_report(whole, tmp_path / "report.html")
    assert whole.plot().lines and whole.prior.plot().lines


def test_counts_are_repeated_rows(table, posterior):
    counted = posterior.prior.update("score", "school", data=table.with_columns(n=2), counts="n")
    assert counted.summary().equals(posterior.update("score", "school", data=table).summary())


def test_a_rows_law_does_not_depend_on_the_others(table, posterior):
    rows = table.drop("score").vstack(
        table.drop("score")[:3].with_columns(school=pl.Series([-1, None, -2]))
    )
    laws = posterior.predict(pl.concat([rows] * 3))
    assert laws.batch_shape == (3 * len(rows),)
    # The atoms are weighed in single precision, and BLAS rounds by the size of a block.
    for at in (0, 700, len(rows) - 1):
        alone = posterior.predict(rows[at]).icdf(LEVELS)[:, 0]
        np.testing.assert_allclose(laws[at + 2 * len(rows)].icdf(LEVELS[:, 0]), alone, atol=1e-5)
    one = posterior[0].predict(rows[:1].drop("school"))
    np.testing.assert_allclose(one.mean(), laws[0].mean(), atol=1e-5)
    assert sp.distance(laws[0], laws[0].to_scipy()) < 1e-3


def test_without_features_a_row_gets_its_groups_estimate(table):
    posterior = sp.fit(table["score"].to_numpy(), table["school"].to_numpy(), rng=0)
    expected = [
        posterior[7].estimate().mean(),
        posterior.prior.estimate().mean(),
        posterior[2].estimate().mean(),
    ]
    np.testing.assert_allclose(
        posterior.predict({"group": [7, 999, 2]}).mean(), expected, atol=1e-4
    )
    np.testing.assert_allclose(posterior.predict(None, [7, 999, 2]).mean(), expected, atol=1e-4)
    assert posterior.adjusted() is posterior


def test_means_stay_sane_far_outside_the_training_range(table):
    prices = table.with_columns(pl.col("score").exp().round(2))
    posterior = sp.fit("score", "school", data=prices, features=FEATURES, rng=0)
    far = posterior.predict(
        {"school": [0, -1] * 2, "district": ["d1"] * 4, "background": [-1e9, -1e9, 1e9, 1e9]}
    )
    assert (far.icdf(0) >= 0).all() and (far.mean()[:2] < prices["score"].median()).all()
    assert (prices["score"].median() < far.mean()[2:]).all() and (
        far.mean() < 30 * prices["score"].max()
    ).all()


VALUE_MAKERS = {
    "plain": lambda z, rng: z,
    "tiny": lambda z, rng: 1e-30 * z,
    "offset": lambda z, rng: 1e9 + z.round(1),
    "skewed": lambda z, rng: np.exp(2 * z),
    "heavy": lambda z, rng: z + rng.standard_cauchy(len(z)),
    "zeros": lambda z, rng: np.maximum(z, 0),
    "grades": lambda z, rng: z.round().clip(-1, 2) + 3,
    "rare": lambda z, rng: 1.0 * (z >= np.sort(z)[-2]),
    "wild": lambda z, rng: np.where(np.arange(len(z)) == 1, 1e12, z.round(2)),
    "constant": lambda z, rng: 0 * z,
}


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.sampled_from(list(VALUE_MAKERS)),
    st.sampled_from([2, 3, 30]),
    st.sampled_from([2, 40]),
    st.sampled_from([0, 0.5]),
    st.sampled_from([0, 1, 300]),
)
def test_any_table_gives_real_distributions(maker, groups, rows, noise, spread):
    rng, g = np.random.default_rng(0), np.arange(groups).repeat(rows)
    x, kind = rng.normal(size=len(g)), rng.integers(3, size=len(g))
    y = VALUE_MAKERS[maker](
        x
        + kind
        + noise * rng.normal(size=len(g))
        + np.tanh(rng.normal(size=groups)[g]) * (spread if maker != "skewed" else 1),
        rng,
    )
    table = {
        "g": g,
        "x": np.where(np.arange(len(g)) % 17 == 3, np.nan, x),
        "kind": kind.astype(str),
        "half": g % 2,
        "y": y,
    }
    posterior = sp.fit("y", "g", data=table, features=["x", "kind", "half"], rng=0)
    new = {**table, "g": g - 1, "x": x * 5, "kind": (kind + 1).astype(str)}
    for laws in (posterior.predict(new), posterior.estimate(), posterior.adjusted().estimate()):
        quantiles = laws.icdf(LEVELS)
        assert np.isfinite(quantiles).all() and (np.diff(quantiles, axis=0) >= 0).all()
        assert y.min() < 0 or quantiles.min() >= 0
        assert (laws.cdf(quantiles) >= LEVELS - 1e-4).all()
        assert ((quantiles[0] <= laws.mean() + 1e-6) & (laws.mean() - 1e-6 <= quantiles[-1])).all()
    assert np.isfinite(posterior.summary(level=0.9).drop("group").to_numpy()).all()
    assert np.isfinite(posterior.predict(table).logpdf(y)).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.drop("district"), "feature 'district' is missing"),
        (
            lambda t: t.with_columns(pl.col("background").cast(str)),
            "'background' has changed its type",
        ),
        (lambda t: t.with_columns(district=3), "'district' has changed its type"),
        (lambda t: t.with_columns(background=pl.date(2024, 1, 1)), "from numbers to dates"),
        (lambda t: t.with_columns(background=np.inf), "infinite value in feature 'background'"),
        (lambda t: t.with_columns(pl.col("school").cast(str)), "only in type"),
    ],
)
def test_a_changed_table_is_refused(table, posterior, change, message):
    with pytest.raises(sp.InputError, match=message):
        posterior.update("score", "school", data=change(table))
    with pytest.raises(sp.InputError, match=message):
        posterior.predict(change(table))


def test_other_mistakes_are_named(table, posterior):
    def learn(values, features):
        return sp.learn(values, "school", data=table.with_columns(copy="score"), features=features)

    for call, message in [
        (lambda: learn("score", ["score"]), "the value itself"),
        (lambda: learn("score", ["copy"]), "copy of the value"),
        (lambda: learn("score", ["district"] * 2), "named twice"),
        (lambda: learn(["score", "background"], ["district"]), "these are vectors"),
        (lambda: posterior.update([1.0], [0]), "pass it as data="),
        (lambda: posterior.predict(table[:0]), "no rows"),
        (lambda: learn("score", []).effects(), "has no features"),
    ]:
        with pytest.raises(sp.InputError, match=message):
            call()


def test_saved_trees_predict_as_the_librarys_do(monkeypatch):
    rng, models = np.random.default_rng(0), []
    x = rng.integers(40, size=(900, 2)).astype(float)
    target, folds = np.sin(x[:, 0] / 5) * (x[:, 1] > 20) + 3 * (x[:, 0] == 0), np.arange(900) % 3
    x[x[:, 0] == 0, 1] = np.nan
    fit = HistGradientBoostingRegressor.fit
    monkeypatch.setattr(
        HistGradientBoostingRegressor,
        "fit",
        lambda self, *given, **more: models.append((given[1], fit(self, *given, **more))),
    )
    ours = boosting.boosted(x, target, np.ones(900), folds, boosting.Growth(8, 5, 0.3, 1.5), 0)(
        x, np.zeros(900, int)
    )
    (model,) = (one for seen, one in models if np.isclose(seen.sum(), target[folds != 0].sum()))
    theirs = list(model.staged_predict(x))[model.validation_score_.argmax() - 1]
    assert np.corrcoef(ours, theirs)[0, 1] > 1 - 1e-9


def test_a_table_without_features_loads_none_of_this(posterior, tmp_path):
    posterior.save(tmp_path / "saved")
    script = f"""
import sys, numpy as np, sparseprior as sp
sp.fit(np.random.default_rng(0).normal(size=60), np.arange(60) % 6).estimate().mean()
assert not [m for m in sys.modules if "sklearn" in m or ".regression" in m]
sp.load({str(tmp_path / "saved")!r}).estimate().mean()
assert "sklearn" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
