"""A table's other columns, as numbers that are counted along with the values.

A category is a hash of its label, so batches need no shared list of levels.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from hashlib import blake2b
from numbers import Number
from typing import Any, Literal
from uuid import UUID

import numpy as np

from sparseprior.core.errors import InputError
from sparseprior.core.types import Array
from sparseprior.data import frames, identity, labels, values
from sparseprior.data.frames import Coded, Column

MISSING = -1e300

Reading = Literal["itself", "weekday", "day of the year", "hour"]
FeatureKind = Literal["numbers", "dates", "categories", "nothing"]


@dataclass(frozen=True, eq=False)
class Feature:
    name: str
    kind: FeatureKind
    levels: Array  # of categories, sorted

    def joined(self, other: Feature) -> Feature:
        """Of two batches of one column."""
        if self.kind == "nothing":
            return other
        self.check(other)
        return replace(self, levels=labels.unite(self.levels, other.levels)[0])

    def with_levels(self, wanted: Array) -> Feature:
        """Those with these hashes, so no identifier's are kept; or else a blank, for its type."""
        kept = np.isin(hashes(self.levels), wanted)
        if kept.any() or not len(self.levels):
            return replace(self, levels=self.levels[kept])
        (first,) = labels.plain(self.levels[:1])
        return replace(self, levels=labels.as_array([_blank(first)]))

    def check(self, later: Feature) -> None:
        held = [" or ".join(sorted(one._holds)) for one in (self, later)]
        if "nothing" not in held and not self._holds & later._holds:
            raise InputError(
                f"The feature {self.name!r} has changed its type, from {held[0]} to {held[1]}."
            )

    @property
    def _holds(self) -> set[str]:
        if self.kind != "categories" or not len(self.levels):
            return {"nothing" if self.kind == "categories" else self.kind}
        return {f"labels ({one})" for one in identity.families(labels.plain(self.levels))}


def read(
    data: Any, wanted: Sequence[str | Feature], as_labels: Sequence[str] = ()
) -> tuple[tuple[Feature, ...], Array]:
    """The features of `data`, and their (rows, features) numbers. Known ones keep their type."""
    if data is None:
        listed = ", ".join(repr(getattr(one, "name", one)) for one in wanted)
        raise InputError(f"The features ({listed}) are columns of a table; pass it as data=.")
    found, columns = [], []
    for one in wanted:
        name = one.name if isinstance(one, Feature) else one
        labelled = one.kind == "categories" if isinstance(one, Feature) else name in as_labels
        try:
            (column,) = frames.named_columns(data, [name], as_labels=labelled).columns
        except InputError as error:
            raise InputError(f"The feature {name!r} is missing. {error}") from None
        feature, numbers = _encoded(name, column, labelled)
        if isinstance(one, Feature):
            one.check(feature)
        found.append(feature)
        columns.append(np.where(np.isnan(numbers), MISSING, numbers + 0.0))
    if len(set(map(len, columns))) > 1:
        raise InputError("The features have unequal lengths.")
    return tuple(found), np.column_stack(columns)


def _blank(label: object) -> object:
    """One of the same type that says nothing of the table."""
    if isinstance(label, UUID):
        return UUID(int=0)
    return type(label)() if isinstance(label, str | bytes | Number) else label


def reading_of(x: Array, reading: Reading) -> Array:
    """Dates are in days since 1970, which began on a Thursday."""
    if reading == "itself":
        return x
    cycle = {"weekday": (np.floor(x) + 3) % 7, "day of the year": x % 365.2425, "hour": x % 1 * 24}
    return np.where(x == MISSING, MISSING, cycle[reading])


def hashes(some: Array) -> Array:
    """A whole number below 2 ** 52 for each label. Saved posteriors hold these."""
    texts = map(_canonical, identity.keys(labels.plain(some)))
    digests = b"".join(
        blake2b(text.encode(errors="replace"), digest_size=8).digest() for text in texts
    )
    return np.asarray(np.frombuffer(digests, "<u8") >> np.uint64(12), np.float64)


def _canonical(key: Any) -> str:
    if isinstance(key, tuple):
        return "\0".join(map(_canonical, key))
    return str(int(key)) if isinstance(key, Number) and not key % 1 else str(key)  # type: ignore[operator, call-overload]


def _encoded(name: str, column: Column, labelled: bool) -> tuple[Feature, Array]:
    nothing = np.zeros(0)
    if not isinstance(column, Coded) and column.ndim != 1:
        raise InputError(f"The feature {name!r} must be one column.")
    if not isinstance(column, Coded) and not labelled and column.dtype.kind in "fiumM":
        kind: FeatureKind = "dates" if column.dtype.kind == "M" else "numbers"
        numbers = _days(column) if kind == "dates" else values.numbers(column, f"feature {name!r}")
        return Feature(name, "nothing" if np.isnan(numbers).all() else kind, nothing), numbers
    levels, codes = values.coded(column)
    listed = labels.plain(levels)
    if not labelled and listed and all(isinstance(one, date) for one in listed):
        local = [one.replace(tzinfo=None) if isinstance(one, datetime) else one for one in listed]
        feature, numbers = Feature(name, "dates", nothing), _days(np.array(local, "M8[us]"))
    elif not labelled and listed and all(isinstance(one, time) for one in listed):
        hours = [datetime.combine(date.min, one, None) - datetime.min for one in listed]  # type: ignore[arg-type]
        feature, numbers = Feature(name, "numbers", nothing), np.array(hours) / timedelta(hours=1)
    elif not labelled and not isinstance(column, Coded) and _are_quantities(listed):
        feature, numbers = Feature(name, "numbers", nothing), values.numbers(levels, repr(name))
    else:
        feature, numbers = (
            Feature(name, "categories" if listed else "nothing", levels),
            hashes(levels),
        )
    return feature, np.append(numbers.astype(float), np.nan)[codes]


def _are_quantities(listed: list[object]) -> bool:
    return bool(listed) and identity.families(listed) <= {"a number", "a duration"}


def _days(times: Array) -> Array:
    """Since 1970, by the local clock."""
    return np.asarray((times.astype("M8[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D"))
