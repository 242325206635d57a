"""When a number counts as a value that rounding to a step could have recorded."""

import numpy as np

from sparseprior.core.types import Array

# A value that was stored in single precision is off its step by this share of its size.
ROUNDING_SLACK = 1.2e-7
MOST_SLACK = 0.01  # of a step


def is_on_step(values: Array, step: Array | float, origin: Array | float) -> Array:
    position = (values - origin) / step
    slack = np.minimum((np.abs(values) + abs(origin)) * (ROUNDING_SLACK / step), MOST_SLACK)
    on: Array = np.abs(position - np.rint(position)) <= slack
    return on


def multiples(counts: Array, step: Array) -> Array:
    """Dividing by 10 gives 0.3 where multiplying by 0.1 gives 0.30000000000000004."""
    step = np.where(step > 0, step, 1)
    is_decimal = 1 / (per_unit := np.rint(1 / step).clip(min=1)) == step
    return np.asarray(counts * np.where(is_decimal, 1, step) / np.where(is_decimal, per_unit, 1))
