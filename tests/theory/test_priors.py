import itertools

import numpy as np
import pytest
from scipy import special, stats
from scipy.spatial.distance import pdist

import sparseprior as sp
from sparseprior import priors
from sparseprior.data.tally import Tally

EVERY = {
    "gaussian": priors.gaussian_location(2, 4),
    "dirichlet": priors.dirichlet([1, 2, 3]),
    "hypercube": priors.hypercube(6),
    "packing": priors.packing(32),
    "perturbation": priors.perturbation(3),
    "cantor": priors.cantor(),
    "haloes": priors.haloes(),
    "nested": priors.nested_clusters(),
    "mixture": sp.Prior.mixture([priors.cantor(), priors.gaussian_location(1)]),
}


def slope(x, y):
    return np.polyfit(np.log(x), np.log(y), 1)[0]


def tally_of(prior, rows):
    return prior.update(rows)._counted.tally


@pytest.mark.parametrize("rule", ["mean", "ball"])
def test_gaussian_risk_falls_as_the_root_of_n_whatever_d(rule):
    sizes = [100, 1000, 10_000]

    def risks(d):
        prior = priors.gaussian_location(3, d)
        options = {"trials": 300, "rng": d, "candidates": 96}
        return np.array([sp.bayes_risk(prior, n, rule, **options) for n in sizes]).T

    (narrow, narrow_error), (wide, wide_error) = risks(3), risks(1000)
    assert [slope(sizes, narrow), slope(sizes, wide)] == pytest.approx([-0.5, -0.5], abs=0.07)
    assert (abs(narrow - wide) < 3 * np.hypot(narrow_error, wide_error)).all()
    # The error of a mean is chi_3 / sqrt(n), and TV is that over sqrt(2 pi).
    assert wide[-1] == pytest.approx(stats.chi(3).mean() / np.sqrt(2e4 * np.pi), rel=0.1)


def test_dirichlet_risk_grows_as_the_root_of_k_and_matches_its_formula():
    sizes = [8, 32, 128, 1024]
    risks = [sp.bayes_risk(priors.dirichlet(np.ones(k)), 10**4, trials=300, rng=0) for k in sizes]
    assert slope(sizes, [risk.value for risk in risks]) == pytest.approx(0.5, abs=0.1)
    for k, risk in zip(sizes, risks, strict=True):
        exact = sp.bounds.dirichlet(k, 10**4, 1).upper
        assert risk.value == pytest.approx(exact, abs=4 * risk.standard_error)


@pytest.mark.parametrize("name", ["cantor", "haloes", "nested"])
def test_fractal_risk_neither_stalls_nor_vanishes(name):
    sizes = [10**2, 10**6, 10**10]
    risks = [sp.bayes_risk(EVERY[name], n, trials=40, rng=0).value for n in sizes]
    assert slope(sizes, risks) == pytest.approx(-0.5, abs=0.05)


def test_gaussian_posterior_is_the_textbook_one():
    rows = np.random.default_rng(0).normal(1, 1, (7, 3))
    posterior = priors.gaussian_location(2, 3, spread=2).update(rows, [0] * 5 + [1] * 2)
    for estimate, own in zip(posterior.estimate(), (rows[:5], rows[5:]), strict=True):
        doubt = 1 / (len(own) + 1 / 2)
        assert estimate.mean() == pytest.approx([*own.sum(axis=0)[:2] * doubt, 0])
        assert estimate.variance() == pytest.approx([1 + doubt, 1 + doubt, 1])
    assert posterior.estimate().marginal(0).cdf(0.0).shape == (2,)


def test_gaussian_evidence_is_the_joint_density():
    rows, prior = np.random.default_rng(0).normal(size=(4, 2)), priors.gaussian_location(1, 2, 3)
    first = stats.multivariate_normal(cov=np.eye(4) + 9).logpdf(rows[:, 0])
    expected = first + stats.norm.logpdf(rows[:, 1]).sum()
    assert prior.model.log_evidence(tally_of(prior, rows)) == pytest.approx(expected)


@pytest.mark.parametrize("n", [1, 30, 3000])
def test_cantor_posterior_matches_a_deep_enumeration(n):
    digits = np.array(list(itertools.product([0, 2], repeat=12)))
    means = digits @ 3.0 ** -np.arange(1, 13) + 3.0**-12 / 2
    rng, prior = np.random.default_rng(0), priors.cantor()
    rows = rng.normal(0.75, 1, n)
    logs = stats.norm.logpdf(rows).sum() + means * rows.sum() - n * means**2 / 2
    weights, tally = special.softmax(logs), tally_of(prior, rows)
    x = np.linspace(-3, 4, 9)
    expected = stats.norm.cdf(x[:, None] - means) @ weights
    assert prior.update(rows).estimate().cdf(x) == pytest.approx(expected, abs=1e-4)
    evidence = special.logsumexp(logs) - 12 * np.log(2)
    assert prior.model.log_evidence(tally) == pytest.approx(evidence, abs=1e-3)
    draws = prior.model.draw(tally, 4000, rng).mean()
    assert stats.wasserstein_distance(draws, means, v_weights=weights) < 0.02 / np.sqrt(n)
    assert len(np.unique(draws)) > 3990


def test_a_fractal_pins_rows_from_far_away_to_its_nearest_end():
    estimate = priors.cantor().update([50.0], counts=[1000]).estimate()
    assert estimate.mean() == pytest.approx(1, abs=1e-4)


def test_hypercube_matches_the_list_of_its_corners():
    signs = np.array(list(itertools.product([1, -1], repeat=3)))
    corners = sp.Prior.from_masses(1 + 0.25 * np.kron(signs, [1, -1]))
    rows, cube = [0, 0, 1, 0, 3, 3, 4], EVERY["hypercube"]
    found, expected = (prior.update(rows).estimate().pmf(range(6)) for prior in (cube, corners))
    assert found == pytest.approx(expected)
    tally = tally_of(cube, rows)
    assert cube.model.log_evidence(tally) == pytest.approx(corners.model.log_evidence(tally))


def test_perturbation_learns_each_bump_from_its_own_rows():
    estimate = priors.perturbation(2).update([0.125], counts=[100]).estimate()
    assert estimate.pdf([0.12, 0.38, 0.62]) == pytest.approx([1.5, 0.5, 1], abs=0.01)


@pytest.mark.parametrize("k", [16, 50, 128])
def test_packing_is_as_large_and_as_spread_as_promised(k):
    masses = priors.packing(k, 0.4).model.laws.masses
    assert len(masses) >= 2 ** (k / 16)
    assert pdist(masses, "cityblock").min() / 2 >= 0.4 / 8 - 1e-12


def test_dirichlet_draws_survive_a_tiny_alpha():
    draws = priors.dirichlet([1e-6, 3e-6]).model.draw(Tally.empty(), 4000, np.random.default_rng(0))
    assert draws.masses.mean(axis=0) == pytest.approx([0.25, 0.75], abs=0.03)


@pytest.mark.parametrize("name", EVERY)
def test_draws_average_to_the_posterior_mean(name):
    prior, rng = EVERY[name], np.random.default_rng(0)
    rows = prior.estimate().sample(12, rng=rng)
    posterior = prior.update(rows, [0] * 3 + [1] * 9)
    draws = prior.model.draw(posterior._counted.tally, 2000, rng).mean()
    average = draws.reshape(2, 2000, -1).mean(axis=1)
    assert average == pytest.approx(posterior.estimate().mean().reshape(2, -1), abs=0.03)


@pytest.mark.parametrize("name", EVERY)
def test_a_saved_posterior_gives_the_same_estimate(name, tmp_path):
    rows = EVERY[name].estimate().sample(6, rng=0)
    posterior = EVERY[name].update(rows)
    posterior.save(tmp_path / "saved")
    loaded = sp.load(tmp_path / "saved")
    assert (loaded.estimate().logpdf(rows) == posterior.estimate().logpdf(rows)).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: priors.gaussian_location(5, 3), "d must be"),
        (lambda: priors.dirichlet([1, 0]), "positive number"),
        (lambda: priors.dirichlet(2.0), "two or more"),
        (lambda: priors.hypercube(7), "even"),
        (lambda: priors.cantor(0.5), "below 0.5"),
        (lambda: priors.nested_clusters(ratio=0.4), "ratio"),
        (lambda: EVERY["gaussian"].update(np.zeros((3, 2))), "4 columns, but rows have 2"),
        (lambda: EVERY["dirichlet"].update([0, 3]), "3 is impossible"),
        (lambda: EVERY["perturbation"].update([1.5]), "1.5 is outside"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(sp.InputError, match=message):
        call()
