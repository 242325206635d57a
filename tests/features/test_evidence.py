"""Which effects are kept, and what features must not hide."""

import zipfile

import numpy as np
import polars as pl
import pytest
from scipy import special
from worlds import coverage, rms

import sparseprior as sp
from sparseprior.learning.regression import boosting


def fit(features, options=None, **columns):
    return sp.fit("y", "g", data=pl.DataFrame(columns), features=features, rng=0, **(options or {}))


def test_a_slight_effect_over_many_trials_is_kept_and_adjusted_for():
    rng, g, risky = np.random.default_rng(0), np.arange(50).repeat(2), np.tile([True, False], 50)
    share = rng.beta(2, 2, 50)[g]
    n = (200_000 * np.where(risky, share, 1 - share)).astype(int)
    y = rng.binomial(n, np.where(risky, 0.023, 0.02))
    posterior = fit(["risky"], {"trials": "n"}, g=g, y=y, n=n, risky=risky)
    rates = posterior.predict({"g": g, "risky": risky}).mean()
    assert rates[risky].mean() / rates[~risky].mean() == pytest.approx(1.15, abs=0.015)
    usual = y.sum() / n.sum()
    assert posterior.flag("mean", above=usual)["flagged"].sum() > 10
    assert posterior.adjusted().flag("mean", above=usual)["flagged"].sum() <= 1


@pytest.mark.parametrize("rows", [8, 20])
def test_a_group_that_works_only_nights(rows):
    rng, g = np.random.default_rng(0), np.arange(101).repeat(rows)
    night = (rng.random(len(g)) < 0.5) | (g == 100)
    y = rng.normal(10 + np.append(rng.normal(size=100), 0)[g] + 10 * night)
    nights = fit(["night"], g=g, y=y, night=night)[100]
    assert nights.mean_interval()[1] > y[g == 100].mean() - 0.5
    assert rows < 20 or nights.estimate().mean() > 19
    assert nights.adjusted().estimate().mean() == pytest.approx(15, abs=0.8)


def test_a_feature_may_raise_the_chance_of_a_claim_and_lower_its_size():
    rng, g = np.random.default_rng(0), np.arange(150).repeat(40)
    x, at = rng.normal(size=len(g)), np.array([-1.0, 1.0])
    y = (rng.random(len(g)) < special.expit(x - 1)) * rng.gamma(3, 10 * np.exp(-0.7 * x))
    laws = fit(["x"], g=g, y=y, x=x).predict({"g": [-1, -1], "x": at})
    np.testing.assert_allclose(laws.ccdf(0), special.expit(at - 1), atol=0.025)
    np.testing.assert_allclose(laws.mean() / laws.ccdf(0), 30 * np.exp(-0.7 * at), rtol=0.15)


def test_a_feature_moves_no_row_from_one_mode_to_another():
    rng, g = np.random.default_rng(0), np.arange(150).repeat(30)
    slow, x = special.expit(rng.normal(-2, 1, 150)), rng.normal(size=len(g))
    y = rng.normal(np.where(rng.random(len(g)) < slow[g], 100, 10) + 3 * x)
    posterior = fit(["x"], g=g, y=y, x=x)
    blind = rms(sp.fit(y, g, rng=0).estimate().ccdf(50) - slow)
    for at in (-2, 2):
        laws = posterior.predict({"g": np.arange(150), "x": np.full(150, at)})
        assert rms(laws.ccdf(50) - slow) < 1.15 * blind


def test_a_trend_is_followed_past_its_range_with_growing_uncertainty():
    rng, g, t = np.random.default_rng(0), np.arange(60).repeat(9), np.tile(np.arange(9.0), 60)
    levels = rng.normal(100, 3, 60)
    posterior = fit(["t"], g=g, y=rng.normal(levels[g] + 10 * t), t=t)
    near, far = (posterior.predict({"g": np.arange(60), "t": np.full(60, at)}) for at in (8, 20))
    np.testing.assert_allclose(far.median(), levels + 200, rtol=0.03)
    assert coverage(far.icdf([[0.05], [0.95]]), levels + 80 + 0.6 * 120) == 1  # if it bends
    assert near.standard_deviation().max() < 1.6


def test_trees_do_not_score_the_rows_that_they_were_fitted_to(monkeypatch):
    """If they did, what they leave would be too small, and every interval too narrow."""
    rng, g = np.random.default_rng(0), np.arange(60).repeat(60)
    x = rng.uniform(-2, 2, (2, len(g)))
    table = pl.DataFrame(
        {"g": g, "a": x[0], "b": x[1], "y": rng.normal(np.sin(2 * x[0] * x[1]), 0.3)}
    )
    monkeypatch.setattr(boosting, "_PATIENCE", 30)  # so that they fit some noise
    posterior = sp.fit("y", "g", data=table[::2], features=["a", "b"], rng=0)
    laws, later = posterior.predict(table[1::2]), table["y"][1::2].to_numpy()
    assert coverage(laws.icdf([[0.05], [0.95]]), later) > 0.89


def test_the_value_in_other_units_is_refused():
    rng, g = np.random.default_rng(0), np.arange(30).repeat(10)
    y = rng.lognormal(size=300)
    for other in (1.8 * y + 32, -np.log(y), (y / 0.3048).round(1)):
        with pytest.raises(sp.InputError, match="'other' is the value itself in other units"):
            fit(["other"], g=g, y=y, other=other)


def test_a_feature_that_one_group_has_changes_little():
    rng, g = np.random.default_rng(0), np.arange(90).repeat(10)
    size = rng.normal(size=90)[g]
    columns = {"g": g, "y": rng.normal(size + rng.normal(size=90)[g]), "size": size}
    both = fit(["size", "rare"], rare=np.where(g == 7, 1.5, np.nan), **columns)
    assert rms(both.estimate().mean() - fit(["size"], **columns).estimate().mean()) < 0.05


def test_identifiers_without_an_effect_are_not_saved(tmp_path):
    rng, g = np.random.default_rng(0), np.arange(50).repeat(20)
    x, who = rng.normal(size=1_000), [f"patient-{k // 2}" for k in rng.permutation(1_000)]
    fit(["x", "who"], g=g, y=rng.normal(x), x=x, who=who).prior.save(tmp_path / "prior")
    saved = zipfile.ZipFile(tmp_path / "prior")
    content = b"".join(map(saved.read, saved.namelist()))
    assert b"patient" not in content and "patient".encode("utf-32-le") not in content
    later = {"g": [0], "x": [1.0], "who": ["patient-3"], "y": [1.0]}
    assert sp.load(tmp_path / "prior").update("y", "g", data=later).rows == 1
