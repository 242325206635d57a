"""Priors over the mean of a unit Gaussian, which is unknown in the first k of its columns."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from sparseprior.core.types import Array, Kind
from sparseprior.data.tally import Tally
from sparseprior.distributions.assorted import join
from sparseprior.distributions.batch import Batch
from sparseprior.distributions.normal import Normal
from sparseprior.models.exact.finite import check_columns
from sparseprior.models.model import Model


@dataclass(frozen=True, eq=False)
class Location(Model):
    """All that matters of a group is its number of rows and their average."""

    k: int
    columns: int

    def __post_init__(self) -> None:
        if not 1 <= self.k <= self.columns:
            raise ValueError(f"{self.k} unknown means do not fit {self.columns} columns.")

    @property
    def kind(self) -> Kind:
        return "vector" if self.columns > 1 else "continuous"

    def admit(self, tally: Tally) -> Tally:
        check_columns(tally, (self.columns,) if self.columns > 1 else ())
        return tally

    def simulate(self, laws: Batch, rows: int, rng: np.random.Generator) -> Tally:
        """Gaussian rows are drawn as their average, counted once for each of them."""
        if not isinstance(laws, Normal) or not rows:
            return laws.tally(rows, rng)
        averages = replace(laws, scale=laws.scale / np.sqrt(rows)).tally(1, rng)
        return averages.with_counts(averages.counts * rows)

    def log_evidence(self, tally: Tally) -> Array:
        averages = self._averages(self.admit(tally))
        residuals = tally.values.reshape(-1, self.columns).copy()
        residuals[:, : self.k] -= averages[tally.group]
        squares = np.bincount(tally.group, tally.counts * (residuals**2).sum(axis=1), len(tally))
        at_average = -(squares + tally.rows * self.columns * np.log(2 * np.pi)) / 2
        evidence: Array = at_average + self._log_closeness(averages, tally.rows)
        return evidence

    @abstractmethod
    def _log_closeness(self, averages: Array, rows: Array) -> Array:
        """For each group, the log of the prior mean of exp(-rows |mean - average|^2 / 2)."""

    def _averages(self, tally: Tally) -> Array:
        """(groups, k); zero where there are no rows."""
        totals = np.zeros((len(tally), self.k))
        leading = tally.values.reshape(-1, self.columns)[:, : self.k]
        np.add.at(totals, tally.group, leading * tally.counts[:, None])
        averages: Array = totals / np.maximum(tally.rows, 1)[:, None]
        return averages

    def _laws(self, means: Array, doubt: Array | float = 0.0) -> Normal:
        """Unit Gaussians, widened by the variance that is left in their means."""
        scale = np.ones(self.columns)
        scale[: self.k] = np.sqrt(1 + doubt)
        return Normal(means, scale, self.columns if self.columns > 1 else None)


@dataclass(frozen=True, eq=False)
class GaussianLocation(Location):
    """The unknown means are independent and Gaussian about zero."""

    variance: float

    @property
    def known_dimension(self) -> float:
        return self.k

    def describe(self) -> str:
        return f"Gaussian location, unknown in {self.k:,} of {self.columns:,} columns"

    def mean(self, tally: Tally) -> Batch:
        centres, doubt = self._posterior(tally)
        if not np.ptp(doubt):
            return self._laws(centres, doubt[0])
        return join([self._laws(*own) for own in zip(centres[:, None], doubt, strict=True)])

    def draw(self, tally: Tally, size: int, rng: np.random.Generator) -> Normal:
        centres, doubt = self._posterior(tally)
        noise = np.sqrt(doubt)[:, None] * rng.standard_normal((len(tally), size, self.k))
        return self._laws((centres[:, None] + noise).reshape(-1, self.k))

    def _posterior(self, tally: Tally) -> tuple[Array, Array]:
        """The centre (groups, k) and the variance (groups, 1) of the unknown means."""
        rows = tally.rows[:, None]
        doubt = 1 / (rows + 1 / self.variance)
        return self._averages(tally) * rows * doubt, doubt

    def _log_closeness(self, averages: Array, rows: Array) -> Array:
        widening = 1 + rows * self.variance
        logs: Array = -(self.k * np.log(widening) + rows * (averages**2).sum(axis=1) / widening) / 2
        return logs
