"""The families of atoms over shared cells, fitted to the training groups of one fold."""

import numpy as np
from scipy.special import gammaln

from sparseprior.core.arrays import shares
from sparseprior.core.types import Array
from sparseprior.learning.tilts import TiltFit
from sparseprior.models.atoms import Atoms, normalise
from sparseprior.models.surface import Surface

ATOMS = 640
_BLURS = (0.1, 0.45)
_BACKGROUND = 1e-6
_WIDENINGS, _FEW_ROWS = (1.0, 1.25, 1.6, 2.0), 12
_CONCENTRATIONS = np.geomspace(2, 8192, 13)[:, None]
_ROWS_TO_STAND_ALONE = 40


def near_groups(fit: TiltFit, counts: Array, rng: np.random.Generator) -> Atoms:
    """Tilts drawn around those of the training groups, some closely and some loosely.

    Laplace's method finds too little spread in small groups of few distinct values, so there the
    exact likelihood may widen it.
    """
    draws = [fit.near_groups(ATOMS // len(_BLURS), blur, rng) for blur in _BLURS]
    away = np.stack(draws, axis=1).reshape(ATOMS, -1) - fit.mean

    def widened(factor: float, size: int) -> Array:
        return _matched(fit.masses(fit.mean + factor * away[:size]), fit.base)

    def log_evidence(factor: float) -> float:
        logs = np.log(widened(factor, ATOMS // 4) + 1e-12).astype(np.float32)
        return float(normalise(small @ logs.T)[1].sum())

    small = counts[counts.sum(axis=1) <= _FEW_ROWS].astype(np.float32)
    coarse = len(small) > len(counts) / 2 and fit.base.max() > 0.2
    return _as_atoms(widened(max(_WIDENINGS, key=log_evidence) if coarse else 1.0, ATOMS), fit.base)


def curved(surface: Surface, rng: np.random.Generator) -> Atoms:
    return _as_atoms(_matched(surface.masses(ATOMS, rng), surface.base), surface.base)


def of_clusters(counts: Array, base: Array, size: int, rng: np.random.Generator) -> Atoms:
    from sparseprior.learning.column.clusters import fit_clusters

    masses, weights = fit_clusters(counts, base, size, rng)
    heaviest = np.argsort(-weights)
    return _as_atoms(masses[heaviest], base, weights[heaviest])


def exemplars(fit: TiltFit, counts: Array, nominal: bool) -> Atoms | None:
    """The training groups' own posterior means, where they say more than smooth tilts can.

    A group may meet its own exemplar later. As that is its posterior mean, no harm comes of it,
    unless it is so faint that it only repeats the group's noise; those are left out.
    """
    counts, centres = counts[:ATOMS], fit.masses(fit.modes[:ATOMS]).clip(min=1e-12)
    rows, (group, cell) = counts.sum(axis=1), counts.nonzero()
    # The basis of categories came from these same counts, so their tilts would seem too good.
    weights = _CONCENTRATIONS * (fit.base[cell] if nominal else centres[group, cell])
    evidence = (gammaln(weights + counts[group, cell]) - gammaln(weights)).sum(axis=1)
    evidence -= (gammaln(_CONCENTRATIONS + rows) - gammaln(_CONCENTRATIONS)).sum(axis=1)
    concentration = _CONCENTRATIONS[evidence.argmax(), 0]
    clear = (rows >= _ROWS_TO_STAND_ALONE) | (rows >= concentration / 16)
    means = (counts + concentration * centres) / (rows[:, None] + concentration)
    return _as_atoms(means[clear], fit.base) if clear.any() else None


def _matched(masses: Array, base: Array) -> Array:
    """The masses, rescaled cell by cell so that on average they are the pool."""
    for _ in range(3):
        masses = masses * (base / masses.mean(axis=0).clip(min=1e-300))
        masses /= masses.sum(axis=1, keepdims=True)
    return masses


def _as_atoms(masses: Array, base: Array, weights: Array | None = None) -> Atoms:
    """A trace of the pool in every atom leaves no cell impossible."""
    blended = (1 - _BACKGROUND) * masses + _BACKGROUND * base
    return Atoms(blended.astype(np.float32), shares(weights, len(masses)))
