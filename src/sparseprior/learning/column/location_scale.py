"""Fitting the location-scale family by marginal likelihood."""

import math
from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np

from sparseprior.core.types import Array
from sparseprior.distributions.warp import Warp
from sparseprior.models.atoms import FORGIVENESS, Atoms, normalise
from sparseprior.models.families.location_scale import (
    NORMAL_SCORES,
    OUTLIERS,
    Hyperprior,
    LocationScale,
    masses_at_nodes,
    quadrature,
)
from sparseprior.models.observations import Observations

# A shape's quantile rises with the normal score z at exp(skew asinh z) (1 + z^2)^(tail / 2).
_SHAPES = tuple(
    product((-0.8, -0.4, -0.15, 0.0, 0.15, 0.35, 0.6, 0.9, 1.3), (-0.9, -0.4, 0.0, 0.35, 0.8, 1.4))
)
_TELLING = 4.0  # nats
_ROUNDS = 6
_USUAL = 0.15  # before any rows: the spread of log scales, by chance and with the location
_LEAST_SPREAD = 0.04


def fit_location_scale(observed: Observations, few: Observations) -> LocationScale:
    """By marginal likelihood. The axis and the shapes are chosen on the `few` groups."""
    starts = [_rough(few, axis, coupling) for axis, coupling in _axes(observed.tally.values)]
    family = max((_with_best_shapes(start, few) for start in starts), key=lambda pair: pair[1])[0]
    for _ in range(_ROUNDS):
        family = _refitted(family, observed)
    return _with_best_shapes(family, few)[0]


def asinh_axis(knee: float, low: float, high: float) -> Warp:
    """asinh(x / knee) from `low` to `high`, and straight beyond, so that no tail can explode."""
    scores = np.linspace(math.asinh(low / knee), math.asinh(high / knee), 128)
    return Warp.of([(knee * np.sinh(scores), scores)])


def _axes(values: Array) -> list[tuple[Warp, float]]:
    """The raw axis, with and without coupling; and axes that turn logarithmic past a knee."""
    low, high, sizes = values.min(), values.max(), np.abs(values[values != 0])
    raw = Warp.of([(np.array([low, high]), np.array([0.0, 1.0]))])
    knees = np.maximum(np.quantile(sizes, [0.5, 0.02]) * [1, 0.3], 1e-12 * sizes.max())
    curved = knees if high - low > 0.01 * sizes.max() else ()
    return [(raw, 0.0), (raw, 1.0), *((asinh_axis(knee, low, high), 0.0) for knee in curved)]


def _rough(observed: Observations, axis: Warp, coupling: float) -> LocationScale:
    """A start from each group's own median and spread, with a normal shape."""
    scores, rows = axis.forward(observed.tally.values[:, None]), observed.tally.rows
    overall = max(scores.std(), 1e-9)
    vague = LocationScale.of(
        axis,
        Hyperprior(scores.mean(), 100 * overall, np.log(overall), 30.0),
        [_shape_masses(0.0, 0.0)],
        np.ones(1),
    )
    frames = vague.frames(observed)
    logs = np.log(frames.scales[rows >= min(3, rows.max())])
    log_scale, weights = np.median(logs), frames.scales ** (-2 * coupling)
    location = np.average(frames.anchors, weights=weights)
    away = (frames.anchors - location) * (frames.scales / np.exp(log_scale)) ** -coupling
    spread = max(np.quantile(np.abs(away), 0.68), 0.3 * np.exp(log_scale))
    prior = Hyperprior(
        location,
        spread,
        log_scale,
        math.sqrt(max(logs.var() - np.mean(1 / rows), 0.04)),
        0.0,
        coupling,
    )
    return _refitted(_refitted(replace(vague, prior=prior), observed), observed)


def _with_best_shapes(family: LocationScale, observed: Observations) -> tuple[LocationScale, float]:
    """And the log evidence of the groups."""
    frames, groups = family.frames(observed), len(observed.tally)
    joint = replace(family, atoms=_all_shapes()).log_joint(frames).reshape(groups, len(_SHAPES), -1)
    evidence = normalise(joint)[1] + frames.log_density[:, None]
    # A slight preference for the normal shape settles tables that say nothing.
    evidence -= np.abs(_SHAPES).sum(axis=1) / groups
    totals = evidence.sum(axis=0)
    first = totals.argmax()
    pairs = np.logaddexp(evidence[:, [first]], evidence) - np.log(2)
    second, best = pairs.sum(axis=0).argmax(), pairs.sum(axis=0).max()
    if best < totals[first] + _TELLING:
        # One shape serves. The doubt about its tails is held by the heaviest that is as plausible.
        heaviness = np.abs(_SHAPES)[:, 0] + np.array(_SHAPES)[:, 1]
        second = np.where(totals > totals[first] - _TELLING, heaviness, -np.inf).argmax()
        best = totals[first]
    masses = [_shape_masses(*_SHAPES[k]) for k in dict.fromkeys([first, second])]
    return LocationScale.of(
        family.axis, family.prior, masses, np.full(len(masses), 1 / len(masses))
    ), best


def _refitted(family: LocationScale, observed: Observations) -> LocationScale:
    """One Newton step, with the groups' squared scores for the curvature."""
    frames, prior = family.frames(observed), family.prior
    away, wider = family.places(frames)
    ordinary, outlying = prior.densities(away, wider)
    by_shape = normalise(family.log_joint(frames))[0].reshape(len(away), -1, away.shape[1])
    weights = by_shape.sum(axis=1) * ordinary / (ordinary + outlying)
    units = np.array([prior.location_spread, prior.log_scale_spread])
    first, second = prior.residuals(away, wider)
    widening = second / units[1] + prior.coupling * (1 - first**2)
    by_location = first * np.exp(-prior.coupling * (second * units[1]).clip(-20, 20))
    by_location -= widening * prior.slope * units[0]
    by_slope = widening * away.clip(-4, 4) * (1 - prior.coupling)
    scores = np.einsum(
        "kgn,gn->kg", [by_location, first**2 - 1, widening, second**2 - 1, by_slope], weights
    )
    # Weak priors keep the spreads off zero and the slope modest, where the groups say little.
    pull = np.array(
        [0, 1, 0, -np.tanh(np.log(units[1] / _USUAL)), -prior.slope * units[0] / _USUAL**2]
    )
    information = scores @ scores.T + np.diag([1, 2, 1, 2, 1 / _USUAL**2])
    step = np.linalg.solve(information, scores.sum(axis=1) + pull).clip(-1, 1)
    log_scale = prior.log_scale + step[2]
    refitted = Hyperprior(
        prior.location + step[0] * units[0],
        max(units[0] * math.exp(step[1]), _LEAST_SPREAD * math.exp(log_scale)),
        log_scale,
        max(units[1] * math.exp(step[3]), _LEAST_SPREAD),
        prior.slope + step[4] / units[0],
        prior.coupling,
        (len(away) - weights.sum() + OUTLIERS * 100) / (len(away) + 100),
    )
    return replace(family, prior=refitted)


@cache
def _shape_masses(skew: float, tail: float) -> Array:
    slopes = np.exp(skew * np.arcsinh(NORMAL_SCORES)) * np.hypot(1, NORMAL_SCORES) ** tail
    return masses_at_nodes(slopes.cumsum() - slopes / 2)


@cache
def _all_shapes() -> Atoms:
    masses = np.concatenate([_shape_masses(*shape) for shape in _SHAPES])
    return Atoms(masses, np.tile(quadrature()[2], len(_SHAPES)), FORGIVENESS)
