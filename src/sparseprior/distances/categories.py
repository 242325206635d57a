"""Distances between laws over labels."""

import numpy as np

from sparseprior.core.types import Array
from sparseprior.data.labels import unite
from sparseprior.distances.coordinates import absolute, between_masses, squared
from sparseprior.distances.route import OVERLAPS, Metric, Route
from sparseprior.distributions.batch import Batch
from sparseprior.distributions.discrete import are_numbers, as_masses, has_categories, positions
from sparseprior.distributions.masses import Masses


def route(first: Batch, second: Batch, metric: Metric) -> Route | None:
    if not (has_categories(first) and has_categories(second)) or metric.name == "ipm":
        return None
    p, q = as_masses(first), as_masses(second)
    labels, in_p, in_q = unite(p.labels, q.labels)
    a = _widened(p, in_p, len(labels))
    b = a if second is first else _widened(q, in_q, len(labels))
    if metric.name in OVERLAPS:
        return between_masses(a, b, metric.name)
    if metric.name == "mmd":
        return None if are_numbers(labels) else squared(a, b, np.sqrt)
    gaps = np.diff(positions(labels))
    return absolute(_cdfs(a) * gaps, _cdfs(b) * gaps)


def _widened(batch: Masses, places: Array, labels: int) -> Array:
    """A column for each label of either side, and a last one for the unseen mass."""
    masses = np.zeros((len(batch), labels + 1))
    masses[:, places if len(places) < labels else slice(labels)] = batch.masses
    masses[:, -1] = batch.unseen_mass()
    return masses


def _cdfs(masses: Array) -> Array:
    """Those of the known labels, without the last, which is 1."""
    running = np.cumsum(masses[:, :-1], axis=1)
    shares: Array = running[:, :-1] / running[:, -1:]
    return shares
