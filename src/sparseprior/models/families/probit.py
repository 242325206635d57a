"""The probit family: a hierarchical normal on a latent axis, cut so that it gives back the pool.

It has three parameters, so it needs few rows. Point masses, bounds and the pool's tails come with
the cuts.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, softmax

from sparseprior.core.sequences import normal_points
from sparseprior.core.types import Array
from sparseprior.models.atoms import FORGIVENESS, Atoms, normalise

_ATOMS_TO_SCORE = 192
_USUAL = np.array([0.5, 0.15, 0.2])  # the scales of the parameters' priors
_GRIDS = np.geomspace(0.002, 8, 11), np.linspace(-0.6, 0.6, 5), np.geomspace(0.015, 1, 5)


class Probit(NamedTuple):
    """A group has the mean `between` a and the log sd `slope` a + `spread` b, for normal a, b."""

    parameters: Array  # (3,): between, slope, spread
    errors: Array  # (3,): their posterior standard deviations

    def atoms(self, base: Array, size: int, rng: np.random.Generator) -> Atoms:
        points = normal_points(size, 5, rng)
        return Atoms.learned(_masses(base, self.parameters + self.errors * points[:, 2:], points))


def fit_probit(base: Array, counts: Array, rng: np.random.Generator) -> Probit:
    """The posterior of each parameter in turn, given (groups, cells) counts; then of the first."""
    points, counts = normal_points(_ATOMS_TO_SCORE, 2, rng), counts.astype(np.float32)
    parameters, errors = np.array([0.4, 0.0, 0.12]), np.zeros(3)

    def log_evidence(k: int, value: float) -> float:
        masses = _masses(base, np.where(np.arange(3) == k, value, parameters), points)
        logs = np.log(masses + FORGIVENESS * base).astype(np.float32)
        return float(normalise(counts @ logs.T)[1].sum())

    def refit(k: int, grid: Array) -> None:
        fine, scores = _refined(
            grid if k == 1 else np.log(grid), [log_evidence(k, x) for x in grid]
        )
        values = fine if k == 1 else np.exp(fine)
        squares = (values / _USUAL[k]) ** 2
        chances = softmax(
            scores + fine * (k != 1) - (squares / 2 if k else np.log1p(squares)), axis=-1
        )
        parameters[k] = chances @ values
        errors[k] = np.sqrt(chances @ (values - parameters[k]) ** 2)

    for k, grid in enumerate(_GRIDS):
        refit(k, grid)
    doubt = max(3 * errors[0] / parameters[0], 0.5)
    refit(0, parameters[0] * np.exp(np.linspace(-1.5 * doubt, min(doubt, 1.2), 6)))
    return Probit(parameters, errors)


def _refined(grid: Array, scores: list[float]) -> tuple[Array, Array]:
    """The scores on a fine grid: a parabola around the best, and straight lines elsewhere."""
    fine, best = np.linspace(grid[0], grid[-1], 400), np.clip(np.argmax(scores), 1, len(grid) - 2)
    near = slice(best - 1, best + 2)
    parabola = np.polyval(np.polyfit(grid[near], scores[near], 2), fine)
    inside = (fine >= grid[best - 1]) & (fine <= grid[best + 1])
    return fine, np.where(inside, parabola, np.interp(fine, grid, scores))


def _masses(base: Array, parameters: Array, points: Array) -> Array:
    (between, slope, spread), (first, second) = parameters.T, points.T[:2]
    means, scales = (between * first)[:, None], np.exp(slope * first + spread * second)[:, None]
    grid = np.sinh(np.linspace(-2.8, 2.8, 40)) * np.sqrt(np.mean(means**2 + scales**2))
    marginal = ndtri(ndtr((grid - means) / scales).mean(axis=0).clip(1e-15, 1 - 1e-15))
    cuts = np.interp(ndtri(base.cumsum()[:-1].clip(1e-15, 1 - 1e-15)), marginal, grid)
    masses: Array = np.diff(ndtr((cuts - means) / scales), axis=1, prepend=0, append=1).clip(min=0)
    return masses
