"""The values and masses behind batches of categories and of rounded numbers."""

import numpy as np

from sparseprior.core.errors import InputError
from sparseprior.core.threads import blocks
from sparseprior.core.types import Array
from sparseprior.distributions.assorted import for_all
from sparseprior.distributions.batch import Batch
from sparseprior.distributions.histogram import Histogram
from sparseprior.distributions.masses import Masses

MOST_LISTED = 2**18

_MASSES_AT_ONCE = 2_000_000


def has_categories(batch: Batch) -> bool:
    return type(batch).categories is not Batch.categories


def is_rounded(batch: Batch) -> bool:
    """Whether any member is."""
    return isinstance(batch, Histogram) and bool(batch.steps.any())


def as_masses(batch: Batch) -> Masses:
    """Any batch of categories as a dense matrix."""
    if isinstance(batch, Masses):
        return batch
    labels = batch.categories()
    return Masses(labels, batch.pmf(for_all(batch, labels)).T)


def likeliest(batch: Batch, size: int) -> Array:
    """(size, members): each one's likeliest categories, in falling order."""
    parts = []
    for block in blocks(len(batch), _MASSES_AT_ONCE // len(batch.categories()) + 1):
        known = as_masses(batch.take(np.arange(block.start, block.stop)))
        parts.append(known.labels[np.argsort(-known.masses, axis=1, kind="stable")[:, :size]])
    return np.concatenate(parts).T


def are_numbers(labels: Array) -> bool:
    return labels.dtype.kind in "biuf" or all(isinstance(label, int | float) for label in labels)


def positions(labels: Array) -> Array:
    if not are_numbers(labels):
        raise InputError(f"This needs numbers, and the categories are labels like {labels[0]!r}.")
    return labels.astype(np.float64)


def step_edges(one: Histogram) -> Array | None:
    """The half steps around every value that a rounded histogram can record, unless too many."""
    steps = round((one.knots[-1] - one.knots[0]) / one.steps[0])
    return np.linspace(one.knots[0], one.knots[-1], steps + 1) if steps <= MOST_LISTED else None


def values_and_masses(one: Batch) -> tuple[Array, Array] | None:
    """Those of one distribution over numeric categories, or over not too many steps."""
    if has_categories(one):
        known = as_masses(one)
        return positions(known.labels), known.masses[0].astype(np.float64)
    if not (isinstance(one, Histogram) and is_rounded(one)) or (edges := step_edges(one)) is None:
        return None
    below = np.interp(edges, one.knots, one.cumulative)
    masses = np.diff(below)
    held = masses > 0
    values, position = np.unique(
        one.icdf((below[1:] - masses / 2)[held, None]), return_inverse=True
    )
    return values, np.bincount(position.ravel(), masses[held])
