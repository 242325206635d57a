"""Scoring distributions against the rows that an episode hid."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sparseprior.core.types import Array
from sparseprior.data.tally import Tally
from sparseprior.distributions.histogram import Histogram

# Not 0.5, where an even blend's cdf may be flat, and its quantile at the mercy of rounding.
_LEVELS = np.array([0.01, 0.05, 0.15, 0.3, 0.501, 0.7, 0.85, 0.95, 0.99])[:, None]
_ROWS_SCORED = 32
_ROWS_OF_ONE_OPINION = 30  # hidden rows of one group are worth no more than this


class Hidden(NamedTuple):
    """Two proper scores in one: the log mass of broad bins, and the log density of some rows."""

    cuts: Array  # (cuts, episodes), chosen from the shown rows alone
    shares: Array  # (episodes, cuts + 1): of the hidden rows, in each bin
    rows: Array  # (episodes,)
    points: Array  # (points, episodes)
    weights: Array  # (episodes, cuts + 1 + points)

    @classmethod
    def of(cls, hidden: Tally, guess: Histogram, detail: float, rng: np.random.Generator) -> Hidden:
        """`detail` is the part of the score that goes to the density."""
        cuts = guess.icdf(np.broadcast_to(_LEVELS, (len(_LEVELS), len(hidden))))
        shares = np.diff(hidden.cdf(cuts + guess.steps / 2), axis=0, prepend=0, append=1).T
        scored = int(min(hidden.rows.max(), _ROWS_SCORED))
        points, counts = hidden.split(scored, rng)[0].padded(scored)
        trust = hidden.rows / (1 + hidden.rows / _ROWS_OF_ONE_OPINION)
        weights = np.hstack([(1 - detail) * shares, detail * (counts / counts.sum(axis=0)).T])
        return cls(cuts, shares, hidden.rows, points, trust[:, None] * weights)

    def chances(self, experts: list[Histogram]) -> Array:
        """(episodes, outcomes, experts)"""
        bins = np.diff([one.cdf(self.cuts) for one in experts], axis=1, prepend=0, append=1)
        masses = np.array([one.pmf(self.points) for one in experts])
        # Beside a point mass, a density is nothing.
        values = np.where(masses.any(axis=0), masses, [one.pdf(self.points) for one in experts])
        return np.concatenate([bins.clip(min=0), values], axis=1).T
