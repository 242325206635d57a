"""Tilts: masses proportional to base * exp(basis @ z), with z Gaussian across groups."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from sparseprior.core.arrays import with_fixed_signs
from sparseprior.core.sequences import normal_points
from sparseprior.core.types import Array
from sparseprior.models.atoms import Atoms, normalise

_ROUNDS, _MATCHING_ROUNDS = 8, 4  # both settle in a few, and later rounds only cost time
_BANDWIDTH = 0.3  # of the kernel, in prior sds: it fills the gaps between groups
# A small table would take its noise for covariance.
_PRIOR_GROUPS, _PRIOR_GROUPS_WHEN_SCARCE = 3.0, 24.0
_SCARCE_ROWS = 1_000  # too few for a covariance of 16 directions
_STEEPEST = 10.0  # of a direction in any cell, in its sds; see `orthonormal`
_LONGEST_STEP = 2.0  # in log mass: about as far as a quadratic follows the likelihood


@dataclass(frozen=True, eq=False)
class TiltFit:
    base: Array  # (cells,)
    basis: Array  # (cells, directions)
    mean: Array  # (directions,)
    covariance: Array  # (directions, directions)
    modes: Array  # (groups, directions): each group's most likely z
    uncertainty: Array  # (directions, directions): the average posterior covariance

    @property
    def root(self) -> Array:
        return _root(self.covariance)

    def masses(self, z: Array) -> Array:
        return tilted(self.base, self.basis, z)

    def gaussian(self, size: int, rng: np.random.Generator) -> Array:
        """Evenly spread draws of z from the fitted Gaussian."""
        draws: Array = self.mean + normal_points(size, len(self.mean), rng) @ self.root.T
        return draws

    def near_groups(self, size: int, rng: np.random.Generator) -> Array:
        """Draws of z around the groups' own: a kernel estimate, which needs no Gaussian shape."""
        # Shrunk by √(1 - h²), so that the kernel adds nothing to the variance.
        modes = self.modes[np.resize(rng.permutation(len(self.modes)), size)]
        spread = _root(_BANDWIDTH**2 * self.covariance + (1 - _BANDWIDTH**2) * self.uncertainty)
        noise = normal_points(size, len(self.mean), rng) @ spread.T
        draws: Array = self.mean + np.sqrt(1 - _BANDWIDTH**2) * (modes - self.mean) + noise
        return draws

    def moments(self, z: Array) -> tuple[Array, Array, Array]:
        """At each z: the masses, and the mean and covariance of the basis under them."""
        masses, directions = self.masses(z), len(self.mean)
        basis = self.basis.astype(np.float32)
        expected = masses @ basis
        products = (basis[:, :, None] * basis[:, None, :]).reshape(len(basis), -1)
        information = (masses @ products).reshape(len(z), directions, directions)
        information -= expected[:, :, None] * expected[:, None, :]
        return masses, expected, information

    def safe_lengths(self, steps: Array, masses: Array) -> Array:
        """The share of each Newton step that does not pour mass into cells that now have little."""
        change = steps.astype(np.float32) @ self.basis.T.astype(np.float32)
        change -= (masses * change).sum(axis=1, keepdims=True)
        room = _LONGEST_STEP - np.log((masses * masses.shape[1]).clip(1e-30, 1))
        lengths: Array = 1 / np.maximum((change / room).max(axis=1, keepdims=True), 1)
        return lengths


def matched(masses: Array, base: Array, counts: Array, loads: Array) -> Atoms:
    """These atoms, rescaled cell by cell until the estimates of the (groups, cells) `counts`,
    weighted by their `loads`, give back the base.
    """
    used = loads @ normalise(counts.astype(np.float32) @ Atoms.learned(masses).log_masses)[0]
    for _ in range(_MATCHING_ROUNDS):
        masses = masses * (base / (used @ masses).clip(min=1e-300))
        masses /= masses.sum(axis=1, keepdims=True)
    return Atoms.learned(masses)


def tilted(base: Array, basis: Array, z: Array) -> Array:
    """(len(z), cells) masses proportional to base * exp(basis @ z)."""
    return tilted_with_totals(base, basis, z)[0]


def tilted_with_totals(base: Array, basis: Array, z: Array) -> tuple[Array, Array]:
    """The masses, in single precision, and the logs of what they were divided by."""
    logs = z.astype(np.float32) @ basis.T.astype(np.float32)
    logs += np.log(base).astype(np.float32)
    return normalise(logs)


def orthonormal(columns: Array, base: Array, most: int) -> Array:
    """The columns in turn, made orthonormal and centred under `base`; redundant ones go."""
    kept = np.ones((len(base), 1))
    for column in columns.T:
        rest = column - kept @ (base * column @ kept)
        rest -= kept @ (base * rest @ kept)
        size = np.sqrt(base @ rest**2)
        if size > 1e-3 * np.sqrt(base @ column**2) and kept.shape[1] <= most:
            kept = np.column_stack([kept, rest / size])
    # Where the base is slight, a unit direction can be huge, and would tip all mass into it.
    bounded = kept[:, 1:].clip(-_STEEPEST, _STEEPEST)
    directions: Array = bounded[:, (base @ bounded**2 > 0.25) | (np.arange(len(bounded.T)) == 0)]
    return directions


def fit_tilts(counts: Array, base: Array, basis: Array, decay: Array) -> TiltFit:
    """Laplace EM on (groups, cells) counts. `decay` is the expected variance of each direction,
    up to a factor, which holds where the groups say little.
    """
    start = 0.2 * np.diag(decay)
    modes = np.zeros((len(counts), len(decay)))
    fit = TiltFit(base, basis, np.zeros(len(decay)), start, modes, start)
    observed, rows = counts @ basis, counts.sum(axis=1, keepdims=True)
    scarcity = 1 / (1 + (rows.sum() / _SCARCE_ROWS) ** 2)
    prior_groups = _PRIOR_GROUPS + _PRIOR_GROUPS_WHEN_SCARCE * scarcity
    for _ in range(_ROUNDS):
        fit = _with_new_prior(_with_new_modes(fit, observed, rows), decay, prior_groups)
    return fit


def _with_new_modes(fit: TiltFit, observed: Array, rows: Array) -> TiltFit:
    """A Newton step on each group's z · observed - n log total(z) + log N(z; mean, covariance)."""
    precision = np.linalg.inv(fit.covariance)
    masses, expected, information = fit.moments(fit.modes)
    posterior = np.linalg.inv(rows[:, :, None] * information + precision)
    gradient = observed - rows * expected - (fit.modes - fit.mean) @ precision
    steps = (posterior @ gradient[:, :, None])[:, :, 0]
    modes = fit.modes + steps * fit.safe_lengths(steps, masses)
    return replace(fit, modes=modes, uncertainty=posterior.mean(axis=0))


def _with_new_prior(fit: TiltFit, decay: Array, prior_groups: float) -> TiltFit:
    """MacKay's form of the update: EM's fixed point, reached in a tenth of the rounds.

    The covariance has a conjugate prior of `prior_groups` groups, around a diagonal that follows
    `decay`.
    """
    root, identity = np.linalg.cholesky(fit.covariance), np.eye(len(decay))
    whiten = np.linalg.inv(root)
    away = (fit.modes - fit.mean) @ whiten.T
    learned = len(away) * (identity - whiten @ fit.uncertainty @ whiten.T)
    mean = fit.mean + root @ np.linalg.solve(learned + identity, away.sum(axis=0))
    variances = np.diag(fit.covariance)
    anchor = np.diag(np.sqrt(variances * decay * np.exp(np.log(variances / decay)[:6].mean())))
    scatter = away.T @ away + prior_groups * whiten @ anchor @ whiten.T
    shrink = root @ _inverse_root(learned + prior_groups * identity)
    return replace(fit, mean=mean, covariance=shrink @ scatter @ shrink.T + 1e-6 * np.diag(decay))


def _inverse_root(matrix: Array) -> Array:
    values, vectors = np.linalg.eigh(matrix)
    root: Array = vectors / np.sqrt(values) @ vectors.T
    return root


def _root(covariance: Array) -> Array:
    """A square root with the widest direction first, and signs that rounding cannot flip."""
    values, vectors = np.linalg.eigh(covariance)
    root: Array = (with_fixed_signs(vectors) * np.sqrt(np.maximum(values, 0)))[:, ::-1]
    return root
