"""What censored rows tell of the table: likely true values, and where observation ends."""

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from sparseprior.core.types import Array
from sparseprior.data.matrix import DETAIL, VALUE
from sparseprior.data.tally import Tally
from sparseprior.distributions.recording import Recording
from sparseprior.learning.features.latent import LatentFit
from sparseprior.models.features.axis import Axis

_POINTS = 64
_LAST_SEEN = 3  # a horizon is at the last value but so many
_NEAR_A_BOUND = 0.02


def completed(
    tally: Tally, axis: Axis, fit: LatentFit, rule: Recording, rng: np.random.Generator
) -> Array:
    """The values, with each censored one drawn from the fit, given what is known of it."""
    values, sides = tally.values[:, VALUE], tally.values[:, DETAIL]
    (low, high), expected, variance = fit.standardised()
    beyond = log_ndtr(np.where(sides > 0, -low, high).clip(-30, 30)) + np.log1p(
        -rng.random(len(values))
    )
    drawn = axis.backward(expected - sides * np.sqrt(variance) * ndtri_exp(beyond).clip(-30, 30))
    ends = (
        end if np.isinf(end) else end + _NEAR_A_BOUND * (values - end)
        for end in (rule.low, rule.high)
    )
    return np.where(sides, rule.record(drawn.clip(*ends)), values)


def horizons_of(tally: Tally) -> Array:
    values, sides, found = tally.values[:, VALUE], tally.values[:, DETAIL], []
    for side in (-1, 1):
        seen = np.sort(side * values[sides == 0])[-_LAST_SEEN:][0]
        found.append(side * (seen if (side * values[sides == side] >= seen).any() else np.inf))
    return np.array(found)


def limits_of(tally: Tally) -> Array:
    """(2, points) quantiles of where rows are cut off: Kaplan-Meier with the roles swapped."""
    values, sides, found = tally.values[:, VALUE], tally.values[:, DETAIL], []
    for side in (-1, 1):
        order = np.lexsort([sides == side, side * values])
        counts = tally.counts[order]
        uncut = np.cumprod(1 - counts * (sides[order] == side) / counts[::-1].cumsum()[::-1])
        places = (1 - uncut).searchsorted((np.arange(_POINTS) + 0.5) / _POINTS)
        found.append(np.append(values[order], side * np.inf)[places])
    return np.array(found)
