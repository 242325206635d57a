"""Labels and numbers that JSON lacks, each as a tag and a plain form."""

import base64
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from importlib import import_module
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np

from sparseprior.core.errors import InputError
from sparseprior.data.frames import library_of

_MICROSECOND = timedelta(microseconds=1)


def _pandas() -> Any:
    try:
        return import_module("pandas")
    except ImportError:
        raise InputError("It has labels of pandas' own types; install pandas.") from None


def _time_as_text(moment: datetime) -> str:
    """RFC 9557: the zone's name follows its offset."""
    zone = getattr(moment.tzinfo, "key", None) or getattr(moment.tzinfo, "zone", None)
    return moment.isoformat() + (f"[{zone}]" if zone else "")


def _time_from(text: str, parse: Callable[[str], datetime] = datetime.fromisoformat) -> datetime:
    moment, _, zone = text.removesuffix("]").partition("[")
    return parse(moment).astimezone(ZoneInfo(zone)) if zone else parse(moment)


def _interval_from(left: Any, right: Any, closed: str) -> Any:
    pandas = _pandas()
    to_end = {datetime: pandas.Timestamp, timedelta: pandas.Timedelta}.get(type(left), lambda x: x)
    return pandas.Interval(to_end(left), to_end(right), closed)


# Each tag's type, and the ways to a plain form and back. A datetime is also a date.
_TAGS: dict[str, tuple[Any, Callable[[Any], Any], Callable[[Any], object]]] = {
    "float": (float, repr, float),
    "datetime": (datetime, _time_as_text, _time_from),
    "date": (date, date.isoformat, date.fromisoformat),
    "time": (time, time.isoformat, time.fromisoformat),
    "microseconds": (timedelta, lambda t: str(t // _MICROSECOND), lambda n: int(n) * _MICROSECOND),
    "datetime64": (np.datetime64, str, np.datetime64),
    "nanoseconds": (np.timedelta64, lambda t: t.item(), lambda n: np.timedelta64(n, "ns")),
    "decimal": (Decimal, str, Decimal),
    "uuid": (UUID, str, UUID),
    "base64": (bytes, lambda raw: base64.b64encode(raw).decode(), base64.b64decode),
    # These are pandas' classes, which are named so that it need not be imported.
    "timestamp": ("Timestamp", _time_as_text, lambda text: _time_from(text, _pandas().Timestamp)),
    "timedelta": ("Timedelta", lambda t: t.value, lambda n: _pandas().Timedelta(n)),
    "period": (
        "Period",
        lambda period: (period.ordinal, period.freqstr),
        lambda form: _pandas().Period(ordinal=form[0], freq=form[1]),
    ),
    "interval": ("Interval", lambda i: (i.left, i.right, i.closed), lambda i: _interval_from(*i)),
}


def tagged(value: Any) -> tuple[str, Any]:
    """A time of pandas' is saved as Python's where that loses nothing, and so loads without it."""
    finer = getattr(value, "nanosecond", 0) or getattr(value, "nanoseconds", 0)
    own = library_of(value) == "pandas" and (finer or not isinstance(value, datetime | timedelta))
    for tag, (kind, to_form, _) in _TAGS.items():
        if (
            kind == type(value).__name__
            if own
            else isinstance(kind, type) and isinstance(value, kind)
        ):
            return tag, to_form(value)
    raise InputError(
        f"A {type(value).__name__} cannot be saved. Labels may be text, numbers, dates and tuples."
    )


def untagged(tag: str, form: Any) -> object:
    return _TAGS[tag][2](form)
