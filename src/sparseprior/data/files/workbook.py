"""Excel and OpenDocument workbooks."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from sparseprior.core.errors import InputError
from sparseprior.data.files.layout import HEAD_ROWS, Layout
from sparseprior.data.files.piece import LEAD, ROW, Piece

_DURATION = r"^(1899-12-3[01]|1900-..-..) "  # as text, it is a time in the calendar's first year


def read_workbook(path: Path, layout: Layout) -> Iterator[Piece]:
    import fastexcel

    try:
        book = fastexcel.read_excel(path.read_bytes())
        yield _read_sheet(book, _sheet_name(book, layout), layout)
    except fastexcel.FastExcelError as error:
        raise OSError(str(error)) from None


def _read_sheet(book: Any, sheet: str, layout: Layout) -> Piece:
    text, numbers = _sheet(book, sheet, "string"), _sheet(book, sheet, "float")
    header, positions = layout.locate(_head(text))
    # Text that looks like a number reads as a float too, but only a stored number as a boolean.
    is_stored = _sheet(book, sheet, "boolean").select(pl.all().is_not_null())
    cells, stored = {LEAD: text[:, 0]}, {}
    for name, at in positions.items():
        cells[name] = _exact(text[:, at], numbers[:, at])
        stored[name] = numbers[:, at].set(
            ~is_stored[:, at] | text[:, at].is_in(["true", "false"]).fill_null(False), None
        )
        if name not in layout.groups and (spans := cells[name].str.contains(_DURATION)).any():
            durations = _sheet(book, sheet, "duration")[:, at].dt.to_string()
            cells[name] = durations.zip_with(spans.fill_null(False), cells[name])
    both = (
        pl.DataFrame(columns).with_row_index(ROW, 1)[header + 1 :] for columns in (cells, stored)
    )
    return Piece(next(both), stored=next(both))


def _sheet_name(book: Any, layout: Layout) -> str:
    """The sheet asked for, or else the only one with the wanted columns."""
    names: list[str] = book.sheet_names
    if layout.sheet is not None:
        if layout.sheet not in names:
            raise InputError(f"There is no sheet {layout.sheet!r}; the sheets are {names}.")
        return layout.sheet
    if len(names) > 1:
        heads = {name: _head(_sheet(book, name, "string")) for name in names}
        fitting = [name for name in names if layout.header_among(heads[name]) is not None]
        if len(fitting) > 1:
            raise InputError(f"The sheets {fitting} all have such a table; pick one with --sheet.")
        names = fitting or names
    return names[0]


def _sheet(book: Any, name: str, cell_type: str) -> pl.DataFrame:
    sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes=cell_type)
    cells: pl.DataFrame = sheet.to_polars() if sheet.width else pl.DataFrame()
    return cells


def _head(sheet: pl.DataFrame) -> list[tuple[str, ...]]:
    return sheet.head(HEAD_ROWS).fill_null("").rows()


def _exact(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """A number read as text is cut to nine decimals; put back the ones that lost something."""
    lost = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return numbers.cast(pl.String).zip_with(lost, text)
