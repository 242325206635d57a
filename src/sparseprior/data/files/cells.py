"""Text cells as numbers and labels. What could be read in two ways is refused."""

from collections.abc import Iterable

import polars as pl

from sparseprior.core.errors import InputError

_NO_CATEGORY = ["na", "n/a", "#n/a", "<na>", "nan", "null", "\\n"]
_NO_NUMBER = [
    *_NO_CATEGORY,
    "n.a.",
    "none",
    "nil",
    "missing",
    "?",
    ".",
    "-",
    "--",
    "\u2013",
    "\u2014",
]

_INFINITE = "is infinite. Mend it, or leave the cell empty."

_GAPS = r"\s'\u2019"  # which set thousands apart, whatever the decimal mark
_MEASUREMENT = r"^[^\p{L}0-9]*([A-Z]{3}\s)?[0-9][0-9.,:/\s'\u2019-]*([eE][-+]?[0-9]+)?\s*\D{0,4}$"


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
    return _without(cells, _NO_CATEGORY)


def counts(cells: pl.Series, values: pl.Series) -> pl.Series:
    """A row with neither a value nor a count is one missing row."""
    numbers = cells.cast(pl.Float64, strict=False).set(cells.is_null() & values.is_null(), 1)
    if (bad := ((numbers < 0) | (numbers % 1 != 0)).fill_null(True)).any():
        raise BadCellError(cells, bad, "is not a count, which is whole and not negative.")
    return numbers


def refuse_infinite(cells: pl.Series) -> None:
    if cells.dtype.is_float() and (bad := cells.is_infinite()).any():
        raise BadCellError(cells, bad, _INFINITE)


def holds_numbers(cells: pl.Series) -> bool:
    """Whether most cells, or most distinct ones, are meant as numbers, perhaps with a unit."""
    present = _without(cells, _NO_NUMBER).drop_nulls()
    views = (present, present.unique())
    return any(2 * view.str.contains(_MEASUREMENT).sum() >= len(view) for view in views)


def _without(cells: pl.Series, spellings: list[str]) -> pl.Series:
    return cells.set(cells.str.to_lowercase().is_in(spellings).fill_null(False), None)


class NumberReader:
    """Reads a file's numbers batch by batch, holding them all to one decimal mark."""

    def __init__(self, mark: str | None) -> None:
        self._marks = [mark] if mark else [".", ","]
        self._currency: dict[str, str] = {}

    def read(self, columns: list[pl.Series], *, favours_point: bool) -> list[pl.Series]:
        """Int64 where every cell is written as a whole number, and otherwise Float64."""
        columns = [_without(cells, _NO_NUMBER) for cells in columns]
        bare = [self._bare(cells) for cells in columns]
        readings = {mark: [_parsed(cells, mark) for cells in bare] for mark in self._marks}
        failures = {mark: sum(c.null_count() for c in read) for mark, read in readings.items()}
        self._marks = [mark for mark in self._marks if failures[mark] == min(failures.values())]
        first, last = readings[self._marks[0]], readings[self._marks[-1]]
        for cells, numbers in zip(columns, first, strict=True):
            if (bad := numbers.is_null() & cells.is_not_null()).any():
                raise BadCellError(cells, bad, self._why_not(cells.filter(bad)[0]))
        for cells, one, other in zip(columns, first, last, strict=True):
            if (differs := one != other).any():
                if not favours_point or cells.str.contains(",", literal=True).any():
                    mend = "pass --decimal point or --decimal comma."
                    raise BadCellError(cells, differs, f"may have decimals or thousands; {mend}")
                self._marks = ["."]
        return first

    def _bare(self, cells: pl.Series) -> pl.Series:
        """With a plain minus sign, and without the column's one currency sign."""
        signs = cells.str.extract(r"(\p{Sc})").drop_nulls()
        if len(signs):
            sign = self._currency.setdefault(cells.name, signs[0])
            cells = cells.str.replace(rf"\s*[{sign}]\s*", "")
        return cells.str.replace("\u2212", "-", literal=True)

    def _why_not(self, cell: str) -> str:
        if cell.lower().lstrip("+-") in ("inf", "infinity"):
            return _INFINITE
        if any(_parsed(pl.Series([cell]), mark)[0] is not None for mark in ".,"):
            return f"does not fit the decimal mark {self._marks[0]!r} of the other numbers."
        return "is not a number. Mend it, or pass --kind categorical if these are labels."


def _parsed(cells: pl.Series, mark: str) -> pl.Series:
    """Null where a cell is not a number with this decimal mark."""
    apart = f"[{_GAPS}{',' if mark == '.' else '.'}]"
    grouped = (
        f"[1-9][0-9]{{0,2}}({apart}[0-9]{{3}})+|[1-9][0-9]?({apart}[0-9]{{2}})+{apart}[0-9]{{3}}"
    )
    fits = cells.str.contains(f"^[-+]?([0-9]*|{grouped})([{mark}][0-9]*)?([eE][-+]?[0-9]+)?$")
    plain = cells.set(~fits.fill_null(True), None).str.replace_all(apart, "")
    whole = plain.cast(pl.Int64, strict=False)
    if whole.null_count() == plain.null_count():
        return whole
    return plain.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


def labels_like(cells: pl.Series, known: pl.DataType) -> pl.Series:
    """Labels in the type of saved ones, so that the 7 of a CSV file is the saved group 7."""
    if cells.dtype == known or (cells.dtype.is_numeric() and known.is_numeric()):
        return cells
    text = cells.cast(pl.String)
    if known == pl.Boolean:
        typed = text.str.to_lowercase().replace_strict({"true": True, "false": False}, default=None)
    elif known in (pl.Date, pl.Datetime):
        iso = text.str.replace(" ", "T").str.replace(r"^([0-9-]{10})$", "${1}T00:00:00")
        offset = "%#z" if isinstance(known, pl.Datetime) and known.time_zone else ""
        typed = iso.str.to_datetime(f"%Y-%m-%dT%H:%M:%S%.f{offset}", strict=False).cast(known)
        typed = cells.cast(known) if cells.dtype.is_temporal() else typed
    else:
        typed = text.cast(known, strict=False)
    changed = typed.cast(pl.String) != text if known.is_integer() else False
    if (bad := (typed.is_null() | changed) & cells.is_not_null()).any():
        raise BadCellError(cells, bad, f"is unlike the saved labels, which are of type {known}.")
    return typed
