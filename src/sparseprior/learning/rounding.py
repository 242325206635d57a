"""Finding the step to which a column was rounded."""

import math

import numpy as np

from sparseprior.core.types import Array
from sparseprior.distributions.steps import MOST_SLACK, ROUNDING_SLACK, is_on_step

_MOST_STEPS = 1e9
_MOST_STEPS_IN_LEAST_GAP = 2_000
_FEW_VALUES = 8
_FAR_COARSER = 1_000  # thirds written to seven decimals are thirds
_LEAST_ULPS = 2_000  # a finer step is only the grain of float64


def find_step(values: Array) -> tuple[float, float]:
    """The largest (step, origin) with every value at origin + k * step; (0, 0) if there is none.

    It reads the ratios of gaps, so it follows any change of units. Among many distinct values,
    one stray is overlooked. Values that were converted and rounded again keep their last decimal.
    """
    distinct = _distinct(values)
    if len(distinct) < _FEW_VALUES:
        # A few values fit some offset lattice by luck, so theirs must pass through zero.
        distinct = np.union1d(distinct, [0.0])
    (step, origin), decimal = _lattice(distinct), _decimal_step(distinct)
    if step < _FAR_COARSER * decimal and not (step and is_on_step(np.array(step), decimal, 0)):
        step, origin = decimal, 0.0
    if len(distinct) > _FEW_VALUES:
        coarse, coarse_origin = _lattice(_without_stray(distinct))
        if coarse > 1.5 * step:
            return coarse, coarse_origin
    return step, origin


def _distinct(values: Array) -> Array:
    """Sorted values, merging those that differ by arithmetic noise, as 0.1 + 0.2 and 0.3 do."""
    distinct = np.unique(values)
    apart: Array = distinct[np.diff(distinct, prepend=-np.inf) > 1e-13 * np.abs(distinct)]
    return apart


def _decimal_step(distinct: Array) -> float:
    """The largest power of ten of which all values are multiples, or 0."""
    if len(distinct) < _FEW_VALUES:
        return 0.0
    span, grain = distinct[-1] - distinct[0], np.spacing(np.abs(distinct).max())
    exponent = math.floor(math.log10(np.diff(distinct).min() * (1 + MOST_SLACK)))
    while (step := float(f"1e{exponent}")) >= max(span / _MOST_STEPS, _LEAST_ULPS * grain):
        if all(is_on_step(some, step, 0).all() for some in (distinct[:_FEW_VALUES], distinct)):
            return step
        exponent -= 1
    return 0.0


def _without_stray(distinct: Array) -> Array:
    """Drop the value that is furthest from the lattice of the usual small gap."""
    gaps = np.diff(distinct)
    usual = np.sort(gaps)[max(2, len(gaps) // 10)]
    turns = np.minimum(gaps, _MOST_STEPS * usual) / usual
    off = np.abs(turns - np.rint(turns)) + (turns < 0.5)
    both_sides = np.minimum(np.append(off, off[-1] - off[-2]), np.append(off[0] - off[1], off))
    return np.delete(distinct, both_sides.argmax())


def _lattice(distinct: Array) -> tuple[float, float]:
    if len(distinct) < 2:
        return 1.0, 0.0
    gaps = np.sort(np.diff(distinct))
    if distinct[-1] - distinct[0] > _MOST_STEPS * gaps[0]:
        return 0.0, 0.0
    single = not (np.ldexp(np.frexp(distinct)[0], 24) % 1).any()
    noise = (ROUNDING_SLACK if single else 1e-15) * np.abs(distinct).max()
    # Gaps that differ, since values that were converted and rounded again share a few of them.
    ratios = gaps[np.diff(gaps, prepend=-np.inf) > 4 * noise][:32] / gaps[0]
    parts = np.arange(1, _MOST_STEPS_IN_LEAST_GAP + 1)[:, None]
    tolerance = np.minimum(2 * parts * ratios * noise / gaps[0] + 1e-9, MOST_SLACK / 2)
    fits = (np.abs(parts * ratios - np.rint(parts * ratios)) <= tolerance).all(axis=1)
    if not fits.any():
        return 0.0, 0.0
    step = gaps[0] / (fits.argmax() + 1)
    if step < _LEAST_ULPS * np.spacing(np.abs(distinct).max()):
        return 0.0, 0.0
    step = _short((distinct[-1] - distinct[0]) / np.rint(np.diff(distinct) / step).sum())
    nearest = float(distinct[np.abs(distinct).argmin()])
    for origin in (0.0, nearest):
        if is_on_step(distinct, step, origin).all():
            return step, origin
    return 0.0, 0.0


def _short(step: float) -> float:
    """0.1 for 0.09999999999."""
    rounded = float(f"{step:.2g}")
    return rounded if abs(rounded - step) <= 2 * ROUNDING_SLACK * step else float(step)
