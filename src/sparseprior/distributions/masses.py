"""Distributions over a finite set of labels, held as a dense matrix."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sparseprior.core.errors import InputError
from sparseprior.core.types import Array
from sparseprior.data.labels import Lookup, plain
from sparseprior.data.tally import Tally
from sparseprior.distributions.batch import Batch, numbers


@dataclass(frozen=True, eq=False)
class Masses(Batch):
    """Member g gives labels[j] the mass masses[g, j]; what is left over is its unseen mass.

    Where the labels are numbers, the cdf, quantiles and moments are those of the known labels.
    """

    labels: Array  # (levels,) distinct, and sorted unless they have an order of their own
    masses: Array  # (members, levels)

    noun = "categories"

    def __post_init__(self) -> None:
        if self.labels.ndim != 1 or self.masses.shape[1:] != self.labels.shape:
            raise ValueError(f"{self.masses.shape} masses do not fit {self.labels.shape} labels.")

    def __len__(self) -> int:
        return len(self.masses)

    def take(self, index: Array) -> Masses:
        return replace(self, masses=self.masses[index])

    def categories(self) -> Array:
        return self.labels

    def unseen_mass(self) -> Array:
        left: Array = 1 - self.masses.sum(axis=1)
        return np.where(left > 1e-12, left, 0.0)

    def mode(self) -> Array:
        likeliest: Array = self.labels[self.masses.argmax(axis=1)]
        return likeliest

    def pmf(self, x: Array) -> Array:
        level = self._lookup.many(x if x.strides[1] else x[:, :1])
        return np.where(level >= 0, self.masses[np.arange(len(self)), level], 0.0)

    def pdf(self, x: Array) -> Array:
        return self.pmf(x)

    def logpdf(self, x: Array) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self.pmf(x))

    def cdf(self, x: Array) -> Array:
        points = numbers(x)
        passed = self._points("cdf").searchsorted(points, side="right")
        below = np.where(passed > 0, self._cumulative[np.arange(len(self)), passed - 1], 0.0)
        return np.where(np.isnan(points), np.nan, below)

    def icdf(self, p: Array) -> Array:
        self._points("quantiles")
        return self.labels[self._level_reaching(p)]

    def mean(self) -> Array:
        centre: Array = self.masses @ self._points("mean") / self.masses.sum(axis=1)
        return centre

    def variance(self) -> Array:
        squares = (self._points("variance") - self.mean()[:, None]) ** 2
        spread: Array = (self.masses * squares).sum(axis=1) / self.masses.sum(axis=1)
        return spread

    def sample(self, size: int, rng: np.random.Generator) -> Array:
        return self.labels[self._level_reaching(rng.random((size, len(self))))]

    def tally(self, size: int, rng: np.random.Generator) -> Tally:
        shares = self.masses / self.masses.sum(axis=1, keepdims=True, dtype=np.float64)
        counts = rng.multinomial(size, shares)
        group, level = counts.nonzero()
        return Tally.of(group, level, counts[group, level], len(self), self.labels)

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup(self.labels)

    @cached_property
    def _cumulative(self) -> Array:
        running = np.cumsum(self.masses, axis=1, dtype=np.float64)
        shares: Array = running / running[:, -1:]
        return shares

    def _level_reaching(self, p: Array) -> Array:
        # Complex numbers sort by their real part first, so one search serves every member.
        member = np.arange(len(self))
        keys = (member[:, None] + 1j * self._cumulative).ravel()
        wanted = member + 1j * np.maximum(p, np.finfo(float).tiny)
        level: Array = keys.searchsorted(wanted) - member * len(self.labels)
        return level

    def _points(self, what: str) -> Array:
        if self.labels.dtype.kind not in "biuf":
            raise self._lacks(what)
        return self.labels.astype(np.float64)


@dataclass(frozen=True, eq=False)
class OrderedMasses(Masses):
    """The cdf and the quantiles follow the order of the labels."""

    noun = "ordered categories"

    @property
    def ranks(self) -> Masses:
        return Masses(np.arange(len(self.labels)), self.masses)

    def cdf(self, x: Array) -> Array:
        if self.labels.dtype.kind in "iuf" and (np.diff(self.labels) > 0).all():
            return super().cdf(x)
        asked = x if x.strides[1] else x[:, :1]
        places = self._lookup.many(asked)
        for stray in plain(asked[places < 0][:1]):
            raise InputError(f"{stray!r} is not among the categories {plain(self.labels[:12])}.")
        return self.ranks.cdf(np.broadcast_to(places, x.shape))

    def icdf(self, p: Array) -> Array:
        return self.labels[self._level_reaching(p)]
