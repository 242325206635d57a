"""Definition 3 over every subset of a small space. A subset is a bit mask of its points."""

import numpy as np

from sparseprior.core.compiled import allocating_kernel
from sparseprior.core.types import Array
from sparseprior.geometry.space import Space

MOST_POINTS = 16  # all 65,536 subsets are enumerated


def all_subsets(space: Space) -> tuple[Array, Array]:
    """The diameter and the mass of each. Those with a point are those without it, plus it."""
    diameters, masses = np.zeros(1), np.zeros(1)
    for point, weight in enumerate(space.weights):
        farthest = np.zeros(1)
        for gap in space.distances[point, :point]:
            farthest = np.concatenate([farthest, np.maximum(farthest, gap)])
        diameters = np.concatenate([diameters, np.maximum(diameters, farthest)])
        masses = np.concatenate([masses, masses + weight])
    return diameters, masses


def members(mask: int) -> Array:
    return np.flatnonzero(mask >> np.arange(MOST_POINTS) & 1)


def least_constant(space: Space, k: float, r_min: float) -> tuple[float, Array]:
    """The exact c, and a subset that needs it."""
    diameters, masses = all_subsets(space)
    bits = 1 << np.arange(len(space.weights))
    constant, witness = 1.0, 1
    for gap in np.unique(space.distances[space.distances > r_min]):
        heaviest = _heaviest_cliques((space.distances < gap) @ bits, space.weights)
        wide = np.flatnonzero(diameters >= gap)
        with np.errstate(over="ignore"):
            needed = gap / diameters[wide] * (masses[wide] / heaviest[wide]) ** (1 / k)
        if needed.max() > constant:
            constant, witness = float(needed.max()), int(wide[needed.argmax()])
    return constant, members(witness)


@allocating_kernel
def _heaviest_cliques(near: Array, weights: Array) -> Array:
    """For each subset, the most mass of any part of it whose points are all near each other."""
    heaviest = np.zeros(1 << len(weights))
    for point in range(len(weights)):
        for rest in range(1 << point):
            with_point = weights[point] + heaviest[rest & near[point]]
            heaviest[rest + (1 << point)] = max(heaviest[rest], with_point)
    return heaviest
