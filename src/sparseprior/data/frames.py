"""pandas, Polars and Arrow tables: columns out of them, and results back into the same kind."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from sparseprior.core.errors import InputError
from sparseprior.core.types import Array
from sparseprior.data import identity, label_types, labels
from sparseprior.data.label_types import LabelType

DEFAULT_BACKEND = "polars"

_ROWS = (list, tuple, np.ndarray)
# The types that hold integers past 64 bits, with their ranges. Wider ones are given as text.
_WIDE = {
    "polars": {"Int128": (-(2**127), 2**127), "UInt128": (0, 2**128)},
    "pyarrow": {"Decimal": (1 - 10**38, 10**38)},
}


class Coded(NamedTuple):
    """A column of labels: the distinct ones, and each row's position among them or -1."""

    distinct: Array
    codes: Array


Column = Array | Coded


class Given(NamedTuple):
    """One argument's columns, with what is known of them."""

    columns: list[Column]
    names: tuple[str, ...] = ()
    types: tuple[LabelType, ...] = ()
    row_index: Any = None  # pandas'

    def ordered_as(self, known: Sequence[str]) -> "Given":
        if len(self.names) < 2:
            return self
        order = in_order(self.names, known)
        names, types = tuple(self.names[at] for at in order), tuple(self.types[at] for at in order)
        return Given([self.columns[at] for at in order], names, types, self.row_index)


def library_of(value: object) -> str | None:
    """The library of a table or a column, which may be of someone else's subclass."""
    homes = (kind.__module__.partition(".")[0] for kind in type(value).__mro__)
    return next((home for home in homes if home in ("pandas", "polars", "pyarrow", "dask")), None)


def backend_of(table: object) -> str:
    """The library in which to give results; Polars for plain arrays."""
    library = library_of(table)
    return library if library in ("pandas", "pyarrow") else DEFAULT_BACKEND


def named_columns(table: object, names: Sequence[Any], *, as_labels: bool) -> Given:
    import narwhals.stable.v2 as nw

    if isinstance(table, dict):
        each = [columns_of(table[name], as_labels=as_labels) for name in _known(names, list(table))]
    else:
        try:
            frame = nw.from_native(table, eager_only=True)  # type: ignore[call-overload]
        except TypeError:
            raise InputError(
                "data= takes a pandas, Polars or Arrow table in memory, "
                f"not {type(table).__name__}."
            ) from None
        each = [_series(frame.get_column(name), as_labels) for name in _known(names, frame.columns)]
    columns, types = [one.columns[0] for one in each], [one.types or ((),) for one in each]
    index = shared_index(dict(zip(map(repr, names), each, strict=True)))
    return Given(columns, tuple(map(str, names)), tuple(own[0] for own in types), index)


def columns_of(values: Any, *, as_labels: bool) -> Given:
    """An array, list, series or table as columns. Labels never pass through floats."""
    if library := library_of(values):
        import narwhals.stable.v2 as nw

        native = _wrapped(values, library)
        found = nw.from_native(native, allow_series=True, pass_through=True)
        if isinstance(found, nw.Series):
            given = _series(found, as_labels)
            return given if native is values else given._replace(row_index=None)
        if isinstance(found, nw.DataFrame):
            return named_columns(values, found.columns, as_labels=as_labels)
    return Given([as_array(values)])


def shared_index(arguments: Mapping[str, Given]) -> Any:
    """pandas pairs rows by index, and arrays by position. Where the two differ, neither is safe."""
    indexes = [
        (name, one.row_index) for name, one in arguments.items() if one.row_index is not None
    ]
    for name, index in indexes[1:]:
        if len(index) == len(indexes[0][1]) and not index.equals(indexes[0][1]):
            raise InputError(
                f"{indexes[0][0]} and {name} have different indexes. Put them in one table to pair "
                "their rows by index, or call .to_numpy() on each to pair them by position."
            )
    return indexes[0][1] if indexes else None


def in_order(names: Sequence[str], known: Sequence[str]) -> list[int]:
    """The positions that put named columns in the order of the known ones.

    Columns under new names are taken as they come, unless a known name is out of its place.
    """
    if sorted(names) == sorted(known) and len(set(names)) == len(names):
        return list(map(names.index, known))
    if len(names) == len(known) and any(
        a != b and a in known for a, b in zip(names, known, strict=True)
    ):
        raise InputError(f"The columns {list(names)} do not match the earlier {list(known)}.")
    return list(range(len(names)))


def as_array(values: Any) -> Array:
    """NumPy would make a list's integers floats, its numbers text, and all text equally long."""
    if isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), np.array(None), values.data)
    if not isinstance(values, list | tuple):
        return np.asarray(values)
    if not any(issubclass(kind, _ROWS) for kind in set(map(type, values))):
        return labels.as_array(list(values))
    if len({len(row) if isinstance(row, _ROWS) else -1 for row in values}) > 1:
        raise InputError("The rows have unequal numbers of columns.")
    cells = as_array([cell for row in values for cell in row])
    return cells.reshape(len(values), len(values[0]), *cells.shape[1:])


def _wrapped(values: Any, library: str) -> Any:
    """An index, or a library's own array, as that library's series."""
    home = import_module(library)
    if library == "pandas" and isinstance(values, home.Index | home.api.extensions.ExtensionArray):
        return home.Series(values.to_flat_index() if isinstance(values, home.Index) else values)
    if library == "pyarrow" and isinstance(values, home.Array):
        return home.chunked_array([values])
    return values


def _known(names: Sequence[str], present: Sequence[str]) -> Sequence[str]:
    for name in names:
        if name not in present:
            listed = ", ".join(map(repr, present[:30]))
            raise InputError(f"There is no column {name!r}; the columns are {listed}.")
    return names


def _series(series: Any, as_labels: bool) -> Given:
    names = (series.name,) if isinstance(series.name, str) else ()
    index = series.to_native().index if series.implementation.is_pandas() else None
    return Given([_column(series, as_labels)], names, (label_types.of(series),), index)


def _column(series: Any, as_labels: bool) -> Column:
    import narwhals.stable.v2 as nw

    dtype = series.dtype
    narrow = dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128)
    if dtype.is_float() or (narrow and not series.null_count()):
        return np.asarray(series.to_numpy())
    if dtype.is_numeric() and not as_labels:
        return np.asarray(series.cast(nw.Float64).to_numpy())
    if dtype in (nw.Duration, nw.Datetime) and getattr(dtype, "time_zone", None) is None:
        return np.asarray(series.to_numpy())
    if dtype == nw.Object:
        return np.asarray(series.to_numpy(), dtype=object)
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
    return _listed(distinct), codes.cast(int).to_numpy()


def _listed(distinct: Any) -> list[object]:
    """Of a Polars series. Only pandas has a Python value for a time with a zone and nanoseconds."""
    if getattr(distinct.dtype, "time_zone", None) and (distinct.dt.nanosecond() % 1000).max():
        with suppress(ImportError):
            return list(distinct.to_pandas())
        raise InputError("Labels that are times with a zone and nanoseconds need pandas.")
    return list(distinct.to_list())


def build(
    columns: Mapping[str, Array], backend: str, types: Mapping[str, LabelType] | None = None
) -> Any:
    """A table of the given library, with columns of labels in the `types` that they came in."""
    import narwhals.stable.v2 as nw

    made = {name: _native(name, column, backend) for name, column in columns.items()}
    made.update((name, label_types.restored(made[name], to)) for name, to in (types or {}).items())
    return nw.from_dict(made).to_native()


def _native(name: str, column: Array, backend: Any) -> Any:
    import narwhals.stable.v2 as nw

    if column.dtype != object:
        return nw.new_series(name, column, backend=backend)
    entries = column.tolist()
    families = identity.families([entry for entry in entries if entry is not None])
    if len(families) > 1:
        entries = list(map(str, entries))
    elif backend != "pandas" and set(map(type, entries)) == {int}:
        digits = nw.new_series(name, list(map(str, entries)), backend=backend)
        fitting = [
            wide
            for wide, (low, high) in _WIDE[backend].items()
            if low <= min(entries) and max(entries) < high
        ]
        return digits.cast(getattr(nw, fitting[0])) if fitting else digits
    elif backend != "pandas" and any(getattr(entry, "nanosecond", 0) for entry in entries):
        instants = np.array([identity.key(entry)[1] for entry in entries], "M8[ns]")
        return nw.new_series(name, instants, backend=backend).dt.replace_time_zone("UTC")
    elif backend != "pandas" and families != {"text"}:
        entries = list(map(storable, entries))
    return nw.new_series(name, entries, backend=backend)


def storable(label: object) -> object:
    """As text, if only pandas has a column for it."""
    if isinstance(label, tuple):
        return tuple(map(storable, label))
    return str(label) if type(label).__name__ in ("Period", "Interval", "UUID") else label
