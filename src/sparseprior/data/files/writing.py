"""Writing a table as CSV, Parquet or JSON."""

import io
from pathlib import Path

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


def encoded(table: pl.DataFrame, file_format: str) -> memoryview:
    """The bytes of the file. Writing them is left to Python, whose errors name the cause."""
    content = io.BytesIO()
    if file_format == "parquet":
        table.write_parquet(content)
        return content.getbuffer()
    if pl.Binary in table.dtypes:
        raise InputError("Labels that are raw bytes can be written only as Parquet.")
    table = table.with_columns(pl.col(pl.Duration).dt.to_string())
    if file_format == "json":
        table.write_json(content)
    elif file_format == "jsonl":
        table.write_ndjson(content)
    else:
        _without_formulas(table).write_csv(content, separator="," if file_format == "csv" else "\t")
    return content.getbuffer()


def _without_formulas(table: pl.DataFrame) -> pl.DataFrame:
    names = pl.select(_escaped(pl.lit(pl.Series(table.columns)))).to_series()
    text = table.with_columns(pl.col(pl.Categorical, pl.Enum).cast(pl.String))
    escaped = text.with_columns(_escaped(pl.col(pl.String)).name.keep())
    return escaped.rename(dict(zip(table.columns, names, strict=True)))


def _escaped(cell: pl.Expr) -> pl.Expr:
    runs = cell.str.contains(_FORMULA) & ~cell.str.contains(_SIGNED_NUMBER)
    return pl.when(runs).then("'" + cell).otherwise(cell)
