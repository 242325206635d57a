"""The few directions in which wide rows vary together, or in which their groups differ."""

import numpy as np

from sparseprior.core.arrays import with_fixed_signs
from sparseprior.core.types import Array
from sparseprior.models.vectors.scores import Scores

MOST_RANK = 32
_FACTOR_ROUNDS = 4
_LEAST_OWN_VARIANCE = 0.005
_MARGIN = 1.1


def find_basis(scores: Scores) -> tuple[Array, Array]:
    """A scale for each column, and an orthonormal basis for the scores once divided by it.

    Off the basis, the scaled scores have unit variance within groups. Few columns are their own
    basis.
    """
    tally, columns = scores.tally, scores.mean.shape[1]
    if columns <= MOST_RANK:
        return np.ones(columns), np.eye(columns)
    freedom = np.maximum(tally.rows - 1, 0).sum()
    weighted = scores.residuals * np.sqrt(tally.counts)[:, None]
    within = weighted.T @ weighted / freedom
    np.fill_diagonal(within, 1)
    scale = np.ones(columns)
    for _ in range(_FACTOR_ROUNDS):
        factors, excess = _spikes(within / np.outer(scale, scale), freedom, MOST_RANK * 3 // 4)
        if not len(excess):
            break
        scale = np.sqrt(np.maximum(1 - scale**2 * (factors**2 @ excess), _LEAST_OWN_VARIANCE))

    means = scores.mean / scale
    means -= means @ factors @ factors.T
    rows = np.maximum(tally.rows, 1)
    weights = 1 / (1 / rows + max(means.var(axis=0).mean() - (1 / rows).mean(), 0))
    away = (means - np.average(means, axis=0, weights=weights)) * np.sqrt(weights)[:, None]
    differences, _ = _spikes(away.T @ away, len(tally) - 1, MOST_RANK - len(excess))
    basis = np.hstack([factors, differences])
    return scale, np.linalg.qr(basis).Q if basis.size else np.eye(columns, 1)


def _spikes(covariance: Array, freedom: float, most: int) -> tuple[Array, Array]:
    """The leading eigenvectors that stand clear of the Marchenko-Pastur bulk, and by how much."""
    from scipy.linalg import eigh

    columns = len(covariance)
    values, vectors = eigh(covariance, subset_by_index=(columns - most, columns - 1))
    values, vectors, taken = values[::-1], vectors[:, ::-1], np.arange(most)
    bulk = (covariance.trace() - np.cumsum(values) + values) / (columns - taken)
    edge = bulk * (1 + np.sqrt((columns - taken) / np.maximum(freedom - taken, 1))) ** 2
    count = np.cumprod(values > _MARGIN * edge + 1e-9 * values[0]).sum()
    return with_fixed_signs(vectors[:, :count]), values[:count] - bulk[min(count, most - 1)]
