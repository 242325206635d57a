"""Rows of a table that are no observations: units under the header, totals, and notes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import dropwhile, takewhile
from typing import Any

import numpy as np
import polars as pl

from sparseprior.core.types import Array
from sparseprior.data.files.cells import column
from sparseprior.data.files.numbers import is_missing, is_number
from sparseprior.data.files.piece import FAULT, LEAD, ROW, WANTED

Row = dict[str, Any]

_TOTAL = (
    "(grand |sub-?)?totals?|sum|totaa?le?s?|(gesamt|zwischen)?summe|(ins)?gesamt|somme|suma|soma"
    "|итого|всего|合计|合計|总计"
)
_STATISTIC = re.compile(rf"({_TOTAL}|average|mean|median|overall|all)\W*( \(.*\))?", re.IGNORECASE)
_OR_A_NAME = re.compile(r"(min|max)(imum)?\W*|(count|n|sd|std|avg)\W*", re.IGNORECASE)
_SUBTOTAL = rf"(?i)(^|\s)({_TOTAL})(\W*$|\s)"
_NOTE = r"(?i)^(#+ |```|©|\(\d+ rows?\b|(data )?(sources?|notes?|quelle|fuente|fonte) ?\d?:)"
_PROSE = re.compile(r"[#*†(\[]|\S+: |(\S+ ){3}")
_RULE_OR_WIDTH = re.compile(r"[-=:+]{3,}|\d+[sdn]")
_UNIT = re.compile(
    r"(?i)(?!inf)(1/|10\^-?\d+/?)?[^\d<>≤≥.,+\-\u2212]\D*(?<=[^\W\d]|[%°‰)\]^$€£-])([1-3]\D*)*"
)
_MOST_ABOVE, _MOST_BELOW, _LEAST_SUMMED = 3, 100, 5


@dataclass
class Margins:
    """Takes these rows out of a file's batches. A label that other rows share is always a group."""

    groups: Sequence[str]
    left_out: dict[int, str] = field(default_factory=dict)  # what each such row holds

    def without_text(
        self, frame: pl.DataFrame, numeric: Sequence[str], *, first: bool, last: bool
    ) -> pl.DataFrame:
        """Of text cells, whose `numeric` columns should hold numbers."""
        notes = frame.filter(pl.col(LEAD).str.contains(_NOTE))
        frame = self._without(frame, {row[ROW]: "a note" for row in self._lone(notes, frame)})
        if first:
            frame = self._without(frame, dict(self._above(frame, numeric)))
        if last:
            frame = self._without(frame, self._below(frame, numeric))
        return frame

    def without_sums(self, frame: pl.DataFrame, summed: Sequence[str]) -> pl.DataFrame:
        """Of parsed cells: the rows that add up those before them, whatever they are called."""
        if len(frame) <= _LEAST_SUMMED or not summed:
            return frame
        cells = frame.select(
            pl.nth([frame.columns.index(name) for name in summed]).cast(float)
        ).to_numpy()
        labels = (column(frame, name) for name in (LEAD, *self.groups))
        named = np.any([one.str.contains(_SUBTOTAL).fill_null(False) for one in labels], axis=0)
        sums = named if named.any() and _are_subtotals(cells, named) else np.zeros(len(frame), bool)
        rest = cells[:-1][~sums[:-1]]
        if np.count_nonzero(np.nan_to_num(rest)) >= _LEAST_SUMMED * len(summed) and _adds_up(
            cells[-1], rest
        ):
            sums[-1] |= any(self._lone(frame[-1:], frame))
        return self._without(frame, dict.fromkeys(frame[ROW].filter(sums), "totals"))

    def _above(self, frame: pl.DataFrame, numeric: Sequence[str]) -> Iterator[tuple[int, str]]:
        for row in self._edge(frame.head(_MOST_ABOVE), frame):
            filled = [row[name] for name in frame.select(WANTED).columns if row[name]]
            units = [row[name] for name in numeric if row[name] and not is_missing(row[name])]
            if all(map(_RULE_OR_WIDTH.fullmatch, filled)):
                yield row[ROW], "a rule or the widths"
            elif self._is_called(_STATISTIC, row):
                yield row[ROW], "totals"
            elif units and all(map(_UNIT.fullmatch, units)) and not row[FAULT]:
                yield row[ROW], "units"
            else:
                return

    def _below(self, frame: pl.DataFrame, numeric: Sequence[str]) -> dict[int, str]:
        """The last rows that hold no observation, from the first that is plainly no data."""
        tail, wanted = frame.tail(_MOST_BELOW), frame.select(WANTED).columns
        run: list[tuple[Row, bool]] = []
        for row in self._edge(tail[1:].reverse(), frame):
            totals = self._is_called(_STATISTIC, row) or self._is_called(_OR_A_NAME, row)
            valued = (
                any(is_number(row[name]) for name in numeric)
                if numeric
                else all(row[name] for name in wanted)
            )
            if valued and not (totals or row[FAULT]):
                break
            run.insert(0, (row, totals))
        summarised = any(self._is_called(_STATISTIC, row) for row, _ in run)

        def may_be_data(entry: tuple[Row, bool]) -> bool:
            row, totals = entry
            set_off = row[ROW] - 1 not in tail[ROW] or _PROSE.match(row[LEAD] or "")
            return not (summarised if totals else set_off)

        margin = dropwhile(may_be_data, run)
        return {row[ROW]: "totals" if totals else "a note" for row, totals in margin}

    def _is_called(self, pattern: re.Pattern[str], row: Row) -> bool:
        return any(pattern.fullmatch(row[name] or "") for name in (LEAD, *self.groups[:1]))

    def _edge(self, some: pl.DataFrame, frame: pl.DataFrame) -> Iterator[Row]:
        return takewhile(lambda row: self._is_lone(row, frame), some.iter_rows(named=True))

    def _lone(self, some: pl.DataFrame, frame: pl.DataFrame) -> Iterator[Row]:
        return (row for row in some.iter_rows(named=True) if self._is_lone(row, frame))

    def _is_lone(self, row: Row, frame: pl.DataFrame) -> bool:
        name = self.groups[0] if self.groups else None
        return name is None or row[name] is None or (column(frame, name) == row[name]).sum() == 1

    def _without(self, frame: pl.DataFrame, rows: dict[int, str]) -> pl.DataFrame:
        self.left_out.update(rows)
        return frame.filter(~pl.col(ROW).is_in(list(rows))) if rows else frame


def _are_subtotals(cells: Array, named: Array) -> bool:
    """Whether each named row adds up the rows since the last one, or all the rows that are not."""
    places, start = np.flatnonzero(named).tolist(), 0
    for place in places:
        if not (
            _adds_up(cells[place], cells[start:place]) or _adds_up(cells[place], cells[~named])
        ):
            return False
        start = place + 1
    return True


def _adds_up(row: Array, others: Array) -> bool:
    filled = ~np.isnan(row)
    sums = np.nansum(others, axis=0)
    return bool(len(others) and filled.any() and np.allclose(row[filled], sums[filled], rtol=1e-6))
