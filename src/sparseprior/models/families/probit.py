"""The probit family: a hierarchical normal on a latent axis, cut so that it gives back the pool.

It has three parameters, so it needs few rows. Point masses, bounds and the pool's tails come with
the cuts. A heap, such as the zeros among amounts, is a hurdle with two more: how often a group
passes it need not say how far.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, softmax

from sparseprior.core.sequences import normal_points
from sparseprior.core.types import Array
from sparseprior.models.atoms import FORGIVENESS, Atoms, normalise

_ATOMS_TO_SCORE = 192  # enough for a smooth likelihood at some tens of rows a group
_CELLS_TO_SCORE = 100  # more are merged in pairs, which halves the time and loses next to nothing
_LEAST_HEAP = 0.05  # of the pool; a smaller one hardly bears on a group's level
_HEAP_OVER_NEIGHBOURS = 5.0  # more than the mode of an ordinary count has


class _Parameter(NamedTuple):
    """A positive one is tried on a log grid. Its prior is centred on zero, with that scale."""

    start: float
    grid: Array
    scale: float
    is_positive: bool


_BETWEEN, _SLOPE, _SPREAD, _HEAP_SLOPE, _HEAP_SPREAD = range(5)
# The grids run from groups that are all alike to groups that hardly overlap.
_PARAMETERS = (
    _Parameter(0.4, np.geomspace(0.002, 8, 11), 0.5, True),
    _Parameter(0.0, np.linspace(-0.6, 0.6, 5), 0.15, False),
    _Parameter(0.12, np.geomspace(0.015, 1, 5), 0.2, True),
    _Parameter(0.0, np.linspace(-1.5, 1.5, 7), 0.7, False),
    _Parameter(0.4, np.geomspace(0.05, 2.5, 5), 0.7, True),
)


class Probit(NamedTuple):
    """For normal a, b and e, a group has mean `between` a and log sd `slope` a + `spread` b.

    Its share in the `heap`, if there is one, is Φ(c + `heap slope` a + `heap spread` e).
    """

    parameters: Array  # (3,), or (5,) with a heap
    errors: Array  # their posterior standard deviations
    heap: int | None = None  # a cell

    def atoms(self, base: Array, size: int, rng: np.random.Generator) -> Atoms:
        latent = 2 if self.heap is None else 3
        points = normal_points(size, latent + len(self.errors), rng)
        parameters = self.parameters + self.errors * points[:, latent:]
        return Atoms.learned(_masses(base, self.heap, parameters, points))


def fit_probit(base: Array, counts: Array, rng: np.random.Generator) -> Probit:
    """The posterior of each parameter in turn, given (groups, cells) counts; then of the first."""
    heap = _heap(base)
    starts = np.arange(0, len(base), 1 + (len(base) > _CELLS_TO_SCORE))
    if heap is not None:
        starts = np.union1d(starts, [heap, min(heap + 1, len(base) - 1)])
    merged_heap = None if heap is None else int(starts.searchsorted(heap))
    base, counts = np.add.reduceat(base, starts), np.add.reduceat(counts, starts, axis=1)
    latent, free = (2, _PARAMETERS[:_HEAP_SLOPE]) if heap is None else (3, _PARAMETERS)
    points, counts = normal_points(_ATOMS_TO_SCORE, latent, rng), counts.astype(np.float32)
    parameters, errors = np.array([one.start for one in free]), np.zeros(len(free))

    def log_evidence(k: int, value: float) -> float:
        tried = np.where(np.arange(len(parameters)) == k, value, parameters)
        masses = _masses(base, merged_heap, tried, points)
        logs = np.log(masses + FORGIVENESS * base).astype(np.float32)
        return float(normalise(counts @ logs.T)[1].sum())

    def refit(k: int, grid: Array) -> None:
        _, _, scale, is_positive = _PARAMETERS[k]
        scores = [log_evidence(k, x) for x in grid]
        fine, logs = _refined(np.log(grid) if is_positive else grid, scores)
        values = np.exp(fine) if is_positive else fine
        # The priors are normal, but Cauchy for `between`; a log grid adds its Jacobian.
        squares = (values / scale) ** 2
        logs += fine * is_positive - (np.log1p(squares) if k == _BETWEEN else squares / 2)
        chances = softmax(logs)
        parameters[k] = chances @ values
        errors[k] = np.sqrt(chances @ (values - parameters[k]) ** 2)

    # The heap's slope and spread each take up what the other leaves, so they need a second turn.
    of_the_heap = [] if heap is None else [_HEAP_SLOPE, _HEAP_SPREAD]
    for k in (_BETWEEN, *of_the_heap, _SLOPE, _SPREAD, *of_the_heap):
        refit(k, _PARAMETERS[k].grid)
    width = max(3 * errors[_BETWEEN] / parameters[_BETWEEN], 0.5)
    refit(_BETWEEN, parameters[_BETWEEN] * np.exp(np.linspace(-1.5 * width, min(width, 1.2), 6)))
    return Probit(parameters, errors, heap)


def _heap(base: Array) -> int | None:
    """The heaviest cell, if it towers over its neighbours and the rest have a shape to tell of."""
    cell = int(base.argmax())
    rest = np.delete(base, cell)
    neighbour = rest[max(cell - 1, 0) : cell + 1].max(initial=0)
    towers = base[cell] > max(_LEAST_HEAP, _HEAP_OVER_NEIGHBOURS * neighbour)
    return cell if towers and rest.max(initial=0) < rest.sum() / 2 else None


def _refined(grid: Array, scores: list[float]) -> tuple[Array, Array]:
    """The scores on a fine grid: a parabola around the best, and straight lines elsewhere."""
    fine, best = np.linspace(grid[0], grid[-1], 400), np.clip(np.argmax(scores), 1, len(grid) - 2)
    near = slice(best - 1, best + 2)
    parabola = np.polyval(np.polyfit(grid[near], scores[near], 2), fine)
    inside = (fine >= grid[best - 1]) & (fine <= grid[best + 1])
    return fine, np.where(inside, parabola, np.interp(fine, grid, scores))


def _masses(base: Array, heap: int | None, parameters: Array, points: Array) -> Array:
    """(atoms, cells), at these points (a, b, e). They average to the base."""
    (between, slope, spread), (a, b) = parameters.T[:_HEAP_SLOPE], points.T[:2]
    means, scales = (between * a)[:, None], np.exp(slope * a + spread * b)[:, None]
    if heap is None:
        return _cut(base, means, scales, np.ones(len(a)))
    (heap_slope, heap_spread), e = parameters.T[_HEAP_SLOPE:], points[:, 2]
    # For a normal z, E Φ(c + s z) = Φ(c / √(1 + s²)).
    centre = ndtri(base[heap]) * np.sqrt(1 + heap_slope**2 + heap_spread**2)
    shares = ndtr(centre + heap_slope * a + heap_spread * e).clip(1e-9, 1 - 1e-9)
    rest = np.delete(base, heap)
    masses = _cut(rest / rest.sum(), means, scales, 1 - shares)
    return np.asarray(np.insert(masses * (1 - shares[:, None]), heap, shares, axis=1))


def _cut(base: Array, means: Array, scales: Array, weights: Array) -> Array:
    """The masses of these normal laws between the cuts at which their mixture has the base's."""
    grid = np.sinh(np.linspace(-2.8, 2.8, 40)) * np.sqrt(np.mean(means**2 + scales**2))
    mixture = np.average(ndtr((grid - means) / scales), axis=0, weights=weights)
    wanted, found = (ndtri(cdf.clip(1e-15, 1 - 1e-15)) for cdf in (base.cumsum()[:-1], mixture))
    cuts = np.interp(wanted, found, grid)
    masses: Array = np.diff(ndtr((cuts - means) / scales), axis=1, prepend=0, append=1).clip(min=0)
    return masses
