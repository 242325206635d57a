"""Distances that a far tail decides, against closed forms."""

import numpy as np
import pytest
from scipy import stats

import sparseprior as sp

CAUCHIES = sp.Prior.from_distributions([stats.cauchy(), stats.cauchy(2)]).estimate()


@pytest.mark.parametrize(
    ("p", "q", "metric"),
    [
        (stats.norm(), stats.uniform(-100, 200), "kl"),
        (stats.cauchy(), stats.norm(), "kl"),
        (stats.cauchy(), stats.laplace(), "kl"),
        (stats.t(2), stats.norm(), "kl"),
        (stats.uniform(), stats.levy(), "kl"),
        (stats.poisson(3), stats.binom(1000, 0.003), "kl"),
        (stats.zipf(1.5), stats.geom(0.1), "kl"),
        (CAUCHIES, stats.norm(), "kl"),
        (stats.cauchy(), stats.norm(), "w1"),
        (stats.cauchy(), stats.cauchy(scale=2), "w1"),
        (stats.cauchy(scale=1e-14), stats.norm(scale=1e-14), "w1"),
        (sp.empirical([0, 1]), stats.pareto(1), "w1"),
        (stats.zipf(2), stats.poisson(1), "w1"),
        (CAUCHIES, stats.norm(), "w1"),
    ],
)
def test_an_infinite_distance_is_infinite(p, q, metric):
    assert sp.distance(p, q, metric) == np.inf


@pytest.mark.parametrize(
    ("p", "q", "metric", "expected"),
    [
        (stats.pareto(1.1), stats.uniform(), "w1", 11 - 0.5),
        (stats.pareto(1.01), sp.empirical([0, 1]), "w1", 101 - 0.5),
        (stats.pareto(1.1), stats.pareto(1.5), "w1", 11 - 3),
        (stats.pareto(0.5), stats.pareto(0.5, loc=1), "w1", 1),
        (stats.cauchy(), stats.cauchy(1), "w1", 1),
        (CAUCHIES, stats.cauchy(), "w1", 1),
        (stats.lognorm(8), stats.uniform(-1), "w1", np.exp(32)),
        (stats.zipf(2.2), stats.bernoulli(0.5), "w1", stats.zipf(2.2).mean() - 0.5),
        (stats.t(2.2), stats.norm(), "kl", np.log(2 * np.pi) / 2 + 5.5 - stats.t(2.2).entropy()),
        (stats.t(3), stats.laplace(), "kl", np.log(2) + 12**0.5 / np.pi - stats.t(3).entropy()),
    ],
)
def test_a_heavy_tail_counts_in_full(p, q, metric, expected):
    assert sp.distance(p, q, metric) == pytest.approx(expected, rel=2e-3)


def test_expectations_are_whole_or_refused():
    found = sp.distance(stats.pareto(1.1), stats.uniform(), "ipm", functions=[np.abs])
    assert found == pytest.approx(10.5, rel=1e-3)
    with pytest.raises(sp.InputError, match="Function 1 has no finite expectation"):
        sp.distance(stats.cauchy(), stats.norm(), "ipm", functions=[np.cos, np.abs])


@pytest.mark.parametrize("unit", [1e-14, 1e50])
def test_transport_of_vectors_follows_their_unit(unit):
    x, y = np.random.default_rng(0).normal(size=(2, 30, 2))
    plain, scaled = (sp.distance(sp.empirical(x * k), sp.empirical(y * k), "w1") for k in (1, unit))
    assert scaled / unit == pytest.approx(plain)
