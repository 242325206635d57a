"""Keeping a large group in bounded memory, in a way that row order cannot affect.

Each cell is cut into 2 ** depth equal slots. A group with too many distinct values takes the
greatest depth at which few enough slots are occupied, and each slot keeps its count and its largest
value. Slots nest, so adding rows later ends in the same state as adding them at once. The counts
per cell, and the empirical cdf at every value kept, stay exact.
"""

import numpy as np

from sparseprior.core.types import Array
from sparseprior.data.tally import EXACT, Tally
from sparseprior.models.column.cells import Cells

MOST_ENTRIES = 400
_DEPTH = 40
_SHALLOWEST = -14
_ROOM_BELOW = 1024
_NUDGE = 1e-7  # rounded values would sit on the ends of slots, and change sides with the units


def compact(tally: Tally, cells: Cells) -> Tally:
    if len(tally.values) <= MOST_ENTRIES and (tally.depth == EXACT).all():
        return tally
    sizes = np.diff(tally.offsets)
    crowded = (sizes > MOST_ENTRIES) | ((tally.depth != EXACT) & (sizes > 0))
    if not crowded.any():
        return tally
    group, slots = tally.group, _slots(tally.values, cells)
    # The least depth at which each entry is in another slot than the next one.
    parting = np.full(len(slots), _SHALLOWEST)
    parting[:-1] = _DEPTH + 1 - np.frexp(slots[1:] ^ slots[:-1])[1]
    parting[tally.offsets[1:][crowded] - 1] = _SHALLOWEST

    choices = _DEPTH + 2 - _SHALLOWEST
    table = np.bincount(group * choices + parting - _SHALLOWEST, minlength=len(tally) * choices)
    occupied = table.reshape(-1, choices)[:, :-1].cumsum(axis=1)
    deepest = (occupied <= MOST_ENTRIES).sum(axis=1) - 1 + _SHALLOWEST
    depth = np.where(crowded, np.minimum(deepest.clip(min=0), tally.depth), EXACT).astype(np.int8)

    last = np.flatnonzero(parting <= depth[group])
    first = np.append(0, last[:-1] + 1)
    counts = np.add.reduceat(tally.counts, first)
    repeats = None if tally.repeats is None else np.add.reduceat(tally.repeats, first)
    return Tally(last.searchsorted(tally.offsets), tally.values[last], counts, depth, None, repeats)


def extents(tally: Tally, cells: Cells) -> Array:
    """(2, entries): the points between which each entry's values lie; equal where it is exact."""
    bounds = np.array([tally.values, tally.values])
    if tally.depth.min() == EXACT:
        return bounds
    depth = tally.depth[tally.group].astype(np.int64)
    merged = np.flatnonzero((depth < _DEPTH) & (tally.counts > 1))
    width = 1 << (_DEPTH - depth[merged])
    first = _slots(tally.values[merged], cells) // width * width
    bounds[0, merged] = np.minimum(_start_of(first, cells), tally.values[merged])
    bounds[1, merged] = np.maximum(_start_of(first + width, cells), tally.values[merged])
    return bounds


def _slots(values: Array, cells: Cells) -> Array:
    """The slot of each value at the greatest depth. Past the ends, each e-fold is a cell."""
    edges, cell = cells.edges, cells.locate(values)
    widths = np.where(cells.widths > 0, cells.widths, np.inf)
    inside = values.clip(edges[0], edges[-1])
    place = np.minimum((inside - edges[cell]) / widths[cell] + _NUDGE, 1 - 2.0**-_DEPTH)
    beyond = np.flatnonzero(inside != values)
    past = (values - inside)[beyond]
    place[beyond] = (past > 0) + np.arcsinh(past / _outermost_width(past, cells))
    slots: Array = ((cell + _ROOM_BELOW) << _DEPTH) + np.floor(place * 2.0**_DEPTH).astype(np.int64)
    return slots


def _start_of(slots: Array, cells: Cells) -> Array:
    place = slots / 2.0**_DEPTH - _ROOM_BELOW
    place -= _NUDGE * ((place % 1 > 0) & (place > 0) & (place < len(cells)))
    past = place - place.clip(0, len(cells))
    inside = np.interp(place, np.arange(len(cells) + 1), cells.edges)
    starts: Array = inside + np.sinh(past) * _outermost_width(past, cells)
    return starts


def _outermost_width(side: Array, cells: Cells) -> Array:
    widths = cells.widths[cells.widths > 0]
    return np.where(side < 0, float(widths[0]), float(widths[-1]))
