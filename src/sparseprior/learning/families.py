"""The families of atoms over shared cells, fitted to the training groups of one fold."""

import numpy as np
from scipy.special import gammaln

from sparseprior.core.types import Array
from sparseprior.inference.atoms import Atoms
from sparseprior.learning.tilts import TiltFit

ATOMS = 640
_BLURS = (0.2, 0.6)
_BACKGROUND = 1e-3
_CONCENTRATIONS = np.geomspace(2, 8192, 13)[:, None]
_ROWS_TO_STAND_ALONE = 40


def near_groups(fit: TiltFit, rng: np.random.Generator) -> Array:
    """Tilts drawn around those of the training groups, some closely and some loosely."""
    draws = [fit.near_groups(ATOMS // len(_BLURS), blur, rng) for blur in _BLURS]
    return matched(fit.masses(np.stack(draws, axis=1).reshape(ATOMS, -1)), fit.base)


def exemplars(fit: TiltFit, counts: Array) -> Array | None:
    """The training groups' own posterior means, where they say more than smooth tilts can.

    A group may meet its own exemplar later. As that is its posterior mean, no harm comes of it,
    unless it is so faint that it only repeats the group's noise; those are left out.
    """
    counts, centres = counts[:ATOMS], fit.masses(fit.modes[:ATOMS]).clip(min=1e-12)
    rows, (group, cell) = counts.sum(axis=1), counts.nonzero()
    weights = _CONCENTRATIONS * centres[group, cell]
    evidence = (gammaln(weights + counts[group, cell]) - gammaln(weights)).sum(axis=1)
    evidence -= (gammaln(_CONCENTRATIONS + rows) - gammaln(_CONCENTRATIONS)).sum(axis=1)
    concentration = _CONCENTRATIONS[evidence.argmax(), 0]
    clear = (rows >= _ROWS_TO_STAND_ALONE) | (rows >= concentration / 16)
    means: Array = (counts + concentration * centres) / (rows[:, None] + concentration)
    return means[clear] if clear.any() else None


def matched(masses: Array, base: Array) -> Array:
    """The masses, rescaled cell by cell so that on average they are the pool."""
    for _ in range(3):
        masses = masses * (base / masses.mean(axis=0).clip(min=1e-300))
        masses /= masses.sum(axis=1, keepdims=True)
    return masses


def as_atoms(masses: Array, base: Array) -> Atoms:
    """A little of the pool in every atom keeps one stray row from choosing between them."""
    blended = (1 - _BACKGROUND) * masses + _BACKGROUND * base
    return Atoms(blended.astype(np.float32), np.full(len(masses), 1 / len(masses)))
