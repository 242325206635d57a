"""Learning the prior of the groups' residuals, by stochastic EM from the Gaussian fit."""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from sparseprior.core.types import Array
from sparseprior.data.tally import Tally
from sparseprior.learning.column.learner import tree_levels
from sparseprior.learning.column.pool import pooled_masses
from sparseprior.learning.column.training import row_weights
from sparseprior.learning.features.latent import LatentFit
from sparseprior.models.column.cells import Cells
from sparseprior.models.column.polya_tree import PolyaTree
from sparseprior.models.features.residuals import GroupLaws, ResidualPrior, Residuals
from sparseprior.models.features.shape import EDGES, Shape

_MOST_ROWS, _LEAST_GROUPS = 12_000, 300  # that the shapes are learned from
_ROUNDS, _ROUNDS_OF_A_WEIBULL, _DRAWS = 2, 8, 3
_GROUPS_FOR_A_SHAPE, _ROWS_FOR_A_SHAPE = 100.0, 30.0  # with so many, half is still normal
# The levels of the tree, each a strength and the belief in it.
_SMOOTH, _ROUGH = {8: 0.1, 48: 0.3, 400: 1, 1e6: 6}, {4.0: 0.01, 60.0: 0.03}
_DEPARTURE = 0.005


def learn_residuals(
    tally: Tally, fit: LatentFit, rng: np.random.Generator, *, is_weibull: bool
) -> ResidualPrior:
    weights = row_weights(tally.rows)
    tree = PolyaTree(
        *tree_levels(_SMOOTH, _ROUGH),
        _DEPARTURE,
        (1.0, 1.0),
        float(tally.rows @ weights),
        0.0,
        True,
    )
    prior = ResidualPrior(Shape.normal(), Shape.normal(), *fit.group_spreads(), tree)
    rows, entries = _some(tally, fit, rng)
    weights = rows.counts * weights[tally.group[entries]]

    def shape_of(draws: Array) -> Shape:
        return _gumbel(draws, weights) if is_weibull else _shape(draws, weights, _ROWS_FOR_A_SHAPE)

    if not fit.is_binary:
        first = _within(fit.standardised()[0][:, entries], prior.noise, rng)
        prior = replace(prior, noise=shape_of(first[None]))
    for _ in range(_ROUNDS_OF_A_WEIBULL if is_weibull else _ROUNDS):
        locations, log_scales = prior.grid(rows).draw(_DRAWS, rng)
        places = locations.T / np.sqrt(np.mean(locations**2))
        prior = replace(prior, effects=_shape(places, np.ones(len(locations)), _GROUPS_FOR_A_SHAPE))
        if not fit.is_binary:
            scales = rows.scales * np.exp(log_scales[rows.group].T) / fit.optimism
            noise = _within(
                (rows.intervals[:, None] - locations[rows.group].T) / scales, prior.noise, rng
            )
            prior = replace(prior, noise=shape_of(noise))
    evidence, beliefs = GroupLaws(prior, rows).update.log_evidence, np.exp(tree.log_shares)
    shares = beliefs
    for _ in range(30):
        shares = softmax(np.log(shares) + evidence, axis=-1).sum(axis=0) + beliefs
    return replace(prior, tree=replace(tree, log_shares=np.log(shares / shares.sum())))


def _some(tally: Tally, fit: LatentFit, rng: np.random.Generator) -> tuple[Residuals, Array]:
    """Whole groups, at random, until there are rows enough."""
    order, sizes = rng.permutation(len(tally)), np.diff(tally.offsets)
    chosen = np.zeros(len(tally), bool)
    chosen[order[: max(_LEAST_GROUPS, sizes[order].cumsum().searchsorted(_MOST_ROWS))]] = True
    most = max(4 * _MOST_ROWS // chosen.sum(), 2)
    entries = np.flatnonzero(
        chosen[tally.group] & (rng.random(len(tally.counts)) * sizes[tally.group] < most)
    )
    offsets = np.append(0, np.bincount(tally.group[entries], minlength=len(tally))[chosen].cumsum())
    intervals = (fit.intervals - fit.locations)[:, entries]
    return Residuals(
        offsets,
        intervals,
        fit.row_scales[entries],
        tally.counts[entries],
        None,
        np.zeros(chosen.sum()),
    ), entries


def _within(intervals: Array, shape: Shape, rng: np.random.Generator) -> Array:
    """A draw from the shape, given that it lies in each interval."""
    low, high = shape.cdf(intervals)
    return np.asarray(shape.icdf(low + (high - low) * rng.random(low.shape)).clip(*intervals))


def _gumbel(draws: Array, weights: Array) -> Shape:
    """The likeliest, for (draws, items)."""
    points, shares = draws.ravel(), np.tile(weights / weights.sum() / len(draws), len(draws))
    mean, top = points @ shares, points.max()
    scale = max(0.8 * np.sqrt((points - mean) ** 2 @ shares), 0.01)
    for _ in range(6):  # Newton's steps on the profile likelihood's equation
        tilt = softmax(np.log(shares) + points / scale, axis=-1)
        centre = points @ tilt
        scale -= (scale - centre + mean) / (1 + (points - centre) ** 2 @ tilt / scale**2)
        scale = max(scale, 0.01)
    return Shape.gumbel(top + scale * np.log(np.exp((points - top) / scale) @ shares), scale)


def _shape(draws: Array, weights: Array, belief: float) -> Shape:
    """Smoothed from (draws, items), and shrunk to a normal that is worth so many items."""
    cells = Cells(EDGES)
    counts = np.bincount(
        cells.locate(draws.ravel()), np.tile(weights, len(draws)) / len(draws), len(cells)
    )
    normal = Shape.normal().masses
    if np.count_nonzero(counts) < 4:
        return Shape(normal)
    masses = counts.sum() * pooled_masses(cells, 0.0, counts) + belief * normal
    return Shape(masses / masses.sum())
