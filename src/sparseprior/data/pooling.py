"""Adding up the counted rows of many batches, in memory that follows the result."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import reduce
from typing import TypeVar

import numpy as np

from sparseprior.core.threads import blocks, in_parallel
from sparseprior.core.types import Array
from sparseprior.data import labels
from sparseprior.data.features import Feature
from sparseprior.data.forms import Form
from sparseprior.data.matrix import VALUE, as_matrix
from sparseprior.data.rows import Rows
from sparseprior.data.tally import EXACT, Tally

Part = TypeVar("Part")

LEAST_BUFFER = 4_000_000
_ENTRIES_AT_ONCE, _BLOCKS_AT_ONCE = 250_000, 16


def fold(
    parts: Iterable[Part], combine: Callable[[list[Part]], Part], rows_of: Callable[[Part], Rows]
) -> Part:
    """Combine parts as they come. The buffer grows with the total, so the time stays linear."""
    held: list[Part] = []
    for part in parts:
        held.append(part)
        total, *waiting = (_size(rows_of(each)) for each in held)
        if sum(waiting) >= max(LEAST_BUFFER, total / 3):
            held = [combine(held)]
    return combine(held)


def _size(rows: Rows) -> int:
    return rows.tally.values.size + len(rows.tally)


def united(label_sets: list[Array]) -> tuple[Array, list[Array]]:
    """All the labels, and where those of each set stand among them."""
    union = labels.union(label_sets)
    lookup = labels.Lookup(union)
    return union, [
        np.arange(len(union)) if labels.are_same(own, union) else lookup.many(own)
        for own in label_sets
    ]


def groups_of(parts: list[Rows]) -> tuple[Array | None, list[Array]]:
    """`united` for the groups of each part, which may all be one unnamed group."""
    named = [part.groups for part in parts if part.groups is not None]
    return united(named) if named else (None, [np.zeros(1, np.int64)] * len(parts))


def _as_it_is(tally: Tally) -> Tally:
    return tally


def pooled(parts: list[Rows], admit: Callable[[Tally], Tally] = _as_it_is) -> Rows:
    """The rows of all parts, with `admit` applied to each sum. Empties `parts`, to free them."""
    if len(parts) == 1:
        return parts.pop()
    groups, positions = groups_of(parts)
    form = reduce(Form.joined, (part.form for part in parts))
    admit = admit if form.weights is None else _as_it_is
    if any(part.is_matrix for part in parts):
        parts[:] = [replace(part, tally=as_matrix(part.tally)) for part in parts]
    left_out = sum(part.left_out for part in parts)
    types = {part.group_types for part in parts if len(part.tally)}
    named = replace(parts[0], tally=Tally.empty(), groups=groups, left_out=left_out, form=form)
    features = (
        reduce(Feature.joined, own) for own in zip(*(part.features for part in parts), strict=True)
    )
    named = replace(
        named, group_types=types.pop() if len(types) == 1 else (), features=tuple(features)
    )
    size = 1 if groups is None else len(groups)
    tallies = _on_shared_levels([part.tally for part in parts])
    for index, position in enumerate(positions):
        if (np.diff(position) < 0).any():
            tallies[index], positions[index] = (
                tallies[index].take(position.argsort()),
                np.sort(position),
            )
    parts.clear()
    columns = max(tally.values.shape[1:] for tally in tallies)
    most = (sum(len(tally.counts) for tally in tallies), *columns)
    return replace(named, tally=Tally.concatenate(_sums(tallies, positions, size, admit), most))


def _on_shared_levels(tallies: list[Tally]) -> list[Tally]:
    if all(tally.levels is None for tally in tallies):
        return tallies
    levels, codes = united([np.zeros(0) if t.levels is None else t.levels for t in tallies])
    recoded = [replace(tally, values=tally.values.copy(), levels=levels) for tally in tallies]
    for tally, code in zip(recoded, codes, strict=True):
        own = tally.values if tally.values.ndim == 1 else tally.values[:, VALUE]
        own[:] = code[own.astype(np.int64)]
    return recoded


def _sums(
    tallies: list[Tally], positions: list[Array], size: int, admit: Callable[[Tally], Tally]
) -> Iterator[Tally]:
    """The total, a block of groups at a time. Each tally's positions ascend."""

    def add(block: slice) -> Tally:
        depth = np.full(block.stop - block.start, EXACT, np.int8)
        entries = []
        for tally, position in zip(tallies, positions, strict=True):
            inside = slice(*position.searchsorted([block.start, block.stop]))
            piece, place = tally.take(inside), position[inside] - block.start
            depth[place] = np.minimum(depth[place], piece.depth)
            if len(piece.values):
                entries.append((place[piece.group], piece.values, piece.counts))
        if not entries:
            return replace(Tally.empty(len(depth)), levels=tallies[0].levels)
        group, values, counts = map(np.concatenate, zip(*entries, strict=True))
        total = Tally.of(group, values, counts, len(depth), tallies[0].levels)
        return admit(replace(total, depth=depth))

    pieces = 1 + sum(tally.values.size for tally in tallies) // _ENTRIES_AT_ONCE
    every = blocks(size, size // pieces + 1)
    for wave in blocks(len(every), _BLOCKS_AT_ONCE):
        yield from in_parallel(add, every[wave])
