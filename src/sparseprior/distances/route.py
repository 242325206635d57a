"""What is asked (a metric), how it is worked out (a route) and what comes back."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from sparseprior.core.arguments import number, whole
from sparseprior.core.errors import InputError
from sparseprior.core.types import Array, Seed

Method: TypeAlias = Literal["exact", "integrated", "simulated"]

METRICS = ("tv", "hellinger", "kl", "w1", "mmd", "ipm")
# These see only how much mass two laws share, and not how far apart their values lie.
OVERLAPS = ("tv", "hellinger", "kl")

# The index of the one member of a batch.
ONLY = np.zeros(1, np.int64)

_BEST_FIRST: tuple[Method, ...] = ("exact", "integrated", "simulated")


@dataclass
class Metric:
    name: str
    bandwidth: float = 1.0  # of the Gaussian kernel of "mmd"
    functions: Sequence[Callable[[Array], Any]] = ()  # of "ipm"
    draws: int = 4096  # from each distribution, where simulation is the only way
    rng: Seed = None

    def __post_init__(self) -> None:
        if self.name not in METRICS:
            raise InputError(f"The metric must be one of {', '.join(METRICS)}, not {self.name!r}.")
        if (self.name == "ipm") != bool(self.functions):
            raise InputError('metric="ipm" and functions=[f, g, ...] go together; pass both.')
        if self.name == "mmd":
            number("bandwidth", self.bandwidth, strict=True)

    @cached_property
    def size(self) -> int:
        """`draws`, checked only where it is used."""
        return whole("draws", self.draws, low=64)

    @cached_property
    def generator(self) -> np.random.Generator:
        return np.random.default_rng(self.rng)


class Measured(NamedTuple):
    """Distances, and how the least exact of them was found."""

    value: Array
    standard_error: Array  # zero unless simulated
    method: Method

    @classmethod
    def certain(cls, value: Array, method: Method = "exact") -> Measured:
        return cls(value, np.zeros(value.shape), method)

    @classmethod
    def join(cls, parts: Sequence[Measured]) -> Measured:
        if len(parts) == 1:
            return parts[0]
        values, errors, methods = zip(*parts, strict=True)
        return cls(np.concatenate(values), np.concatenate(errors), least_exact(*methods))

    @property
    def exact(self) -> bool:
        return self.method == "exact"


class Route(NamedTuple):
    """A way to compare members of one batch with members of another."""

    pairs: Callable[[Array, Array], Measured]  # member i[n] of the first with j[n] of the second
    tile: Callable[[slice, slice], Array] | None = None  # faster: each row with each column
    threaded: bool = False  # free of the GIL and of random numbers
    tile_method: Method = "exact"

    def reported_as(self, method: Method) -> Route:
        return self._replace(
            pairs=lambda i, j: self.pairs(i, j)._replace(method=method), tile_method=method
        )


def one_by_one(measure: Callable[[int, int], Measured]) -> Route:
    return Route(lambda i, j: Measured.join(list(map(measure, i, j))))


def least_exact(*methods: Method) -> Method:
    return max(methods, key=_BEST_FIRST.index)
