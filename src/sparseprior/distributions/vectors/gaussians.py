"""Gaussians on the scores, with covariances that are full in a few directions only."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sparseprior.core.threads import blocks
from sparseprior.core.types import Array

NUMBERS_AT_ONCE = 2**18


@dataclass(frozen=True, eq=False)
class Gaussians:
    """A table of pieces. A piece is one covariance, placed at one or more weighted centres.

    With Q the basis and S = diag(stretch), a covariance is S (Q root root' Q' + I - Q Q') S.
    Piece p owns centres offsets[p] to offsets[p + 1], whose weights add up to 1.
    """

    basis: Array  # (columns, rank), orthonormal
    stretch: Array  # (pieces, columns)
    root: Array  # (pieces, rank, rank), lower triangular
    offsets: Array  # (pieces + 1,) int64
    centres: Array  # (entries, columns)
    weights: Array  # (entries,)

    @classmethod
    def single(cls, basis: Array, stretch: Array, root: Array, centres: Array) -> Gaussians:
        """Pieces of one centre each."""
        return cls(basis, stretch, root, np.arange(len(root) + 1), centres, np.ones(len(root)))

    @classmethod
    def concatenate(cls, parts: list[Gaussians]) -> Gaussians:
        """The pieces of each part in turn. The parts share their basis."""
        return cls(
            parts[0].basis,
            np.concatenate([part.stretch for part in parts]),
            np.concatenate([part.root for part in parts]),
            np.concatenate([[0], *(np.diff(part.offsets) for part in parts)]).cumsum(),
            np.concatenate([part.centres for part in parts]),
            np.concatenate([part.weights for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.root)

    def deviations(self, column: int) -> Array:
        """(pieces,): the standard deviation of one column around each centre."""
        row = self.basis[column : column + 1]
        variances = ((row @ self.root) ** 2).sum(axis=(1, 2)) + outside_share(row)
        return np.asarray(self.stretch[:, column] * np.sqrt(variances))

    def deviations_along(self, direction: Array) -> Array:
        """(pieces,): likewise, of scores @ direction."""
        stretched = self.stretch * direction
        inside = stretched @ self.basis
        outside = ((stretched - inside @ self.basis.T) ** 2).sum(axis=1)
        return np.asarray(np.sqrt(((inside[:, None] @ self.root) ** 2).sum(axis=(1, 2)) + outside))

    def correlation(self, piece: int) -> Array:
        loadings = self.basis @ self.root[piece]
        covariance = np.eye(len(self.basis)) - self.basis @ self.basis.T + loadings @ loadings.T
        deviations = np.sqrt(covariance.diagonal())
        return np.asarray(covariance / np.outer(deviations, deviations))

    def log_density(self, pieces: Array, scores: Array) -> Array:
        """(pieces, points), at (pieces or 1, points, columns) scores."""
        first, inverse = self.offsets[pieces], np.linalg.inv(self.root[pieces])
        origin, stretch = self.centres[first, None], self.stretch[pieces, None]
        points = self._mapped((scores - origin) / stretch, inverse)
        total = np.einsum("pmc,pmc->pm", points, points) / -2
        lengths = self.offsets[pieces + 1] - first
        for length in np.unique(lengths[lengths > 1]):
            alike = np.flatnonzero(lengths == length)
            at_once = 1 + NUMBERS_AT_ONCE // (length * max(points.shape[1:]))
            for k in (alike[block] for block in blocks(len(alike), at_once)):
                entries = first[k, None] + np.arange(length)
                centres = self._mapped((self.centres[entries] - origin[k]) / stretch[k], inverse[k])
                total[k] += _log_kernel_sums(points[k], centres, self.weights[entries])
        volume = np.log(stretch * np.sqrt(2 * np.pi)).sum(axis=2)
        volume -= np.log(inverse.diagonal(axis1=1, axis2=2)).sum(axis=1, keepdims=True)
        return np.asarray(total - volume)

    def sample(self, pieces: Array, rng: np.random.Generator) -> Array:
        """(pieces, columns): one draw from each."""
        first, last = self.offsets[pieces], self.offsets[pieces + 1] - 1
        running = np.append(0, self.weights.cumsum())
        entry = running.searchsorted(running[first] + rng.random(len(pieces))) - 1
        scores: Array = self.centres[entry.clip(first, last)]
        for block in blocks(len(pieces), 1 + NUMBERS_AT_ONCE // self.basis.size):
            chosen = pieces[block]
            noise = rng.standard_normal((len(chosen), 1, len(self.basis)))
            scores[block] += self.stretch[chosen] * self._mapped(noise, self.root[chosen])[:, 0]
        return scores

    def _mapped(self, rows: Array, matrices: Array) -> Array:
        """The rows with a matrix applied to their part within the basis."""
        inside = np.tensordot(rows, self.basis, axes=1)
        return np.asarray(rows + np.tensordot(inside @ matrices.mT - inside, self.basis.T, axes=1))


def _log_kernel_sums(points: Array, centres: Array, weights: Array) -> Array:
    """(pieces, points), over a kernel at the origin."""
    total = np.empty(points.shape[:2])
    levels = np.log(weights) - np.vecdot(centres, centres) / 2
    for block in blocks(points.shape[1], 1 + NUMBERS_AT_ONCE // weights.size):
        exponents = centres @ points[:, block].mT
        exponents += levels[..., None]
        exponents -= (top := exponents.max(axis=1))[:, None]
        total[:, block] = top + np.log(np.exp(exponents, out=exponents).sum(axis=1))
    return total


def column_variances(basis: Array, cores: Array) -> Array:
    """(cores, columns): the diagonal of Q C Q' + I - Q Q' for each core C."""
    return np.asarray(diagonals(basis, cores) + outside_share(basis))


def diagonals(basis: Array, matrices: Array) -> Array:
    """(matrices, columns): the diagonal of Q M Q' for each M."""
    products = basis[:, :, None] * basis[:, None, :]
    return np.asarray(matrices.reshape(len(matrices), -1) @ products.reshape(len(basis), -1).T)


def outside_share(basis: Array) -> Array:
    """(columns,): the diagonal of I - Q Q'."""
    return np.asarray(np.maximum(1 - (basis**2).sum(axis=1), 0))
