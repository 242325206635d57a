"""Checks of the arrays that a user passes."""

import numpy as np
from numpy.typing import ArrayLike

from sparseprior.core.errors import InputError
from sparseprior.core.types import Array


def finite_array(values: ArrayLike, what: str, dimensions: tuple[int, ...]) -> Array:
    try:
        array = np.asarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be an array of numbers: {error}") from None
    if array.ndim not in dimensions or not array.size:
        wanted = " or ".join(map(str, dimensions))
        raise InputError(f"{what} must fill an array with {wanted} axes, not shape {array.shape}.")
    if not np.isfinite(array).all():
        raise InputError(f"{what} must be finite, but hold {array[~np.isfinite(array)][0]}.")
    return array


def seconds(durations: Array) -> Array:
    """An array of NumPy's durations, or of Python's, in seconds."""
    exact = durations if durations.dtype.kind == "m" else durations.astype("m8[us]")
    try:
        return np.asarray(exact / np.timedelta64(1, "s"))
    except TypeError:
        raise InputError("Durations in months or years have no fixed length.") from None


def shares(weights: ArrayLike | None, size: int) -> Array:
    """Weights that add up to 1; equal ones for None."""
    if weights is None:
        return np.full(size, 1 / size)
    given = finite_array(weights, "Weights", dimensions=(1,))
    if len(given) != size:
        raise InputError(f"There are {len(given):,} weights for {size:,} items.")
    if given.min() < 0 or not given.any():
        raise InputError("Weights cannot be negative, or all zero.")
    normalised: Array = given / given.sum()
    return normalised


def with_fixed_signs(vectors: Array) -> Array:
    """Eigenvectors, in columns, whose signs do not hang on the library or on rounding."""
    return np.asarray(vectors * np.sign(np.cos(np.arange(len(vectors))) @ vectors))
