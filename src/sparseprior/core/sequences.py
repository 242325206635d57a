"""Halton points: any leading run of them is evenly spread, so a family can be cut to any size."""

from functools import cache

import numpy as np
from scipy.special import ndtri

from sparseprior.core.types import Array

_PRIMES = (2, 3, 5, 7, 11, 13, 17, 19)


@cache
def _halton(size: int) -> Array:
    """SciPy's would load `scipy.stats`, which takes longer than learning a small table."""
    points = np.zeros((size, len(_PRIMES)))
    rest, weight = np.arange(size)[:, None], 1 / np.array(_PRIMES)
    while rest.any():
        rest, digit = np.divmod(rest, _PRIMES)
        points += digit * weight
        weight = weight / _PRIMES
    return points


def normal_points(size: int, dimension: int, rng: np.random.Generator) -> Array:
    """Standard normal points, even in the first eight coordinates and random in the rest."""
    points = rng.random((size, dimension))
    even = _halton(size)[:, :dimension]
    points[:, : even.shape[1]] = (even + rng.random(even.shape[1])) % 1
    normal: Array = ndtri(points.clip(0.1 / size, 1 - 0.1 / size))
    return normal
