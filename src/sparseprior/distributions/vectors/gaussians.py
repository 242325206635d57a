"""Gaussians on the scores, with covariances that are full in a few directions only."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import special

from sparseprior.core.threads import blocks
from sparseprior.core.types import Array

_PAIRS_AT_ONCE = 2**21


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

    def entries(self, piece: int) -> slice:
        return slice(self.offsets[piece], self.offsets[piece + 1])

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

    def log_density(self, piece: int, scores: Array) -> Array:
        """(points,), at (points, columns) scores."""
        entries = self.entries(piece)
        origin = self.centres[entries.start]
        points = self._whitened(piece, scores - origin)
        total = -(points**2).sum(axis=1) / 2
        if entries.stop - entries.start > 1:
            from scipy.spatial.distance import cdist

            centres = self._whitened(piece, self.centres[entries] - origin)
            log_weights = np.log(self.weights[entries])
            for block in blocks(len(points), 1 + _PAIRS_AT_ONCE // len(centres)):
                squares = cdist(points[block], centres, "sqeuclidean")
                total[block] = special.logsumexp(log_weights - squares / 2, axis=1)
        volume = np.log(self.stretch[piece]).sum() + np.log(self.root[piece].diagonal()).sum()
        return np.asarray(total - volume - len(origin) * np.log(2 * np.pi) / 2)

    def sample(self, piece: int, size: int, rng: np.random.Generator) -> Array:
        """(size, columns)"""
        entries = self.entries(piece)
        centres = rng.choice(self.centres[entries], size, p=self.weights[entries])
        noise = self._mapped(rng.standard_normal(centres.shape), self.root[piece])
        return np.asarray(centres + self.stretch[piece] * noise)

    def _whitened(self, piece: int, gaps: Array) -> Array:
        return self._mapped(gaps / self.stretch[piece], np.linalg.inv(self.root[piece]))

    def _mapped(self, rows: Array, matrix: Array) -> Array:
        """The rows with `matrix` applied to their part within the basis."""
        inside = rows @ self.basis
        return np.asarray(rows - inside @ self.basis.T + inside @ matrix.T @ self.basis.T)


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
