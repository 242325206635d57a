"""Definition 3: a prior is (k, c)-sparse if, for each share epsilon, every set has a subset with
that share of its mass and at most c * epsilon^(1/k) of its diameter."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sparseprior.core.arguments import number
from sparseprior.core.errors import InputError
from sparseprior.core.types import Array
from sparseprior.geometry import bracket, subsets
from sparseprior.geometry.space import Space

_BALLS_TRIED = 32  # of least radius, among which the narrowest is likely to be


class SparsityConstant(NamedTuple):
    lower: float
    upper: float
    witness: Array  # the points of a set that needs a constant of `lower`

    @property
    def exact(self) -> bool:
        return self.lower == self.upper


class DenseSubset(NamedTuple):
    members: Array
    diameter: float
    share: float  # of the mass of the set that it was taken from
    exact: bool  # otherwise its diameter is at most twice the least


def sparsity_constant(
    distances: ArrayLike, k: float, weights: ArrayLike | None = None, *, r_min: float = 0.0
) -> SparsityConstant:
    """The least c for which these weighted points are (k, c)-sparse, at scales above `r_min`.

    It is exact for up to 16 distinct points, and lies between `lower` and `upper` for more.
    """
    k, r_min = number("k", k, strict=True), number("r_min", r_min)
    space, positions = Space.of(distances, weights).support()
    if space.distances.max() <= r_min:
        return SparsityConstant(1.0, 1.0, positions[:1])
    if len(positions) <= subsets.MOST_POINTS:
        constant, witness = subsets.least_constant(space, k, r_min)
        return SparsityConstant(constant, constant, positions[witness])
    lower, witness = bracket.witnessed(space, k, r_min)
    return SparsityConstant(lower, bracket.certified(space, k, r_min, lower), positions[witness])


def dense_subset(
    distances: ArrayLike,
    epsilon: float,
    weights: ArrayLike | None = None,
    *,
    among: ArrayLike | None = None,
) -> DenseSubset:
    """The narrowest subset of the points `among` (all by default) with epsilon of their mass."""
    whole = Space.of(distances, weights)
    chosen = _chosen(among, len(whole.weights))
    if not whole.weights[chosen].any():
        raise InputError("The points in `among` have no mass.")
    space = Space.of(whole.distances[np.ix_(chosen, chosen)], whole.weights[chosen])
    needed = number("epsilon", epsilon, high=1) * (1 - 1e-12)
    exact = len(chosen) <= subsets.MOST_POINTS
    members = (_narrowest_subset if exact else _narrowest_ball)(space, needed)
    share = float(space.weights[members].sum())
    return DenseSubset(chosen[members], _width(space, members), share, exact)


def _chosen(among: ArrayLike | None, size: int) -> Array:
    try:
        return np.arange(size) if among is None else np.unique(np.arange(size)[np.asarray(among)])
    except IndexError as error:
        raise InputError(f"`among` must hold positions of points, or be a mask: {error}.") from None


def _narrowest_subset(space: Space, needed: float) -> Array:
    diameters, masses = subsets.all_subsets(space)
    return subsets.members(int(np.where(masses >= needed, diameters, np.inf).argmin()))


def _narrowest_ball(space: Space, needed: float) -> Array:
    outward = np.argsort(space.distances, axis=1)
    last = (np.cumsum(space.weights[outward], axis=1)[:, :-1] < needed).sum(axis=1)
    centres = np.arange(len(outward))
    tightest = np.argsort(space.distances[centres, outward[centres, last]])[:_BALLS_TRIED]
    balls = [np.sort(outward[centre, : last[centre] + 1]) for centre in tightest]
    return min(balls, key=lambda ball: _width(space, ball))


def _width(space: Space, members: Array) -> float:
    return float(space.distances[np.ix_(members, members)].max(initial=0.0))
