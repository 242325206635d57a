"""Laws of vectors, built by hand, against SciPy and against their own samples."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats

from sparseprior import Distribution, InputError
from sparseprior.distributions.recording import Recording
from sparseprior.distributions.vectors.gaussians import Gaussians
from sparseprior.distributions.vectors.joint import Vectors
from sparseprior.distributions.vectors.mixtures import Mixtures
from sparseprior.distributions.warp import Warp

STRAIGHT = np.array([0.0, 1.0]), np.array([0.0, 1.0])
BENT = np.array([-1.0, 0.0, 1.0, 4.0]), np.array([-2.0, 0.0, 0.8, 2.0])
FREE = 0.0, 0.0, -np.inf, np.inf


def mixtures(columns, rank, seed=0):
    """Two members that share a piece of three centres, and have one piece each to themselves."""
    rng = np.random.default_rng(seed)
    gaussians = Gaussians(
        np.linalg.qr(rng.normal(size=(columns, rank))).Q,
        rng.uniform(0.5, 1.2, (3, columns)),
        np.tril(rng.normal(size=(3, rank, rank)), -1) + 0.8 * np.eye(rank),
        np.array([0, 1, 4, 5]),
        rng.normal(size=(5, columns)),
        np.array([1, 0.2, 0.3, 0.5, 1]),
    )
    return Mixtures(gaussians, np.array([[0, 1], [1, 2]]), np.array([[0.6, 0.4], [0.1, 0.9]]))


def laws(scores, warps, rules, names=()):
    recording = Recording(*np.array(rules).T[:, None])
    return Distribution._of(Vectors(scores, Warp.of(warps), recording, np.zeros(2, int), names))


def scipy_parts(scores, member):
    table = scores.gaussians
    basis = table.basis
    for piece, share in zip(scores.pieces[member], scores.shares[member], strict=True):
        loadings = basis @ table.root[piece]
        covariance = loadings @ loadings.T + np.eye(len(basis)) - basis @ basis.T
        covariance *= np.outer(table.stretch[piece], table.stretch[piece])
        for entry in range(*table.offsets[piece : piece + 2]):
            law = stats.multivariate_normal(table.centres[entry], covariance)
            yield share * table.weights[entry], law


@pytest.fixture(scope="module")
def recorded():
    """Bent, rounded to tenths, censored at zero, and binary."""
    rules = [FREE, (0.1, 0, -np.inf, np.inf), (0, 0, 0, np.inf), (1, 0, 0, 1)]
    return laws(mixtures(4, 4), [BENT, BENT, BENT, STRAIGHT], rules, ("a", "b", "c", "d"))


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.integers(2, 6), st.integers(1, 6), st.integers(0, 1000))
def test_straight_columns_give_scipys_gaussian_mixture(columns, rank, seed):
    scores = mixtures(columns, min(rank, columns), seed)
    batch = laws(scores, [STRAIGHT] * columns, [FREE] * columns)
    x = np.random.default_rng(seed).normal(size=(7, 2, columns))
    for member in range(2):
        parts, at = list(scipy_parts(scores, member)), x[:, member]
        mean = sum(w * law.mean for w, law in parts)
        second = sum(w * (law.cov + np.outer(law.mean, law.mean)) for w, law in parts)
        cdf = sum(w * stats.norm.cdf(at[:, 1], p.mean[1], p.cov[1, 1] ** 0.5) for w, p in parts)
        along = sum(w * stats.norm.cdf(0.3, p.mean.sum(), p.cov.sum() ** 0.5) for w, p in parts)
        assert batch.pdf(x)[:, member] == pytest.approx(sum(w * law.pdf(at) for w, law in parts))
        assert batch.pdf(at[:, None])[:, member] == pytest.approx(batch[member].pdf(at))
        assert batch.mean()[member] == pytest.approx(mean)
        assert batch.covariance()[member] == pytest.approx(second - np.outer(mean, mean))
        assert batch.marginal(1).cdf(x[:, :, 1])[:, member] == pytest.approx(cdf)
        line = scores.along(np.ones(columns))
        assert line.cdf(np.array([[0.3]]))[0, member] == pytest.approx(along)


def test_a_bent_density_integrates_to_one_and_to_its_marginal():
    law = laws(mixtures(2, 2), [BENT, BENT], [FREE, FREE])[0]
    grid = np.arange(-6, 25, 0.05) + 0.025
    density = law.pdf(np.stack(np.meshgrid(grid, grid, indexing="ij"), axis=2))
    assert density.sum() * 0.05**2 == pytest.approx(1, abs=1e-3)
    assert density.sum(axis=1) * 0.05 == pytest.approx(law.marginal(0).pdf(grid), abs=1e-3)
    mass = integrate.quad(law.marginal(0).pdf, -0.5, 2, points=[0, 1])[0]
    assert mass == pytest.approx(np.diff(law.marginal(0).cdf([-0.5, 2]))[0])


def test_moments_and_marginals_agree_with_samples(recorded):
    samples = recorded.sample(200_000, rng=0)
    deviations = samples.std(axis=0)
    assert np.abs((recorded.mean() - samples.mean(axis=0)) / deviations).max() < 0.01
    assert recorded.standard_deviation() == pytest.approx(deviations, rel=0.01)
    for member, covariance in enumerate(recorded.covariance()):
        error = covariance - np.cov(samples[:, member].T)
        assert np.abs(error / np.outer(deviations[member], deviations[member])).max() < 0.02
        assert covariance.diagonal() == pytest.approx(recorded.variance()[member])
    for column in range(4):
        for x in (-0.5, 0, 0.3, 1):
            values, marginal = samples[:, :, column], recorded.marginal(column)
            assert marginal.cdf(x) == pytest.approx((values <= x).mean(axis=0), abs=0.005)
            assert marginal.ccdf(x) == pytest.approx(1 - marginal.cdf(x))
            assert marginal.pmf(x) == pytest.approx((values == x).mean(axis=0), abs=0.005)


def test_samples_are_recordable(recorded):
    samples = recorded.sample(2_000, rng=0)
    assert (samples[..., 1] == samples[..., 1].round(1)).all()
    assert samples[..., 2].min() == 0
    assert set(samples[..., 3].ravel()) == {0, 1}
    assert recorded.logpdf([0, 0, -1, 0]).tolist() == [-np.inf, -np.inf]


@pytest.mark.parametrize("column", "abcd")
def test_a_quantile_is_the_least_value_whose_cdf_reaches_it(recorded, column):
    marginal = recorded.marginal(column)
    p = np.array([1e-12, 0.01, 0.3, 0.5, 0.77, 0.999])[:, None]
    quantiles = marginal.icdf(p)
    assert (marginal.cdf(quantiles) >= p * (1 - 1e-6)).all()
    assert (marginal.cdf(quantiles - 0.001) < p).all()
    assert marginal.icdf(marginal.cdf(quantiles)) == pytest.approx(quantiles, abs=1e-8)


def test_far_tails_keep_their_digits():
    scores = mixtures(2, 2)
    marginal = laws(scores, [STRAIGHT] * 2, [FREE] * 2)[0].marginal(0)
    parts = scipy_parts(scores, 0)
    tail = sum(w * stats.norm.sf(20, law.mean[0], law.cov[0, 0] ** 0.5) for w, law in parts)
    assert marginal.ccdf(20) == pytest.approx(tail, rel=1e-9, abs=0)
    assert np.isfinite(marginal.logpdf(1e9))
    assert marginal.cdf([-np.inf, np.inf]).tolist() == [0, 1]


@pytest.mark.parametrize("column", ["e", 4, -5, 1.5])
def test_an_unknown_column_is_refused(recorded, column):
    with pytest.raises(InputError, match="give 0 to 3, or one of 'a', 'b'"):
        recorded.marginal(column)
