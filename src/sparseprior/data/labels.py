"""Labels of groups and categories: sorted, distinct, and referred to by position."""

from functools import reduce

import numpy as np

from sparseprior.core.errors import InputError
from sparseprior.core.types import Array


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
    try:
        position = dict.fromkeys(labels, -1)
    except TypeError as error:
        raise InputError(f"A label must be text, a number, a date or a tuple: {error}.") from None
    distinct = _in_order([label for label in position if not is_missing(label)])
    position.update(zip(distinct, range(len(distinct)), strict=True))
    codes = np.fromiter(map(position.__getitem__, labels), np.int64, len(labels))
    return as_array(distinct), codes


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


def as_array(labels: list[object]) -> Array:
    """Numbers of one type become a plain array; text, tuples and mixtures stay objects."""
    types = set(map(type, labels))
    if len(types) == 1 and issubclass(types.pop(), int | float | np.number | np.bool_):
        return np.array(labels)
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
    if first.dtype == second.dtype and np.array_equal(first, second):
        return first, np.arange(len(first)), np.arange(len(first))
    if not len(first) or not len(second):
        return second if len(second) else first, np.arange(len(first)), np.arange(len(second))
    distinct, codes = encode(chain(first, second))
    return distinct, codes[: len(first)], codes[len(first) :]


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
    # Nanosecond times would come out as bare integers.
    exact = (
        labels.astype(labels.dtype.str.replace("ns", "us")) if labels.dtype.kind in "mM" else labels
    )
    return list(exact.tolist())


class Lookup:
    """The position of any label among known ones."""

    def __init__(self, labels: Array) -> None:
        self._position = dict(zip(plain(labels), range(len(labels)), strict=True))

    def one(self, label: object) -> int:
        """The position, or -1 for an unknown label."""
        if isinstance(label, np.datetime64 | np.timedelta64):
            label = plain(np.array([label]))[0]
        return self._position.get(label, -1)

    def many(self, labels: Array) -> Array:
        """Positions in the shape of `labels`, with -1 for unknown ones."""
        found = [self._position.get(label, -1) for label in plain(labels.ravel())]
        return np.array(found, dtype=np.int64).reshape(labels.shape)
