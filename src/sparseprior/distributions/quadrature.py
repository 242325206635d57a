"""Laws as weighted points, and the expectations that follow from them."""

import numpy as np
from scipy.special import ndtr

from sparseprior.core.compiled import kernel
from sparseprior.core.errors import InputError
from sparseprior.core.types import Array
from sparseprior.distributions.assorted import for_all
from sparseprior.distributions.batch import Batch
from sparseprior.distributions.discrete import as_masses, has_categories, positions
from sparseprior.distributions.empirical import Empirical
from sparseprior.distributions.histogram import Histogram

POINTS, DRAWS = 256, 2_048  # of one column; of vectors

_FARTHEST = 5.6  # in normal scores


def quadrature(laws: Batch, size: int | None, rng: np.random.Generator) -> tuple[Array, Array]:
    """(points, members, *event_shape) points, and their (points, members) weights."""
    if has_categories(laws):
        known = as_masses(laws)
        return for_all(laws, known.labels), known.masses.T / known.masses.sum(axis=1, dtype=float)
    if isinstance(laws, Empirical):
        stops = laws.offsets[1:]
        place = laws.offsets[:-1] + np.arange(np.diff(laws.offsets).max())[:, None]
        entry = np.minimum(place, stops - 1)
        return laws.points[entry], laws.masses[entry] * (place < stops)
    if laws.event_shape:
        size = size or DRAWS
        return laws.sample(size, rng), np.full((size, len(laws)), 1 / size)
    return _at_quantiles(laws, size or POINTS)


def _at_quantiles(laws: Batch, size: int) -> tuple[Array, Array]:
    """Each point can be recorded, and takes the mass of the values that are nearest to it."""
    reach = min(_FARTHEST, np.sqrt(size) * 0.55) * (size > 1)
    points = laws.icdf(for_all(laws, ndtr(np.linspace(-reach, reach, size))))
    middles = (points[1:] + points[:-1]) / 2
    below = laws.cdf(middles)
    if isinstance(laws, Histogram):  # a value halfway between two is shared
        below -= laws.pmf(middles) / 2 * (points[1:] > points[:-1])
    return points, np.diff(below, axis=0, prepend=0, append=1).clip(min=0)


def tail_mean(laws: Batch, p: Array) -> Array:
    """The mean of the top 1 - p of the mass: the quantile plus the expected excess over it."""
    if laws.event_shape:
        raise InputError("There is no tail mean for vectors; take a marginal first.")
    if isinstance(laws, Histogram):
        quantiles, excess = np.ascontiguousarray(laws.icdf(p).T), np.empty((len(laws), len(p)))
        _excess(*laws.ragged, laws.steps, quantiles, excess)
        quantiles, excess = quantiles.T, excess.T
    else:
        points, weights = quadrature(laws, None, np.random.default_rng(0))
        points = positions(points[:, 0])[:, None] if has_categories(laws) else points
        quantiles = np.maximum(laws.icdf(p), points.min(axis=0))
        excess = np.array([((points - own).clip(min=0) * weights).sum(axis=0) for own in quantiles])
    return np.asarray(
        quantiles + excess.reshape(quantiles.shape) / np.maximum(1 - p, 1e-300) * (p < 1)
    )


@kernel
def _excess(
    offsets: Array, knots: Array, cumulative: Array, steps: Array, limits: Array, out: Array
) -> None:
    for member in range(len(out)):
        for i in range(out.shape[1]):
            limit, total = limits[member, i], 0.0
            start = limit + steps[member] / 2
            for j in range(offsets[member + 1] - 1, offsets[member], -1):
                if knots[j] <= start:
                    break
                low, mass = max(knots[j - 1], start), cumulative[j] - cumulative[j - 1]
                if low > knots[j - 1]:
                    mass *= (knots[j] - low) / (knots[j] - knots[j - 1])
                total += mass * ((low + knots[j]) / 2 - limit)
            out[member, i] = total
