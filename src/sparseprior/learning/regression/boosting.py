"""Cross-fitted boosted trees, for what an additive model leaves."""

from typing import Any, NamedTuple

import numpy as np

from sparseprior.core.threads import in_parallel
from sparseprior.core.types import Array
from sparseprior.models.regression.trees import FOLDS, Trees

_MOST_TREES, _PATIENCE = 120, 5  # the additive fit leaves little, so a few dozen is usual
_BINS = 127  # twice as many take longer and gain nothing
_MOST_ROWS = 60_000  # of a fold's fit


class Growth(NamedTuple):
    leaves: int
    rows_in_a_leaf: int
    rate: float
    least_evidence: float  # standard errors of the held-out gain


def boosted(
    x: Array, target: Array, weights: Array, folds: Array, growth: Growth, seed: int
) -> Trees | None:
    """Shrunk by how well their held-out predictions hold; None if they don't."""
    from sklearn.ensemble import HistGradientBoostingRegressor
    from threadpoolctl import threadpool_limits

    if not x.shape[1] or np.bincount(folds, minlength=FOLDS).min() < 2 * growth.rows_in_a_leaf:
        return None
    cuts, weights = [_cuts(column) for column in x.T], weights / weights.mean()
    bins = np.column_stack(
        [own.searchsorted(column) for own, column in zip(cuts, x.T, strict=True)]
    )
    bins = np.where(np.isnan(x) & (np.isnan(x).mean(axis=0) < 0.99), np.nan, bins)

    def fit(fold: int) -> list[Any]:
        order = np.random.default_rng([seed, fold]).permutation(len(x))
        kept, out = (
            order[folds[order] != fold][:_MOST_ROWS],
            order[folds[order] == fold][: _MOST_ROWS // 4],
        )
        x_kept = np.where(np.isnan(bins[kept]).all(axis=0), 0, bins[kept])  # it needs some value
        model = HistGradientBoostingRegressor(
            learning_rate=growth.rate,
            max_iter=_MOST_TREES,
            max_leaf_nodes=growth.leaves,
            min_samples_leaf=growth.rows_in_a_leaf,
            max_bins=_BINS,
            l2_regularization=10.0,
            max_features=0.5,
            early_stopping=True,
            n_iter_no_change=_PATIENCE,
            tol=2e-4 * np.average(target**2, weights=weights),
            random_state=seed % 2**32,
        )
        # OpenMP's threads would outlive the call, and their number would change the sums.
        with threadpool_limits(1, "openmp"):
            model.fit(
                x_kept,
                target[kept],
                weights[kept],
                X_val=bins[out],
                y_val=target[out],
                sample_weight_val=weights[out],
            )
        return [tree.nodes for (tree,) in model._predictors[: model.validation_score_.argmax()]]

    by_fold = in_parallel(fit, range(FOLDS))
    if not all(by_fold):
        return None
    found = _as_arrays(by_fold, cuts, 1.0)(x, folds)
    terms = weights * found * target
    evidence = terms.sum() / max(np.sqrt(terms @ terms), 1e-300)
    if evidence < growth.least_evidence:
        return None
    share = min(terms.sum() / (weights @ found**2), 1.2) * (
        1 - (growth.least_evidence / evidence) ** 2
    )
    return _as_arrays(by_fold, cuts, share)


def _cuts(column: Array) -> Array:
    """Between bins of equal counts. The library's own binning is slow where rows have weights."""
    ordered = np.sort(column[~np.isnan(column)])
    distinct = np.unique(ordered)
    between: Array = distinct[1:] / 2 + distinct[:-1] / 2
    if len(distinct) <= _BINS:
        return between
    ends = distinct.searchsorted(ordered[np.arange(1, _BINS) * len(ordered) // _BINS])
    return np.unique(between[ends.clip(max=len(between) - 1)])


def _as_arrays(by_fold: list[list[Any]], cuts: list[Array], share: float) -> Trees:
    trees = [tree for fold in by_fold for tree in fold]
    roots = np.cumsum([0, *map(len, trees)])
    nodes, first = np.concatenate(trees), roots[:-1].repeat(np.diff(roots))
    leaf, left, right = nodes["is_leaf"] > 0, first + nodes["left"], first + nodes["right"]
    # A split lies between two bins; one that is past them all sets the missing values apart.
    table = np.array([np.pad(own, (0, _BINS - len(own)), constant_values=np.inf) for own in cuts])
    thresholds = table[
        nodes["feature_idx"], nodes["num_threshold"].clip(0, _BINS - 1).astype(np.int64)
    ]
    return Trees(
        np.cumsum([0, *map(len, by_fold)]),
        roots[:-1],
        np.where(leaf, -1, nodes["feature_idx"]).astype(np.int64),
        np.where(leaf, share * nodes["value"], thresholds),
        np.column_stack([left, right, np.where(nodes["missing_go_to_left"], left, right)]),
    )
