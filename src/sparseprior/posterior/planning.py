"""How many more rows are needed, and where a budget of them does most good."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from sparseprior.core.arguments import number
from sparseprior.core.errors import InputError
from sparseprior.core.plotting import Plottable
from sparseprior.core.progress import ticker
from sparseprior.core.threads import blocks, in_parallel
from sparseprior.core.types import Array
from sparseprior.data.tally import Tally
from sparseprior.distributions.batch import numbers
from sparseprior.models.model import Model
from sparseprior.posterior.intervals import (
    Column,
    Uncertainty,
    checked_level,
    draws_for,
    groups_at_once,
)

MOST_ROWS = 1_000_000  # a target that needs more is out of reach
_SIZES = np.array([0, 1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 4096])
_TRIALS, _TRIALS_OF_VECTORS = 128, 16
_DRAWS = 99


@dataclass(frozen=True)
class Measure:
    """What more rows should shrink: the expected TV, or the width of an interval."""

    at: Any = None  # a value, or a category, whose chance the interval is for
    quantile: float | None = None
    level: float = 0.9
    column: Column = None

    @classmethod
    def with_target(
        cls, tv: float | None, width: float | None, **options: Any
    ) -> tuple[Measure, float]:
        measure = cls(**options)
        named = (measure.at is not None) + (measure.quantile is not None)
        if tv is not None and width is None and not named:
            return measure, number("tv", tv, 0, 1, strict=True)
        if tv is None and width is not None and named == 1:
            return measure, number("width", width, strict=True)
        raise InputError("Give one target: tv=, or width= with either at= or quantile=.")

    def __post_init__(self) -> None:
        checked_level(self.level)
        number("quantile", 0.5 if self.quantile is None else self.quantile, 0, 1, strict=True)

    def __call__(self, block: Uncertainty) -> Array:
        shape = (1, len(block.tally))
        if self.quantile is not None:
            ends = block.icdf_interval(np.full(shape, self.quantile), self.level, self.column)
        elif self.at is None:
            return np.asarray(block.errors(self.column).mean(axis=1))
        elif block.model.kind == "categorical":
            ends = block.pmf_interval(np.broadcast_to(self.at, shape), self.level)
        else:
            ends = block.cdf_interval(np.full(shape, self.at), self.level, self.column)
        return np.asarray(np.diff(numbers(ends[:, 0]), axis=0)[0])

    def __str__(self) -> str:
        if self.at is None and self.quantile is None:
            return "expected error (TV)"
        of = f"the {self.quantile:g} quantile" if self.at is None else f"the chance at {self.at}"
        return f"width of the {self.level:.0%} interval for {of}"


class RowsNeeded(NamedTuple):
    """Numbers for one group, arrays for many. For a target out of reach, rows are infinite."""

    additional: Any
    total: Any
    reachable: Any
    extrapolated: Any  # past the sizes at which the prior was checked on held-out groups


@dataclass(frozen=True, eq=False)
class LearningCurve(Plottable):
    """The measure for a typical group, by its rows. Past the last, it falls as 1/sqrt(n)."""

    rows: Array
    values: Array
    measure: Measure
    checked_rows: float  # beyond this, the curve is an extrapolation

    def __call__(self, rows: Any) -> Any:
        log_rows, log_values = self._logs
        return np.exp(np.interp(np.log1p(rows), log_rows, log_values))

    def rows_needed(self, target: float, rows: Array, now: Array) -> RowsNeeded:
        """For groups that have `rows` and stand at `now`; each keeps its ratio to the curve."""
        log_rows, log_values = self._logs
        wanted = np.log(target * self(rows) / np.maximum(now, 1e-300))
        total = np.ceil(np.expm1(np.interp(-wanted, -log_values, log_rows)) - 1e-9)
        total = np.where(
            now <= target, rows, np.where(total > MOST_ROWS, np.inf, np.maximum(total, rows + 1))
        )
        return RowsNeeded(
            total - rows, total, total < np.inf, (total > rows) & (total > self.checked_rows)
        )

    def allocate(self, budget: int, rows: Array, now: Array) -> Array:
        """Whole new rows for each group, `budget` in all, that most reduce the summed measure."""
        sizes = np.unique(np.geomspace(1, rows.max() + budget + 2, 2000).astype(np.int64)) - 1
        gains = np.minimum.accumulate(_pooled_slopes(sizes, self(sizes)))
        ratio = np.maximum(now / self(rows), 1e-12)

        def given(log_gain: float) -> Array:
            worth_having = np.interp(np.log(ratio) - log_gain, -np.log(gains), sizes[1:], left=0)
            extra: Array = np.maximum(worth_having - rows, 0)
            return extra

        low, high = np.log(gains[-1] * ratio.min()) - 1, np.log(gains[0] * ratio.max()) + 1
        for _ in range(60):
            middle = (low + high) / 2
            low, high = (middle, high) if given(middle).sum() >= budget else (low, middle)
        shares = np.append(0, given(low).cumsum())
        return np.asarray(np.diff(np.rint(shares * budget / max(shares[-1], 1))), np.int64)

    @property
    def _logs(self) -> tuple[Array, Array]:
        log_rows = np.log1p(self.rows)
        # The slight slope makes a flat stretch invertible.
        log_values = np.log(np.maximum(self.values, 1e-12)) - 1e-9 * log_rows
        return np.append(log_rows, log_rows[-1] + 40), np.append(log_values, log_values[-1] - 20)


def _pooled_slopes(sizes: Array, values: Array) -> Array:
    """The gain per row over each step, of the convex curve below: a later gain pays for a lull."""
    from scipy.optimize import isotonic_regression

    steps = np.diff(sizes)
    slopes = isotonic_regression(-np.diff(values) / steps, weights=steps, increasing=False).x
    return np.asarray(slopes * (1 - 1e-9 * np.arange(len(slopes))))


@lru_cache(maxsize=16)
def learning_curve(model: Model, measure: Measure, seed: int) -> LearningCurve:
    """The measure, averaged over groups simulated from the prior at each size."""
    rng = np.random.default_rng(seed)
    trials = _TRIALS_OF_VECTORS if model.kind == "vector" else _TRIALS
    simulate = model.group_maker(trials, rng)
    draws = draws_for(measure.level, _DRAWS)
    tick = ticker("Planning", len(_SIZES))

    def at(index: int) -> float:
        own = np.random.default_rng([seed, index])
        tally = model.admit(simulate(_SIZES[index], own)) if index else Tally.empty(8)
        parts = [tally.take(block) for block in blocks(len(tally), groups_at_once(model, draws))]
        values = np.concatenate([measure(Uncertainty(model, part, draws, own)) for part in parts])
        tick()
        return float(np.median(values) if model.checked_rows < np.inf else values.mean())

    values = np.minimum.accumulate(in_parallel(at, range(len(_SIZES))))
    return LearningCurve(_SIZES, values, measure, min(model.checked_rows, _SIZES[-1]))


def for_one(needed: RowsNeeded) -> RowsNeeded:
    additional, total, reachable, extrapolated = (part[0].item() for part in needed)
    if reachable:
        additional, total = int(additional), int(total)
    return RowsNeeded(additional, total, reachable, extrapolated)
