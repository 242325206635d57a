"""Columns of values, as numbers or as categories."""

import re
from datetime import date, time, timedelta
from typing import Any

import numpy as np

from sparseprior.core import limits
from sparseprior.core.arrays import seconds
from sparseprior.core.errors import InputError
from sparseprior.core.types import Array, Kind
from sparseprior.data import labels
from sparseprior.data.frames import Coded, Column, Given

_SMALLEST, _LARGEST = 1e-100, 1e100  # so that ratios and squares stay finite
_MANY, _FEW_UNITS, _MOST_JUDGED = 20, 5, 2_000
_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*")
_AMOUNT = re.compile(r"([^\w#]{0,4}|[A-Z]{3} )\d+((?:[.,' ]\d+)*)\s*([^\d-].{0,23})?")
_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_TIME = re.compile(
    r"\d{4}[-/]\d\d?[-/]\d|\d\d?([-/.])\d\d?\1\d\d(\d\d)?\b|(-?\d+ days?,? \+?)?\d+:\d\d"
    rf"|(\w+, )?(\d\d?[ -])?({_MONTH})[a-z]*[ .,-]+\d"
    r"|-?P(\d+D|T)T?[\d.HMS]*$|\d+ ?[dhms][a-z]* ?\d+ ?[hms]",
    re.IGNORECASE,
)
_IF_LABELS = 'or pass kind="categorical" if these are labels.'


def entries(given: Given, kind: Kind | None) -> tuple[Array | None, Array, Array]:
    """The levels (for categories), each row's value or level, and which rows have one."""
    columns, first = given.columns, given.columns[0]
    if len(columns) == 1 and not isinstance(first, Coded) and first.shape[1:] == (1,):
        first = first[:, 0]
    wide = len(columns) > 1 or (not isinstance(first, Coded) and first.ndim > 1)
    where = [f"column {name!r}" for name in given.names] or ["values"] * len(columns)
    if not wide and (kind == "categorical" or (kind is None and _holds_labels(first))):
        levels, codes = coded(first)
        if kind is None:
            _refuse_spoiled_numbers(levels, where[0])
        if kind is None and not {"Categorical", "Enum"} & {own[0] for own in given.types if own}:
            _refuse_measurements(levels, len(codes), where[0])
        return levels, codes, codes >= 0
    if not wide:
        found = numbers(first, where[0])
        return None, found, found == found
    if kind not in (None, "vector"):
        raise InputError(f"{kind.capitalize()} data has one column, but several were given.")
    found = np.column_stack([numbers(*pair) for pair in zip(columns, where, strict=True)])
    limits.refuse_past(limits.COLUMNS, found.shape[1], "columns")
    if not found.shape[1]:
        raise InputError("values has no columns.")
    return None, found, np.asarray(~np.isnan(found).any(axis=1))


def coded(column: Column) -> Coded:
    return column if isinstance(column, Coded) else Coded(*labels.encode(column))


def numbers(column: Column, where: str) -> Array:
    """Float64, with NaN for a missing entry. Durations are in seconds."""
    if isinstance(column, Coded):
        return np.append(numbers(column.distinct, where), np.nan)[column.codes]
    if column.dtype.kind == "M":
        raise _dates(where)
    if column.dtype.kind in "cV":
        raise InputError(f"Real numbers are needed in {where}, not {column.dtype}.")
    if column.dtype.kind in "OUST":
        each = [_number(entry, where) for entry in column.ravel().tolist()]
        column = np.array(each, np.float64).reshape(column.shape)
    found = seconds(column) if column.dtype.kind == "m" else column.astype(np.float64, copy=False)
    sizes = np.abs(found)
    beyond = sizes > _LARGEST
    if beyond.any():
        row, value = beyond.nonzero()[0][0], found[beyond][0]
        cause = "an infinite value" if np.isinf(value) else f"a value past {_LARGEST:g} in size"
        raise InputError(f"There is {cause} in {where}, at row {row}: {value}.")
    return np.where(sizes < _SMALLEST, 0.0, found)


def measurement_among(texts: list[str], rows: int) -> str | None:
    """One of a column's distinct texts, if they are amounts, dates or durations and not labels.

    A few such texts, each met often, are labels: doses, say. So are plain digits, like postcodes.
    """
    if len(texts) <= min(_MANY, rows / 2):
        return None
    texts = [text.strip() for text in texts[:: len(texts) // _MOST_JUDGED + 1]]
    times = [text for text in texts if _TIME.match(text)]
    amounts = [found for found in map(_AMOUNT.fullmatch, texts) if found and any(found.groups())]
    if len({found[3] for found in amounts}) > _FEW_UNITS:
        amounts = []
    measured = max(times, [found[0] for found in amounts], key=len)
    return measured[0] if 2 * len(measured) > len(texts) > _FEW_UNITS else None


def _holds_labels(column: Column) -> bool:
    if isinstance(column, Coded) or column.dtype.kind in "USTb":
        return True
    if column.dtype != object:
        return False
    present = (entry for entry in column if not labels.is_missing(entry))
    return all(isinstance(entry, str | bool | np.bool_) for entry in present)


def _refuse_spoiled_numbers(levels: Array, where: str) -> None:
    """One stray word turns a column of measurements into text; that is not a set of categories."""
    words = [level for level in levels.tolist() if isinstance(level, str)]
    numeric = [word for word in words if _NUMBER.fullmatch(word)]
    measured = len(numeric) > _MANY or any("." in word for word in numeric)
    if measured and len(words) / 2 < len(numeric) < len(words):
        stray = next(word for word in words if not _NUMBER.fullmatch(word))
        raise InputError(
            f"There is text in {where}, among numbers: {stray!r}. Mend it, {_IF_LABELS}"
        )


def _refuse_measurements(levels: Array, rows: int, where: str) -> None:
    if len(levels) and _is_date(levels[0]):
        raise _dates(where)
    words = [level for level in levels.tolist() if isinstance(level, str)]
    if example := measurement_among(words, rows):
        raise InputError(
            f"There are measurements written as text in {where}, such as {example!r}. "
            f"Convert them to numbers or durations, {_IF_LABELS}"
        )


def _number(entry: Any, where: str) -> float:
    if type(entry) in (float, int):
        return float(entry)
    if labels.is_missing(entry):
        return np.nan
    if isinstance(entry, timedelta | np.timedelta64):
        return float(seconds(np.array(entry)))
    if _is_date(entry):
        raise _dates(where)
    try:
        return float(entry)
    except ValueError:
        raise InputError(f"There is text in {where}, where numbers belong: {entry!r}.") from None
    except TypeError as error:
        raise InputError(f"Real numbers are needed in {where}: {error}.") from None


def _is_date(entry: object) -> bool:
    return isinstance(entry, date | time | np.datetime64) or type(entry).__name__ == "Period"


def _dates(where: str) -> InputError:
    return InputError(
        f"There are dates or times in {where}. Subtract a start to make durations, {_IF_LABELS}"
    )
