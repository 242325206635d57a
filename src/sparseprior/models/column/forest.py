"""Draws of Pólya trees: one around each drawn atom of each group.

A split's share is a function of its draw and of a seed alone. So a quantile, which needs only one
path from the root, has the same value as in the whole tree.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from sparseprior.core.compiled import kernel
from sparseprior.core.types import Array
from sparseprior.distributions.histogram import Histogram
from sparseprior.models.column.splits import LEAST_MASS, Splits

_NOISE_BITS = 14  # a table that stays in the cache, yet has more rows than most draws need
NOISE = 2**_NOISE_BITS  # rows of the table of random numbers

_BOOST = 3  # a gamma law of a smaller shape is drawn through a larger one
_SHRINKAGE, _OWN, _CONCENTRATION, _DEPARTURE, _DESTINATION = range(5)


class DrawnAtoms(NamedTuple):
    """Cdfs on their groups' knots, each held once however often it was drawn."""

    cdfs: Array
    starts: Array  # (groups, draws): where each draw's begins


class _Parts(NamedTuple):
    """A forest as its kernels see it, with room to work in."""

    offsets: Array
    places: Array  # of the knots
    atoms: Array
    starts: Array
    ratios: Array
    owned: Array  # (groups + 1,): where each group's splits begin
    knots: Array
    bases: Array  # each split's share in the base measure
    terms: Array
    levels: Array
    seeds: Array
    noise: Array
    least: float
    shares: Array  # (draws,): the result of `_draw_shares`, and room for a leaf's totals
    gammas: Array  # (5, draws): the two shapes, their normals, and the right side's factor


@dataclass(frozen=True, eq=False)
class Forest:
    mean: Histogram  # whose knots the draws share
    atoms: DrawnAtoms
    ratios: Array  # (knots,): by which each piece of an atom is moved, within a leaf
    splits: Splits
    # (5, splits, levels): a share's mean is the atom's times c / (c + m), plus l / (c + m).
    # Then come its concentration, the chance to depart from a level, and the cdf of where to.
    terms: Array
    levels: Array  # (groups, draws)
    seeds: Array  # (splits, 2)

    def laws(self) -> Histogram:
        base, size, counts = self.mean, self.levels.shape[1], np.diff(self.mean.offsets)
        knots, cumulative = np.empty((2, size * len(base.knots)))
        room = np.arange(size, dtype=np.uint32), np.empty((counts.max(), size))
        _whole(self._parts(), *room, knots, cumulative)
        offsets = np.append(0, counts.repeat(size).cumsum())
        ends = None if base.open_ends is None else base.open_ends.repeat(size, axis=0)
        return Histogram(offsets, knots, cumulative, base.steps.repeat(size), base.origin, ends)

    def icdf(self, p: Array) -> Array:
        """(points, groups * draws), at (points, groups) levels."""
        size, bounds = self.levels.shape[1], self.splits.bounds
        children = np.full((len(bounds), 2), -1)
        inner = np.flatnonzero((parents := bounds.max(axis=1)) >= 0)
        children[parents[inner], (bounds[inner, 0] == parents[inner]).astype(np.int64)] = inner
        steps, found = self.mean.steps.repeat(size), []
        room = np.empty_like(children), np.empty(size, np.uint32), np.empty(size, np.uint32)
        parts, offsets = self._parts(), 2 * np.arange(len(steps) + 1)
        for levels in np.array(p, float):
            knots, cdfs = np.empty((2, *self.levels.shape, 2))
            _pieces(parts, children, levels * (1 - 1e-15), *room, knots, cdfs)
            pieces = Histogram(offsets, knots.ravel(), cdfs.ravel(), steps, self.mean.origin)
            found.append(pieces.icdf(levels.repeat(size)[None])[0])
        return np.reshape(found, (len(p), len(steps)))

    def _parts(self) -> _Parts:
        mean, splits, size = self.mean, self.splits, self.levels.shape[1]
        return _Parts(
            mean.offsets,
            mean.knots,
            self.atoms.cdfs,
            self.atoms.starts,
            self.ratios,
            splits.starts,
            np.ascontiguousarray(splits.knots),
            splits.share,
            self.terms,
            self.levels,
            self.seeds,
            _noise(),
            LEAST_MASS,
            np.empty(size),
            np.empty((5, size)),
        )


@cache
def _noise() -> Array:
    """Evenly spread and shuffled: a normal, exponentials and a uniform number in each row."""
    even = np.tile((np.arange(NOISE) + 0.5) / NOISE, (_BOOST + 2, 1))
    even = np.random.default_rng(0).permuted(even, axis=1)
    return np.column_stack([ndtri(even[0]), *np.log(even[1:-1]), even[-1]]).astype(np.float32)


@kernel
def _boosted(shape: float, noise: Array, row: int) -> tuple[float, float]:
    """A shape of 3 or more, and the log of the factor that takes its draw to one of `shape`.

    For a uniform U, Gamma(a) = Gamma(a + 1) U^(1 / a).
    """
    if shape >= _BOOST:
        return shape, 0.0
    above, below = 0.0, 1.0
    for part in range(_BOOST):
        above, below = above * (shape + part) + noise[row, 1 + part] * below, below * (shape + part)
    return shape + _BOOST, above / below


@kernel
def _gamma(shape: float, normal: float) -> float:
    """By Wilson and Hilferty's cube, which is close from a shape of 3."""
    spread = 1 / math.sqrt(9 * shape)
    root = max(1.0 + spread * (normal - spread), 0.01)
    return shape * root * root * root


@kernel
def _draw_shares(parts: _Parts, group: int, split: int, draws: Array) -> None:
    """Of the left side in each of the `draws`, from its Beta law around the atom's share."""
    terms, noise, gammas = parts.terms, parts.noise, parts.gammas
    lows = parts.atoms[parts.knots[split, 0] - parts.offsets[group] :]
    middles = parts.atoms[parts.knots[split, 1] - parts.offsets[group] :]
    highs = parts.atoms[parts.knots[split, 2] - parts.offsets[group] :]
    floor = parts.least * parts.bases[split]
    left_seed, right_seed = parts.seeds[split, 0], parts.seeds[split, 1]
    for k in range(len(draws)):
        draw = draws[k]
        at, level = np.uint64(parts.starts[group, draw]), np.uint64(parts.levels[group, draw])
        left = (left_seed + draw) & (NOISE - 1)
        right = (right_seed + draw + (draw >> _NOISE_BITS)) & (NOISE - 1)
        if noise[left, _BOOST + 1] < terms[_DEPARTURE, split, level]:
            level = np.uint64(0)
            while terms[_DESTINATION, split, level] < noise[right, _BOOST + 1]:
                level += np.uint64(1)
        centre = (middles[at] - lows[at] + floor) / (highs[at] - lows[at] + parts.least)
        mean = centre * terms[_SHRINKAGE, split, level] + terms[_OWN, split, level]
        mean = min(max(mean, 0.0), 1.0)
        concentration = terms[_CONCENTRATION, split, level]
        gammas[0, k], left_log = _boosted(concentration * mean + 1e-300, noise, left)
        gammas[1, k], right_log = _boosted(concentration * (1 - mean) + 1e-300, noise, right)
        gammas[2, k], gammas[3, k], gammas[4, k] = noise[left, 0], noise[right, 0], 1.0
        if left_log != right_log:
            gammas[4, k] = math.exp(min(max(right_log - left_log, -300.0), 300.0))
    for k in range(len(draws)):  # apart from the branches above, so that it runs in vectors
        own = _gamma(gammas[0, k], gammas[2, k])
        parts.shares[k] = own / (own + gammas[4, k] * _gamma(gammas[1, k], gammas[3, k]))


@kernel
def _between(low: float, high: float, share: float) -> float:
    return min(low + share * (high - low), high)


@kernel
def _whole(parts: _Parts, draws: Array, cdfs: Array, places: Array, out: Array) -> None:
    """`cdfs` is room for one group's (knots, draws)."""
    size = len(draws)
    for group in range(len(parts.starts)):
        first, count = parts.offsets[group], parts.offsets[group + 1] - parts.offsets[group]
        for knot in range(count):
            cdfs[knot, 0] = -1.0
        for draw in range(size):
            cdfs[0, draw], cdfs[count - 1, draw] = 0.0, 1.0
        for split in range(parts.owned[group], parts.owned[group + 1]):
            _draw_shares(parts, group, split, draws)
            lows, highs = cdfs[parts.knots[split, 0] - first], cdfs[parts.knots[split, 2] - first]
            middles = cdfs[parts.knots[split, 1] - first]
            for draw in range(size):
                middles[draw] = _between(lows[draw], highs[draw], parts.shares[draw])
        begun = 0
        for end in range(1, count):
            if cdfs[end, 0] >= 0:
                if end > begun + 1:
                    _fill_leaf(parts, group, begun, end, cdfs)
                begun = end
        own = parts.places[first:]
        for draw in range(size):
            copy, cdf = places[first * size + draw * count :], out[first * size + draw * count :]
            for knot in range(count):
                copy[knot], cdf[knot] = own[knot], cdfs[knot, draw]


@kernel
def _fill_leaf(parts: _Parts, group: int, first: int, last: int, cdfs: Array) -> None:
    """Between two of a group's knots, each draw has the shape of its atom."""
    starts, ratios, totals = parts.starts[group], parts.ratios[parts.offsets[group] :], parts.shares
    for draw in range(len(totals)):
        totals[draw] = 1e-300
    for knot in range(first, last):
        atoms, reached = parts.atoms[knot:], cdfs[knot + 1] if knot + 1 < last else totals
        for draw in range(len(totals)):
            mass = _mass(atoms, starts[draw], parts.least) * ratios[knot]
            reached[draw] = totals[draw] = totals[draw] + mass
    lows, highs = cdfs[first], cdfs[last]
    for knot in range(first + 1, last):
        inner = cdfs[knot]
        for draw in range(len(totals)):
            inner[draw] = _between(lows[draw], highs[draw], inner[draw] / totals[draw])


@kernel
def _mass(atoms: Array, at: int, least: float) -> float:
    return float(atoms[np.uint64(at + 1)] - atoms[np.uint64(at)] + least)


@kernel
def _pieces(
    parts: _Parts,
    children: Array,
    p: Array,
    runs: Array,
    order: Array,
    spare: Array,
    ends: Array,
    cdfs: Array,
) -> None:
    """The two knots, and the cdf at them, between which each draw reaches its group's p.

    The draws go down together. Each split has a run of their `order`, and sorts it into two.
    """
    for group in range(len(p)):
        root, own = parts.owned[group], cdfs[group]
        for draw in range(len(order)):
            order[draw], own[draw, 0], own[draw, 1] = draw, 0.0, 1.0
        if root == parts.owned[group + 1]:
            leaf = parts.offsets[group], parts.offsets[group + 1] - 1
            _in_leaf(parts, group, leaf, order, p[group], ends[group], own)
            continue
        runs[root, 0], runs[root, 1] = 0, len(order)
        for split in range(root, parts.owned[group + 1]):
            start, stop = runs[split, 0], runs[split, 1]
            _draw_shares(parts, group, split, order[start:stop])
            cut = start + _sort_sides(order[start:stop], parts.shares, p[group], spare, own)
            for side in range(2):
                child, low, high = (
                    children[split, side],
                    cut if side else start,
                    stop if side else cut,
                )
                if child >= 0:
                    runs[child, 0], runs[child, 1] = low, high
                else:
                    leaf = parts.knots[split, side], parts.knots[split, side + 1]
                    _in_leaf(parts, group, leaf, order[low:high], p[group], ends[group], own)


@kernel
def _sort_sides(draws: Array, shares: Array, p: float, spare: Array, cdfs: Array) -> int:
    """Narrow each draw's `cdfs` to the side that holds p. Put the left ones first; count them."""
    lefts = 0
    for k in range(len(draws)):
        draw = draws[k]
        middle = _between(cdfs[draw, 0], cdfs[draw, 1], shares[k])
        is_left = int(middle >= p)
        cdfs[draw, is_left] = middle
        draws[lefts] = spare[k - lefts] = draw
        lefts += is_left
    for k in range(len(draws) - lefts):
        draws[lefts + k] = spare[k]
    return lefts


@kernel
def _in_leaf(
    parts: _Parts,
    group: int,
    leaf: tuple[int, int],
    draws: Array,
    p: float,
    ends: Array,
    cdfs: Array,
) -> None:
    """Narrow each draw's `cdfs`, from the leaf's two knots to the piece that reaches p."""
    ratios, places = parts.ratios[leaf[0] : leaf[1]], parts.places[leaf[0] :]
    atoms = parts.atoms[leaf[0] - parts.offsets[group] :]
    for k in range(len(draws)):
        draw, total = draws[k], 1e-300
        at, top = parts.starts[group, draw], cdfs[draw, 0]
        for knot in range(len(ratios)):
            total += _mass(atoms, at + knot, parts.least) * ratios[knot]
        scale = (cdfs[draw, 1] - top) / total
        for knot in range(len(ratios)):
            cdfs[draw, 0], ends[draw, 0], ends[draw, 1] = top, places[knot], places[knot + 1]
            top += scale * _mass(atoms, at + knot, parts.least) * ratios[knot]
            if top >= p:
                break
        cdfs[draw, 1] = top
