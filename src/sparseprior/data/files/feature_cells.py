"""A text file's feature columns: are they numbers, dates or categories?"""

import polars as pl

from sparseprior.data.features import FeatureKind
from sparseprior.data.files.cells import NO_CATEGORY, BadCellError, without
from sparseprior.data.files.durations import seconds_of
from sparseprior.data.files.numbers import present_of, without_missing
from sparseprior.data.values import measurement_among

_JUDGED = 5_000  # distinct cells
_MOSTLY = 0.8
_NUMBER = r"^[^\p{L}0-9#<>]{0,3}(0|[1-9][0-9]*)?([.,'\s][0-9]+)*([eE][-+]?[0-9]+)?\s*[%\p{Sc}]?$"
_ISO = r"^([0-9]{4})[-/]([0-9]{2})[-/]([0-9]{2})"
_ZONE = r"(:[0-9]{2}(\.[0-9]+)?) ?(Z|UTC|[-+][0-9:]{2,5})$"


def kind_of(cells: pl.Series) -> FeatureKind:
    """Other measurements count as numbers, so that one that cannot be read is refused."""
    present = present_of(cells)
    if not len(distinct := present.unique().sort()):
        return "nothing" if without(cells, NO_CATEGORY).drop_nulls().is_empty() else "categories"
    distinct = distinct.gather_every(len(distinct) // _JUDGED + 1)
    if distinct.str.contains(_ISO).sum() >= _MOSTLY * len(distinct):
        return "dates"
    numbers = distinct.str.contains(_NUMBER) | (
        distinct.str.contains(":") & seconds_of(distinct).is_not_null()
    )
    padded = distinct.str.contains("^0[0-9]+$").any()
    if (numbers.sum() >= _MOSTLY * len(distinct) and not padded) or measurement_among(
        distinct.to_list(), len(present)
    ):
        return "numbers"
    return "categories"


def dates(cells: pl.Series) -> pl.Series:
    """By the clock as it is written, whatever its zone."""
    cells = without_missing(cells)
    text = cells.str.replace(_ISO, "$1-$2-$3").str.replace(_ZONE, "$1").str.replace(" ", "T")
    text = text.str.replace(r"^(.{10})$", "${1}T00:00").str.replace(r"^(.{16})$", "$1:00")
    found = text.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f", time_unit="us", strict=False)
    if (bad := found.is_null() & cells.is_not_null()).any():
        raise BadCellError(cells, bad, "is not a date like 2024-03-31 or 2024-03-31 17:45.")
    return found
