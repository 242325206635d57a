"""The main directions in which groups differ, which are also the axes of their map."""

from typing import NamedTuple

import numpy as np

from sparseprior.core.types import Array
from sparseprior.distributions.batch import Batch
from sparseprior.inference.intervals import some_columns
from sparseprior.report.views import Bars, against

_DIRECTIONS = 3
_LEVELS = np.linspace(0.05, 0.95, 10)
_MOST_CATEGORIES = 200


class Directions(NamedTuple):
    places: Array  # (directions, groups)
    shares: Array  # (directions,): of the differences between the groups
    columns: list[int]  # for vectors, the column that changes most along each


def directions_of(laws: Batch, *, categorical: bool) -> Directions:
    """Principal components: of the roots of the masses, or of the quantiles."""
    columns = some_columns(laws) if laws.event_shape else [0]
    if categorical:
        features = np.sqrt(Bars.commonest(laws, _MOST_CATEGORIES).masses(laws))
    else:
        each = map(laws.marginal, columns) if laws.event_shape else [laws]
        features = np.concatenate([_tamed_quantiles(column) for column in each])
    features = features - features.mean(axis=1, keepdims=True)
    loadings, lengths, _ = np.linalg.svd(features, full_matrices=False)
    loadings = loadings[:, :_DIRECTIONS].T
    loadings *= np.where(loadings.sum(axis=1) < 0, -1, 1)[:, None]
    shares = lengths[:_DIRECTIONS] ** 2 / max((lengths**2).sum(), 1e-12)
    weights = (loadings**2).reshape(len(loadings), len(columns), -1).sum(axis=2)
    return Directions(loadings @ features, shares, [columns[k] for k in weights.argmax(axis=1)])


def _tamed_quantiles(laws: Batch) -> Array:
    """On a scale that is even in the middle and tames the tails, whatever the column's units."""
    quantiles = laws.icdf(against(_LEVELS, laws))
    low, middle, high = np.quantile(quantiles, [0.1, 0.5, 0.9])
    return np.asarray(
        np.arcsinh((quantiles - middle) / ((high - low) / 2 or np.ptp(quantiles) or 1))
    )
