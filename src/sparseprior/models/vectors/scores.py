"""Groups' rows on the scale of the scores, and their first two moments there."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from sparseprior.core.types import Array
from sparseprior.data.tally import Tally
from sparseprior.distributions.recording import Recording
from sparseprior.distributions.warp import Warp
from sparseprior.models.scale import Scale

_CELL_POINTS = (np.arange(4) + 0.5) / 4
_MOST_WILD = 0.2  # of a group's rows; any more are taken at their word


@dataclass(frozen=True, eq=False)
class Columns:
    """What is known of each column on its own."""

    warp: Warp
    scale: Scale
    pad: Array  # (columns,): how far past a bound its pile of values is spread
    grain: Array  # (columns,): a variance for the scores of columns that never vary within a group
    fences: Array  # (2, columns): values outside are far from all that was seen in training

    def __post_init__(self) -> None:
        rules = self.scale.usual.step, self.pad, self.grain, *self.fences
        if [rule.shape for rule in rules] != [(len(self),)] * 5:
            raise ValueError(f"The rules of the columns do not fit a warp of {len(self)}.")

    def __len__(self) -> int:
        return len(self.warp)

    def scored(self, tally: Tally) -> Scores:
        values = tally.values
        if self.scale.usual.step.any() or self.pad.any():
            start, width = cells(values, self.scale.recordings(tally)[tally.group], self.pad)
            points = np.stack([self.warp.forward(start + width * at) for at in _CELL_POINTS])
            means, blur = points.mean(axis=0), points.var(axis=0)
        else:
            means, blur = self.warp.forward(values), np.zeros(values.shape)
        wild = ((values < self.fences[0]) | (values > self.fences[1])).any(axis=1)
        rare = totals(tally, wild[:, None])[:, 0] <= _MOST_WILD * tally.rows
        return Scores(replace(tally, values=means), blur + self.grain, ~(wild & rare[tally.group]))


class Moments(NamedTuple):
    """Of each group's tame rows. The scatter is within the basis; the rest is of all columns."""

    rows: Array  # (groups,)
    mean: Array  # (groups, columns)
    squares: Array  # (groups, columns): sums of squares around the mean
    scatter: Array  # (groups, rank, rank)

    @property
    def freedom(self) -> Array:
        return np.asarray(np.maximum(self.rows - 1, 0))

    def take(self, index: Array) -> Moments:
        return Moments(*(part[index] for part in self))


@dataclass(frozen=True, eq=False)
class Scores:
    """A rounded value is a cell of scores: `tally` holds its mean, and `blur` its variance."""

    tally: Tally
    blur: Array  # (entries, columns)
    tame: Array  # (entries,): false for a group's few rows beyond the fences

    @cached_property
    def trusted(self) -> Tally:
        """The same entries, with the wild ones counted zero times."""
        return replace(self.tally, counts=self.tally.counts * self.tame)

    @cached_property
    def mean(self) -> Array:
        rows = np.maximum(self.trusted.rows, 1)[:, None]
        return np.asarray(totals(self.trusted, self.tally.values) / rows)

    @cached_property
    def residuals(self) -> Array:
        return np.asarray(self.tally.values - self.mean[self.tally.group])

    def jittered(self, rng: np.random.Generator) -> Array:
        """The scores, spread over their cells."""
        noise = rng.standard_normal(self.blur.shape)
        return np.asarray(self.tally.values + np.sqrt(self.blur) * noise)

    def moments(self, basis: Array) -> Moments:
        tally, rank = self.trusted, basis.shape[1]
        blur = totals(tally, self.blur) * (1 - 1 / np.maximum(tally.rows, 1))[:, None]
        inside = self.residuals @ basis
        scatter = np.stack([totals(tally, inside * inside[:, [k]]) for k in range(rank)], axis=1)
        scatter += basis.T * blur[:, None, :] @ basis
        return Moments(tally.rows, self.mean, totals(tally, self.residuals**2) + blur, scatter)


def cells(values: Array, rule: Recording, pad: Array) -> tuple[Array, Array]:
    """The start and the width of the continuous values that each recorded one stands for."""
    below = rule.step / 2 + pad * (values == rule.low)
    return values - below, below + rule.step / 2 + pad * (values == rule.high)


def totals(tally: Tally, terms: Array) -> Array:
    """(groups, k): the sums of (entries, k) terms over each group's rows."""
    entries = len(tally.counts)
    summing = sparse.csr_array(
        (tally.counts, np.arange(entries), tally.offsets), shape=(len(tally), entries)
    )
    return np.asarray(summing @ terms)
