"""Where a command's results go."""

import os
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import click
import polars as pl

from sparseprior.cli.console import say
from sparseprior.cli.options import bundle
from sparseprior.core.display import as_text
from sparseprior.core.errors import InputError
from sparseprior.data.files import writing
from sparseprior.data.files.atomic import check_writable, replacing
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
        self.write_batches([table])

    def write_batches(self, batches: Iterable[pl.DataFrame]) -> None:
        if self.file_format is None and sys.stdout.isatty():
            show((first := next(iter(batches))).head(_ROWS_SHOWN))
            if len(first) > _ROWS_SHOWN:
                say(f"These are the first {_ROWS_SHOWN} rows; --out writes all.")
        elif self.out is None:
            writing.write(batches, sys.stdout.buffer, self.file_format or "csv")
        else:
            sizes: list[int] = []
            with replacing(self.out) as stream:
                writing.write(_counted(batches, sizes), stream, self.file_format or "csv")
            say(f"Wrote {sum(sizes):,} rows to {self.out}.")


def _counted(batches: Iterable[pl.DataFrame], sizes: list[int]) -> Iterator[pl.DataFrame]:
    for table in batches:
        sizes.append(len(table))
        yield table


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
        check_writable(path)
    # Names that differ only in case or in how accents are stored are one file on macOS and Windows.
    places = [unicodedata.normalize("NFC", str(path.resolve())).casefold() for path in paths]
    for path, place in zip(paths, places, strict=True):
        if any(_is_source(path, source) for source in sources):
            raise InputError(f"{path} is an input, and would be overwritten; choose another name.")
        if places.count(place) > 1:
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
    encoding = sys.stdout.encoding
    return as_text(cell).encode(encoding, "backslashreplace").decode(encoding)
