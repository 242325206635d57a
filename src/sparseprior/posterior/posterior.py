"""The public posterior: a prior and each group's counts, from which all else is derived."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from typing import Any, TypeVar, Unpack

import numpy as np
from numpy.typing import ArrayLike

from sparseprior._services import service
from sparseprior.core.arguments import as_integer, whole
from sparseprior.core.display import MOST_SHOWN, Figures, Readable
from sparseprior.core.errors import InputError
from sparseprior.core.plotting import Plottable
from sparseprior.core.types import Array, Seed
from sparseprior.data import frames, labels
from sparseprior.data.forms import RowOptions
from sparseprior.data.pooling import pooled
from sparseprior.data.rows import Rows
from sparseprior.data.tally import Tally
from sparseprior.distributions.batch import Batch, numbers, probabilities
from sparseprior.distributions.distribution import Distribution, against_members
from sparseprior.distributions.draws import Draws
from sparseprior.posterior import decisions, planning
from sparseprior.posterior.decisions import Comparison
from sparseprior.posterior.drift import drift
from sparseprior.posterior.groups import Groups
from sparseprior.posterior.intervals import (
    Column,
    Uncertainty,
    checked_level,
    draws_for,
)
from sparseprior.posterior.p_values import p_values
from sparseprior.posterior.planning import LearningCurve, Measure, RowsNeeded
from sparseprior.posterior.prediction import predict
from sparseprior.posterior.rules import Rule
from sparseprior.posterior.sampler import (
    DRAWS,
    DRAWS_FOR_ONE,
    Sampler,
    draws_to_decide,
)
from sparseprior.posterior.statistics import Named, Statistic, statistic_of
from sparseprior.posterior.summary import Request, joined
from sparseprior.posterior.totals import total

Result = TypeVar("Result")

_MOST_DRAWS = 100_000


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Groups, Plottable, Readable):
    """What is known of one group, or of many. It is immutable: `update` returns a new one."""

    def update(self, values: Any, groups: Any = None, **options: Unpack[RowOptions]) -> Posterior:
        """Add rows, of known groups or new ones. The result is as if all had come at once."""
        rows = self._gather(values, groups, options)
        rows.warn()
        return self._condition(rows)

    def _gather(self, values: Any, groups: Any, options: RowOptions) -> Rows:
        names = {
            "value_names": self.prior.value_names or self._counted.value_names,
            "group_names": self._counted.group_names,
        }
        return self.prior._gather(values, groups, **self._counted.form.defaults(options), **names)

    def _condition(self, rows: Rows) -> Posterior:
        """`update` for rows that are already counted."""
        both = [self._counted, self._apart(rows)._counted]
        return Posterior(self.prior, pooled(both, self.prior.model.admit))

    def _apart(self, rows: Rows) -> Posterior:
        """Of further rows alone."""
        if self.single != (rows.groups is None):
            cause = "is of one group: leave groups out" if self.single else "needs group labels"
            raise InputError(f"This posterior {cause}.")
        return self.prior._condition(rows)

    def estimate(self, rule: str = "mean", *, rng: Seed = None, **options: Any) -> Distribution:
        """Each group's distribution, by the rule "mean", "medoid" or "ball" (Theorem 5.2).

        The last two choose among `candidates=512` draws of the posterior, by `metric="tv"`. The
        ball has `radius=`, by default sqrt(k log n / n) with the prior's dimension or your `k=`.
        """
        seed = None if rule == "mean" else as_integer(rng)
        make = partial(_apply, Rule.of(self.prior.model, rule, **options), self._tally, seed)
        return Distribution(make, self._blocks(), single=self.single)

    def predict(self, rows: Any, groups: Any = None, *, exposure: Any = None) -> Distribution:
        """A distribution for each row of a table, from its features and its group, known or new.

        The labels are in the columns that they came in, unless `groups` gives others, or labels.
        So is the `exposure`, if the prior has one; where the table has none, it is one unit.
        """
        exposure = self.prior._form.defaults({"data": rows, "exposure": exposure}).get("exposure")
        if exposure is not None and self.prior._form.exposure is None:
            raise InputError("This prior was learned without exposure=.")
        counted = replace(self._counted, tally=self._tally)
        return predict(self.prior.model, self.prior._features, counted, rows, groups, exposure)

    def adjusted(self) -> Posterior:
        """Every group at the table's common mix of row features: a like-for-like comparison."""
        model = self.prior.model.adjusted()
        return (
            self
            if model is self.prior.model
            else replace(self, prior=replace(self.prior, model=model))
        )

    def summary(
        self,
        quantiles: ArrayLike | None = None,
        above: ArrayLike = (),
        *,
        categories: Iterable[object] = (),
        level: float | None = None,
        rng: Seed = 0,
    ) -> Any:
        """A table with one row per group, of the kind that the rows came in; Polars for arrays.

        Numbers get their mean, sd, `quantiles` (by default 0.5 and 0.9) and the chance of a value
        `above` each limit. Categories get the likeliest one and the chance of each of `categories`.
        With a `level`, these come with intervals, and each group with its `radius`.
        """
        request = self._request(quantiles, above, categories, level)
        parts = self._uncertain(lambda block, _: request.columns(block), level, rng)
        return self.table(joined(parts))

    def _request(
        self,
        quantiles: ArrayLike | None = None,
        above: ArrayLike = (),
        categories: Iterable[object] = (),
        level: float | None = None,
    ) -> Request:
        return Request(
            None if quantiles is None else probabilities(quantiles).ravel(),
            numbers(above).ravel()
            if self.prior._form.order is None
            else frames.as_array(above).ravel(),
            self._known(labels.as_array(list(categories))),
            None if level is None else checked_level(level),
            self._counted.value_names or self.prior.value_names,
        )

    def radius(self, level: float = 0.9, *, column: Column = None, rng: Seed = 0) -> Any:
        """With chance `level`, the truth is within this TV of the estimate.

        TV is taken over the estimate's deciles; categories have a cell each. For vectors it is that
        of one `column`, or the mean over columns.
        """
        radii = self._uncertain(
            lambda block, _: block.radius(level, column), checked_level(level), rng
        )
        return self._shaped(np.concatenate(radii))

    def mean_interval(
        self, level: float = 0.9, *, column: Column = None, rng: Seed = 0
    ) -> tuple[Any, Any]:
        """(low, high) for the true mean."""
        ends = self._uncertain(
            lambda block, _: block.mean_interval(level, column), checked_level(level), rng
        )
        low, high = map(self._shaped, np.concatenate(ends, axis=1))
        return low, high

    def cdf_interval(
        self, x: ArrayLike, level: float = 0.9, *, column: Column = None, rng: Seed = 0
    ) -> tuple[Any, Any]:
        """(low, high) for the true chance of a value of at most x. It broadcasts like `cdf`."""
        return self._interval(
            x, lambda block, at: block.cdf_interval(at, level, column), level, rng
        )

    def icdf_interval(
        self, p: ArrayLike, level: float = 0.9, *, column: Column = None, rng: Seed = 0
    ) -> tuple[Any, Any]:
        """(low, high) for the true p-quantile."""
        return self._interval(
            probabilities(p), lambda block, at: block.icdf_interval(at, level, column), level, rng
        )

    def pmf_interval(self, x: ArrayLike, level: float = 0.9, *, rng: Seed = 0) -> tuple[Any, Any]:
        """(low, high) for the true chance of the category x."""
        self._known(frames.as_array(x).ravel())
        return self._interval(x, lambda block, at: block.pmf_interval(at, level), level, rng)

    def p_value(self, *, rng: Seed = 0) -> Any:
        """The share of ordinary groups that are as unlike the rest as this one."""
        self._blocks()
        return self._shaped(p_values(self.prior.model, self._tally, as_integer(rng)))

    def draws(self, size: int = 1_000, *, rng: Seed = None) -> Distribution:
        """Laws that each group might truly have, in a batch of shape (size, groups)."""
        sampler = self._sampler(whole("size", size, 1, _MOST_DRAWS), rng)
        if self.single:
            return Distribution._of(sampler.draws(slice(0, 1)))
        return Draws(sampler.draws, sampler.blocks, sampler.size)

    def total(self, n: int, *, column: Column = None, rng: Seed = 0) -> Distribution:
        """The distribution of the sum of each group's next n rows, with the doubt about it."""
        sampler = self._sampler(draws_to_decide(len(self)), rng)
        return total(sampler, whole("n", n, 1, 10**15), column, single=self.single)

    def compare(
        self, a: object, b: object, statistic: Named = "mean", *, level: float = 0.9, rng: Seed = 0
    ) -> Comparison:
        """Group a's statistic less group b's, with its interval and the chance that a's is greater.

        A statistic is a column name of `summary`, such as "q0.9", or a function of a Distribution.
        """
        if len(pair := self[[a, b]]) < 2:
            raise InputError(f"{a!r} cannot be compared with itself.")
        sampler = pair._sampler(draws_for(checked_level(level), 2 * DRAWS_FOR_ONE + 1), rng)
        return decisions.compare(sampler, self._statistic(statistic), level)

    def rank(
        self,
        statistic: Named = "mean",
        top: int = 10,
        *,
        lowest: bool = False,
        level: float = 0.9,
        rng: Seed = 0,
    ) -> Any:
        """A table of each group's `rank`, its interval, and its chance of being in the `top`.

        Rank 1 is the largest statistic, or the smallest with `lowest`.
        """
        sampler = self._sampler(draws_for(checked_level(level), draws_to_decide(len(self))), rng)
        chosen, top = self._statistic(statistic), whole("top", top, 1)
        return self.table(decisions.rank(sampler, chosen, top, level, lowest=lowest))

    def flag(
        self,
        statistic: Named = "mean",
        *,
        above: Any = None,
        below: Any = None,
        fdr: float = 0.05,
        rng: Seed = 0,
    ) -> Any:
        """A table of each group's `chance` that its true statistic is past a limit.

        Groups are `flagged` so that the expected share of false flags is at most `fdr`.
        """
        sampler = self._sampler(draws_to_decide(len(self)), rng)
        return self.table(decisions.flag(sampler, self._statistic(statistic), above, below, fdr))

    def drift(
        self, values: Any, groups: Any = None, *, rng: Seed = 0, **options: Unpack[RowOptions]
    ) -> Any:
        """A table of the groups of these new rows, with the `p_value` that they fit its past.

        The rows are not added. A group with no past has a p-value of NaN.
        """
        rows = self._gather(values, groups, options)
        rows.warn()
        return self._drift(self._apart(rows), rng)

    def _drift(self, later: Posterior, rng: Seed) -> Any:
        places = np.zeros(1, np.int64) if self.single else self._lookup.many(later.groups)
        if len(places) and (places < 0).all():
            self._position(labels.plain(later.groups[:1])[0])
        past_rows = np.append(self._counted.tally.rows, 0)[places].astype(np.int64)
        tested = np.flatnonzero(past_rows * later._counted.tally.rows)
        sampler = Sampler(
            self.prior.model,
            self._tally.take(places[tested]),
            draws_to_decide(len(tested)),
            as_integer(rng),
        )
        found = np.full(len(places), np.nan)
        found[tested] = drift(sampler, later._tally.take(tested)) if len(tested) else []
        return later.table({"past_rows": past_rows, "p_value": found})

    def _statistic(self, given: Named) -> Statistic:
        names = self._counted.value_names or self.prior.value_names
        return statistic_of(given, self._example, names)

    def rows_needed(
        self, tv: float | None = None, *, width: float | None = None, rng: Seed = 0, **measure: Any
    ) -> RowsNeeded:
        """How many more rows bring the expected error down to `tv`, or an interval to `width`.

        The interval is for the chance `at=` a value or a category, or for a `quantile=`, with
        `level=0.9` and, for vectors, a `column=`.
        """
        chosen, target = Measure.with_target(tv, width, **measure)
        curve, now = self._standing(chosen, rng)
        needed = curve.rows_needed(target, self._tally.rows, now)
        return planning.for_one(needed) if self.single else needed

    def plan(self, budget: int, *, rng: Seed = 0, **measure: Any) -> Any:
        """Spread `budget` new rows over the groups, so that their total error falls most.

        The table gives each group's `new_rows`, and its error `now` and `after` them. With `at=` or
        `quantile=`, as in `rows_needed`, the error is the width of that interval.
        """
        (curve, now), rows = self._standing(Measure(**measure), rng), self._tally.rows
        new = curve.allocate(whole("budget", budget, 0, 10**12), rows, now)
        return self.table(
            {"new_rows": new, "now": now, "after": now * curve(rows + new) / curve(rows)}
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write the prior and every group's counts to one file; see `sparseprior.load`."""
        service("save")(self, path)

    def _heading(self) -> str:
        groups = "one group" if self.single else f"{len(self):,} groups"
        rows = int(self._counted.tally.counts.sum())
        return f"Posterior: {groups}, {rows:,} rows, {self.prior.kind}"

    def _figures(self) -> Figures:
        if not len(self):
            return {}
        first = Posterior(self.prior, self._counted.take(np.arange(min(len(self), MOST_SHOWN))))
        named = {} if self.single else {"group": labels.plain(first.groups)}
        return {**named, "rows": np.ravel(first.rows).tolist(), **first.estimate()._figures()}

    def _uncertain(
        self, work: Callable[[Uncertainty, slice], Result], level: float | None, rng: Seed
    ) -> list[Result]:
        """`work` on each block of groups, with the draws that `level` needs, if there is one."""
        size = 0 if level is None else draws_for(level, DRAWS_FOR_ONE if len(self) == 1 else DRAWS)
        return self._sampler(size, rng).map(work)

    def _interval(
        self, x: ArrayLike, work: Callable[[Uncertainty, Array], Array], level: float, rng: Seed
    ) -> tuple[Any, Any]:
        points, shape = against_members(x, () if self.single else (len(self),))
        ends = self._uncertain(
            lambda block, members: work(block, points[:, members]), checked_level(level), rng
        )
        low, high = np.concatenate(ends, axis=2).reshape(2, *shape)
        return low, high

    def _standing(self, measure: Measure, rng: Seed) -> tuple[LearningCurve, Array]:
        """The prior's learning curve, and where each group stands now."""
        self._known(labels.as_array([] if measure.at is None else [measure.at]))
        now = np.concatenate(self._uncertain(lambda block, _: measure(block), measure.level, rng))
        return planning.learning_curve(self.prior.model, measure, as_integer(rng)), now


def _apply(rule: Rule, tally: Tally, seed: Seed, block: slice) -> Batch:
    return rule.apply(tally.take(block), seed)
