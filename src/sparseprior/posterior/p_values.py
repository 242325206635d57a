"""A p-value for each group: how often a group from the prior is as surprising as this one.

Surprise is regret. The rows are shown a few at a time, and each interim estimate is scored on the
rows still to come, against the final estimate. An ordinary group is soon predicted well.
"""

from functools import lru_cache

import numpy as np

from sparseprior.core.threads import blocks, in_parallel
from sparseprior.core.types import Array
from sparseprior.data.tally import Tally
from sparseprior.distributions.batch import Batch
from sparseprior.models.model import Model
from sparseprior.models.schedule import Schedule
from sparseprior.posterior.intervals import groups_at_once, some_columns

_SIZES = np.array([1, 2, 3, 4, 8, 16, 32, 64, 128])  # no more rows of a group are used
_LEVELS = np.array([0.02, 0.12, 0.3, 0.5, 0.7, 0.88, 0.98])[:, None]
_RARE = 2e-3  # categories rarer than this are all about equally surprising
_REFERENCE_GROUPS = 499


def p_values(model: Model, tally: Tally, seed: int) -> Array:
    tally = tally.split(_SIZES[-1], np.random.default_rng(seed))[0]
    place = np.interp(tally.rows, _SIZES, np.arange(len(_SIZES)))
    sizes = _SIZES[np.unique([np.floor(place), np.ceil(place)]).astype(np.int64)]
    reference = Schedule(sizes, np.array([_reference(model, int(size), seed) for size in sizes]))

    def judge(block: slice) -> Array:
        groups = tally.take(block)
        regret = _regret(model, groups, np.random.default_rng([seed, block.start]))
        as_great = (reference(groups.rows) >= regret[:, None] - 1e-6).sum(axis=1)
        return np.where(groups.rows, (1 + as_great) / (1 + _REFERENCE_GROUPS), 1.0)

    return np.concatenate(in_parallel(judge, blocks(len(tally), model.block_size)))


@lru_cache(maxsize=64)
def _reference(model: Model, rows: int, seed: int) -> Array:
    """The sorted regrets of simulated groups of this size."""

    def simulate(block: slice) -> Array:
        rng = np.random.default_rng([seed, rows, block.start])
        laws = model.draw(Tally.empty(), block.stop - block.start, rng)
        # A second draw, given such rows, adds what the prior is known to miss at this size.
        laws = model.draw(model.admit(laws.tally(rows, rng)), 1, rng)
        return _regret(model, model.admit(laws.tally(rows, rng)), rng)

    return np.sort(
        np.concatenate(in_parallel(simulate, blocks(_REFERENCE_GROUPS, 4 * groups_at_once(model))))
    )


def _regret(model: Model, tally: Tally, rng: np.random.Generator) -> Array:
    final, total = model.mean(tally), np.zeros(len(tally))
    shown, coming, step = Tally.empty(len(tally)), tally, 1
    while len(coming.values):
        loss = _loss(model.mean(shown), final, coming)
        taken, coming = coming.split(max(step // 2, 1), rng)
        total += taken.rows * loss
        shown, step = shown.plus(taken), 2 * step
    return total


def _loss(interim: Batch, final: Batch, rows: Tally) -> Array:
    """The mean log score that `interim` gives away. Broad bins keep a wild row from deciding."""
    if rows.levels is not None:
        codes, counts = rows.padded(int(np.diff(rows.offsets).max()))
        labels = rows.levels[codes.astype(np.int64)]
        return _mean_log_ratio(
            final.pmf(labels) + _RARE,
            interim.pmf(labels) + _RARE,
            counts / np.maximum(rows.rows, 1),
        )
    if final.event_shape:
        columns = some_columns(final)
        return np.asarray(
            sum(_loss(interim.marginal(k), final.marginal(k), rows.column(k)) for k in columns)
        )
    cuts = final.icdf(np.broadcast_to(_LEVELS, (len(_LEVELS), len(rows))))
    cdfs = final.cdf(cuts), interim.cdf(cuts), rows.cdf(cuts + 1e-14 * np.abs(cuts))
    return _mean_log_ratio(*np.diff(cdfs, axis=1, prepend=0, append=1))


def _mean_log_ratio(final: Array, interim: Array, shares: Array) -> Array:
    ratio: Array = (shares * np.log(np.maximum(final, 1e-14) / np.maximum(interim, 1e-14))).sum(
        axis=0
    )
    return ratio
