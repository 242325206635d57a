"""Fitting curved tilts, and choosing how many hidden numbers the groups differ by."""

from itertools import product

import numpy as np

from sparseprior.core.types import Array
from sparseprior.learning.tilts import TiltFit
from sparseprior.models.atoms import normalise
from sparseprior.models.surface import Surface, monomials, tilted_with_totals

_MOST_HIDDEN = 4

_ROUNDS = 8
_SETTLED = 2e-3  # nats a group
_SPREAD_BY_DEGREE = np.array([1.0, 1.0, 0.15, 0.03])
_NODES_TO_SCORE = 1024


def choose_surface(
    plain: TiltFit, training: Array, held: Array, rng: np.random.Generator
) -> Surface:
    """The surface with the fewest hidden numbers that is within two standard errors of the best.

    Where the plain Gaussian tilts beat all that were tried, they are the answer.
    """
    directions = plain.basis.shape[1]
    surfaces = [fit_surface(plain, training, 0, rng)]
    scores = [_log_evidence(surfaces[0], held, rng)]
    for hidden in range(1, min(_MOST_HIDDEN, directions) + 1):
        surfaces.append(fit_surface(plain, training, hidden, rng))
        scores.append(_log_evidence(surfaces[-1], held, rng))
        if not _beats(scores[-1], scores[-2], errors=1):
            break
    surfaces.append(_flat(plain, _exponents(directions, 1)))
    scores.append(_log_evidence(surfaces[-1], held, rng))
    best = max(scores, key=np.sum)
    return next(
        one
        for one, score in zip(surfaces, scores, strict=True)
        if not _beats(best, score, errors=2)
    )


def fit_surface(plain: TiltFit, counts: Array, hidden: int, rng: np.random.Generator) -> Surface:
    """EM over a fixed set of hidden points, starting from the leading directions of `plain`."""
    if not 0 < hidden <= _MOST_HIDDEN:
        return _flat(plain, _exponents(hidden, 1))
    start = _flat(plain, _exponents(hidden, 3 if hidden < 4 else 2))
    terms = monomials(start.exponents, 96 * hidden, rng)
    pairs = (terms[:, :, None] * terms[:, None, :]).reshape(len(terms), -1)
    observed, rows = counts @ plain.basis, counts.sum(axis=1)
    firmness = np.diag(1 / _SPREAD_BY_DEGREE[start.exponents.sum(axis=1)])
    precision = np.kron(firmness, np.linalg.inv(plain.covariance))
    coefficients = start.coefficients
    for _ in range(_ROUNDS):
        z = terms @ coefficients
        weights = normalise(_log_likelihood(plain.base, plain.basis, z, observed, rows))[0]
        load = rows @ weights
        masses, expected, information = plain.moments(z)
        gradient = terms.T @ (weights.T @ observed - load[:, None] * expected)
        curvature = (pairs * load[:, None]).T.astype(np.float32) @ information.reshape(len(z), -1)
        curvature = curvature.reshape(np.repeat(coefficients.shape, 2)).transpose(0, 2, 1, 3)
        pull = gradient.ravel() - precision @ (coefficients - start.coefficients).ravel()
        step = np.linalg.solve(curvature.reshape(precision.shape) + precision, pull)
        step = step.reshape(coefficients.shape)
        coefficients = coefficients + step * plain.safe_lengths(terms @ step, masses).min()
        if pull @ step.ravel() < _SETTLED * len(counts):
            break
    return Surface(plain.base, plain.basis, start.exponents, coefficients)


def _exponents(hidden: int, degree: int) -> Array:
    """The constant, the linear terms, then all others up to `degree`, and pure cubes with any."""
    linear = np.vstack([np.zeros(hidden, np.int64), np.eye(hidden, dtype=np.int64)])
    if degree == 1:
        return linear
    higher = [
        e for e in product(range(4), repeat=hidden) if 1 < sum(e) <= degree or sum(e) == max(e) == 3
    ]
    return np.vstack([linear, higher])


def _flat(plain: TiltFit, exponents: Array) -> Surface:
    hidden = exponents.shape[1]
    coefficients = np.zeros((len(exponents), len(plain.mean)))
    # Softening the tails took a sixth off the spread of the hidden numbers.
    coefficients[0], coefficients[1 : hidden + 1] = plain.mean, 1.2 * plain.root.T[:hidden]
    return Surface(plain.base, plain.basis, exponents, coefficients)


def _log_likelihood(base: Array, basis: Array, z: Array, observed: Array, rows: Array) -> Array:
    log_totals = tilted_with_totals(base, basis, z)[1]
    summary, terms = np.column_stack([observed, -rows]), np.column_stack([z, log_totals])
    likelihood: Array = summary.astype(np.float32) @ terms.T.astype(np.float32)
    return likelihood


def _log_evidence(surface: Surface, counts: Array, rng: np.random.Generator) -> Array:
    z, summary = surface.z(_NODES_TO_SCORE, rng), (counts @ surface.basis, counts.sum(axis=1))
    return normalise(_log_likelihood(surface.base, surface.basis, z, *summary))[1]


def _beats(scores: Array, others: Array, errors: float) -> bool:
    gain = scores - others
    # A large gain is skewed, which swells its standard error where groups are few.
    errors = min(errors, 1) if gain.mean() > 0.5 else errors
    return bool(gain.mean() > errors * gain.std() / np.sqrt(len(gain)) + 1e-3)
