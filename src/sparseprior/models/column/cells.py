"""The cells of a numeric column, and what can be recorded in it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sparseprior.core.errors import InputError
from sparseprior.core.types import Array
from sparseprior.data.tally import Tally
from sparseprior.distributions.steps import is_on_step
from sparseprior.models.atoms import CellCounts

_FINER_STEPS = (2, 4, 5, 10, 20, 100, 1000)


class Recording(NamedTuple):
    """Each group's step, and the ends of its line: half a step past the outermost values."""

    steps: Array  # (groups,)
    origin: float
    ends: Array  # (groups, 2), infinite where open
    nominal: bool


@dataclass(frozen=True, eq=False)
class Scale:
    """The values that a column can take. What was stated is a rule; what was inferred gives way."""

    step: float = 0.0
    origin: float = 0.0
    step_is_stated: bool = False
    low: float = -np.inf
    high: float = np.inf
    never_negative: bool = False
    nominal: bool = False  # the values are ranks of categories, so a neighbour says nothing

    def __post_init__(self) -> None:
        if not (0 <= self.step < np.inf and np.isfinite(self.origin) and self.low < self.high):
            raise ValueError(f"{self} is not a scale.")

    def check(self, values: Array) -> None:
        if values.ndim > 1:
            raise InputError(f"This prior is for one column, but the rows have {values.shape[1]}.")
        if self.low > -np.inf or self.high < np.inf:
            for value in values[(values < self.low) | (values > self.high)][:1]:
                raise InputError(f"{value:g} is outside the support [{self.low:g}, {self.high:g}].")
        if self.step_is_stated and self.step:
            for value in values[~is_on_step(values, self.step, self.origin)][:1]:
                raise InputError(f"{value:.12g} is not a multiple of the step {self.step:g}.")

    def recording(self, tally: Tally) -> Recording:
        steps, ends = np.full(len(tally), self.step), self.ends[None].repeat(len(tally), 0)
        stray = ~is_on_step(tally.values, self.step, self.origin) if self.step else False
        negative = self.never_negative and tally.values < 0
        if not np.logical_or(stray, negative).any():
            return Recording(steps, self.origin, ends, self.nominal)
        group = tally.group
        values, strays = tally.values[stray].ravel(), group[stray].ravel()
        steps[strays] = 0.0
        for parts in reversed(_FINER_STEPS if len(strays) else ()):
            misfits = strays[~is_on_step(values, self.step / parts, self.origin)]
            steps[np.setdiff1d(strays, misfits)] = self.step / parts
        lows = np.full(len(tally), self._usual_low)
        lows[group[negative].ravel()] = self.low
        return Recording(steps, self.origin, self._ends(lows, steps), self.nominal)

    @cached_property
    def ends(self) -> Array:
        """(2,): the ends of the line for a group that contradicts nothing."""
        ends: Array = self._ends(np.array([self._usual_low]), np.array([self.step]))[0]
        return ends

    @property
    def _usual_low(self) -> float:
        return 0.0 if self.never_negative else self.low

    def _ends(self, lows: Array, steps: Array) -> Array:
        unit = np.where(steps > 0, steps, 1.0)
        first = self.origin + unit * (np.ceil((lows - self.origin) / unit - 1e-9) - 0.5)
        last = self.origin + unit * (np.floor((self.high - self.origin) / unit + 1e-9) + 0.5)
        rounded = steps > 0
        return np.column_stack([np.where(rounded, first, lows), np.where(rounded, last, self.high)])


def at_half_steps(points: Array, steps: Array | float, origin: float) -> Array:
    """The nearest points halfway between recordable values; unchanged where the step is 0."""
    unit = np.where(steps > 0, steps, 1.0)
    return np.where(
        steps > 0, origin + unit * (np.floor((points - origin) / unit + 1e-6) + 0.5), points
    )


@dataclass(frozen=True, eq=False)
class Cells:
    """Intervals that all atoms share. In unrounded data, one of no width holds a repeated value."""

    edges: Array  # (cells + 1,) ascending
    scale: Scale

    def __post_init__(self) -> None:
        edges = self.edges
        if edges.ndim != 1 or len(edges) < 2 or edges.dtype != np.float64:
            raise ValueError("Cells need two or more edges.")
        if not (np.isfinite(edges).all() and (np.diff(edges) >= 0).all() and edges[0] < edges[-1]):
            raise ValueError("The edges of cells must be finite and ascend.")

    def __len__(self) -> int:
        return len(self.edges) - 1

    @cached_property
    def widths(self) -> Array:
        return np.diff(self.edges)

    @cached_property
    def log_widths(self) -> Array:
        """For comparing densities; a point counts as far narrower than any interval."""
        least = 1e-6 * self.widths[self.widths > 0].min()
        logs: Array = np.log(np.maximum(self.widths, least))
        return logs

    @cached_property
    def _separators(self) -> Array:
        inner = self.edges[1:-1]
        return np.where(self.widths[1:] == 0, np.nextafter(inner, -np.inf), inner)

    def locate(self, values: Array) -> Array:
        """The cell of each value; the outermost cells take all that lies beyond them."""
        return self._separators.searchsorted(values)

    def counts(self, tally: Tally) -> CellCounts:
        return CellCounts(tally.offsets, self.locate(tally.values), tally.counts)

    def edges_for(self, recording: Recording) -> Array:
        """The edges, (groups, cells + 1) if a group with a finer step needs them moved a little."""
        if (recording.steps == self.scale.step).all():
            return self.edges
        moved = at_half_steps(self.edges, recording.steps[:, None], recording.origin)
        edges: Array = moved.clip(recording.ends[:, :1], recording.ends[:, 1:])
        return edges
