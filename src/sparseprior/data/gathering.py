"""What a user passes as values, groups and further columns, checked and counted."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sparseprior.core import limits
from sparseprior.core.errors import InputError
from sparseprior.core.types import Array, Kind
from sparseprior.data import features as feature_columns
from sparseprior.data import forms, frames, labels
from sparseprior.data.features import Feature, hashes
from sparseprior.data.forms import Censoring, Form
from sparseprior.data.frames import Coded, Column, Given
from sparseprior.data.matrix import VALUE, Records
from sparseprior.data.rows import Rows
from sparseprior.data.tally import Tally
from sparseprior.data.values import coded, entries, numbers

_MOST_ORDERED = 1_000  # levels of a column's type; more are taken as plain categories


def gather(
    values: Any,
    groups: Any = None,
    *,
    data: Any = None,
    kind: Kind | None,
    features: Sequence[str | Feature] | None = (),
    order: Sequence[Any] | None = None,
    censoring: Censoring | None = None,
    value_names: tuple[str, ...] = (),
    group_names: tuple[str, ...] = (),
    **further: Any,
) -> Rows:
    """Count arrays, or columns of `data`. With no `kind`, the type of the values decides.

    The `further` columns are `counts` and those of a `Form`. Named columns are put in the order of
    `value_names` and `group_names`. A group whose values are all missing is kept, with no rows.
    """
    for name in further.keys() - {"counts", *forms.COLUMNS}:
        raise TypeError(f"There is no argument {name!r}.")
    given = {name: _resolve(one, data, False) for name, one in further.items() if one is not None}
    of_values = _resolve(values, data, kind == "categorical" or order is not None).ordered_as(
        value_names
    )
    of_groups = _resolve(groups, data, True).ordered_as(group_names)
    _check_rows({"values": of_values, "groups": of_groups, **given})
    form = _form(given, censoring, order, of_values, kind)
    columns = {name: numbers(one.columns[0], name) for name, one in given.items()}
    wanted: list[str | Feature] = (
        [features] if isinstance(features, str) else list(() if features is None else features)
    )

    levels, found, present = entries(of_values, _kind_to_read(form, kind))
    distinct, group = _group_codes(of_groups.columns) if of_groups.columns else (None, None)
    group = np.zeros(len(found), np.int64) if group is None else group
    counts = _counts(columns.pop("counts", None))
    present = np.all([present, group >= 0, *(own == own for own in columns.values())], axis=0)
    left_out = int(len(present) - present.sum() if counts is None else counts[~present].sum())
    present &= _informative(found, columns)
    known: tuple[Feature, ...] = ()
    if wanted or columns.keys() - {"trials"}:
        known, x = _features(wanted, data, of_values, of_groups, len(found))
        by_group = None if distinct is None or not wanted else np.append(hashes(distinct), 0)[group]
        records = Records.new(found, x, by_group)
        if form.censored is not None:
            records = records._replace(side=forms.sides(columns["censored"], form.censoring) + 0.0)
        found = records._replace(
            exposure=columns.get("exposure", records.exposure),
            weight=columns.get("weights", records.weight),
        ).matrix
    if form.trials is not None:
        group, found, counts, present = _as_single_trials(
            group, found, counts, present, columns["trials"]
        )
    if not (kept := present if counts is None else present & (counts > 0)).all():
        group, found, counts = group[kept], found[kept], None if counts is None else counts[kept]
    if levels is not None:
        found = found.astype(float)
        codes = found if found.ndim == 1 else found[:, VALUE]
        levels, codes[:] = labels.drop_unused(levels, codes.astype(np.int64))
        limits.refuse_past(limits.CATEGORIES, len(levels), "categories")
    tally = Tally.of(group, found, counts, 1 if distinct is None else len(distinct), levels)
    backend = frames.backend_of(values if data is None else data)
    names = of_values.names, of_groups.names
    return Rows(tally, distinct, left_out, *names, backend, of_groups.types, known, form)


def group_labels(groups: Any, data: Any, names: tuple[str, ...]) -> Coded:
    """The labels of a table's rows; by default, in the columns with these names or in "group"."""
    given = _resolve(list(names) or "group" if groups is None else groups, data, True)
    return _group_codes(given.ordered_as(names).columns)


def exposures_of(exposure: Any, data: Any) -> Array:
    """One number, or one for each row."""
    given = _resolve(
        exposure if isinstance(exposure, str) or np.ndim(exposure) else [exposure],
        data if isinstance(exposure, str) else None,
        False,
    )
    found = numbers(given.columns[0], "exposure")
    forms.refuse_where(~(found >= 0), "exposure must not be missing or negative", found)
    return found.squeeze()


def _resolve(argument: Any, data: Any, as_labels: bool) -> Given:
    if argument is None:
        return Given([])
    if data is None and isinstance(argument, str):
        raise InputError(f"{argument!r} looks like a column name; pass its table as data=.")
    names = [argument] if isinstance(argument, str | int) else argument
    listed = data is not None and isinstance(names, list | tuple) and len(names)
    if listed and all(isinstance(name, str | int) for name in names):
        return frames.named_columns(data, names, as_labels=as_labels)
    return frames.columns_of(argument, as_labels=as_labels)


def _check_rows(arguments: Mapping[str, Given]) -> None:
    if not arguments["values"].columns:
        raise InputError("values has no columns.")
    lengths = {}
    for name, given in arguments.items():
        several = name in ("values", "groups")
        for column in given.columns:
            shape = (column.codes if isinstance(column, Coded) else column).shape
            if not 1 <= len(shape) <= 1 + several or (len(given.columns) > 1 and not several):
                raise InputError(f"{name} must hold one entry per row, but has shape {shape}.")
            lengths[name] = shape[0]
    if len(set(lengths.values())) > 1:
        sizes = ", ".join(f"{name} has {length:,}" for name, length in lengths.items())
        raise InputError(f"The lengths are unequal: {sizes}.")
    frames.shared_index(arguments)


def _form(
    given: Mapping[str, Given],
    censoring: Censoring | None,
    order: Sequence[Any] | None,
    values: Given,
    kind: Kind | None,
) -> Form:
    if censoring is not None and "censored" not in given:
        raise InputError(
            "censoring says which side the censored values are on; pass censored= too."
        )
    name, *arguments = values.types[0] if len(values.types) == 1 and values.types[0] else ("",)
    if (
        order is None
        and name == "Enum"
        and kind in (None, "categorical")
        and 1 < len(arguments[0]) <= _MOST_ORDERED
    ):
        order = arguments[0]
    names = {
        name: (*one.names, forms.UNNAMED)[0] for name, one in given.items() if name != "counts"
    }
    return Form(**names, censoring=censoring or "right", order=forms.ordered(order))


def _kind_to_read(form: Form, kind: Kind | None) -> Kind | None:
    numeric = [
        name
        for name in ("trials", "exposure", "censored")
        if getattr(form, name) is not None and form.order is None
    ]
    if numeric and kind in ("categorical", "vector"):
        raise InputError(f"{numeric[0]} goes with one column of numbers, not with {kind} values.")
    if form.order is not None and kind not in (None, "categorical"):
        raise InputError(f"order goes with categories, not with {kind} values.")
    return "categorical" if form.order is not None else kind or ("continuous" if numeric else None)


def _counts(counts: Array | None) -> Array | None:
    if counts is not None:
        forms.refuse_where(np.isnan(counts), "counts must be whole and not negative", counts)
        forms.check_whole("counts", counts)
        if counts.sum() > 2**53:
            raise InputError(
                f"counts add up to {counts.sum():g}, more than can be counted exactly."
            )
    return counts


def _informative(values: Array, columns: Mapping[str, Array]) -> Array:
    """Refuse what cannot be. A row with no weight or no exposure is sound, but tells nothing."""
    if columns and values.ndim > 1:
        raise InputError(
            f"{next(iter(columns))} goes with one column of values, and these are vectors."
        )
    told = np.ones(len(values), bool)
    for name in columns.keys() & {"weights", "exposure"}:
        forms.refuse_where(columns[name] < 0, f"{name} must not be negative", columns[name])
        told &= columns[name] > 0
    if "exposure" in columns:
        forms.refuse_where(values < 0, "With an exposure, values must not be negative", values)
        forms.refuse_where(
            (values > 0) & (columns["exposure"] == 0),
            "Events need some exposure",
            values,
            columns["exposure"],
        )
    if "trials" in columns:
        forms.check_whole("trials", columns["trials"])
        forms.check_whole("With trials, values are hits, which", values)
        forms.refuse_where(
            values > columns["trials"],
            "There cannot be more hits than trials",
            values,
            columns["trials"],
        )
    return told


def _features(
    wanted: list[str | Feature], data: Any, values: Given, groups: Given, rows: int
) -> tuple[tuple[Feature, ...], Array]:
    if not wanted:
        return (), np.zeros((rows, 0))
    first, names = values.columns[0], [getattr(one, "name", one) for one in wanted]
    if len(values.columns) > 1 or (not isinstance(first, Coded) and first.shape[1:] > (1,)):
        raise InputError("Features serve one column of values, and these are vectors.")
    for name in names:
        if name in values.names:
            raise InputError(f"{name!r} is the value itself, so it cannot be a feature.")
        if names.count(name) > 1:
            raise InputError(f"The feature {name!r} is named twice.")
    known, x = feature_columns.read(data, wanted, as_labels=groups.names)
    _check_rows({"values": values, "the features": Given([x[:, 0]])})
    return known, x


def _as_single_trials(
    group: Array, found: Array, counts: Array | None, present: Array, trials: Array
) -> tuple[Array, Array, Array, Array]:
    """Each row as two: its hits, which are ones, and its misses."""
    found = np.concatenate([found, found])
    values = found if found.ndim == 1 else found[:, VALUE]
    hits = values[: len(trials)]
    each = np.nan_to_num([hits, trials - hits]) * (1 if counts is None else counts)
    values[:] = np.repeat([1, 0], len(trials))
    return np.tile(group, 2), found, _counts(each.ravel()), np.tile(present, 2)  # type: ignore[return-value]


def _group_codes(columns: list[Column]) -> Coded:
    """Several columns give tuples as labels."""
    first = columns[0]
    if not isinstance(first, Coded) and first.ndim == 2:
        columns = list(first.T)
    parts = [coded(column) for column in columns]
    if len(parts) == 1:
        return parts[0]
    present = np.all([part.codes >= 0 for part in parts], axis=0)
    joint = np.zeros(present.sum(), np.int64)
    for part in parts:
        combinations, joint = labels.encode(joint * len(part.distinct) + part.codes[present])
    example = np.empty(len(combinations), np.int64)
    example[joint] = present.nonzero()[0]
    tuples = zip(*(labels.plain(part.distinct[part.codes[example]]) for part in parts), strict=True)
    codes = np.full(len(present), -1)
    codes[present] = joint
    return Coded(labels.as_array(list(tuples)), codes)
