import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from sparseprior import Distribution, InputError
from sparseprior.distributions.histogram import Histogram


def random_cells(rng):
    cells = rng.integers(1, 30)
    return np.sort(rng.normal(size=cells + 1)), rng.dirichlet(np.ones(cells))


def single(edges, masses, step=0.0):
    return Distribution._of(
        Histogram.on_cells(np.array(edges), np.array([masses]), step), single=True
    )


@given(st.integers(0, 999))
@settings(derandomize=True, deadline=None, max_examples=30)
def test_agrees_with_scipy(seed):
    rng = np.random.default_rng(seed)
    edges, masses = random_cells(rng)
    ours, theirs = single(edges, masses), stats.rv_histogram((masses, edges), density=False)
    x, p = np.append(rng.normal(size=50), np.linspace(-4, 4, 200)), rng.random(50)
    np.testing.assert_allclose(
        [ours.cdf(x), ours.pdf(x)], [theirs.cdf(x), theirs.pdf(x)], atol=1e-9
    )
    np.testing.assert_allclose(ours.icdf(p), theirs.ppf(p), atol=1e-9)
    np.testing.assert_allclose([ours.mean(), ours.variance()], theirs.stats(), atol=1e-9)


@given(st.integers(0, 999), st.floats(0, 1))
@settings(derandomize=True, deadline=None, max_examples=30)
def test_a_blend_has_the_blended_cdf(seed, share):
    rng = np.random.default_rng(seed)
    first, second = (single(*random_cells(rng))._batch for _ in range(2))
    x = rng.normal(size=(100, 1))
    expected = (1 - share) * first.cdf(x) + share * second.cdf(x)
    np.testing.assert_allclose(first.mixed(second, np.array([share])).cdf(x), expected, atol=1e-12)


def test_rounding_gives_a_discrete_uniform():
    ours, theirs = single([2.5, 9.5], [1.0], step=1.0), stats.randint(3, 10)
    x = np.arange(0, 12, 0.25)
    np.testing.assert_allclose([ours.cdf(x), ours.pmf(x)], [theirs.cdf(x), theirs.pmf(x)])
    np.testing.assert_array_equal(ours.icdf(ours.cdf(np.arange(3, 10))), np.arange(3, 10))
    np.testing.assert_allclose([ours.mean(), ours.variance()], theirs.stats())


def test_a_repeated_knot_is_a_point_mass():
    law = single([0.0, 0, 1, 1, 2, 2], [0.1, 0.2, 0.3, 0.15, 0.25])
    np.testing.assert_allclose(law.pmf([0, 0.5, 1, 2]), [0.1, 0, 0.3, 0.25])
    np.testing.assert_allclose(law.cdf([-np.inf, 0, 1, 2, np.nan]), [0, 0.1, 0.6, 1, np.nan])
    np.testing.assert_allclose(law.icdf([0, 0.05, 0.4, 0.9, 1]), [0, 0, 1, 2, 2])


def test_a_batch_broadcasts_as_in_scipy():
    batch = Distribution._of(
        Histogram.on_cells(np.array([[0.0, 1], [0, 2], [0, 4]]), np.ones((3, 1)))
    )
    theirs = stats.uniform(0, [1, 2, 4])
    for x in (0.5, [0.1, 0.2, 0.3], [[0.5], [1.5]], np.full((2, 5, 3), 0.7), np.zeros((0, 1))):
        np.testing.assert_allclose(batch.cdf(x), theirs.cdf(x), strict=True)
    assert batch.sample((4, 2), rng=0).shape == (4, 2, 3)
    with pytest.raises(InputError, match=r"x\[:, None\]"):
        batch.cdf([0.1, 0.2])
    with pytest.raises(InputError, match="between 0 and 1"):
        batch.icdf(50)
