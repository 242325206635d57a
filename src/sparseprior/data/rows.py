"""What a user passes as values, groups and counts, checked and counted."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sparseprior.core import limits
from sparseprior.core.errors import InputError
from sparseprior.core.types import Array, Kind
from sparseprior.data import frames, labels
from sparseprior.data.features import VALUE, Feature, hashes, values_only, with_keys
from sparseprior.data.features import read as read_features
from sparseprior.data.frames import Coded, Column, Given
from sparseprior.data.label_types import LabelType
from sparseprior.data.missing_codes import plain_code
from sparseprior.data.tally import Tally
from sparseprior.data.values import coded, entries, numbers

_LEAST_SUMMED = 10


class MissingRowsWarning(UserWarning):
    """Rows with a missing value or group were left out."""


@dataclass(frozen=True, eq=False)
class Rows:
    """A table reduced to a tally, with the names needed to speak of it."""

    tally: Tally
    groups: Array | None  # distinct labels; None for the rows of one unnamed group
    left_out: int = 0
    value_names: tuple[str, ...] = ()
    group_names: tuple[str, ...] = ()
    backend: str = frames.DEFAULT_BACKEND
    group_types: tuple[LabelType, ...] = ()
    features: tuple[Feature, ...] = ()  # if there are any, the tally holds them beside the values

    @property
    def plain(self) -> Rows:
        """Without the features."""
        return replace(self, tally=values_only(self.tally), features=()) if self.features else self

    def take(self, index: Array) -> Rows:
        """The groups at these positions, in this order."""
        groups = None if self.groups is None else self.groups[index]
        return replace(self, tally=self.tally.take(index), groups=groups)

    def table(self, columns: Mapping[str, Array]) -> Any:
        """The groups' labels, then these columns, in the library that the rows came in."""
        named = self.label_columns(taken=set(columns))
        types = dict(zip(named, self.group_types, strict=False))
        return frames.build({**named, **columns}, self.backend, types)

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

    def warn(self) -> None:
        """Of rows that were left out, and of those that probably should have been."""
        plain = self.plain
        if code := plain_code(plain.tally):
            message = f"{code.describe(self.value_names)}. If it is one, replace it with NaN."
            warnings.warn(message, stacklevel=3)
        for label in plain._totals():
            message = f"The one row of {label!r} adds up all others. If it is a total, drop it."
            warnings.warn(message, stacklevel=3)
        if self.left_out:
            message = f"Left out {self.left_out:,} rows with a missing value or group."
            warnings.warn(message, MissingRowsWarning, stacklevel=3)

    def _totals(self) -> list[object]:
        tally = self.tally
        if self.groups is None or tally.levels is not None or len(tally.values) < _LEAST_SUMMED:
            return []
        lone = np.flatnonzero(tally.rows == 1)
        values = tally.values.reshape(len(tally.values), -1)
        own, total = values[tally.offsets[lone]], tally.counts @ values
        matches = np.isclose(2 * own, total, rtol=1e-6, atol=0).all(axis=1) & own.any(axis=1)
        plain = np.count_nonzero(values[:, 0]) >= _LEAST_SUMMED and matches.sum() == 1
        return labels.plain(self.groups[lone[matches]]) if plain else []


def gather(
    values: Any,
    groups: Any = None,
    *,
    data: Any = None,
    counts: Any = None,
    kind: Kind | None,
    value_names: tuple[str, ...] = (),
    group_names: tuple[str, ...] = (),
    features: Sequence[str | Feature] = (),
) -> Rows:
    """Count arrays, or columns of `data`. With no `kind`, the type of the values decides.

    Named columns are put in the order of `value_names` and `group_names`. A group whose values are
    all missing is kept, with no rows.
    """
    given = {
        "values": _resolve(values, data, kind == "categorical").ordered_as(value_names),
        "groups": _resolve(groups, data, True).ordered_as(group_names),
        "counts": _resolve(counts, data, False),
    }
    _check_lengths(given)
    frames.shared_index(given)
    of_values, of_groups, of_counts = given.values()
    if not of_values.columns:
        raise InputError("values has no columns.")

    levels, found, present = entries(of_values, kind)
    distinct, group = _group_codes(of_groups.columns) if of_groups.columns else (None, None)
    present = present if group is None else present & (group >= 0)
    group = np.zeros(len(found), np.int64) if group is None else group
    known: tuple[Feature, ...] = ()
    if (
        features := [features]
        if isinstance(features, str)
        else list(() if features is None else features)
    ):
        _refuse_as_features(features, of_values, found)
        known, x = read_features(data, features, as_labels=of_groups.names)
        _check_lengths({"values": of_values, "the features": Given([x])})
        found = with_keys(
            np.zeros(len(x)) if distinct is None else np.append(hashes(distinct), 0)[group],
            found,
            x,
        )
    weights = _weights(of_counts.columns[0]) if of_counts.columns else None
    left_out = int(len(present) - present.sum() if weights is None else weights[~present].sum())
    kept = present if weights is None else present & (weights > 0)
    if not kept.all():
        group, found = group[kept], found[kept]
        weights = None if weights is None else weights[kept]
    if levels is not None:
        found = found.astype(float)
        codes = found[:, VALUE] if features else found
        levels, codes[:] = labels.drop_unused(levels, codes.astype(np.int64))
        limits.refuse_past(limits.CATEGORIES, len(levels), "categories")
    tally = Tally.of(group, found, weights, 1 if distinct is None else len(distinct), levels)
    backend = frames.backend_of(values if data is None else data)
    names = of_values.names, of_groups.names
    return Rows(tally, distinct, left_out, *names, backend, of_groups.types, known)


def group_labels(groups: Any, data: Any, names: tuple[str, ...]) -> Coded:
    """The labels of a table's rows; by default, in the columns with these names or in "group"."""
    given = _resolve(list(names) or "group" if groups is None else groups, data, True)
    return _group_codes(given.ordered_as(names).columns)


def _refuse_as_features(features: Sequence[str | Feature], values: Given, found: Array) -> None:
    names = [getattr(one, "name", one) for one in features]
    if found.ndim > 1:
        raise InputError("Features serve one column of values, and these are vectors.")
    for name in names:
        if name in values.names:
            raise InputError(f"{name!r} is the value itself, so it cannot be a feature.")
        if names.count(name) > 1:
            raise InputError(f"The feature {name!r} is named twice.")


def _resolve(argument: Any, data: Any, as_labels: bool) -> Given:
    if argument is None:
        return Given([])
    if data is None and isinstance(argument, str):
        raise InputError(f"{argument!r} looks like a column name; pass its table as data=.")
    names = [argument] if isinstance(argument, str | int) else argument
    listed = data is not None and isinstance(names, list | tuple) and len(names)
    if listed and all(isinstance(name, str | int) for name in names):
        return frames.named_columns(data, names, as_labels=as_labels)
    return frames.columns_of(argument, as_labels=as_labels)


def _check_lengths(arguments: Mapping[str, Given]) -> None:
    lengths = {}
    for name, given in arguments.items():
        for column in given.columns:
            shape = (column.codes if isinstance(column, Coded) else column).shape
            if not 1 <= len(shape) <= (1 if name == "counts" else 2):
                raise InputError(f"{name} must hold one entry per row, but has shape {shape}.")
            lengths[name] = shape[0]
    if len(set(lengths.values())) > 1:
        sizes = ", ".join(f"{name} has {length:,}" for name, length in lengths.items())
        raise InputError(f"The lengths are unequal: {sizes}.")


def _group_codes(columns: list[Column]) -> Coded:
    """Several columns give tuples as labels."""
    first = columns[0]
    if not isinstance(first, Coded) and first.ndim == 2:
        columns = list(first.T)
    parts = [coded(column) for column in columns]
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
    weights = numbers(column, "counts")
    whole = (weights >= 0) & (weights == np.floor(weights))
    if not whole.all():
        row = (~whole).argmax()
        raise InputError(f"counts must be whole and not negative; row {row} has {weights[row]}.")
    if weights.sum() > 2**53:
        raise InputError(f"counts add up to {weights.sum():g}, more than can be counted exactly.")
    return weights
