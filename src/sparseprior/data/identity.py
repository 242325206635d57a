"""When two labels are the same, and when they only look it."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from numbers import Number
from typing import Any

import numpy as np

from sparseprior.core.errors import InputError

_TIMES = (datetime, timedelta, np.datetime64, np.timedelta64)
_MICROSECOND = timedelta(microseconds=1)
_FAMILIES: dict[str, Any] = {
    "text": str,
    "a boolean": bool | np.bool_,
    "a duration": timedelta | np.timedelta64,
    "a number": Number,
    "a time": datetime | np.datetime64,
    "a date": date,
}


def keys(labels: list[Any]) -> list[Any]:
    """What to compare and sort labels by: the labels themselves, unless they hold times.

    Python takes the two 01:30s of the night that the clocks go back for one time.
    """
    types = set(map(type, labels))
    if any(issubclass(kind, tuple) for kind in types):
        types.update(type(part) for one in labels if isinstance(one, tuple) for part in one)
    return list(map(key, labels)) if any(issubclass(kind, _TIMES) for kind in types) else labels


def key(label: Any) -> Any:
    if isinstance(label, tuple):
        return tuple(map(key, label))
    if not isinstance(label, _TIMES) or label != label:
        return label
    if isinstance(label, np.generic):
        python = as_python(label)
        if isinstance(python, np.generic):
            return _family(label), int(label.astype(f"{label.dtype.char}8[ns]").view(np.int64))
        return key(python)
    if isinstance(label, timedelta):
        return _family(label), 1000 * (label // _MICROSECOND) + getattr(label, "nanoseconds", 0)
    since = label - datetime(1970, 1, 1, tzinfo=UTC if label.tzinfo else None)
    return _family(label), key(since)[1]


def as_python(label: np.generic) -> Any:
    """A NumPy scalar as a Python one, unless it is a time that needs its nanoseconds."""
    python = label.item()
    if label.dtype.kind in "mM" and isinstance(python, int):
        coarse = label.astype(f"{label.dtype.char}8[us]")
        return coarse.item() if coarse == label else label
    return python


def families(labels: list[Any]) -> set[object]:
    """The kinds of label among these, such as numbers and text."""
    examples = dict(zip(map(type, labels), labels, strict=True))
    if any(issubclass(kind, tuple | datetime) for kind in examples):
        examples = dict(zip(map(_form, labels), labels, strict=True))
    return set(map(_family, examples.values()))


def refuse_twins(labels: Iterable[Any]) -> None:
    """Labels such as 7 and "7" are one thing read in two ways, and must not be counted apart."""
    seen: dict[object, Any] = {}
    for label in labels:
        twin = seen.setdefault(spelling(label), label)
        if _family(twin) != _family(label):
            raise InputError(
                f"The labels {twin!r} ({_family(twin)}) and {label!r} ({_family(label)}) differ "
                "only in type. Convert them to the same type."
            )


def spelling(label: Any) -> object:
    """What is left of a label without its type, its time zone and its letter case."""
    if isinstance(label, tuple):
        return tuple(map(spelling, label))
    text = (label.decode("latin-1") if isinstance(label, bytes) else str(label)).strip()
    with suppress(ArithmeticError):
        if (number := Decimal(text)).is_finite():
            return number
    with suppress(ValueError):
        moment = datetime.fromisoformat(text).replace(tzinfo=None)
        return moment.date() if moment.time() == time() else moment
    return " ".join(text.casefold().split())


def _form(label: Any) -> Any:
    if isinstance(label, tuple):
        return tuple(map(_form, label))
    return type(label), getattr(label, "tzinfo", None) is None


def _family(label: Any) -> str:
    if isinstance(label, tuple):
        return ", ".join(map(_family, label))
    if isinstance(label, datetime) and label.tzinfo:
        return "a time with a zone"
    named = (name for name, kind in _FAMILIES.items() if isinstance(label, kind))
    return next(named, type(label).__name__)
