"""The sparse dimension of a prior, of distributions, of points or of a matrix of distances."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sparseprior.api.distances import as_batch, is_distribution
from sparseprior.core.arguments import number, whole
from sparseprior.core.arrays import finite_array, shares
from sparseprior.core.errors import InputError
from sparseprior.core.types import Array, Seed
from sparseprior.distances.between import metric_matrix
from sparseprior.distributions.batch import Batch
from sparseprior.geometry.dimension import SparseDimension, of_points, of_space
from sparseprior.geometry.space import Space
from sparseprior.posterior.prior import Prior

_MOST_COMPARED = 5000


def sparse_dimension(
    source: Any,
    weights: ArrayLike | None = None,
    *,
    metric: str | None = None,
    min_share: float = 0.05,
    size: int = 2000,
    rng: Seed = 0,
) -> SparseDimension:
    """Estimate k of Definition 3: the largest dimension of any part with `min_share` of the mass.

    `source` is a prior, of which `size` centres are drawn; or distributions (for both, the metric
    is "tv" unless given); or Euclidean points (n, d); or, with metric="precomputed", distances.
    """
    number("min_share", min_share, high=1)
    generator = np.random.default_rng(rng)
    if isinstance(source, Prior):
        if weights is not None:
            raise InputError("A prior has weights of its own; leave out `weights`.")
        batch, weights = source.model.centres(whole("size", size, low=1), generator)
    elif _holds_distributions(source):
        batch = as_batch(source)
    elif metric == "precomputed":
        return of_space(Space.of(source, weights), min_share, generator)
    elif metric in (None, "euclidean"):
        points = finite_array(source, "Points", dimensions=(1, 2))
        points = points.reshape(len(points), -1)
        return of_points(points, shares(weights, len(points)), min_share, generator)
    else:
        raise InputError(
            f'An array takes the metric "euclidean" or "precomputed", not {metric!r}; '
            "for rows of probabilities, pass sp.masses(array)."
        )
    return _of_batch(batch, shares(weights, len(batch)), metric or "tv", min_share, generator)


def _of_batch(
    batch: Batch, weights: Array, metric: str, min_share: float, rng: np.random.Generator
) -> SparseDimension:
    if len(batch) > _MOST_COMPARED:
        drawn = rng.choice(len(batch), _MOST_COMPARED, p=weights)
        kept, weights = np.unique(drawn, return_counts=True)
        batch = batch.take(kept)
    return of_space(Space.of(metric_matrix(batch, metric, rng), weights), min_share, rng)


def _holds_distributions(source: Any) -> bool:
    listed = isinstance(source, list | tuple) and any(map(is_distribution, source[:1]))
    return listed or is_distribution(source)
