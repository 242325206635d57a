"""CSV, TSV and JSON, plain or gzipped, as batches of text cells."""

import csv
import gzip
import io
import json
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple, cast

import chardet
import polars as pl

from sparseprior.core.errors import InputError
from sparseprior.data.files.layout import HEAD_ROWS, ROW, Layout

BATCH_CHARACTERS = 2**24

_SEPARATORS = "\t;|,"  # the comma is last, because it also occurs in numbers and names
_LONGEST_CELL = 10_000  # lines
_BARE_CONSTANT = re.compile(rb'":(?<!\\":) ?(NaN|-?Infinity)(?=[,}])')  # Python writes these


class Piece(NamedTuple):
    """Some rows of the wanted columns, and a `ROW` column."""

    cells: pl.DataFrame
    share_read: float
    favours_point: bool = True  # whether 1.234 can be taken at its word in this format


def read_text(path: Path, layout: Layout) -> Iterator[Piece]:
    size = max(path.stat().st_size, 1)
    with path.open("rb") as raw, _decoded(raw, layout.encoding) as text:
        head = list(islice(text, HEAD_ROWS))
        opening = "".join(head)
        if re.match(r"\s*\[\s*\{", opening):
            batches, favours_point = _json_array(opening + text.read(), layout), True
        elif re.match(r'\s*\{\s*"', opening):
            batches, favours_point = _json_lines(head, text, layout), True
        else:
            separator = _separator(head, layout)
            batches, favours_point = _delimited(head, text, separator, layout), separator == ","
        for cells in batches:
            yield Piece(cells, raw.tell() / size, favours_point)


def _decoded(raw: io.BufferedReader, encoding: str | None) -> IO[str]:
    stream = cast(IO[bytes], gzip.GzipFile(fileobj=raw)) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
    if encoding is None:
        found = chardet.detect(stream.read(2**22), max_bytes=2**22)["encoding"]
        encoding = "utf-8" if found == "ascii" else found
        stream.seek(0)
    if encoding is None:
        raise InputError("This is not a CSV, TSV, JSON Lines, Parquet or Excel file.")
    try:
        return io.TextIOWrapper(stream, encoding)
    except LookupError:
        raise InputError(f"There is no encoding called {encoding!r}.") from None


def _chunks(start: str, text: IO[str], *, quoted: bool) -> Iterator[bytes]:
    """The text in pieces that end with a line and, if cells are `quoted`, outside a quote."""
    while chunk := start + text.read(BATCH_CHARACTERS) + text.readline():
        lines, open_quote = [chunk], quoted and chunk.count('"') % 2 == 1
        while open_quote and len(lines) < _LONGEST_CELL and (line := text.readline()):
            lines.append(line)
            open_quote = line.count('"') % 2 == 0
        start = ""
        yield "".join(lines).encode()


def _split(head: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """The first rows as cells, and the number of lines used up by the end of each."""
    reader = csv.reader(head, delimiter=separator, skipinitialspace=True)
    rows = [(row, reader.line_num) for row in reader]
    return [row for row, _ in rows], [end for _, end in rows]


def _separator(head: list[str], layout: Layout) -> str:
    """The one that reveals the wanted columns; failing that, the one that splits most rows."""
    splits = {separator: _split(head, separator)[0] for separator in _SEPARATORS}

    def merit(separator: str) -> tuple[bool, int]:
        rows = splits[separator]
        named = bool(layout.names) and layout.header_among(rows) is not None
        return named, sum(len(row) > 1 for row in rows)

    return max(_SEPARATORS, key=merit)


def _delimited(
    head: list[str], text: IO[str], separator: str, layout: Layout
) -> Iterator[pl.DataFrame]:
    rows, ends = _split(head, separator)
    header, positions = layout.locate(rows)
    width, first_row = len(rows[header]), header + 2
    for chunk in _chunks("".join(head[ends[header] :]), text, quoted=True):
        scan = pl.scan_csv(
            chunk,
            has_header=False,
            separator=separator,
            schema={str(position): pl.String for position in range(width + 1)},
            truncate_ragged_lines=True,
            missing_columns="insert",
            extra_columns="ignore",
        )
        wanted = (_unquoted(pl.nth(at)).alias(name) for name, at in positions.items())
        spills = pl.nth(width).str.strip_chars() != ""
        try:
            cells = scan.select(*wanted, pl.when(spills).then(True).alias(ROW)).collect()
        except pl.exceptions.ComputeError:
            raise _bad_quote(chunk, separator, first_row) from None
        if cells[ROW].any():
            raise InputError(
                f"Row {first_row + cells[ROW].arg_true()[0]:,} has more cells than the header's "
                f"{width}. A cell that holds {separator!r} must be in quotes."
            )
        yield cells.drop(ROW).with_row_index(ROW, first_row)
        first_row += len(cells)


def _unquoted(cell: pl.Expr) -> pl.Expr:
    """Polars keeps the quotes of a cell that follows a space, as in `1, "a"`."""
    return cell.str.replace(r'^ +"([^"]*)"\s*$', "$1")


def _bad_quote(chunk: bytes, separator: str, first_row: int) -> InputError:
    between = re.escape(separator)
    quoted_cell = re.compile(f'(?<![^{between}\n])"(?:[^"]|"")*"(?![^{between}\n])')
    bare = quoted_cell.sub("", chunk.decode())
    row = first_row + bare.count("\n", 0, max(bare.find('"'), 0))
    return InputError(
        f"Row {row:,} has a stray or unclosed quote mark. Put its cell in quotes, with no spaces "
        'around them, and double the marks inside: "5"" pipe".'
    )


def _json_lines(head: list[str], text: IO[str], layout: Layout) -> Iterator[pl.DataFrame]:
    records = [json.loads(line) for line in head if line.strip()]
    keys, first_row = _keys(records, layout), 1
    for chunk in _chunks("".join(head), text, quoted=False):
        valid = _BARE_CONSTANT.sub(rb'":"\1"', chunk)
        cells = pl.read_ndjson(valid, schema=dict.fromkeys(keys, pl.String)).rename(keys)
        yield cells.with_row_index(ROW, first_row)
        first_row += len(cells)


def _json_array(content: str, layout: Layout) -> Iterator[pl.DataFrame]:
    lines = [json.dumps(record) + "\n" for record in json.loads(content)]
    return _json_lines(lines, io.StringIO(), layout)


def _keys(records: list[object], layout: Layout) -> dict[str, str]:
    """Each wanted key as the file spells it, and as it was asked for."""
    keys = list({key: None for record in records if isinstance(record, dict) for key in record})
    return {keys[position]: name for name, position in layout.positions(keys).items()}
