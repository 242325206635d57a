"""Checks of single numbers that a user passes."""

import math
from numbers import Real

import numpy as np

from sparseprior.core.errors import InputError
from sparseprior.core.types import Seed


def number(
    name: str, value: float, low: float = 0, high: float = math.inf, *, strict: bool = False
) -> float:
    """`value` if it is finite and between `low` and `high`; with `strict`, equal to neither."""
    inside = isinstance(value, Real) and math.isfinite(value) and low <= value <= high
    if not inside or (strict and value in (low, high)):
        floor, ceiling = ("above", "below") if strict else ("at least", "at most")
        limit = f" and {ceiling} {high:g}" if high < math.inf else ""
        raise InputError(f"{name} must be a number, {floor} {low:g}{limit}, not {value!r}.")
    return float(value)


def whole(name: str, value: float, low: int = 0, high: float = math.inf) -> int:
    """`value` as an int, if it is a whole number from `low` to `high`."""
    if not number(name, value, low, high).is_integer():
        raise InputError(f"{name} must be a whole number, not {value!r}.")
    return int(value)


def as_integer(rng: Seed) -> int:
    """A seed from which each block of work can start its own stream, on any thread."""
    return int(np.random.default_rng(rng).integers(2**63))
