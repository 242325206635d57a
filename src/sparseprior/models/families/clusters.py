"""Clusters of groups with like frequencies: a mixture of multinomials."""

import numpy as np
from scipy.special import softmax

from sparseprior.core.types import Array

_MOST_ENTRIES = 40_000  # non-zero counts, which set the time of a round
_ROUNDS = 16  # of EM; the concentration is chosen halfway and at the end
_CONCENTRATIONS = np.geomspace(4, 16_384, 7)  # from a cluster's own counts to the base


def fit_clusters(
    dense: Array, base: Array, size: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The masses and weights of `size` clusters of (groups, cells) counts.

    Each group is placed by the counts of the others alone, so that it cannot vouch for itself.
    """
    from scipy import sparse

    affordable = np.count_nonzero(dense, axis=1).cumsum() <= _MOST_ENTRIES
    counts = sparse.csr_array(dense[affordable], dtype=np.float32)
    groups, rows = counts.shape[0], counts.sum(axis=1)[:, None]
    owner = np.repeat(np.arange(groups), np.diff(counts.indptr))
    by_group = sparse.csr_array((counts.data, np.arange(counts.nnz), counts.indptr))
    usual = base[counts.indices, None].astype(np.float32)

    def log_joint(members: Array, concentration: float) -> Array:
        """log share + Σ_j N_j log((others' N_j + c base_j) / (others' n + c)), for each cluster."""
        others = (counts.T @ members)[counts.indices] - counts.data[:, None] * members[owner]
        totals = (rows * members).sum(axis=0) - rows * members
        joint: Array = by_group @ np.log(others.clip(min=0) + concentration * usual)
        joint -= rows * np.log(totals.clip(min=0) + concentration)
        joint += np.log((members.sum(axis=0) - members).clip(min=0) + 0.1)
        return joint

    members = np.zeros((groups, min(size, groups)), np.float32)
    members[rng.permutation(groups)[:size], np.arange(members.shape[1])] = 1
    concentration = float(_CONCENTRATIONS[1])
    for round_ in range(_ROUNDS):
        members = softmax(log_joint(members, concentration), axis=-1).clip(min=1e-12)
        if round_ % 8 == 7:
            scores = [
                np.logaddexp.reduce(log_joint(members, c), axis=1).sum()
                for c in _CONCENTRATIONS.tolist()
            ]
            concentration = float(_CONCENTRATIONS[np.argmax(scores)])
    totals = (counts.T @ members).T + concentration * base
    return totals / totals.sum(axis=1, keepdims=True), members.mean(axis=0, dtype=float)
