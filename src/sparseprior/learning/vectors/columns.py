"""Each column's piles, and the warp that makes it most nearly normal within groups."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from sparseprior.core.types import Array
from sparseprior.data.tally import Tally
from sparseprior.distributions.recording import Recording
from sparseprior.distributions.warp import Warp
from sparseprior.learning.scale import Stated, with_inferred
from sparseprior.models.scale import Scale
from sparseprior.models.vectors.scores import Columns, cells, totals

_PILE_SHARE, _LEAST_PILE = 0.03, 5  # a pile of rows on the least or greatest value is a bound
_MOST_ROWS, _LEAST_ROWS, _MOST_NUMBERS = 24_000, 2_000, 1_000_000  # to fit the warps
_MOST_ROWS_PER_GROUP = 100
_LEAST_TO_BEND = 16
_MOST_SEGMENTS = 48
_STIFFNESS = 2.0
_VARIANCE_ROWS = 4.0  # how firmly a group's variance is held to the usual one
_LEAST_VARIANCE = 1e-7  # within groups, as a share of that of the pool


def fit_columns(tally: Tally, stated: Stated, fences: Array, rng: np.random.Generator) -> Columns:
    """The scores have mean 0, and variance 1 within groups."""
    scale, pad = _with_piles(with_inferred(stated, tally.values), tally)
    few = _few(tally, rng)
    group = few.group.repeat(few.counts.astype(np.int64))
    start, width = cells(
        few.values.repeat(few.counts.astype(np.int64), axis=0), scale.recording, pad
    )
    # All columns share their jitter, so that a repeated column gets the same warp.
    spread = start + width * rng.random((len(start), 1))
    warp = Warp.of([_warp(column, group) for column in spread.T.copy()])
    columns = Columns(warp, scale, pad, np.zeros_like(pad), fences)

    scores = columns.scored(tally)
    rows = np.maximum(tally.rows, 1)[:, None]
    squares = totals(tally, scores.residuals**2) + totals(tally, scores.blur) * (1 - 1 / rows)
    within = squares.sum(axis=0) / (rows - 1).sum()
    centre = np.average(scores.mean, axis=0, weights=tally.rows)
    variance = np.maximum(within, _LEAST_VARIANCE * scores.mean.var(axis=0) + 1e-20)
    warp = warp.standardised(centre, np.sqrt(variance))
    return replace(columns, warp=warp, grain=1 - within / variance)


def _with_piles(scale: Scale, tally: Tally) -> tuple[Scale, Array]:
    """A warp cannot hold a pile of rows on a column's least or greatest value, so that is a bound.

    Also each column's pad: how far past its bound an unrounded pile is spread.
    """
    values, usual = tally.values, scale.usual
    ends = np.array([values.min(axis=0), values.max(axis=0)])
    constant, piles = ends[0] == ends[1], tally.counts @ (values == ends[:, None])
    piled = constant | (piles >= max(_PILE_SHARE * tally.counts.sum(), _LEAST_PILE))
    step = np.where(constant & ~scale.step_is_stated, 0.0, usual.step)
    pad = np.where(constant, np.abs(ends[0]) + (ends[0] == 0), values.std(axis=0))
    rule = Recording(step, usual.origin, *np.where(piled, ends, [usual.low, usual.high]))
    return replace(scale, usual=rule), pad * (piled.any(axis=0) & (step == 0))


def _few(tally: Tally, rng: np.random.Generator) -> Tally:
    """Enough rows to fit the warps, from as many groups as can give several."""
    budget = int(np.clip(_MOST_NUMBERS // tally.values.shape[1], _LEAST_ROWS, _MOST_ROWS))
    chosen = rng.permutation(np.flatnonzero(tally.rows > 1))[: budget // 10]
    return tally.take(chosen).split(min(budget // len(chosen), _MOST_ROWS_PER_GROUP), rng)[0]


def _warp(values: Array, group: Array) -> tuple[Array, Array]:
    """Knots and scores. The column stays straight unless bending it is well worth the knots."""
    rows = np.bincount(group)
    size = np.ptp(values) or abs(values[0]) or 1.0
    residuals = (values - (np.bincount(group, values) / rows)[group]) / size
    deviation = size * np.sqrt(residuals @ residuals / (rows - 1).sum())
    straight = values.min() + np.array([0, size]), np.array([0.0, 1.0])
    if deviation < 1e-6 * size or len(values) < _LEAST_TO_BEND:
        return straight
    knots = _knots(values)
    slopes, gain = _best_slopes(values / deviation, knots / deviation, group)
    if gain < len(slopes):
        return straight
    return knots, np.append(0, np.cumsum(slopes * np.diff(knots) / deviation))


def _knots(values: Array) -> Array:
    """Evenly spaced in the sum of the value and its normal score, to serve both peaks and gaps."""
    distinct, counts = np.unique(values, return_counts=True)
    scores = ndtri((np.cumsum(counts) - counts / 2) / len(values))
    inner = slice(2, -2) if len(distinct) > _LEAST_TO_BEND else slice(None)
    distinct, scores = distinct[inner], scores[inner]
    place = scores / np.ptp(scores) + (distinct - distinct[0]) / np.ptp(distinct)
    segments = min(int(1.7 * len(values) ** (1 / 3)), _MOST_SEGMENTS)
    return np.asarray(np.interp(np.linspace(place[0], place[-1], segments + 1), place, distinct))


def _best_slopes(values: Array, knots: Array, group: Array) -> tuple[Array, float]:
    """The slopes under which normal groups are likeliest, and the log likelihood that they gain."""
    from scipy.optimize import minimize, minimize_scalar

    widths, rows = np.diff(knots), np.bincount(group)
    segment = knots[1:-1].searchsorted(values, side="right")
    along = values - knots[segment]
    # A group's mean takes up one of its rows.
    counts = np.bincount(segment, (1 - 1 / rows)[group], len(widths))
    unit = 1 / np.sqrt(counts + 2 * _STIFFNESS)
    power = rows - 1 + _VARIANCE_ROWS

    def loss(point: Array) -> tuple[float, Array]:
        log_slopes = unit * point
        slopes, bends = np.exp(log_slopes), np.diff(log_slopes)
        scores = (np.cumsum(slopes * widths) - slopes * widths)[segment] + slopes[segment] * along
        residuals = scores - (np.bincount(group, scores) / rows)[group]
        squares = _VARIANCE_ROWS + np.bincount(group, residuals**2)
        pull = (power / squares)[group] * residuals
        beyond = -np.cumsum(np.bincount(segment, pull, len(widths)))
        gradient = slopes * (np.bincount(segment, pull * along, len(widths)) + widths * beyond)
        gradient -= counts + _STIFFNESS * np.diff(bends, prepend=0, append=0)
        value = (power @ np.log(squares) + _STIFFNESS * bends @ bends) / 2 - counts @ log_slopes
        return value, unit * gradient

    straight = minimize_scalar(lambda level: loss(level / unit)[0], bracket=(0, 0.1), tol=1e-3)
    start = straight.x / unit
    limits = np.column_stack([-14 / unit, 14 / unit])
    options = {"ftol": 1e-12, "gtol": 1e-3, "maxiter": 100}
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=limits, options=options)
    return np.exp(unit * best.x), straight.fun - best.fun
