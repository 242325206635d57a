"""What censored rows tell the splits of a Pólya tree."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sparseprior.core.compiled import kernel
from sparseprior.core.types import Array
from sparseprior.data.tally import Tally
from sparseprior.distributions.histogram import Histogram

_ROUNDS = 8  # the base measure has seen the same rows, so it is a close start
_BASE_ROWS = 100.0  # its weight; with less, a small group's censored rows would pile on its others
_LEAST_MASS = 1e-13  # of a piece, so that a row can fall where the base measure has nothing


class CensoredRows(NamedTuple):
    """Each is shared out over its interval by Turnbull's self-consistent estimate of its group."""

    offsets: Array  # (groups + 1,)
    counts: Array
    levels: Array  # (entries, 2): that estimate's cdf at each row's ends
    cdfs: Array  # (knots,): the same at the base measure's knots
    expected: Array  # (knots,): how many of these rows lie below each

    @classmethod
    def of(cls, censored: Tally, base: Histogram, counted: Array) -> CensoredRows:
        """`counted` holds the number of other rows below each knot."""
        places, levels = np.empty((2, *censored.values.shape))
        _locate(censored.offsets, censored.values, base.offsets, base.knots, places)
        cdfs, expected = np.empty((2, len(counted)))
        rows = censored.offsets, places, censored.counts
        _share_out(*rows, base.offsets, base.cumulative, counted, levels, cdfs, expected)
        return cls(censored.offsets, censored.counts, levels, cdfs, expected)

    def add_to_splits(self, starts: Array, knots: Array, lefts: Array, rows: Array) -> None:
        """A row counts for the side that it favours, by as much as gives its true score.

        With chances a and b of being on either side of a split whose share is q, the score for
        logit q is a - (a + b) q. So a row that covers the whole split does not count at all.
        """
        _add_scores(self.offsets, self.counts, self.levels, self.cdfs, starts, knots, lefts, rows)


@kernel
def _locate(entries: Array, ends: Array, offsets: Array, knots: Array, places: Array) -> None:
    """Among each group's pieces. A row that lies past them all falls in the outermost."""
    for group in range(len(entries) - 1):
        own, last = knots[offsets[group] :], offsets[group + 1] - offsets[group] - 1
        first = 0
        while first + 1 < last and own[first + 1] == own[0]:
            first += 1
        final = last
        while final - 1 > first and own[final - 1] == own[last]:
            final -= 1
        for entry in range(entries[group], entries[group + 1]):
            for side in range(2):
                end, piece, width = ends[entry, side], 0, last
                while width > 1:
                    half = width >> 1
                    knot = own[piece + half]
                    piece += half if knot < end or (knot == end and side == 0) else 0
                    width -= half
                part = (end - own[piece]) / max(own[piece + 1] - own[piece], 1e-300)
                places[entry, side] = piece + min(max(part, 0.0), 1.0)
            low = final - 1.0 if places[entry, 0] >= final else places[entry, 0]
            high = first + 1.0 if places[entry, 1] <= first else places[entry, 1]
            places[entry, 0] = low
            places[entry, 1] = min(max(high, low + 1e-3), last)


@kernel
def _share_out(
    entries: Array,
    places: Array,
    counts: Array,
    offsets: Array,
    base: Array,
    counted: Array,
    levels: Array,
    cdfs: Array,
    expected: Array,
) -> None:
    """EM. A piece expects its mass times the sum of count / chance over the rows that cover it."""
    for group in range(len(entries) - 1):
        start, knots = offsets[group], offsets[group + 1] - offsets[group]
        cdf, below = cdfs[start : start + knots], expected[start : start + knots]
        for knot in range(knots):
            below[knot] = 0.0
        for turn in range(_ROUNDS if entries[group + 1] > entries[group] else 1):
            for knot in range(knots):
                seen = (counted[start + knot] + below[knot]) * (turn > 0)
                cdf[knot] = _BASE_ROWS * (base[start + knot] + _LEAST_MASS * knot) + seen
                below[knot] = 0.0
            for knot in range(knots):
                cdf[knot] /= cdf[knots - 1]
            for entry in range(entries[group], entries[group + 1]):
                for side in range(2):
                    piece = min(int(places[entry, side]), knots - 2)
                    part = places[entry, side] - piece
                    levels[entry, side] = cdf[piece] + part * (cdf[piece + 1] - cdf[piece])
                rate = counts[entry] / max(levels[entry, 1] - levels[entry, 0], _LEAST_MASS)
                for side in range(2):  # as changes of that sum from one piece to the next
                    piece = min(int(places[entry, side]), knots - 2)
                    part, change = places[entry, side] - piece, rate * (1 - 2 * side)
                    below[piece] += change * (1 - part)
                    below[piece + 1] += change * part
            rate = total = 0.0
            for knot in range(knots - 1):
                rate, below[knot] = rate + below[knot], total
                total += max(rate, 0.0) * (cdf[knot + 1] - cdf[knot])
            below[knots - 1] = total


@kernel
def _add_scores(
    entries: Array,
    counts: Array,
    levels: Array,
    cdfs: Array,
    starts: Array,
    knots: Array,
    lefts: Array,
    rows: Array,
) -> None:
    for group in range(len(entries) - 1):
        for split in range(starts[group], starts[group + 1]):
            low, middle, high = cdfs[knots[split, 0]], cdfs[knots[split, 1]], cdfs[knots[split, 2]]
            if not low < middle < high:
                continue
            share, left, right = (middle - low) / (high - low), 0.0, 0.0
            for entry in range(entries[group], entries[group + 1]):
                first, last = levels[entry, 0], levels[entry, 1]
                a = max(min(last, middle) - max(first, low), 0.0)
                b = max(min(last, high) - max(first, middle), 0.0)
                score = counts[entry] * (a - (a + b) * share) / max(last - first, _LEAST_MASS)
                left, right = left + max(score, 0.0), right + max(-score, 0.0)
            lefts[split] += left / (1 - share)
            rows[split] += left / (1 - share) + right / share
