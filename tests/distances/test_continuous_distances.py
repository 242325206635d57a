from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats

import sparseprior as sp
from sparseprior.distances import simulated
from sparseprior.distances.between import cross, paired
from sparseprior.distances.route import ONLY, Metric
from sparseprior.distributions.from_scipy import FromScipy
from sparseprior.distributions.histogram import Histogram
from sparseprior.distributions.normal import Normal

METRICS = ["tv", "hellinger", "kl", "w1"]


def by_quadrature(p, q, metric, breaks=(-30, -3, 0, 1, 3, 60)):
    integrand = {
        "tv": lambda x: abs(p.pdf(x) - q.pdf(x)) / 2,
        "hellinger": lambda x: (np.sqrt(p.pdf(x)) - np.sqrt(q.pdf(x))) ** 2 / 2,
        "kl": lambda x: p.pdf(x) * (np.maximum(p.logpdf(x), -1e9) - np.maximum(q.logpdf(x), -1e9)),
        "w1": lambda x: abs(p.cdf(x) - q.cdf(x)),
    }[metric]
    edges = np.linspace(breaks[:-1], breaks[1:], 20_001)
    total = (integrand((edges[1:] + edges[:-1]) / 2) * np.diff(edges, axis=0)).sum()
    return np.sqrt(total) if metric == "hellinger" else total


def histogram(edges, masses, step=0.0):
    batch = Histogram.on_cells(np.array(edges, float), np.array([masses], float), step)
    return sp.Distribution._of(batch, single=True)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("scale", [1.0, 1 + 1e-7, 1.001, 0.3, 2.5])
def test_gaussians_have_closed_forms(metric, scale):
    p, q = stats.norm(0.2), stats.norm(1, scale)
    found = sp.distance(p, stats.Normal(mu=1, sigma=scale), metric)
    assert found.exact
    assert found == pytest.approx(by_quadrature(p, q, metric), rel=1e-6)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(
    ("p", "q"),
    [
        (stats.gamma(3), stats.expon(scale=2)),
        (stats.logistic(), stats.norm(0, 0.5)),
        (stats.uniform(), stats.norm(0.4)),
        (stats.logistic(), stats.logistic(1e-3)),
    ],
)
def test_other_laws_are_integrated(p, q, metric):
    found = sp.distance(p, q, metric)
    assert found.method == "integrated"
    assert found == pytest.approx(by_quadrature(p, q, metric), rel=1e-4)


def test_kl_is_infinite_where_the_second_law_has_no_mass():
    assert sp.distance(stats.norm(), stats.expon(), "kl") == np.inf


def test_w1_between_a_sample_and_a_density():
    assert sp.distance(sp.empirical([0.25, 0.75]), stats.uniform(), "w1") == pytest.approx(1 / 8)


def test_many_laws_on_shared_cells_agree_with_each_pair_alone():
    laws = [stats.gamma(shape) for shape in np.linspace(2, 5, 33)]
    matrix = sp.pairwise(laws)
    assert matrix.method == "integrated"
    np.testing.assert_allclose(matrix[3, ::8], sp.distance(laws[3], laws[::8]), atol=1e-5)


@pytest.mark.parametrize("bandwidth", [1.0, 1e-3])
def test_integrated_mmd_matches_the_gaussian_closed_form(bandwidth):
    exact = sp.distance(stats.norm(), stats.norm(1, 2), "mmd", bandwidth=bandwidth)
    disguised = stats.truncnorm(-30, 30), stats.truncnorm(-30, 30, 1, 2)
    found = sp.distance(*disguised, "mmd", bandwidth=bandwidth)
    assert (exact.method, found.method) == ("exact", "integrated")
    assert found == pytest.approx(exact, rel=1e-3)


def test_ipm_is_the_widest_gap_in_expectation():
    p, q = stats.expon(), stats.gamma(2)
    assert sp.distance(p, q, "ipm", functions=[np.abs, np.square]) == pytest.approx(6 - 2)
    tail = sp.distance(p, q, "ipm", functions=[lambda x: x > 1])
    assert tail == pytest.approx(q.sf(1) - p.sf(1), abs=1e-4)


def test_gaussian_locations_do_not_depend_on_the_ambient_dimension():
    means = np.random.default_rng(0).normal(size=(5, 3))
    gaps = np.linalg.norm(means[:, None] - means, axis=-1)
    family = Normal(means, 1.0, 1000)
    np.testing.assert_allclose(cross(family).value, 2 * special.ndtr(gaps / 2) - 1, atol=1e-14)
    np.testing.assert_allclose(cross(family, metric="w1").value, gaps)


@pytest.mark.parametrize("metric", ["tv", "hellinger", "kl"])
@pytest.mark.parametrize(
    ("p", "q"),
    [
        (Normal(np.zeros((1, 2)), 1.0, 5), Normal(np.ones((1, 2)), np.r_[1.6, 1.6, 1, 1, 1], 5)),
        (
            FromScipy.of([stats.multivariate_normal([0, 1], [[2, 1], [1, 1]])]),
            FromScipy.of([stats.multivariate_normal([1, 1], [[4, 2], [2, 2]])]),
        ),
    ],
)
def test_closed_forms_and_simulation_agree_on_vectors(p, q, metric):
    exact = paired(p, q, metric)
    drawn = simulated.route(p, q, Metric(metric, draws=40_000, rng=0)).pairs(ONLY, ONLY)
    assert exact.exact
    assert abs(exact.value - drawn.value) < 4 * drawn.standard_error < 0.03


def test_simulation_says_so_and_its_error_is_the_spread_between_seeds():
    p, q = stats.multivariate_normal([0, 0]), stats.multivariate_normal([0, 0], [[4, 0], [0, 1]])
    runs = [sp.distance(p, q, draws=500, rng=seed) for seed in range(60)]
    assert not runs[0].exact
    assert "simulated" in repr(runs[0])
    assert np.mean(runs) == pytest.approx(sp.distance(stats.norm(), stats.norm(0, 2)), abs=0.004)
    assert np.std(runs) == pytest.approx(runs[0].standard_error, rel=0.3)
    matrix = sp.pairwise([p, q, p], rng=0)
    assert matrix.method == "simulated"
    assert matrix.standard_error[0, 1] == matrix.standard_error[1, 0] > 0
    assert matrix.standard_error[0, 2] == matrix[0, 2] == 0


def test_expectations_of_vectors_are_simulated():
    p, origin = stats.multivariate_normal([0, 0]), sp.empirical([[0, 0]])
    for found, expected in [
        (sp.distance(p, origin, "w1", rng=0), np.sqrt(np.pi / 2)),
        (sp.distance(p, origin, "mmd", rng=0), np.sqrt(1 / 3 + 1 - 2 / 2)),
        (sp.distance(p, origin, "ipm", functions=[lambda x: x[:, 0] ** 2], rng=0), 1),
    ]:
        assert abs(found - expected) < 4 * found.standard_error < 0.1


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("edges", [[-1, 0.5, 3, 4], [0, 1, 2, 4]])
def test_histograms_are_exact_on_shared_or_merged_knots(metric, edges):
    p, q = histogram([0, 1, 2, 4], [0.1, 0.8, 0.1]), histogram(edges, [0.3, 0.2, 0.5])
    found = sp.pairwise([p, q], metric)
    assert found.exact
    expected = by_quadrature(p, q, metric, breaks=(-1, 0, 0.5, 1, 2, 3, 4))
    assert found[0, 1] == pytest.approx(expected)


@pytest.mark.parametrize("metric", [*METRICS, "mmd"])
@pytest.mark.parametrize("seed", range(5))
def test_rounded_histograms_are_laws_on_their_steps(metric, seed):
    rng = np.random.default_rng(seed)

    def rounded():
        inner = np.sort(rng.choice(np.arange(1, 30), 4, replace=False))
        return histogram((np.r_[0, inner, 30] - 0.5) / 10, rng.dirichlet(np.ones(5)), step=0.1)

    p, q, values = rounded(), rounded(), np.arange(30) / 10
    listed = sp.empirical(values, p.pmf(values)), sp.empirical(values, q.pmf(values))
    expected = pytest.approx(sp.distance(*listed, metric))
    assert sp.distance(p, q, metric) == expected
    assert sp.distance(p, listed[1], metric) == expected
    assert sp.distance(listed[0], q, metric) == expected


def test_a_rounded_law_meets_any_other_on_its_own_steps():
    edges, truth = np.arange(-8.5, 9), stats.norm(0.3)
    rounded = histogram(edges, np.diff(truth.cdf(edges)), step=1.0)
    assert sp.distance(rounded, truth) < 1e-12
    assert sp.distance(stats.truncnorm(-8, 8, 0.3), rounded, "kl") < 1e-9
    assert sp.distance(truth, rounded, "kl") == np.inf
    gaps = np.diff(truth.cdf(edges) - stats.norm.cdf(edges))
    assert sp.distance(stats.norm(), rounded) == pytest.approx(abs(gaps).sum() / 2)
    flat = [histogram([-0.5, 1.5], [1], step=1.0), histogram([-0.5, 0.5], [1])]
    assert sp.pairwise(flat)[0, 1] == pytest.approx(0.5)


def test_very_fine_steps_are_integrated():
    fine = histogram([-0.5, 1e7 - 0.5], [1], step=1.0)
    found = sp.distance(fine, stats.uniform(-0.5, 2e7))
    assert (found.method, found) == ("integrated", pytest.approx(0.5))


def test_point_masses_of_a_histogram_count():
    dry, wet = histogram([0, 0, 1], [0.7, 0.3]), histogram([0, 0, 2], [0.4, 0.6])
    assert sp.distance(dry, wet) == pytest.approx(0.3)
    assert sp.distance(dry, stats.uniform()) == pytest.approx(0.7)
    assert sp.distance(dry, sp.empirical([0])) == pytest.approx(0.3)


def test_kl_follows_the_density_past_an_open_end():
    wide, closed = histogram([0, 2], [1])._batch, histogram([0, 1], [1])._batch
    opened = replace(closed, open_ends=np.array([[True, True]]))
    x = np.linspace(0, 2, 100_000)[:, None]
    assert paired(wide, closed, "kl").value == np.inf
    expected = np.mean(wide.logpdf(x) - opened.logpdf(x))
    assert paired(wide, opened, "kl").value == pytest.approx(expected, rel=1e-3)


def test_a_list_may_mix_every_kind():
    items = [stats.norm(), stats.poisson(2), sp.masses([0.5, 0.5]), sp.empirical([0.5, 2.0])]
    matrix = sp.pairwise(items, "w1")
    assert matrix.method == "integrated"
    np.testing.assert_allclose(matrix, [[sp.distance(p, q, "w1") for q in items] for p in items])
