"""Tilts: masses proportional to base * exp(basis @ z), with z Gaussian across groups."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sparseprior.core.types import Array
from sparseprior.inference.schedule import softmax
from sparseprior.learning.sequences import normal_points

_ROUNDS = 10
_PRIOR_GROUPS = 4.0
_LONGEST_STEP = 2.0


@dataclass(frozen=True, eq=False)
class TiltFit:
    mean: Array  # (directions,)
    covariance: Array  # (directions, directions)
    modes: Array  # (groups, directions): each group's most likely z
    uncertainty: Array  # (directions, directions): the average posterior covariance

    def gaussian(self, size: int, rng: np.random.Generator) -> Array:
        """Evenly spread draws of z from the fitted Gaussian."""
        draws: Array = (
            self.mean + normal_points(size, len(self.mean), rng) @ _root(self.covariance).T
        )
        return draws

    def near_groups(self, size: int, blur: float, rng: np.random.Generator) -> Array:
        """Draws of z around the groups' own: a kernel estimate, which needs no Gaussian shape."""
        modes = self.modes[np.resize(rng.permutation(len(self.modes)), size)]
        spread = _root(blur**2 * self.covariance + (1 - blur**2) * self.uncertainty)
        noise = normal_points(size, len(self.mean), rng) @ spread.T
        draws: Array = self.mean + np.sqrt(1 - blur**2) * (modes - self.mean) + noise
        return draws


def tilted(base: Array, basis: Array, z: Array) -> Array:
    """(len(z), cells) masses."""
    return softmax(np.log(base) + z @ basis.T)


def orthonormal(columns: Array, base: Array, most: int) -> Array:
    """The columns in turn, made orthonormal and centred under `base`; redundant ones are dropped."""
    kept = np.ones((len(base), 1))
    for column in columns.T:
        rest = column - kept @ (base * column @ kept)
        rest -= kept @ (base * rest @ kept)
        size = np.sqrt(base @ rest**2)
        if size > 1e-3 * np.sqrt(base @ column**2) and kept.shape[1] <= most:
            kept = np.column_stack([kept, rest / size])
    return kept[:, 1:]


def fit_tilts(counts: Array, base: Array, basis: Array, decay: Array) -> TiltFit:
    """Laplace EM on (groups, cells) counts. `decay` is the expected variance of each direction,
    up to a factor, which holds where the groups say little.
    """
    directions = basis.shape[1]
    rows = counts.sum(axis=1)
    products = (basis[:, :, None] * basis[:, None, :]).reshape(len(base), -1)
    observed = counts @ basis
    mean, covariance = np.zeros(directions), 0.2 * np.diag(decay)
    modes = np.zeros((len(counts), directions))
    for _ in range(_ROUNDS):
        root = np.linalg.cholesky(covariance)
        whiten = np.linalg.inv(root)
        precision = whiten.T @ whiten
        masses = tilted(base, basis, modes)
        expected = masses @ basis
        information = (masses @ products).reshape(-1, directions, directions)
        information -= expected[:, :, None] * expected[:, None, :]
        posterior = np.linalg.inv(rows[:, None, None] * information + precision)
        gradient = observed - rows[:, None] * expected - (modes - mean) @ precision
        step = (posterior @ gradient[:, :, None])[:, :, 0]
        modes = modes + _damped(step, masses, basis)

        uncertainty = posterior.mean(axis=0)
        away = (modes - mean) @ whiten.T
        learned = len(counts) * (np.eye(directions) - whiten @ uncertainty @ whiten.T)
        anchor = np.diag(decay) * np.exp(np.log(np.diag(covariance) / decay)[:6].mean())
        mean = mean + root @ np.linalg.solve(learned + np.eye(directions), away.sum(axis=0))
        # MacKay's form of the update: EM's fixed point, reached in a tenth of the rounds.
        scatter = away.T @ away + _PRIOR_GROUPS * whiten @ anchor @ whiten.T
        shrink = root @ _inverse_root(learned + _PRIOR_GROUPS * np.eye(directions))
        covariance = shrink @ scatter @ shrink.T + 1e-6 * np.diag(decay)
    return TiltFit(mean, covariance, modes, uncertainty)


def _damped(step: Array, masses: Array, basis: Array) -> Array:
    """Newton's step, shortened where it would pour mass into cells that now have little."""
    change = step @ basis.T
    change -= (masses * change).sum(axis=1, keepdims=True)
    room = _LONGEST_STEP - np.log(np.maximum(masses, 1e-30) * masses.shape[1]).clip(max=0)
    short: Array = step / np.maximum((change / room).max(axis=1, keepdims=True), 1)
    return short


def _inverse_root(matrix: Array) -> Array:
    values, vectors = np.linalg.eigh(matrix)
    root: Array = vectors / np.sqrt(values) @ vectors.T
    return root


def _root(covariance: Array) -> Array:
    """A square root with the widest direction first, and signs that rounding cannot flip."""
    values, vectors = np.linalg.eigh(covariance)
    signs = np.sign(np.cos(np.arange(len(values))) @ vectors)
    root: Array = (vectors * signs * np.sqrt(np.maximum(values, 0)))[:, ::-1]
    return root
