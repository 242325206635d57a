"""Scoring distributions against the rows that validation splits hid."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from sparseprior.core.types import Array
from sparseprior.data.tally import Tally
from sparseprior.distributions.assorted import for_all
from sparseprior.distributions.histogram import Histogram
from sparseprior.learning.stacking import Record
from sparseprior.models.column.base_measure import BaseMeasures

# Not 0.5, where an even blend's cdf may be flat, and its quantile at the mercy of rounding.
_OWN_LEVELS = np.array([0.002, 0.01, 0.05, 0.15, 0.3, 0.501, 0.7, 0.85, 0.95, 0.99, 0.998])
_POOL_LEVELS = (0.002, 0.01, 0.04, 0.96, 0.99, 0.998)
_VALUES_SCORED = 32
_DETAIL = 0.02  # the part of the score of numbers that goes to the density


class Validation(NamedTuple):
    """Two proper scores in one: the log mass of broad bins, and the log density of some rows."""

    bases: BaseMeasures  # given the shown rows
    hidden: Tally
    cuts: Array  # (cuts, splits), chosen without the hidden rows
    points: Array  # (points, splits)
    weights: Array  # (splits, cuts + 1 + points)

    @classmethod
    def of(
        cls,
        bases: BaseMeasures,
        hidden: Tally,
        weights: Array,
        pool: Array | None,
        rng: np.random.Generator,
    ) -> Validation:
        """Bins are cut in each group's bulk and in the `pool`'s tails; categories have none."""
        cuts, detail = np.zeros((0, len(hidden))), 1.0
        if pool is not None:
            guess, detail = bases.blend(softmax(bases.log_evidence, axis=-1)), _DETAIL
            own = guess.icdf(for_all(guess, _OWN_LEVELS))
            shared = bases.prior.cells.edges[1:][pool.cumsum().searchsorted(_POOL_LEVELS)]
            cuts = np.sort(np.vstack([own, shared[:, None] - guess.steps / 2]), axis=0)
        below = hidden.cdf(cuts + bases.observed.recording.step / 2)
        many = np.diff(hidden.offsets) > _VALUES_SCORED
        scored = hidden.split(np.where(many, _VALUES_SCORED, hidden.rows).astype(np.int64), rng)[0]
        points, counts = scored.padded(np.diff(scored.offsets).max())
        shares = (
            (1 - detail) * np.diff(below, axis=0, prepend=0, append=1),
            detail * counts / scored.rows,
        )
        return cls(bases, hidden, cuts, points, (np.vstack(shares) * weights).T)

    def with_cutoffs(self, cutoffs: tuple[float, float]) -> Validation:
        return self._replace(
            bases=self.bases._replace(prior=replace(self.bases.prior, tail_cutoffs=cutoffs))
        )

    def of_families(self) -> Record:
        return self.record(self.bases.blend, self.bases.log_evidence)

    def record(self, blend: Callable[[Array], Histogram], log_evidence: Array) -> Record:
        """Of experts that `blend` puts together from (splits, experts) shares."""
        splits, count = log_evidence.shape
        experts = [blend(np.tile(alone, (splits, 1))) for alone in np.eye(count)]
        bins = np.diff([one.cdf(self.cuts) for one in experts], axis=1, prepend=0, append=1)
        values = np.array([one.pmf(self.points) for one in experts])
        if not values.all():  # beside a point mass, a density is nothing
            values = np.where(values.any(axis=0), values, [one.pdf(self.points) for one in experts])
        chances = np.concatenate([bins.clip(min=0), values], axis=1).T
        return Record(self.bases.observed.rows, log_evidence, chances, self.weights)
