"""The latent factor model: tilts that depend smoothly on a few latent variables.

Their number is the dimension of a learned prior.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product

import numpy as np

from sparseprior.core.sequences import normal_points
from sparseprior.core.types import Array
from sparseprior.models.atoms import normalise
from sparseprior.models.families.tilts import TiltFit, tilted, tilted_with_totals

_MOST_FACTORS = 4  # past that, a grid of latent points is too sparse, and Gaussian tilts take over
_ROUNDS = 8  # of EM, which starts from the fitted tilts and so has little way to go
_SETTLED = 2e-3  # nats a group: far less than a factor must gain
_VARIANCE_BY_DEGREE = np.array([1.0, 1.0, 0.15, 0.03])  # of a term's prior: curves bend gently
_MOST_FITTED = 800  # groups; more take time, and could only add the faintest of factors
_NODES_TO_SCORE = 1024  # in three dimensions, about one to a posterior sd at 100 rows
_OPTIMISM = 8.0  # nats that a needless factor gains, since most groups scored were also fitted
_MISFIT = 1e-3  # nats a row that it gains by making up for what a cubic lacks


def monomials(exponents: Array, size: int, rng: np.random.Generator) -> Array:
    """(size, terms): products of powers of latent variables: normal, with softened tails."""
    latent = 2 * np.tanh(normal_points(size, exponents.shape[1], rng) / 2)
    powers = np.stack(
        [np.ones_like(latent), latent, latent * latent - 0.7, latent * (latent * latent - 1.4)]
    )
    terms: Array = powers[exponents, :, np.arange(exponents.shape[1])].prod(axis=1).T
    return terms


@dataclass(frozen=True, eq=False)
class LatentFactors:
    """Tilts whose z is a polynomial, of degree 3 at most, in a few latent variables."""

    base: Array  # (cells,)
    basis: Array  # (cells, directions)
    exponents: Array  # (terms, latent)
    coefficients: Array  # (terms, directions)
    edges: Array | None = None  # (cells + 1,), unless the cells are the column's

    def __post_init__(self) -> None:
        terms, directions = self.coefficients.shape
        fits = self.basis.shape == (*self.base.shape, directions) and len(self.exponents) == terms
        if not fits or self.exponents.ndim != 2 or not np.isin(self.exponents, range(4)).all():
            raise ValueError("The parts of a latent factor model do not fit together.")
        if self.edges is not None and not (np.diff(self.edges) >= 0).all():
            raise ValueError("The edges of a latent factor model must ascend.")

    @property
    def dimension(self) -> int:
        return int(self.exponents.shape[1])

    def fits(self, cells: int) -> bool:
        """Whether it can serve a column of so many cells."""
        return len(self.base) == (cells if self.edges is None else len(self.edges) - 1)

    def z(self, size: int, rng: np.random.Generator) -> Array:
        z: Array = monomials(self.exponents, size, rng) @ self.coefficients
        return z

    def masses(self, size: int, rng: np.random.Generator) -> Array:
        return tilted(self.base, self.basis, self.z(size, rng))


def fit_latent_factors(
    plain: TiltFit, training: Array, held: Array, rng: np.random.Generator
) -> LatentFactors:
    """The model with the fewest latent variables that is within two standard errors of the best.

    It is fitted to the `training` counts, and scored on those and the `held` ones, which alone are
    too few to show a weak factor. Where plain Gaussian tilts beat all others, they are the answer.
    """
    training, held = _largest(training, _MOST_FITTED), _largest(held, _MOST_FITTED // 2)
    directions, groups = plain.basis.shape[1], np.vstack([training, held])
    models = [_fit(plain, training, 0, rng)]
    scores = [_log_evidence(models[0], groups, rng)]
    for latent in range(1, min(_MOST_FACTORS, directions) + 1):
        models.append(_fit(plain, training, latent, rng))
        scores.append(_log_evidence(models[-1], groups, rng))
        if not _beats(scores[-1], scores[-2], groups.sum(), errors=1):
            break
    models.append(_flat(plain, _exponents(directions, 1)))
    scores.append(_log_evidence(models[-1], groups, rng))
    best = max(scores, key=np.sum)
    return next(
        one
        for one, score in zip(models, scores, strict=True)
        if not _beats(best, score, groups.sum(), errors=2)
    )


def _largest(counts: Array, most: int) -> Array:
    return counts[np.argsort(-counts.sum(axis=1), kind="stable")[:most]]


def _fit(plain: TiltFit, counts: Array, latent: int, rng: np.random.Generator) -> LatentFactors:
    """EM over a fixed set of latent points, starting from the leading directions of `plain`."""
    if not 0 < latent <= _MOST_FACTORS:
        return _flat(plain, _exponents(latent, 1))
    start = _flat(plain, _exponents(latent, 3 if latent < 4 else 2))
    terms = monomials(start.exponents, 96 * latent, rng)
    pairs = (terms[:, :, None] * terms[:, None, :]).reshape(len(terms), -1)
    observed, rows = counts @ plain.basis, counts.sum(axis=1)
    by_term = np.diag(1 / _VARIANCE_BY_DEGREE[start.exponents.sum(axis=1)])
    precision = np.kron(by_term, np.linalg.inv(plain.covariance))
    coefficients = start.coefficients
    for _ in range(_ROUNDS):
        z = terms @ coefficients
        weights = normalise(_log_likelihood(plain.base, plain.basis, z, observed, rows))[0]
        load = rows @ weights
        masses, expected, information = plain.moments(z)
        gradient = terms.T @ (weights.T @ observed - load[:, None] * expected)
        curvature = (pairs * load[:, None]).T.astype(np.float32) @ information.reshape(len(z), -1)
        curvature = curvature.reshape(np.repeat(coefficients.shape, 2)).transpose(0, 2, 1, 3)
        penalised = gradient.ravel() - precision @ (coefficients - start.coefficients).ravel()
        step = np.linalg.solve(curvature.reshape(precision.shape) + precision, penalised)
        step = step.reshape(coefficients.shape)
        coefficients = coefficients + step * plain.safe_lengths(terms @ step, masses).min()
        if penalised @ step.ravel() < _SETTLED * len(counts):
            break
    return LatentFactors(plain.base, plain.basis, start.exponents, coefficients)


def _exponents(latent: int, degree: int) -> Array:
    """The constant, the linear terms, then all others up to `degree`, and pure cubes with any."""
    linear = np.vstack([np.zeros(latent, np.int64), np.eye(latent, dtype=np.int64)])
    if degree == 1:
        return linear
    higher = [
        e for e in product(range(4), repeat=latent) if 1 < sum(e) <= degree or sum(e) == max(e) == 3
    ]
    return np.vstack([linear, higher])


def _flat(plain: TiltFit, exponents: Array) -> LatentFactors:
    latent = exponents.shape[1]
    coefficients = np.zeros((len(exponents), len(plain.mean)))
    # Softening the tails took a sixth off the spread of the latent variables.
    coefficients[0], coefficients[1 : latent + 1] = plain.mean, 1.2 * plain.root.T[:latent]
    return LatentFactors(plain.base, plain.basis, exponents, coefficients)


def _log_likelihood(base: Array, basis: Array, z: Array, observed: Array, rows: Array) -> Array:
    log_totals = tilted_with_totals(base, basis, z)[1]
    summary, terms = np.column_stack([observed, -rows]), np.column_stack([z, log_totals])
    likelihood: Array = summary.astype(np.float32) @ terms.T.astype(np.float32)
    return likelihood


def _log_evidence(model: LatentFactors, counts: Array, rng: np.random.Generator) -> Array:
    z, summary = model.z(_NODES_TO_SCORE, rng), (counts @ model.basis, counts.sum(axis=1))
    return normalise(_log_likelihood(model.base, model.basis, z, *summary))[1]


def _beats(scores: Array, others: Array, rows: float, errors: float) -> bool:
    """Whether the groups' log evidence is higher by that many standard errors, and then some."""
    gain = scores - others
    return bool(gain.sum() > errors * gain.std() * np.sqrt(len(gain)) + _OPTIMISM + _MISFIT * rows)
