"""Gaussians that differ only in their means."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from sparseprior.core.errors import InputError
from sparseprior.core.types import Array
from sparseprior.distributions.batch import Batch, numbers


@dataclass(frozen=True, eq=False)
class Normal(Batch):
    """Independent Gaussian columns. Past the k columns of `means`, every mean is zero."""

    means: Array  # (members, k)
    scale: float | Array = 1.0  # the standard deviation: one for all columns, or (columns,)
    columns: int | None = None  # None for numbers rather than vectors, and then k is 1

    noun = "Gaussian values"

    def __post_init__(self) -> None:
        width = self.columns or 1
        if self.means.ndim != 2 or not 1 <= self.means.shape[1] <= width:
            raise ValueError(f"{self.means.shape} means do not fit {width} columns.")
        if np.shape(self.scale) not in ((), (width,)) or not np.all(self.scale > 0):
            raise ValueError(f"The scale must be one positive number, or {width} of them.")

    def __len__(self) -> int:
        return len(self.means)

    @property
    def event_shape(self) -> tuple[int, ...]:
        return () if self.columns is None else (self.columns,)

    @cached_property
    def scales(self) -> Array:
        """The standard deviation of each column."""
        return np.full(self.columns or 1, self.scale, np.float64)

    def leading_means(self, width: int) -> Array:
        """The means of the first `width` columns, for a width of at least k."""
        missing = width - self.means.shape[1]
        return np.pad(self.means, ((0, 0), (0, missing))) if missing else self.means

    def take(self, index: Array) -> Normal:
        return replace(self, means=self.means[index])

    def logpdf(self, x: Array) -> Array:
        squares = self._standardised(x) ** 2
        total = squares.sum(axis=-1) if self.columns else squares
        density: Array = -total / 2 - np.log(self.scales * np.sqrt(2 * np.pi)).sum()
        return density

    def cdf(self, x: Array) -> Array:
        below: Array = ndtr(self._standardised(x))
        return below.prod(axis=-1) if self.columns else below

    def ccdf(self, x: Array) -> Array:
        return super().ccdf(x) if self.columns else ndtr(-self._standardised(x))

    def icdf(self, p: Array) -> Array:
        return super().icdf(p) if self.columns else self.mean() + self.scales * ndtri(p)

    def mean(self) -> Array:
        return self.leading_means(len(self.scales)).reshape(len(self), *self.event_shape)

    def variance(self) -> Array:
        return np.tile(self.scales**2, len(self)).reshape(len(self), *self.event_shape)

    def covariance(self) -> Array:
        if self.columns is None:
            return super().covariance()
        return np.broadcast_to(np.diag(self.scales**2), (len(self), self.columns, self.columns))

    def marginal(self, column: int | str) -> Batch:
        if self.columns is None:
            return super().marginal(column)
        if isinstance(column, str) or not -self.columns <= column < self.columns:
            raise InputError(f"There is no column {column!r} among {self.columns} unnamed ones.")
        return Normal(self.mean()[:, [column]], self.scales[column])

    def sample(self, size: int, rng: np.random.Generator) -> Array:
        noise = rng.standard_normal((size, len(self), *self.event_shape))
        draws: Array = self.mean() + self.scales * noise
        return draws

    def _standardised(self, x: Array) -> Array:
        scores: Array = (numbers(x) - self.mean()) / self.scales
        return scores
