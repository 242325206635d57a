"""Where a command's results go."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import click
import polars as pl

from sparseprior.cli.console import say
from sparseprior.cli.options import bundle
from sparseprior.core.errors import InputError
from sparseprior.data.files import writing
from sparseprior.data.files.atomic import replacing
from sparseprior.data.files.table import STANDARD_INPUT

_ROWS_SHOWN = 20


@dataclass
class Output:
    """A file; or standard output, where a terminal is shown the first rows instead."""

    out: str | None = None
    file_format: str | None = None

    def __post_init__(self) -> None:
        if self.out == "-":
            self.out, self.file_format = None, self.file_format or "csv"
        if self.out is not None:
            self.file_format = self.file_format or writing.format_of(self.out)

    def write(self, table: pl.DataFrame) -> None:
        if self.file_format is None and sys.stdout.isatty():
            show(table.head(_ROWS_SHOWN))
            if len(table) > _ROWS_SHOWN:
                say(f"These are the first {_ROWS_SHOWN} of {len(table):,} rows; --out writes all.")
            return
        content = writing.encoded(table, self.file_format or "csv")
        if self.out is None:
            sys.stdout.buffer.write(content)
            sys.stdout.flush()
        else:
            with replacing(self.out) as stream:
                stream.write(content)
            say(f"Wrote {len(table):,} rows to {self.out}.")


writes_table = bundle(
    "output",
    Output,
    click.option("--out", metavar="FILE", help="Write here, in the format of the file's ending."),
    click.option(
        "--format", "file_format", type=click.Choice(writing.FORMATS), help="The output's format."
    ),
)


def check_destinations(sources: Sequence[str], *destinations: str | None) -> None:
    """Refuse, before any work is done, a file that cannot be written or must not be."""
    paths = [Path(each) for each in destinations if each is not None]
    for path in paths:
        if any(_is_source(path, source) for source in sources):
            raise InputError(f"{path} is an input, and would be overwritten; choose another name.")
        if sum(path.resolve() == other.resolve() for other in paths) > 1:
            raise InputError(f"{path} is named for two outputs.")
        if path.is_dir():
            raise InputError(f"{path} is a folder; name a file.")
        if not path.parent.is_dir():
            raise InputError(f"Cannot write {path}: there is no folder {path.parent}.")


def _is_source(path: Path, source: str) -> bool:
    with suppress(OSError):
        status = os.fstat(sys.stdin.fileno()) if source == STANDARD_INPUT else Path(source).stat()
        return os.path.samestat(path.stat(), status)
    return False


def show(table: pl.DataFrame) -> None:
    """A table for a person to read. It is never squeezed, since a cut number would mislead."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    shown = Table(box=None, pad_edge=False)
    for name, dtype in table.schema.items():
        shown.add_column(Text(_readable(name)), justify="right" if dtype.is_numeric() else "left")
    for row in table.rows():
        shown.add_row(*(Text(_readable(cell)) for cell in row))
    Console(width=100_000).print(shown)


def _readable(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:,.0f}" if 1e4 <= abs(cell) < 1e15 else f"{cell:.4g}"
    text = "" if cell is None else str(cell)
    encoding = sys.stdout.encoding
    printable = text if text.isprintable() else repr(text)
    return printable.encode(encoding, "backslashreplace").decode(encoding)
