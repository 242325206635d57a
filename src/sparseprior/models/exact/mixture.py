"""A mixture of priors: each group's distribution comes from one of them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sparseprior.core.arrays import shares
from sparseprior.core.errors import InputError
from sparseprior.core.types import Array, Kind
from sparseprior.data.tally import Tally
from sparseprior.distributions.assorted import join, member
from sparseprior.distributions.batch import Batch
from sparseprior.distributions.blend import blend
from sparseprior.models.atoms import pick
from sparseprior.models.exact.finite import Weighted
from sparseprior.models.model import Model

_NEGLIGIBLE = 1e-12


@dataclass(frozen=True, eq=False)
class Mixture(Weighted):
    components: tuple[Model, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.components) != len(self.weights):
            raise ValueError(f"{len(self.weights)} weights do not fit the components.")

    @classmethod
    def of(cls, components: Sequence[Model], weights: ArrayLike | None) -> Mixture:
        nothing = Tally.empty()
        if len({(model.kind, model.mean(nothing).event_shape) for model in components}) != 1:
            raise InputError("Mix one or more priors of one kind, with the same number of columns.")
        mixture = cls(shares(weights, len(components)), tuple(components))
        mixture.log_likelihoods(nothing)  # refuses the priors that cannot be mixed
        return mixture

    @property
    def kind(self) -> Kind:
        return self.components[0].kind

    @property
    def block_size(self) -> int:
        return min(model.block_size for model in self.components)

    @property
    def known_dimension(self) -> float | None:
        """That of the largest component, however light."""
        present = [self.components[i] for i in np.flatnonzero(self.weights)]
        known = [k for model in present if (k := model.known_dimension) is not None]
        return max(known) if len(known) == len(present) else None

    def describe(self) -> str:
        return "a mixture of " + " and ".join(f"({model.describe()})" for model in self.components)

    def log_likelihoods(self, tally: Tally) -> Array:
        return np.column_stack([model.log_evidence(tally) for model in self.components])

    def mean(self, tally: Tally) -> Batch:
        posterior = self.posterior(tally)
        # A component sees no rows of the groups that it cannot explain, where its weight is zero.
        means = [
            model.mean(tally.with_counts(tally.counts * (weights > 0)[tally.group]))
            for model, weights in zip(self.components, posterior.T, strict=True)
        ]
        parts = [join([member(mean, group) for mean in means]) for group in range(len(tally))]
        return join([blend(*own) for own in zip(parts, posterior[:, None], strict=True)])

    def draw(self, tally: Tally, size: int, rng: np.random.Generator) -> Batch:
        source = rng.permuted(pick(self.posterior(tally), size, rng), axis=1)
        drawn, places = [], []
        for component in np.unique(source):
            groups = np.flatnonzero((source == component).any(axis=1))
            laws = self.components[component].draw(tally.take(groups), size, rng)
            drawn.append(laws.take(np.flatnonzero(source[groups] == component)))
            places.append(np.flatnonzero(source == component))
        return join(drawn).take(np.argsort(np.concatenate(places)))

    def candidates(self, tally: Tally, size: int, rng: np.random.Generator) -> tuple[Batch, Array]:
        posterior = self.posterior(tally)[0]
        return self._pooled(posterior, size, lambda model, own: model.candidates(tally, own, rng))

    def centres(self, size: int, rng: np.random.Generator) -> tuple[Batch, Array]:
        return self._pooled(self.weights, size, lambda model, own: model.centres(own, rng))

    def _pooled(
        self, masses: Array, size: int, ask: Callable[[Model, int], tuple[Batch, Array]]
    ) -> tuple[Batch, Array]:
        present = np.flatnonzero(masses > _NEGLIGIBLE)
        found = [ask(self.components[i], math.ceil(size * masses[i])) for i in present]
        weights = np.concatenate(
            [masses[i] * own for i, (_, own) in zip(present, found, strict=True)]
        )
        return join([laws for laws, _ in found]), weights / weights.sum()
