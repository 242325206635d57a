"""Each numeric column's step and bounds: as the user states them, or as the values show."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np

from sparseprior.core.errors import InputError
from sparseprior.core.types import Array, Kind
from sparseprior.distributions.batch import numbers
from sparseprior.distributions.recording import Recording
from sparseprior.learning.rounding import find_step
from sparseprior.models.scale import Scale

Bounds = tuple[float | None, float | None]
Support = Bounds | Sequence[Bounds | None]
Step = float | Sequence[float | None]


@dataclass(frozen=True, eq=False)
class Stated:
    """What the user said of the columns."""

    scale: Scale
    has_support: Array  # (columns,): even one of the whole line, which then holds


def stated_of(
    columns: int, kind: Kind | None, support: Support | None, step: Step | None
) -> Stated:
    """One support or step serves every column; several columns may also have one each."""
    if kind == "count":
        support, step = (0, None) if support is None else support, 1.0 if step is None else step
    several = np.iterable(support) and any(map(np.iterable, support))
    supports = _for_each("support", support, several, columns)
    bounds = np.array([_bounds(one) for one in supports]).T
    steps = _for_each("step", step, np.iterable(step), columns)
    usual = Recording(np.array([_step(one) for one in steps]), np.zeros(columns), *bounds)
    scale = Scale(usual, bounds, np.array([one is not None for one in steps]))
    return Stated(
        scale,
        np.array([one is not None and any(end is not None for end in one) for one in supports]),
    )


def stated_scale(
    columns: int, kind: Kind | None, support: Support | None, step: Step | None
) -> Scale:
    return stated_of(columns, kind, support, step).scale


def stated_of_ranks(order: Array) -> Stated:
    return stated_of(1, None, (0, max(len(order) - 1, 1)), 1)


def with_inferred(stated: Stated, values: Array, least: float = 0.0) -> Scale:
    """What was not stated, from the values: their step, and whether they are ever negative.

    `least` is that of any further values, which say nothing of the step.
    """
    scale, usual = stated.scale, stated.scale.usual
    values = values.reshape(-1, len(scale))
    step, origin = usual.step.copy(), usual.origin.copy()
    for column in np.flatnonzero(~scale.step_is_stated):
        step[column], origin[column] = find_step(values[:, column])
    never_negative = ~stated.has_support & (values.min(axis=0, initial=least) >= 0)
    low = np.where(never_negative, 0.0, usual.low)
    return Scale(Recording(step, origin, low, usual.high), scale.support, scale.step_is_stated)


def _for_each(name: str, given: Any, several: bool, columns: int) -> list[Any]:
    if several and len(given) != columns:
        raise InputError(
            f"{name} has {len(given)} entries, but the values have {columns} column(s)."
        )
    return list(given) if several else [given] * columns


def _bounds(support: Any) -> tuple[float, float]:
    try:
        low, high = (None, None) if support is None else support
        ends = -np.inf if low is None else low, np.inf if high is None else high
        bounds = float(numbers(ends[0])), float(numbers(ends[1]))
    except (TypeError, ValueError):
        raise InputError(f"support must be a pair (low, high), not {support!r}.") from None
    if not bounds[0] < bounds[1]:
        raise InputError(f"support must have its low end below its high end, not {support!r}.")
    return bounds


def _step(step: Any) -> float:
    step = float(numbers(np.array(step))) if isinstance(step, timedelta | np.timedelta64) else step
    if step is not None and not (isinstance(step, int | float | np.number) and 0 <= step < np.inf):
        raise InputError(f"step must be positive, or 0 for unrounded data, not {step!r}.")
    return float(step or 0)
