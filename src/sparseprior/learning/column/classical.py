"""The classical models of censored values: Weibull, lognormal and normal, with a random intercept.

Each is a location-scale family with one shape. They say how a tail goes on where a shape that was
picked to fit the observed rows need not.
"""

import math
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr

from sparseprior.core.threads import in_parallel
from sparseprior.core.types import Array
from sparseprior.data.matrix import Records
from sparseprior.data.tally import Tally
from sparseprior.distributions.recording import Recording
from sparseprior.distributions.warp import Warp
from sparseprior.learning.column.location_scale import refitted
from sparseprior.models.atoms import normalise
from sparseprior.models.families.location_scale import (
    NORMAL_SCORES,
    Hyperprior,
    LocationScale,
    masses_at_nodes,
)
from sparseprior.models.observations import Observations, stand_ins

_MOST_ROUNDS, _SETTLED = 20, 0.02  # a move of the location and the scale, in scales
_LOG_RANGE = 100.0  # the axis is logarithmic to so many times the largest value, then straight
_COARSE = 10  # steps between the least value and the median
_PRIOR_LOG_ODDS_OF_WEIBULL = 1.0  # it fits lifetimes most often, and its tail is the safer guess
_COST_OF_A_FREE_SHAPE = 8.0  # nats that the best of some hundred axes and shapes gains by luck


class Candidate(NamedTuple):
    axis: Warp
    is_weibull: bool = False  # or else it is normal on its axis
    is_coarse: bool = False


def lifetime_laws(tally: Tally, rule: Recording) -> list[Candidate]:
    """The normal; and for values that are never negative, the lognormal and the Weibull."""
    rows, step = Records.of(tally), float(rule.step)
    known, low, high = rows.value[rows.side == 0], rows.value.min(), rows.value.max()
    is_coarse = bool(_COARSE * step > np.median(known) - known.min())
    found = [Candidate(Warp.of([(np.array([low, high]), np.array([0.0, 1.0]))]), False, is_coarse)]
    if rule.low < 0:
        return found
    # Whole days may have been rounded to the nearest, up or down; the origin differs with that.
    for origin in (0.0, (0.5 if low > 0 else -0.5) * step)[: 1 + is_coarse]:
        knee = max(rows.value[rows.value > 0].min() / 50, 1e-9 * high)
        scores = np.linspace(0, math.asinh(_LOG_RANGE * high / knee), 160)
        axis = Warp.of([(origin + knee * np.sinh(scores), scores)])
        found += [Candidate(axis, is_weibull, is_coarse) for is_weibull in (False, True)]
    return found


def best_classical(observed: Observations, candidates: list[Candidate]) -> LocationScale:
    def scored(candidate: Candidate) -> tuple[LocationScale, float]:
        family = _fitted(observed, candidate)
        belief = _PRIOR_LOG_ODDS_OF_WEIBULL * candidate.is_weibull
        return family, _log_evidence(family, observed) + belief

    return max(in_parallel(scored, candidates), key=lambda pair: pair[1])[0]


def better_of(
    classical: LocationScale, observed: Observations, free: LocationScale | None
) -> LocationScale | None:
    """The classical family, unless one with a free axis and shape has clearly more evidence."""
    if free is None or free.prior.outliers == 1:
        return free
    free = replace(free, is_coarse=classical.is_coarse)
    lead = _log_evidence(free, observed) - _log_evidence(classical, observed)
    return free if lead > _COST_OF_A_FREE_SHAPE else classical


def _fitted(observed: Observations, candidate: Candidate) -> LocationScale:
    points, counts = observed.tally.values, observed.tally.counts
    if (censored := observed.censored) is not None:
        points = np.append(points, stand_ins(censored.values.T))
        counts = np.append(counts, censored.counts)
    scores = candidate.axis.forward(points[:, None])[:, 0]
    mean = np.average(scores, weights=counts)
    sd = max(math.sqrt(np.average((scores - mean) ** 2, weights=counts)), 1e-9)
    start = Hyperprior(mean, 0.7 * sd, math.log(0.8 * sd), 0.15)
    family = LocationScale.of(candidate.axis, start, [_masses(candidate.is_weibull)], np.ones(1))
    family = replace(family, is_coarse=candidate.is_coarse)
    for _ in range(_MOST_ROUNDS):
        before, family = family.prior, refitted(family, observed)
        after = family.prior
        moves = np.subtract(after[:2], before[:2]) / math.exp(after.log_scale)
        if max(*abs(moves), abs(after.log_scale - before.log_scale)) < _SETTLED:
            break
    return family


def _log_evidence(family: LocationScale, observed: Observations) -> float:
    frames = family.frames(observed)
    return float((normalise(family.log_joint(frames))[1] + frames.log_density).sum())


@cache
def _masses(is_weibull: bool) -> Array:
    """The log of a Weibull value has the quantiles log(-log(1 - p))."""
    return masses_at_nodes(np.log(-log_ndtr(-NORMAL_SCORES)) if is_weibull else NORMAL_SCORES)
