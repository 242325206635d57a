"""How much to trust each expert, as a group's rows grow in number."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from sparseprior.core.types import Array


@dataclass(frozen=True, eq=False)
class StackingWeights:
    """Log shares fitted at a few group sizes: linear in log(1 + n) between, and level outside."""

    sizes: Array  # (sizes,) ascending
    log_shares: Array  # (sizes, experts)

    def __post_init__(self) -> None:
        shape = self.log_shares.shape
        if len(shape) != 2 or self.sizes.shape != shape[:1] or not self.log_shares.size:
            raise ValueError(f"{shape} shares do not fit {self.sizes.shape} sizes.")

    @property
    def experts(self) -> int:
        return int(self.log_shares.shape[1])

    def __call__(self, rows: Array, log_evidence: Array) -> Array:
        """(groups, experts), from each group's size and the log evidence of each expert."""
        return np.asarray(
            softmax(by_size(rows, self.sizes, self.log_shares) + log_evidence, axis=-1)
        )


def by_size(rows: Array, sizes: Array, values: Array) -> Array:
    """The (sizes, k) values, interpolated at each number of rows."""
    place = np.interp(np.log1p(rows), np.log1p(sizes), np.arange(len(sizes)))
    below = place.astype(np.int64)
    part = (place - below)[:, None]
    found: Array = (1 - part) * values[below] + part * values[np.minimum(below + 1, len(sizes) - 1)]
    return found
