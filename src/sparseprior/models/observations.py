"""The rows of one column as the families see them: each an interval with a count."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sparseprior.core.types import Array
from sparseprior.data.matrix import recounted
from sparseprior.data.tally import Tally
from sparseprior.distributions.recording import Recording
from sparseprior.distributions.steps import MOST_SLACK
from sparseprior.models.scale import Scale

if TYPE_CHECKING:
    from sparseprior.models.families.rates import Rates


class Observations(NamedTuple):
    """An exact value is a point, a rounded one half a step each way, and merged ones their slot.

    Those intervals are narrow and in order, so a matrix product can weigh them. Any other row is
    `censored`: it is known to lie between a low and a high end, either of which may be infinite.
    """

    tally: Tally
    intervals: Array  # (2, entries)
    recording: Recording  # (groups,)
    censored: Tally | None = None  # its values are (entries, 2)
    rates: Rates | None = None  # what the same rows say of each group's rate, given their exposures

    @classmethod
    def of(cls, tally: Tally, extents: Array, scale: Scale) -> Observations:
        """`extents` are the least and the greatest value that each entry may stand for."""
        recording = scale.recordings(tally)[:, 0]
        if not recording.step.any():
            return cls(tally, extents, recording)
        rule = recording[tally.group]
        outward = np.array([[-MOST_SLACK], [MOST_SLACK]]) * rule.step
        return cls(tally, rule.at_half_steps(extents + outward), recording)

    @property
    def rows(self) -> Array:
        """The number in each group."""
        return self.tally.rows if self.censored is None else self.tally.rows + self.censored.rows

    def with_intervals(self, intervals: Tally) -> Observations:
        """With those of its entries whose ends differ; see `known_values`."""
        ends = intervals.values.T[:2]
        return self.with_censored(intervals, ends, ends[0] < ends[1])

    def with_censored(self, rows: Tally, ends: Array, chosen: Array) -> Observations:
        """With the `chosen` entries of `rows` too, each between its (2, entries) `ends`."""
        if not chosen.any():
            return self
        more = Tally.of(rows.group[chosen], ends.T[chosen], rows.counts[chosen], len(rows))
        return self._replace(censored=more if self.censored is None else self.censored.plus(more))


def known_values(intervals: Tally) -> Tally:
    """Of entries that begin with a low and a high end, the values of those whose ends are equal."""
    low, high = intervals.values.T[:2]
    known = intervals.with_counts(intervals.counts * (low == high))
    return recounted(known, known.values[:, 0])


def ends_of(values: Array, sides: Array, rule: Recording) -> Array:
    """(2, rows): half a step each way, or all that lies to one side of a censored value."""
    ends = values + np.array([[-0.5], [0.5]]) * rule.step
    if not sides.any():
        return np.asarray(ends)
    limits = rule.at_half_steps(values + 2 * MOST_SLACK * rule.step * sides)
    # Nothing lies past a bound, so a value that is censored there is at the bound.
    limits = limits.clip(rule.low + rule.step / 2, rule.high - rule.step / 2)
    outward = np.array([[-1], [1]])
    return np.where(sides == outward, outward * np.inf, np.where(sides, limits, ends))


def stand_ins(ends: Array) -> Array:
    """A point for each of (2, rows) intervals: its middle, or its one finite end."""
    low, high = np.where(np.isinf(ends), ends[::-1], ends)
    return np.asarray(low / 2 + high / 2)
