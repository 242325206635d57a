"""Choosing the latent axis: the value, its log, or a blend of powers and the normal score."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from sparseprior.core.types import Array
from sparseprior.data.matrix import Records, without_features
from sparseprior.data.tally import Tally
from sparseprior.distributions.recording import Recording
from sparseprior.distributions.warp import Warp
from sparseprior.learning.column.censored import classical_axis
from sparseprior.learning.regression.additive import AdditiveFit
from sparseprior.learning.regression.likelihoods import LatentFit
from sparseprior.models.regression.axis import Axis
from sparseprior.models.scale import Scale

_SCORE_KNOTS, _POWER_KNOTS = 30, 48  # some four to a unit of score, or to an e-fold
_HEAP, _MOST_HEAPS, _MOST_MARKED = 0.01, 24, 3  # a heap's least share; each marked one costs knots
_MOSTLY_TIED = 0.1  # past this share at one value, only the normal score will do
_EXPECTED_PAST_A_BOUND = 5.0  # rows, of which none came: a chance under 1%
_NOISE_FREEDOM = 6.0  # so that a few wild rows do not bend the axis
_MOST_JUDGED = 8_000  # rows; they give an entropy to a hundredth of a nat
_SPACINGS = 60  # of the entropy's estimate: enough to resolve narrow modes
_STANDARD_ERRORS = np.arange(-3, 3.1, 0.5)
_RAW, _LOG = 1, 3  # among the `candidates`


def fit_on_best_axis(
    tally: Tally, additive: AdditiveFit, rule: Recording, seed: int
) -> tuple[Axis, LatentFit]:
    """An additive model with one scale, on the axis that suits it best.

    Censored rows hide part of a shape, so they take the axis of their classical model.
    """
    rows, rng = Records.of(tally), np.random.default_rng(seed)
    distinct, where = np.unique(rows.value, return_inverse=True)
    if rows.side.any():
        axes = [_standardised(classical_axis(without_features(tally), rule, rng), rows.value)]
    else:
        axes = candidates(distinct, np.bincount(where, tally.counts), rule)
    axis, is_binary = axes[0], len(distinct) == 2 and not rows.side.any()
    intervals = axis.intervals(rows.value, rows.side, rule)
    fit = LatentFit(intervals, tally.counts, additive, is_binary=is_binary)
    fit.improve(6 if rows.side.any() else 3, rounds=2)
    if len(axes) > 1:
        targets = [one.forward(rows.value) for one in axes]
        residuals = additive.held_out_residuals(targets, fit.sites().precision)
        axis = _best_axis(axes, rows.value, residuals, additive.fitted, float(rule.step), rng)
        fit.move_to(axis.intervals(rows.value, rows.side, rule), axis.forward(rows.value))
        fit.improve(1, rounds=2)
    return axis, fit


def _standardised(warp: Warp, values: Array) -> Axis:
    scores = warp.forward(values[:, None])
    return Axis(warp.standardised(scores.mean(axis=0), scores.std(axis=0)), np.zeros(0))


def with_ceiling(scale: Scale, distinct: Array, counts: Array) -> Scale:
    """The top of a scale of grades is a bound: one step on, several rows would be expected."""
    heaped = len(distinct) > 1 and counts[-1] ** 2 / counts[-2] >= _EXPECTED_PAST_A_BOUND
    if len(distinct) != 2 and not (heaped and counts[-1] >= _HEAP * counts.sum()):
        return scale
    usual = replace(scale.usual, high=np.minimum(scale.usual.high, distinct[-1]))
    return replace(scale, usual=replace(usual, low=distinct[:1]) if len(distinct) == 2 else usual)


def candidates(distinct: Array, counts: Array, rule: Recording) -> list[Axis]:
    """Axes on shared knots, the normal score first. The values have sd 1 on each."""
    knots, scores, marks = _normal_scores(distinct, counts, rule)
    if counts.max() > _MOSTLY_TIED * counts.sum():
        return [Axis(Warp.of([(knots, scores)]), marks)]
    mean = np.average(distinct, weights=counts)
    sd = np.sqrt(np.average((distinct - mean) ** 2, weights=counts))
    pole = distinct[0] - sd / 2 if distinct[0] < 0 else -distinct[1] * (distinct[0] == 0)
    shared = np.union1d(
        knots[1:],
        pole + np.geomspace((distinct[0] - pole) / 4, 3 * (distinct[-1] - pole), _POWER_KNOTS),
    )
    shared = shared[(shared > pole) & (np.diff(shared, prepend=-np.inf) > 1e-9 * sd)]
    first = Axis(Warp.of([(knots, scores)]), marks)
    axes = []
    for scores in (first.forward(shared), shared, np.sqrt(shared - pole), np.log(shared - pole)):
        seen = np.interp(distinct, shared, scores)
        centre = np.average(seen, weights=counts)
        spread = np.sqrt(np.average((seen - centre) ** 2, weights=counts))
        axes.append(Axis(Warp.of([(shared, (scores - centre) / spread)]), marks))
    return axes


def _best_axis(
    axes: list[Axis],
    values: Array,
    residuals: Array,
    effects: Array,
    step: float,
    rng: np.random.Generator,
) -> Axis:
    """From (axes, 2, rows) residuals, with and without the groups' intercepts.

    The blend makes them most nearly normal, which is right only if they are. So it must also beat
    the value and its log when residuals may have any shape, by their entropy less the Jacobian.
    """
    some, knots = slice(None, None, len(values) // _MOST_JUDGED + 1), axes[0].warp.knots
    scores, residuals = np.array([axis.warp.scores for axis in axes]), residuals[..., some]
    pieces = (knots.searchsorted(values[some]) - 1).clip(0, len(knots) - 2)
    slopes = (np.diff(scores) / np.diff(knots))[:, pieces]
    blends = np.vstack([np.eye(len(axes))[[_RAW, _LOG]], _likeliest_blend(slopes, residuals[:, 0])])
    slopes, dither = blends @ slopes, step * (rng.random(len(pieces)) - 0.5)
    spread_out = np.tensordot(blends, residuals, 1) + (slopes * dither)[:, None]
    # Least squares can miss an effect by more than a narrow mode's width. So the first fit's
    # effects are tried too, at several sizes near the least squares one.
    effects = effects[some] - effects.mean()
    effects /= max(np.linalg.norm(effects), 1e-9)
    targets = blends @ [axis.forward(values[some]) for axis in axes] + slopes * dither
    sizes = targets @ effects + np.outer(_STANDARD_ERRORS, spread_out[:, 1].std(axis=1))
    tried = np.concatenate([spread_out.swapaxes(0, 1), targets - sizes[..., None] * effects])
    costs = _entropy(tried).min(axis=0) - np.log(slopes).mean(axis=1)
    return replace(axes[0], warp=Warp.of([(knots, blends[costs.argmin()] @ scores)]))


def _entropy(samples: Array) -> Array:
    """Along the last axis, up to a constant, from spacings (Vasicek).

    Each point takes its shorter side, or a gap between modes would count as if it held mass.
    """
    ordered, apart = (
        np.sort(samples),
        min(max(samples.shape[-1] // _SPACINGS, 2), samples.shape[-1] // 2),
    )
    spacings = ordered[..., apart:] - ordered[..., :-apart]
    sides = [np.insert(spacings, [at] * apart, np.inf, axis=-1) for at in (0, spacings.shape[-1])]
    return np.asarray(np.log(np.minimum(*sides) + 1e-12).mean(axis=-1))


def _likeliest_blend(slopes: Array, residuals: Array) -> Array:
    """The shares of the axes, as Box and Cox choose a power, but with Student noise."""
    from scipy.optimize import minimize

    slopes, residuals = slopes / slopes[0], residuals / np.maximum(abs(residuals[0]).mean(), 1e-9)

    def cost(logs: Array) -> tuple[float, Array]:
        shares = np.exp(logs)
        left, slope = shares @ residuals, shares @ slopes
        value = (_NOISE_FREEDOM + 1) / 2 * np.log1p(left**2 / _NOISE_FREEDOM) - np.log(slope)
        influence = (_NOISE_FREEDOM + 1) * left / (_NOISE_FREEDOM + left**2)
        return float(value.mean()), shares * (residuals * influence - slopes / slope).mean(axis=1)

    start, bounds = np.full(len(slopes), -1.0), [(-9, 9)] * len(slopes)
    shares = np.exp(minimize(cost, start, jac=True, bounds=bounds).x)
    return np.asarray(shares / shares.sum())


def _normal_scores(distinct: Array, counts: Array, rule: Recording) -> tuple[Array, Array, Array]:
    """Knots between the values and their scores, and those of them that lie around large heaps."""
    half, total = float(rule.step) / 2, counts.sum()
    below = np.append(0, counts.cumsum())
    edges = np.r_[distinct[0] - half, distinct[1:] / 2 + distinct[:-1] / 2, distinct[-1] + half]
    # A heap keeps to its own step. Across a gap beside it there is next to no mass.
    heaps: Array = np.argsort(-counts, kind="stable")[:_MOST_HEAPS]
    heaps = heaps[
        (counts[heaps] >= max(_HEAP * total, 3))
        & ((half > 0) | np.isin(distinct[heaps], [rule.low, rule.high]))
    ]
    beside = (heaps[:, None] + [-1, 0, 0, 1]).clip(0, len(distinct) - 1)
    around = distinct[beside] + half * np.array([1, -1, 1, -1])
    ranks = below[heaps[:, None] + np.array([0, 0, 1, 1])] + np.array([-0.1, 0, 0, 0.1]) * (
        abs(around - distinct[heaps, None]) > 1.5 * half
    )
    scores = ndtri((below + 0.3) / (total + 0.6))
    even = np.unique(
        scores.searchsorted(np.linspace(scores[0], scores[-1], _SCORE_KNOTS)).clip(
            max=len(distinct)
        )
    )
    even = np.setdiff1d(even, [heaps, heaps + 1]).astype(np.int64)
    knots, ranks = np.append(around, edges[even]), np.append(ranks, below[even])
    # A heap at a bound is a half line, whose far end is no knot.
    inner = np.where(
        ranks < 0.5, distinct[0] > rule.low, (ranks < total - 0.5) | (distinct[-1] < rule.high)
    )
    knots, first = np.unique(knots[inner], return_index=True)
    scores = ndtri((ranks[inner][first] + 0.3) / (total + 0.6))
    rising = np.diff(np.maximum.accumulate(scores), prepend=-np.inf) > 0
    knots, scores = knots[rising], scores[rising]
    marks = np.intersect1d(
        around[:_MOST_MARKED][counts[heaps[:_MOST_MARKED]] > 5 * np.median(counts)], knots
    )
    return *_continued(knots, scores, float(np.ptp(distinct))), marks


def _continued(knots: Array, scores: Array, span: float) -> tuple[Array, Array]:
    """Past the data, the axis goes on at the pace of its last unit of scores."""
    low, high = np.interp([scores[0] + 1, scores[-1] - 1], scores, knots)
    reach = min(np.ptp(scores), 1)
    paces = np.array([low - knots[0], knots[-1] - high]) / reach if reach else np.full(2, span)
    return np.r_[knots[0] - paces[0], knots, knots[-1] + paces[1]], np.r_[
        scores[0] - 1, scores, scores[-1] + 1
    ]
