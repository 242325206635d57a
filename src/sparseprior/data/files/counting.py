"""From a batch of a file's typed cells to counted rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from sparseprior.core.errors import InputError
from sparseprior.core.types import Kind
from sparseprior.data import forms
from sparseprior.data.features import Feature
from sparseprior.data.files.cells import BadCellError, column, labels_like
from sparseprior.data.files.censored_cells import limits
from sparseprior.data.files.layout import Layout
from sparseprior.data.files.piece import ROW, SIGNS, WANTED
from sparseprior.data.gathering import gather
from sparseprior.data.rows import Rows


def counted(
    frame: pl.DataFrame, layout: Layout, kind: Kind | None, features: Sequence[str | Feature]
) -> Rows:
    values, groups = (("value",), ("group",)) if layout.wide else (layout.values, layout.groups)
    frame = _stacked(frame) if layout.wide else frame
    data = {name: column(frame, name) for name in frame.select(WANTED).columns}
    options: dict[str, Any] = {"counts": layout.count, **layout.details}
    if "censored" in options:
        options["censoring"] = layout.censoring
    if layout.order:
        options["order"] = _order(layout.order, data[values[0]].dtype)
    try:
        if SIGNS in frame.columns:
            data[values[0]], sides = limits(data[values[0]], frame[SIGNS].struct[0])
            flags = data[options["censored"]] if "censored" in options else pl.Series([0])
            flagged = forms.sides(flags.cast(pl.Float64).to_numpy(), layout.censoring)
            options |= {"censored": np.where(sides.is_null(), flagged, sides), "censoring": "both"}
        rows = gather(values, groups, data=data, kind=kind, features=features, **options)
    except forms.BadRowError as error:
        rule, position, held = error.args
        raise forms.BadRowError(rule, frame[ROW][position], held) from None
    if SIGNS in frame.columns and (name := layout.details.get("censored")):
        rows = replace(rows, form=replace(rows.form, censored=name, censoring=layout.censoring))
    return rows


def _order(texts: Sequence[str], dtype: pl.DataType) -> list[object]:
    try:
        return labels_like(pl.Series("--order", texts), dtype).to_list()
    except BadCellError:
        raise InputError(f"--order must list labels of the values' type, {dtype}.") from None


def _stacked(wide: pl.DataFrame) -> pl.DataFrame:
    """One row per filled cell. Groups differ in length, so an empty cell is not a missing row."""
    cells = wide.select(WANTED)
    if len({dtype.is_numeric() for dtype in cells.dtypes if dtype != pl.Null}) > 1:
        raise InputError("Only some columns hold numbers; name the groups' columns with --value.")
    stacked = cells.unpivot(variable_name="\0group", value_name="\0value")
    stacked = stacked.rename({"\0group": "group", "\0value": "value"})
    if SIGNS in wide.columns:
        signs = pl.concat(wide[SIGNS].struct.unnest().get_columns())
        stacked = stacked.with_columns(signs.to_frame().to_struct(SIGNS))
    return stacked.drop_nulls("value")
