"""Every form and mix of forms, on awkward tables: laws are still laws, and every call answers."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sparseprior as sp

LEVELS = np.linspace(0, 1, 7)[:, None]
VALUES = {  # from a normal signal; none is negative, so any may have an exposure
    "skewed": lambda z, rng: np.exp(2 * z),
    "tiny": lambda z, rng: 1e-20 * np.exp(z),
    "rare counts": lambda z, rng: rng.poisson(0.05 * np.exp(z)),
    "huge counts": lambda z, rng: rng.poisson(1e7 * np.exp(z / 100)),
    "grades": lambda z, rng: z.round().clip(-1, 2) + 2,
    "zeros": lambda z, rng: (np.exp(z) * (rng.random(len(z)) < 0.3)).round(2),
    "wild": lambda z, rng: np.where(np.arange(len(z)) == 1, 1e12, np.exp(z).round(2)),
}


def table_of(kind, groups, rows, side, share, seed=0):
    rng, g = np.random.default_rng(seed), np.arange(groups).repeat(rows)
    x = rng.normal(size=len(g))
    y = 1.0 * VALUES[kind](x + rng.normal(rng.normal(size=groups)[g]), rng)
    limits = np.quantile(y, 1 - share if side == "right" else share, method="lower")
    is_cut = (y > limits if side == "right" else y < limits) & (rng.random(len(g)) < 0.9)
    extra = {"t": rng.lognormal(size=len(g)), "w": rng.lognormal(size=len(g))}
    return {"g": g, "x": x, "y": np.where(is_cut, limits, y), "cut": is_cut, **extra}


@settings(derandomize=True, deadline=None, max_examples=30)
@given(
    st.sampled_from(list(VALUES)),
    st.sampled_from([(2, 30), (3, 3), (25, 2), (20, 20)]),
    st.sampled_from(["right", "left"]),
    st.sampled_from([0.1, 0.8]),
    st.sets(st.sampled_from(["censored", "exposure", "weights", "features"]), min_size=1),
)
def test_any_mix_of_forms_gives_real_distributions(kind, shape, side, share, forms):
    table = table_of(kind, *shape, side, share)
    named = {"censored": "cut", "exposure": "t", "weights": "w", "features": ["x"]}
    options = {form: named[form] for form in forms} | (
        {"censoring": side} if "censored" in forms else {}
    )
    try:
        posterior = sp.fit("y", "g", data=table, rng=0, **options)
    except sp.InputError as error:
        assert "Fewer than two distinct" in str(error)
        return
    new = {
        **table,
        "g": table["g"] - 1,
        "x": 5 * table["x"],
        "t": table["t"] ** 4 * (table["g"] > 0),
    }
    for laws in (posterior.predict(new), posterior.estimate(), posterior.prior.estimate()):
        quantiles = laws.icdf(LEVELS)
        assert np.isfinite(quantiles).all() and quantiles.min() >= 0
        assert (np.diff(quantiles, axis=0) >= 0).all()
        assert (laws.mean() <= quantiles[-1] * (1 + 1e-6) + 1e-9).all()
    assert np.isfinite(posterior.summary(level=0.9).drop("group").to_numpy()).all()
    p_values = posterior.drift("y", "g", data=table)["p_value"].to_numpy()
    assert ((p_values >= 0) & (p_values <= 1)).all()


@pytest.mark.parametrize("form", ["censored", "exposure", "features"])
def test_p_values_are_about_uniform_and_find_the_odd_group(form):
    rng, g = np.random.default_rng(0), np.arange(300).repeat(8)
    x = rng.normal(size=len(g))
    means = np.append(40, rng.gamma(8, 0.5, 299))[g] * np.exp(x / 2 * (form != "censored"))
    y = rng.poisson(means)
    table = {"g": g, "x": x, "t": np.exp(x / 2), "y": y, "cut": y < 3, "floored": y.clip(min=3)}
    options = {
        "censored": {"censored": "cut", "censoring": "left"},
        "exposure": {"exposure": "t"},
        "features": {"features": ["x"]},
    }[form]
    p_values = sp.fit(
        "floored" if form == "censored" else "y", "g", data=table, rng=0, **options
    ).p_value()
    assert p_values.argmin() == 0 and p_values[0] < 0.005
    assert (p_values < 0.05).mean() < 0.08 and 0.35 < (p_values < 0.5).mean() < 0.6
    # Many censored rows tie at the limit, and ties make a p-value conservative.
    assert form == "censored" or (p_values < 0.05).mean() > 0.01
