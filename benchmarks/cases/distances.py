"""Distances and dimension. Our side includes wrapping the arrays as distributions."""

from itertools import combinations

import numpy as np
import scipy
from harness import Race, case, sized

import sparseprior as sp


def agree(ours, theirs):
    np.testing.assert_allclose(np.asarray(ours), theirs, rtol=1e-4, atol=1e-6)


def agree_condensed(ours, theirs):
    agree(ours, scipy.spatial.distance.squareform(theirs))


def random_masses(count):
    return np.random.default_rng(0).dirichlet(np.ones(256), sized(count))


@case("pairwise-tv", "all-pairs TV, 4,000 by 256", "`pdist`", 8, count=4_000)
@case("pairwise-tv-small", "the same, 100 by 256", "`pdist`", count=100)
def pairwise_tv(count):
    masses = random_masses(count)
    return Race(
        lambda: sp.pairwise(sp.masses(masses)),
        lambda: scipy.spatial.distance.pdist(masses / 2, "cityblock"),
        agree_condensed,
    )


@case("pairwise-hellinger", "all-pairs Hellinger, 2,000 by 256", "`euclidean_distances`", 1.5)
def pairwise_hellinger():
    masses = random_masses(2_000)

    def peer():
        from sklearn.metrics import euclidean_distances

        return euclidean_distances(np.sqrt(masses / 2))

    return Race(lambda: sp.pairwise(sp.masses(masses), "hellinger"), peer, agree)


@case("pairwise-w1", "all-pairs W1, 500 samples of 100 to 300", "`wasserstein_distance`", 30)
def pairwise_w1():
    rng = np.random.default_rng(0)
    samples = [rng.normal(rng.normal(), 1, size) for size in rng.integers(100, 301, sized(500))]
    return Race(
        lambda: sp.pairwise([sp.empirical(one) for one in samples], "w1"),
        lambda: [scipy.stats.wasserstein_distance(*pair) for pair in combinations(samples, 2)],
        agree_condensed,
        warm_peer=lambda: scipy.stats.wasserstein_distance(*samples[:2]),
    )


def transport(first, second):
    import ot

    return ot.emd2([], [], ot.dist(first, second, "euclidean"))


def on_a_line(first, second):
    return scipy.stats.wasserstein_distance(first, second)


@case("w1-small", "W1, two samples of 200", "`wasserstein_distance`", size=200)
@case("w1-large", "the same, of 500,000", "`wasserstein_distance`", size=500_000)
@case("w1-vectors", "the same, of 500 by 3", "POT's `emd2`", size=500, columns=[3])
def w1(size, columns=()):
    first, second = np.random.default_rng(0).normal(size=(2, sized(size), *columns))
    return Race(
        lambda: float(sp.distance(sp.empirical(first), sp.empirical(second), "w1")),
        lambda: (transport if columns else on_a_line)(first, second),
        agree,
    )


@case("kl", "KL, two lists of 256 masses", "`scipy.stats.entropy`")
def kl():
    first, second = random_masses(2)
    return Race(
        lambda: float(sp.distance(sp.masses(first), sp.masses(second), "kl")),
        lambda: scipy.stats.entropy(first, second),
        agree,
    )


@case("tv-integrated", "TV, two gamma laws", "`scipy.integrate.quad`")
def tv_integrated():
    first, second = scipy.stats.gamma(2), scipy.stats.gamma(5)

    def gap(x):
        return abs(first.pdf(x) - second.pdf(x)) / 2

    return Race(
        lambda: float(sp.distance(first, second)),
        lambda: scipy.integrate.quad(gap, 0, np.inf, epsrel=1e-4)[0],
        agree,
    )


@case("dimension", "dimension, 20,000 points in 20 columns", "scikit-dimension's MLE", 2)
def dimension():
    rng = np.random.default_rng(0)
    hidden = rng.random((sized(20_000), 5))
    points = np.sin(hidden @ rng.normal(size=(5, 20)))

    def peer():
        from skdim.id import MLE

        return MLE().fit(points, n_jobs=-1).dimension_

    return Race(
        lambda: sp.sparse_dimension(points).k,
        peer,
        lambda ours, theirs: f"true 5; ours {ours:.2f}, the peer's {theirs:.2f}",
    )


@case("sparsity-exact", "`sparsity_constant`, 16 points", count=16)
@case("sparsity-bracket", "`sparsity_constant`, 300 points", count=300)
def sparsity(count):
    points = np.random.default_rng(0).random((sized(count), 2))
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    return Race(lambda: sp.sparsity_constant(distances, k=2))
