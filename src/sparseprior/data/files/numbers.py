"""Text cells as numbers. What could be read in two ways is refused."""

import re

import polars as pl

from sparseprior.data.files.cells import INFINITE, NO_CATEGORY, BadCellError, without
from sparseprior.data.files.durations import seconds_of
from sparseprior.data.values import measurement_among

# Words, the signs of statistical offices, Stata and SAS, and a spreadsheet's errors.
_MISSING = NO_CATEGORY + (
    r"|^(none|nil|missing|n\.?/?[adp]\.?|[?/x…]|\.{1,4}|\.[a-z]|\*+|[-\u2013\u2014]+|: ?[a-z]*"
    r"|\((na|[dsxn])\)|\[[cuwxz]\]|#(div/0|value|ref|num|null)!)$"
)

_GAPS = r"\s'\u2019"  # which set thousands apart, whatever the decimal mark
_MEASUREMENT = r"^[^\p{L}0-9]*([A-Z]{3}\s)?[0-9][0-9.,:/\s'\u2019-]*([eE][-+]?[0-9]+)?\s*\D{0,4}$"
_UNIT = r"^[^\p{L}]*[0-9](?:[eE][-+]?[0-9]+)?\s*([\p{L}%‰°][^0-9]*[23]?)$"
_OUTVOTED = 10  # so many doubtful cells are not settled by one that may be a slip
_DURATIONS = "seconds"
_MEND = "pass --decimal point or --decimal comma."
_OR_LABELS = ", or pass --kind categorical if these are labels."


def is_missing(cell: str) -> bool:
    return bool(re.match(_MISSING, cell))


def is_number(cell: str | None) -> bool:
    return bool(re.match(r"\W*\d[\d\W]*(\S+\s?){0,2}$", cell or ""))


def without_missing(cells: pl.Series) -> pl.Series:
    return without(cells, _MISSING)


def present_of(cells: pl.Series) -> pl.Series:
    return without_missing(cells).drop_nulls()


def holds_numbers(cells: pl.Series) -> bool:
    """Whether the cells are meant as measurements: most of them, or most distinct ones."""
    present = present_of(cells)
    if not len(present):
        return without(cells, NO_CATEGORY).drop_nulls().is_empty()
    distinct = present.unique()
    if any(2 * view.str.contains(_MEASUREMENT).sum() >= len(view) for view in (present, distinct)):
        return True
    if 2 * seconds_of(present.head(1_000)).count() > min(len(present), 1_000):
        return True
    return measurement_among(distinct.sort().to_list(), len(present)) is not None


class NumberReader:
    """Reads a file's numbers batch by batch: one decimal mark, and one unit in each column."""

    def __init__(self, mark: str | None) -> None:
        self._marks = [mark] if mark else [".", ","]
        self._currency: dict[str, str] = {}
        self.units: dict[str, str | None] = {}

    def read(self, columns: list[pl.Series], *, favours_point: bool) -> list[pl.Series]:
        """Int64 where every cell is written as a whole number, and otherwise Float64."""
        columns = [without_missing(cells) for cells in columns]
        bare = [self._bare(cells) for cells in columns]
        readings = {mark: [_parsed(cells, mark) for cells in bare] for mark in self._marks}
        failures = {mark: sum(c.null_count() for c in read) for mark, read in readings.items()}
        self._marks = [mark for mark in self._marks if failures[mark] == min(failures.values())]
        first, last = readings[self._marks[0]], readings[self._marks[-1]]
        for cells, numbers in zip(columns, first, strict=True):
            if (bad := numbers.is_null() & cells.is_not_null()).any():
                raise BadCellError(cells, bad, self._why_not(cells.filter(bad)[0]))
        if len(readings) > len(self._marks):
            _refuse_slip(columns, *readings.values())
        for cells, one, other in zip(columns, first, last, strict=True):
            if (differs := one != other).any():
                if not favours_point or cells.str.contains(",", literal=True).any():
                    raise BadCellError(cells, differs, f"may have decimals or thousands; {_MEND}")
                self._marks = ["."]
        return first

    def _bare(self, cells: pl.Series) -> pl.Series:
        """With a plain minus sign, and without the column's one currency sign or unit."""
        signs = cells.str.extract(r"(\p{Sc})").drop_nulls()
        if len(signs):
            sign = self._currency.setdefault(cells.name, signs[0])
            cells = cells.str.replace(rf"\s*[{sign}]\s*", "")
        cells = cells.str.replace("\u2212", "-", literal=True)
        if cells.name not in self.units and len(present := cells.drop_nulls().head(1_000)):
            self.units[cells.name] = _unit_of(present)
        unit = self.units.get(cells.name)
        if unit == _DURATIONS:
            # Written with no decimal mark, so that they read the same under either.
            return (seconds_of(cells) * 1e9).round().cast(pl.Int128).cast(pl.String) + "e-9"
        if unit is None:
            return cells
        suffix = rf"\s*{pl.escape_regex(unit)}{'s?' * (len(unit) > 2)}$"
        in_unit = cells.str.contains(f"{suffix}|^0$").fill_null(False)
        return cells.set(~in_unit, None).str.replace(suffix, "")

    def _why_not(self, cell: str) -> str:
        if cell.lower().lstrip("+-") in ("inf", "infinity"):
            return INFINITE
        if any(self.units.values()):
            return f"is not a number in the unit of the others. Mend it{_OR_LABELS}"
        if any(_parsed(pl.Series([cell]), mark)[0] is not None for mark in ".,"):
            return f"does not fit the decimal mark {self._marks[0]!r} of the other numbers."
        return f"is not a number. Mend it, name it with --missing{_OR_LABELS}"


def _unit_of(present: pl.Series) -> str | None:
    """What follows most of the numbers, in the singular; or, if they are durations, seconds."""
    units = present.str.extract(_UNIT).str.replace(r"(\p{L}{3})s$", "$1")
    is_one = units.n_unique() == 1 and not units.has_nulls()
    if not is_one and 2 * seconds_of(present).count() > len(present):
        return _DURATIONS
    return units.drop_nulls().mode().sort()[0] if 2 * units.count() > len(units) else None


def _refuse_slip(
    columns: list[pl.Series], points: list[pl.Series], commas: list[pl.Series]
) -> None:
    """One 2,5 typed among many numbers like 1.234 must not turn them into thousands."""
    telling = [one.is_null() != other.is_null() for one, other in zip(points, commas, strict=True)]
    doubtful = sum((one != other).sum() for one, other in zip(points, commas, strict=True))
    if doubtful >= _OUTVOTED * sum(tells.sum() for tells in telling):
        cells, tells = next(pair for pair in zip(columns, telling, strict=True) if pair[1].any())
        raise BadCellError(cells, tells, f"alone suggests the decimal mark of the rest; {_MEND}")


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
