"""The values that numeric columns can take: their steps and their bounds."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sparseprior.core.errors import InputError
from sparseprior.core.types import Array, Kind
from sparseprior.data.tally import Tally
from sparseprior.distributions.recording import Recording
from sparseprior.distributions.steps import MOST_SLACK

_FINER_STEPS = (2, 4, 5, 10, 20, 100, 1000)


@dataclass(frozen=True, eq=False)
class Scale:
    """Of one column or several. What was stated is a rule; what was inferred gives way."""

    usual: Recording  # (columns,)
    support: Array  # (2, columns): the stated bounds, infinite where there are none
    step_is_stated: Array  # (columns,)

    def __post_init__(self) -> None:
        rule, columns = self.usual, self.step_is_stated.shape
        fits = len(columns) == 1 and rule.step.shape == columns == self.support.shape[1:]
        if not (fits and len(self.support) == 2 and np.isfinite([rule.step, rule.origin]).all()):
            raise ValueError("The parts of a scale do not fit together.")
        if (rule.step < 0).any() or (rule.low > rule.high).any():
            raise ValueError("A scale needs steps that are not negative, and bounds in order.")

    def __len__(self) -> int:
        return len(self.step_is_stated)

    def counts(self, kind: Kind | None) -> bool:
        """Whether one column holds counts."""
        rule = self.recording[0]
        return bool(rule.step == 1 and rule.origin == 0 and rule.low >= 0 and kind != "continuous")

    def describe(self, kind: Kind) -> str:
        step = self.usual.step[0]
        return kind + (f" in steps of {step:g}" if step and kind != "count" else "")

    def check(self, values: Array, names: tuple[str, ...] = ()) -> None:
        """Refuse values that break what was stated."""
        if not self._is_stated:
            return
        values, (low, high) = values.reshape(-1, len(self)), self.support

        def value(row: int, column: int) -> str:
            where = f" in column {names[column] if names else column}" * (len(self) > 1)
            return f"{values[row, column]:.12g}{where}"

        for row, k in np.argwhere((values < low) | (values > high))[:1]:
            raise InputError(f"{value(row, k)} is outside the support [{low[k]:g}, {high[k]:g}].")
        for row, k in np.argwhere(self.step_is_stated & ~self.usual.is_on_step(values))[:1]:
            raise InputError(
                f"{value(row, k)} is not a multiple of the step {self.usual.step[k]:g}."
            )

    @cached_property
    def recording(self) -> Recording:
        """(columns,), for a group that contradicts nothing."""
        return _with_recordable_bounds(self.usual)

    def recordings(self, tally: Tally) -> Recording:
        """(groups, columns): a group whose rows contradict a step or a bound gets a wider one."""
        values, usual = tally.values.reshape(-1, len(self)), self.usual
        off_step, below, above = ~usual.is_on_step(values), values < usual.low, values > usual.high
        if not (off_step | below | above).any():
            return self.recording[None][np.zeros(len(tally), np.int64)]

        def ever(happened: Array) -> Array:
            entries, columns = happened.nonzero()
            found = np.zeros((len(tally), len(self)), bool)
            found[tally.group[entries], columns] = True
            return found

        step = np.zeros((len(tally), len(self)))
        for parts in reversed((1, *_FINER_STEPS)):
            finer = replace(usual, step=usual.step / parts)
            step = np.where(ever(~finer.is_on_step(values)), step, finer.step)
        floor = np.where((usual.low > 0) & ~ever(values < 0), 0, -np.inf)
        low = np.where(ever(below), np.maximum(floor, self.support[0]), usual.low)
        high = np.where(ever(above), self.support[1], usual.high)
        origin = np.broadcast_to(usual.origin, step.shape)
        return _with_recordable_bounds(Recording(step, origin, low, high))

    @cached_property
    def _is_stated(self) -> bool:
        return bool(self.step_is_stated.any() or np.isfinite(self.support).any())


def _with_recordable_bounds(rule: Recording) -> Recording:
    endless, inward = np.full(rule.step.shape, np.inf), rule.step * (0.5 - MOST_SLACK)
    rounded = replace(rule, low=-endless, high=endless).record
    return replace(rule, low=rounded(rule.low + inward), high=rounded(rule.high - inward))
