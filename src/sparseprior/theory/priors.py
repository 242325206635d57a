"""The paper's priors. Those that are continuous draw afresh from each posterior."""

import math

import numpy as np
from numpy.typing import ArrayLike

from sparseprior.core import limits
from sparseprior.core.arguments import number, whole
from sparseprior.core.arrays import finite_array, shares
from sparseprior.core.errors import InputError
from sparseprior.core.types import Array, Seed
from sparseprior.models.exact.finite import FiniteMasses
from sparseprior.posterior.prior import Prior
from sparseprior.theory.dirichlet import Dirichlet
from sparseprior.theory.fractal import Fractal
from sparseprior.theory.location import GaussianLocation
from sparseprior.theory.signs import Hypercube, Perturbation

__all__ = [
    "cantor",
    "dirichlet",
    "gaussian_location",
    "haloes",
    "hypercube",
    "nested_clusters",
    "packing",
    "perturbation",
]

_STEPS_PER_BUMP = 16
_LARGEST_PACKING = 256
_TETRAHEDRON = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]]) / math.sqrt(3)


def gaussian_location(k: int, d: int | None = None, spread: float = 1.0) -> Prior:
    """Unit Gaussians in d columns, whose first k means are unknown (Examples 3.3 and 5.3).

    Those means are Gaussian too, which keeps every posterior in closed form, and `spread` is the
    root mean square of their norm. The paper confines them to the unit ball instead.
    """
    k = whole("k", k, 1, limits.COLUMNS)
    d = k if d is None else whole("d", d, k, limits.COLUMNS)
    return Prior(GaussianLocation(k, d, number("spread", spread, strict=True) ** 2 / k))


def dirichlet(alpha: ArrayLike) -> Prior:
    """Masses over the categories 0 to len(alpha) - 1. Its dimension is len(alpha) - 1."""
    given = finite_array(alpha, "alpha", dimensions=(0, 1))
    if given.size < 2 or given.min() <= 0:
        raise InputError("alpha must hold a positive number for each of two or more categories.")
    limits.refuse_past(limits.CATEGORIES, len(given), "categories")
    return Prior(Dirichlet(given.copy()))


def hypercube(k: int, delta: float = 0.25) -> Prior:
    """k categories in pairs, with masses (1 + delta)/k and (1 - delta)/k in either order."""
    return Prior(_hypercube(k, delta))


def packing(k: int, delta: float = 0.25, *, rng: Seed = 0) -> Prior:
    """2^(k/16) corners of `hypercube`, at least delta/8 apart in TV (Varshamov and Gilbert)."""
    cube = _hypercube(whole("k", k, 16, _LARGEST_PACKING), delta)
    words = _distant_words(cube.bumps, np.random.default_rng(rng))
    return Prior(FiniteMasses(shares(None, len(words)), cube.laws(1 - 2.0 * words)))


def perturbation(bumps: int, height: float = 0.5) -> Prior:
    """The uniform density on [0, 1], plus or minus a sine wave in each of `bumps` stretches.

    No one (k, c) serves for every number of bumps (Example 3.4). A wave is drawn in 16 steps.
    """
    bumps = whole("bumps", bumps, 1, limits.CATEGORIES // _STEPS_PER_BUMP)
    wave = np.sin(2 * np.pi * (np.arange(_STEPS_PER_BUMP) + 0.5) / _STEPS_PER_BUMP)
    return Prior(Perturbation(bumps, number("height", height, 0, 1, strict=True) * wave))


def cantor(a: float = 1 / 3) -> Prior:
    """Unit Gaussians whose mean has the Cantor law, of dimension log 2 / log(1/a) (Example 3.6)."""
    a = number("a", a, 0, 0.5, strict=True)
    return _fractal("Cantor means", np.array([[0.0], [1.0]]), np.full(2, 0.5), a)


def haloes(k: float = 1.2) -> Prior:
    """Unit Gaussians in three columns, whose means cluster as galaxies do (Example 3.5).

    Each halo holds four smaller ones, of the size that gives dimension k, at most 2.
    """
    ratio = 4 ** (-1 / number("k", k, 0.1, 2))
    return _fractal("haloes", _TETRAHEDRON, np.full(4, 0.25), ratio)


def nested_clusters(satellites: int = 4, core: float = 0.6, ratio: float = 0.2) -> Prior:
    """Section 3's picture, as the means of unit Gaussians in two columns.

    Each cluster has a `core` with that share of its mass, ringed by lighter `satellites`, and each
    of those is the same again, `ratio` times the size.
    """
    satellites, core = whole("satellites", satellites, 1), number("core", core, 0, 1, strict=True)
    gap = 1.0 if satellites <= 6 else 2 * math.sin(math.pi / satellites)
    ratio = number("ratio", ratio, 0, gap / (2 + gap), strict=True)  # or clusters would overlap
    angles = 2 * np.pi * np.arange(satellites) / satellites
    places = np.vstack([np.zeros(2), np.column_stack([np.cos(angles), np.sin(angles)])])
    weights = np.append(core, np.full(satellites, (1 - core) / satellites))
    return _fractal("nested clusters", places, weights, ratio)


def _fractal(name: str, corners: Array, weights: Array, ratio: float) -> Prior:
    """The self-similar prior whose outermost points are `corners`."""
    k = corners.shape[1]
    return Prior(Fractal(k, k, name, corners * (1 - ratio), weights, ratio))


def _hypercube(k: int, delta: float) -> Hypercube:
    pairs, odd = divmod(whole("k", k, 2, limits.CATEGORIES), 2)
    if odd:
        raise InputError(f"k must be even, because categories come in pairs, not {k}.")
    return Hypercube(pairs, number("delta", delta, 0, 1, strict=True) * np.array([1.0, -1.0]))


def _distant_words(length: int, rng: np.random.Generator) -> Array:
    """2^(length/8) words of bits, any two of which differ in length/8 places or more (Lemma A.4).

    They are a random linear code, whose least distance is the weight of its lightest word.
    """
    eighth = math.ceil(length / 8)
    messages = np.arange(2**eighth)[:, None] >> np.arange(eighth) & 1
    while True:
        words: Array = messages @ rng.integers(2, size=(eighth, length)) % 2
        if words[1:].sum(axis=1).min() >= eighth:
            return words
