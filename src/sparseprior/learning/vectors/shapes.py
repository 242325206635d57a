"""Mixtures of Gaussians: the shape that groups share, and the dictionary of the pool."""

import numpy as np

from sparseprior.core.arrays import with_fixed_signs
from sparseprior.core.types import Array
from sparseprior.models.atoms import Atoms, normalise
from sparseprior.models.families.tilts import fit_tilts, orthonormal
from sparseprior.models.vectors.experts import Dictionary, Shape
from sparseprior.models.vectors.frames import root

_ROUNDS = 12  # of EM, after each split
_PRIOR_ROWS = 3.0  # with which a part's covariance is held to that of the usual part
_MOST_WORK = 2_000_000  # points times rank squared
_MOST_POINTS, _LEAST_POINTS = 10_000, 3_000
_MOST_SHAPE_PARTS = 8
_ATOMS, _ATOM_ROWS = 1_024, 200.0
_MOST_TILTS = 12
_MOST_GROUPS = 600


def fit_mixture(points: Array, counts: Array, most: int, rng: np.random.Generator) -> Shape:
    """EM, splitting every part in two for as long as points that were kept back gain by it."""
    size = int(np.clip(_MOST_WORK // points.shape[1] ** 2, _LEAST_POINTS, _MOST_POINTS))
    chosen = rng.choice(len(points), min(size, len(points)), replace=False, p=counts / counts.sum())
    points = points[chosen]
    checked, fitted = np.split(points, [len(points) // 4])
    shape = _maximised(fitted, np.ones((len(fitted), 1)))
    while 2 * len(shape) <= min(most, len(fitted) / 20):
        finer = _refined(_split(shape, rng), fitted, _ROUNDS)
        gain = normalise(finer.log_joint(checked))[1] - normalise(shape.log_joint(checked))[1]
        # A first split seldom shows its worth, so it only has to do no harm.
        needed = gain.std() / np.sqrt(len(gain)) * (-1 if len(shape) == 1 else 1)
        if gain.mean() < needed:
            break
        shape = finer
    return _refined(shape, points, 4)


def fit_shape(residuals: Array, counts: Array, rng: np.random.Generator) -> Shape:
    """The shape of whitened residuals, with mean 0 and covariance I."""
    # Where a column repeats, only rounding errors are left. Noise drowns them.
    variances, axes = np.linalg.eigh(residuals.T @ residuals / len(residuals))
    missing = axes * np.sqrt(np.maximum(0.8 - variances, 0)) @ axes.T
    filled = residuals + rng.standard_normal(residuals.shape) @ missing
    shape = fit_mixture(filled, counts, _MOST_SHAPE_PARTS, rng)
    means = shape.means - shape.weights @ shape.means
    spread = np.tensordot(shape.weights, shape.roots @ shape.roots.mT, axes=1)
    whiten = np.tril(np.linalg.inv(root(spread + means.T * shape.weights @ means)))
    return Shape(shape.weights, means @ whiten.T, whiten @ shape.roots)


def fit_dictionary(shape: Shape, counts: Array, rng: np.random.Generator) -> Dictionary:
    """Atoms that tilt the weights of the parts, as the (groups, parts) counts do."""
    if len(shape) == 1:
        return Dictionary(shape, Atoms(np.ones((1, 1)), np.ones(1)), _ATOM_ROWS)
    counts = counts[rng.permutation(len(counts))[:_MOST_GROUPS]]
    rows = counts.sum(axis=1, keepdims=True)
    base = (counts / (rows + 20)).sum(axis=0) + shape.weights / 4
    base /= base.sum()
    away = (counts - rows * base) / np.sqrt(base) / (rows + 20)
    leading = with_fixed_signs(np.linalg.eigh(away.T @ away).eigenvectors[:, ::-1])
    basis = orthonormal(leading / np.sqrt(base)[:, None], base, _MOST_TILTS)
    fit = fit_tilts(counts, base, basis, 1 / np.arange(1, basis.shape[1] + 1))
    z = np.vstack([fit.gaussian(_ATOMS // 4, rng), fit.near_groups(_ATOMS * 3 // 4, rng)])
    masses = np.maximum(fit.masses(z), 1e-9).astype(np.float32)
    return Dictionary(shape, Atoms(masses, np.full(_ATOMS, 1 / _ATOMS)), _ATOM_ROWS)


def _refined(shape: Shape, points: Array, rounds: int) -> Shape:
    for _ in range(rounds):
        shape = _maximised(points, normalise(shape.log_joint(points))[0])
    return shape


def _maximised(points: Array, shares: Array) -> Shape:
    rows = shares.sum(axis=0) + 1e-6
    means = shares.T @ points / rows[:, None]
    away = np.ascontiguousarray(points.T) - means[:, :, None]
    scatter = away * shares.T[:, None, :] @ away.mT
    usual = scatter.sum(axis=0) / rows.sum() + 1e-8 * np.eye(points.shape[1])
    covariances = (scatter + _PRIOR_ROWS * usual) / (rows + _PRIOR_ROWS)[:, None, None]
    return Shape(rows / rows.sum(), means, root(covariances))


def _split(shape: Shape, rng: np.random.Generator) -> Shape:
    """Each part as a narrow and a broad one, apart along a random one of its wider directions."""
    covariances = shape.roots @ shape.roots.mT
    direction = covariances @ rng.standard_normal((*shape.means.shape, 1))
    length = np.sqrt(direction.mT @ covariances @ direction)
    apart = 0.7 * (covariances @ direction / length)[:, :, 0]
    roots = root(covariances - apart[:, :, None] * apart[:, None, :])
    means = np.vstack([shape.means - apart, shape.means + apart])
    return Shape(np.tile(shape.weights / 2, 2), means, np.vstack([0.85 * roots, 1.15 * roots]))
