"""Dimensions as slopes over stated scales. A finite set has none in the limit."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sparseprior.core.arguments import number
from sparseprior.core.arrays import finite_array
from sparseprior.core.errors import InputError
from sparseprior.core.types import Array
from sparseprior.geometry.covers import farthest_first, mass_within
from sparseprior.geometry.space import Space


class Growth(NamedTuple):
    """The slope k of log(values) on log(within / radii)."""

    k: float
    radii: Array
    values: Array


class Regularity(NamedTuple):
    """At every radius r that was tried, every ball's mass is within `constant` times of r^k."""

    k: float
    constant: float


def assouad_dimension(distances: ArrayLike, radii: ArrayLike, within: float) -> Growth:
    """How fast the most points of an r-net in one ball of radius `within` grow as r falls."""
    matrix, scales = Space.of(distances).distances, _scales(radii, within)
    order, separations = farthest_first(matrix)
    near = matrix[:, order] <= within
    return _growth(scales, [near[:, separations > r].sum(axis=1).max() for r in scales])


def doubling_dimension(
    distances: ArrayLike, radii: ArrayLike, within: float, weights: ArrayLike | None = None
) -> Growth:
    """How fast the largest ratio of masses P(B(x, within)) / P(B(x, r)) grows as r falls."""
    (space, _), scales = Space.of(distances, weights).support(), _scales(radii, within)
    outer = mass_within(space, within)
    return _growth(scales, [(outer / mass_within(space, r)).max() for r in scales])


def ahlfors_regularity(
    distances: ArrayLike,
    radii: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    k: float | None = None,
) -> Regularity:
    """The least C with r^k / C <= M(B(x, r)) <= C r^k, for the best multiple M of the weights.

    Unless given, k is the slope of the typical ball's mass.
    """
    (space, _), scales = Space.of(distances, weights).support(), _scales(radii, np.inf)
    logs = np.log([mass_within(space, r) for r in scales])
    if k is None:
        k = float(np.polyfit(np.log(scales), logs @ space.weights, 1)[0])
    else:
        number("k", k)
    return Regularity(k, float(np.exp(np.ptp(logs - k * np.log(scales)[:, None]) / 2)))


def _scales(radii: ArrayLike, within: float) -> Array:
    scales = np.unique(finite_array(radii, "Radii", dimensions=(1,)))
    if len(scales) < 2 or not 0 < scales[0] < scales[-1] <= within:
        raise InputError(f"A slope needs two or more radii above 0 and at most {within}.")
    return scales


def _growth(radii: Array, values: ArrayLike) -> Growth:
    return Growth(float(-np.polyfit(np.log(radii), np.log(values), 1)[0]), radii, np.array(values))
