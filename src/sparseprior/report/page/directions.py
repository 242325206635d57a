"""The main directions in which groups differ, which are also the axes of their map."""

from typing import NamedTuple

import numpy as np

from sparseprior.core.types import Array
from sparseprior.distributions.assorted import for_all
from sparseprior.distributions.batch import Batch
from sparseprior.posterior.intervals import some_columns
from sparseprior.report.views import Bars

_DIRECTIONS = 3
_LEVELS = np.linspace(0.05, 0.95, 7)
_MOST_CATEGORIES = 200


class Directions(NamedTuple):
    places: Array  # (directions, groups)
    shares: Array  # (directions,): of the differences between the groups


def directions_of(laws: Batch, *, categorical: bool, is_rate: bool) -> Directions:
    """Principal components: of the roots of the masses, or of the quantiles."""
    columns = some_columns(laws) if laws.event_shape else [0]
    if categorical:
        features = np.sqrt(Bars.commonest(laws, _MOST_CATEGORIES).masses(laws))
    elif is_rate:
        features = np.arcsin(np.sqrt(laws.mean().clip(0, 1)))[None]
    else:
        each = map(laws.marginal, columns) if laws.event_shape else [laws]
        features = np.concatenate([_shape(column) for column in each])
    features = features - features.mean(axis=1, keepdims=True)
    loadings, lengths, _ = np.linalg.svd(features, full_matrices=False)
    loadings = loadings[:, :_DIRECTIONS].T
    loadings *= np.where(loadings.sum(axis=1) < 0, -1, 1)[:, None]
    shares = lengths[:_DIRECTIONS] ** 2 / max((lengths**2).sum(), 1e-12)
    return Directions(loadings @ features, shares)


def _shape(laws: Batch) -> Array:
    """Quantiles and the log of the spread, free of units and with the extremes pulled in."""
    quantiles = laws.icdf(for_all(laws, _LEVELS))
    low, middle, high = np.quantile(quantiles, [0.1, 0.5, 0.9])
    scaled = (quantiles - middle) / ((high - low) / 2 or np.ptp(quantiles) or 1)
    spreads = scaled[-1] - scaled[0]
    return np.vstack([np.arcsinh(scaled), np.log(spreads + (np.median(spreads) / 10 or 1))])
