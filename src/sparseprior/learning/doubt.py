"""Calibrating intervals: how much further held-out groups fall from their estimates than the
atoms and clusters allow. It takes in all that the prior gets wrong, its own uncertainty included.
"""

import numpy as np

from sparseprior.core.types import Array
from sparseprior.inference.numeric import Fitted
from sparseprior.inference.schedule import Schedule
from sparseprior.learning.trials import Hidden

_LOG_DOUBTS = np.linspace(-7, 0, 22)
_DRAWS = 48
_FREEDOM = 10.0
_EPISODES_PER_OPINION = 5.0  # cuts and repeats of one group are far from independent
_BELIEF_SPREAD = 1.0


def fit_doubt(
    trials: list[tuple[Fitted, Hidden]], training_rows: float, rng: np.random.Generator
) -> Schedule:
    shown = np.concatenate([fitted.own.tally.rows for fitted, _ in trials])
    scores = np.hstack([_log_likelihoods(*trial, rng) for trial in trials])
    sizes = np.unique(shown)
    totals = scores @ (shown[:, None] == sizes) / _EPISODES_PER_OPINION
    expected = np.log(sizes / (sizes + min(training_rows / 4, 600)))
    totals -= ((_LOG_DOUBTS[:, None] - expected) / _BELIEF_SPREAD) ** 2 / 2
    belief = np.exp(totals - totals.max(axis=0))
    return Schedule(sizes, np.log(np.exp(_LOG_DOUBTS) @ belief / belief.sum(axis=0))[:, None])


def _log_likelihoods(fitted: Fitted, hidden: Hidden, rng: np.random.Generator) -> Array:
    """(doubts, episodes): Student t scores of the hidden shares below the inner cuts."""
    cuts, seen = hidden.cuts[1:-1], hidden.shares.cumsum(axis=1).T[1:-2]
    estimate, between = fitted.mean().cdf(cuts), fitted.centre_cdfs(cuts, _DRAWS, rng).var(axis=2)
    within = (estimate * (1 - estimate) - between).clip(min=0)
    looseness = fitted.looseness(np.exp(_LOG_DOUBTS)[:, None])[:, None]
    variance = between + within * (looseness + (1 - looseness) / hidden.rows) + 1e-9
    squares = (seen - estimate) ** 2 / (variance * (_FREEDOM - 2))
    scores = -(np.log(variance) + (_FREEDOM + 1) * np.log1p(squares)) / 2
    informative: Array = (scores * (within * hidden.rows > 1)).sum(axis=1)
    return informative
