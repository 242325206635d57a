"""Calibrating the draws of vectors on held-out groups, which show all that the prior gets wrong."""

import numpy as np
from scipy.special import softmax

from sparseprior.core.types import Array
from sparseprior.data.tally import Tally
from sparseprior.distributions.assorted import for_all
from sparseprior.models.vectors.model import VectorModel

_LOG_FACTORS = np.linspace(-0.6, 1.2, 19)
_USUAL_LOG_FACTOR = 0.25  # the spread of its prior
_LEVELS = np.array([0.1, 0.5, 0.9])
_DRAWS, _COLUMNS, _FREEDOM = 16, 2, 8.0
_CHECKS_PER_OPINION = 4.0  # the levels, columns and repeats of one group are far from independent
_NEIGHBOUR_WEIGHT = 0.3


def overdispersion(
    trials: list[tuple[VectorModel, Tally, Tally]], sizes: Array, rng: np.random.Generator
) -> Array:
    """At each size, the factor on the draws' variance that best explains the hidden rows.

    A trial is a model, and the shown and the hidden rows of groups that it never saw.
    """
    scores = np.hstack([_log_likelihoods(*trial, rng) for trial in trials])
    size_of = sizes.searchsorted(np.concatenate([shown.rows for _, shown, _ in trials]))
    borrowed = _NEIGHBOUR_WEIGHT ** np.abs(np.arange(len(sizes))[:, None] - size_of)
    totals = borrowed @ scores.T / _CHECKS_PER_OPINION - (_LOG_FACTORS / _USUAL_LOG_FACTOR) ** 2 / 2
    factors: Array = softmax(totals, axis=-1) @ np.exp(_LOG_FACTORS)
    return factors


def _log_likelihoods(
    model: VectorModel, shown: Tally, hidden: Tally, rng: np.random.Generator
) -> Array:
    """(factors, splits): Student t scores of the hidden shares below the estimate's quantiles."""
    estimates, draws = model.mean(shown), model.draw(shown, _DRAWS, rng)
    scores = np.zeros((len(_LOG_FACTORS), len(shown)))
    for column in rng.permutation(len(model.columns))[:_COLUMNS].tolist():
        estimate = estimates.marginal(column)
        cuts = estimate.icdf(for_all(estimate, _LEVELS))
        expected = estimate.cdf(cuts)
        drawn = draws.marginal(column).cdf(cuts.repeat(_DRAWS, axis=1)).reshape(*cuts.shape, -1)
        doubt = np.exp(_LOG_FACTORS)[:, None, None] * ((drawn - expected[..., None]) ** 2).mean(-1)
        variance = doubt + (expected * (1 - expected) - doubt).clip(min=0) / hidden.rows + 1e-9
        misses = (hidden.column(column).cdf(cuts) - expected) ** 2 / variance
        logs = np.log(variance) + (_FREEDOM + 1) * np.log1p(misses / (_FREEDOM - 2))
        # A few hidden rows are too coarse to show a spread.
        scores -= (logs * (expected * (1 - expected) * hidden.rows > 0.4)).sum(axis=1) / 2
    return scores
