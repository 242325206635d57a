"""Calibrating intervals on held-out groups, which show all that the prior gets wrong.

Two numbers are fitted at each size. The reach narrows the spread between atoms. The doubt adds
noise around them, as a share of what a group's rows would have alone.
"""

import numpy as np

from sparseprior.core.threads import in_parallel
from sparseprior.core.types import Array
from sparseprior.data.tally import Tally
from sparseprior.learning.column.trials import Hidden
from sparseprior.models.column.fitted import Fitted
from sparseprior.models.schedule import Schedule, softmax

_LOGS = np.stack(np.meshgrid(np.linspace(-8, 0, 13), np.linspace(-0.5, 0, 6))).reshape(2, -1)
_AMPLE_ROWS = 40
_DRAWS = 32
_FREEDOM = 24.0
_CHECKS_PER_OPINION = 5.0  # the cuts, bins and repeats of one group are far from independent
_NEIGHBOUR_WEIGHT = 0.3
_BELIEF_SPREAD = np.array([[1.3], [0.1]])


def calibrate(
    trials: list[tuple[Fitted, Hidden]], training: Tally, rng: np.random.Generator
) -> Schedule:
    shown = np.concatenate([fitted.rows for fitted, _ in trials])
    jobs = list(zip(trials, rng.spawn(len(trials)), strict=True))
    scores = np.hstack(in_parallel(lambda job: _log_likelihoods(*job[0], job[1]), jobs))
    sizes, size_of = np.unique(shown, return_inverse=True)
    borrowed = _NEIGHBOUR_WEIGHT ** np.abs(np.arange(len(sizes))[:, None] - size_of)
    totals = borrowed @ scores.T / _CHECKS_PER_OPINION
    # Before the evidence, the prior is trusted like a share of its rows: less for small groups.
    trust = (
        training.rows.sum()
        / 4
        * min(float(np.average(training.rows, weights=training.rows)) / _AMPLE_ROWS, 1)
    )
    expected = np.column_stack([np.log(sizes / (sizes + trust)), np.zeros(len(sizes))])
    totals -= (((_LOGS - expected[:, :, None]) / _BELIEF_SPREAD) ** 2).sum(axis=1) / 2
    return Schedule(sizes, np.log(softmax(totals) @ np.exp(_LOGS.T)))


def _log_likelihoods(fitted: Fitted, hidden: Hidden, rng: np.random.Generator) -> Array:
    """(settings, episodes): Student t scores of the hidden shares below and between the cuts."""
    cuts = hidden.cuts[1:-1]
    seen = _with_bins(hidden.shares.cumsum(axis=1).T[1:-2])
    estimate = _with_bins(fitted.mean().cdf(cuts))
    between = _with_bins(fitted.centre_cdfs(cuts, np.ones(1), _DRAWS, rng)).var(axis=2)
    within = (estimate * (1 - estimate) - between).clip(min=0)
    doubt, reach = np.exp(_LOGS)[:, :, None]
    looseness = fitted.looseness(doubt)
    noise = (looseness + (1 - looseness) / hidden.rows).astype(np.float32)[:, None]
    between, within, misses = np.array([between, within, (seen - estimate) ** 2], np.float32)
    variance = (reach**2).astype(np.float32)[:, None] * between + within * noise + 1e-9
    scores = np.log(variance) + (_FREEDOM + 1) * np.log1p(misses / (variance * (_FREEDOM - 2)))
    informative: Array = (scores * (within * hidden.rows > 1)).sum(axis=1) / -2
    return informative


def _with_bins(cdfs: Array) -> Array:
    return np.concatenate([cdfs[::2], np.diff(cdfs, axis=0)])
