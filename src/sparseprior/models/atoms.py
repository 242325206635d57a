"""Weighted atoms over shared cells: the two matrix products behind every finite prior."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sparseprior.core import ragged
from sparseprior.core.arrays import shares
from sparseprior.core.compiled import kernel
from sparseprior.core.types import Array
from sparseprior.data.tally import Tally

# Smaller weights make denormal numbers, which slow a float32 product a hundredfold.
_NEGLIGIBLE = np.float32(-35.0)
_EXP_SERIES = tuple(np.float32(32.0**-k / math.factorial(k)) for k in range(7, -1, -1))

# A learned atom is weighed as a contaminated law, (1 - e) A + e mean(A), so that one wild row
# cannot rule it out. This is e.
FORGIVENESS = 1e-4
_LEAST_CHANCE, _MOST_FACTORS = 1e-24, 12  # so that their product stays above 1e-308


class CellCounts(NamedTuple):
    """A sparse (groups, cells) matrix of counts, by rows. A cell may repeat within a group."""

    offsets: Array  # (groups + 1,) int64
    cells: Array  # (entries,) int64
    counts: Array  # (entries,) float64

    @property
    def group(self) -> Array:
        return ragged.owners(self.offsets)

    def dense(self, cells: int) -> Array:
        size = (len(self.offsets) - 1) * cells
        return np.bincount(self.group * cells + self.cells, self.counts, size).reshape(-1, cells)


class CellRanges(NamedTuple):
    """Censored rows, by group. An end is a place among the cells: 2.5 is mid cell 2."""

    offsets: Array  # (groups + 1,) int64
    places: Array  # (entries, 2)
    counts: Array

    @classmethod
    def of(cls, censored: Tally, ends: Array, edges: Array) -> CellRanges:
        """A point mass at an end is outside. The outermost cells take all that lies beyond them."""
        places = np.empty(ends.shape)
        for k, side in enumerate(("right", "left")):
            cell = (edges.searchsorted(ends[:, k], side) - 1).clip(0, len(edges) - 2)  # type: ignore[call-overload]
            with np.errstate(over="ignore"):
                part = (ends[:, k] - edges[cell]) / np.diff(edges)[cell].clip(min=1e-300)
            places[:, k] = cell + part.clip(0, 1)
        last = len(edges) - 1
        places[places[:, 0] == last, 0], places[places[:, 1] == 0, 1] = last - 1, 1
        return cls(censored.offsets, places, censored.counts)


@dataclass(frozen=True, eq=False)
class Atoms:
    """The type of `masses` sets the precision: float64 for exact priors, float32 for learned."""

    masses: Array  # (atoms, cells)
    weights: Array  # (atoms,)
    forgiveness: float = 0.0  # each is weighed with this much of the average, for wild rows
    sampled: bool = False  # whether they are a sample of their family, not all of it

    def __post_init__(self) -> None:
        if self.masses.ndim != 2 or self.weights.shape != self.masses.shape[:1] or not len(self):
            raise ValueError(f"{self.weights.shape} weights do not fit {self.masses.shape} masses.")

    @classmethod
    def learned(cls, masses: Array, weights: Array | None = None, *, sampled: bool = True) -> Atoms:
        return cls(masses.astype(np.float32), shares(weights, len(masses)), FORGIVENESS, sampled)

    def __len__(self) -> int:
        return len(self.weights)

    @cached_property
    def log_masses(self) -> Array:
        """(cells, atoms), as they are weighed."""
        with np.errstate(divide="ignore"):
            return np.array(np.log(self._contaminated()).T, self.masses.dtype, order="C")

    @cached_property
    def _cdfs(self) -> Array:
        """(cells + 1, atoms), as they are weighed."""
        return np.pad(self._contaminated().T.cumsum(axis=0), [(1, 0), (0, 0)]).copy()

    def _contaminated(self) -> Array:
        # In double precision, or a mass near 1 would lose what millions of rows can tell.
        masses = self.masses.astype(float)
        if self.forgiveness:
            masses += self.forgiveness * (masses.mean(axis=0) + 1e-14)
            masses /= masses.sum(axis=1, keepdims=True)
        return masses

    @cached_property
    def log_weights(self) -> Array:
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self.weights), self.masses.dtype)

    @cached_property
    def cumulative(self) -> Array:
        """(atoms, cells + 1), from 0 to 1."""
        running = np.pad(self.masses.cumsum(axis=1, dtype=float), [(0, 0), (1, 0)])
        shares: Array = running / running[:, -1:]
        return shares

    def log_joint(self, counts: CellCounts, censored: CellRanges | None = None) -> Array:
        """log(weight * likelihood), (groups, atoms)."""
        joint = np.empty((len(counts.offsets) - 1, len(self)), self.masses.dtype)
        joint[:] = self.log_weights
        _add_rows(*counts, self.log_masses, joint)
        self.add_censored(censored, joint)
        return joint

    def add_censored(self, censored: CellRanges | None, log_joint: Array) -> None:
        """Add log(A(high) - A(low)) for each row and each atom A."""
        if censored is not None:
            _add_ranges(*censored, self._cdfs, np.empty(len(self)), np.empty(len(self)), log_joint)


def normalise(log_joint: Array) -> tuple[Array, Array]:
    """Posterior weights, written over `log_joint`, and the log evidence of each row.

    A row that is impossible under every atom has evidence -inf and weights NaN.
    """
    if log_joint.dtype == np.float32 and log_joint.flags.c_contiguous:
        evidence = np.empty(log_joint.shape[:-1])
        _normalise_quickly(log_joint.reshape(-1, log_joint.shape[-1]), evidence.reshape(-1))
        return log_joint, evidence
    top = log_joint.max(axis=-1, keepdims=True)
    with np.errstate(invalid="ignore"):
        log_joint -= top
    weights = np.exp(log_joint, out=log_joint)
    total = weights.sum(axis=-1, keepdims=True)
    weights /= total
    return weights, np.where(top > -np.inf, top + np.log(total), -np.inf)[..., 0]


def pick(weights: Array, size: int, rng: np.random.Generator) -> Array:
    """`size` atoms for each row of weights, by systematic resampling, in ascending order."""
    chosen = np.empty((len(weights), size), np.int64)
    _resample(np.ascontiguousarray(weights, np.float64), rng.random(len(weights)), chosen)
    return chosen


@kernel
def _resample(weights: Array, starts: Array, chosen: Array) -> None:
    for group in range(len(weights)):
        total = 0.0
        for atom in range(weights.shape[1]):
            total += weights[group, atom]
        atom, reached, spacing = 0, weights[group, 0], total * (1 - 1e-12) / chosen.shape[1]
        for draw in range(chosen.shape[1]):
            while reached <= (draw + starts[group]) * spacing and atom + 1 < weights.shape[1]:
                atom += 1
                reached += weights[group, atom]
            chosen[group, draw] = atom


@kernel
def _add_rows(
    offsets: Array,
    cells: Array,
    counts: Array,
    table: Array,
    out: Array,
) -> None:
    for group in range(len(out)):
        total, entry, stop = out[group], offsets[group], offsets[group + 1]
        while entry < stop:
            cell, count = cells[entry], 0.0
            while entry < stop and cells[entry] == cell:
                count += counts[entry]
                entry += 1
            row, weight = table[cell], out.dtype.type(count)
            for atom in range(len(total)):
                total[atom] += weight * row[atom]


@kernel
def _add_ranges(
    offsets: Array,
    places: Array,
    counts: Array,
    cdfs: Array,
    chances: Array,
    products: Array,
    out: Array,
) -> None:
    """The chances of several rows are multiplied before their log is taken, since that is slow."""
    for group in range(len(out)):
        total, factors = out[group], 0
        for entry in range(offsets[group], offsets[group + 1]):
            first, last = int(places[entry, 0]), min(int(places[entry, 1]), len(cdfs) - 2)
            into_first, into_last = places[entry, 0] - first, places[entry, 1] - last
            a, b, c, d = cdfs[first], cdfs[first + 1], cdfs[last], cdfs[last + 1]
            for atom in range(len(total)):
                low = a[atom] + into_first * (b[atom] - a[atom])
                chances[atom] = max(c[atom] + into_last * (d[atom] - c[atom]) - low, _LEAST_CHANCE)
            if counts[entry] == 1:
                for atom in range(len(total)):
                    products[atom] = chances[atom] * (products[atom] if factors else 1.0)
                factors += 1
            else:
                for atom in range(len(total)):
                    total[atom] += counts[entry] * math.log(chances[atom])
            if factors == _MOST_FACTORS or (factors and entry + 1 == offsets[group + 1]):
                for atom in range(len(total)):
                    total[atom] += math.log(products[atom])
                factors = 0


@kernel
def _normalise_quickly(log_joint: Array, evidence: Array) -> None:
    """`normalise` within the cache, twice as fast. exp(x) is a series for exp(x / 32) ** 32."""
    for group in range(len(log_joint)):
        row = log_joint[group]
        a = b = c = d = row[0]
        for atom in range(0, len(row), 4):
            last = len(row) - 1
            a, b = max(a, row[atom]), max(b, row[min(atom + 1, last)])
            c, d = max(c, row[min(atom + 2, last)]), max(d, row[min(atom + 3, last)])
        top, total = max(max(a, b), max(c, d)), np.float32(0)
        for atom in range(len(row)):
            x, weight = max(row[atom] - top, _NEGLIGIBLE), np.float32(0)
            for coefficient in _EXP_SERIES:
                weight = weight * x + coefficient
            for _ in range(5):
                weight *= weight
            row[atom] = weight
            total += weight
        share = np.float32(1) / total
        for atom in range(len(row)):
            row[atom] *= share
        evidence[group] = top + math.log(total)
