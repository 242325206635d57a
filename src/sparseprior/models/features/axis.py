"""The latent axis T, on which effects add up: recorded values to intervals, and laws back."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sparseprior.core.types import Array
from sparseprior.distributions.histogram import Histogram
from sparseprior.distributions.recording import Recording
from sparseprior.distributions.steps import MOST_SLACK
from sparseprior.distributions.warp import Warp


@dataclass(frozen=True, eq=False)
class Axis:
    warp: Warp
    marks: Array  # where T bends sharply, as around a heap at zero; every law has knots there

    def forward(self, values: Array) -> Array:
        return self.warp.forward(values[..., None])[..., 0]

    def backward(self, latent: Array) -> Array:
        return self.warp.backward(latent[..., None])[..., 0]

    def intervals(self, values: Array, sides: Array, rule: Recording) -> Array:
        """(2, values): half a step each way, or all to one side of a censored value.

        A value at a bound is all that lies past it.
        """
        edges = values + np.array([[-0.5], [0.5]]) * rule.step
        if sides.any():
            limits = rule.at_half_steps(values + 2 * MOST_SLACK * rule.step * sides)
            limits = limits.clip(rule.low + rule.step / 2, rule.high - rule.step / 2)
            edges = np.where(sides, limits, edges)
        low, high = self.forward(edges)
        below, above = (
            np.where(sides, sides == side, at)
            for side, at in ((-1, values <= rule.low), (1, values >= rule.high))
        )
        return np.array([np.where(below, -np.inf, low), np.where(above, np.inf, high)])

    def knots(self, latent: Array, rule: Recording) -> Array:
        """(members, knots) between recordable values, near these ascending latent ones."""
        values = self.backward(latent).clip(rule.low[:, None], rule.high[:, None])
        least = np.maximum(rule.step, 1e-9 * np.ptp(self.warp.knots))
        values[:, [0, -1]] += np.array([-1, 1]) * least[:, None]
        bounds = np.column_stack([rule.low + rule.step / 2, rule.high - rule.step / 2])
        marks = np.hstack([bounds, np.broadcast_to(self.marks, (len(values), len(self.marks)))])
        values = np.hstack([values, marks.clip(values[:, :1], values[:, -1:])])
        values.sort()
        return np.ascontiguousarray(rule.at_half_steps(values.T).T)


def histograms(knots: Array, cdfs: Array, rule: Recording) -> Histogram:
    """From (members, draws, knots) cdfs. What lies past a bound is recorded at the bound."""
    size, rounded = cdfs.shape[1], rule.step[:, None] > 0
    first, last = rounded & (knots == knots[:, :1]), rounded & (knots == knots[:, -1:])
    first[:, 0] = last[:, -1] = True
    cdfs = np.where(first[:, None], 0.0, np.where(last[:, None], 1.0, cdfs))
    offsets = np.arange(len(knots) * size + 1) * knots.shape[1]
    cumulative = np.maximum.accumulate(cdfs.clip(0, 1), axis=2).ravel()
    open_ends = np.isinf(rule.ends.T).repeat(size, axis=0)
    return Histogram(
        offsets,
        knots.repeat(size, axis=0).ravel(),
        cumulative,
        rule.step.repeat(size),
        float(rule.origin[0]),
        open_ends,
    )
