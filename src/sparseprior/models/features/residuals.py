"""Each group's law of what the features leave: a shifted, stretched shape, then a Pólya tree."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from sparseprior.core import ragged
from sparseprior.core.compiled import kernel
from sparseprior.core.types import Array
from sparseprior.distributions.histogram import Histogram
from sparseprior.models.atoms import pick
from sparseprior.models.column.forest import DrawnAtoms
from sparseprior.models.column.pieces import Pieces
from sparseprior.models.column.polya_tree import PolyaTree, Update
from sparseprior.models.features import quadrature
from sparseprior.models.features.quadrature import LOCATIONS, SCALES
from sparseprior.models.features.shape import KNEE, Shape

_SCORES = np.sinh(np.linspace(-1, 1, 52) * 1.2) * 4.0 / np.sinh(1.2)  # of a law's knots
_OUTER = np.array([0.02, 0.2, 0.6, 1.0])  # further knots, out to a group's own extremes
_FAR = 1e12
_BLUR = 0.16  # the share of the location's variance that smooths over the grid


class Residuals(NamedTuple):
    """A block of groups' rows, on the latent axis and less their locations."""

    offsets: Array
    intervals: Array  # (2, entries); an end may be infinite
    scales: Array
    counts: Array
    repeats: Array | None
    unexplained: Array  # (groups,): the variance of group features that the prior has not seen

    @property
    def group(self) -> Array:
        return ragged.owners(self.offsets)

    def sums(self, per_entry: Array | float) -> Array:
        return np.bincount(self.group, self.counts * per_entry, len(self.unexplained))


class Grid(NamedTuple):
    """The posterior of each group's location and log scale."""

    frames: Array  # (groups, 4)
    weights: Array  # (groups, nodes)
    locations: Array
    log_scales: Array
    prior_variance: Array  # (groups,) of the location

    def mean(self, at_nodes: Array) -> Array:
        return np.asarray(np.vecdot(self.weights, at_nodes))

    def draw(self, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """(groups, size) locations and log scales: nodes, blurred with their variance kept."""
        chosen, drawn = rng.permuted(pick(self.weights, size, rng), axis=1), []
        for nodes, blur in ((self.locations, _BLUR), (self.log_scales, 2 * _BLUR)):
            mean = self.mean(nodes)[:, None]
            sd = np.sqrt(self.mean((nodes - mean) ** 2))[:, None]
            away = np.take_along_axis(nodes, chosen, axis=1) - mean
            drawn.append(
                mean + away * (1 - blur) ** 0.5 + blur**0.5 * sd * rng.normal(size=away.shape)
            )
        return drawn[0], drawn[1]


@dataclass(frozen=True, eq=False)
class ResidualPrior:
    """A residual is u + s(x) exp(v) e, with e from `noise` and u / `spread` from `effects`."""

    noise: Shape
    effects: Shape
    spread: float
    scale_spread: float  # of v
    tree: PolyaTree

    def __post_init__(self) -> None:
        if not min(self.spread, self.scale_spread) > 0:
            raise ValueError("Groups must have a positive spread.")

    def grid(self, rows: Residuals) -> Grid:
        variance = self.spread**2 + rows.unexplained
        frames, groups = self._first_frames(rows, variance), len(variance)

        table = np.column_stack([*rows.intervals.clip(-_FAR, _FAR), rows.scales, rows.counts])
        weights = np.empty((groups, len(SCALES), len(LOCATIONS)))
        shapes = self.noise.table, self.effects.table, KNEE
        quadrature.weigh(
            rows.offsets, table, *shapes, np.sqrt(variance), self.scale_spread, frames, weights
        )
        locations = frames[:, :1] + frames[:, 1:2] * np.tile(LOCATIONS, len(SCALES))
        log_scales = frames[:, 2:3] + frames[:, 3:] * SCALES.repeat(len(LOCATIONS))
        return Grid(
            frames, weights.reshape(groups, -1), locations, log_scales.clip(-25, 25), variance
        )

    def surprise(self, laws: GroupLaws) -> Array:
        """How unlikely a priori each group's location, scale and shape are."""
        grid = laws.grid
        places = grid.locations / np.sqrt(grid.prior_variance)[:, None]
        away = grid.log_scales / self.scale_spread
        evidence = laws.update.log_evidence
        reshaped = (
            np.logaddexp.reduce(evidence + self.tree.log_shares, axis=1)
            - evidence[:, self.tree.strengths.argmax()]
        )
        return np.asarray((grid.mean(places) ** 2 + grid.mean(away) ** 2) / 2 + reshaped)

    def _first_frames(self, rows: Residuals, variance: Array) -> Array:
        """As if all were normal; a half line stands for a point a scale inside it."""
        low, high = rows.intervals
        points = np.minimum(
            np.maximum(low + np.minimum(high - low, 1.6 * rows.scales) / 2, -_FAR), _FAR
        )
        points = np.where(np.isinf(low), np.minimum(high, _FAR) - 0.8 * rows.scales, points)
        told = np.where(np.isinf(high - low), 0.5, 1) / (rows.scales * self.noise.spread) ** 2
        doubt = 1 / (rows.sums(told) + 1 / variance)
        scale_doubt = 1 / (1.5 * rows.sums(np.isfinite(high - low)) + self.scale_spread**-2)
        return np.column_stack(
            [doubt * rows.sums(told * points), doubt**0.5, 0 * doubt, scale_doubt**0.5]
        )


class GroupLaws:
    """The residual laws of a block of groups, each for a row of the group's `usual` scale."""

    def __init__(self, prior: ResidualPrior, rows: Residuals) -> None:
        self.prior, self.grid = prior, prior.grid(rows)
        grid, self.rows = self.grid, rows.sums(1.0)
        self.centre = grid.mean(grid.locations)
        self.doubt = grid.mean((grid.locations - self.centre[:, None]) ** 2)
        self.usual = np.exp(rows.sums(np.log(rows.scales)) / np.maximum(self.rows, 1e-300))
        self.noise_variance = grid.mean(np.exp(2 * grid.log_scales)) * prior.noise.spread**2
        group, centre = rows.group, self.centre[rows.group]
        intervals = centre + (rows.intervals - centre) * (self.usual[group] / rows.scales)
        self.knots = self._knots(intervals, group)
        blurred = np.sqrt(
            (self.usual[:, None] * np.exp(grid.log_scales)) ** 2
            + _BLUR * self.doubt[:, None] / prior.noise.spread**2
        )
        near = self.centre[:, None] + (grid.locations - self.centre[:, None]) * (1 - _BLUR) ** 0.5
        base = self._of_nodes(np.array([near, blurred])[:, :, None], grid.weights[:, None])
        cdfs, intervals = base.cumulative.reshape(self.knots.shape), intervals.clip(-_FAR, _FAR)

        def below(counts: Array) -> Array:
            _share_out(rows.offsets, intervals, counts, self.knots, cdfs, found := 0 * cdfs)
            return np.asarray(found.ravel())

        counted = below(rows.counts)
        pieces = Pieces(
            base, counted, self.rows, counted if rows.repeats is None else below(rows.repeats)
        )
        self.update = Update(prior.tree, pieces, 0 * self.rows, 1 + 0 * self.rows)

    @property
    def shrinkage(self) -> Array:
        """The share of an error in a group's location that its own rows make up for."""
        return np.asarray((1 - self.doubt / self.grid.prior_variance).clip(0, 1) * (self.rows > 0))

    def mean(self) -> Array:
        """(groups, 1, knots) cdfs."""
        return self.update.mean(self.update.levels).cumulative.reshape(len(self.knots), 1, -1)

    def draw(self, size: int, added: Array, rng: np.random.Generator) -> Array:
        """(groups, size, knots) cdfs, with this variance added to each group's location."""
        locations, log_scales = self.grid.draw(size, rng)
        locations += np.sqrt(added)[:, None] * rng.normal(size=locations.shape)
        nodes = np.array([locations, self.usual[:, None] * np.exp(log_scales)])[..., None]
        atoms = self._of_nodes(nodes, np.ones(nodes.shape[1:]))
        drawn = DrawnAtoms(atoms.cumulative, atoms.offsets[:-1].reshape(-1, size))
        return self.update.draw(drawn, rng).laws().cumulative.reshape(len(self.knots), size, -1)

    def _knots(self, intervals: Array, group: Array) -> Array:
        """Near the quantiles of the noise plus the doubt, and on out to the group's own rows."""
        noise = self.prior.noise.icdf(ndtr(_SCORES)) / self.prior.noise.spread
        within = (self.usual**2 * self.noise_variance)[:, None]
        share = within / (within + self.doubt[:, None])
        inner = self.centre[:, None] + np.sqrt(within / share) * (
            share * noise + (1 - share) * _SCORES
        )
        low, high = inner[:, 0].copy(), inner[:, -1].copy()
        np.minimum.at(low, group, intervals[1].clip(min=-_FAR))
        np.maximum.at(high, group, intervals[0].clip(max=_FAR))
        margin = (high - low) / 12
        below = inner[:, :1] + (low - margin - inner[:, 0])[:, None] * _OUTER[::-1]
        above = inner[:, -1:] + (high + margin - inner[:, -1])[:, None] * _OUTER
        return np.hstack([below, inner, above])

    def _of_nodes(self, nodes: Array, weights: Array) -> Histogram:
        cdfs = np.zeros((*weights.shape[:2], self.knots.shape[1]))
        quadrature.add_cdfs(
            self.prior.noise.table[0],
            KNEE,
            self.knots,
            np.ascontiguousarray(nodes),
            np.ascontiguousarray(weights),
            cdfs,
        )
        masses = np.diff(cdfs).reshape(-1, cdfs.shape[2] - 1).clip(min=1e-13)
        return Histogram.on_cells(self.knots.repeat(weights.shape[1], axis=0), masses)


@kernel
def _share_out(
    offsets: Array, intervals: Array, counts: Array, knots: Array, cdfs: Array, out: Array
) -> None:
    """The rows below each knot. An interval is shared among its pieces as the base measure is."""
    last = knots.shape[1] - 1
    for group in range(len(knots)):
        own, cdf, counted = knots[group], cdfs[group], out[group]
        for entry in range(offsets[group], offsets[group + 1]):
            low, high = max(intervals[0, entry], own[0]), min(intervals[1, entry], own[last])
            left, width = 0, last
            while width > 1:
                half = width >> 1
                left += half if own[left + half] <= low else 0
                width -= half
            right, total = left + 1, 0.0
            while right < last and own[right] < high:
                right += 1
            if right == left + 1:
                counted[right] += counts[entry]
                continue
            for turn in range(2):
                for knot in range(left + 1, right + 1):
                    part = (min(own[knot], high) - max(own[knot - 1], low)) / (
                        own[knot] - own[knot - 1]
                    )
                    mass = part * (cdf[knot] - cdf[knot - 1]) + 1e-300
                    if turn:
                        counted[knot] += counts[entry] * mass / total
                    else:
                        total += mass
        for knot in range(last):
            counted[knot + 1] += counted[knot]
