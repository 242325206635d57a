"""A standard law of any shape, as a table that kernels can read."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr, stdtr

from sparseprior.core.types import Array

CELLS, KNEE = 240, 3.0
# Even in x / (|x| + KNEE), so a cell is found by arithmetic.
_PLACES = np.linspace(-1, 1, CELLS + 1).clip(-1 + 0.3 / CELLS, 1 - 0.3 / CELLS)
EDGES = KNEE * _PLACES / (1 - abs(_PLACES))


@dataclass(frozen=True, eq=False)
class Shape:
    masses: Array  # (CELLS,)

    def __post_init__(self) -> None:
        if self.masses.shape != (CELLS,) or not (self.masses > 0).all():
            raise ValueError("A shape needs a positive mass in each of its cells.")

    @classmethod
    def normal(cls) -> Shape:
        """With a trace of a heavy tail, so that no value is impossible."""
        lower = np.diff(ndtr(EDGES) + 1e-6 * stdtr(3, EDGES))[: CELLS // 2]
        return cls(np.append(lower, lower[::-1]) / (2 * lower.sum()))

    @classmethod
    def gumbel(cls, location: float, scale: float) -> Shape:
        """Of the log of a Weibull value."""
        beyond = np.exp(-np.exp(((EDGES - location) / scale).clip(max=5)))
        masses = 1e-4 * cls.normal().masses - np.diff(beyond)
        return cls(masses / masses.sum())

    @cached_property
    def table(self) -> Array:
        """(2, CELLS + 2): the cdf and the log density at the edges; the last is repeated."""
        logs = np.log(self.masses / np.diff(EDGES))
        inner = (logs[1:] + logs[:-1]) / 2
        cdf = np.append(0, self.masses.cumsum()) / self.masses.sum()
        return np.array([np.append(cdf, 1), np.r_[logs[0], inner, logs[-1], logs[-1]]])

    @cached_property
    def spread(self) -> float:
        """Its standard deviation, were it normal between its 5% and 95% points."""
        return float(np.diff(self.icdf(np.array([0.05, 0.95])))[0] / 3.29)

    def cdf(self, x: Array) -> Array:
        return np.asarray(np.interp(x, EDGES, self.table[0, :-1]))

    def icdf(self, p: Array) -> Array:
        return np.asarray(np.interp(p, self.table[0, :-1], EDGES))
