"""The public posterior: a prior and each group's counts, from which all else is derived."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from os import PathLike
from typing import TYPE_CHECKING, Any, TypeVar, Unpack

import numpy as np
from numpy.typing import ArrayLike

from sparseprior import _service
from sparseprior.core.arguments import as_integer, whole
from sparseprior.core.errors import InputError
from sparseprior.core.plotting import Plottable
from sparseprior.core.progress import ticker
from sparseprior.core.threads import blocks, in_parallel
from sparseprior.core.types import Array, Seed
from sparseprior.data import frames, labels
from sparseprior.data.forms import RowOptions
from sparseprior.data.matrix import values_only
from sparseprior.data.pooling import pooled
from sparseprior.data.rows import Rows
from sparseprior.data.tally import Tally
from sparseprior.data.weighting import effective
from sparseprior.distributions.batch import Batch, numbers, probabilities
from sparseprior.distributions.distribution import Distribution, against_members
from sparseprior.models.model import RowModel
from sparseprior.posterior import planning
from sparseprior.posterior.intervals import (
    Column,
    Uncertainty,
    checked_level,
    draws_for,
    groups_at_once,
)
from sparseprior.posterior.p_values import p_values
from sparseprior.posterior.planning import LearningCurve, Measure, RowsNeeded
from sparseprior.posterior.prediction import predict
from sparseprior.posterior.rules import Rule
from sparseprior.posterior.summary import Request, check_categories, joined

if TYPE_CHECKING:
    from sparseprior.posterior.prior import Prior

Result = TypeVar("Result")

_DRAWS, _DRAWS_FOR_ONE = 299, 1_999


class UnknownGroupError(InputError, KeyError):
    def __str__(self) -> str:
        return str(self.args[0])


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Plottable):
    """What is known of one group, or of many. It is immutable: `update` returns a new one."""

    prior: Prior
    _counted: Rows

    @property
    def single(self) -> bool:
        return self._counted.groups is None

    @property
    def groups(self) -> Array:
        """The labels, in the order of batched results: sorted, unless picked in another order."""
        if self._counted.groups is None:
            raise InputError("This posterior is of one group, so it has no labels.")
        return self._counted.groups

    @property
    def rows(self) -> Any:
        """The number of rows in each group."""
        return self._shaped(self._counted.tally.rows.astype(np.int64))

    @property
    def left_out(self) -> int:
        """How many rows had a missing value or group."""
        return self._counted.left_out

    def update(self, values: Any, groups: Any = None, **options: Unpack[RowOptions]) -> Posterior:
        """Add rows, of known groups or new ones. The result is as if all had come at once."""
        names = {
            "value_names": self.prior.value_names or self._counted.value_names,
            "group_names": self._counted.group_names,
        }
        rows = self.prior._gather(values, groups, **self._counted.form.defaults(options), **names)
        rows.warn()
        return self._condition(rows)

    def _condition(self, rows: Rows) -> Posterior:
        """`update` for rows that are already counted."""
        if self.single != (rows.groups is None):
            cause = "is of one group: leave groups out" if self.single else "needs group labels"
            raise InputError(f"This posterior {cause}.")
        both = [self._counted, self.prior._condition(rows)._counted]
        return Posterior(self.prior, pooled(both, self.prior.model.admit))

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
        model = self.prior.model
        if not isinstance(model, RowModel):
            return self
        return replace(self, prior=replace(self.prior, model=model.adjusted()))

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

    def table(self, columns: Mapping[str, Array]) -> Any:
        """The groups' labels and sizes, then these columns, in a table like `summary`'s."""
        rows = self._counted.tally.rows.astype(np.int64)
        return self._counted.table({"rows": rows, **columns})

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
        _service("save")(self, path)

    def __len__(self) -> int:
        return len(self._counted.tally)

    def __iter__(self) -> Iterator[object]:
        return iter(labels.plain(self.groups))

    def __contains__(self, label: object) -> bool:
        return self._lookup.one(label) >= 0

    def __getitem__(self, label: object) -> Posterior:
        """One group by its label; or several, by labels in the order wanted or by a mask."""
        if _is_mask(label) and self.groups.dtype != bool:
            label = self.groups[np.asarray(label, bool)]
        if isinstance(label, list | np.ndarray) or (
            frames.library_of(label) and np.iterable(label)
        ):
            positions = dict.fromkeys(map(self._position, label))
            chosen = self._counted.take(np.fromiter(positions, np.int64))
        else:
            position = self._position(label)
            tally = self._counted.tally.take(slice(position, position + 1))
            chosen = replace(self._counted, tally=tally, groups=None)
        return Posterior(self.prior, replace(chosen, left_out=0))

    def __repr__(self) -> str:
        groups = "one group" if self.single else f"{len(self):,} groups"
        rows = int(self._counted.tally.counts.sum())
        return f"<Posterior: {groups}, {rows:,} rows, {self.prior.kind}>"

    @cached_property
    def _tally(self) -> Tally:
        """The rows as the model takes them."""
        if self._counted.form.weights is None:
            return self._counted.tally
        model = self.prior.model
        return model.admit(weighed(self._counted, plain=not isinstance(model, RowModel)))

    @cached_property
    def _lookup(self) -> labels.Lookup:
        return labels.Lookup(self.groups)

    def _blocks(self, size: int | None = None) -> list[slice]:
        if not len(self):
            raise InputError("There are no groups: no rows were given.")
        first, *rest = blocks(len(self), size or self.prior.model.block_size)
        # The first block is made alone, to learn its type, before the threads start: keep it small.
        return (
            [slice(0, 1), slice(1, first.stop), *rest]
            if rest and first.stop > 1
            else [first, *rest]
        )

    def _uncertain(
        self, work: Callable[[Uncertainty, slice], Result], level: float | None, rng: Seed
    ) -> list[Result]:
        """`work` on each block of groups, with the draws that `level` needs, if there is one."""
        model, tally, seed = self.prior.model, self._tally, as_integer(rng)
        size = draws_for(level or 0, _DRAWS_FOR_ONE if len(self) == 1 else _DRAWS)
        parts = self._blocks(None if level is None else groups_at_once(model, size))
        tick = ticker("Estimating", len(parts))

        def run(block: slice) -> Result:
            own = np.random.default_rng([seed, block.start])
            result = work(Uncertainty(model, tally.take(block), size, own), block)
            tick()
            return result

        return in_parallel(run, parts)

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

    def _known(self, categories: Array) -> Array:
        if len(categories) and self.prior.kind == "categorical":
            seen = [self.prior.estimate().categories, self._tally.levels]
            check_categories(categories, labels.chain(*(one for one in seen if one is not None)))
        return categories

    def _position(self, label: object) -> int:
        position = self._lookup.one(label)
        if position < 0:
            known = ", ".join(map(repr, labels.plain(self.groups[:3])))
            raise UnknownGroupError(
                f"There is no group {label!r} among the {len(self):,} here, such as {known}. "
                "For a group with no rows, use prior.estimate()."
            )
        return position

    def _shaped(self, result: Array) -> Any:
        return result[0] if self.single else result


def weighed(rows: Rows, *, plain: bool) -> Tally:
    tally = rows.tally if rows.form.weights is None else effective(rows.tally)
    return values_only(tally) if plain and rows.is_matrix else tally


def _is_mask(label: Any) -> bool:
    return (
        hasattr(label, "__len__")
        and not isinstance(label, tuple | str)
        and len(label) > 0
        and all(isinstance(one, bool | np.bool_) for one in label)
    )


def _apply(rule: Rule, tally: Tally, seed: Seed, block: slice) -> Batch:
    return rule.apply(tally.take(block), seed)
