"""The public posterior: a prior and each group's counts, from which all else is derived."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from sparseprior.core.errors import InputError
from sparseprior.core.plotting import Plottable
from sparseprior.core.threads import blocks, in_parallel
from sparseprior.core.types import Array, Seed
from sparseprior.data import labels
from sparseprior.data.rows import Rows, gather
from sparseprior.data.tally import Tally
from sparseprior.distributions.batch import Batch
from sparseprior.distributions.distribution import Distribution
from sparseprior.inference import saved
from sparseprior.inference.model import Model
from sparseprior.inference.rules import Rule

if TYPE_CHECKING:
    from sparseprior.inference.prior import Prior

_ENTRIES_AT_ONCE = 500_000


class UnknownGroupError(InputError, KeyError):
    def __str__(self) -> str:
        return str(self.args[0])


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Plottable):
    """What is known of one group, or of many. It is immutable: `update` returns a new one."""

    prior: Prior
    counted: Rows

    @property
    def single(self) -> bool:
        return self.counted.groups is None

    @property
    def groups(self) -> Array:
        """The sorted labels, in the order of batched results."""
        if self.counted.groups is None:
            raise InputError("This posterior is of one group, so it has no labels.")
        return self.counted.groups

    @property
    def rows(self) -> Any:
        """The number of rows in each group."""
        return self._shaped(self.counted.tally.rows.astype(np.int64))

    @property
    def left_out(self) -> int:
        """How many rows had a missing value or group."""
        return self.counted.left_out

    def update(
        self, values: Any, groups: Any = None, *, data: Any = None, counts: Any = None
    ) -> Posterior:
        """Add rows, of known groups or new ones. The result is as if all had come at once."""
        rows = gather(values, groups, data=data, counts=counts, kind=self.prior.kind)
        rows.warn_if_incomplete()
        return self.merge(self.prior.condition(rows))

    def merge(self, other: Posterior) -> Posterior:
        """The rows of both posteriors, which must come from the same prior."""
        if self.single != other.single:
            cause = "is of one group: leave groups out" if self.single else "needs group labels"
            raise InputError(f"This posterior {cause}.")
        groups, mine, theirs = None, np.zeros(1, np.int64), np.zeros(1, np.int64)
        if not self.single:
            groups, mine, theirs = labels.unite(self.groups, other.groups)
        size = 1 if groups is None else len(groups)
        first, second = self.counted.tally, other.counted.tally
        tally = _summed(self.prior.model, size, (first, mine), (second, theirs))
        left_out = self.left_out + other.left_out
        return Posterior(
            self.prior, replace(self.counted, tally=tally, groups=groups, left_out=left_out)
        )

    def estimate(self, rule: str = "mean", *, rng: Seed = None, **options: Any) -> Distribution:
        """Each group's distribution, by the rule "mean", "medoid" or "ball" (Theorem 5.2).

        The last two choose among `candidates=512` draws of the posterior, by `metric="tv"`. The
        ball has `radius=`, by default sqrt(k log n / n) with the prior's dimension or your `k=`.
        """
        seed = None if rule == "mean" else int(np.random.default_rng(rng).integers(2**63))
        make = partial(_apply, Rule.of(self.prior.model, rule, **options), self.counted.tally, seed)
        return Distribution(make, self._blocks, single=self.single)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the prior and every group's counts to one file; see `sparseprior.load`."""
        saved.save(self, path)

    def __len__(self) -> int:
        return len(self.counted.tally)

    def __iter__(self) -> Iterator[object]:
        return iter(labels.plain(self.groups))

    def __contains__(self, label: object) -> bool:
        return self._lookup.one(label) >= 0

    def __getitem__(self, label: object) -> Posterior:
        """One group by its label, or several by a list of labels."""
        if isinstance(label, list | np.ndarray):
            chosen = np.unique([self._position(one) for one in label]).astype(np.int64)
            groups, tally = self.groups[chosen], self.counted.tally.take(chosen)
        else:
            position = self._position(label)
            groups, tally = None, self.counted.tally.take(slice(position, position + 1))
        return Posterior(self.prior, replace(self.counted, tally=tally, groups=groups, left_out=0))

    def __repr__(self) -> str:
        groups = "one group" if self.single else f"{len(self):,} groups"
        rows = int(self.counted.tally.counts.sum())
        return f"<Posterior: {groups}, {rows:,} rows, {self.prior.kind}>"

    @cached_property
    def _lookup(self) -> labels.Lookup:
        return labels.Lookup(self.groups)

    @property
    def _blocks(self) -> list[slice]:
        if not len(self):
            raise InputError("There are no groups: no rows were given.")
        return blocks(len(self), self.prior.model.block_size)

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


def _apply(rule: Rule, tally: Tally, seed: Seed, block: slice) -> Batch:
    return rule.apply(tally.take(block), seed)


def _summed(model: Model, size: int, *placed: tuple[Tally, Array]) -> Tally:
    """Two tallies added up, each given with the positions of its groups among `size`."""
    sources = []
    for tally, positions in placed:
        source = np.full(size, -1)
        source[positions] = np.arange(len(tally))
        sources.append((tally, source))
    (first, in_first), (second, in_second) = sources

    def add(block: slice) -> Tally:
        return model.admit(first.take(in_first[block]).plus(second.take(in_second[block])))

    # Categories are added whole, because each sum unites the levels.
    whole = first.levels is not None or second.levels is not None
    pieces = 1 if whole else 1 + (first.values.size + second.values.size) // _ENTRIES_AT_ONCE
    return Tally.concatenate(in_parallel(add, blocks(size, size // pieces + 1))) if size else first
