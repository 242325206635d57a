"""How a continuous value becomes a recorded one: it is rounded, then held within bounds."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sparseprior.core.types import Array
from sparseprior.distributions.histogram import MOST_SLACK, ROUNDING_SLACK


@dataclass(frozen=True, eq=False)
class Recording:
    """Arrays of one shape, which broadcast against the values."""

    step: Array  # 0 where nothing is rounded
    origin: Array
    low: Array
    high: Array

    def __post_init__(self) -> None:
        if not self.step.shape == self.origin.shape == self.low.shape == self.high.shape:
            raise ValueError("The steps, origins and bounds of a recording differ in shape.")

    def __getitem__(self, index: Array | tuple[Array | slice, int]) -> Recording:
        return Recording(self.step[index], self.origin[index], self.low[index], self.high[index])

    def record(self, values: Array) -> Array:
        if self.step.any():
            count = np.rint((values - self.origin) / self._unit) + 0.0
            # Dividing by 10 gives 0.3 where multiplying by 0.1 gives 0.30000000000000004.
            rounded = np.where(self.step < 1, count / (1 / self._unit), count * self.step)
            values = np.where(self.step > 0, self.origin + rounded, values)
        return np.asarray(np.clip(values, self.low, self.high))

    def is_on_step(self, values: Array) -> Array:
        position, slack = self._position(values)
        return np.asarray((self.step == 0) | (np.abs(position - np.rint(position)) <= slack))

    def reaches(self, values: Array) -> Array:
        """Which values are within the bounds, once rounded."""
        half = self.step / 2
        return np.asarray(~((values < self.low - half) | (values > self.high + half)))

    def upper_edge(self, values: Array) -> Array:
        """The point below which continuous values are recorded as at most these."""
        position, slack = self._position(values)
        rounded = self.origin + self.step * (np.floor(position + slack) + 0.5)
        edge = np.where(self.step > 0, rounded, values)
        return np.where(edge >= self.high, np.inf, np.where(edge < self.low, -np.inf, edge))

    def lower_edge(self, values: Array) -> Array:
        """The point above which continuous values are recorded as at least these recordable ones."""
        edge = values - self.step / 2
        return np.where(edge <= self.low, -np.inf, np.where(edge > self.high, np.inf, edge))

    @property
    def _unit(self) -> Array:
        return np.where(self.step > 0, self.step, 1.0)

    def _position(self, values: Array) -> tuple[Array, Array]:
        """The values counted in steps, and how far arithmetic may have moved them."""
        finite = np.clip(values, -1e200, 1e200)
        slack = ROUNDING_SLACK * (np.abs(finite) + np.abs(self.origin)) / self._unit
        return (finite - self.origin) / self._unit, np.minimum(slack, MOST_SLACK)
