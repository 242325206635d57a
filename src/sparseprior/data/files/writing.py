"""Writing a table as CSV, Parquet or JSON."""

from pathlib import Path
from typing import BinaryIO

import polars as pl

from sparseprior.core.errors import InputError

FORMATS = ("csv", "tsv", "parquet", "json", "jsonl")

# A spreadsheet runs a cell that starts like this, unless it is just a signed number.
_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_SIGNED_NUMBER = r"^[+\-][0-9]+(\.[0-9]+)?$"


def format_of(path: str) -> str:
    """The format that a file's name asks for; CSV where it has no ending."""
    ending = Path(path).suffix.lower().lstrip(".") or "csv"
    if ending not in FORMATS:
        raise InputError(f"Cannot write .{ending}; the formats are {', '.join(FORMATS)}.")
    return ending


def write(table: pl.DataFrame, stream: BinaryIO, file_format: str) -> None:
    if file_format == "parquet":
        table.write_parquet(stream)
    elif file_format == "json":
        stream.write(table.write_json().encode() + b"\n")
    elif file_format == "jsonl":
        table.write_ndjson(stream)
    else:
        _without_formulas(table).write_csv(stream, separator="," if file_format == "csv" else "\t")


def _without_formulas(table: pl.DataFrame) -> pl.DataFrame:
    names = pl.select(_escaped(pl.lit(pl.Series(table.columns)))).to_series()
    text = table.with_columns(pl.col(pl.Categorical, pl.Enum).cast(pl.String))
    escaped = text.with_columns(_escaped(pl.col(pl.String)).name.keep())
    return escaped.rename(dict(zip(table.columns, names, strict=True)))


def _escaped(cell: pl.Expr) -> pl.Expr:
    runs = cell.str.contains(_FORMULA) & ~cell.str.contains(_SIGNED_NUMBER)
    return pl.when(runs).then("'" + cell).otherwise(cell)
