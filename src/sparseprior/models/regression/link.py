"""A link says how a row differs from its group's standard row, given what its features add.

It takes rows to observations of the standard row, and that row's law back to laws of rows.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from sparseprior.core.types import Array
from sparseprior.data.tally import Tally
from sparseprior.distributions.assorted import join
from sparseprior.distributions.histogram import Histogram
from sparseprior.distributions.recording import Recording
from sparseprior.models.column.numeric import NumericModel
from sparseprior.models.observations import Observations

Levels = TypeVar("Levels")  # what a link keeps of each group's own rows
Table = TypeVar("Table")  # and of its standard law: tuples of arrays, with the groups first


class Effects(NamedTuple):
    """What one regression says of some rows, as arrays of one shape."""

    location: Array
    scale: Array
    variance: Array  # of the location


class Standardised(NamedTuple, Generic[Levels]):
    observed: Observations
    levels: Levels
    # For each regression, the share of an error in a group's location that its rows make up for.
    shrinkages: list[Array]


class Link(ABC, Generic[Levels, Table]):
    """It takes the `Effects` of each of its regressions, in a list."""

    keeps_units = True  # whether an estimate is the law of the rows as they were recorded

    @property
    def regressions(self) -> int:
        return 1

    def fitted_counts(self, tally: Tally) -> list[Array]:
        """For each regression, the counts of the entries that it is about."""
        return [tally.counts]

    @abstractmethod
    def standardise(
        self, engine: NumericModel, tally: Tally, rule: Recording, own: list[Effects]
    ) -> Standardised[Levels]:
        """`own` are of the entries, but their variances are what each group's level gains."""

    def as_tally(
        self, engine: NumericModel, tally: Tally, rule: Recording, own: list[Effects]
    ) -> Tally:
        """Rows that tell the engine as much."""
        return engine.completed(self.standardise(engine, tally, rule, own).observed)

    @abstractmethod
    def tabulate(
        self, levels: Levels, estimate: Histogram, draws: Histogram | None, errors: Array
    ) -> Table:
        """Of each group's standard law; or of its draws, with (regressions, groups, draws) errors
        in their locations.
        """

    @abstractmethod
    def laws(
        self,
        table: Table,
        group: Array,
        rule: Recording,
        effects: list[Effects],
        shares: Array,
        exposures: Array,
    ) -> Histogram:
        """For each member's `group` and each of its draws, a mixture of strata of rows.

        The effects are (members, strata), and the shares (members, strata, draws).
        """

    @abstractmethod
    def sample(
        self,
        engine: NumericModel,
        laws: Histogram,
        effects: list[Effects],
        rng: np.random.Generator,
    ) -> tuple[Array, Array]:
        """Unrounded values and their exposures, for (rows, groups) effects."""


def concatenated(tables: Sequence[Any]) -> Any:
    """The groups of each table in turn."""
    first = tables[0]
    if len(tables) == 1 or first is None:
        return first
    if isinstance(first, tuple):
        return type(first)(*map(concatenated, zip(*tables, strict=True)))
    return join(tables) if isinstance(first, Histogram) else np.concatenate(tables)
