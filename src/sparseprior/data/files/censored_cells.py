"""Censoring as files have it: a column of yes and no, or a sign before the value, as in <0.5."""

import polars as pl

from sparseprior.data.files.cells import BadCellError
from sparseprior.data.files.numbers import without_missing

_SIGN = r"^([<>]=?|[≤≥])\s*"
_FLAGS = {
    **dict.fromkeys(["true", "t", "yes", "y", "1", "+1", "censored"], 1),
    **dict.fromkeys(["false", "f", "no", "n", "0"], 0),
    "-1": -1,
}


def flags(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_numeric():
        return cells
    text = without_missing(cells.cast(pl.String)).str.to_lowercase().str.replace("[.,]0+$", "")
    found = text.replace_strict(_FLAGS, default=None, return_dtype=pl.Int8)
    if (bad := found.is_null() & text.is_not_null()).any():
        raise BadCellError(cells, bad, "does not say if the row is censored: yes or no, 1 or 0.")
    return found


def signs(cells: pl.Series) -> pl.Series:
    return cells.str.extract(_SIGN)


def limits(values: pl.Series, signs: pl.Series) -> tuple[pl.Series, pl.Series]:
    """What the truth lies strictly beyond, and the side: -1, 1, or null with no sign."""
    sides = signs.str.contains("[>≥]").cast(pl.Int8) * 2 - 1
    if values.dtype.is_integer():  # 10 or more is more than 9
        values = values - (sides * signs.str.contains("[=≤≥]").cast(pl.Int8)).fill_null(0)
    return values, sides


def unsigned(cells: pl.Series) -> pl.Series:
    """A sign before anything but a number stays, to be refused with its cell."""
    return cells.str.replace(_SIGN + r"([^\p{L}0-9<>=]{0,3}[0-9])", "$2")
