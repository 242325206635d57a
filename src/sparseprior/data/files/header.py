"""Finding the separator of a text table, and its header below any titles and comments."""

import csv
import re
from typing import NamedTuple

from sparseprior.data.files.layout import Cells, Layout, first_full_row

SPACE = " "
WORD = r'"(?:[^"\\]|\\.|"")*"|\S+'  # a cell between spaces

_SEPARATORS = "\t;|," + SPACE  # the later ones also occur in numbers and names
_MARK = re.compile(r"^(#+|%+|//+) *")
_COMMENT = re.compile(r"(#+|%+|//+)( |$)")
_ROWS_COMPARED = 20


class Header(NamedTuple):
    is_certain: bool = False  # or else a better one may lie further down
    splits: float = 0  # how many rows the separator splits
    separator: str = ","
    cells: Cells = ()
    row: int = 0  # as a spreadsheet numbers it
    lines: int = 0  # used up by its end


def find_header(head: list[str], layout: Layout) -> Header:
    """With the separator that reveals the wanted columns; failing that, that splits most rows."""
    headers = (_header_with(separator, head, layout) for separator in _SEPARATORS)
    return max(headers, key=lambda one: (one.is_certain and bool(layout.names), one.splits))


def _header_with(separator: str, head: list[str], layout: Layout) -> Header:
    rows, ends = _split(head, separator)
    plain = [() if _COMMENT.match(separator.join(row)) else row for row in rows]
    if (first := first_full_row(plain)) is None:
        return Header()
    if layout.names:
        found = _naming(rows, plain, separator, layout)
    else:
        found = _naming_all(rows, first, separator)
    index, cells = found or (first, rows[first])
    below = [row for row in plain[index + 1 : index + _ROWS_COMPARED] if row]
    if _have_row_names(below, len(cells), separator, "".join(head[ends[index] :][:1])):
        cells = ["", *cells]
    splits = min(sum(len(row) > 1 for row in plain), 0.5 if separator == SPACE else len(rows))
    return Header(found is not None, splits, separator, cells, index + 1, ends[index])


def _split(head: list[str], separator: str) -> tuple[list[Cells], list[int]]:
    """The first rows as cells, and the number of lines used up by the end of each."""
    if separator == SPACE:
        words = ([word.strip('"') for word in re.findall(WORD, line)] for line in head)
        return list(words), list(range(1, len(head) + 1))
    # A stray quote mark in a comment would swallow the lines after it.
    lines = (line.replace('"', "") if _COMMENT.match(line) else line for line in head)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = [(row, reader.line_num) for row in reader]
    return [row for row, _ in rows], [end for _, end in rows]


def _naming(
    rows: list[Cells], plain: list[Cells], separator: str, layout: Layout
) -> tuple[int, Cells] | None:
    """A comment or a sentence may name the columns too, so it counts only right above the data."""
    for index, (row, below) in enumerate(zip(rows, [*plain[1:], ()], strict=True)):
        for cells in (_unmarked(row, separator), row)[not _MARK.match(row[0] if row else "") :]:
            if layout.is_header(cells):
                fits = len(below) - len(cells) in (0, 1) and not layout.is_header(below)
                if fits or (plain[index] and separator != SPACE):
                    return index, cells
    return None


def _naming_all(rows: list[Cells], first: int, separator: str) -> tuple[int, Cells]:
    """The first full row; or, if that holds numbers, the comment above it, as NumPy writes it."""
    above = rows[first - 1] if first and _COMMENT.match(separator.join(rows[first - 1])) else ()
    cells = _unmarked(above, separator) if above else ()
    numeric = all(re.match(r"[-+.]?\d|$", cell) for cell in rows[first])
    return (
        (first - 1, cells) if numeric and len(cells) == len(rows[first]) else (first, rows[first])
    )


def _unmarked(row: Cells, separator: str) -> Cells:
    cells = [_MARK.sub("", cell) for cell in row[:1]] + list(row[1:])
    return cells[1:] if separator == SPACE and cells[:1] == [""] else cells


def _have_row_names(rows: list[Cells], width: int, separator: str, line: str) -> bool:
    """R and pandas begin each row with its name, and leave that column out of the header.

    A comma in every number would add a cell too, and so would a space in every label.
    """
    if len(rows) < 2 or any(len(row) != width + 1 for row in rows):
        return False
    names = {row[0] for row in rows}
    if len(names) < len(rows) or not any(row[-1].strip() for row in rows):
        return False
    numbered = separator == SPACE and all(name.isdecimal() for name in names)
    return numbered or separator in "\t;" or line.startswith('"')
