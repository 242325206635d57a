"""What a base measure needs of each family's posterior."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np

from sparseprior.core.types import Array
from sparseprior.models.atoms import Atoms, normalise


class Family(ABC):
    """One family's posterior for a block of groups."""

    log_evidence: Array  # (groups,)

    @property
    @abstractmethod
    def edges(self) -> Array:
        """(groups or 1, cells + 1)"""

    @abstractmethod
    def masses(self) -> Array:
        """(groups, cells): the posterior mean."""

    @abstractmethod
    def atom_weights(self, draws: int) -> Array:
        """(groups, atoms), from which so many will be drawn."""

    @abstractmethod
    def cdfs(
        self, group: Array, atom: Array, draws: int, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """A table of cdfs at the edges, and its row for each of these atoms of these groups."""

    def collision(self) -> Array:
        """The chance that two draws are the same atom, where that is only for want of atoms."""
        return np.zeros(len(self.log_evidence))

    def rarity(self) -> Array:
        """One over the share of the training rows that a group's atoms were fitted to."""
        return np.ones(len(self.log_evidence))


class AtomFamily(Family):
    """Of a family that is a finite set of atoms."""

    def __init__(self, atoms: Atoms, log_joint: Array, edges: Array) -> None:
        self._atoms, self._edges = atoms, edges
        self._weights, self.log_evidence = normalise(log_joint)
        self._masses: Array | None = None

    @property
    def edges(self) -> Array:
        return self._edges

    def masses(self) -> Array:
        if self._masses is None:
            self._masses = self._weights @ self._atoms.masses
        return self._masses

    def atom_weights(self, draws: int) -> Array:
        return self._weights

    def cdfs(
        self, group: Array, atom: Array, draws: int, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        return self._atoms.cumulative, atom

    def collision(self) -> Array:
        if not self._atoms.sampled:
            return super().collision()
        return np.asarray(np.einsum("ga,ga->g", self._weights, self._weights))

    def rarity(self) -> Array:
        if self._atoms.sampled:
            return super().rarity()
        return np.asarray(self._weights @ (1 / self._atoms.weights.clip(min=1e-6)))
