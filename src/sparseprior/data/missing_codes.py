"""Numbers such as -9999 that a table's maker wrote where a value was missing."""

import re
from typing import NamedTuple

import numpy as np

from sparseprior.core.types import Array
from sparseprior.data.tally import Tally

_CODE = re.compile(
    r"-9(\.9+)?|-?9+[789](\.9+)?|-?(7{3,}|8{3,})|-32768|-?32767|65535|-?2147483647|-2147483648"
    r"|-?(1|9\.9+\d*|3\.40282\d*)e\+[1-9]\d"
)
_UNMISTAKABLE = "-999"
_SPANS_ABOVE = 5  # prices end in nines too, so a high code must lie further out than a low one
_MOST_CODES, _VARIED = 4, 8


class Code(NamedTuple):
    value: str
    column: int
    rows: int

    def describe(self, names: tuple[str, ...]) -> str:
        where = f" of column {names[self.column]!r}" if self.column < len(names) else ""
        rows = "one row" if self.rows == 1 else f"{self.rows:,} rows"
        return f"{self.value}, in {rows}{where}, looks like a code for a missing value"


def plain_code(tally: Tally) -> Code | None:
    """A value that is spelled like such a code, is repeated, and lies far from all the rest."""
    if tally.levels is not None or not len(tally.values):
        return None
    for index, values in enumerate(tally.values.reshape(len(tally.values), -1).T):
        rest = values
        suspects: list[float] = []
        for extreme in (np.min, np.max):
            while len(rest) and len(suspects) < _MOST_CODES and _is_code(end := extreme(rest)):
                rest = rest[rest != end]
                suspects.append(end)
        for value in suspects if len(rest) else ():
            rows = int(tally.counts[values == value].sum())
            if _is_far(value, rest) and (rows > 1 or _spelled(value).startswith(_UNMISTAKABLE)):
                return Code(_spelled(value), index, rows)
    return None


def _is_code(value: float) -> bool:
    return bool(_CODE.fullmatch(_spelled(value)))


def _spelled(value: float) -> str:
    """Six digits of a fraction, so that a code stored in single precision is known too."""
    return f"{value:.0f}" if abs(value) < 1e10 and not value % 1 else f"{value:.6g}"


def _is_far(value: float, rest: Array) -> bool:
    low, high = rest.min(), rest.max()
    if value < 0 <= low and len(np.unique(rest[:1_000])) >= _VARIED:
        return True
    return bool(high > low and max(low - value, (value - high) / _SPANS_ABOVE) > high - low)
