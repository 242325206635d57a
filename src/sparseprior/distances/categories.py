"""Distances between laws over labels."""

import numpy as np

from sparseprior.core.errors import InputError
from sparseprior.core.types import Array
from sparseprior.data.labels import unite
from sparseprior.distances.coordinates import absolute, between_masses, squared
from sparseprior.distances.route import OVERLAPS, Metric, Route
from sparseprior.distributions.batch import Batch
from sparseprior.distributions.masses import Masses


def has_categories(batch: Batch) -> bool:
    return type(batch).categories is not Batch.categories


def as_masses(batch: Batch) -> Masses:
    if isinstance(batch, Masses):
        return batch
    labels = batch.categories()
    return Masses(labels, batch.pmf(np.broadcast_to(labels[:, None], (len(labels), len(batch)))).T)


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
    return absolute(_cdfs(a) * gaps, _cdfs(b) * gaps, np.asarray)


def are_numbers(labels: Array) -> bool:
    return labels.dtype.kind in "biuf" or all(isinstance(label, int | float) for label in labels)


def positions(labels: Array) -> Array:
    if not are_numbers(labels):
        raise InputError(
            f"Categories such as {labels[0]!r} have no place among numbers; "
            'compare them with other categories, by "tv", "hellinger", "kl" or "mmd".'
        )
    return labels.astype(np.float64)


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
