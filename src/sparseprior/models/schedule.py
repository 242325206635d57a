"""How much to trust each expert, as a group's rows grow in number."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sparseprior.core.compiled import kernel
from sparseprior.core.types import Array


@dataclass(frozen=True, eq=False)
class Schedule:
    """Values fitted at a few group sizes: linear in log(1 + n) between them, and level outside."""

    sizes: Array  # (sizes,) ascending
    values: Array  # (sizes, k)

    def __post_init__(self) -> None:
        if (
            self.values.ndim != 2
            or self.sizes.shape != self.values.shape[:1]
            or not self.sizes.size
        ):
            raise ValueError(f"{self.values.shape} values do not fit {self.sizes.shape} sizes.")

    def __call__(self, rows: Array) -> Array:
        """(len(rows), k)"""
        values = np.empty((len(rows), self.values.shape[1]))
        _interpolate(np.array(rows, np.float64), *self._table, values)
        return values

    @cached_property
    def _table(self) -> tuple[Array, Array]:
        return np.log1p(self.sizes, dtype=np.float64), np.array(self.values, np.float64, order="C")


@dataclass(frozen=True, eq=False)
class Gate:
    """Shares proportional to s(n) * evidence ** power: stacking at power 0, Bayes' rule at 1."""

    log_shares: Schedule
    power: float

    @property
    def experts(self) -> int:
        return int(self.log_shares.values.shape[1])

    def __call__(self, rows: Array, log_evidence: Array) -> Array:
        """(groups, experts), from each group's size and the log evidence of each expert."""
        return softmax(self.log_shares(rows) + self.power * log_evidence)


def softmax(logits: Array) -> Array:
    shares: Array = np.exp(logits - logits.max(axis=-1, keepdims=True))
    shares /= shares.sum(axis=-1, keepdims=True)
    return shares


@kernel
def _interpolate(rows: Array, log_sizes: Array, values: Array, out: Array) -> None:
    for group in range(len(rows)):
        at, below, part = math.log1p(rows[group]), 0, 0.0
        while below + 1 < len(log_sizes) and log_sizes[below + 1] <= at:
            below += 1
        above = min(below + 1, len(log_sizes) - 1)
        if log_sizes[below] < at < log_sizes[above]:
            part = (at - log_sizes[below]) / (log_sizes[above] - log_sizes[below])
        for k in range(values.shape[1]):
            out[group, k] = (1 - part) * values[below, k] + part * values[above, k]
