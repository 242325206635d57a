"""Mixtures of shared parts, each member with its own weights."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp

from sparseprior.core.threads import blocks
from sparseprior.core.types import Array
from sparseprior.distributions.batch import Batch
from sparseprior.distributions.masses import Masses

_NUMBERS_AT_ONCE = 2_000_000
_NEGLIGIBLE = 1e-16


def blend(parts: Batch, weights: Array) -> Batch:
    """One mixture of `parts` for each row of weights."""
    if isinstance(parts, Masses):
        return replace(parts, masses=weights @ parts.masses)
    used = np.flatnonzero(weights.max(axis=0) > _NEGLIGIBLE)
    if len(used) == 1:
        return parts.take(np.repeat(used, len(weights)))
    return Blend(parts.take(used), weights[:, used])


@dataclass(frozen=True, eq=False)
class Blend(Batch):
    parts: Batch
    weights: Array  # (members, parts)

    noun = "mixed values"

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def event_shape(self) -> tuple[int, ...]:
        return self.parts.event_shape

    def take(self, index: Array) -> Blend:
        weights = self.weights[index]
        used = np.flatnonzero(weights.max(axis=0) > _NEGLIGIBLE)
        return Blend(self.parts.take(used), weights[:, used])

    def logpdf(self, x: Array) -> Array:
        with np.errstate(divide="ignore"):
            logs = np.log(self.weights)
            return self._across(self.parts.logpdf, x, lambda each: logsumexp(each + logs, axis=-1))

    def pmf(self, x: Array) -> Array:
        return self._across(self.parts.pmf, x, self._average)

    def cdf(self, x: Array) -> Array:
        return self._across(self.parts.cdf, x, self._average)

    def ccdf(self, x: Array) -> Array:
        return self._across(self.parts.ccdf, x, self._average)

    def icdf(self, p: Array) -> Array:
        from scipy.optimize.elementwise import find_root

        def excess(x: Array, level: Array, member: Array) -> Array:
            reached: Array = np.vecdot(self._ask(self.parts.cdf, x), self.weights[member])
            return reached - level

        def solve(level: Array, quantiles: Array) -> Array:
            held = self.weights > _NEGLIGIBLE
            low = np.where(held, quantiles, np.inf).min(axis=-1)
            high = np.where(held, quantiles, -np.inf).max(axis=-1)
            level, member = np.broadcast_arrays(level, np.arange(len(self)))
            x: Array = np.where((level == 0) | (self.cdf(low) > level), low, high)
            open_ = (level > 0) & (x > low) & (self.cdf(high) > level)
            found = find_root(excess, (low[open_], high[open_]), args=(level[open_], member[open_]))
            # At a jump the cdf never equals the level, and the upper end is the quantile.
            x[open_] = np.where(abs(found.f_x) < 1e-13, found.x, found.bracket[1])
            return x

        return self._by_blocks(p, lambda level: solve(level, self._ask(self.parts.icdf, level)))

    def mean(self) -> Array:
        centre: Array = self.weights @ self.parts.mean()
        return centre

    def variance(self) -> Array:
        between = np.einsum("gp,gp...->g...", self.weights, self._offsets() ** 2)
        spread: Array = self.weights @ self.parts.variance() + between
        return spread

    def covariance(self) -> Array:
        within, offsets = np.tensordot(self.weights, self.parts.covariance(), 1), self._offsets()
        spread: Array = within + (self.weights[..., None] * offsets).swapaxes(1, 2) @ offsets
        return spread

    def marginal(self, column: int | str) -> Blend:
        return replace(self, parts=self.parts.marginal(column))

    def sample(self, size: int, rng: np.random.Generator) -> Array:
        chosen = Masses(np.arange(len(self.parts)), self.weights).sample(size, rng)
        draws = np.empty((*chosen.shape, *self.event_shape))
        for part in np.unique(chosen):
            own = chosen == part
            draws[own] = self.parts.take(part[None]).sample(int(own.sum()), rng)[:, 0]
        return draws

    def _offsets(self) -> Array:
        offsets: Array = self.parts.mean() - self.mean()[:, None]
        return offsets

    def _average(self, each: Array) -> Array:
        average: Array = np.vecdot(each, self.weights)
        return average

    def _across(
        self, ask: Callable[[Array], Array], x: Array, combine: Callable[[Array], Array]
    ) -> Array:
        return self._by_blocks(x, lambda points: combine(self._ask(ask, points)))

    def _ask(self, ask: Callable[[Array], Array], x: Array) -> Array:
        """The answer of every part at every point, along a new last axis."""
        flat = x.reshape(-1, 1, *self.event_shape)
        each = ask(np.broadcast_to(flat, (len(flat), len(self.parts), *self.event_shape)))
        return each.reshape(*x.shape[: x.ndim - len(self.event_shape)], len(self.parts))

    def _by_blocks(self, x: Array, work: Callable[[Array], Array]) -> Array:
        """Points that all members share reach `work` only once, as (points, 1)."""
        points, answers = x if x.strides[1] else x[:, :1], np.empty((len(x), len(self)))
        per_point = self.weights.size * max(self.event_shape, default=1)
        for block in blocks(len(x), _NUMBERS_AT_ONCE // per_point + 1):
            answers[block] = work(points[block])
        return answers
