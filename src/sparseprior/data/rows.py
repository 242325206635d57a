"""A table's rows, counted."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from sparseprior.core.types import Array
from sparseprior.data import frames, labels
from sparseprior.data.features import Feature
from sparseprior.data.forms import Form
from sparseprior.data.label_types import LabelType
from sparseprior.data.matrix import values_only, without_features
from sparseprior.data.missing_codes import Code, plain_code
from sparseprior.data.tally import Tally
from sparseprior.data.weighting import effective, thinned

_LEAST_SUMMED = 10


class MissingRowsWarning(UserWarning):
    """Rows with a missing value or group were left out."""


@dataclass(frozen=True, eq=False)
class Rows:
    """A table reduced to a tally, with the names needed to speak of it."""

    tally: Tally
    groups: Array | None  # distinct labels; None for the rows of one unnamed group
    left_out: int = 0
    value_names: tuple[str, ...] = ()
    group_names: tuple[str, ...] = ()
    backend: str = frames.DEFAULT_BACKEND
    group_types: tuple[LabelType, ...] = ()
    features: tuple[Feature, ...] = ()
    form: Form = field(default_factory=Form)

    @property
    def is_matrix(self) -> bool:
        """Whether the tally holds more of each row than its value; see `data.matrix`."""
        return bool(self.features) or self.form.has_details or self.form.weights is not None

    @property
    def plain(self) -> Rows:
        """Only the values."""
        if not self.is_matrix:
            return self
        form = Form(trials=self.form.trials, order=self.form.order)
        return replace(self, tally=values_only(self.tally), features=(), form=form)

    @property
    def featureless(self) -> Rows:
        return self._narrowed(without_features(self.tally), features=()) if self.features else self

    @property
    def weighed(self) -> Tally:
        """With any weights turned into fractional counts, as a model takes them."""
        if self.form.weights is None:
            return self.tally
        return self._narrowed(effective(self.tally), form=replace(self.form, weights=None)).tally

    def _narrowed(self, tally: Tally, **changes: Any) -> Rows:
        """Changed so, and only the values if nothing else is left of the rows."""
        rows = replace(self, tally=tally, **changes)
        return rows if rows.is_matrix else replace(rows, tally=values_only(tally))

    def unweighted(self, rng: np.random.Generator) -> Rows:
        """A sample of weighted rows that needs no weights."""
        if self.form.weights is None:
            return self
        return self._narrowed(thinned(self.tally, rng), form=replace(self.form, weights=None))

    def take(self, index: Array) -> Rows:
        """The groups at these positions, in this order."""
        groups = None if self.groups is None else self.groups[index]
        return replace(self, tally=self.tally.take(index), groups=groups)

    def table(self, columns: Mapping[str, Array]) -> Any:
        """The groups' labels, then these columns, in the library that the rows came in."""
        named = self.label_columns(taken=set(columns))
        types = dict(zip(named, self.group_types, strict=False))
        return frames.build({**named, **columns}, self.backend, types)

    def label_columns(self, taken: set[str]) -> dict[str, Array]:
        """The groups as the first columns of a table: `group`, or the names of several columns."""
        if self.groups is None:
            return {}
        if (
            len(self.groups)
            and isinstance(self.groups[0], tuple)
            and len({len(one) if isinstance(one, tuple) else 0 for one in self.groups}) == 1
        ):
            parts = [labels.as_array(list(part)) for part in zip(*self.groups, strict=True)]
            names = self.group_names
            if len(names) != len(parts) or taken & set(names):
                stems = names if len(names) == len(parts) else range(len(parts))
                names = tuple(f"group_{stem}" for stem in stems)
            return dict(zip(names, parts, strict=True))
        return {"group": self.groups}

    def warn(self) -> None:
        """Of rows that were left out, and of those that probably should have been."""
        if code := self.missing_code():
            message = f"{code.describe(self.value_names)}. If it is one, replace it with NaN."
            warnings.warn(message, stacklevel=3)
        for label in self._measured._totals():
            message = f"The one row of {label!r} adds up all others. If it is a total, drop it."
            warnings.warn(message, stacklevel=3)
        if self.left_out:
            message = f"Left out {self.left_out:,} rows with a missing value or group."
            warnings.warn(message, MissingRowsWarning, stacklevel=3)

    def missing_code(self) -> Code | None:
        return plain_code(self._measured.tally)

    @property
    def _measured(self) -> Rows:
        """The values, unless they are counts over exposures, which may be of any size."""
        return self.plain if self.form.exposure is None else replace(self, tally=Tally.empty(0))

    def _totals(self) -> list[object]:
        tally = self.tally
        if self.groups is None or tally.levels is not None or len(tally.values) < _LEAST_SUMMED:
            return []
        lone = np.flatnonzero(tally.rows == 1)
        values = tally.values.reshape(len(tally.values), -1)
        # Not a BLAS product, whose threads would spin on the cores that the next step needs.
        own, total = values[tally.offsets[lone]], np.einsum("e,ec->c", tally.counts, values)
        matches = np.isclose(2 * own, total, rtol=1e-6, atol=0).all(axis=1) & own.any(axis=1)
        plain = np.count_nonzero(values[:, 0]) >= _LEAST_SUMMED and matches.sum() == 1
        return labels.plain(self.groups[lone[matches]]) if plain else []
