"""pandas, Polars and Arrow tables: columns out of them, and results back into the same kind."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sparseprior.core.errors import InputError
from sparseprior.core.types import Array
from sparseprior.data import labels

DEFAULT_BACKEND = "polars"


class Coded(NamedTuple):
    """A column of labels: the distinct ones, and each row's position among them or -1."""

    distinct: Array
    codes: Array


Column = Array | Coded


def backend_of(table: object) -> str:
    """The library that a table or a column comes from; Polars for anything else."""
    library = type(table).__module__.partition(".")[0]
    return library if library in ("pandas", "pyarrow") else DEFAULT_BACKEND


def is_tabular(value: object) -> bool:
    return type(value).__module__.partition(".")[0] in ("pandas", "polars", "pyarrow")


def named_columns(table: object, names: Sequence[str]) -> list[Column]:
    import narwhals.stable.v2 as nw

    if isinstance(table, dict):
        return [columns_of(table[name])[0][0] for name in _known(names, list(table))]
    try:
        frame = nw.from_native(table, eager_only=True)  # type: ignore[call-overload]
    except TypeError:
        raise InputError(
            f"data= takes a pandas, Polars or Arrow table in memory, not {type(table).__name__}."
        ) from None
    return [_column(frame.get_column(name)) for name in _known(names, frame.columns)]


def columns_of(values: Any) -> tuple[list[Column], tuple[str, ...]]:
    """An array, list, series or table as columns, with their names where it has any."""
    if is_tabular(values):
        import narwhals.stable.v2 as nw

        found = nw.from_native(values, allow_series=True, pass_through=True)
        if isinstance(found, nw.Series):
            return [_column(found)], (found.name,) if isinstance(found.name, str) else ()
        if isinstance(found, nw.DataFrame):
            return named_columns(values, found.columns), tuple(map(str, found.columns))
    return [_array(values)], ()


def _array(values: Any) -> Array:
    if isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), np.array(None), values.data)
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError("The rows have unequal numbers of columns.") from None
    # NumPy turns the numbers and NaNs of a mixed list into text.
    mixed = array.dtype.kind == "U" and isinstance(values, list | tuple)
    return np.array(values, dtype=object) if mixed else array


def _known(names: Sequence[str], present: Sequence[str]) -> Sequence[str]:
    for name in names:
        if name not in present:
            listed = ", ".join(map(repr, present[:30]))
            raise InputError(f"There is no column {name!r}; the columns are {listed}.")
    return names


def _column(series: Any) -> Column:
    import narwhals.stable.v2 as nw

    dtype = series.dtype
    if dtype.is_float() or dtype.is_decimal():
        return np.asarray((series if dtype.is_float() else series.cast(nw.Float64)).to_numpy())
    if dtype.is_integer() and not series.null_count():
        return np.asarray(series.to_numpy())
    if dtype in (nw.Duration, nw.Datetime) and getattr(dtype, "time_zone", None) is None:
        return np.asarray(series.to_numpy())
    if dtype == nw.Object:
        return np.asarray(series.to_numpy(), dtype=object)
    if dtype.is_integer():
        return np.array(series.to_list(), dtype=object)
    distinct, codes = _factorised(series.to_native())
    ordered, position = labels.encode(labels.as_array(distinct))
    return Coded(ordered, np.append(position, -1)[codes])


def _factorised(native: Any) -> tuple[list[object], Array]:
    """Each library's own hashing, which is far faster than making Python strings of every row."""
    backend = backend_of(native)
    if backend == "pandas":
        codes, distinct = native.factorize()
        return distinct.tolist(), codes
    if backend == "pyarrow":
        coded = native.dictionary_encode().unify_dictionaries().combine_chunks()
        return coded.dictionary.to_pylist(), coded.indices.cast("int64").fill_null(-1).to_numpy()
    native = native.alias("")  # Polars reads a name such as ^a$ as a pattern
    distinct = native.drop_nulls().unique()
    codes = native.replace_strict(distinct, np.arange(len(distinct)), default=-1)
    return distinct.to_list(), codes.cast(int).to_numpy()


def build(columns: dict[str, Array], backend: str) -> Any:
    """A table of the given library."""
    import narwhals.stable.v2 as nw

    native = {name: _storable(column) for name, column in columns.items()}
    return nw.from_dict(native, backend=backend).to_native()  # type: ignore[arg-type]


def _storable(column: Array) -> Any:
    if column.dtype != object:
        return column
    entries = column.tolist()
    mixed = len(set(map(type, entries)) - {type(None)}) > 1
    return [str(entry) for entry in entries] if mixed else entries
