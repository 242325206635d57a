"""Counting each group's observations in the pieces of its base measure."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sparseprior.core.compiled import kernel
from sparseprior.core.types import Array
from sparseprior.distributions.histogram import Histogram
from sparseprior.models.column.censored import CensoredRows
from sparseprior.models.observations import Observations

_MOST_BETWEEN_KNOTS = 24  # observations


class Pieces(NamedTuple):
    base: Histogram  # with knots added around ties, among crowds and past its ends
    counted: Array  # (knots,): the group's rows below each knot
    rows: Array  # (groups,)
    repeated: Array  # like `counted`, but without weights: only repeats are ties
    censored: CensoredRows | None  # these are in `rows` and `repeated`, but not in `counted`

    @classmethod
    def of(cls, base: Histogram, observed: Observations, least_tie: int) -> Pieces:
        tally = observed.tally
        rows = tally.offsets, observed.intervals
        repeats = tally.counts if tally.repeats is None else tally.repeats
        offsets, knots = np.empty(len(tally) + 1, np.int64), np.empty(2 * len(tally.values))
        _own_knots(*rows, repeats, least_tie, base.offsets, base.knots, offsets, knots)
        if offsets[-1]:
            marks = Histogram(offsets, knots, np.zeros(len(knots)), base.steps)
            base = base.mixed(marks, np.zeros(len(tally)))

        def below(counts: Array) -> Array:
            _count(*rows, counts, *base.ragged, counted := np.zeros(len(base.knots)))
            return counted

        counted = below(tally.counts)
        repeated = counted if tally.repeats is None else below(repeats)
        if observed.censored is None:
            return cls(base, counted, tally.rows, repeated, None)
        censored = CensoredRows.of(observed.censored, base, counted)
        return cls(base, counted, observed.rows, repeated + censored.expected, censored)


@kernel
def _own_knots(
    entries: Array,
    intervals: Array,
    counts: Array,
    least_tie: int,
    base_offsets: Array,
    base_knots: Array,
    offsets: Array,
    knots: Array,
) -> None:
    filled = offsets[0] = 0
    for group in range(len(entries) - 1):
        start, stop, reached = entries[group], entries[group + 1], -np.inf
        first, last = base_knots[base_offsets[group]], base_knots[base_offsets[group + 1] - 1]
        for entry in range(start, stop):
            low, high = intervals[0, entry], intervals[1, entry]
            outside = low < first or high > last
            if counts[entry] >= least_tie or (outside and low < high):
                if low > reached:
                    knots[filled] = low
                    filled += 1
            elif outside or (entry - start + 1) % _MOST_BETWEEN_KNOTS == 0:
                if entry == start:
                    knots[filled] = low
                    filled += 1
                if low == high and entry + 1 < stop:  # a knot on a lone value would favour one side
                    high = high / 2 + intervals[0, entry + 1] / 2
                elif not outside and low == high:
                    continue
            else:
                continue
            knots[filled] = reached = max(high, reached)
            filled += 1
        offsets[group + 1] = filled


@kernel
def _count(
    entries: Array,
    intervals: Array,
    counts: Array,
    offsets: Array,
    knots: Array,
    cumulative: Array,
    counted: Array,
) -> None:
    """An interval over several pieces is shared among them as the base measure is."""
    for group in range(len(entries) - 1):
        left, last = offsets[group], offsets[group + 1] - 1
        for entry in range(entries[group], entries[group + 1]):
            inset = 1e-3 * (intervals[1, entry] - intervals[0, entry])
            low, high = intervals[0, entry] + inset, intervals[1, entry] - inset
            while left + 8 < last and knots[left + 8] < low:
                left += 8
            while left + 1 < last and (
                knots[left + 1] < low or knots[left] < knots[left + 2] == low
            ):
                left += 1
            right = left + 1
            while right < last and knots[right] < high:
                right += 1
            mass = cumulative[right] - cumulative[left]
            for knot in range(left + 1, right + 1):
                piece = cumulative[knot] - cumulative[knot - 1]
                counted[knot] += counts[entry] * (piece / mass if mass > 0 else 1 / (right - left))
        total, own = 0.0, counted[offsets[group] : last + 1]
        for knot in range(len(own)):
            own[knot] = total = total + own[knot]
