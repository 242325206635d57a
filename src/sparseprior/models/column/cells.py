"""The cells of a column, which all shared atoms have in common."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sparseprior.core.types import Array
from sparseprior.data.tally import Tally
from sparseprior.models.atoms import CellCounts, CellRanges


@dataclass(frozen=True, eq=False)
class Cells:
    """Intervals between edges. In unrounded data, one of no width holds a repeated value."""

    edges: Array  # (cells + 1,) ascending

    def __post_init__(self) -> None:
        edges = self.edges
        if edges.ndim != 1 or len(edges) < 2 or edges.dtype != np.float64:
            raise ValueError("Cells need two or more edges.")
        if not (np.isfinite(edges).all() and (np.diff(edges) >= 0).all() and edges[0] < edges[-1]):
            raise ValueError("The edges of cells must be finite and ascend.")

    def __len__(self) -> int:
        return len(self.edges) - 1

    @cached_property
    def widths(self) -> Array:
        return np.diff(self.edges)

    @cached_property
    def log_widths(self) -> Array:
        """For comparing densities; a point counts as far narrower than any interval."""
        least = 1e-6 * self.widths[self.widths > 0].min()
        logs: Array = np.log(np.maximum(self.widths, least))
        return logs

    @cached_property
    def _separators(self) -> Array:
        inner = self.edges[1:-1]
        return np.where(self.widths[1:] == 0, np.nextafter(inner, -np.inf), inner)

    def locate(self, values: Array) -> Array:
        """The cell of each value; the outermost cells take all that lies beyond them."""
        return self._separators.searchsorted(values)

    def counts(self, tally: Tally) -> CellCounts:
        return CellCounts(tally.offsets, self.locate(tally.values), tally.counts)

    def ranges(self, censored: Tally | None) -> CellRanges | None:
        return None if censored is None else CellRanges.of(censored, censored.values, self.edges)
