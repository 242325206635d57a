"""The prior of the groups' means and covariances, and how firmly to hold to it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from sparseprior.core.types import Array
from sparseprior.models.vectors.frames import FramePrior, root
from sparseprior.models.vectors.scores import Moments

_MOST_ATOMS = 512
_STEPS = (2.0, 2.0, 1.0, 0.5)
_LIMIT = 7.0
_FAR = 4.0  # beyond this ratio of squared error to variance, the loss grows only as a logarithm


class Firmness(NamedTuple):
    """What cross-fitting chooses: three shares, and four numbers of rows."""

    blur: float  # of the spread of the means, which is left around each atom
    round_between: float  # of the covariance of the means, which is made isotropic
    round_within: float  # of the usual core, likewise
    atom_rows: float  # with which the usual core enters each atom's
    scale_rows: float
    column_rows: float
    core_rows: float

    @classmethod
    def at(cls, point: Array) -> "Firmness":
        """From seven free numbers, where zeros are a fair guess."""
        shares = 1 / (1 + np.exp(np.array([0, 2, 4]) - point[:3]))
        return cls(*shares.tolist(), *(20 * np.exp(point[3:])).tolist())


@dataclass(frozen=True, eq=False)
class FrameFit:
    """Moment estimates from training groups, from which a prior of any firmness is quickly made."""

    moments: Moments
    basis: Array

    def prior(self, firmness: Firmness) -> FramePrior:
        identity = np.eye(self.basis.shape[1])
        within = _rounded(self._within, firmness.round_within)
        between = _rounded(self._between, firmness.round_between)
        atoms = np.argsort(-self.moments.rows, kind="stable")[:_MOST_ATOMS]
        rows, scatter = self.moments.rows[atoms, None], self.moments.scatter[atoms]
        cores = firmness.atom_rows * within + scatter
        cores /= firmness.atom_rows + self.moments.freedom[atoms, None, None]

        colour = root(within)
        whiten = np.linalg.solve(colour, identity)
        spread, turn = np.linalg.eigh(whiten @ between @ whiten.T)
        spread, back = np.maximum(spread, 0), colour @ turn
        reliability = rows * spread / (rows * spread + 1)
        sharp = 1 - firmness.blur
        means = np.sqrt(sharp) * reliability * (self._inside[atoms] @ whiten.T @ turn) @ back.T
        blur = back * (spread * (1 - sharp * reliability.mean(axis=0))) @ back.T
        roots = root(cores)
        return FramePrior(
            self.basis, self._centre, means, roots @ roots.mT, blur, self._outside, *firmness[4:]
        )

    @cached_property
    def _weights(self) -> Array:
        """Of each group's mean: the inverse of its variance, roughly."""
        noise = 1 / np.maximum(self.moments.rows, 1)
        spread = max(np.median((self.moments.mean @ self.basis).var(axis=0)) - noise.mean(), 0.01)
        return np.asarray(softmax(-np.log(noise + spread)))

    @cached_property
    def _centre(self) -> Array:
        return np.asarray(self._weights @ self.moments.mean)

    @cached_property
    def _inside(self) -> Array:
        return np.asarray((self.moments.mean - self._centre) @ self.basis)

    @cached_property
    def _within(self) -> Array:
        """Large groups count for little more than middling ones, since groups differ."""
        freedom = self.moments.freedom
        weights = 1 / (1 + freedom / 30)
        faint = 1e-4 * np.eye(self.basis.shape[1])
        scatter = np.tensordot(weights, self.moments.scatter, axes=1)
        return np.asarray((scatter + faint) / (weights @ freedom + 1e-4))

    @cached_property
    def _between(self) -> Array:
        seen = self._inside.T * self._weights @ self._inside
        values, vectors = np.linalg.eigh(self._unbiased(seen, self._within))
        return np.asarray(vectors * np.maximum(values, 0) @ vectors.T)

    @cached_property
    def _outside(self) -> float:
        columns, rank = self.basis.shape
        away = self.moments.mean - self._centre - self._inside @ self.basis.T
        seen = self._weights @ (away**2).sum(axis=1) / max(columns - rank, 1)
        return max(float(self._unbiased(seen, np.array(1.0))), 0.0)

    def _unbiased(self, seen: Array, within: Array) -> Array:
        """The spread of the true means around the fitted centre, from that of the groups' own."""
        overlap = self._weights @ self._weights
        noise = self._weights @ (1 / np.maximum(self.moments.rows, 1)) * within
        return np.asarray((1 + overlap) * seen / max(1 - overlap, 0.5) - noise)


class Held(NamedTuple):
    """A fit, and validation splits of groups that it never saw."""

    fit: FrameFit
    shown: Moments
    hidden: Moments


def choose_firmness(trials: list[Held]) -> Firmness:
    """A coordinate search for the firmness that best predicts the hidden rows."""

    def loss(point: Array) -> float:
        return sum(_loss(trial, Firmness.at(point)) for trial in trials)

    point = np.zeros(len(Firmness._fields))
    best, ahead = loss(point), np.eye(len(point))
    for step in _STEPS:
        for direction in ahead:
            for _ in range(2):
                moved = np.clip(point + step * direction, -_LIMIT / 2, _LIMIT)
                found = loss(moved)
                if found < best - 1e-6:
                    point, best = moved, found
                    break
                direction *= -1
    return Firmness.at(point)


def _loss(trial: Held, firmness: Firmness) -> float:
    """Minus the Gaussian log score of the hidden rows: within the basis, and column by column."""
    basis, hidden = trial.fit.basis, trial.hidden
    frames = trial.fit.prior(firmness).condition(trial.shown).predictive(basis)
    rows, missed = np.maximum(hidden.rows, 1)[:, None], hidden.mean - frames.mean
    ratios = (hidden.squares / rows + missed**2) / frames.variances
    by_column = (np.log(frames.variances) + _softened(ratios)).sum(axis=1)

    roots, inside = root(frames.covariance_within(basis)), missed @ basis
    errors = hidden.scatter / rows[:, :, None] + inside[:, :, None] * inside[:, None, :]
    whiten, rank = np.linalg.inv(roots), basis.shape[1]
    ratio = (whiten @ errors * whiten).sum(axis=(1, 2)) / rank
    joint = 2 * np.log(roots.diagonal(axis1=1, axis2=2)).sum(axis=1) + rank * _softened(ratio)
    return float((rows / (rows + 10))[:, 0] @ (by_column + joint))


def _softened(ratios: Array) -> Array:
    return np.asarray(np.minimum(ratios, _FAR) + _FAR * np.log(np.maximum(ratios / _FAR, 1)))


def _rounded(covariance: Array, share: float) -> Array:
    """Part of the way to uncorrelated columns, and half as far to equal variances."""
    variances = covariance.diagonal()
    usual = np.quantile(variances, 0.5, method="lower")
    return np.asarray((1 - share) * covariance + share * np.diag(variances + usual) / 2)
