"""Any supported file as batches of its wanted columns. Its first bytes tell the format."""

import csv
import json
import zlib
from collections.abc import Iterator
from gzip import BadGzipFile
from pathlib import Path
from typing import Any

import polars as pl

from sparseprior.core.errors import InputError
from sparseprior.data.files.layout import HEAD_ROWS, ROW, Layout
from sparseprior.data.files.text import Piece, read_text

BATCH_ROWS = 1_000_000

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def is_parquet(path: Path) -> bool:
    return _signature(path) == b"PAR1"


def read(path: Path, layout: Layout) -> Iterator[Piece]:
    """Parquet keeps its types; the cells of every other format come as text."""
    try:
        if is_parquet(path):
            yield from _read_parquet(path, layout)
        elif _signature(path) in _WORKBOOKS:
            yield _read_workbook(path, layout)
        else:
            yield from read_text(path, layout)
    except UnicodeError as error:
        raise InputError(f"Its text cannot be decoded ({error}); pass --encoding.") from None
    except json.JSONDecodeError as error:
        raise InputError(f"This is not valid JSON ({error.msg}): {error.doc[:60]!r}.") from None
    except (pl.exceptions.PolarsError, csv.Error, BadGzipFile, zlib.error, EOFError) as error:
        raise _damaged(error) from None


def _signature(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(4)


def _damaged(error: Exception) -> InputError:
    cause = str(error).partition("\n")[0]
    return InputError(f"The file is damaged, or is not a table ({cause}).")


def _read_parquet(path: Path, layout: Layout) -> Iterator[Piece]:
    scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    positions = layout.positions(scan.collect_schema().names())
    total = scan.select(pl.len()).collect().item()
    wanted = scan.select(pl.nth(at).alias(name) for name, at in positions.items())
    size = max(BATCH_ROWS // (1 + len(positions) // 4), 1)
    # Slices, because Polars' own batches read ahead by hundreds of megabytes.
    for done in range(0, total, size):
        cells = wanted.slice(done, size).collect()
        yield Piece(cells.with_row_index(ROW, done + 1), (done + len(cells)) / total)


def _read_workbook(path: Path, layout: Layout) -> Piece:
    import fastexcel

    try:
        book = fastexcel.read_excel(path.read_bytes())
        sheet = _sheet_name(book, layout)
        text, numbers = _sheet(book, sheet, "string"), _sheet(book, sheet, "float")
    except fastexcel.FastExcelError as error:
        raise _damaged(error) from None
    header, positions = layout.locate(_head(text))
    cells = {name: _exact(text[:, at], numbers[:, at]) for name, at in positions.items()}
    return Piece(pl.DataFrame(cells).with_row_index(ROW, 1)[header + 1 :], 1.0)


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
