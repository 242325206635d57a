import pickle

import numpy as np
import pytest
from scipy import stats

import sparseprior as sp
from sparseprior.distributions.from_scipy import FromScipy
from sparseprior.distributions.histogram import Histogram
from sparseprior.distributions.normal import Normal

X = np.array([-1.0, 0.0, 0.5, 2.0, 3.7])
LEVELS = np.array([0.12, 0.5, 0.95])


def assert_same_law(ours, theirs, density="pdf"):
    np.testing.assert_allclose(ours.cdf(X), theirs.cdf(X))
    np.testing.assert_allclose(ours.ccdf(X), theirs.sf(X), atol=1e-15)
    np.testing.assert_allclose(getattr(ours, density)(X), getattr(theirs, density)(X))
    np.testing.assert_allclose(ours.icdf(LEVELS), theirs.ppf(LEVELS))
    np.testing.assert_allclose([ours.mean(), ours.variance()], theirs.stats())
    for draws in ours.sample(4000, rng=0), theirs.rvs(4000, random_state=0):
        assert abs(draws.mean() - theirs.mean()) < 4 * theirs.std() / np.sqrt(4000)


def single(batch):
    return sp.Distribution._of(batch, single=True)


@pytest.mark.parametrize(
    ("ours", "theirs", "density"),
    [
        (single(FromScipy.of([stats.gamma(2)])), stats.gamma(2), "pdf"),
        (single(FromScipy.of([stats.Normal(mu=1, sigma=2)])), stats.norm(1, 2), "pdf"),
        (single(FromScipy.of([stats.Binomial(n=5, p=0.3)])), stats.binom(5, 0.3), "pmf"),
        (single(Normal(np.ones((1, 1)), 2.0)), stats.norm(1, 2), "pdf"),
        (sp.empirical([2, 0, 1, 3]), stats.randint(0, 4), "pmf"),
    ],
)
def test_adaptors_answer_as_scipy_does(ours, theirs, density):
    assert_same_law(ours, theirs, density)


@pytest.mark.parametrize(
    ("ours", "density"),
    [
        (single(Histogram.on_cells(np.array([-0.5, 1, 4]), np.array([[0.3, 0.7]]))), "pdf"),
        (single(Histogram.on_cells(np.r_[-0.25, 1.25, 4.25], np.array([[0.3, 0.7]]), 0.5)), "pmf"),
        (single(Normal(np.ones((1, 1)), 2.0)), "pdf"),
        (sp.masses([0.2, 0.1, 0.7]), "pmf"),
        (sp.empirical([0.5, 0.5, 3.7]), "pmf"),
    ],
)
def test_conversion_to_scipy_keeps_the_law(ours, density):
    assert_same_law(ours, pickle.loads(pickle.dumps(ours.to_scipy())), density)


def test_gaussian_vectors_are_centred_past_their_stored_columns():
    ours = single(Normal(np.array([[1.0, 2.0]]), np.array([1.0, 2.0, 3.0]), 3))
    theirs = single(FromScipy.of([stats.multivariate_normal([1, 2, 0], np.diag([1, 4, 9]))]))
    points = theirs.sample(5, rng=0)
    np.testing.assert_allclose(ours.logpdf(points), theirs.logpdf(points))
    np.testing.assert_allclose(ours.covariance(), theirs.covariance())
    np.testing.assert_allclose(ours.sample(20_000, rng=0).std(axis=0), [1, 2, 3], rtol=0.03)
    assert_same_law(ours.marginal(2), stats.norm(0, 3))
    with pytest.raises(sp.InputError, match="marginal"):
        ours.to_scipy()
