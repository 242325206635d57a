"""Rows counted by group: the additive summary that a posterior keeps."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sparseprior.core import ragged
from sparseprior.core.compiled import kernel
from sparseprior.core.types import Array

EXACT = 127
_SHORT = 64


@dataclass(frozen=True, eq=False)
class Tally:
    """Each group's distinct values, in ascending order, and how often each occurred.

    Group g owns entries offsets[g] to offsets[g + 1]. Equal tables give equal tallies, whatever
    their row order.
    """

    offsets: Array  # (groups + 1,) int64
    values: Array  # (entries,) or, for vectors, (entries, columns); float64
    counts: Array  # (entries,) float64, positive; whole, but for weighted rows
    depth: Array  # (groups,) int8: how finely the values are kept (see models.column.slots)
    levels: Array | None = None  # for categories, the labels whose positions `values` holds
    repeats: Array | None = None  # the rows behind each count, where weights made them differ

    @classmethod
    def of(
        cls,
        group: Array,
        values: Array,
        counts: Array | None,
        groups: int,
        levels: Array | None = None,
    ) -> Tally:
        """Count rows in any order; `group` holds each row's number in range(groups)."""
        if values.ndim > 1:
            distinct, rank = _ranked_rows(values.astype(np.float64, copy=False))
            counted = cls.of(group, rank, counts, groups, levels)
            return replace(counted, values=distinct[counted.values.astype(np.int64)])
        group, values = _plain(group, np.int64), _plain(values, np.float64)
        weights = np.ones(len(values)) if counts is None else _plain(counts, np.float64)
        sizes = np.bincount(group, minlength=groups)
        # The kernel sorts only short groups.
        long = groups and sizes.max() > _SHORT
        order, room = values.argsort() if long else np.arange(len(values)), 0 if long else _SHORT
        offsets, (kept, totals) = np.empty(groups + 1, np.int64), np.empty((2, len(values)))
        _count(order, group, values, weights, sizes, np.empty((2, room)), offsets, kept, totals)
        if offsets[-1] < len(values):
            kept, totals = kept[: offsets[-1]].copy(), totals[: offsets[-1]].copy()
        return cls(offsets, kept, totals, np.full(groups, EXACT, np.int8), levels)

    @classmethod
    def empty(cls, groups: int = 1) -> Tally:
        """Groups with no rows, of any kind of column."""
        nothing = np.zeros(0)
        return cls(
            np.zeros(groups + 1, np.int64), nothing, nothing, np.full(groups, EXACT, np.int8)
        )

    @classmethod
    def concatenate(cls, parts: Iterable[Tally], most: tuple[int, ...]) -> Tally:
        """The groups of each part in turn, in values of shape `most` or shorter.

        Parts are copied as they come, and room that is never written takes no memory.
        """
        values, counts, filled = np.empty(most), np.empty(most[0]), 0
        lengths, depths, levels = [np.zeros(0, np.int64)], [np.zeros(0, np.int8)], None
        for part in parts:
            place = slice(filled, filled + len(part.counts))
            values[place], counts[place] = part.values.reshape(-1, *most[1:]), part.counts
            lengths.append(np.diff(part.offsets))
            depths.append(part.depth)
            filled, levels = place.stop, part.levels
        offsets = ragged.offsets_of(np.concatenate(lengths))
        return cls(offsets, values[:filled], counts[:filled], np.concatenate(depths), levels)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def group(self) -> Array:
        """The group of each entry."""
        return ragged.owners(self.offsets)

    @cached_property
    def rows(self) -> Array:
        """The number of rows in each group."""
        return self.sums(self.counts)

    def sums(self, per_entry: Array) -> Array:
        """The total of each group's entries."""
        totals = np.zeros(len(self))
        _add_up(self.offsets, _plain(per_entry, np.float64), totals)
        return totals

    def mid_ranks(self, keys: Array) -> Array:
        """For each entry, the share of its group's rows with a lower key, ties counting half."""
        group = self.group
        order = np.lexsort([keys, group])
        is_first = (np.diff(keys[order], prepend=np.nan) != 0) | (np.diff(group, prepend=-1) != 0)
        run, below = is_first.cumsum() - 1, np.empty(len(order))
        totals = np.bincount(run, self.counts[order])
        below[order] = (totals.cumsum() - totals / 2)[run]
        return np.asarray((below - (self.rows.cumsum() - self.rows)[group]) / self.rows[group])

    @classmethod
    def of_one_group(cls, values: Array, counts: Array) -> Tally:
        """With the entries as they are given."""
        return cls(np.array([0, len(counts)]), values, counts, np.full(1, EXACT, np.int8))

    def column(self, index: int) -> Tally:
        """One column of vectors."""
        return Tally.of(self.group, self.values[:, index], self.counts, len(self))

    def cdf(self, cuts: Array) -> Array:
        """The share of each group's rows that are at most each of its (cuts, groups) points."""
        group = self.group
        below = [self.sums(self.counts * (self.values <= cut[group])) for cut in cuts]
        shares: Array = np.reshape(below, cuts.shape) / np.maximum(self.rows, 1)
        return shares

    def padded(self, length: int) -> tuple[Array, Array]:
        """Values and counts as (length, groups) arrays, for a batch to score; padding counts 0."""
        place = self.offsets[:-1] + np.arange(length)[:, None]
        entry = place.clip(max=len(self.counts) - 1)
        return self.values[entry], self.counts[entry] * (place < self.offsets[1:])

    def at_entries(self, ask: Callable[[Array], Array], points: Array) -> Array:
        """What a batch with a member for each group answers at a point for each entry."""
        if not len(points):
            return points
        padded = replace(self, values=points).padded(int(np.diff(self.offsets).max()))[0]
        group = self.group
        return np.asarray(ask(padded)[np.arange(len(group)) - self.offsets[group], group])

    def take(self, index: slice | Array) -> Tally:
        """The chosen groups. An array may repeat them."""
        entries: slice | Array
        if isinstance(index, slice):
            start, stop, _ = index.indices(len(self))
            if stop - start == len(self):
                return self
            offsets = self.offsets[start : stop + 1] - self.offsets[start]
            entries, depth = slice(self.offsets[start], self.offsets[stop]), self.depth[index]
        else:
            offsets, entries = ragged.taken(self.offsets, index)
            depth = self.depth[index]
        return self._of_entries(offsets, entries, self.counts, depth)

    def plus(self, other: Tally) -> Tally:
        """The rows of both, group by group. They share their levels; `pooling` adds any others."""
        if not len(self.values) or not len(other.values):
            return self if len(self.values) else other
        total = Tally.of(
            np.concatenate([self.group, other.group]),
            np.concatenate([self.values, other.values]),
            np.concatenate([self.counts, other.counts]),
            len(self),
            self.levels,
        )
        return replace(total, depth=np.minimum(self.depth, other.depth))

    def with_counts(self, counts: Array) -> Tally:
        """The same values, counted anew; those that are counted zero times go."""
        kept = counts > 0
        offsets = ragged.offsets_of(kept)[self.offsets]
        return self._of_entries(offsets, kept, counts.astype(float, copy=False), self.depth)

    def _of_entries(
        self, offsets: Array, entries: slice | Array, counts: Array, depth: Array
    ) -> Tally:
        repeats = None if self.repeats is None else self.repeats[entries]
        return Tally(offsets, self.values[entries], counts[entries], depth, self.levels, repeats)

    def split(self, sizes: Array | int, rng: np.random.Generator) -> tuple[Tally, Tally]:
        """`sizes` rows of each group, drawn without replacement, and the rest.

        A group with fewer rows gives them all.
        """
        rows = self.rows.astype(np.int64)
        wanted = np.minimum(sizes, rows)
        # Groups of few distinct values are dealt by their counts, whatever their size.
        tied = (wanted > _SHORT) & (rows > 4 * np.diff(self.offsets)) & (rows < 10**9)
        partly = np.where((wanted < rows) & ~tied, rows, 0)
        first = ragged.offsets_of(rows)[:-1]
        crowded = partly > np.maximum(8 * wanted, 256)
        picked = [
            first[g] + rng.choice(rows[g], wanted[g], replace=False) for g in crowded.nonzero()[0]
        ]
        lengths = np.where(crowded, 0, partly)
        owner = np.repeat(np.arange(len(self)), lengths)
        rank = np.arange(len(owner)) - ragged.offsets_of(lengths)[owner]
        shuffled = rank[np.argsort(owner + rng.random(len(owner)))]
        picked.append((first[owner] + shuffled)[rank < wanted[owner]])
        entry = np.cumsum(self.counts).searchsorted(np.sort(np.concatenate(picked)), side="right")
        drawn = np.bincount(entry, minlength=len(self.counts))
        for group in np.flatnonzero(tied & (wanted < rows)):
            own = slice(*self.offsets[group : group + 2])
            drawn[own] = rng.multivariate_hypergeometric(
                self.counts[own].astype(np.int64), wanted[group]
            )
        drawn = np.where((wanted == rows)[self.group], self.counts, drawn)
        return self.with_counts(drawn), self.with_counts(self.counts - drawn)


def _plain(array: Array, dtype: type) -> Array:
    """Contiguous and writable, so that the kernel compiles once."""
    plain: Array = np.ascontiguousarray(array, dtype)
    return plain if plain.flags.writeable else plain.copy()


def _ranked_rows(rows: Array) -> tuple[Array, Array]:
    """The distinct rows in lexical order, and the position of each row among them."""
    fresh, rank = np.ones(len(rows), bool), np.empty(len(rows))
    # The first column or two usually tell all distinct rows apart, and sort far faster than all.
    for columns in (1, 2, rows.shape[1]):
        order = np.lexsort(rows.T[:columns][::-1]) if columns > 1 else rows[:, 0].argsort()
        ordered = rows[order]
        differ = ordered[1:] != ordered[:-1]
        fresh[1:] = differ.any(axis=1)
        if np.array_equal(fresh[1:], differ[:, :columns].any(axis=1)):
            break
    rank[order] = fresh.cumsum() - 1
    return ordered if fresh.all() else ordered[fresh], rank


@kernel
def _count(
    order: Array,
    group: Array,
    values: Array,
    weights: Array,
    sizes: Array,
    room: Array,
    offsets: Array,
    kept: Array,
    totals: Array,
) -> None:
    """Deal the rows to their groups, sort those that fit the `room`, and merge equal values."""
    offsets[0] = 0
    for owner in range(len(sizes)):
        offsets[owner + 1], sizes[owner] = offsets[owner] + sizes[owner], offsets[owner]
    for index in range(len(order)):
        row = order[index]
        place = sizes[group[row]]
        kept[place], totals[place], sizes[group[row]] = values[row], weights[row], place + 1
    filled = start = 0
    for owner in range(len(sizes)):
        size = sizes[owner] - start if room.shape[1] else 0
        for row in range(size):
            room[0, row], room[1, row] = kept[start + row], totals[start + row]
        for row in range(size):  # counting those before each takes no branch
            value, place = room[0, row], start
            for other in range(size):
                place += (room[0, other] < value) | (room[0, other] == value) & (other < row)
            kept[place], totals[place] = value, room[1, row]
        for place in range(start, sizes[owner]):
            if place > start and kept[place] == kept[filled - 1]:
                totals[filled - 1] += totals[place]
            else:
                kept[filled], totals[filled] = kept[place], totals[place]
                filled += 1
        start, offsets[owner + 1] = sizes[owner], filled


@kernel
def _add_up(offsets: Array, per_entry: Array, totals: Array) -> None:
    for group in range(len(totals)):
        for entry in range(offsets[group], offsets[group + 1]):
            totals[group] += per_entry[entry]
