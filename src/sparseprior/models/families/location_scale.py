"""The location-scale family, whose atoms and cells move with each group.

Shared cells cannot resolve groups that are narrow and far apart, nor one far from all the others.
Here each group gets a frame near its posterior mode. In that frame a fixed grid of shifts and
stretches is a quadrature rule for the posterior, so the same matrix products serve every group.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from sparseprior.core.sequences import normal_points
from sparseprior.core.types import Array
from sparseprior.distributions.warp import Warp
from sparseprior.models.atoms import FORGIVENESS, Atoms, normalise
from sparseprior.models.families.frames import NORMAL_IQR, Frames, first_places
from sparseprior.models.observations import Observations

NORMAL_SCORES = np.linspace(-7, 7, 561)  # at which a shape gives its quantiles

_SAME_SCALE = 0.08
OUTLIERS = 0.003
_OUTLIER_LOG_SCALE = 3.0
_VAGUE = 30.0  # scales: a prior so wide weighs as a thousandth of a row
_RECENTRINGS = 2  # each brings a frame to within a fifth of its distance from the posterior mean


class Hyperprior(NamedTuple):
    """How groups differ in their location m and log scale s, on the axis.

    The residual r = s - log_scale - slope (m - location) is normal, and so is m, with a spread that
    grows as exp(coupling * r). A share of groups are `outliers`, with Cauchy laws for both.
    """

    location: float
    location_spread: float
    log_scale: float
    log_scale_spread: float
    slope: float = 0.0
    coupling: float = 0.0
    outliers: float = OUTLIERS

    def residuals(self, away: Array, wider: Array) -> tuple[Array, Array]:
        """Of the location and the log scale, in their spreads; see `LocationScale.places`."""
        residual = wider - self.slope * self.location_spread * away.clip(-4, 4)
        first = away * np.exp(-self.coupling * residual.clip(-20, 20)) if self.coupling else away
        return first.clip(-30, 30), (residual / self.log_scale_spread).clip(-30, 30)

    def densities(self, away: Array, wider: Array) -> tuple[Array, Array]:
        """Those of ordinary groups and of outliers, times their shares."""
        first, second = self.residuals(away, wider)
        exponent = (first**2 + second * (second + 2 * self.coupling * self.log_scale_spread)) / -2
        ordinary = np.exp(exponent.clip(-80, 80)) * (
            (1 - self.outliers) / (2 * np.pi * self.log_scale_spread)
        )
        cauchy = (1 + away**2) * (_OUTLIER_LOG_SCALE + wider**2 / _OUTLIER_LOG_SCALE)
        return ordinary, self.outliers / np.pi**2 / cauchy


@dataclass(frozen=True, eq=False)
class LocationScale:
    """On the `axis`, each group is one of a few shapes, shifted and stretched."""

    axis: Warp
    prior: Hyperprior
    frame: Array  # (cells + 1,): the edges of the cells, in scales from the anchor
    nodes: Array  # (2, nodes): the shift and the log stretch of each, the middle one being none
    atoms: Atoms  # each shape at each node; its weight is the shape's, times the node's area
    is_coarse: bool = False  # whether a step is so wide that a rounded row counts as censored

    def __post_init__(self) -> None:
        # Python's own floats keep single precision single.
        prior = Hyperprior(*map(float, self.prior))
        object.__setattr__(self, "prior", prior)
        cells = self.atoms.masses.shape[1]
        fits = len(self.axis) == 1 and self.frame.shape == (cells + 1,) and self.nodes.ndim == 2
        if not (fits and len(self.nodes) == 2 and len(self.atoms) % self.nodes.shape[1] == 0):
            raise ValueError("The parts of a location-scale family do not fit together.")
        if not (
            np.isfinite(prior).all()
            and min(prior.location_spread, prior.log_scale_spread, prior.outliers) > 0
        ):
            raise ValueError("A location-scale family needs a finite prior with some spread.")

    @classmethod
    def of(
        cls, axis: Warp, prior: Hyperprior, masses: list[Array], weights: Array
    ) -> LocationScale:
        """From each shape's `masses_at_nodes`, and its weight."""
        frame, nodes, areas = quadrature()
        atoms = Atoms(
            np.concatenate(masses), np.outer(weights, areas).ravel(), FORGIVENESS, sampled=True
        )
        return cls(axis, prior, frame, nodes, atoms)

    @property
    def dimension(self) -> int:
        """1 where the scale follows from the location, and otherwise 2."""
        return 1 + (self.prior.log_scale_spread > _SAME_SCALE)

    def for_outliers(self) -> LocationScale:
        """The family without its ordinary groups."""
        return replace(self, prior=self.prior._replace(outliers=1.0))

    def vague(self) -> LocationScale:
        """The family in which other groups tell next to nothing of a group's location."""
        spread = max(self.prior.location_spread, _VAGUE * math.exp(self.prior.log_scale))
        return replace(self, prior=Hyperprior(self.prior.location, spread, self.prior.log_scale, 1))

    def frames(self, observed: Observations) -> Frames:
        on_axis, log_jacobians = self._on_axis(observed)
        places = first_places(on_axis, self.prior)
        frames = Frames.of(on_axis, log_jacobians, self.frame, places)
        # The quantiles of censored rows are unknown, so the posterior has to show where to look.
        for _ in range(0 if on_axis.censored is None else _RECENTRINGS):
            assert on_axis.censored is not None
            weights = normalise(self.log_joint(frames))[0].reshape(len(places.T), -1, self._nodes)
            shift, stretch = self.nodes @ weights.sum(axis=1).T * (on_axis.censored.rows > 0)
            places = np.array([places[0] + places[1] * shift, places[1] * np.exp(stretch)])
            frames = Frames.of(on_axis, log_jacobians, self.frame, places)
        return frames

    @property
    def _nodes(self) -> int:
        return int(self.nodes.shape[1])

    def _on_axis(self, observed: Observations) -> tuple[Observations, Array]:
        """And the log of what turns a density there into one in the units of the data."""
        tally, intervals = observed.tally, observed.intervals
        if self.is_coarse and (is_wide := intervals[1] > intervals[0]).any():
            log_widths = np.log(np.where(is_wide, intervals[1] - intervals[0], 1))
            rest = observed.with_censored(tally, intervals, is_wide)._replace(
                tally=tally.with_counts(tally.counts * ~is_wide), intervals=intervals[:, ~is_wide]
            )
            on_axis, log_jacobians = self._on_axis(rest)
            return on_axis, log_jacobians - tally.sums(tally.counts * log_widths)
        if (censored := observed.censored) is not None:
            ends = self.axis.forward(censored.values[..., None])[..., 0]
            censored = replace(
                censored, values=np.where(np.isinf(censored.values), censored.values, ends)
            )
        intervals = self.axis.forward(intervals[..., None])[..., 0]
        log_jacobians = tally.sums(tally.counts * self.axis.log_slope(tally.values[:, None]))
        return observed._replace(intervals=intervals, censored=censored), log_jacobians

    def log_joint(self, frames: Frames) -> Array:
        """(groups, atoms)"""
        prior = np.log(np.add(*self.prior.densities(*self.places(frames))))
        prior += np.log(frames.scales / self.prior.location_spread).astype(np.float32)[:, None]
        joint: Array = frames.counts @ self.atoms.log_masses
        joint += self.atoms.log_weights
        self.atoms.add_censored(frames.censored, joint)
        joint.reshape(len(prior), -1, prior.shape[1])[:] += prior[:, None]
        return joint

    def places(self, frames: Frames) -> tuple[Array, Array]:
        """(groups, nodes) twice, in single precision: how far the location is from the prior's, in
        its spreads, and how far the log scale is.
        """
        prior, (shifts, stretches) = self.prior, self.nodes.astype(np.float32)
        apart = np.array([frames.anchors - prior.location, frames.scales]) / prior.location_spread
        anchors, scales = apart.clip(-1e12, 1e12).astype(np.float32)[:, :, None]
        wider = (np.log(frames.scales) - prior.log_scale).astype(np.float32)
        return anchors + scales * shifts, wider[:, None] + stretches

    def edges(self, frames: Frames) -> Array:
        """(groups, cells + 1), in the units of the data."""
        return self._edges(frames.anchors, frames.scales)

    def centres(self, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """The edges and masses of draws from the middle of the prior.

        Groups that never overlap are all 1 apart in TV, which hides their dimension; so the
        locations are kept within a few widths of each other.
        """
        prior = self.prior
        first, second = 2 * np.tanh(normal_points(size, 2, rng).T / 2)
        away = first * min(prior.location_spread, math.exp(prior.log_scale))
        wider = prior.slope * away + second * min(prior.log_scale_spread, 1) * (self.dimension - 1)
        masses = np.tile(self.atoms.masses[self.nodes.shape[1] // 2], (size, 1))
        return self._edges(prior.location + away, np.exp(prior.log_scale + wider)), masses

    def _edges(self, anchors: Array, scales: Array) -> Array:
        scores = anchors[:, None] + scales[:, None] * self.frame
        return self.axis.backward(scores[..., None])[..., 0]


@cache
def quadrature() -> tuple[Array, Array, Array]:
    """The frame, the nodes and the area that each stands for. All are densest in the middle."""
    # Off centre by a hair, or a lone row would sit on an edge and change sides with the units.
    frame = np.sinh(np.linspace(-4.8, 4.8, 81)) - 1e-5
    shifts = 0.08 * np.sinh(np.linspace(-4.2, 4.2, 17))
    stretches = 0.08 * np.sinh(np.linspace(-3.6, 3.6, 13))
    areas = np.outer(np.gradient(shifts), np.gradient(stretches) * np.exp(stretches))
    shift, stretch = np.meshgrid(shifts, stretches, indexing="ij")
    return frame, np.array([(shift * np.exp(stretch)).ravel(), stretch.ravel()]), areas.ravel()


def masses_at_nodes(quantiles: Array) -> Array:
    """(nodes, cells), for the shape with these quantiles, once it has a normal's quartiles."""
    frame, (shifts, stretches), _ = quadrature()
    lower, median, upper = np.interp(
        np.array([-0.5, 0, 0.5]) * NORMAL_IQR, NORMAL_SCORES, quantiles
    )
    standard = (frame - shifts[:, None]) / np.exp(stretches)[:, None]
    scores = np.interp(median + standard * (upper - lower) / NORMAL_IQR, quantiles, NORMAL_SCORES)
    trace = 1e-7 * np.diff(np.arctan(frame / 2)) / (1 + np.abs(frame[1:] * frame[:-1]))
    masses: Array = np.diff(ndtr(scores), axis=1) + trace
    return masses.astype(np.float32)
