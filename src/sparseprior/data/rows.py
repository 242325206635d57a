"""What a user passes as values, groups and counts, checked and counted."""

from __future__ import annotations

import re
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparseprior.core import limits
from sparseprior.core.errors import InputError
from sparseprior.core.types import Array, Kind
from sparseprior.data import frames, labels
from sparseprior.data.frames import Coded, Column
from sparseprior.data.tally import Tally

_SMALLEST, _LARGEST = 1e-100, 1e100  # so that ratios and squares stay finite
_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*")


class MissingRowsWarning(UserWarning):
    """Rows with a missing value or group were left out."""


@dataclass(frozen=True, eq=False)
class Rows:
    """A table reduced to a tally, with the names needed to speak of it."""

    tally: Tally
    groups: Array | None  # sorted labels; None for the rows of one unnamed group
    left_out: int = 0
    value_names: tuple[str, ...] = ()
    group_names: tuple[str, ...] = ()
    backend: str = frames.DEFAULT_BACKEND

    def label_columns(self, taken: set[str]) -> dict[str, Array]:
        """The groups as the first columns of a table: `group`, or the names of several columns."""
        if self.groups is None:
            return {}
        if (
            len(self.groups)
            and isinstance(self.groups[0], tuple)
            and len({len(one) if isinstance(one, tuple) else 0 for one in self.groups}) == 1
        ):
            parts = [labels.as_array(list(part)) for part in zip(*self.groups, strict=True)]
            names = self.group_names
            if len(names) != len(parts) or taken & set(names):
                stems = names if len(names) == len(parts) else range(len(parts))
                names = tuple(f"group_{stem}" for stem in stems)
            return dict(zip(names, parts, strict=True))
        return {"group": self.groups}

    def warn_if_incomplete(self) -> None:
        if self.left_out:
            message = f"Left out {self.left_out:,} rows with a missing value or group."
            warnings.warn(message, MissingRowsWarning, stacklevel=3)


def gather(
    values: Any, groups: Any = None, *, data: Any = None, counts: Any = None, kind: Kind | None
) -> Rows:
    """Count arrays, or columns of `data`. With no `kind`, the type of the values decides.

    A group whose values are all missing is kept, with no rows.
    """
    value_columns, value_names = _resolve(values, data)
    group_columns, group_names = ([], ()) if groups is None else _resolve(groups, data)
    count_columns = [] if counts is None else _resolve(counts, data)[0]
    _check_lengths(values=value_columns, groups=group_columns, counts=count_columns)

    levels, entries, present = _entries(value_columns, value_names, kind)
    distinct, group = _group_codes(group_columns) if group_columns else (None, None)
    present = present if group is None else present & (group >= 0)
    group = np.zeros(len(entries), np.int64) if group is None else group
    weights = _weights(count_columns[0]) if count_columns else None
    left_out = int(len(present) - present.sum() if weights is None else weights[~present].sum())
    kept = present if weights is None else present & (weights > 0)
    if not kept.all():
        group, entries = group[kept], entries[kept]
        weights = None if weights is None else weights[kept]
    if levels is not None:
        levels, entries = labels.drop_unused(levels, entries)
        limits.refuse_past(limits.CATEGORIES, len(levels), "categories")
    tally = Tally.of(group, entries, weights, 1 if distinct is None else len(distinct), levels)
    backend = frames.backend_of(values if data is None else data)
    return Rows(tally, distinct, left_out, value_names, group_names, backend)


def _resolve(argument: Any, data: Any) -> tuple[list[Column], tuple[str, ...]]:
    if data is None:
        if isinstance(argument, str):
            raise InputError(f"{argument!r} looks like a column name; pass its table as data=.")
        return frames.columns_of(argument)
    names = [argument] if isinstance(argument, str | int) else argument
    if isinstance(names, list | tuple) and names and all(isinstance(n, str | int) for n in names):
        return frames.named_columns(data, names), tuple(map(str, names))
    return frames.columns_of(argument)


def _check_lengths(**arguments: list[Column]) -> None:
    lengths = {}
    for name, columns in arguments.items():
        for column in columns:
            shape = (column.codes if isinstance(column, Coded) else column).shape
            if not 1 <= len(shape) <= (1 if name == "counts" else 2):
                raise InputError(f"{name} must hold one entry per row, but has shape {shape}.")
            lengths[name] = shape[0]
    if len(set(lengths.values())) > 1:
        sizes = ", ".join(f"{name} has {length:,}" for name, length in lengths.items())
        raise InputError(f"The lengths are unequal: {sizes}.")


def _entries(
    columns: list[Column], names: tuple[str, ...], kind: Kind | None
) -> tuple[Array | None, Array, Array]:
    """The levels (for categories), each row's value or level, and which rows have one."""
    first = columns[0]
    if len(columns) == 1 and not isinstance(first, Coded) and first.shape[1:] == (1,):
        first = first[:, 0]
    wide = len(columns) > 1 or (not isinstance(first, Coded) and first.ndim > 1)
    where = [f"column {name!r}" for name in names] or ["values"] * len(columns)
    if not wide and (kind == "categorical" or (kind is None and _holds_labels(first))):
        levels, codes = _coded(first)
        if kind is None:
            _refuse_spoiled_numbers(levels, where[0])
        return levels, codes, codes >= 0
    if not wide:
        numbers = _numbers(first, where[0])
        return None, numbers, numbers == numbers
    if kind not in (None, "vector"):
        raise InputError(f"{kind.capitalize()} data has one column, but several were given.")
    numbers = np.column_stack([_numbers(*pair) for pair in zip(columns, where, strict=True)])
    limits.refuse_past(limits.COLUMNS, numbers.shape[1], "columns")
    if not numbers.shape[1]:
        raise InputError("values has no columns.")
    return None, numbers, np.asarray(~np.isnan(numbers).any(axis=1))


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
    measured = len(numeric) > 20 or any("." in word for word in numeric)
    if measured and len(words) / 2 < len(numeric) < len(words):
        stray = next(word for word in words if not _NUMBER.fullmatch(word))
        raise InputError(
            f"There is text in {where}, among numbers: {stray!r}. "
            'Mend it, or pass kind="categorical" if these are labels.'
        )


def _coded(column: Column) -> Coded:
    return column if isinstance(column, Coded) else Coded(*labels.encode(column))


def _numbers(column: Column, where: str) -> Array:
    if isinstance(column, Coded):
        return np.append(_numbers(column.distinct, where), np.nan)[column.codes]
    if column.dtype.kind in "cMmV":
        raise InputError(f"Real numbers are needed in {where}, not {column.dtype}.")
    if column.dtype.kind in "OUST":
        entries = [_number(entry, where) for entry in column.ravel().tolist()]
        column = np.array(entries, np.float64).reshape(column.shape)
    numbers = column.astype(np.float64, copy=False)
    sizes = np.abs(numbers)
    beyond = sizes > _LARGEST
    if beyond.any():
        row, value = beyond.nonzero()[0][0], numbers[beyond][0]
        cause = "an infinite value" if np.isinf(value) else f"a value past {_LARGEST:g} in size"
        raise InputError(f"There is {cause} in {where}, at row {row}: {value}.")
    return np.where(sizes < _SMALLEST, 0.0, numbers)


def _number(entry: Any, where: str) -> float:
    try:
        return np.nan if labels.is_missing(entry) else float(entry)
    except (TypeError, ValueError):
        raise InputError(f"There is text in {where}, where numbers belong: {entry!r}.") from None


def _group_codes(columns: list[Column]) -> Coded:
    """Several columns give tuples as labels."""
    first = columns[0]
    if not isinstance(first, Coded) and first.ndim == 2:
        columns = list(first.T)
    parts = [_coded(column) for column in columns]
    if len(parts) == 1:
        return parts[0]
    present = np.all([part.codes >= 0 for part in parts], axis=0)
    joint = np.zeros(present.sum(), np.int64)
    for part in parts:
        combinations, joint = labels.encode(joint * len(part.distinct) + part.codes[present])
    example = np.empty(len(combinations), np.int64)
    example[joint] = present.nonzero()[0]
    tuples = zip(*(labels.plain(part.distinct[part.codes[example]]) for part in parts), strict=True)
    codes = np.full(len(present), -1)
    codes[present] = joint
    return Coded(labels.as_array(list(tuples)), codes)


def _weights(column: Column) -> Array:
    weights = _numbers(column, "counts")
    whole = (weights >= 0) & (weights == np.floor(weights))
    if not whole.all():
        row = (~whole).argmax()
        raise InputError(f"counts must be whole and not negative; row {row} has {weights[row]}.")
    if weights.sum() > 2**53:
        raise InputError(f"counts add up to {weights.sum():g}, more than can be counted exactly.")
    return weights
