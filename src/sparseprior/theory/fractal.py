"""Clusters within clusters, without end, as the means of unit Gaussians."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from sparseprior.core.types import Array
from sparseprior.data.tally import Tally
from sparseprior.distributions.assorted import join
from sparseprior.distributions.batch import Batch
from sparseprior.distributions.blend import blend
from sparseprior.distributions.normal import Normal
from sparseprior.models.atoms import pick
from sparseprior.theory.location import Location

_FINE_ENOUGH = 0.25  # a cluster's radius, in units over which the likelihood changes
_NEGLIGIBLE_LOG = 25.0
_MOST_CLUSTERS = 4096
_FINEST = 1e-13


class _Clusters(NamedTuple):
    """The clusters of one level that a group's posterior reaches."""

    centres: Array  # (clusters, k)
    log_joint: Array  # (clusters,)
    shrink: float  # their size over that of the whole


@dataclass(frozen=True, eq=False)
class Fractal(Location):
    """A mean is the sum over levels j of ratio^j times one of `offsets`, chosen by `weights`.

    Each posterior splits the clusters near its own rows until the likelihood is nearly flat across
    them, so it sharpens for ever. Clusters that are not split stand in as Gaussians.
    """

    name: str
    offsets: Array  # (branches, k)
    weights: Array  # (branches,)
    ratio: float

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.offsets.shape != (*self.weights.shape, self.k) or not 0 < self.ratio <= 0.5:
            raise ValueError(f"{self.offsets.shape} offsets at ratio {self.ratio} do not fit.")

    @property
    def known_dimension(self) -> float:
        return math.log(len(self.weights)) / -math.log(self.ratio)

    def describe(self) -> str:
        return f"{self.name} of dimension {self.known_dimension:.3g}"

    def mean(self, tally: Tally) -> Batch:
        return join(list(map(self._predictive, self._averages(tally), tally.rows)))

    def draw(self, tally: Tally, size: int, rng: np.random.Generator) -> Normal:
        averages = self._averages(tally)
        found = list(map(self._clusters, averages, tally.rows))
        chosen = [rng.permutation(pick(softmax(c.log_joint)[None], size, rng)[0]) for c in found]
        means = np.concatenate([c.centres[own] for c, own in zip(found, chosen, strict=True)])
        shrink = np.repeat([c.shrink for c in found], size)[:, None, None]
        averages = np.repeat(averages, size, axis=0)[:, None]
        rows = np.repeat(tally.rows, size)[:, None, None]
        while shrink.max() > _FINEST:
            branches, shrink = means[:, None] + shrink * self._steps, shrink * self.ratio
            logs = np.log(self.weights) + self._log_fit(branches - averages, rows, shrink)
            means = branches[np.arange(len(means)), pick(softmax(logs, axis=1), 1, rng)[:, 0]]
        return self._laws(means)

    def _log_closeness(self, averages: Array, rows: Array) -> Array:
        return np.array([logsumexp(c.log_joint) for c in map(self._clusters, averages, rows)])

    def _predictive(self, average: Array, rows: float) -> Batch:
        centres, log_joint, shrink = self._clusters(average, rows)
        doubt = self._variance * shrink**2 / (1 + rows * self._variance * shrink**2)
        laws = self._laws(centres + rows * doubt * (average - centres), doubt)
        return blend(laws, softmax(log_joint)[None])

    def _clusters(self, average: Array, rows: float) -> _Clusters:
        centres, log_masses = (self.weights @ self.offsets / (1 - self.ratio))[None], np.zeros(1)
        shrink = 1.0
        while shrink > _FINEST and len(centres) <= _MOST_CLUSTERS:
            radius, away = shrink * self._radius, np.linalg.norm(centres - average, axis=1)
            if radius * max(math.sqrt(rows + 1), rows * away.min()) <= _FINE_ENOUGH:
                break
            at_most = log_masses - rows * np.maximum(away - radius, 0) ** 2 / 2
            at_least = log_masses - rows * (away + radius) ** 2 / 2
            kept = at_most >= at_least.max() - _NEGLIGIBLE_LOG
            centres = (centres[kept, None] + shrink * self._steps).reshape(-1, self.k)
            log_masses = (log_masses[kept, None] + np.log(self.weights)).ravel()
            shrink *= self.ratio
        return _Clusters(
            centres, log_masses + self._log_fit(centres - average, rows, shrink), shrink
        )

    def _log_fit(self, gaps: Array, rows: Array | float, shrink: Array | float) -> Array:
        """`_log_closeness` for single clusters, whose centres are `gaps` from the average."""
        widening = 1 + rows * self._variance * shrink**2
        logs: Array = -(np.log(widening) + rows * gaps**2 / widening).sum(axis=-1) / 2
        return logs

    @cached_property
    def _steps(self) -> Array:
        """From the centre of mass of the whole to those of its branches."""
        steps: Array = self.offsets - self.weights @ self.offsets
        return steps

    @cached_property
    def _radius(self) -> float:
        return float(np.linalg.norm(self._steps, axis=1).max() / (1 - self.ratio))

    @cached_property
    def _variance(self) -> Array:
        variance: Array = self.weights @ self._steps**2 / (1 - self.ratio**2)
        return variance
