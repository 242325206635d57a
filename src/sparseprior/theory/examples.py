"""The constants of the paper's worked examples."""

import math
import sys
from typing import NamedTuple

from sparseprior.core.arguments import number, whole


class Sparsity(NamedTuple):
    """A pair (k, c) for which Definition 3 holds."""

    k: float
    c: float


def cantor_sparsity(a: float = 1 / 3) -> Sparsity:
    """Example 3.6: the Cantor law that keeps a share `a` of each interval at either end."""
    a = number("a", a, 0, 0.5, strict=True)
    return Sparsity(math.log(2) / -math.log(a), a**-3)


def halo_sparsity(slope: float = 1.8, *, printed: bool = False) -> Sparsity:
    """Example 3.5: haloes in space, correlated as (r / r0)^-slope out to 2 r0.

    The printed count of cells gives them diameter 2r where r is needed, which is mended here.
    """
    k = 3 - number("slope", slope, 0, 3, strict=True)
    excess = 3 / k
    reach = 3 if printed else 5
    farthest = 3 if printed else 2.5
    share = reach**-k * excess / (farthest**slope + excess)
    return Sparsity(k, share ** (-1 / k))


def gaussian_ratio(k: int, n: int) -> float:
    """Example 5.3, mended: b_lr(n) for unit Gaussians whose k unknown means lie in the unit ball.

    It holds where the first k coordinates have norm at most 1 + sqrt(k) + sqrt(3 log n), which
    misses at most n^(-3/2) of any member's mass, whatever d is.
    """
    reach = 1 + math.sqrt(whole("k", k, 1)) + math.sqrt(3 * math.log(number("n", n, 1)))
    return math.exp(2 * reach) if 2 * reach < math.log(sys.float_info.max) else math.inf
