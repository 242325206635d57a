"""Fitting the location-scale family by marginal likelihood."""

import math
from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
from scipy.special import softmax

from sparseprior.core.types import Array
from sparseprior.distributions.warp import Warp
from sparseprior.models.atoms import FORGIVENESS, Atoms, normalise
from sparseprior.models.families.frames import Frames
from sparseprior.models.families.location_scale import (
    NORMAL_SCORES,
    OUTLIERS,
    Hyperprior,
    LocationScale,
    masses_at_nodes,
    quadrature,
)
from sparseprior.models.observations import Observations

Shapes = tuple[tuple[float, float], ...]  # each a skew and a tail

# A shape's quantile rises with the normal score z at exp(skew asinh z) (1 + z^2)^(tail / 2).
_SKEWS = (-0.8, -0.4, -0.15, 0.0, 0.15, 0.35, 0.6, 0.9, 1.3)  # to past the exponential's
_TAILS = (-0.9, -0.4, 0.0, 0.35, 0.8, 1.4)  # from a flat top to a sharp peak with long tails
_TWO_MODES = (-1.5, -2.2)  # below -1 a shape is bounded and dips in the middle, as a season does
_SHAPES = (*product(_SKEWS, _TAILS), *product((-0.3, 0.0, 0.3), _TWO_MODES))
# These are enough to choose an axis.
_COARSE_SHAPES = tuple(one for one in _SHAPES if one[1] in (-2.2, -0.9, 0, 0.8))
_PENALTIES = (1.0, 2.0)  # nats for each unit of skew and tail: the normal, where rows say nothing
# Of the shapes' likelihood. None is exactly right, and the quadrature errs by a nat or two.
_TEMPERING = 0.3
_BEYOND_CHANCE = 4.0  # nats, or odds of 50 to 1: what coupling or a second shape must gain
_FOR_ONE_SHAPE = 0.8  # a chance at which the others would add little, but double an update's work
_ROUNDS = 2  # of choosing shapes; the first is misled by a hyperprior fitted to the normal shape
_USUAL_SPREAD = 0.25  # prior median of the log scales' sd; real tables have 0.15 to 0.45
_SLOPE_SD = 0.15  # prior sd of the change in log scale over one sd of the locations
_LEAST_SPREAD = 0.04  # the nodes' spacing, under which the quadrature cannot resolve a prior
_PRIOR_GROUPS = 100  # behind the usual share of outliers, so that one far group hardly moves it


def fit_location_scale(observed: Observations, few: Observations) -> LocationScale:
    """By marginal likelihood. The axis and the shapes are chosen on the `few` groups."""
    starts = [_rough(few, axis, coupling) for axis, coupling in _axes(observed.tally.values)]
    tried = [_with_best_shapes(start, few, _COARSE_SHAPES) for start in starts]
    # Coupling takes a far group for a wide one, so it must not win by chance.
    family = max(tried, key=lambda pair: pair[1] - _BEYOND_CHANCE * pair[0].prior.coupling)[0]
    family = refitted(refitted(family, observed), observed)
    for _ in range(_ROUNDS):
        before, family = family, _with_best_shapes(family, few)[0]
        family = refitted(refitted(family, observed), observed)
        if np.array_equal(family.atoms.masses, before.atoms.masses):
            break
    return family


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
    # By the method of moments: the variance between groups, less that of sampling.
    scale, noise = math.exp(log_scale), np.mean(1 / rows)
    spread = scale * math.sqrt(max(np.quantile(np.abs(away) / scale, 0.68) ** 2 - noise, 0.1))
    of_scales = math.sqrt(max(logs.var() - noise, 0.04))
    prior = Hyperprior(location, spread, log_scale, of_scales, 0.0, coupling)
    return refitted(refitted(replace(vague, prior=prior), observed), observed)


def _with_best_shapes(
    family: LocationScale, observed: Observations, shapes: Shapes = _SHAPES
) -> tuple[LocationScale, float]:
    """With the shapes' posterior, or the two that groups are split between; and the log evidence.

    In small groups a heavy tail looks like unequal scales, and skew like a scale that follows the
    location. So each shape is judged at its own best hyperprior, by its profile likelihood.
    """
    frames, groups = family.frames(observed), len(observed.tally)
    joint = replace(family, atoms=_atoms(shapes)).log_joint(frames).reshape(groups, len(shapes), -1)
    posterior, evidence = normalise(joint)
    evidence += frames.log_density[:, None] - np.abs(shapes) @ _PENALTIES / (_TEMPERING * groups)
    scores = posterior @ _scores_at_nodes(family, frames)[0]
    profile = evidence.sum(axis=0) + _newton(family.prior, scores.swapaxes(0, 1))[1]
    first = profile.argmax()
    pairs = (np.logaddexp(evidence[:, [first]], evidence) - np.log(2)).sum(axis=0)
    if pairs.max() > profile[first] + _BEYOND_CHANCE:
        chances, best = np.bincount([first, pairs.argmax()]) / 2, pairs.max()
    else:
        chances, best = softmax(_TEMPERING * profile), profile[first]
    masses = _dealt_to_nodes(shapes, chances)
    weights = np.full(len(masses), 1 / len(masses))
    return LocationScale.of(family.axis, family.prior, masses, weights), best


def _dealt_to_nodes(shapes: Shapes, chances: Array) -> list[Array]:
    """Two shapes for each node, by stratified sampling; or one for all, if it is that likely.

    A small group's posterior covers many nodes, so it meets every plausible shape at the cost of
    two. Multiples of the golden ratio give neighbouring nodes different ones.
    """
    if chances.max() > _FOR_ONE_SHAPE:
        return [_shape_masses(*shapes[chances.argmax()])]
    nodes = np.arange(quadrature()[1].shape[1])
    levels = ((nodes + 1) * (1 + math.sqrt(5)) / 2 % 1 + [[0], [1]]) / 2
    chosen = chances.cumsum()[:-1].searchsorted(levels)
    return list(_atoms(shapes).masses[chosen * len(nodes) + nodes])


def refitted(family: LocationScale, observed: Observations) -> LocationScale:
    """After one Newton step on the hyperprior."""
    frames, prior, groups = family.frames(observed), family.prior, len(observed.tally)
    at_nodes, ordinary = _scores_at_nodes(family, frames)
    by_shape = normalise(family.log_joint(frames))[0].reshape(groups, -1, ordinary.shape[1])
    posterior = by_shape.sum(axis=1)
    step = _newton(prior, (posterior[:, None] @ at_nodes)[:, 0])[0]
    log_scale, outliers = prior.log_scale + step[2], groups - (posterior * ordinary).sum()
    moved = Hyperprior(
        prior.location + step[0] * prior.location_spread,
        max(prior.location_spread * math.exp(step[1]), _LEAST_SPREAD * math.exp(log_scale)),
        log_scale,
        max(prior.log_scale_spread * math.exp(step[3]), _least_spread(observed)),
        prior.slope + step[4] / prior.location_spread,
        prior.coupling,
        (outliers + OUTLIERS * _PRIOR_GROUPS) / (groups + _PRIOR_GROUPS),
    )
    return replace(family, prior=moved)


def _least_spread(observed: Observations) -> float:
    """Of the log scales: a variance that the rows cannot tell from zero is not taken for zero.

    A log sd has the variance v = 1 / (2 (n - 1)), so that between groups has the standard error
    √(2 / Σ v⁻²). Even where the estimate is zero, the posterior median is over half of that.
    """
    rows, censored = observed.tally.rows, observed.censored
    if censored is not None:  # a half line tells little of a scale
        rows = rows + censored.sums(censored.counts * np.isfinite(censored.values).all(axis=1))
    error = math.sqrt(2 / max(float(np.sum((2 * (rows - 1).clip(min=0)) ** 2)), 1))
    return min(max(math.sqrt(error / 2), _LEAST_SPREAD), _USUAL_SPREAD)


def _scores_at_nodes(family: LocationScale, frames: Frames) -> tuple[Array, Array]:
    """The (groups, nodes, 5) gradient of the log hyperprior, and the chance of being no outlier.

    By Fisher's identity, its posterior mean is the gradient of a group's log evidence. It is taken
    in location / spread, log spread, log scale, the log of its spread, and slope * spread.
    """
    prior, (away, wider) = family.prior, family.places(frames)
    ordinary, outlying = prior.densities(away, wider)
    ordinary = ordinary / (ordinary + outlying)
    first, second = prior.residuals(away, wider)
    widening = second / prior.log_scale_spread + prior.coupling * (1 - first**2)
    by_location = first * np.exp(-prior.coupling * (second * prior.log_scale_spread).clip(-20, 20))
    by_location -= widening * (prior.slope * prior.location_spread)
    by_slope = widening * away.clip(-4, 4) * (1 - prior.coupling)
    scores = np.array([by_location, first**2 - 1, widening, second**2 - 1, by_slope]) * ordinary
    return scores.transpose(1, 2, 0), ordinary


def _newton(prior: Hyperprior, scores: Array) -> tuple[Array, Array]:
    """From (..., groups, 5) scores: a step of at most 1 in each part, and the nats that it gains.

    The curvature is the sum of the scores' outer products (BHHH).
    """
    # Weak priors keep the spreads off zero and the slope modest, where the groups say little.
    of_spread = -math.tanh(math.log(prior.log_scale_spread / _USUAL_SPREAD))
    of_slope = -prior.slope * prior.location_spread / _SLOPE_SD**2
    scores = scores.astype(float)
    gradient = scores.sum(axis=-2) + np.array([0, 1, 0, of_spread, of_slope])
    information = scores.swapaxes(-1, -2) @ scores + np.diag([1, 2, 1, 2, 1 / _SLOPE_SD**2])
    step = np.linalg.solve(information, gradient[..., None])[..., 0]
    step /= np.abs(step).max(axis=-1, keepdims=True).clip(min=1)
    curved = (information @ step[..., None])[..., 0]
    return step, (step * (gradient - curved / 2)).sum(axis=-1)


@cache
def _shape_masses(skew: float, tail: float) -> Array:
    slopes = np.exp(skew * np.arcsinh(NORMAL_SCORES)) * np.hypot(1, NORMAL_SCORES) ** tail
    return masses_at_nodes(slopes.cumsum() - slopes / 2)


@cache
def _atoms(shapes: Shapes) -> Atoms:
    masses = np.concatenate([_shape_masses(*shape) for shape in shapes])
    return Atoms(masses, np.tile(quadrature()[2], len(shapes)), FORGIVENESS)
