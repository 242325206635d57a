"""The Dirichlet prior, which draws fresh distributions from each posterior."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, softmax

from sparseprior.core.types import Array
from sparseprior.data.tally import Tally
from sparseprior.distributions.masses import Masses
from sparseprior.models.exact.labelled import Labelled, dense_counts, log_inside


@dataclass(frozen=True, eq=False)
class Dirichlet(Labelled):
    alpha: Array  # (categories,)

    def __post_init__(self) -> None:
        if self.alpha.ndim != 1 or len(self.alpha) < 2 or not (self.alpha > 0).all():
            raise ValueError("alpha must be two or more positive numbers.")

    @property
    def labels(self) -> Array:
        return np.arange(len(self.alpha))

    @property
    def known_dimension(self) -> float:
        return len(self.alpha) - 1

    def describe(self) -> str:
        return f"Dirichlet over {len(self.alpha):,} categories"

    def mean(self, tally: Tally) -> Masses:
        alpha = self._updated(tally)
        return Masses(self.labels, alpha / alpha.sum(axis=1, keepdims=True))

    def draw(self, tally: Tally, size: int, rng: np.random.Generator) -> Masses:
        alpha = np.repeat(self._updated(tally), size, axis=0)
        # In logs, because for a small alpha every plain gamma draw of a row may round to zero.
        logs = np.log(rng.standard_gamma(alpha + 1)) - rng.standard_exponential(alpha.shape) / alpha
        return Masses(self.labels, softmax(logs, axis=1))

    def log_evidence(self, tally: Tally) -> Array:
        inside = log_inside(tally, self.cells(tally))
        evidence: Array = _log_beta(self._updated(tally)) - _log_beta(self.alpha) + inside
        return evidence

    def _updated(self, tally: Tally) -> Array:
        alpha: Array = self.alpha + dense_counts(tally, self.cells(tally), len(self.alpha))
        return alpha


def _log_beta(alpha: Array) -> Array:
    logs: Array = gammaln(alpha).sum(axis=-1) - gammaln(alpha.sum(axis=-1))
    return logs
