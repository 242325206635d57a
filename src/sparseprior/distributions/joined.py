"""Several batches as one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from sparseprior.core.types import Array
from sparseprior.data import labels
from sparseprior.distributions.assorted import Assorted, joined
from sparseprior.distributions.batch import Batch
from sparseprior.distributions.masses import Masses
from sparseprior.distributions.normal import Normal


def join(batches: Sequence[Batch]) -> Batch:
    """`joined`, for batches that are asked everything and not only compared."""
    if len(batches) == 1:
        return batches[0]
    if len(masses := [one for one in batches if isinstance(one, Masses)]) == len(batches):
        return _over_all_labels(masses)
    normals = [one for one in batches if isinstance(one, Normal)]
    if len(normals) == len(batches) and len({one.scales.tobytes() for one in normals}) == 1:
        width = max(one.means.shape[1] for one in normals)
        return replace(normals[0], means=np.vstack([one.leading_means(width) for one in normals]))
    whole = joined(batches)
    return Joined(whole.members) if isinstance(whole, Assorted) else whole


class Joined(Assorted):
    """Members of any types, each asked in turn."""

    noun = "assorted values"

    def take(self, index: Array) -> Joined:
        return Joined(super().take(index).members)

    def pmf(self, x: Array) -> Array:
        return self._at(x, lambda one, at: one.pmf(at))

    def cdf(self, x: Array) -> Array:
        return self._at(x, lambda one, at: one.cdf(at))

    def ccdf(self, x: Array) -> Array:
        return self._at(x, lambda one, at: one.ccdf(at))

    def icdf(self, p: Array) -> Array:
        return self._at(p, lambda one, at: one.icdf(at))

    def mean(self) -> Array:
        return np.concatenate([one.mean() for one in self.members])

    def variance(self) -> Array:
        return np.concatenate([one.variance() for one in self.members])

    def covariance(self) -> Array:
        return np.concatenate([one.covariance() for one in self.members])

    def marginal(self, column: int | str) -> Batch:
        return join([one.marginal(column) for one in self.members])

    def sample(self, size: int, rng: np.random.Generator) -> Array:
        return np.concatenate([one.sample(size, rng) for one in self.members], axis=1)

    def _at(self, x: Array, work: Callable[[Batch, Array], Array]) -> Array:
        return np.hstack([work(one, x[:, g : g + 1]) for g, one in enumerate(self.members)])


def _over_all_labels(batches: Sequence[Masses]) -> Masses:
    every = reduce(lambda a, b: labels.unite(a, b)[0], (batch.labels for batch in batches))
    parts = [np.zeros((len(batch), len(every))) for batch in batches]
    for part, batch in zip(parts, batches, strict=True):
        part[:, labels.unite(every, batch.labels)[2]] = batch.masses
    return Masses(every, np.concatenate(parts))
