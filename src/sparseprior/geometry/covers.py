"""Balls, covers and packings. Balls are closed, and centred on the points of the space."""

import numpy as np
from numpy.typing import ArrayLike

from sparseprior.core.arguments import number
from sparseprior.core.types import Array
from sparseprior.geometry.space import Space


def diameter(distances: ArrayLike) -> float:
    return float(Space.of(distances).distances.max())


def ball_mass(distances: ArrayLike, radius: float, weights: ArrayLike | None = None) -> Array:
    """The share of the mass within `radius` of each point."""
    return mass_within(Space.of(distances, weights), number("radius", radius))


def cover(
    distances: ArrayLike, radius: float, weights: ArrayLike | None = None, *, share: float = 1.0
) -> Array:
    """Centres whose balls hold this share of the mass, each the heaviest ball of what is left.

    Their count is an upper bound on the covering number; with share < 1, that of Theorem 3.2.
    """
    space = Space.of(distances, weights)
    inside: Array = space.distances <= number("radius", radius)
    spared = (1 - number("share", share, high=1)) * (1 + 1e-12)
    left, gains, centres = space.weights.copy(), inside @ space.weights, []
    while left.sum() > spared:
        centre = gains.argmax()
        if not left[inside[centre]].any():  # rounding in the gains has hidden the lightest points
            centre = left.argmax()
        caught = np.flatnonzero(inside[centre] & (left > 0))
        gains -= left[caught] @ inside[caught]
        left[caught] = 0
        centres.append(centre)
    return np.array(centres, np.int64)


def packing(distances: ArrayLike, radius: float) -> Array:
    """Points more than `radius` apart, to which none can be added: so also a cover at `radius`."""
    order, separations = farthest_first(Space.of(distances).distances)
    spread: Array = order[separations > number("radius", radius)]
    return spread


def mass_within(space: Space, radius: float) -> Array:
    masses: Array = (space.distances <= radius) @ space.weights
    return masses


def farthest_first(distances: Array) -> tuple[Array, Array]:
    """Each point in turn the farthest from all before it, and how far that is."""
    order, separations = np.empty(len(distances), np.int64), np.empty(len(distances))
    gaps = np.full(len(distances), np.inf)
    for turn in range(len(distances)):
        point = order[turn] = gaps.argmax() if turn else distances[0].argmax()
        separations[turn] = gaps[point]
        np.minimum(gaps, distances[point], out=gaps)
        gaps[point] = -1
    return order, separations
