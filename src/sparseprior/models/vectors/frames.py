"""Each group's mean and covariance on the scores, shrunk towards those of similar groups."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sparseprior.core.types import Array
from sparseprior.distributions.vectors.gaussians import column_variances, diagonals, outside_share
from sparseprior.models.atoms import normalise
from sparseprior.models.vectors.scores import Moments

_RIDGE = 1e-9
_LEAST_VARIANCE = 1e-18
_TIED = 0.02  # a smaller ratio of variances is no further evidence, since a few rows may tie


class Frames(NamedTuple):
    """A mean and a covariance for each group: `core`, stretched to have these column variances."""

    mean: Array  # (groups, columns)
    variances: Array  # (groups, columns)
    core: Array  # (groups, rank, rank)

    def stretch(self, basis: Array) -> Array:
        return np.asarray(np.sqrt(self.variances / column_variances(basis, self.core)))

    def covariance_within(self, basis: Array) -> Array:
        """The stretched core: exact where the basis spans all columns."""
        stretched = basis.T * self.stretch(basis)[:, None, :] @ basis
        return np.asarray(stretched @ self.core @ stretched)


class FramePosterior(NamedTuple):
    """The posterior of each group's frame."""

    expected: Frames
    mean_doubt: Array  # (groups, rank, rank): the covariance of the mean within the basis
    column_doubt: Array  # (groups, columns): the further variance of each column's mean
    variance_doubt: Array  # (groups, columns): the variance of each log variance
    core_rows: Array  # (groups,): how many rows' worth is known of the core

    def predictive(self, basis: Array) -> Frames:
        """The mean and the covariance of a group's next row."""
        mean, variances, core = self.expected
        doubt = diagonals(basis, self.mean_doubt) + self.column_doubt
        size = (self.expected.stretch(basis) ** 2).mean(axis=1)[:, None, None]
        return Frames(mean, variances + doubt, core + self.mean_doubt / size)

    def overdispersed(self, factor: Array) -> FramePosterior:
        """With each group's doubts times its factor."""
        return FramePosterior(
            self.expected,
            self.mean_doubt * factor[:, None, None],
            self.column_doubt * factor[:, None],
            self.variance_doubt * factor[:, None],
            self.core_rows / factor,
        )

    def draw(self, basis: Array, group: Array, rng: np.random.Generator) -> Frames:
        """One frame for each entry of `group`."""
        shape, rank = (len(group), len(basis)), basis.shape[1]
        inside = root(self.mean_doubt)[group] @ rng.standard_normal((len(group), rank, 1))
        mean = self.expected.mean[group] + inside[:, :, 0] @ basis.T
        mean += np.sqrt(self.column_doubt)[group] * rng.standard_normal(shape)
        doubt = self.variance_doubt[group]
        factor = np.exp(np.sqrt(doubt) * rng.standard_normal(shape) - doubt / 2)
        loadings = root(self.expected.core)[group] @ _bartlett(self.core_rows[group], rank, rng)
        return Frames(mean, self.expected.variances[group] * factor, loadings @ loadings.mT)


@dataclass(frozen=True, eq=False)
class FramePrior:
    """Weighted atoms, one for each of some training groups, with a conjugate blur around each.

    The mean is Gaussian around an atom's. The overall scale, each column's variance and the core
    count as so many rows against the group's own.
    """

    basis: Array  # (columns, rank), orthonormal
    centre: Array  # (columns,)
    means: Array  # (atoms, rank), from the centre
    cores: Array  # (atoms, rank, rank)
    blur: Array  # (rank, rank): the covariance of a group's mean around its atom's
    outside_spread: float  # the variance of the groups' means in each direction off the basis
    scale_rows: float
    column_rows: float
    core_rows: float

    def __post_init__(self) -> None:
        columns, rank = self.basis.shape
        shapes = self.centre.shape, self.means.shape, self.cores.shape, self.blur.shape
        atoms = max(len(self.means), 1)
        if shapes != ((columns,), (atoms, rank), (atoms, rank, rank), (rank, rank)):
            raise ValueError(f"Arrays of shapes {shapes} do not fit a {self.basis.shape} basis.")

    def condition(self, moments: Moments) -> FramePosterior:
        basis, rows = self.basis, moments.rows[:, None]
        own = (moments.mean - self.centre) @ basis
        weights, _ = normalise(self._log_likelihood(moments, own))
        variances, core, variance_doubt = self._covariances(moments, weights)

        noise = Frames(moments.mean, variances, core).covariance_within(basis)
        prior = weights @ self.means
        spread = _weighted(weights, self._mean_products) - prior[:, :, None] * prior[:, None, :]
        pull = np.linalg.solve(_ridged(rows[:, :, None] * self.blur + noise), self.blur).mT
        gain = rows[:, :, None] * pull
        keep = np.eye(basis.shape[1]) - gain
        inside = prior + (gain @ (own - prior)[:, :, None])[:, :, 0]
        mean_doubt = keep @ (self.blur + spread) @ keep.mT + gain @ noise @ pull.mT

        outside_pull = self.outside_spread / (rows * self.outside_spread + variances)
        outside = moments.mean - self.centre - own @ basis.T
        mean = self.centre + inside @ basis.T + rows * outside_pull * outside
        missed = moments.mean - mean
        escape = surprise(rows * missed**2 / variances)
        column_doubt = variances * (
            outside_pull * outside_share(basis) + escape / np.maximum(rows, 1)
        )
        expected = Frames(mean + escape * missed, variances, core)
        core_rows = self.core_rows + moments.freedom
        return FramePosterior(expected, mean_doubt, column_doubt, variance_doubt, core_rows)

    def _log_likelihood(self, moments: Moments, own: Array) -> Array:
        """(groups, atoms), up to a constant for each group, by matrix products alone."""
        axes, between = self._axes
        precision = moments.rows[:, None] / (moments.rows[:, None] * between + 1)
        atoms = self.means @ axes
        of_means = (own @ axes * precision) @ atoms.T - precision @ atoms.T**2 / 2
        precisions, log_volumes = self._precisions
        misfit = moments.scatter.reshape(len(own), -1) @ precisions.T
        misfit += moments.freedom[:, None] * log_volumes
        # An atom is only the centre of its blur, so the group's rows count for less.
        discount = self.core_rows / (self.core_rows + moments.freedom)
        return np.asarray(of_means - discount[:, None] * misfit / 2)

    def _covariances(self, moments: Moments, weights: Array) -> tuple[Array, Array, Array]:
        """The column variances, the core, and the variance of each log variance."""
        freedom = moments.freedom[:, None]
        prior = weights @ self._variances
        excess = (moments.squares / prior).mean(axis=1, keepdims=True)
        scale = (self.scale_rows + excess) / (self.scale_rows + freedom)
        variances = _shrunk(scale * prior, self.column_rows, moments.squares, freedom)
        prior_core = scale[:, :, None] * _weighted(weights, self.cores)
        core = _shrunk(prior_core, self.core_rows, moments.scatter, freedom[:, :, None])
        # A core is measured against the variance off the basis.
        spare = len(self.basis) - self.basis.shape[1]
        off = (moments.squares.sum(axis=1) - np.linalg.trace(moments.scatter))[:, None]
        off = _shrunk(scale, self.column_rows, off.clip(min=0), spare * freedom) if spare else scale
        core /= off[:, :, None]

        ratio = np.maximum(moments.squares / np.maximum(freedom, 1), _LEAST_VARIANCE) / variances
        escape = surprise(freedom * (ratio - 1 - np.log(ratio.clip(min=_TIED))))
        kept = (1 - escape) * self.column_rows / (self.column_rows + freedom)
        among_atoms = np.log(weights @ self._variances**2 / prior**2).clip(min=0)
        of_scale = 2 / (self.scale_rows + freedom * prior.shape[1])
        doubt = 2 / ((1 - escape) * self.column_rows + freedom) + kept**2 * (among_atoms + of_scale)
        return variances * ratio**escape, _ridged(core), np.minimum(doubt, 2)

    @cached_property
    def _axes(self) -> tuple[Array, Array]:
        """Axes along which the usual core is the identity and the blur is diagonal."""
        whiten = np.linalg.inv(root(self.cores.mean(axis=0)))
        between, turn = np.linalg.eigh(whiten @ self.blur @ whiten.T)
        return whiten.T @ turn, np.maximum(between, 0)

    @cached_property
    def _precisions(self) -> tuple[Array, Array]:
        precisions = np.linalg.inv(self.cores).reshape(len(self.cores), -1)
        return precisions, np.linalg.slogdet(self.cores).logabsdet

    @cached_property
    def _variances(self) -> Array:
        return column_variances(self.basis, self.cores)

    @cached_property
    def _mean_products(self) -> Array:
        return np.asarray(self.means[:, :, None] * self.means[:, None, :])


def chance_limit(columns: int) -> float:
    """A chi-square that an ordinary group seldom reaches in any column."""
    return float(9 + 2 * np.log(columns))


def surprise(chi_squares: Array) -> Array:
    """How far to move from the prior's answer to the group's own: 0 until chance is ruled out.

    Like James and Stein's rule, but steeper, it lets a group unlike all others go its own way.
    """
    limit = chance_limit(chi_squares.shape[1])
    return np.asarray(1 - (limit / np.maximum(chi_squares, limit)) ** 2)


def root(covariances: Array) -> Array:
    return np.asarray(np.linalg.cholesky(_ridged(covariances)))


def _ridged(covariances: Array) -> Array:
    """Positive definite whatever the scales, as when columns repeat or rows are few."""
    identity = np.eye(covariances.shape[-1])
    return np.asarray(covariances + identity * (_RIDGE * np.abs(covariances) + _LEAST_VARIANCE))


def _shrunk(prior: Array, prior_rows: float, squares: Array, freedom: Array) -> Array:
    return np.asarray((prior_rows * prior + squares) / (prior_rows + freedom))


def _weighted(weights: Array, matrices: Array) -> Array:
    return np.tensordot(weights, matrices, axes=1)


def _bartlett(rows: Array, rank: int, rng: np.random.Generator) -> Array:
    """Triangular roots of Wishart matrices whose mean is the identity."""
    freedom = np.maximum(rows, rank + 1)[:, None]
    roots = np.tril(rng.standard_normal((len(rows), rank, rank)), -1)
    diagonal = np.arange(rank)
    roots[:, diagonal, diagonal] = np.sqrt(rng.chisquare(freedom - diagonal))
    return np.asarray(roots / np.sqrt(freedom)[:, :, None])
