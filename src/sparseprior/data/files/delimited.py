"""The rows of a text table, cut into cells."""

import re
from collections.abc import Iterable, Iterator

import polars as pl

from sparseprior.core.errors import InputError
from sparseprior.data.files.header import SPACE, WORD, Header
from sparseprior.data.files.layout import Layout
from sparseprior.data.files.piece import FAULT, LEAD, ROW, Piece


def read_rows(header: Header, chunks: Iterable[bytes], layout: Layout) -> Iterator[Piece]:
    if not header.cells:
        return
    positions, first_row = {LEAD: 0, **layout.positions(header.cells)}, header.row + 1
    split = _between_spaces if header.separator == SPACE else _between_separators
    for chunk in chunks:
        try:
            cells = split(chunk, header, positions)
        except pl.exceptions.ComputeError:
            raise _bad_quote(chunk, header.separator, first_row) from None
        yield Piece(cells.with_row_index(ROW, first_row), favours_point=header.separator in ", ")
        first_row += len(cells)


def _between_separators(chunk: bytes, header: Header, positions: dict[str, int]) -> pl.DataFrame:
    width = len(header.cells)
    scan = pl.scan_csv(
        b"\n" + chunk,  # or Polars takes a first cell such as x^ for the mark of a compression
        skip_lines=1,
        has_header=False,
        separator=header.separator,
        schema={str(position): pl.String for position in range(width + 1)},
        truncate_ragged_lines=True,
        missing_columns="insert",
        extra_columns="ignore",
    )
    wanted = (_unquoted(pl.nth(at)).alias(name) for name, at in positions.items())
    fault = (
        f"more cells than the header's {width}. "
        f"A cell that holds {header.separator!r} must be in quotes."
    )
    spills = pl.nth(width).str.strip_chars() != ""
    return scan.select(*wanted, pl.when(spills).then(pl.lit(fault)).alias(FAULT)).collect()


def _unquoted(cell: pl.Expr) -> pl.Expr:
    """Polars keeps the quotes of a cell that follows a space, as in `1, "a"`."""
    return cell.str.replace(r'^ +"([^"]*)"\s*$', "$1")


def _between_spaces(chunk: bytes, header: Header, positions: dict[str, int]) -> pl.DataFrame:
    line, words, width = pl.col("line"), pl.col("words"), len(header.cells)
    cells = {
        name: words.list.get(at, null_on_oob=True)
        .str.replace(r'^"(.*)"$', "$1")
        .str.replace_all(r'\\"|""', '"')
        for name, at in positions.items()
    }
    fits = words.list.len().is_in([0, width])
    fault = (
        f"not the header's {width} cells. Where spaces set cells apart, one that holds a space "
        "must be in quotes, and an empty one must be NA."
    )
    cells[LEAD] = pl.when(fits).then(cells[LEAD]).otherwise(line)
    cells[FAULT] = pl.when(~fits).then(pl.lit(fault))
    lines = pl.LazyFrame({"line": chunk.decode().removesuffix("\n").split("\n")})
    split = lines.with_columns(words=line.str.extract_all(WORD))
    return split.select(cell.alias(name) for name, cell in cells.items()).collect()


def _bad_quote(chunk: bytes, separator: str, first_row: int) -> InputError:
    between = re.escape(separator)
    quoted_cell = re.compile(f'(?<![^{between}\n])"(?:[^"]|"")*"(?![^{between}\n])')
    bare = quoted_cell.sub("", chunk.decode())
    row = first_row + bare.count("\n", 0, max(bare.find('"'), 0))
    return InputError(
        f"Row {row:,} has a stray or unclosed quote mark. Put its cell in quotes, with no spaces "
        'around them, and double the marks inside: "5"" pipe".'
    )
