"""Distributions on finitely many numbers or vectors, each member with its own."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sparseprior.core import ragged
from sparseprior.core.types import Array
from sparseprior.distributions.batch import Batch, numbers


@dataclass(frozen=True, eq=False)
class Empirical(Batch):
    """Member g puts `masses` on `points`, in entries offsets[g] to offsets[g + 1].

    A member's points are distinct and ascending, and its masses add up to 1.
    """

    offsets: Array  # (members + 1,) int64
    points: Array  # (entries,) or (entries, columns), float64
    masses: Array  # (entries,) float64

    noun = "observed values"

    def __post_init__(self) -> None:
        if not len(self.points) == len(self.masses) == self.offsets[-1]:
            raise ValueError(f"{len(self.masses)} masses do not fit {len(self.points)} points.")

    @classmethod
    def of(cls, values: Array, weights: Array | None = None) -> Empirical:
        """One member, from values in any order, which may repeat."""
        if values.ndim == 1 and weights is None:
            points = np.sort(values)
            if (points[1:] != points[:-1]).all():
                size = len(points)
                return cls(np.array([0, size]), points, np.full(size, 1 / size))
        points, position = _distinct(values)
        totals = np.bincount(position, weights)
        held = totals > 0
        return cls(np.array([0, held.sum()]), points[held], totals[held] / totals.sum())

    @classmethod
    def join(cls, members: Sequence[tuple[Array, Array]]) -> Empirical:
        """A batch from each member's points and masses."""
        points, masses = zip(*members, strict=True)
        offsets = np.cumsum([0, *map(len, masses)])
        return cls(offsets, np.concatenate(points), np.concatenate(masses))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def event_shape(self) -> tuple[int, ...]:
        return self.points.shape[1:]

    def member(self, position: int) -> tuple[Array, Array]:
        """Its points and their masses."""
        own = slice(self.offsets[position], self.offsets[position + 1])
        return self.points[own], self.masses[own]

    def take(self, index: Array) -> Empirical:
        offsets, kept = ragged.taken(self.offsets, index)
        return Empirical(offsets, self.points[kept], self.masses[kept])

    def pmf(self, x: Array) -> Array:
        return self._at(_mass_at, x)

    def logpdf(self, x: Array) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self.pmf(x))

    def cdf(self, x: Array) -> Array:
        return super().cdf(x) if self.event_shape else self._at(_mass_up_to, x)

    def icdf(self, p: Array) -> Array:
        return super().icdf(p) if self.event_shape else self._at(_point_reaching, p)

    def mean(self) -> Array:
        return self.average(self.points)

    def variance(self) -> Array:
        return self.average((self.points - self.mean()[self._owner]) ** 2)

    def average(self, values: Array) -> Array:
        """Each member's expectation of `values`, which has a row for each point."""
        return np.add.reduceat((values.T * self.masses).T, self.offsets[:-1])

    def sample(self, size: int, rng: np.random.Generator) -> Array:
        members = map(self.member, range(len(self)))
        return np.stack([rng.choice(points, size, p=masses) for points, masses in members], axis=1)

    @cached_property
    def _owner(self) -> Array:
        return ragged.owners(self.offsets)

    def _at(self, work: Callable[[Array, Array, Array], Array], x: Array) -> Array:
        at = numbers(x)
        return np.stack([work(*self.member(g), at[:, g]) for g in range(len(self))], axis=1)


def _distinct(values: Array) -> tuple[Array, Array]:
    return np.unique(values, axis=0 if values.ndim > 1 else None, return_inverse=True)


def _mass_at(points: Array, masses: Array, x: Array) -> Array:
    distinct, position = _distinct(np.concatenate([points, x]))
    return np.bincount(position[: len(points)], masses, len(distinct))[position[len(points) :]]


def _mass_up_to(points: Array, masses: Array, x: Array) -> Array:
    running = np.concatenate([[0], np.cumsum(masses)])
    return np.where(np.isnan(x), np.nan, running[points.searchsorted(x, "right")] / running[-1])


def _point_reaching(points: Array, masses: Array, p: Array) -> Array:
    rounding = 4 * np.finfo(float).eps * np.sqrt(len(points))
    reached: Array = points[np.cumsum(masses)[:-1].searchsorted(p - rounding)]
    return reached
