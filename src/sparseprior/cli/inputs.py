"""From a command's arguments to its prior and its posterior."""

from __future__ import annotations

import csv
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import click
import numpy as np
import polars as pl

from sparseprior.api import streaming
from sparseprior.cli.console import say
from sparseprior.core.errors import InputError
from sparseprior.core.types import Kind
from sparseprior.data import forms, frames, labels
from sparseprior.data.excerpt import Excerpt
from sparseprior.data.files.cells import labels_like
from sparseprior.data.files.layout import Layout
from sparseprior.data.files.table import STANDARD_INPUT, TableFile, rereadable
from sparseprior.data.forms import Censoring, Form
from sparseprior.data.rows import Rows
from sparseprior.data.tally import Tally
from sparseprior.posterior.posterior import Posterior
from sparseprior.posterior.prior import Prior
from sparseprior.storage import saved

_MARKS = {"point": ".", "comma": ",", None: None}


@dataclass
class Inputs:
    """A saved file, a table, or both. Each is read when first needed, and described as it is."""

    saved_path: str | None = None
    table_path: str | None = None
    groups: tuple[str, ...] = ()
    values: tuple[str, ...] = ()
    count: str | None = None
    wide: bool = False
    sheet: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    missing: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    trials: str | None = None
    exposure: str | None = None
    weights: str | None = None
    censored: str | None = None
    censoring: Censoring | None = None
    order: tuple[str, ...] = ()
    each_row: bool = False  # the table's rows are to be predicted, and need no values
    kind: Kind | None = None
    support: tuple[float, float] | None = None
    step: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.support is not None and len(self.support) != 2:
            raise click.UsageError("--support takes two numbers, such as 0,100 or 0,inf.")
        if self.saved_path and (
            self.kind or self.support or self.features or self.order or self.step is not None
        ):
            raise click.UsageError(
                "A saved prior has its --features, --order, --kind, --support and --step already."
            )

    @property
    def paths(self) -> list[str]:
        return [path for path in (self.saved_path, self.table_path) if path is not None]

    @property
    def has_rows(self) -> bool:
        return self.table_path is not None or isinstance(self._saved, Posterior)

    @property
    def learning_options(self) -> dict[str, Any]:
        """Ask once the table is read, since its values may decide the kind."""
        return {"kind": self.table.kind, "support": self.support, "step": self.step}

    @cached_property
    def prior(self) -> Prior:
        """The saved one, or else one learned from the table."""
        if self._saved is not None:
            return self._saved.prior if isinstance(self._saved, Posterior) else self._saved
        prior = streaming.prior_from(self._excerpt, **self.learning_options, seed=self.seed)
        say(f"Learned a prior: {prior.model.describe()}.")
        return prior

    @cached_property
    def posterior(self) -> Posterior:
        """The prior conditioned on the saved rows, if any, and on the table's."""
        if self._saved is None and self._excerpt.whole:
            return self.prior._condition(self._excerpt.rows)
        earlier = self._saved if isinstance(self._saved, Posterior) else None
        if self.table_path is None:
            if earlier is None:
                raise click.UsageError(f"{self.saved_path} holds a prior and no rows; add a TABLE.")
            return earlier
        return self.of_table if earlier is None else earlier._condition(self.of_table._counted)

    @property
    def of_table(self) -> Posterior:
        """The prior conditioned on the table's rows alone."""
        added = streaming.condition_on(self.prior, self.table.batches())
        if self._saved is not None:
            self._describe(added._counted, added.rows.sum())
        return added

    @property
    def saved_groups(self) -> Posterior:
        """The saved posterior; or, under a saved prior, one to which every group is new."""
        if isinstance(self._saved, Posterior):
            return self._saved
        return Posterior(self.prior, Rows(Tally.empty(0), np.zeros(0)))

    @property
    def rows(self) -> Rows:
        """The table's rows, or a sample of them if they are too many to hold."""
        return streaming.rows_to_learn_from(self._excerpt)

    @cached_property
    def table(self) -> TableFile:
        if self.table_path is None:
            raise click.UsageError("This needs a TABLE.")
        layout = self._layout()
        path = click.get_current_context().with_resource(rereadable(self.table_path))
        name = "standard input" if self.table_path == STANDARD_INPUT else Path(self.table_path).name
        if saved.is_saved(path):
            raise InputError(f"{name} is a saved prior or posterior, where a table is expected.")
        if self._saved is None:
            return TableFile(path, name, layout, self.kind)
        return TableFile(
            path, name, layout, self.prior.kind, self._label_types(layout), self.prior._features
        )

    def as_categories(self, option: str, texts: Sequence[str]) -> list[object]:
        """An option's texts in the type of the prior's categories."""
        return labels_like(pl.Series(option, texts), self._categories.dtypes[0]).to_list()

    def as_value(self, option: str, text: str | None, *, is_label: bool) -> object:
        if text is None or is_label:
            return None if text is None else self.as_categories(option, [text])[0]
        if (value := pl.Series([text]).cast(pl.Float64, strict=False).fill_nan(None)[0]) is None:
            raise click.UsageError(f"{option} must be a number here, not {text!r}.")
        return value

    def as_group(self, option: str, text: str) -> object:
        """An option's text as a group's label; with several columns, its parts between commas."""
        types = self.posterior._counted.table({}).dtypes
        parts = [text] if len(types) == 1 else next(csv.reader([text], skipinitialspace=True), [])
        if len(parts) != len(types):
            raise click.UsageError(
                f"{option} needs a label for each of {len(types)} group columns."
            )
        typed = [
            labels_like(pl.Series(option, [part]), own)[0]
            for part, own in zip(parts, types, strict=True)
        ]
        return typed[0] if len(typed) == 1 else tuple(typed)

    @cached_property
    def _categories(self) -> pl.DataFrame:
        known: pl.DataFrame = frames.build({"value": self.prior.estimate().categories}, "polars")
        return known

    @cached_property
    def _saved(self) -> Prior | Posterior | None:
        content = None if self.saved_path is None else saved.load(self.saved_path)
        if isinstance(content, Posterior):  # its tables would come in the library that made it
            rows = replace(content._counted, backend="polars")
            if self.table_path and rows.groups is not None and rows.groups.dtype == object:
                rows = replace(
                    rows, groups=labels.as_array(list(map(frames.storable, rows.groups)))
                )
            return replace(content, _counted=rows)
        return content

    @cached_property
    def _excerpt(self) -> Excerpt:
        excerpt = streaming.excerpt_of(self.table.batches(), self.seed)
        self._describe(excerpt.rows, excerpt.sizes.sum())
        return excerpt

    def _describe(self, rows: Rows, size: float) -> None:
        say(f"Read {int(size):,} rows in {len(rows.tally):,} groups from {self.table.name}.")
        for remark in self.table.remarks():
            say(remark)
        if rows.left_out:
            say(f"Left out {rows.left_out:,} rows with a missing value or group.")

    def _layout(self) -> Layout:
        """Columns that are not named are those that the saved prior was learned from."""
        groups, values, form = self.groups, self.values, Form()
        if self._saved is not None and not self.wide:
            named = self._saved._counted if isinstance(self._saved, Posterior) else self._saved
            groups = _as_saved(groups, named.group_names or self.prior.group_names)
            values = _as_saved(values, self.prior.value_names or named.value_names)
            form = named.form if isinstance(named, Rows) else named._form
        if not self.wide and not (groups and (values or self.each_row)):
            raise click.UsageError(
                "Name the columns with --group and --value, or pass --wide if each is a group."
            )
        return Layout(
            () if self.each_row else values,
            groups,
            self.count,
            self.wide,
            self.sheet,
            _MARKS[self.decimal],
            self.encoding,
            self.missing,
            self.features if self._saved is None else self.prior.features,
            self._details(form),
            self.censoring or form.censoring,
            self.order,
        )

    def _details(self, saved: Form) -> dict[str, str]:
        """An empty name says that this table lacks a column that the saved one had."""
        roles = ("exposure",) if self.each_row else forms.COLUMNS
        names = {
            role: getattr(saved if getattr(self, role) is None else self, role) for role in roles
        }
        if self.censoring and not names.get("censored"):
            raise click.UsageError("--censoring goes with --censored COLUMN.")
        return {role: name for role, name in names.items() if name}

    def _label_types(self, layout: Layout) -> dict[str, pl.DataType]:
        types = []
        for feature in self.prior._features:
            types += _typed((feature.name,), frames.build({"level": feature.levels}, "polars"))
        if self.prior.kind == "categorical" and not self.each_row:
            types += _typed(layout.values or ("value",), self._categories)
        if isinstance(self._saved, Posterior):
            if self._saved.single:
                raise InputError(f"{self.saved_path} holds one unnamed group; no table adds to it.")
            types += _typed(layout.groups or ("group",), self._saved._counted.table({}))
        return dict(types)


def _as_saved(names: tuple[str, ...], saved: tuple[str, ...]) -> tuple[str, ...]:
    order = frames.in_order(
        [name.casefold() for name in names], [name.casefold() for name in saved]
    )
    return tuple(names[at] for at in order) or saved


def _typed(columns: tuple[str, ...], known: pl.DataFrame) -> list[tuple[str, pl.DataType]]:
    """The type that each column's labels have among the known ones."""
    if not len(known):
        return []
    if known.width != len(columns):
        raise InputError(f"Saved labels such as {known.row(0)!r} do not fit the columns {columns}.")
    return list(zip(columns, known.dtypes, strict=True))
