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
    columns: list[int]  # for vectors, the column that changes most along each
    shifts: list[dict[int, float]]  # and the few columns whose level changes much


def directions_of(laws: Batch, *, categorical: bool) -> Directions:
    """Principal components: of the roots of the masses, or of the quantiles."""
    columns = some_columns(laws) if laws.event_shape else [0]
    if categorical:
        features = np.sqrt(Bars.commonest(laws, _MOST_CATEGORIES).masses(laws))
    else:
        each = map(laws.marginal, columns) if laws.event_shape else [laws]
        features = np.concatenate([_shape(column) for column in each])
    features = features - features.mean(axis=1, keepdims=True)
    loadings, lengths, _ = np.linalg.svd(features, full_matrices=False)
    loadings = loadings[:, :_DIRECTIONS].T
    loadings *= np.where(loadings.sum(axis=1) < 0, -1, 1)[:, None]
    shares = lengths[:_DIRECTIONS] ** 2 / max((lengths**2).sum(), 1e-12)
    by_column = loadings.reshape(len(loadings), len(columns), -1)
    leading = [columns[k] for k in (by_column**2).sum(axis=2).argmax(axis=1)]
    shifts = [_largest(columns, each) for each in by_column[:, :, : len(_LEVELS)].sum(axis=2)]
    return Directions(loadings @ features, shares, leading, shifts)


def _largest(columns: list[int], shifts: Array) -> dict[int, float]:
    order = np.argsort(-np.abs(shifts))[:3]
    return {columns[k]: float(shifts[k]) for k in order if abs(shifts[k]) > 0.5}


def _shape(laws: Batch) -> Array:
    """Quantiles and the log of the spread, free of units and with the extremes pulled in."""
    quantiles = laws.icdf(for_all(laws, _LEVELS))
    low, middle, high = np.quantile(quantiles, [0.1, 0.5, 0.9])
    scaled = (quantiles - middle) / ((high - low) / 2 or np.ptp(quantiles) or 1)
    spreads = scaled[-1] - scaled[0]
    return np.vstack([np.arcsinh(scaled), np.log(spreads + (np.median(spreads) / 10 or 1))])
