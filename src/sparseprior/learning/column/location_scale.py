"""Fitting the location-and-scale family by maximum marginal likelihood."""

from dataclasses import replace
from itertools import product

import numpy as np

from sparseprior.core.types import Array
from sparseprior.data.tally import Tally
from sparseprior.models.atoms import normalise
from sparseprior.models.column.cells import Cells
from sparseprior.models.column.location_scale import (
    FREEDOM,
    LOG_STRETCHES,
    SHIFTS,
    LocationScale,
)

_SKEWS = (-0.6, -0.25, 0.0, 0.15, 0.35, 0.6, 1.0)
_TAILS = (0.0, 0.08, 0.22, 0.5)
_SHAPES = np.array([(skew, tail, 1.0) for skew, tail in product(_SKEWS, _TAILS)])
_MOST_SHAPES = 2
_MOST_GROUPS, _GROUPS_FOR_SHAPE, _MOST_ROWS = 600, 150, 60
_ROUNDS = 6


def fit_location_scale(tally: Tally, cells: Cells, rng: np.random.Generator) -> LocationScale:
    chosen = np.argsort(-np.minimum(tally.rows, 8) + rng.random(len(tally)))[:_MOST_GROUPS]
    tally = tally.take(chosen).split(_MOST_ROWS, rng)[0]
    few, step = tally.take(slice(0, _GROUPS_FOR_SHAPE)), cells.scale.step
    starts = [_rough(tally, knee, cells) for knee in _knees(tally.values, cells)]
    family = max((_with_best_shapes(start, few, step) for start in starts), key=lambda f: f[1])[0]
    for _ in range(_ROUNDS):
        family = _refitted(family, tally, step)
    return family


def _knees(values: Array, cells: Cells) -> list[float]:
    """The raw axis, and axes that turn logarithmic past a typical or a small value."""
    sizes = np.abs(values[values != 0])
    raw = 1e6 * np.abs(cells.edges).max()
    if not len(sizes):
        return [raw]
    least = max(cells.scale.step / 2, 1e-20 * raw)
    return [raw, *np.maximum(np.quantile(sizes, [0.5, 0.02]) * [1, 0.3], least)]


def _rough(tally: Tally, knee: float, cells: Cells) -> LocationScale:
    """A start from each group's own median and spread."""
    axis = np.arcsinh(tally.values / knee)
    finest = np.diff(np.arcsinh(cells.edges / knee))[cells.widths > 0].min()
    overall = max(axis.std(), finest, 1e-20)
    vague = LocationScale(
        float(knee), _SHAPES, np.array([axis.mean(), np.log(overall)]), np.diag([overall**2, 25.0])
    )
    frames = vague.frames(tally, np.full(len(tally), cells.scale.step))
    spread = frames.log_scales[tally.rows >= min(4, tally.rows.max())]
    centre = np.array([frames.anchors.mean(), np.median(spread)])
    noise = np.mean(1 / tally.rows)
    between = max(frames.anchors.var(), (0.3 * np.exp(centre[1])) ** 2)
    return replace(
        vague, centre=centre, scatter=np.diag([between, max(spread.var() - noise, 0.04)])
    )


def _with_best_shapes(
    family: LocationScale, tally: Tally, step: float
) -> tuple[LocationScale, float]:
    frames = family.frames(tally, np.full(len(tally), step))
    joint = family.log_joint(frames, np.ones(len(tally))).reshape(len(tally), len(_SHAPES), -1)
    evidence = normalise(joint)[1] + (frames.log_density + frames.log_prior)[:, None]
    # A slight preference for the normal shape settles tables that say nothing.
    evidence -= (np.abs(_SHAPES[:, 0]) + _SHAPES[:, 1]) / len(tally)
    chosen = [int(evidence.sum(axis=0).argmax())]
    best = evidence[:, chosen[0]]
    while len(chosen) < _MOST_SHAPES:
        pairs = np.logaddexp(best[:, None], evidence) - np.log(2)
        if pairs.sum(axis=0).max() < best.sum() + 4:
            break
        chosen.append(int(pairs.sum(axis=0).argmax()))
        best = pairs[:, chosen[-1]]
    return replace(family, shapes=_SHAPES[chosen] / [1, 1, len(chosen)]), float(best.sum())


def _refitted(family: LocationScale, tally: Tally, step: float) -> LocationScale:
    """One round of EM for the Student t prior."""
    frames = family.frames(tally, np.full(len(tally), step))
    weights = normalise(family.log_joint(frames, np.ones(len(tally))))[0]
    weights = weights.reshape(len(tally), -1, len(SHIFTS))
    shapes = np.column_stack(
        [family.shapes[:, :2], (weights.sum(axis=(0, 2)) + 1) / (len(tally) + len(family.shapes))]
    )
    locations = frames.anchors[:, None] + np.exp(frames.log_scales)[:, None] * SHIFTS
    nodes = np.stack([locations.ravel(), (frames.log_scales[:, None] + LOG_STRETCHES).ravel()])
    units = np.sqrt(np.diag(family.scatter))
    away = (nodes - family.centre[:, None]) / units[:, None]
    distance = (np.linalg.inv(family.scatter / np.outer(units, units)) @ away * away).sum(axis=0)
    weight = weights.sum(axis=1).ravel() * (FREEDOM + 2) / (FREEDOM + distance)
    move = away @ weight / weight.sum()
    away -= move[:, None]
    # Two imaginary groups keep a few real ones from collapsing the prior.
    scatter = (
        ((away * weight) @ away.T + 2 * np.eye(2)) / (weight.sum() + 2) * np.outer(units, units)
    )
    centre = family.centre + move * units
    floor = np.diag([(0.08 * np.exp(centre[1])) ** 2, 0.04**2])
    return LocationScale(family.knee, shapes, centre, scatter + floor / 4)
