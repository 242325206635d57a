"""The type of a column of labels, in a form that can be saved and given back to a summary."""

from typing import Any, TypeAlias

LabelType: TypeAlias = tuple[Any, ...]  # the name of a narwhals type and its arguments, or ()

_INTEGERS = [f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64, 128)]
_NULLABLE = {*_INTEGERS, "Float32", "Float64", "boolean"}  # of pandas
_ARGUMENTS = {
    "Datetime": ("time_unit", "time_zone"),
    "Duration": ("time_unit",),
    "Decimal": ("precision", "scale"),
    "Enum": ("categories",),
    **dict.fromkeys([*_INTEGERS, "Float32", "Categorical"], ()),
}


def of(series: Any) -> LabelType:
    if series.implementation.is_pandas() and (own := str(series.to_native().dtype)) in _NULLABLE:
        return "Nullable", own
    name = type(series.dtype).__name__
    if name not in _ARGUMENTS:
        return ()
    return name, *(getattr(series.dtype, argument) for argument in _ARGUMENTS[name])


def restored(series: Any, label_type: LabelType) -> Any:
    """A narwhals series of labels, in the type that they came in."""
    import narwhals.stable.v2 as nw

    if label_type[:1] == ("Nullable",) and series.implementation.is_pandas():
        return nw.from_native(series.to_native().astype(label_type[1]), series_only=True)
    if not label_type or label_type[0] not in _ARGUMENTS or of(series) == label_type:
        return series
    name, *arguments = label_type
    only_text = name in ("Enum", "Categorical") and not series.implementation.is_pandas()
    if only_text and (series.dtype != nw.String or not _are_text(*arguments)):
        return series
    return series.cast(getattr(nw, name)(*arguments))


def _are_text(categories: tuple[object, ...] = ()) -> bool:
    return all(isinstance(category, str) for category in categories)
