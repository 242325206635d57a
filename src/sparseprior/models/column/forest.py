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

NOISE = 2**14  # rows of the table of random numbers

_BOOST = 3  # a gamma law of a smaller shape is drawn through a larger one
_TRUST, _OWN, _FIRMNESS, _DEPARTURE, _DESTINATION = range(5)


class DrawnAtoms(NamedTuple):
    """Cdfs on their groups' knots, each held once however often it was drawn."""

    cdfs: Array
    starts: Array  # (groups, draws): where each draw's begins


@dataclass(frozen=True, eq=False)
class Forest:
    mean: Histogram  # whose knots the draws share
    atoms: DrawnAtoms
    ratios: Array  # (knots,): by which each piece of an atom is moved, within a leaf
    splits: Splits
    # (5, splits, levels): a share's mean is the atom's times its trust, plus the rows' own part.
    # Then come its firmness, the chance to depart from a level, and the cdf of where to.
    terms: Array
    levels: Array  # (groups, draws)
    seeds: Array  # (splits, 2)

    def laws(self) -> Histogram:
        base, size = self.mean, self.levels.shape[1]
        knots, cumulative = np.empty((2, size * len(base.knots)))
        _whole(self._parts, base.knots, LEAST_MASS, knots, cumulative)
        offsets = np.append(0, np.diff(base.offsets).repeat(size).cumsum())
        ends = None if base.open_ends is None else base.open_ends.repeat(size, axis=0)
        return Histogram(offsets, knots, cumulative, base.steps.repeat(size), base.origin, ends)

    def icdf(self, p: Array) -> Array:
        """(points, groups * draws), at (points, groups) levels."""
        size, bounds = self.levels.shape[1], self.splits.bounds
        children = np.full((len(bounds), 2), -1)
        inner = np.flatnonzero((parents := bounds.max(axis=1)) >= 0)
        children[parents[inner], (bounds[inner, 0] == parents[inner]).astype(np.int64)] = inner
        steps, found = self.mean.steps.repeat(size), []
        for levels in np.array(p, float):
            knots, cdfs = np.empty((2, 2 * len(steps)))
            _pieces(self._parts, children, self.mean.knots, levels, LEAST_MASS, knots, cdfs)
            pieces = Histogram(
                np.arange(0, len(knots) + 1, 2), knots, cdfs, steps, self.mean.origin
            )
            found.append(pieces.icdf(levels.repeat(size)[None])[0])
        return np.reshape(found, (len(p), len(steps)))

    @property
    def _parts(self) -> tuple[Array, ...]:
        splits = self.splits
        tree = splits.starts, np.ascontiguousarray(splits.knots), splits.share, self.terms
        return self.mean.offsets, *self.atoms, self.ratios, *tree, self.levels, self.seeds, _noise()


@cache
def _noise() -> Array:
    """Evenly spread and shuffled: a normal, exponentials and a uniform number in each row."""
    even = np.tile((np.arange(NOISE) + 0.5) / NOISE, (_BOOST + 2, 1))
    even = np.random.default_rng(0).permuted(even, axis=1)
    return np.column_stack([ndtri(even[0]), *np.log(even[1:-1]), even[-1]]).astype(np.float32)


@kernel
def _gamma(shape: float, noise: Array, row: int) -> tuple[float, float]:
    """A draw as x exp(y), by Wilson and Hilferty's cube, which is close from a shape of 3."""
    log = 0.0
    if shape < _BOOST:
        for part in range(_BOOST):
            log += noise[row, 1 + part] / (shape + part)
        shape += _BOOST
    spread = np.float32(1) / np.sqrt(np.float32(9 * shape))
    root = max(1.0 + spread * (noise[row, 0] - spread), 0.01)
    return shape * root * root * root, log


@kernel
def _share(
    centre: float,
    split: int,
    draw: int,
    level: int,
    terms: Array,
    seeds: Array,
    noise: Array,
) -> float:
    """Of the left side, from its Beta law around the atom's `centre`."""
    first = (seeds[split, 0] + draw) & (NOISE - 1)
    second = (seeds[split, 1] + draw + draw // NOISE) & (NOISE - 1)
    if noise[first, _BOOST + 1] < terms[_DEPARTURE, split, level]:
        level = 0
        while terms[_DESTINATION, split, level] < noise[second, _BOOST + 1]:
            level += 1
    mean = min(max(centre * terms[_TRUST, split, level] + terms[_OWN, split, level], 0.0), 1.0)
    firmness = terms[_FIRMNESS, split, level]
    left, left_log = _gamma(firmness * mean + 1e-300, noise, first)
    right, right_log = _gamma(firmness * (1 - mean) + 1e-300, noise, second)
    if left_log != right_log:
        right *= math.exp(min(max(right_log - left_log, -300.0), 300.0))
    return left / (left + right)


@kernel
def _centre(atoms: Array, at: int, knots: Array, shares: Array, split: int, least: float) -> float:
    low, middle = atoms[at + knots[split, 0]], atoms[at + knots[split, 1]]
    high = atoms[at + knots[split, 2]]
    return float((middle - low + least * shares[split]) / (high - low + least))


@kernel
def _whole(
    parts: tuple[Array, ...], places: Array, least: float, copies: Array, out: Array
) -> None:
    offsets, atoms, starts, ratios, owned, knots, shares, terms, levels, seeds, noise = parts
    size = levels.shape[1]
    for group in range(len(levels)):
        first, last = offsets[group], offsets[group + 1] - 1
        for draw in range(size):
            at, to = starts[group, draw] - first, first * (size - 1) + draw * (last + 1 - first)
            for knot in range(first, last + 1):
                copies[to + knot], out[to + knot] = places[knot], -1.0
            out[to + first], out[to + last] = 0.0, 1.0
            for split in range(owned[group], owned[group + 1]):
                centre = _centre(atoms, at, knots, shares, split, least)
                share = _share(centre, split, draw, levels[group, draw], terms, seeds, noise)
                low, high = out[to + knots[split, 0]], out[to + knots[split, 2]]
                out[to + knots[split, 1]] = min(low + share * (high - low), high)
            begun, total = first, 0.0
            for knot in range(first + 1, last + 1):
                total += (atoms[at + knot] - atoms[at + knot - 1] + least) * ratios[knot - 1]
                if out[to + knot] < 0:
                    out[to + knot] = total
                    continue
                low, high = out[to + begun], out[to + knot]
                for inner in range(begun + 1, knot):
                    out[to + inner] = min(
                        low + out[to + inner] * (high - low) / max(total, 1e-300), high
                    )
                begun, total = knot, 0.0


@kernel
def _pieces(
    parts: tuple[Array, ...],
    children: Array,
    places: Array,
    p: Array,
    least: float,
    ends: Array,
    cdfs: Array,
) -> None:
    """The two knots, and the cdf at them, between which each draw reaches its group's p."""
    offsets, atoms, starts, ratios, owned, knots, shares, terms, levels, seeds, noise = parts
    member = 0
    for group in range(len(levels)):
        wanted = p[group] * (1 - 1e-15)
        for draw in range(levels.shape[1]):
            first, last, low, high = offsets[group], offsets[group + 1] - 1, 0.0, 1.0
            at, split = (
                starts[group, draw] - first,
                owned[group] if owned[group] < owned[group + 1] else -1,
            )
            while split >= 0:
                centre = _centre(atoms, at, knots, shares, split, least)
                share = _share(centre, split, draw, levels[group, draw], terms, seeds, noise)
                middle = min(low + share * (high - low), high)
                if middle < wanted:
                    first, low, split = knots[split, 1], middle, children[split, 1]
                else:
                    last, high, split = knots[split, 1], middle, children[split, 0]
            total = 0.0
            for knot in range(first, last):
                total += (atoms[at + knot + 1] - atoms[at + knot] + least) * ratios[knot]
            scale, top = (high - low) / max(total, 1e-300), low
            for knot in range(first, last):
                low = top
                top += scale * (atoms[at + knot + 1] - atoms[at + knot] + least) * ratios[knot]
                ends[member], ends[member + 1] = places[knot], places[knot + 1]
                if top >= wanted:
                    break
            cdfs[member], cdfs[member + 1] = low, top
            member += 2
