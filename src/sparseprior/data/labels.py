"""Labels of groups and categories: sorted, distinct, and referred to by position."""

from datetime import datetime, timedelta
from functools import cached_property, reduce
from typing import Any

import numpy as np

from sparseprior.core.errors import InputError
from sparseprior.core.types import Array
from sparseprior.data import identity

_NUMBERS = (int, float, np.integer, np.floating, np.bool_)


def encode(labels: Array) -> tuple[Array, Array]:
    """The sorted distinct labels and each row's position among them, or -1 where it is missing."""
    kind = labels.dtype.kind
    if kind in "OT":
        return _encode_objects(labels.tolist())
    if kind in "iu" and len(labels) and int(labels.max()) - int(labels.min()) <= 4 * len(labels):
        return _encode_dense_integers(labels)
    if kind in "US" and len(labels):
        return _encode_text(labels)
    distinct, codes = np.unique(labels, return_inverse=True)
    return _without(distinct, codes, distinct != distinct)


def _encode_dense_integers(labels: Array) -> tuple[Array, Array]:
    wide = labels if labels.itemsize == 8 else labels.astype(np.int64)
    least = wide.min()
    shifted = (wide - least).astype(np.int64, copy=False)
    present = np.bincount(shifted) > 0
    distinct = np.flatnonzero(present).astype(wide.dtype) + least
    return distinct, (np.cumsum(present) - 1)[shifted]


def _encode_text(labels: Array) -> tuple[Array, Array]:
    """Runs of one label, which are common, are looked up once."""
    starts = np.flatnonzero(np.concatenate([[True], labels[1:] != labels[:-1]]))
    distinct, codes = _encode_objects(labels[starts].tolist())
    return distinct, np.repeat(codes, np.diff(starts, append=len(labels)))


def _encode_objects(labels: list[object]) -> tuple[Array, Array]:
    keys = identity.keys(labels)
    try:
        named = dict(zip(keys, labels, strict=True))
    except TypeError as error:
        raise InputError(f"A label must be text, a number, a date or a tuple: {error}.") from None
    present = _in_order([key for key in named if not is_missing(key)])
    distinct = list(map(named.__getitem__, present))
    if len(identity.families(distinct)) > 1:
        identity.refuse_twins(distinct)
    position = dict.fromkeys(named, -1)
    position.update(zip(present, range(len(present)), strict=True))
    return as_array(distinct), np.fromiter(map(position.__getitem__, keys), np.int64, len(keys))


def _in_order(labels: list[object]) -> list[object]:
    try:
        return sorted(labels)  # type: ignore[type-var]
    except TypeError:
        return sorted(labels, key=repr)


def is_missing(value: object) -> bool:
    """True for None, NaN, NaT and pandas' NA."""
    try:
        return value is None or bool(value != value)
    except TypeError:
        return True


def as_array(labels: list[Any]) -> Array:
    """Numbers become a plain array if that changes none of them; all else stays as objects."""
    types = set(map(type, labels))
    booleans = {issubclass(kind, bool | np.bool_) for kind in types}
    if len(booleans) == 1 and all(issubclass(kind, _NUMBERS) for kind in types):
        array = np.array(labels)
        integers = [kind for kind in types if issubclass(kind, int | np.integer)]
        if array.dtype.kind != "f" or not integers or not (abs(array) >= 2**53).any():
            return array
        if len(integers) == len(types) and array.min() >= 0:
            return np.array(labels, np.uint64)
    for scalar in types & {np.datetime64, np.timedelta64}:
        if types <= {scalar, datetime, timedelta} and len(identity.families(labels)) == 1:
            return np.array(list(map(scalar, labels)))
    return np.fromiter(labels, object, len(labels))


def _without(distinct: Array, codes: Array, unwanted: Array) -> tuple[Array, Array]:
    if not unwanted.any():
        return distinct, codes
    position = np.where(unwanted, -1, np.cumsum(~unwanted) - 1)
    return distinct[~unwanted], position[codes]


def drop_unused(distinct: Array, codes: Array) -> tuple[Array, Array]:
    return _without(distinct, codes, np.bincount(codes, minlength=len(distinct)) == 0)


def unite(first: Array, second: Array) -> tuple[Array, Array, Array]:
    """The labels of both, and where those of the first and of the second stand among them."""
    if are_same(first, second):
        return first, np.arange(len(first)), np.arange(len(first))
    if not len(first) or not len(second):
        return second if len(second) else first, np.arange(len(first)), np.arange(len(second))
    distinct, codes = encode(chain(first, second))
    return distinct, codes[: len(first)], codes[len(first) :]


def are_same(first: Array, second: Array) -> bool:
    if first.dtype != second.dtype or first.shape != second.shape:
        return False
    if first.dtype != object:
        return np.array_equal(first, second)
    return identity.keys(first.tolist()) == identity.keys(second.tolist())


def union(label_sets: list[Array]) -> Array:
    """The labels of all the sets, each of which is sorted and distinct."""
    return reduce(lambda first, second: unite(first, second)[0], label_sets)


def chain(*parts: Array) -> Array:
    """Lists of labels, one after another, with none changed in type."""
    filled = [part for part in parts if len(part)] or parts[:1]
    alike = len({part.dtype.kind for part in filled}) == 1
    return np.concatenate(filled if alike else [_objects(part) for part in filled])


def _objects(labels: Array) -> Array:
    return np.fromiter(plain(labels), object, len(labels))


def plain(labels: Array) -> list[object]:
    """The labels as Python values."""
    if labels.dtype.kind not in "mM" or np.datetime_data(labels.dtype)[0] != "ns":
        return list(labels.tolist())
    coarse = labels.astype(f"{labels.dtype.char}8[us]")
    return list(coarse.tolist() if (coarse == labels).all() else map(identity.as_python, labels))


class Lookup:
    """The position of any label among known ones."""

    def __init__(self, labels: Array) -> None:
        self._labels = plain(labels)
        self._position = dict(zip(identity.keys(self._labels), range(len(labels)), strict=True))

    def one(self, label: object) -> int:
        """The position, or -1 for an unknown label."""
        return self._position.get(identity.key(label), -1)

    def many(self, labels: Array) -> Array:
        """Positions in the shape of `labels`, with -1 for unknown ones."""
        asked = plain(labels.ravel())
        found = np.array([self._position.get(key, -1) for key in identity.keys(asked)], np.int64)
        unknown = [asked[at] for at in np.flatnonzero(found < 0)]
        if unknown and len(self._families | identity.families(unknown)) > 1:
            identity.refuse_twins([*self._labels, *unknown])
        return found.reshape(labels.shape)

    @cached_property
    def _families(self) -> set[object]:
        return identity.families(self._labels)
