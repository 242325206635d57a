"""The public prior."""

from __future__ import annotations

from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

from sparseprior.core.plotting import Plottable
from sparseprior.core.types import Kind
from sparseprior.data.rows import Rows, gather
from sparseprior.data.tally import Tally
from sparseprior.distributions.distribution import Distribution
from sparseprior.inference import saved
from sparseprior.inference.model import Model
from sparseprior.inference.posterior import Posterior


@dataclass(frozen=True, eq=False, repr=False)
class Prior(Plottable):
    """A prior over the distributions of groups. It is immutable, and keeps no group's rows."""

    model: Model
    value_names: tuple[str, ...] = ()
    group_names: tuple[str, ...] = ()
    training_groups: int = 0
    training_rows: int = 0
    left_out: int = 0

    @property
    def kind(self) -> Kind:
        return self.model.kind

    def update(
        self, values: Any, groups: Any = None, *, data: Any = None, counts: Any = None
    ) -> Posterior:
        """Condition on rows: arrays, or names of columns in `data`. With no groups, on one group."""
        rows = gather(values, groups, data=data, counts=counts, kind=self.kind)
        rows.warn_if_incomplete()
        return self.condition(rows)

    def condition(self, rows: Rows) -> Posterior:
        """`update` for rows that are already counted."""
        return Posterior(self, replace(rows, tally=self.model.admit(rows.tally)))

    def estimate(self, rule: str = "mean", **options: Any) -> Distribution:
        """The distribution of a group with no rows yet; see `Posterior.estimate`."""
        return Posterior(self, Rows(Tally.empty(), None)).estimate(rule, **options)

    def save(self, path: str | PathLike[str]) -> None:
        """Write one file, which `sparseprior.load` reads back."""
        saved.save(self, path)

    def __repr__(self) -> str:
        source = f", learned from {self.training_rows:,} rows in {self.training_groups:,} groups"
        return f"<Prior: {self.model.describe()}{source if self.training_rows else ''}>"
