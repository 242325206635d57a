"""Columns of a file's cells: as categories, as counts, and as labels of a known type."""

from collections.abc import Iterable, Sequence

import polars as pl

from sparseprior.core.errors import InputError
from sparseprior.data.files.durations import as_durations, seconds_of

NO_CATEGORY = r"(?i)^(#?n/?a|<na>|nan|nat|null|\\n)$"
INFINITE = "is infinite. Mend it, or leave the cell empty."


class BadCellError(InputError):
    """`position` is that of the cell in its column, so that the caller can name the row."""

    def __init__(self, cells: pl.Series, bad: pl.Series, problem: str) -> None:
        self.position: int = bad.arg_true()[0]
        cell = cells[self.position]
        shown = "an empty cell" if cell is None else repr(str(cell)[:60])
        super().__init__(f"column {_name(cells)!r}: {shown} {problem}")


def column(frame: pl.DataFrame, name: str) -> pl.Series:
    """With a space after its name, since a series takes a name like `^a$` for a pattern."""
    return frame[name].alias(f"{name} ")


def put_back(frame: pl.DataFrame, columns: Iterable[pl.Series]) -> pl.DataFrame:
    """The frame with new cells for some that were taken with `column`."""
    return frame.with_columns(cells.alias(_name(cells)) for cells in columns)


def _name(cells: pl.Series) -> str:
    return cells.name.removesuffix(" ")


def categories(cells: pl.Series) -> pl.Series:
    return without(cells, NO_CATEGORY)


def counts(cells: pl.Series, values: pl.Series) -> pl.Series:
    """A row with neither a value nor a count is one missing row."""
    numbers = cells.cast(pl.Float64, strict=False).set(cells.is_null() & values.is_null(), 1)
    if (bad := ((numbers < 0) | (numbers % 1 != 0)).fill_null(True)).any():
        raise BadCellError(cells, bad, "is not a count, which is whole and not negative.")
    return numbers


def refuse_infinite(cells: pl.Series) -> None:
    if cells.dtype.is_float() and (bad := cells.is_infinite()).any():
        raise BadCellError(cells, bad, INFINITE)


def whole_if_all_are(cells: pl.Series) -> pl.Series:
    whole = cells.cast(pl.Int64, strict=False) if cells.dtype.is_float() else cells
    return whole if whole.eq_missing(cells).all() else cells


def without(cells: pl.Series, pattern: str) -> pl.Series:
    return cells.set(cells.str.contains(pattern).fill_null(False), None)


def without_codes(cells: pl.Series, codes: Sequence[str]) -> pl.Series:
    """Null where a cell is one of the user's codes for a missing value."""
    if not codes or not (
        cells.dtype.is_numeric() or cells.dtype in (pl.String, pl.Categorical, pl.Enum)
    ):
        return cells
    if cells.dtype.is_numeric():
        kind = pl.Float32 if cells.dtype == pl.Float32 else pl.Float64
        coded = cells.cast(kind).is_in(pl.Series(codes).cast(kind, strict=False).implode())
    else:
        coded = cells.cast(pl.String).is_in(codes)
    return pl.select(pl.when(~coded.fill_null(False)).then(cells)).to_series().alias(cells.name)


def labels_like(cells: pl.Series, known: pl.DataType) -> pl.Series:
    """Labels in the type of saved ones, so that the 7 of a CSV file is the saved group 7."""
    if cells.dtype == known or (cells.dtype.is_numeric() and known.is_numeric()):
        return cells
    text = cells.dt.to_string() if cells.dtype == pl.Duration else cells.cast(pl.String)
    if known in (pl.Categorical, pl.Enum):
        return text
    if known == pl.Boolean:
        typed = text.str.to_lowercase().replace_strict({"true": True, "false": False}, default=None)
    elif known in (pl.Date, pl.Datetime):
        iso = text.str.replace(" ", "T").str.replace(r"^([0-9-]{10})$", "${1}T00:00:00")
        offset = "%#z" if isinstance(known, pl.Datetime) and known.time_zone else ""
        typed = iso.str.to_datetime(
            f"%Y-%m-%dT%H:%M:%S%.f{offset}",
            time_unit=getattr(known, "time_unit", None),
            strict=False,
        ).cast(known)
        typed = cells.cast(known) if cells.dtype.is_temporal() else typed
    elif known == pl.Duration:
        typed = cells if cells.dtype == pl.Duration else as_durations(seconds_of(text))
    else:
        typed = text.cast(known, strict=False)
    if known.is_integer() and typed.null_count() > text.null_count():  # a narrow type gives way
        typed = text.cast(pl.Int128, strict=False)
    changed = typed.cast(pl.String) != text if known.is_integer() else False
    if known.is_decimal():
        places = text.str.extract(r"\.([0-9]*[1-9])").str.len_chars().fill_null(0)
        changed = places > getattr(known, "scale", 0)
    if (bad := (typed.is_null() | changed) & cells.is_not_null()).any():
        raise BadCellError(cells, bad, f"is unlike the saved labels, which are of type {known}.")
    return typed
