"""Learning from censored rows, by stochastic EM: impute them, and learn from the values.

A classical family is fitted to the rows as they are, and makes the first imputation. So what no
row shows, such as the tail past the end of a study, is its extrapolation.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from sparseprior.core.errors import InputError
from sparseprior.core.threads import blocks, in_parallel
from sparseprior.core.types import Array, Kind
from sparseprior.data.matrix import Records, uncensored
from sparseprior.data.tally import Tally
from sparseprior.distributions.recording import Recording
from sparseprior.distributions.warp import Warp
from sparseprior.learning.column.classical import (
    Candidate,
    best_classical,
    better_of,
    lifetime_laws,
)
from sparseprior.learning.column.learner import Source
from sparseprior.learning.column.numeric import (
    learn_values,
    of_one_family,
    sample_for_location_scale,
)
from sparseprior.learning.outliers import fences, without_outliers
from sparseprior.learning.sampling import at_most
from sparseprior.learning.scale import Stated, with_inferred
from sparseprior.models.column.base_measure import Families
from sparseprior.models.column.censoring import imputed, one_by_one
from sparseprior.models.column.numeric import NumericModel
from sparseprior.models.observations import Observations, ends_of, known_values
from sparseprior.models.scale import Scale

_MOST_ROWS = 200_000  # each censored one is imputed by itself
_POINTS = 64  # of the limits that a prior keeps
_LAST_SEEN = 3  # a horizon is at the last value but so many, as one or two say little of a hazard
# Imputed rows with observed ones beyond them. With fewer, the classical family's errors are slight.
_SHARE_FOR_A_SECOND_ROUND = 0.05
_FEW_INTERVALS = 0.1  # of the rows; where these lie in their intervals then hardly matters


def learn_censored(
    tally: Tally, stated: Stated, kind: Kind | None, rng: np.random.Generator
) -> NumericModel:
    scale = censored_scale(tally, stated)
    rule = scale.recording[0]
    intervals, candidates = _intervals(tally, rule), lifetime_laws(tally, rule)
    model = learn_intervals(intervals, scale, candidates, rng, Records.of(tally).side)
    return replace(model, whole=scale.counts(kind), limits=limits_of(tally))


def classical_axis(tally: Tally, rule: Recording, rng: np.random.Generator) -> Warp:
    scale = Scale(rule[None], np.array([[-np.inf], [np.inf]]), np.zeros(1, bool))
    some = sample_for_location_scale(_intervals(tally, rule), rng)
    return best_classical(_observed(some, scale), lifetime_laws(tally, rule)).axis


def _intervals(tally: Tally, rule: Recording) -> Tally:
    rows = Records.of(tally)
    ends = np.where(rows.side, ends_of(rows.value, rows.side, rule), rows.value)
    return replace(tally, values=ends.T)


def censored_scale(tally: Tally, stated: Stated) -> Scale:
    """Limits may be off the step of the values, but they do show a sign."""
    distinct, rows = np.unique(uncensored(tally).values), Records.of(tally)
    if len(distinct) < 2 and rows.side.any():
        raise InputError("Fewer than two distinct values are not censored, so no shape shows.")
    return with_inferred(stated, distinct, least=rows.value.min())


def learn_intervals(
    intervals: Tally,
    scale: Scale,
    candidates: list[Candidate],
    rng: np.random.Generator,
    sides: Array,
    narrow: float = 0.0,
) -> NumericModel:
    """Each entry is a low and a high end, which are equal where the value is known.

    The entries' `sides` tell censored rows from those that are only coarsely recorded. Within an
    interval that is `narrow` on the first candidate's axis, a group's density is taken as flat.
    """
    low, high = intervals.values.T
    horizons, is_passed = _horizons(low, high, sides)
    needs_two = intervals.counts @ is_passed > _SHARE_FOR_A_SECOND_ROUND * intervals.counts.sum()
    if (low == high).all():
        rows = intervals
    else:
        rows = one_by_one(intervals := at_most(intervals, _MOST_ROWS, intervals.rows, rng))
    low, high = rows.values.T
    if (
        np.isfinite(rows.values).all()
        and _share_wider(rows, candidates[0], narrow) < _FEW_INTERVALS
    ):
        known = _values(rows, rng.uniform(low, high))
        return learn_values(without_outliers(known, fences(known)), scale, rng)
    some = sample_for_location_scale(intervals, rng)
    classical = best_classical(_observed(_without_heap(some, scale), scale), candidates)
    better = partial(better_of, classical, _observed(some, scale))
    model, given = of_one_family(scale, classical, rows), _without_heap(intervals, scale)
    for _ in range(1 + needs_two):
        values = _imputed(model, given, rows, rng)
        source = Source(replace(rows, values=np.column_stack([rows.values, values])), _split)
        model, given = learn_values(_values(rows, values), scale, rng, source, better), intervals
    return replace(model, horizons=horizons)


def _share_wider(rows: Tally, candidate: Candidate, width: float) -> float:
    low, high = candidate.axis.forward(rows.values.T[..., None])[..., 0]
    return float(np.mean(high - low > width))


def limits_of(tally: Tally) -> Array | None:
    """(2, points) quantiles of where rows are cut off: Kaplan-Meier with the roles swapped."""
    rows, found = Records.of(tally), []
    if not rows.side.any():
        return None
    for side in (-1, 1):
        order = np.lexsort([rows.side == side, side * rows.value])
        counts = tally.counts[order]
        uncut = np.cumprod(1 - counts * (rows.side[order] == side) / counts[::-1].cumsum()[::-1])
        places = (1 - uncut).searchsorted((np.arange(_POINTS) + 0.5) / _POINTS)
        found.append(np.append(rows.value[order], side * np.inf)[places])
    return np.array(found)


def _horizons(low: Array, high: Array, sides: Array) -> tuple[tuple[float, float], Array]:
    """Where observation ends on each side; and which censored entries lie short of there."""
    found, is_passed = [], np.zeros(len(sides), bool)
    for side, near in ((-1, -high), (1, low)):
        seen = np.sort(near[sides == 0])[-_LAST_SEEN:][0]
        found.append(float(side * (seen if (near[sides == side] >= seen).any() else np.inf)))
        is_passed |= (sides == side) & (near < seen)
    return (found[0], found[1]), is_passed


def _without_heap(intervals: Tally, scale: Scale) -> Tally:
    """Without a heap at the lower bound, which no classical law has and no tail depends on."""
    low, high = intervals.values.T
    at_bound = high == scale.recording.low[0]
    if scale.recording.step[0] and at_bound.any():
        is_next = low == low[~at_bound].min(initial=np.inf)
        at_bound &= intervals.counts @ at_bound > 3 * (intervals.counts @ is_next)
    return intervals if np.isinf(low).any() else intervals.with_counts(intervals.counts * ~at_bound)


def _values(rows: Tally, values: Array) -> Tally:
    return Tally.of(rows.group, values, rows.counts, len(rows))


def _observed(intervals: Tally, scale: Scale) -> Observations:
    known = known_values(intervals)
    return Observations.of(known, np.array([known.values] * 2), scale).with_intervals(intervals)


def _split(
    families: Families, shown: Tally, hidden: Tally, _: np.random.Generator
) -> tuple[Observations, Tally]:
    return families.of_intervals(shown), _values(hidden, hidden.values[:, 2])


def _imputed(model: NumericModel, given: Tally, rows: Tally, rng: np.random.Generator) -> Array:
    """A value for each of the `rows`, from one draw of its group's law, `given` its intervals."""

    def of_block(job: tuple[slice, np.random.Generator]) -> Array:
        block, own = job
        laws = model.draw_given(_observed(given.take(block), model.families.scale), 1, own)
        some = rows.take(block)
        values, is_censored = some.values[:, 0].copy(), some.values[:, 0] < some.values[:, 1]
        censored = some.with_counts(some.counts * is_censored)
        values[is_censored] = imputed(censored, laws, own.random(len(censored.counts)))
        return values

    parts = blocks(len(rows), model.block_size // 4)
    jobs = list(zip(parts, rng.spawn(len(parts)), strict=True))
    return np.concatenate(in_parallel(of_block, jobs))
