"""The constants that tie covering numbers to sparsity. One past a float's range is infinite."""

import math
from contextlib import suppress

from sparseprior.core.arguments import number, whole

NORMED_SPARSITY = 2.0
"""Any prior on R^d, under any norm, is (d, 2)-sparse. Corollary 3.1.2 proves it with 6."""


def sparsity_from_covering(constant: float, k: float) -> float:
    """Theorem 3.1: the c of any prior on a set with N(r, B(R)) <= constant * (R / r)^k."""
    return 2 * _power(number("constant", constant, low=1), 1 / number("k", k, strict=True))


def sparsity_from_regularity(constant: float, k: float) -> float:
    """Corollary 3.1.1: the c of any prior on a k-Ahlfors regular set with this constant."""
    return 3 * sparsity_from_covering(constant, number("k", k, strict=True) / 2)


def normed_cover_bound(radius: float, within: float, d: int) -> float:
    """Proposition B.2: enough balls of `radius` to cover one of radius `within` in R^d."""
    return _power(1 + 2 * _ratio(radius, within), whole("d", d, low=1))


def regular_cover_bound(radius: float, within: float, k: float, constant: float) -> float:
    """Proposition B.3: the same in a k-Ahlfors regular set with this constant."""
    balls = _power(3 * _ratio(radius, within), number("k", k, strict=True))
    return _power(number("constant", constant, low=1), 2) * balls


def sparse_cover_bound(radius: float, diameter: float, k: float, c: float, share: float) -> float:
    """Theorem 3.2: enough balls of `radius` to hold this share of a (k, c)-sparse prior."""
    extent = number("c", c, low=1) * number("diameter", diameter)
    missed = math.log1p(-number("share", share, high=1, strict=True))
    if number("radius", radius, strict=True) >= extent:
        return 1
    with suppress(OverflowError, ZeroDivisionError):
        return math.ceil(missed / math.log1p(-_power(radius / extent, number("k", k, strict=True))))
    return math.inf


def _power(base: float, exponent: float) -> float:
    try:
        return math.pow(base, exponent)
    except OverflowError:
        return math.inf


def _ratio(radius: float, within: float) -> float:
    return number("within", within, low=number("radius", radius, strict=True)) / radius
