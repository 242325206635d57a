"""Three ways to a group's law: a shared shape, a shared dictionary, and its own rows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sparseprior.core.types import Array
from sparseprior.data.tally import Tally
from sparseprior.distributions.vectors.gaussians import Gaussians
from sparseprior.distributions.vectors.mixtures import Mixtures
from sparseprior.models.atoms import Atoms, CellCounts, normalise, pick
from sparseprior.models.vectors.frames import Frames, root
from sparseprior.models.vectors.scores import Scores, totals

_HALVINGS = 5  # the bootstrap weighs 2 ** this many random parts of a group's rows


@dataclass(frozen=True, eq=False)
class Shape:
    """A mixture of Gaussians within the basis."""

    weights: Array  # (parts,)
    means: Array  # (parts, rank)
    roots: Array  # (parts, rank, rank), lower triangular

    def __post_init__(self) -> None:
        parts, rank = self.means.shape
        if self.weights.shape != (parts,) or self.roots.shape != (parts, rank, rank) or not parts:
            raise ValueError(f"The weights or the roots do not fit {self.means.shape} means.")

    def __len__(self) -> int:
        return len(self.weights)

    def log_joint(self, points: Array) -> Array:
        """log(weight * density) up to a constant, (points, parts)."""
        inverse = np.linalg.inv(self.roots)
        whitened = inverse.reshape(-1, points.shape[1]) @ points.T
        whitened -= (inverse @ self.means[:, :, None]).reshape(-1, 1)
        squares = np.square(whitened, out=whitened).reshape(*self.means.shape, -1).sum(axis=1)
        volumes = np.log(self.roots.diagonal(axis1=1, axis2=2)).sum(axis=1)
        return np.asarray(np.log(self.weights) - volumes - squares.T / 2)

    def placed(self, frames: Frames, basis: Array) -> Mixtures:
        """This shape, which has mean 0 and covariance I, moved into each frame."""
        (groups, columns), rank = frames.mean.shape, basis.shape[1]
        roots, stretch = root(frames.core), frames.stretch(basis)
        centres = frames.mean[:, None] + stretch[:, None] * (self.means @ roots.mT @ basis.T)
        gaussians = Gaussians.single(
            basis,
            np.repeat(stretch, len(self), axis=0),
            (roots[:, None] @ self.roots).reshape(-1, rank, rank),
            centres.reshape(-1, columns),
        )
        pieces = np.arange(len(gaussians)).reshape(groups, len(self))
        return Mixtures(gaussians, pieces, np.tile(self.weights, (groups, 1)))


@dataclass(frozen=True, eq=False)
class Dictionary:
    """Gaussians that all groups share, each group with weights of its own."""

    shape: Shape
    atoms: Atoms  # over the parts of the shape
    atom_rows: float  # how many of a group's rows an atom's weights are worth

    def __post_init__(self) -> None:
        if self.atoms.masses.shape[1] != len(self.shape):
            raise ValueError(f"The atoms are not over the {len(self.shape)} parts of the shape.")

    def mean(self, counts: Array, basis: Array) -> Mixtures:
        """From (groups, parts) soft counts."""
        return self._weighted(self._posterior(counts) @ self.atoms.masses, counts, basis)

    def draw(
        self, counts: Array, worth: Array, basis: Array, size: int, rng: np.random.Generator
    ) -> Mixtures:
        chosen = rng.permuted(pick(self._posterior(counts), size, rng), axis=1).ravel()
        counts = counts.repeat(size, axis=0)
        mixtures = self._weighted(self.atoms.masses[chosen], counts, basis)
        return blurred(mixtures, worth.repeat(size), rng)

    def _posterior(self, counts: Array) -> Array:
        groups, parts = counts.shape
        dense = np.arange(groups + 1) * parts, np.tile(np.arange(parts), groups), counts.ravel()
        return normalise(self.atoms.log_joint(CellCounts(*dense)))[0]

    def _weighted(self, masses: Array, counts: Array, basis: Array) -> Mixtures:
        shape, shares = self.shape, self.atom_rows * masses + counts
        shares /= shares.sum(axis=1, keepdims=True)
        stretch = np.ones((len(shape), len(basis)))
        gaussians = Gaussians.single(basis, stretch, shape.roots, shape.means @ basis.T)
        return Mixtures(gaussians, np.tile(np.arange(len(shape)), (len(masses), 1)), shares)


@dataclass(frozen=True, eq=False)
class OwnRows:
    """A kernel at each row. The rows are drawn in, so that the kernels add no variance, and moved
    to the frame's mean, which is better known than their own.
    """

    scores: Scores
    frames: Frames
    basis: Array
    misfit: Array  # (groups,), of the shared shape: the worse it is, the narrower the kernels
    bandwidth: float

    def mean(self) -> Mixtures:
        groups = np.arange(len(self.frames.mean))
        kernels = self._kernels(self._centres, groups)
        return Mixtures(kernels, groups[:, None], np.ones((len(groups), 1)))

    def draw(self, overdispersion: Array, size: int, rng: np.random.Generator) -> Mixtures:
        """A Bayesian bootstrap over random parts, so that a draw costs the same at any size."""
        parts, groups, count = self._centres, len(self._centres), 2**_HALVINGS
        for _ in range(_HALVINGS):
            parts = Tally.concatenate(
                parts.split(parts.rows.astype(np.int64) // 2, rng),
                (2 * len(parts.values), *parts.values.shape[1:]),
            )
        pieces = np.arange(len(parts)).reshape(count, groups).T
        rows = parts.rows[pieces]
        concentration = rows / np.maximum(rows.mean(axis=1, keepdims=True), 1)
        # Rows that were drawn in differ less, so their weights must differ more.
        concentration *= np.maximum(1 - self._bandwidth**2, 0.5) / overdispersion[:, None]
        shares = _dirichlet(np.repeat(concentration, size, axis=0), rng)
        kernels = self._kernels(parts, np.tile(np.arange(groups), count))
        return Mixtures(kernels, np.repeat(pieces, size, axis=0), shares)

    @property
    def smooth_share(self) -> Array:
        """(groups,): the part of this expert's share that is left to the shared shape.

        Kernels that suit one column leave holes in many, and a few rows make a poor bootstrap.
        """
        return np.asarray(np.maximum(self.scores.tally.rows, 1) ** (-1 / 3))

    @cached_property
    def _bandwidth(self) -> Array:
        """(groups, 1), as a share of the frame's standard deviations."""
        rows = np.maximum(self.scores.tally.rows, 1)
        usual = self.bandwidth * rows ** (-1 / 5)
        return np.asarray(usual / np.sqrt(1 + 20 * self.misfit / rows))[:, None]

    @cached_property
    def _centres(self) -> Tally:
        tally = self.scores.tally
        pull = np.sqrt(1 - self._bandwidth**2)[tally.group]
        centres = self.frames.mean[tally.group] + pull * self.scores.residuals
        return Tally(tally.offsets, centres, tally.counts, tally.depth)

    def _kernels(self, centres: Tally, group: Array) -> Gaussians:
        stretch, roots = self._bandwidth * self.frames.stretch(self.basis), root(self.frames.core)
        weights = centres.counts / centres.rows[centres.group]
        return Gaussians(
            self.basis, stretch[group], roots[group], centres.offsets, centres.values, weights
        )


def blurred(mixtures: Mixtures, worth: Array, rng: np.random.Generator) -> Mixtures:
    """Dirichlet shares around these, each `worth` so many rows: no atom is exactly right."""
    shares = _dirichlet(worth[:, None] * mixtures.shares, rng)
    return replace(mixtures, shares=shares)


def _dirichlet(concentrations: Array, rng: np.random.Generator) -> Array:
    """One draw for each row; zeros for a row of zeros."""
    draws = rng.gamma(concentrations)
    return np.asarray(draws / np.maximum(draws.sum(axis=1, keepdims=True), 1e-300))


def soft_counts(shape: Shape, scores: Scores, basis: Array) -> Array:
    """(groups, parts): how many of each group's rows each part accounts for."""
    return totals(scores.trusted, normalise(shape.log_joint(scores.tally.values @ basis))[0])
