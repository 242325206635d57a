"""Weighted atoms over shared cells: the two matrix products behind every finite prior."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sparseprior.core.compiled import kernel
from sparseprior.core.types import Array

# Smaller weights make denormal numbers, which slow a float32 product a hundredfold.
_NEGLIGIBLE = -35.0

_MOST_ROWS = 250.0


class CellCounts(NamedTuple):
    """A sparse (groups, cells) matrix of counts, by rows. A cell may repeat within a group."""

    offsets: Array  # (groups + 1,) int64
    cells: Array  # (entries,) int64
    counts: Array  # (entries,) float64

    @property
    def group(self) -> Array:
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))

    def scaled(self, factors: Array) -> CellCounts:
        """Each group's counts times its factor, which raises its likelihood to that power."""
        lengths = self.offsets[1:] - self.offsets[:-1]
        return CellCounts(self.offsets, self.cells, self.counts * factors.repeat(lengths))

    def dense(self, cells: int) -> Array:
        size = (len(self.offsets) - 1) * cells
        return np.bincount(self.group * cells + self.cells, self.counts, size).reshape(-1, cells)


@dataclass(frozen=True, eq=False)
class Atoms:
    """The type of `masses` sets the precision: float64 for exact priors, float32 for learned."""

    masses: Array  # (atoms, cells)
    weights: Array  # (atoms,)

    def __post_init__(self) -> None:
        if self.masses.ndim != 2 or self.weights.shape != self.masses.shape[:1] or not len(self):
            raise ValueError(f"{self.weights.shape} weights do not fit {self.masses.shape} masses.")

    def __len__(self) -> int:
        return len(self.weights)

    @cached_property
    def _logs(self) -> tuple[Array, Array]:
        with np.errstate(divide="ignore"):
            by_cell = np.log(self.masses.T, order="C")
            return by_cell, np.log(self.weights).astype(by_cell.dtype)

    @cached_property
    def cumulative(self) -> Array:
        """(atoms, cells + 1), from 0 to 1."""
        running = np.pad(self.masses.cumsum(axis=1, dtype=float), [(0, 0), (1, 0)])
        shares: Array = running / running[:, -1:]
        return shares

    def log_joint(self, counts: CellCounts) -> Array:
        """log(weight * likelihood), (groups, atoms)."""
        by_cell, log_weights = self._logs
        joint = np.empty((len(counts.offsets) - 1, len(self)), by_cell.dtype)
        weights = counts.counts.astype(joint.dtype)
        _add_rows(counts.offsets, counts.cells, weights, by_cell, log_weights, joint)
        return joint


def tempering(rows: Array) -> Array:
    """The power of the likelihood for learned atoms, which are only near the truth.

    However many rows a group has, they weigh no more than `_MOST_ROWS` in choosing between atoms.
    """
    return _MOST_ROWS / (_MOST_ROWS + np.maximum(rows - 1, 0))


def normalise(log_joint: Array) -> tuple[Array, Array]:
    """Posterior weights, written over `log_joint`, and the log evidence of each row.

    A row that is impossible under every atom has evidence -inf and weights NaN.
    """
    top = log_joint.max(axis=-1, keepdims=True)
    with np.errstate(invalid="ignore"):
        log_joint -= top
    if log_joint.dtype == np.float32:
        np.maximum(log_joint, _NEGLIGIBLE, out=log_joint)
    weights = np.exp(log_joint, out=log_joint)
    total = weights.sum(axis=-1, keepdims=True)
    weights /= total
    return weights, np.where(top > -np.inf, top + np.log(total), -np.inf)[..., 0]


def pick(weights: Array, size: int, rng: np.random.Generator) -> Array:
    """`size` atoms for each row of weights, by systematic resampling, in ascending order."""
    running = np.cumsum(weights, axis=1, dtype=np.float64)
    reached = np.floor(running / running[:, -1:] * size + rng.random((len(weights), 1)))
    copies: Array = np.diff(np.minimum(reached, size).astype(np.int64), axis=1, prepend=0)
    group, atom = copies.nonzero()
    return np.repeat(atom, copies[group, atom]).reshape(len(weights), size)


@kernel
def _add_rows(
    offsets: Array, cells: Array, counts: Array, table: Array, start: Array, out: Array
) -> None:
    for group in range(len(out)):
        total = out[group]
        for atom in range(len(start)):
            total[atom] = start[atom]
        entry, stop = offsets[group], offsets[group + 1]
        while entry < stop:
            cell, count = cells[entry], counts[entry]
            entry += 1
            while entry < stop and cells[entry] == cell:
                count += counts[entry]
                entry += 1
            row = table[cell]
            for atom in range(len(start)):
                total[atom] += count * row[atom]
