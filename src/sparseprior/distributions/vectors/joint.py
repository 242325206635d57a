"""Joint laws of several numeric columns."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from sparseprior.core.errors import InputError
from sparseprior.core.types import Array
from sparseprior.distributions.batch import Batch, numbers
from sparseprior.distributions.recording import Recording
from sparseprior.distributions.vectors.marginal import TERMS, Marginal
from sparseprior.distributions.vectors.mixtures import Mixtures
from sparseprior.distributions.warp import Warp


@dataclass(frozen=True, eq=False)
class Vectors(Batch):
    """Scores that follow `mixtures`, mapped back through `warp` and then recorded."""

    mixtures: Mixtures
    warp: Warp
    recording: Recording  # (groups, columns)
    group: Array  # (members,): each member's row of `recording`
    names: tuple[str, ...] = ()

    noun = "several numeric columns"

    def __len__(self) -> int:
        return len(self.mixtures)

    @property
    def event_shape(self) -> tuple[int, ...]:
        return (len(self.warp),)

    def take(self, index: Array) -> Vectors:
        return replace(self, mixtures=self.mixtures.take(index), group=self.group[index])

    def logpdf(self, x: Array) -> Array:
        """The log density of the values before they are rounded."""
        values = numbers(x if x.strides[1] else x[:, :1])
        with np.errstate(invalid="ignore"):  # a missing value gives NaN
            density = self.mixtures.log_density(self.warp.forward(values))
        recording = self.recording[self.group] if len(self.recording.step) > 1 else self.recording
        possible = (recording.reaches(values) & ~np.isinf(values)).all(axis=2)
        return np.where(possible, density + self.warp.log_slope(values), -np.inf)

    def sample(self, size: int, rng: np.random.Generator) -> Array:
        values = self.warp.backward(self.mixtures.sample(size, rng))
        return self.recording[self.group].record(values)

    def marginal(self, column: int | str) -> Marginal:
        position = self._position(column)
        recording = self.recording[self.group, position]
        return Marginal(self.mixtures.column(position), self.warp.column(position), recording)

    def mean(self) -> Array:
        return np.column_stack([self.marginal(j).mean() for j in range(len(self.warp))])

    def variance(self) -> Array:
        return np.column_stack([self.marginal(j).variance() for j in range(len(self.warp))])

    def covariance(self) -> Array:
        """By Mehler's formula: in a Gaussian, the nth Hermite terms have correlation rho ** n."""
        columns = len(self.warp)
        member, piece, _, weight = self.mixtures.components
        marginals = [self.marginal(j) for j in range(columns)]
        terms = np.stack([marginal.expansion for marginal in marginals], axis=2)
        terms[0] -= np.column_stack([marginal.mean() for marginal in marginals])[member]
        terms *= np.sqrt(weight)[:, None]
        changes = np.flatnonzero(np.diff(member, prepend=-1) | np.diff(piece, prepend=-1))
        total = np.zeros((len(self), columns, columns))
        for start, stop in pairwise([*changes, len(member)]):
            correlation = self.mixtures.gaussians.correlation(piece[start])
            series = np.zeros((columns, columns))
            for order in reversed(range(TERMS)):
                series *= correlation
                series += terms[order, start:stop].T @ terms[order, start:stop]
            total[member[start]] += series
        return total

    def _position(self, column: int | str) -> int:
        columns = len(self.warp)
        if column in self.names:
            return self.names.index(str(column))
        if isinstance(column, int | np.integer) and -columns <= column < columns:
            return int(column) % columns
        known = ", ".join(map(repr, self.names[:8])) + (", ..." if len(self.names) > 8 else "")
        names = f", or one of {known}" if known else ""
        raise InputError(f"There is no column {column!r}; give 0 to {columns - 1}{names}.")
