"""Lower bounds on the Bayes risk. Logs are natural, and TV is half the L1 distance.

Those in k and n hold for the hardest k-sparse prior. A given prior can be far easier.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import optimize, special, stats

from sparseprior.core.arguments import number, whole
from sparseprior.core.types import Array

_MOST_TERMS = 20_000


class Bracket(NamedTuple):
    lower: float
    upper: float


def fano(information: float, hypotheses: float) -> float:
    """The least chance of naming the wrong one of equally likely hypotheses (Theorem A.1).

    `information` is the mutual information of the hypothesis and the data, or more.
    """
    return generalized_fano(information, 1 / number("hypotheses", hypotheses, 1))


def continuum_fano(information: float, radius: float, volume: float, dimension: int) -> float:
    """The least chance of missing by `radius` a point uniform on a `volume` (Theorem A.2)."""
    half = whole("dimension", dimension, 1) / 2
    log_ball = half * math.log(math.pi * number("radius", radius, strict=True) ** 2)
    log_volume = math.log(number("volume", volume, strict=True))
    return _fano(information, log_volume - log_ball + math.lgamma(half + 1))


def generalized_fano(information: float, mass: float) -> float:
    """The least 0-1 risk when no one guess is right on more than `mass` of the prior (A.3)."""
    return _fano(information, -math.log(mass) if number("mass", mass, 0, 1) else math.inf)


def packing(k: float, n: int, delta: float | None = None) -> float:
    """Theorem 4.2 by Fano's inequality, at the best `delta` unless one is given. 0 up to k = 16.

    An estimate must first be rounded to the packing, so an error costs delta/16: half the
    printed figure.
    """
    cells, n = _even(k), whole("n", n, 1)
    entropy = cells / 16 * math.log(2)
    if delta is None:
        delta = min(math.sqrt(max(entropy - math.log(2), 0) / (9 * n)), 0.5)
    return number("delta", delta, 0, 0.5) / 16 * _fano(3 * n * delta**2, entropy)


def assouad(k: float, n: int) -> float:
    """Assouad's bound on the TV risk, from the hypercube of k cells at its best delta."""
    cells, n = _even(k), whole("n", n, 1)

    def bound(delta: float) -> float:
        affinity = 1 - 2 / cells * (1 - math.sqrt(1 - delta**2))
        return delta / 2 * (1 - math.sqrt(1 - affinity ** (2 * n)))

    return _largest(bound, *_useful_deltas(cells, n))


def hypercube(k: float, n: int, delta: float | None = None) -> float:
    """The exact TV Bayes risk of `priors.hypercube(k, delta)`; by default, at the worst delta."""
    cells, n = _even(k), whole("n", n, 1)
    votes, chances = _binomial_bulk(n, 2 / cells)
    # An even number of votes, with ties split, errs as often as one vote fewer.
    half = (votes + 1) // 2

    def risk(delta: float) -> float:
        wrong = np.where(votes > 0, special.betainc(half, half, (1 - delta) / 2), 0.5)
        return float(delta * chances @ wrong)

    if delta is None:
        return _largest(risk, *_useful_deltas(cells, n))
    return risk(number("delta", delta, 0, 1))


def dirichlet(k: int, n: int, alpha: float | None = None) -> Bracket:
    """The TV Bayes risk of a symmetric Dirichlet prior on k cells, which is (k - 1)-sparse.

    The upper end is the exact risk of the posterior mean. With no `alpha`, the one that makes
    the lower end largest: the best lower bound here. Past 20,000 rows the sum over one cell's
    count is taken on a grid.
    """
    k, n = whole("k", k, 2), whole("n", n)
    risk = partial(_dirichlet_risk, k, n)
    if alpha is None:
        alpha = _best(lambda alpha: risk(alpha, _beta_median), 1e-3, 10 + n / k)
    alpha = number("alpha", alpha, strict=True)
    return Bracket(risk(alpha, _beta_median), risk(alpha, lambda a, b: a / (a + b)))


def w1_lower(k: int, n: int, separation: float = 1.0) -> float:
    """Theorem 4.3, on k points `separation` apart. Snapping an estimate to them halves it."""
    return number("separation", separation) / 2 * dirichlet(k, n).lower


def _fano(information: float, entropy: float) -> float:
    known = number("information", information) + math.log(2)
    return 1 - known / entropy if entropy > known else 0.0


def _even(k: float) -> int:
    return int(number("k", k, 2)) // 2 * 2


def _useful_deltas(cells: int, n: int) -> tuple[float, float]:
    natural = math.sqrt(cells / n)
    return min(natural, 1) / 100, min(3 * natural, 1)


def _best(function: Callable[[float], float], low: float, high: float) -> float:
    """Where a function with one peak is largest."""
    found = optimize.minimize_scalar(
        lambda log: -function(math.exp(log)), bounds=np.log([low, high]), method="bounded"
    )
    return max(math.exp(found.x), high, key=function)


def _largest(function: Callable[[float], float], low: float, high: float) -> float:
    return function(_best(function, low, high))


def _binomial_bulk(n: int, p: float) -> tuple[Array, Array]:
    reach = 10 * math.sqrt(n * p) + 40
    counts = np.arange(max(int(n * p - reach), 0), min(int(n * p + reach), n) + 1)
    return counts, stats.binom.pmf(counts, n, p)


def _beta_median(a: Array, b: Array) -> Array:
    median: Array = special.betaincinv(a, b, 0.5)
    return median


def _dirichlet_risk(k: int, n: int, alpha: float, guess: Callable[[Array, Array], Array]) -> float:
    """k/2 times the mean absolute error of `guess(a, b)` for one cell's Beta(a, b) posterior."""
    counts, widths = _count_grid(n)
    chances = widths * stats.betabinom.pmf(counts, n, alpha, (k - 1) * alpha)
    likely = chances > 1e-16
    a = alpha + counts[likely]
    b = k * alpha + n - a
    at, mean = guess(a, b), a / (a + b)
    shortfall = at * special.betainc(a, b, at) - mean * special.betainc(a + 1, b, at)
    return float(k / 2 * chances[likely] @ (mean - at + 2 * shortfall) / chances.sum())


def _count_grid(n: int) -> tuple[Array, Array]:
    """Counts from 0 to n, closest together near the ends, and how many each stands for."""
    if n <= _MOST_TERMS:
        return np.arange(n + 1), np.ones(n + 1)
    near = np.geomspace(1, n / 2 + 1, _MOST_TERMS // 2).round() - 1
    counts = np.union1d(near, n - near)
    return counts, np.gradient(counts)
