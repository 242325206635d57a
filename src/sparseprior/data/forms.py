"""The forms that rows come in: hits out of trials, counts over an exposure, weighted, censored."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypedDict

import numpy as np

from sparseprior.core.errors import InputError
from sparseprior.core.types import Array
from sparseprior.data import labels

Censoring = Literal["right", "left", "both"]

COLUMNS = ("trials", "exposure", "weights", "censored")
UNNAMED = ""  # for a column that came as an array

_APART = [
    ("trials", "exposure"),
    ("trials", "censored"),
    ("order", "trials"),
    ("order", "exposure"),
]


class RowOptions(TypedDict, total=False):
    """What goes with the values and the groups; see `sparseprior.learn`."""

    data: Any
    counts: Any
    trials: Any
    exposure: Any
    weights: Any
    censored: Any
    censoring: Censoring


class TableOptions(RowOptions, total=False):
    """And what is said only of a table that is learned from."""

    features: Sequence[str]
    order: Sequence[Any]


@dataclass(frozen=True, eq=False)
class Form:
    """The name of each further column that the rows had, and the order of their labels."""

    trials: str | None = None
    exposure: str | None = None
    weights: str | None = None
    censored: str | None = None
    censoring: Censoring = "right"
    order: Array | None = None

    def __post_init__(self) -> None:
        if self.censoring not in ("right", "left", "both"):
            raise InputError(
                f'censoring must be "right", "left" or "both", not {self.censoring!r}.'
            )
        for one, other in _APART:
            if getattr(self, one) is not None and getattr(self, other) is not None:
                raise InputError(f"{one} and {other} cannot be used together.")

    @property
    def has_details(self) -> bool:
        """Whether a row's value means nothing without its exposure or its side."""
        return self.exposure is not None or self.censored is not None

    def joined(self, other: Form) -> Form:
        """Of two batches of one table."""
        if (self.weights is None) != (other.weights is None):
            raise InputError("Either all of a posterior's rows have weights, or none do.")
        return replace(self, censored=other.censored) if self.censored is None else self

    def defaults(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Later rows have the columns that these had, unless they name others."""
        data = given.get("data")
        present = (
            data
            if isinstance(data, dict)
            else getattr(data, "column_names", getattr(data, "columns", ()))
        )
        known = {name: own for name in COLUMNS if (own := getattr(self, name)) and own in present}
        if self.censored is not None and (given.get("censored") is not None or "censored" in known):
            known["censoring"] = self.censoring
        return {**known, **{name: value for name, value in given.items() if value is not None}}

    def check(self, later: Form) -> None:
        """Refuse rows that a prior of this form cannot take."""
        if self.exposure is not None and later.exposure is None:
            raise InputError("This prior is for values over an exposure, so rows need exposure=.")
        if self.exposure is None and later.exposure is not None:
            raise InputError("These rows have exposure=, and the prior was learned without it.")


def ordered(order: Sequence[Any] | None) -> Array | None:
    if order is None:
        return None
    levels = labels.as_array(list(order))
    if len(levels) < 2 or isinstance(order, str) or len(labels.encode(levels)[0]) < len(levels):
        raise InputError(f"order must list two or more distinct labels, not {order!r}.")
    return levels


class BadRowError(InputError):
    """Its arguments are the rule, the position of the row that breaks it, and that row's cells."""

    def __str__(self) -> str:
        return "{}; row {:,} has {}.".format(*self.args)


def refuse_where(bad: Array, rule: str, *columns: Array) -> None:
    if bad.any():
        row = int(bad.argmax())
        raise BadRowError(rule, row, " and ".join(f"{one[row]:g}" for one in columns))


def check_whole(name: str, column: Array) -> None:
    refuse_where((column < 0) | (column % 1 > 0), f"{name} must be whole and not negative", column)


def sides(flags: Array, censoring: Censoring) -> Array:
    """1 where the true value is above the one given, -1 where it is below, and otherwise 0."""
    allowed = (-1, 0, 1) if censoring == "both" else (0, 1)
    odd = ~np.isin(flags, allowed) & ~np.isnan(flags)
    refuse_where(odd, f"censored must hold booleans or {allowed}", flags)
    return -flags if censoring == "left" else flags
