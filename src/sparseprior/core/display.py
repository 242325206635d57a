"""Results as a person reads them, in a terminal and in a notebook."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from html import escape
from typing import Any

MOST_SHOWN = 5  # rows of a result's table

Figures = Mapping[str, Sequence[Any]]


class Readable(ABC):
    """A heading, and under it a small table of the main figures."""

    @abstractmethod
    def _heading(self) -> str: ...

    @abstractmethod
    def _figures(self) -> Figures: ...

    def __repr__(self) -> str:
        return "\n".join([f"<{self._heading()}>", *aligned(self._cells())])

    def _repr_html_(self) -> str:
        rows = (
            "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row)
            for index, row in enumerate(self._cells())
            for tag in ["td" if index else "th"]
        )
        table = "".join(f"<tr>{row}</tr>" for row in rows)
        return f"<p>{escape(self._heading())}</p><table>{table}</table>"

    def _cells(self) -> list[tuple[str, ...]]:
        columns = ([name, *map(as_text, own)] for name, own in self._figures().items())
        return list(zip(*columns, strict=True))


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["   ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def as_text(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:,.0f}" if 1e4 <= abs(cell) < 1e15 else f"{cell:.4g}"
    text = "" if cell is None else str(cell)
    return text if text.isprintable() else repr(text)


def nearest(wanted: object, known: Iterable[object]) -> str:
    """The few that are spelled most like it, for an error message."""
    spelled = {str(one).casefold(): one for one in known}
    near = get_close_matches(str(wanted).casefold(), spelled, n=3, cutoff=0)
    return ", ".join(repr(spelled[one]) for one in near)
