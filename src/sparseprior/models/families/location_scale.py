"""The location-scale family, whose atoms and cells move with each group.

Shared cells cannot resolve groups that are narrow and far apart, nor one far from all the others.
Here each group gets a frame near its posterior mode. In that frame a fixed grid of shifts and
stretches is a quadrature rule for the posterior, so the same matrix products serve every group.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from sparseprior.core.sequences import normal_points
from sparseprior.core.types import Array
from sparseprior.distributions.warp import Warp
from sparseprior.models.atoms import FORGIVENESS, Atoms, normalise
from sparseprior.models.families.frames import NORMAL_IQR, Frames
from sparseprior.models.observations import Observations

NORMAL_SCORES = np.linspace(-7, 7, 561)  # at which a shape gives its quantiles

# A shape's quantile rises with the normal score z at exp(skew asinh z) (1 + z^2)^(tail / 2).
_SHAPES = tuple(
    product((-0.8, -0.4, -0.15, 0.0, 0.15, 0.35, 0.6, 0.9, 1.3), (-0.9, -0.4, 0.0, 0.35, 0.8, 1.4))
)
_TELLING = 4.0  # nats
_ROUNDS = 6
_USUAL = 0.15  # before any rows: the spread of log scales, by chance and with the location
_LEAST_SPREAD = 0.04
_SAME_SCALE = 0.08
_OUTLIERS = 0.003
_OUTLIER_LOG_SCALE = 3.0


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
    outliers: float = _OUTLIERS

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
        frame, nodes, areas = _quadrature()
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

    def frames(self, observed: Observations) -> Frames:
        tally, intervals = observed.tally, self.axis.forward(observed.intervals[..., None])[..., 0]
        log_slopes = self.axis.log_slope(tally.values[:, None])
        return Frames.of(tally, intervals, log_slopes, self.frame, self.prior)

    def log_joint(self, frames: Frames) -> Array:
        """(groups, atoms)"""
        prior = np.log(np.add(*self.prior.densities(*self.places(frames))))
        prior += np.log(frames.scales / self.prior.location_spread).astype(np.float32)[:, None]
        joint: Array = frames.counts @ self.atoms.log_masses
        joint += self.atoms.log_weights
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


def fit_location_scale(observed: Observations, few: Observations) -> LocationScale:
    """By marginal likelihood. The axis and the shapes are chosen on the `few` groups."""
    starts = [_rough(few, axis, coupling) for axis, coupling in _axes(observed.tally.values)]
    family = max((_with_best_shapes(start, few) for start in starts), key=lambda pair: pair[1])[0]
    for _ in range(_ROUNDS):
        family = _refitted(family, observed)
    return _with_best_shapes(family, few)[0]


def asinh_axis(knee: float, low: float, high: float) -> Warp:
    """asinh(x / knee) from `low` to `high`, and straight beyond, so that no tail can explode."""
    scores = np.linspace(math.asinh(low / knee), math.asinh(high / knee), 128)
    return Warp.of([(knee * np.sinh(scores), scores)])


def _axes(values: Array) -> list[tuple[Warp, float]]:
    """The raw axis, with and without coupling; and axes that turn logarithmic past a knee."""
    low, high, sizes = values.min(), values.max(), np.abs(values[values != 0])
    raw = Warp.of([(np.array([low, high]), np.array([0.0, 1.0]))])
    knees = np.maximum(np.quantile(sizes, [0.5, 0.02]) * [1, 0.3], 1e-12 * sizes.max())
    curved = knees if high - low > 0.01 * sizes.max() else ()
    return [(raw, 0.0), (raw, 1.0), *((asinh_axis(knee, low, high), 0.0) for knee in curved)]


def _rough(observed: Observations, axis: Warp, coupling: float) -> LocationScale:
    """A start from each group's own median and spread, with a normal shape."""
    scores, rows = axis.forward(observed.tally.values[:, None]), observed.tally.rows
    overall = max(scores.std(), 1e-9)
    vague = LocationScale.of(
        axis,
        Hyperprior(scores.mean(), 100 * overall, np.log(overall), 30.0),
        [_shape_masses(0.0, 0.0)],
        np.ones(1),
    )
    frames = vague.frames(observed)
    logs = np.log(frames.scales[rows >= min(3, rows.max())])
    log_scale, weights = np.median(logs), frames.scales ** (-2 * coupling)
    location = np.average(frames.anchors, weights=weights)
    away = (frames.anchors - location) * (frames.scales / np.exp(log_scale)) ** -coupling
    spread = max(np.quantile(np.abs(away), 0.68), 0.3 * np.exp(log_scale))
    prior = Hyperprior(
        location,
        spread,
        log_scale,
        math.sqrt(max(logs.var() - np.mean(1 / rows), 0.04)),
        0.0,
        coupling,
    )
    return _refitted(_refitted(replace(vague, prior=prior), observed), observed)


def _with_best_shapes(family: LocationScale, observed: Observations) -> tuple[LocationScale, float]:
    """And the log evidence of the groups."""
    frames, groups = family.frames(observed), len(observed.tally)
    joint = replace(family, atoms=_all_shapes()).log_joint(frames).reshape(groups, len(_SHAPES), -1)
    evidence = normalise(joint)[1] + frames.log_density[:, None]
    # A slight preference for the normal shape settles tables that say nothing.
    evidence -= np.abs(_SHAPES).sum(axis=1) / groups
    totals = evidence.sum(axis=0)
    first = totals.argmax()
    pairs = np.logaddexp(evidence[:, [first]], evidence) - np.log(2)
    second, best = pairs.sum(axis=0).argmax(), pairs.sum(axis=0).max()
    if best < totals[first] + _TELLING:
        # One shape serves. The doubt about its tails is held by the heaviest that is as plausible.
        heaviness = np.abs(_SHAPES)[:, 0] + np.array(_SHAPES)[:, 1]
        second = np.where(totals > totals[first] - _TELLING, heaviness, -np.inf).argmax()
        best = totals[first]
    masses = [_shape_masses(*_SHAPES[k]) for k in dict.fromkeys([first, second])]
    return LocationScale.of(
        family.axis, family.prior, masses, np.full(len(masses), 1 / len(masses))
    ), best


def _refitted(family: LocationScale, observed: Observations) -> LocationScale:
    """One Newton step, with the groups' squared scores for the curvature."""
    frames, prior = family.frames(observed), family.prior
    away, wider = family.places(frames)
    ordinary, outlying = prior.densities(away, wider)
    by_shape = normalise(family.log_joint(frames))[0].reshape(len(away), -1, away.shape[1])
    weights = by_shape.sum(axis=1) * ordinary / (ordinary + outlying)
    units = np.array([prior.location_spread, prior.log_scale_spread])
    first, second = prior.residuals(away, wider)
    widening = second / units[1] + prior.coupling * (1 - first**2)
    by_location = first * np.exp(-prior.coupling * (second * units[1]).clip(-20, 20))
    by_location -= widening * prior.slope * units[0]
    by_slope = widening * away.clip(-4, 4) * (1 - prior.coupling)
    scores = np.einsum(
        "kgn,gn->kg", [by_location, first**2 - 1, widening, second**2 - 1, by_slope], weights
    )
    # Weak priors keep the spreads off zero and the slope modest, where the groups say little.
    pull = np.array(
        [0, 1, 0, -np.tanh(np.log(units[1] / _USUAL)), -prior.slope * units[0] / _USUAL**2]
    )
    information = scores @ scores.T + np.diag([1, 2, 1, 2, 1 / _USUAL**2])
    step = np.linalg.solve(information, scores.sum(axis=1) + pull).clip(-1, 1)
    log_scale = prior.log_scale + step[2]
    refitted = Hyperprior(
        prior.location + step[0] * units[0],
        max(units[0] * math.exp(step[1]), _LEAST_SPREAD * math.exp(log_scale)),
        log_scale,
        max(units[1] * math.exp(step[3]), _LEAST_SPREAD),
        prior.slope + step[4] / units[0],
        prior.coupling,
        (len(away) - weights.sum() + _OUTLIERS * 100) / (len(away) + 100),
    )
    return replace(family, prior=refitted)


@cache
def _quadrature() -> tuple[Array, Array, Array]:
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
    frame, (shifts, stretches), _ = _quadrature()
    lower, median, upper = np.interp(
        np.array([-0.5, 0, 0.5]) * NORMAL_IQR, NORMAL_SCORES, quantiles
    )
    standard = (frame - shifts[:, None]) / np.exp(stretches)[:, None]
    scores = np.interp(median + standard * (upper - lower) / NORMAL_IQR, quantiles, NORMAL_SCORES)
    trace = 1e-7 * np.diff(np.arctan(frame / 2)) / (1 + np.abs(frame[1:] * frame[:-1]))
    masses: Array = np.diff(ndtr(scores), axis=1) + trace
    return masses.astype(np.float32)


@cache
def _shape_masses(skew: float, tail: float) -> Array:
    slopes = np.exp(skew * np.arcsinh(NORMAL_SCORES)) * np.hypot(1, NORMAL_SCORES) ** tail
    return masses_at_nodes(slopes.cumsum() - slopes / 2)


@cache
def _all_shapes() -> Atoms:
    masses = np.concatenate([_shape_masses(*shape) for shape in _SHAPES])
    return Atoms(masses, np.tile(_quadrature()[2], len(_SHAPES)), FORGIVENESS)
