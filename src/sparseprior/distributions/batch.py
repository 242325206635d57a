"""The protocol behind every distribution: many laws of one type, evaluated together."""

from __future__ import annotations

from abc import ABC, abstractmethod
from datetime import timedelta
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from sparseprior.core.arrays import seconds
from sparseprior.core.errors import InputError
from sparseprior.core.types import Array
from sparseprior.data.tally import Tally


class Batch(ABC):
    """`len(self)` distributions of one type.

    Points come as (m, len(self)) arrays, with a last axis of columns for vectors, so that member
    g is asked at x[:, g]. They may be broadcast views. `Distribution` is the public face.
    """

    noun = "this distribution"
    names: tuple[str, ...] = ()  # of the columns of vectors

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def take(self, index: Array) -> Self:
        """The members at these positions, which may repeat."""

    @abstractmethod
    def logpdf(self, x: Array) -> Array:
        """The log density; for categories, the log mass."""

    @property
    def event_shape(self) -> tuple[int, ...]:
        return ()

    def pdf(self, x: Array) -> Array:
        density: Array = np.exp(self.logpdf(x))
        return density

    def pmf(self, x: Array) -> Array:
        raise self._lacks("pmf")

    def cdf(self, x: Array) -> Array:
        raise self._lacks("cdf")

    def ccdf(self, x: Array) -> Array:
        return 1 - self.cdf(x)

    def icdf(self, p: Array) -> Array:
        raise self._lacks("quantiles")

    def mean(self) -> Array:
        """(len(self), *event_shape)"""
        raise self._lacks("mean")

    def variance(self) -> Array:
        """(len(self), *event_shape)"""
        raise self._lacks("variance")

    def covariance(self) -> Array:
        """(len(self), columns, columns)"""
        raise self._lacks("covariance matrix")

    def marginal(self, column: int | str) -> Batch:
        raise self._lacks("columns")

    def categories(self) -> Array:
        """The labels that have a mass of their own."""
        raise self._lacks("categories")

    def mode(self) -> Array:
        """(len(self),): the likeliest category."""
        raise self._lacks("likeliest category")

    def unseen_mass(self) -> Array:
        """(len(self),): what is left for labels outside `categories`."""
        raise self._lacks("categories")

    def sample(self, size: int, rng: np.random.Generator) -> Array:
        """(size, len(self), *event_shape)"""
        return self.icdf(rng.random((len(self), size)).T)

    def tally(self, size: int, rng: np.random.Generator) -> Tally:
        """`size` simulated rows of each member, as one group each."""
        rows = self.sample(size, rng).reshape(size * len(self), *self.event_shape)
        return Tally.of(np.tile(np.arange(len(self)), size), rows, None, len(self))

    def _lacks(self, what: str) -> InputError:
        return InputError(f"There is no {what} for {self.noun}.")


def numbers(x: ArrayLike) -> Array:
    """x as float64, without copying a broadcast view. Durations are in seconds."""
    points = np.asarray(x)
    if points.dtype == np.float64:
        return points
    once = points[(*(slice(None if stride else 1) for stride in points.strides), ...)]
    if once.dtype.kind == "M":
        raise InputError("Numbers are needed here, not dates.")
    if once.dtype.kind == "m" or (once.size and isinstance(once.flat[0], timedelta)):
        once = seconds(once)
    try:
        return np.broadcast_to(np.asarray(once, np.float64), points.shape)
    except (TypeError, ValueError) as error:
        raise InputError(f"Numbers are needed here: {error}.") from None


def probabilities(p: ArrayLike) -> Array:
    levels = numbers(p)
    inside = (levels >= 0) & (levels <= 1)
    if not inside.all():
        raise InputError(f"A probability must lie between 0 and 1, not {levels[~inside].flat[0]}.")
    return levels
