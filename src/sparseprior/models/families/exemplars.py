"""Exemplars: the training groups' own posterior means, for detail that smooth tilts lack."""

import numpy as np
from scipy.special import gammaln

from sparseprior.core.types import Array

_CONCENTRATIONS = np.geomspace(2, 8192, 13)[:, None]  # from a group's own rows to its centre
_ROWS_TO_STAND_ALONE = 40  # with so many, a group shows more than its noise


def exemplars(counts: Array, centres: Array) -> Array:
    """Each group is Dirichlet around its centre, with the likeliest concentration.

    A group may meet its own exemplar later. As that is its posterior mean, no harm comes of it,
    unless it is so faint that it only repeats the group's noise; those are left out.
    """
    rows, (group, cell) = counts.sum(axis=1), counts.nonzero()
    # Dirichlet-multinomial: Γ(c) / Γ(c + n) Π_j Γ(c p_j + N_j) / Γ(c p_j).
    weights = _CONCENTRATIONS * centres[group, cell].clip(min=1e-12)
    evidence = (gammaln(weights + counts[group, cell]) - gammaln(weights)).sum(axis=1)
    evidence -= (gammaln(_CONCENTRATIONS + rows) - gammaln(_CONCENTRATIONS)).sum(axis=1)
    concentration = _CONCENTRATIONS[evidence.argmax(), 0]
    clear = (rows >= _ROWS_TO_STAND_ALONE) | (rows >= concentration / 16)
    means: Array = ((counts + concentration * centres) / (rows[:, None] + concentration))[clear]
    return means
