"""The priors of lower-bound proofs: a flat law with bumps, each up or down by a fair coin."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from sparseprior.core.errors import InputError
from sparseprior.core.types import Array, Kind
from sparseprior.data.tally import Tally
from sparseprior.distributions.batch import Batch
from sparseprior.distributions.histogram import Histogram
from sparseprior.distributions.masses import Masses
from sparseprior.models.exact.labelled import Labelled, dense_counts, log_inside
from sparseprior.models.model import Model


@dataclass(frozen=True, eq=False)
class Signs(Model):
    """There are 2^bumps atoms, but the signs stay independent, so the posterior is exact."""

    bumps: int
    shape: Array  # each cell's relative change under one bump; it adds up to 0

    def __post_init__(self) -> None:
        if self.bumps < 1 or self.shape.ndim != 1 or not (abs(self.shape) < 1).all():
            raise ValueError("There must be a bump, and every mass must be positive.")

    @abstractmethod
    def cells(self, tally: Tally) -> Array:
        """The cell of each entry, or -1."""

    @abstractmethod
    def laws(self, signs: Array) -> Batch:
        """The law for each row of signs. It is linear in them."""

    @property
    def known_dimension(self) -> float:
        return self.bumps

    def mean(self, tally: Tally) -> Batch:
        return self.laws(self._mean_signs(tally))

    def draw(self, tally: Tally, size: int, rng: np.random.Generator) -> Batch:
        leaning = np.repeat(self._mean_signs(tally), size, axis=0)
        return self.laws(np.where(rng.uniform(-1, 1, leaning.shape) < leaning, 1.0, -1.0))

    def _log_evidence_over_flat(self, tally: Tally) -> Array:
        each = np.logaddexp(*self._log_ratios(tally)) - np.log(2)
        evidence: Array = each.sum(axis=1) + log_inside(tally, self.cells(tally))
        return evidence

    @property
    def _width(self) -> int:
        return self.bumps * len(self.shape)

    def _masses(self, signs: Array) -> Array:
        masses: Array = (1 + signs[..., None] * self.shape).reshape(len(signs), -1) / self._width
        return masses

    def _mean_signs(self, tally: Tally) -> Array:
        up, down = self._log_ratios(tally)
        signs: Array = np.tanh((up - down) / 2)
        return signs

    def _log_ratios(self, tally: Tally) -> tuple[Array, Array]:
        """The likelihood of each bump, up and down, over that of the flat law: (groups, bumps)."""
        counts = dense_counts(tally, self.cells(tally), self._width)
        by_bump = counts.reshape(len(tally), self.bumps, -1)
        return by_bump @ np.log1p(self.shape), by_bump @ np.log1p(-self.shape)


class Hypercube(Signs, Labelled):
    @property
    def labels(self) -> Array:
        return np.arange(self._width)

    def describe(self) -> str:
        return f"hypercube over {self._width:,} categories"

    def cells(self, tally: Tally) -> Array:
        return Labelled.cells(self, tally)

    def laws(self, signs: Array) -> Masses:
        return Masses(self.labels, self._masses(signs))

    def log_evidence(self, tally: Tally) -> Array:
        evidence: Array = self._log_evidence_over_flat(tally) - tally.rows * np.log(self._width)
        return evidence


class Perturbation(Signs):
    @property
    def kind(self) -> Kind:
        return "continuous"

    def describe(self) -> str:
        return f"uniform on [0, 1] with {self.bumps:,} bumps"

    def admit(self, tally: Tally) -> Tally:
        strays = tally.values[self.cells(tally) < 0]
        if len(strays):
            raise InputError(f"The value {strays[0]} is outside this prior's range, 0 to 1.")
        return tally

    def cells(self, tally: Tally) -> Array:
        inside = tally.values.clip(0, 1)
        cells = np.minimum(inside * self._width, self._width - 1).astype(np.int64)
        return np.where(inside == tally.values, cells, -1)

    def laws(self, signs: Array) -> Histogram:
        return Histogram.on_cells(np.linspace(0, 1, self._width + 1), self._masses(signs))

    def log_evidence(self, tally: Tally) -> Array:
        return self._log_evidence_over_flat(tally)
