"""The latent axis T, on which effects add up: recorded values to intervals, and laws back."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sparseprior.core.types import Array
from sparseprior.distributions.histogram import Histogram
from sparseprior.distributions.recording import Recording
from sparseprior.distributions.warp import Warp
from sparseprior.models.observations import ends_of


@dataclass(frozen=True, eq=False)
class Axis:
    warp: Warp
    marks: Array  # where T bends sharply, as around a heap at zero; every law has knots there

    def forward(self, values: Array) -> Array:
        return self.warp.forward(values[..., None])[..., 0]

    def backward(self, latent: Array) -> Array:
        return self.warp.backward(latent[..., None])[..., 0]

    def intervals(self, values: Array, sides: Array, rule: Recording) -> Array:
        """(2, values) on the axis. A value at a bound stands for all that lies past it."""
        ends = ends_of(values, sides, rule)
        at_bounds = np.array([values <= rule.low, values >= rule.high]) & (sides == 0)
        return np.where(np.isinf(ends) | at_bounds, [[-np.inf], [np.inf]], self.forward(ends))

    def knots(self, latent: Array, rule: Recording) -> Array:
        """(members, knots) between recordable values, near these ascending latent ones."""
        values = self.backward(latent).clip(rule.low[:, None], rule.high[:, None])
        least = np.maximum(rule.step, 1e-9 * np.ptp(self.warp.knots))
        values[:, [0, -1]] += np.array([-1, 1]) * least[:, None]
        bounds = np.column_stack([rule.low + rule.step / 2, rule.high - rule.step / 2])
        marks = np.hstack([bounds, np.broadcast_to(self.marks, (len(values), len(self.marks)))])
        # A law reaches out to its bounds, so that any value within them has a density.
        ends = np.where(np.isinf(rule.ends.T), values[:, [0, -1]], rule.ends.T)
        values = np.hstack([values, marks.clip(values[:, :1], values[:, -1:]), ends])
        values.sort()
        return np.ascontiguousarray(rule.at_half_steps(values.T).T)


def histograms(knots: Array, cdfs: Array, rule: Recording) -> Histogram:
    """From (members, knots), and the (members, draws, knots) cdfs there."""
    size = cdfs.shape[1]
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
