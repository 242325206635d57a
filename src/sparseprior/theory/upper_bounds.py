"""Upper bounds on the TV Bayes risk that hold at every n, if the truth is drawn from the prior.

They rest on one fact: the posterior mean has risk at most sqrt(I / (2 (n + 1))), where I is the
mutual information of the truth and n + 1 rows. None needs a bounded likelihood ratio.
"""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special

from sparseprior.core.arguments import number, whole
from sparseprior.core.arrays import shares
from sparseprior.core.errors import InputError


def finite_prior(weights: ArrayLike, n: int, divergences: ArrayLike | None = None) -> float:
    """For the posterior mean under weighted atoms; tighter given the matrix of KL(i || j)."""
    weights, n = shares(weights, np.size(weights)), whole("n", n)
    if divergences is None:
        return covered_prior(float(special.entr(weights).sum()), 0, n)
    matrix = np.asarray(divergences, float)
    if matrix.shape != 2 * weights.shape or not (matrix >= -1e-12).all():
        raise InputError(
            f"divergences must be a {len(weights)} by {len(weights)} matrix, none negative."
        )
    lookalikes = np.minimum(np.exp(-(n + 1) * matrix) @ weights, 1)
    return covered_prior(float(-special.xlogy(weights, lookalikes).sum()), 0, n)


def covered_prior(entropy: float, divergence: float, n: int) -> float:
    """For the posterior mean, when the prior splits into cells whose masses have this `entropy`.

    `divergence` is the mean KL from a member to the centre of its cell.
    """
    per_row = number("entropy", entropy) / (whole("n", n) + 1) + number("divergence", divergence)
    return min(math.sqrt(per_row / 2), 1.0)


def sparse_prior(k: float, n: int, c: float = 2.0, diameter: float = 1.0) -> float:
    """Theorem 5.2 with its constant: for the best estimator under any (k, c)-sparse prior.

    The prior must be that sparse down to distances of n^(-3/2), so with an estimated k this is
    an extrapolation.
    """
    k, rows = number("k", k, strict=True), whole("n", n) + 1
    widest = number("c", c, 1) * number("diameter", diameter, 0, 1)

    def bound(depth: float) -> float:
        return math.sqrt((1 + k * depth) / (2 * rows)) + rows * widest * math.exp(-depth)

    # Cells have diameter widest * exp(-depth). At any smaller depth the bound is past 1.
    start = max(math.log(rows * widest), 0) if widest else 0
    found = optimize.minimize_scalar(bound, bounds=(start, start + 60), method="bounded")
    return min(float(found.fun), 1.0)


def rows_for(risk: float, k: float, c: float = 2.0, diameter: float = 1.0) -> int:
    """The fewest rows at which `sparse_prior` promises a TV risk of at most `risk`."""
    risk = number("risk", risk, 1e-7, 1, strict=True)
    too_few, enough = -1, 1
    while sparse_prior(k, enough, c, diameter) > risk:
        too_few, enough = enough, 2 * enough
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        if sparse_prior(k, middle, c, diameter) > risk:
            too_few = middle
        else:
            enough = middle
    return enough


def frequencies(k: int, n: int) -> float:
    """For the plain frequencies of k cells, under any prior."""
    return min(math.sqrt((whole("k", k, 1) - 1) / whole("n", n, 1)) / 2, 1.0)


def w1_upper(tv: float, diameter: float) -> float:
    """A bound on the TV risk turned into one on W1, for rows within a set of this diameter."""
    return number("tv", tv, 0, 1) * number("diameter", diameter)


def minimax_rate(n: float, d: int, smoothness: float = 2.0) -> float:
    """n^(-s / (2s + d)): the rate, without its constant, when only smoothness s is assumed."""
    s = number("smoothness", smoothness, strict=True)
    return math.pow(number("n", n, 1), -s / (2 * s + whole("d", d, 1)))
