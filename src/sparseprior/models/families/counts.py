"""Negative binomial laws with a share of zeros: their chances, and their likelihood for a rate."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.special import betaincc

from sparseprior.core.compiled import kernel
from sparseprior.core.types import Array
from sparseprior.data.matrix import Records
from sparseprior.data.tally import Tally
from sparseprior.distributions.histogram import Histogram

CELLS = 160  # as many as a plain column has
_POISSON = 1e-10  # a dispersion that no table can tell from none
_NEGLIGIBLE_SHARE = 1e-5
_SCORING_ROUNDS = 3  # the first starts at the group's own rate, so few are needed


class Counts(NamedTuple):
    """Mixtures, as (members, parts) arrays that broadcast.

    A part is 0 with the chance `zeros`, and otherwise has mean m and variance m + `dispersion` m².
    """

    shares: Array
    means: Array
    dispersions: Array
    zeros: Array

    def laws(self, cells: int = CELLS) -> Histogram:
        edges = self.edges(cells)
        open_ends = np.tile([False, True], (len(edges), 1))
        return Histogram.on_cells(edges, self.masses(edges), 1.0, 0.0, open_ends)

    def edges(self, cells: int = CELLS) -> Array:
        """A cell for zero and one for any gap; then single counts, and ever wider cells."""
        shares, means, dispersions, _ = np.broadcast_arrays(*self)
        excess = 1 + dispersions * means
        sds, used = np.sqrt(means * excess), shares > _NEGLIGIBLE_SHARE
        low = np.floor((means - 6.5 * sds).min(axis=1, where=used, initial=np.inf).clip(min=0))
        high = (means + 7 * sds + 16 * excess).max(axis=1, where=used, initial=0)
        bend = np.log1p((high - low) / np.maximum(low, 8))[:, None]
        cell = np.arange(cells + 1)
        grown = (high - low)[:, None] * np.expm1(bend * cell / cells) / np.expm1(bend)
        edges = np.maximum(low, 1)[:, None] + np.maximum(np.floor(grown), cell)
        needed = 2 + (edges < high[:, None]).sum(axis=1).max(initial=0)
        # Past its own last cell a member repeats that edge, whatever the others need.
        last = np.where(edges < high[:, None], np.inf, edges).min(axis=1, keepdims=True)
        edges = np.minimum(edges, last)[:, :needed]
        return np.asarray(np.hstack([np.tile([0, 1], (len(edges), 1)), edges]) - 0.5)

    def masses(self, edges: Array) -> Array:
        shares, means, dispersions, zeros = np.array(np.broadcast_arrays(*self), float, order="C")
        masses = np.zeros((len(edges), edges.shape[1] - 1))
        room = np.empty(masses.shape[1])
        _add_masses(np.ascontiguousarray(edges), shares, means, dispersions, zeros, room, masses)
        return masses

    def cdf(self, counts: Array) -> Array:
        """Of laws with one part each, given as (members,) arrays."""
        dispersions = np.maximum(self.dispersions, _POISSON)
        odds = dispersions * self.means
        below = betaincc(counts.clip(min=0) + 1, 1 / dispersions, odds / (1 + odds))
        return np.where(counts < 0, 0, self.zeros + (1 - self.zeros) * below)

    def sample(self, rng: np.random.Generator) -> Array:
        """One count from each part."""
        dispersions = np.maximum(self.dispersions, _POISSON)
        counts = rng.poisson(rng.gamma(1 / dispersions, self.means * dispersions).clip(max=1e15))
        return np.asarray(counts * (rng.random(counts.shape) >= self.zeros), float)


class Likelihoods(NamedTuple):
    """For each group and kind of noise: exp(log_factor) r ** events exp(-r exposure), at rate r.

    That is exact for Poisson rows. For others it has the true value at a mode, and the slope
    and curvature of the quasi-likelihood (Wedderburn).
    """

    events: Array
    exposures: Array
    log_factors: Array

    @classmethod
    def of(cls, tally: Tally, noises: Array, usual_rate: float, shape: float = 0.5) -> Likelihoods:
        """Each noise is (linear, square, zeros): the variance is m (1 + linear + square m).

        The mode is that of the posterior, under a gamma prior of this mean and shape.
        """
        rows, found = Records.of(tally), np.empty((3, len(tally), len(noises)))
        table = np.column_stack([rows.value, rows.side, rows.exposure, tally.counts])
        _score(
            tally.offsets,
            table,
            np.ascontiguousarray(noises),
            float(usual_rate),
            float(shape),
            found,
        )
        return cls(*found)


@kernel
def _log_mass(count: float, mean: float, dispersion: float) -> float:
    if dispersion * (count + mean + 1) < 1e-6:
        return count * math.log(mean) - math.lgamma(count + 1) - mean if count else -mean
    size, rising = 1 / dispersion, 0.0
    if count:
        rising = math.lgamma(count + size) - math.lgamma(size) - math.lgamma(count + 1)
        rising += count * math.log(dispersion * mean)
    return rising - (count + size) * math.log1p(dispersion * mean)


@kernel
def _past_limit(
    limit: float, side: float, mean: float, dispersion: float
) -> tuple[float, float, float]:
    """The chance of a count on that side of the limit; and given that, its mean and variance."""
    chance = first = second = 0.0
    variance = mean * (1 + dispersion * mean)
    for count in range(max(int(mean - 9 * math.sqrt(variance)), 0), int(limit + (side > 0))):
        mass = math.exp(_log_mass(float(count), mean, dispersion))
        chance, first, second = chance + mass, first + count * mass, second + count * count * mass
    if side > 0:
        chance, first, second = 1 - chance, mean - first, variance + mean * mean - second
    if chance < 1e-9:  # so far out, the nearest count has most of it
        nearest = max(limit + side, 0.0)
        return max(math.exp(_log_mass(nearest, mean, dispersion)), 1e-300), nearest, 0.0
    return chance, first / chance, second / chance - (first / chance) ** 2


@kernel
def _score(
    offsets: Array, rows: Array, noises: Array, usual_rate: float, shape: float, out: Array
) -> None:
    """By Fisher scoring."""
    for group in range(len(offsets) - 1):
        own = rows[offsets[group] : offsets[group + 1]]
        for kind in range(len(noises)):
            linear, square, zeros = noises[kind, 0], noises[kind, 1], noises[kind, 2]
            events = exposure = log_likelihood = 0.0
            rate = usual_rate
            for row in range(len(own)):
                events += own[row, 3] * own[row, 0]
                exposure += own[row, 3] * own[row, 2] * (1.0 if own[row, 0] else 1 - zeros) ** 2
            for turn in range(_SCORING_ROUNDS):
                rate = (events + shape) / (exposure + shape / usual_rate)
                events = exposure = log_likelihood = 0.0
                for row in range(len(own)):
                    count, side, mean = own[row, 0], own[row, 1], own[row, 2] * rate
                    dispersion, seen, chance = square + linear / mean, 1.0, 1.0
                    weight = own[row, 3] / (1 + dispersion * mean)
                    may_be_closed = side < 0 or (side == 0 and count == 0)
                    if side:
                        chance, count, variance = _past_limit(count, side, mean, dispersion)
                        # The information of an interval is that of a count, less what is missing.
                        seen = min(max(1 - variance / (mean * (1 + dispersion * mean)), 0.0), 1.0)
                        count = max(count - (1 - seen) * mean, 0.0)
                    elif zeros and may_be_closed:
                        chance = math.exp(_log_mass(0.0, mean, dispersion))
                    if zeros and may_be_closed:
                        weight *= (1 - zeros) * chance / (zeros + (1 - zeros) * chance)
                    events += weight * count
                    exposure += weight * seen * own[row, 2]
                    if turn + 1 < _SCORING_ROUNDS:
                        continue
                    if side or (zeros and may_be_closed):
                        log_chance = math.log(zeros * may_be_closed + (1 - zeros) * chance)
                    else:
                        log_chance = math.log1p(-zeros) + _log_mass(count, mean, dispersion)
                    log_likelihood += own[row, 3] * log_chance
            out[0, group, kind], out[1, group, kind] = events, exposure
            out[2, group, kind] = log_likelihood - events * math.log(rate) + exposure * rate


@kernel
def _add_masses(
    edges: Array,
    shares: Array,
    means: Array,
    dispersions: Array,
    zeros: Array,
    own: Array,
    out: Array,
) -> None:
    """A run of single counts goes by their ratios; a wider cell by the count in its middle."""
    for member in range(len(out)):
        bounds, masses = edges[member], out[member]
        for part in range(shares.shape[1]):
            if not shares[member, part] > _NEGLIGIBLE_SHARE:
                continue
            mean, dispersion = max(means[member, part], 1e-200), dispersions[member, part]
            last, mass, total, nearest = -2.0, 0.0, 1e-300, 0
            for cell in range(len(masses)):
                count = (bounds[cell] + bounds[cell + 1]) / 2
                width = (bounds[cell + 1] - bounds[cell]) * (cell != 1)
                if width and count == last + 1 and mass > 1e-250:
                    mass *= mean * (1 + dispersion * last) / (count * (1 + dispersion * mean))
                elif width:
                    mass = math.exp(_log_mass(count, mean, dispersion))
                last = count if width else last
                nearest = cell if width and bounds[cell] < mean else nearest
                own[cell] = mass * width
                total += own[cell]
            own[nearest] += 1e-300  # all of a part that is too narrow to show in any middle
            share = shares[member, part] * (1 - zeros[member, part])
            for cell in range(len(masses)):
                masses[cell] += share * (own[cell] / total)
            masses[0] += shares[member, part] - share
