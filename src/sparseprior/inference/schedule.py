"""How much to trust each expert, as a group's rows grow in number."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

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
        place = np.interp(np.log1p(rows), np.log1p(self.sizes), np.arange(len(self.sizes)))
        nearness = np.maximum(1 - np.abs(place[:, None] - np.arange(len(self.sizes))), 0)
        values: Array = nearness @ self.values
        return values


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
