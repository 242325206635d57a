"""Writing a table as CSV, Parquet or JSON, a batch at a time."""

import re
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import IO

import polars as pl

from sparseprior.core.errors import InputError

FORMATS = ("csv", "tsv", "parquet", "json", "jsonl")

# A spreadsheet runs a cell that starts with one of these signs, unless it is just a signed number.
# It may be set to split cells at another separator than ours, so each may start one.
_SIGNS = "=+\\-@\uff1d\uff0b\uff0d\uff20"
_FORMULA = re.compile(
    rf"(?:^|(?<=[,;|\t\r\n]))(?=[\s\"]*[{_SIGNS}])"
    r"(?! *[+-](?:[0-9]+\.?[0-9]*|inf)[\])]?(?:[,;|]|\Z))"
    r"|^(?=[\t\r])"
)


def format_of(path: str) -> str:
    """The format that a file's name asks for; CSV where it has no ending."""
    ending = Path(path).suffix.lower().lstrip(".") or "csv"
    if ending not in FORMATS:
        raise InputError(f"Cannot write .{ending}; the formats are {', '.join(FORMATS)}.")
    return ending


def write(batches: Iterable[pl.DataFrame], stream: IO[bytes], file_format: str) -> None:
    """The writing is left to Python, whose errors name the cause."""
    if file_format == "parquet":
        _write_parquet(batches, stream)
        return
    stream.write(b"[" * (file_format == "json"))
    for later, table in enumerate(batches):
        if pl.Binary in table.dtypes:
            raise InputError("Labels that are raw bytes can be written only as Parquet.")
        table = table.with_columns(pl.col(pl.Duration).dt.to_string())
        if file_format == "json":
            text = "," * bool(later) + table.write_json()[1:-1]
        elif file_format == "jsonl":
            text = table.write_ndjson()
        else:
            separator = "," if file_format == "csv" else "\t"
            text = _without_formulas(table).write_csv(separator=separator, include_header=not later)
        stream.write(text.encode())
    stream.write(b"]" * (file_format == "json"))


def _write_parquet(batches: Iterable[pl.DataFrame], stream: IO[bytes]) -> None:
    """Polars cannot append to a file, and a later batch may need a wider type."""
    with tempfile.TemporaryDirectory(prefix="sparseprior-") as folder:
        scans: list[pl.LazyFrame] = []
        whole = Path(folder, "whole")
        for table in batches:
            table.write_parquet(part := Path(folder, str(len(scans))))
            scans.append(pl.scan_parquet(part, glob=False))
        pl.concat(scans, how="vertical_relaxed", parallel=False).sink_parquet(whole)
        with whole.open("rb") as content:
            shutil.copyfileobj(content, stream)


def _without_formulas(table: pl.DataFrame) -> pl.DataFrame:
    columns = (_escaped(table[:, at].alias(str(at))) for at in range(table.width))
    return pl.DataFrame(
        {_FORMULA.sub("'", name): cells for name, cells in zip(table.columns, columns, strict=True)}
    )


def _escaped(cells: pl.Series) -> pl.Series:
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return cells
    text = cells.cast(pl.String)
    risky = text.filter(text.str.contains(rf"[{_SIGNS}]|^[\t\r]")).unique()
    return text.replace(risky, [_FORMULA.sub("'", cell) for cell in risky]) if len(risky) else text
