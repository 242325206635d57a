"""Maximum-likelihood weights for given atoms, by Newton steps on the atoms that matter.

The loss is sum(w) - mean_g log (L w)_g over w >= 0, whose minimum has weights that sum to 1.
"""

from typing import NamedTuple

import numpy as np

from sparseprior.core.threads import blocks, in_parallel
from sparseprior.core.types import Array

_MOST_STEPS = 200
_EM_STEPS = 5
_FEWEST_NEWCOMERS = 100
_GROUPS_AT_ONCE = 1024
_RIDGE = 1e-10
# Products of smaller likelihoods would be denormal, which is many times slower.
_LEAST_LOG = -200.0


class Optimum(NamedTuple):
    weights: Array
    log_likelihood: float
    gap: float


class _Point(NamedTuple):
    weights: Array  # (atoms,)
    fitted: Array  # (groups,) L w

    @property
    def loss(self) -> float:
        return float(self.weights.sum() - np.log(self.fitted).mean())


def best_weights(log_likelihoods: Array, tolerance: float) -> Optimum:
    """The weights with the largest mean log-likelihood. The (groups, atoms) table is spent.

    By Jensen's inequality no weights beat w by more than log max_j mean_g(L_gj / (L w)_g). That is
    the `gap`, and the search ends once it is within `tolerance`.
    """
    table = _Table(log_likelihoods)
    point = table.start()
    slopes = table.slopes(point)
    for _ in range(_MOST_STEPS):
        if np.log(slopes.max()) <= tolerance:
            break
        point = table.advance(point, _newton_target(table, point, slopes))
        slopes = table.slopes(point)
    log_likelihood = float(np.mean(np.log(point.fitted) + table.log_scale))
    return Optimum(point.weights, log_likelihood, max(float(np.log(slopes.max())), 0.0))


class _Table:
    """The likelihoods, scaled so that each group's favourite atom has 1."""

    def __init__(self, logs: Array) -> None:
        self.groups, self.atoms = logs.shape
        self.favourite = logs.argmax(axis=1)
        self.log_scale = logs[np.arange(self.groups), self.favourite]
        self._blocks = blocks(self.groups, _GROUPS_AT_ONCE)
        self._likelihoods = logs
        in_parallel(self._exponentiate, self._blocks)

    def start(self) -> _Point:
        """Each group votes for its favourite, and a few cheap steps of EM follow."""
        weights = np.bincount(self.favourite, minlength=self.atoms) / self.groups
        for _ in range(_EM_STEPS):
            weights = weights * self.slopes(_Point(weights, self._likelihoods @ weights))
        return _Point(weights, self._likelihoods @ weights)

    def slopes(self, point: _Point) -> Array:
        """mean_g(L_gj / (L w)_g): at the optimum, 1 for the atoms in use and no more for others."""
        slopes: Array = (1 / point.fitted) @ self._likelihoods / self.groups
        return slopes

    def curvature(self, point: _Point, chosen: Array) -> Array:
        def part(block: slice) -> Array:
            scaled = self._likelihoods[block].take(chosen, axis=1)
            scaled /= point.fitted[block, None]
            products: Array = scaled.T @ scaled
            return products

        # Sixteen parts at a time bound the memory.
        rounds = (self._blocks[some] for some in blocks(len(self._blocks), 16))
        return np.asarray(sum(sum(in_parallel(part, some)) for some in rounds) / self.groups)

    def advance(self, point: _Point, target: Array) -> _Point:
        """The first of a whole step, half a step and so on that does not raise the loss."""
        fitted = self._likelihoods @ target
        for step in 0.5 ** np.arange(30):
            weights = point.weights + step * (target - point.weights)
            moved = self._feed(_Point(weights, (1 - step) * point.fitted + step * fitted))
            if moved.loss <= point.loss + 1e-14:
                break
        total = moved.weights.sum()
        return _Point(moved.weights / total, moved.fitted / total)

    def _feed(self, point: _Point) -> _Point:
        """Raise the favourite of each group that has less than it will at the optimum, 1/groups.

        That always lowers the loss, and Newton's method would only double it at each step.
        """
        extra = np.zeros(self.atoms)
        starved = np.flatnonzero(point.fitted < 0.5 / self.groups)
        np.maximum.at(extra, self.favourite[starved], 1 / self.groups - point.fitted[starved])
        fed = np.flatnonzero(extra)
        return _Point(point.weights + extra, point.fitted + self._likelihoods[:, fed] @ extra[fed])

    def _exponentiate(self, block: slice) -> None:
        logs = self._likelihoods[block]
        logs -= self.log_scale[block, None]
        np.exp(np.maximum(logs, _LEAST_LOG, out=logs), out=logs)


def _newton_target(table: _Table, point: _Point, slopes: Array) -> Array:
    """The minimum of the loss's quadratic model, over the atoms in use and the steepest others."""
    used = point.weights > 0
    rising = np.flatnonzero(~used & (slopes > 1))
    newcomers = rising[np.argsort(-slopes[rising])[: max(_FEWEST_NEWCOMERS, used.sum())]]
    chosen = np.union1d(np.flatnonzero(used), newcomers)
    curvature = table.curvature(point, chosen)
    curvature[np.diag_indices_from(curvature)] *= 1 + _RIDGE
    linear = curvature @ point.weights[chosen] + slopes[chosen] - 1
    target = np.zeros(table.atoms)
    target[chosen] = _nonnegative_minimum(curvature, linear)
    return target


def _nonnegative_minimum(curvature: Array, linear: Array) -> Array:
    """The x >= 0 at which x'Cx / 2 - linear'x is least."""
    from scipy import linalg, optimize

    scale = 1 / np.sqrt(curvature.diagonal())
    root = linalg.cholesky(curvature * scale * scale[:, None])
    goal = linalg.solve_triangular(root, linear * scale, trans="T")
    least: Array = scale * optimize.nnls(root, goal, maxiter=30 * len(goal))[0]
    return least
