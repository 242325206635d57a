"""How a continuous value becomes a recorded one: it is rounded, then held within bounds."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sparseprior.core.types import Array
from sparseprior.distributions.steps import is_on_step, multiples

_FAR = 1e200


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

    def __getitem__(self, index: Array | int | tuple[Array | slice, int] | None) -> Recording:
        return Recording(self.step[index], self.origin[index], self.low[index], self.high[index])

    @property
    def ends(self) -> Array:
        """(2, ...): between these lie the continuous values, half a step past each bound."""
        return np.array([self.low - self.step / 2, self.high + self.step / 2])

    def at_half_steps(self, points: Array) -> Array:
        """The nearest points halfway between recordable values, within the ends."""
        if self.step.any():
            count = np.floor((points - self.origin) / self._unit + 1e-6) + 0.5
            points = np.where(self.step > 0, self.origin + self.step * count, points)
        return np.asarray(np.clip(points, *self.ends))

    def record(self, values: Array) -> Array:
        if self.step.any():
            count = np.rint((values - self.origin) / self._unit) + 0.0
            values = np.where(self.step > 0, self.origin + multiples(count, self.step), values)
        return np.asarray(np.clip(values, self.low, self.high))

    def is_on_step(self, values: Array) -> Array:
        if not self.step.any():
            return np.ones(values.shape, bool)
        on_step = is_on_step(values.clip(-_FAR, _FAR), self._unit, self.origin)
        return np.asarray((self.step == 0) | on_step)

    def reaches(self, values: Array) -> Array:
        """Which values are within the bounds, once rounded."""
        half = self.step / 2
        return np.asarray(~((values < self.low - half) | (values > self.high + half)))

    def upper_edge(self, values: Array) -> Array:
        """The point below which continuous values are recorded as at most these."""
        position = (values.clip(-_FAR, _FAR) - self.origin) / self._unit
        count = np.where(self.is_on_step(values), np.rint(position), np.floor(position))
        rounded = self.origin + self.step * (count + 0.5)
        edge = np.where(self.step > 0, rounded, values)
        return np.where(edge >= self.high, np.inf, np.where(edge < self.low, -np.inf, edge))

    def lower_edge(self, values: Array) -> Array:
        """The point above which continuous values are recorded as at least these, if on step."""
        edge = values - self.step / 2
        return np.where(edge <= self.low, -np.inf, np.where(edge > self.high, np.inf, edge))

    @property
    def _unit(self) -> Array:
        return np.where(self.step > 0, self.step, 1.0)
