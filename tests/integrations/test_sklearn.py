import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GroupKFold, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks
from worlds import FEATURES, schools

import sparseprior as sp
from sparseprior.integrations.sklearn import GroupDensity, GroupRegressor


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    shop = rng.integers(40, size=800)
    sales = rng.normal(rng.normal(0, 2, 40)[shop])
    return pd.DataFrame({"sales": sales, "shop": [f"shop {number}" for number in shop]})


def test_scores_are_each_groups_log_density(table):
    model = clone(GroupDensity("shop", random_state=1)).fit(table[:500]).partial_fit(table[500:])
    prior = sp.learn("sales", "shop", data=table[:500], rng=1)
    posterior = prior.update("sales", "shop", data=table)
    asked = pd.DataFrame({"sales": [0.5, -1.0, 2.0], "shop": ["shop 7", "new", "shop 1"]})
    estimates = [posterior["shop 7"].estimate(), prior.estimate(), posterior["shop 1"].estimate()]
    expected = [estimate.logpdf(x) for estimate, x in zip(estimates, asked["sales"], strict=True)]
    assert model.score_samples(asked) == pytest.approx(expected, abs=1e-3)
    assert model.score(asked) == pytest.approx(np.mean(expected), abs=1e-3)


def test_cross_validation_finds_the_entropy_within_and_across_groups(table):
    doubled = FunctionTransformer(lambda rows: rows.assign(sales=2 * rows["sales"]))
    pipeline = make_pipeline(doubled, GroupDensity("shop"))
    known = cross_val_score(pipeline, table, cv=KFold(3))
    new = cross_val_score(pipeline, table, groups=table["shop"], cv=GroupKFold(3))
    assert known.mean() == pytest.approx(-stats.norm(scale=2).entropy(), abs=0.12)
    assert new.mean() == pytest.approx(
        -stats.norm(scale=2 * table["sales"].std()).entropy(), abs=0.2
    )


def test_categories_and_vectors(table):
    labelled = table.assign(sales=np.where(table["sales"] > 0, "up", "down"))
    both = pd.DataFrame({"sales": ["up", "down"], "shop": "shop 3"})
    masses = np.exp(GroupDensity(1).fit(labelled).score_samples(both))
    assert masses.sum() == pytest.approx(1, abs=0.01)
    of_new = np.exp(GroupDensity(1).fit(labelled).score_samples(both.assign(shop="new")))
    assert of_new[0] == pytest.approx((labelled["sales"] == "up").mean(), abs=0.1)

    wider = table.assign(noise=np.random.default_rng(1).normal(size=len(table))).to_numpy()
    score = GroupDensity(1).fit(wider[:600]).score(wider[600:])
    assert score == pytest.approx(-2 * stats.norm.entropy(), abs=0.25)


def test_misuse_is_named(table):
    with pytest.raises(NotFittedError):
        GroupDensity().score(table)
    with pytest.raises(ValueError, match="no column 'store'"):
        GroupDensity("store").fit(table)
    with pytest.raises(ValueError, match="feature names"):
        GroupDensity("shop").fit(table).score(table[["shop", "sales"]])


@parametrize_with_checks([GroupDensity(), GroupRegressor()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_labels_stay_exact_beside_floats(table):
    ids = table.assign(shop=10**18 + table["shop"].str.removeprefix("shop ").astype(int))
    model = GroupDensity("shop", random_state=np.random.RandomState(0)).fit(ids)
    assert list(model.posterior_) == [10**18 + number for number in range(40)]
    assert model.score(ids) == pytest.approx(GroupDensity("shop").fit(table).score(table), abs=0.02)
    with pytest.raises(ValueError, match="only in type"):
        model.score(ids.astype({"shop": str}))


def test_the_regressor_gives_each_rows_mean_and_quantiles():
    table = schools(0).table.to_pandas()
    X, y = table.drop(columns="score"), table["score"]
    model = GroupRegressor("school").fit(X[::2], y[::2]).partial_fit(X[1::2], y[1::2])
    prior = sp.learn("score", "school", data=table[::2], features=FEATURES, rng=0)
    laws = prior.update("score", "school", data=table).predict(table)
    np.testing.assert_allclose(model.predict(X), laws.mean())
    np.testing.assert_allclose(model.predict(X, quantiles=0.9), laws.icdf(0.9))
    np.testing.assert_allclose(model.predict(X, quantiles=[0.1, 0.9])[:, 1], laws.icdf(0.9))
    scores = cross_val_score(
        GroupRegressor(), X.to_numpy(), y, cv=KFold(2, shuffle=True, random_state=0)
    )
    assert scores.mean() == pytest.approx(1 - 1.12 / y.var(), abs=0.03)
