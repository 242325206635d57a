"""How a count lies around its mean: as a Poisson one, or with extra spread or extra zeros."""

import math
from dataclasses import dataclass

import numpy as np

from sparseprior.core.compiled import kernel
from sparseprior.core.types import Array
from sparseprior.data.matrix import VALUE
from sparseprior.data.tally import Tally
from sparseprior.distributions.histogram import Histogram

_CELLS = 160
_POISSON = 1e-9  # the least that one over a negative binomial's size may be


@dataclass(frozen=True, eq=False)
class CountNoise:
    """With chance `zeros` a count is 0. Otherwise its variance is m (1 + `linear` + `square` m)."""

    linear: float = 0.0
    square: float = 0.0
    zeros: float = 0.0

    def __post_init__(self) -> None:
        if not (min(self.linear, self.square, self.zeros) >= 0 and self.zeros < 1):
            raise ValueError("The parts of a count's noise are out of range.")

    def log_likelihoods(self, tally: Tally, expected: Array, nodes: Array) -> Array:
        """(groups, nodes), where each entry's mean is `expected` times exp(node)."""
        found, rows = (
            np.zeros(nodes.shape),
            np.column_stack([tally.values[:, VALUE], expected / (1 - self.zeros), tally.counts]),
        )
        _add_logs(
            tally.offsets,
            rows,
            np.exp(nodes.clip(-200, 200)),
            self.linear,
            self.square,
            self.zeros,
            found,
        )
        return found

    def mixtures(self, shares: Array, means: Array, spreads: Array) -> Histogram:
        """Of (members, parts) gamma laws of the mean, each given by its mean and 1 / shape."""
        means = (means / (1 - self.zeros)).clip(1e-200, 1e14)
        spreads = spreads + (1 + spreads) * self.square + self.linear / means
        excess = 1 + spreads * means
        sd, used = np.sqrt(means * excess), shares > 0
        low = np.floor((means - 6.5 * sd).min(axis=1, where=used, initial=np.inf).clip(min=0))
        high = (means + 7 * sd + 16 * excess).max(axis=1, where=used, initial=0)
        # A cell for zero and one for any gap; then single counts, and ever wider cells past them.
        bend = np.where(low > 0, 0.1, np.log1p((high - low) / 8))[:, None]
        grown = (
            (high - low)[:, None] * np.expm1(bend * np.arange(_CELLS + 1) / _CELLS) / np.expm1(bend)
        )
        edges = np.maximum(low, 1)[:, None] + np.maximum(np.floor(grown), np.arange(_CELLS + 1))
        edges = (
            np.hstack(
                [
                    np.zeros((len(edges), 1)),
                    np.ones((len(edges), 1)),
                    edges[:, : 2 + (edges < high[:, None]).sum(axis=1).max()],
                ]
            )
            - 0.5
        )
        masses = np.zeros((len(edges), edges.shape[1] - 1))
        _add_masses(*map(np.ascontiguousarray, (edges, shares, means, spreads, masses)))
        masses *= (1 - self.zeros) / masses.sum(axis=1, keepdims=True)
        masses[:, 0] += self.zeros
        return Histogram.on_cells(edges, masses, 1.0, 0.0, np.tile([False, True], (len(edges), 1)))

    def sample(self, means: Array, rng: np.random.Generator) -> Array:
        means = means / (1 - self.zeros)
        spreads = np.maximum(self.square + self.linear / np.maximum(means, 1e-200), _POISSON)
        return np.asarray(
            rng.poisson(rng.gamma(1 / spreads, means * spreads).clip(max=1e15))
            * (rng.random(len(means)) >= self.zeros)
        )


@kernel
def _log_mass(count: float, mean: float, spread: float) -> float:
    """Negative binomial, without the log factorial of the count."""
    if spread * (count + mean + 1) < 1e-6:
        return (count * math.log(mean) if count else 0.0) - mean
    size = 1 / spread
    rising = (
        math.lgamma(count + size) - math.lgamma(size) + count * math.log(spread * mean)
        if count
        else 0.0
    )
    return rising - (count + size) * math.log1p(spread * mean)


@kernel
def _add_logs(
    offsets: Array,
    rows: Array,
    rates: Array,
    linear: float,
    square: float,
    zeros: float,
    out: Array,
) -> None:
    for group in range(len(out)):
        for row in rows[offsets[group] : offsets[group + 1]]:
            for node in range(out.shape[1]):
                mean = row[1] * rates[group, node] + 1e-300
                log = _log_mass(row[0], mean, square + linear / mean)
                if zeros:
                    log = (
                        log + math.log1p(-zeros)
                        if row[0]
                        else math.log(zeros + (1 - zeros) * math.exp(log))
                    )
                out[group, node] += row[2] * log


@kernel
def _add_masses(edges: Array, shares: Array, means: Array, spreads: Array, out: Array) -> None:
    """A run of single counts goes by their ratios; a wider cell by the count in its middle."""
    for member in range(len(out)):
        own, masses = edges[member], out[member]
        for part in range(shares.shape[1]):
            share, mean, spread = shares[member, part], means[member, part], spreads[member, part]
            last, mass = -2.0, 0.0
            for cell in range(len(masses) if share > 0 else 0):
                count, width = (own[cell] + own[cell + 1]) / 2, own[cell + 1] - own[cell]
                if count == last + 1 and mass > 1e-250:
                    mass *= mean * (1 + spread * last) / (count * (1 + spread * mean))
                elif width:
                    mass = math.exp(_log_mass(count, mean, spread) - math.lgamma(count + 1))
                last = count if width else last
                masses[cell] += share * mass * width * (cell != 1)
