"""Do a group's new rows fit its past? A smooth test (Neyman) with a simulated reference.

Each new row is scored by Hermite polynomials of its normal score under the estimate, which tell a
shift, a stretch and, faintly, a change of shape. The group's mean scores are set against those of
rows from draws of its true law, so the doubt about the past is allowed for.
"""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr, ndtri

from sparseprior.core.types import Array
from sparseprior.data.matrix import Records, values_only
from sparseprior.data.tally import Tally
from sparseprior.distributions.batch import Batch
from sparseprior.distributions.discrete import likeliest
from sparseprior.models.column.censoring import one_by_one
from sparseprior.models.model import Model
from sparseprior.posterior.bins import Bins, dealt
from sparseprior.posterior.intervals import Uncertainty, quantiles_of, some_columns
from sparseprior.posterior.p_values import beyond
from sparseprior.posterior.sampler import Sampler

# The first cut sets apart a least value that is rare, such as a zero among ones.
_CUTS = ndtr(np.r_[-6, np.linspace(-2.5, 2.5, 13)])
_EMPHASIS = np.array([1, 0.5, 0.2, 0.1])
_OUTERMOST = 0.02  # no row counts as rarer
_CATEGORIES, _REPEATS = 8, 4
_ROWS_AT_ONCE = 500_000  # simulated
_MOST_ROWS = 1_000  # of a group, where each row has a law of its own


def drift(sampler: Sampler, new: Tally) -> Array:
    """The p-value of each group, all of which have new rows."""
    (model, past), new = sampler.model.unlabelled(sampler.tally), sampler.model.unlabelled(new)[1]
    sampler = replace(sampler, model=model, tally=past)
    if _differ(model, new):
        new = _capped(new, np.random.default_rng(sampler.seed))
        at_once = max(int(_ROWS_AT_ONCE / sampler.size / new.sums(np.ceil(new.counts)).max()), 1)
        sampler = replace(sampler, most_groups=at_once)
    return np.concatenate(sampler.map(lambda own, block: _of_block(own, new.take(block))))


def _differ(model: Model, new: Tally) -> bool:
    """Whether each row needs a law of its own."""
    return new.values.ndim > 1 and model.kind in ("continuous", "count")


def _capped(new: Tally, rng: np.random.Generator) -> Tally:
    share = (_MOST_ROWS / new.rows)[new.group]
    thinned = np.floor(share * new.counts + rng.random(len(share)))
    return new.with_counts(np.where(share < 1, thinned, new.counts))


def _of_block(block: Uncertainty, new: Tally) -> Array:
    if _differ(block.model, new):
        return _of_rows(block.model, block.tally, new, block.size, block.rng)
    if block.model.kind == "categorical":
        return _of_categories(block, values_only(new))
    if not block.estimate.event_shape:
        return _of_numbers(*block.views(), new, block.rng)
    columns = some_columns(block.estimate)
    each = np.sort([_of_numbers(*block.views(k), new.column(k), block.rng) for k in columns], 0)
    return np.asarray((each.T * len(columns) / np.arange(1, len(columns) + 1)).min(axis=1))  # Simes


def _of_numbers(estimate: Batch, draws: Batch, new: Tally, rng: np.random.Generator) -> Array:
    bins = Bins.of(estimate, draws, _CUTS)
    shares = np.diff(new.cdf(bins.cuts + 1e-14 * np.abs(bins.cuts)).T, prepend=0, append=1)
    low, high = bins.levels[:-1].T, bins.levels[1:].T
    least = np.vecdot(shares, _log_tails(low, high)) * new.rows
    scores = _scores(low, high).swapaxes(0, 1)
    return _of_bins(bins.chances, scores, shares, new.rows, least, _EMPHASIS, rng)


def _of_categories(block: Uncertainty, new: Tally) -> Array:
    """A bin for each of the group's likeliest categories, and one for the rest."""
    assert new.levels is not None
    chosen, own = likeliest(block.estimate, _CATEGORIES), new.levels[new.values.astype(np.int64)]
    shares = np.array([new.sums(new.counts * (own == one[new.group])) for one in chosen]).T
    chances = block.draws.pmf(chosen.repeat(block.size, axis=1)).T.reshape(len(new), block.size, -1)
    shares, chances = (
        np.concatenate([part, 1 - part.sum(axis=-1, keepdims=True)], axis=-1).clip(min=0)
        for part in (shares / new.rows[:, None], chances)
    )
    least = np.vecdot(shares, np.log(chances.mean(axis=1) + 1e-9)) * new.rows
    scores = np.eye(shares.shape[1])[:-1]
    return _of_bins(chances, scores, shares, new.rows, least, np.ones(len(scores)), block.rng)


def _of_bins(
    chances: Array,
    scores: Array,
    shares: Array,
    rows: Array,
    least: Array,
    emphasis: Array,
    rng: np.random.Generator,
) -> Array:
    sizes = np.maximum(rows.round(), 1)
    simulated = scores @ dealt(chances, sizes, _REPEATS, rng) / sizes[:, None, None]
    return _judged(np.dstack([scores @ shares[..., None], simulated]), emphasis, least)


def _of_rows(model: Model, past: Tally, new: Tally, size: int, rng: np.random.Generator) -> Array:
    new = one_by_one(new)
    rows, group, weights = Records.of(new), new.group, new.counts
    laws, sides = model.predictor(past, group, rows)(slice(None)), rows.side
    values = np.vstack([rows.value, laws.icdf(_simulated_levels(model, past, new, size, rng))])
    high = laws.cdf(values)
    low = high - laws.pmf(values)
    low[0], high[0] = np.choose(
        sides.astype(int) + 1, [[0 * sides, low[0]], [low[0], high[0]], [high[0], 1 + 0 * sides]]
    )
    starts = group.searchsorted(np.arange(len(new)))
    sums = np.add.reduceat(_scores(low, high) * weights, starts, axis=2)
    return _judged(
        np.moveaxis(sums, 2, 0),
        _EMPHASIS,
        np.bincount(group, weights * _log_tails(low[0], high[0])),
    )


def _simulated_levels(
    model: Model, past: Tally, new: Tally, size: int, rng: np.random.Generator
) -> Array:
    """(size, new rows): where rows from each draw of a group's law rank in its estimate."""
    model, past = model.standardised(past)
    longest, group = int(np.diff(new.offsets).max()), new.group
    drawn = model.draw(past, size, rng).sample(longest, rng).reshape(longest, len(past), size)
    values, estimate = drawn.swapaxes(1, 2).reshape(-1, len(past)), model.mean(past)
    levels = estimate.cdf(values) - estimate.pmf(values) * rng.random(values.shape)
    levels = levels.reshape(longest, size, -1)[np.arange(len(group)) - new.offsets[group], :, group]
    return np.asarray(levels.T.clip(1e-12, 1 - 1e-12))


def _scores(low: Array, high: Array) -> Array:
    """The means of four Hermite polynomials, between these levels of the cdf."""
    ends = np.array([low - 1e-7, high + 1e-7]) * (1 - 2 * _OUTERMOST) + _OUTERMOST
    z = ndtri(ends)
    integrals = np.exp(-(z**2) / 2) * np.array([1 + 0 * z, z, z**2 - 1, z**3 - 3 * z])
    return np.asarray((integrals[:, 0] - integrals[:, 1]) / (ends[1] - ends[0]))


def _log_tails(low: Array, high: Array) -> Array:
    return np.asarray(np.log(np.minimum(high, 1 - low).clip(min=0) + 1e-9))


def _judged(scores: Array, emphasis: Array, least: Array) -> Array:
    """Of (groups, scores, 1 + simulated), the real rows first.

    No p-value is below exp(`least`), the chance that each of the rows is as far out as it is.
    """
    away = scores - scores[..., 1:].mean(axis=2, keepdims=True)
    covariance = away[..., 1:] @ away[..., 1:].mT / away.shape[2]
    ridge = 1e-6 * np.trace(covariance, axis1=1, axis2=2) + 1e-12
    root = np.linalg.cholesky(covariance + ridge[:, None, None] * np.eye(len(emphasis)))
    white = np.linalg.inv(root) @ away
    # Means of few scores are skewed, so each side is measured by its own reach.
    low, middle, high = quantiles_of(white[..., 1:], ndtr([-2, 0, 2]))[..., None]
    white -= middle
    up, down = 2 / (high - middle).clip(min=1), -2 / (middle - low).clip(min=1)
    distances = emphasis @ np.maximum(white * up, white * down) ** 2 / 2
    return np.asarray(np.maximum(beyond(distances[:, 0], np.sort(distances[:, 1:])), np.exp(least)))
