"""A p-value for each group: how often a group from the prior is as surprising as this one.

Surprise is regret. All of a group's rows are shown with a weight that grows from nothing to their
number, and each interim estimate is scored on them against the final one. An ordinary group is soon
predicted well. Regret is ranked among simulated groups; being nearly a log likelihood ratio, it
has an exponential tail, which carries the p-value on past the last of them.
"""

from functools import lru_cache
from itertools import pairwise

import numpy as np

from sparseprior.core.threads import blocks, in_parallel
from sparseprior.core.types import Array
from sparseprior.data.matrix import values_only
from sparseprior.data.tally import Tally
from sparseprior.distributions.assorted import for_all
from sparseprior.distributions.batch import Batch
from sparseprior.models.model import Model
from sparseprior.models.weights import by_size
from sparseprior.posterior.intervals import some_columns

_STAGES = np.array([0, 1, 2, *4 ** np.arange(1, 28)])
_SIZES = np.array([1, 2, 3, 4, 8, 16, 32, *4 ** np.arange(3, 16)])
_AMPLE_ROWS, _AMPLE_VALUES = 1_024, 100  # more rows than this hardly change the regret
_AMPLE_RECORDS = 64  # each is weighed by itself, which takes far longer
_LEAST_CHECKED = 64
_TRACE = 1e-9  # of a row, which still tells its group's features
_LEVELS = np.array([0.003, 0.02, 0.12, 0.3, 0.501, 0.7, 0.88, 0.98, 0.997])
_ROWS_OF_THE_RAREST = 500  # categories rarer than one in so many are about equally surprising
_SIMULATED, _SIMULATED_VECTORS = 1_500, 400
_SHOULDER, _TAIL, _LEAST_DECAY = 0.2, 0.05, 1.25


def p_values(model: Model, tally: Tally, seed: int) -> Array:
    parts = blocks(len(tally), model.block_size)
    standardised = in_parallel(lambda block: model.standardised(tally.take(block)), parts)
    model, tallies = standardised[0][0], [own for _, own in standardised]
    rows, as_records = (
        np.concatenate([own.rows for own in tallies]),
        _has_records(model, tallies[0]),
    )
    sizes, regrets = _references(model, rows, seed, as_records)

    def judge(groups: Tally) -> Array:
        regret, reference = _regret(model, groups), by_size(groups.rows, sizes, regrets)
        return np.where(groups.rows, beyond(regret, reference), 1.0)

    return np.concatenate(in_parallel(judge, tallies))


def beyond(found: Array, reference: Array) -> Array:
    """The share of each sorted reference that reaches a figure in nats; exponential far out."""
    ranked = (reference >= found[:, None] - 1e-6).mean(axis=1)
    shoulder, start = (
        reference[:, -int(share * reference.shape[1])] for share in (_SHOULDER, _TAIL)
    )
    decay = np.maximum((start - shoulder) / np.log(_SHOULDER / _TAIL), _LEAST_DECAY)
    far = _TAIL * np.exp(((start - found) / decay).clip(-690, 0))
    return np.asarray(np.where(ranked >= _TAIL, ranked, far))


def _has_records(model: Model, tally: Tally) -> bool:
    return tally.values.ndim > 1 and model.kind != "vector"


def _references(model: Model, rows: Array, seed: int, as_records: bool) -> tuple[Array, Array]:
    """The sizes around those of the groups, and the (sizes, simulated) regrets at each."""
    most = _AMPLE_RECORDS if as_records else _AMPLE_ROWS
    place, largest = np.interp(rows, _SIZES, np.arange(len(_SIZES))), min(rows.max(), _SIZES[-1])
    while (
        not as_records
        and most < largest
        and _reference(model, most, seed, False)[1] < _AMPLE_VALUES
    ):
        most *= 4
    sizes = np.unique(_SIZES[np.array([np.floor(place), np.ceil(place)], np.int64)].clip(max=most))
    return sizes, np.array([_reference(model, int(size), seed, as_records)[0] for size in sizes])


@lru_cache(maxsize=64)
def _reference(model: Model, rows: int, seed: int, as_records: bool) -> tuple[Array, float]:
    """The sorted regrets of simulated groups of this size, and how many values a group has."""

    def simulate(block: slice) -> tuple[Array, int]:
        rng = np.random.default_rng([seed, block.start])
        count = block.stop - block.start
        make = model.group_maker(count, rng) if as_records else model.true_laws(count, rng).tally
        tally = make(rows, rng)
        return _regret(model, model.admit(tally)), len(tally.counts)

    count = _SIMULATED_VECTORS if model.kind == "vector" else _SIMULATED
    parts = in_parallel(simulate, blocks(count, model.block_size // 2 + 1))
    regrets, values = zip(*parts, strict=True)
    return np.sort(np.concatenate(regrets)), sum(values) / count


def _regret(model: Model, tally: Tally) -> Array:
    featured = _has_records(model, tally)
    final, total = model.mean(tally), np.zeros(len(tally))
    # Past the sizes that it was tried on, the prior cannot say how much detail is ordinary.
    heaviest = np.minimum(tally.rows, max(model.checked_rows, _LEAST_CHECKED))
    for weight, following in pairwise(_STAGES[: _STAGES.searchsorted(heaviest.max()) + 1]):
        going = np.flatnonzero(heaviest > weight)
        rows = tally.take(going)
        shown = max(weight, _TRACE * featured) / rows.rows
        interim = model.mean(rows.with_counts(rows.counts * shown[rows.group]))
        if featured and rows.levels is None:  # at their own exposures, rows do not sample `final`
            loss = _divergence(interim, final.take(going))
        else:
            loss = _loss(interim, final.take(going), values_only(rows) if featured else rows)
        total[going] += (np.minimum(heaviest[going], following) - weight) * loss
    return total


def _loss(interim: Batch, final: Batch, rows: Tally) -> Array:
    """The mean log score that `interim` gives away. Broad bins keep a wild row from deciding."""
    if rows.levels is not None:
        codes, counts = rows.padded(int(np.diff(rows.offsets).max()))
        labels, rare = rows.levels[codes.astype(np.int64)], 1 / (_ROWS_OF_THE_RAREST + rows.rows)
        return _mean_log_ratio(
            final.pmf(labels) + rare, interim.pmf(labels) + rare, counts / rows.rows
        )
    if final.event_shape:
        columns = some_columns(final)
        return np.asarray(
            sum(_loss(interim.marginal(k), final.marginal(k), rows.column(k)) for k in columns)
        )
    cuts = final.icdf(for_all(final, _LEVELS))
    cdfs = final.cdf(cuts), interim.cdf(cuts), rows.cdf(cuts + 1e-14 * np.abs(cuts))
    return _mean_log_ratio(*np.diff(cdfs, axis=1, prepend=0, append=1))


def _divergence(interim: Batch, final: Batch) -> Array:
    cuts = final.icdf(for_all(final, _LEVELS))
    after, before = np.diff([final.cdf(cuts), interim.cdf(cuts)], axis=1, prepend=0, append=1)
    return _mean_log_ratio(after, before, after)


def _mean_log_ratio(final: Array, interim: Array, shares: Array) -> Array:
    logs = np.log(np.maximum(final, 1e-14) / np.maximum(interim, 1e-14))
    return np.asarray((shares * logs).sum(axis=0))
