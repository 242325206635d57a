"""Scoring hidden rows. Every method is judged on the chance that it gave to the same cells.

The last row of a judge's marks is the merit by which methods are compared. For numbers it is the
quantile loss, turned round: the log score of a kernel estimate suffers in the tails, and would
flatter us.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from sparseprior.core.types import Array
from sparseprior.data import labels
from sparseprior.data.tally import Tally
from sparseprior.distributions.assorted import for_all
from sparseprior.distributions.batch import Batch
from sparseprior.distributions.distribution import Distribution
from sparseprior.learning.backtest.kernels import Kernels, Line, spreads
from sparseprior.models.scale import Scale

_LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])[:, None]
_CELLS_PER_SPREAD = 16
_LOSS_PER_SPREAD = 0.25  # of a normal law, so that a merit of 0.01 is about 1% of the loss
_LEAST_CHANCE = 1e-8  # so that one wild row cannot decide
_BLENDING_ROUNDS = 60


class Exam(NamedTuple):
    """Some groups, and the rows of each that are to be predicted."""

    whole: Tally
    hidden: Tally

    def take(self, index: Array) -> Exam:
        return Exam(self.whole.take(index), self.hidden.take(index))

    def rows(self) -> tuple[Array, Array]:
        """The hidden values and their shares of their group, as (entries, groups) arrays."""
        values, counts = self.hidden.padded(int(np.diff(self.hidden.offsets).max()))
        return values, counts / self.hidden.rows


class EachRow(NamedTuple):
    """A law for each hidden row, asked as the groups' laws are. Points are (entries, groups)."""

    laws: Batch
    shares: Array  # (entries, groups)

    @property
    def unseen_mass(self) -> Array:
        return self.laws.unseen_mass().reshape(self.shares.shape)

    def pmf(self, x: Array) -> Array:
        return self.laws.pmf(x.reshape(1, -1)).reshape(x.shape)

    def cdf(self, x: Array) -> Array:
        return self.laws.cdf(x.reshape(-1, len(self.laws))).reshape(x.shape)

    def icdf(self, p: Array) -> Array:
        """(entries, levels, groups)"""
        return (
            self.laws.icdf(for_all(self.laws, p[:, 0]))
            .reshape(len(p), *self.shares.shape)
            .swapaxes(0, 1)
        )

    def mean(self) -> Array:
        return self._averaged(self.laws.mean())

    def ccdf(self, x: float) -> Array:
        return self._averaged(self.laws.ccdf(for_all(self.laws, np.array([x]))))

    def _averaged(self, each: Array) -> Array:
        return np.asarray((self.shares * each.reshape(self.shares.shape)).sum(axis=0))


@dataclass(frozen=True, eq=False)
class OfCategories:
    """Its marks are (1, groups): the log score, which is also the merit."""

    levels: Array

    def marks(self, estimate: Distribution | EachRow, exam: Exam, known: Array) -> Array:
        """The mass for unseen categories goes evenly to those of the table that are not `known`."""
        codes, shares = exam.rows()
        unknown = labels.Lookup(known).many(self.levels) < 0
        spare = unknown[codes.astype(np.int64)] * estimate.unseen_mass / max(unknown.sum(), 1)
        return _log_score(estimate.pmf(self.levels[codes.astype(np.int64)]) + spare, shares)[None]

    def marks_alone(self, shown: Tally, exam: Exam) -> Array:
        """Of each group's frequencies, with the best number added to every count."""
        codes, shares = exam.rows()
        seen = shown.cdf(codes) - shown.cdf(codes - 1)
        parts = np.stack([seen, np.full(seen.shape, 1 / len(self.levels))])
        return _log_score(np.tensordot(_best_blend(parts, shares), parts, 1), shares)[None]


@dataclass(frozen=True, eq=False)
class OfNumbers:
    """Its marks are (6, groups): the `METRICS`, with errors as squares, and the merit."""

    line: Line
    limit: float  # the pool's 90th percentile, or the last value that some rows pass
    column: int | None  # of vectors, whose losses are in units of a typical group's spread

    @classmethod
    def of(cls, tally: Tally, column: int | None, scale: Scale) -> OfNumbers:
        rows = tally if column is None else tally.column(column)
        rule = scale.usual[column or 0]
        limit = np.quantile(rows.values, 0.9, weights=rows.counts, method="inverted_cdf")
        limit = min(limit, rows.values[rows.values < rows.values.max()].max(initial=-np.inf))
        spread = spreads(rows, 0.0)
        usual = np.median(spread[spread > 0]) if spread.any() else np.ptp(rows.values) or 1.0
        line = Line(*map(float, (rule.step, rule.origin, rule.low, rule.high, usual)))
        return cls(line, float(limit), column)

    def marks(self, estimate: Distribution | EachRow, exam: Exam, known: Array) -> Array:
        law = (
            estimate
            if self.column is None or isinstance(estimate, EachRow)
            else estimate.marginal(self.column)
        )
        exam = Exam(*map(self._own, exam))
        return self._marks(
            exam, law.cdf(self._cells(exam)), law.icdf, law.mean(), law.ccdf(self.limit)
        )

    def marks_alone(self, shown: Tally, exam: Exam) -> Array:
        """Of the best blend of kernel estimates; the mean and the tail are the rows' own."""
        exam, shown = Exam(*map(self._own, exam)), self._own(shown)
        cells, kernels = self._cells(exam), Kernels(shown, self.line, self._width(exam) / 2)
        parts = kernels.cdfs(np.concatenate(cells)).reshape(-1, *cells.shape)
        weights = _best_blend(parts[:, 1] - parts[:, 0], exam.rows()[1])
        return self._marks(
            exam,
            np.tensordot(weights, parts, 1),
            partial(kernels.icdf, weights),
            *self._plain(shown),
        )

    def _marks(
        self, exam: Exam, cdfs: Array, icdf: Callable[[Array], Array], mean: Array, tail: Array
    ) -> Array:
        (values, shares), (below, above), usual = exam.rows(), cdfs, self.line.spread
        log_score = _log_score(above - below, shares) - np.log(self._width(exam))
        misses = values[:, None] - icdf(_LEVELS.repeat(values.shape[1], axis=1))
        loss = (shares * (misses * (_LEVELS - (misses < 0))).mean(axis=1)).sum(axis=0)
        merit = -loss / (_LOSS_PER_SPREAD * np.maximum(spreads(exam.whole, usual), usual))
        # A cell on an end of the interval counts in part, so that rounding does not add coverage.
        above = np.maximum(above, below + 1e-12)
        inside = (above.clip(0.05, 0.95) - below.clip(0.05, 0.95)) / (above - below)
        unit = 1.0 if self.column is None else usual
        seen_mean, seen_tail = self._plain(exam.hidden)
        squares = ((mean - seen_mean) / unit) ** 2, (tail - seen_tail) ** 2
        return np.stack([log_score, loss / unit, (shares * inside).sum(axis=0), *squares, merit])

    def _plain(self, tally: Tally) -> tuple[Array, Array]:
        """Each group's own mean, and its share of rows past the limit."""
        terms = tally.values, tally.values > self.limit
        mean, tail = (tally.sums(tally.counts * term) / tally.rows for term in terms)
        return mean, tail

    def _own(self, tally: Tally) -> Tally:
        return tally if self.column is None else tally.column(self.column)

    def _width(self, exam: Exam) -> Array:
        """Of each group's cells: narrow beside its spread, and a whole number of steps."""
        width, step = spreads(exam.whole, self.line.spread) / _CELLS_PER_SPREAD, self.line.step
        return np.asarray(step * np.maximum(width // step, 1) if step else width)

    def _cells(self, exam: Exam) -> Array:
        """(2, entries, groups): the edges around each hidden value."""
        width = self._width(exam)
        start = self.line.origin - (self.line.step or width) / 2
        lower = start + width * np.floor((exam.rows()[0] - start) / width)
        return np.stack([lower, lower + width])


def _log_score(chances: Array, shares: Array) -> Array:
    return np.asarray((shares * np.log(np.maximum(chances, _LEAST_CHANCE))).sum(axis=0))


def _best_blend(chances: Array, shares: Array) -> Array:
    """The weights of the parts that score best, by EM. The rival has the benefit of hindsight."""
    scored = shares > 0
    chances = np.maximum(chances[:, scored], _LEAST_CHANCE)
    weights, shares = np.full(len(chances), 1 / len(chances)), shares[scored] / shares.sum()
    for _ in range(_BLENDING_ROUNDS):
        weights *= chances @ (shares / (weights @ chances))
    return weights
