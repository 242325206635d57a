"""The classical family of counts over an exposure: a gamma rate, and noise around it.

It is the one family that knows how a count changes with its exposure. So it also supplies the
reference by which rows are moved to a standard exposure, where all other families can weigh them.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, logsumexp

from sparseprior.core.types import Array
from sparseprior.data.matrix import Records
from sparseprior.data.tally import Tally
from sparseprior.models.atoms import normalise, pick
from sparseprior.models.families.counts import Counts, Likelihoods
from sparseprior.models.families.family import Family

# A moved row keeps its rank but not its information, which differs by as much as its exposure. So
# only groups whose exposures are typically within this factor of the standard take other families.
_NEAR = 1.6
_MOST_SHAPE = 10.0  # of the prior that finds a mode; a firmer one would hide an outlier's
_VAGUE = 30.0  # times the table's rate, which leaves a prior next to no exposure of its own


@dataclass(frozen=True, eq=False)
class RatePrior:
    """A group's rate is drawn from a mixture of gamma laws, and its noise from a list."""

    means: Array  # (gammas,)
    shapes: Array
    weights: Array
    noises: Array  # (kinds, 3), as in `Likelihoods.of`
    noise_weights: Array
    exposures: Array  # of some of the table's rows
    standard: float  # the exposure at which the other families were learned

    def __post_init__(self) -> None:
        gammas = self.means.shape == self.shapes.shape == self.weights.shape != (0,)
        if not (gammas and self.noises.shape == (*self.noise_weights.shape, 3) != (0, 3)):
            raise ValueError("The parts of a prior of rates do not fit together.")
        positive = min(*self.means, *self.shapes, self.exposures.min(), self.standard) > 0
        if not (positive and self.noises.min() >= 0 and self.noises[:, 2].max() < 1):
            raise ValueError("The parts of a prior of rates are out of range.")

    def likelihoods(self, tally: Tally) -> Likelihoods:
        centre = self.weights @ (logs := np.log(self.means))
        shape = 1 / (self.weights @ (1 / self.shapes + (logs - centre) ** 2))
        return Likelihoods.of(tally, self.noises, np.exp(centre), min(shape, _MOST_SHAPE))

    def log_evidence(self, likelihoods: Likelihoods) -> Array:
        """(groups, kinds of noise, gammas). The gamma law is conjugate to each likelihood."""
        events, exposures, log_factors = (part[..., None] for part in likelihoods)
        shapes, inverse_scales = self.shapes, self.shapes / self.means
        logs = gammaln(shapes + events) - gammaln(shapes) + log_factors
        logs -= shapes * np.log1p(exposures / inverse_scales)
        return np.asarray(logs - events * np.log(inverse_scales + exposures))

    def vague(self) -> RatePrior:
        """With Jeffreys' half an event, so that other groups tell next to nothing of a rate."""
        mean = np.array([self.weights @ self.means])
        return replace(self, means=_VAGUE * mean, shapes=np.full(1, 0.5), weights=np.ones(1))

    def standard_exposures(self, tally: Tally) -> Array:
        """The table's, for each group whose own are near it; and otherwise their mean."""
        exposures, rows = Records.of(tally).exposure, tally.rows.clip(min=1e-300)
        squares = tally.sums(tally.counts * np.log(exposures / self.standard) ** 2)
        own = tally.sums(tally.counts * exposures) / rows
        return np.where(squares > rows * np.log(_NEAR) ** 2, own, self.standard)

    def sample(self, exposures: Array, rng: np.random.Generator) -> Array:
        """Counts of new groups, at (rows, groups) exposures."""
        gamma, kind = (
            rng.choice(len(weights), exposures.shape[1], p=weights / weights.sum())
            for weights in (self.weights, self.noise_weights)
        )
        rates = rng.gamma(self.shapes[gamma], (self.means / self.shapes)[gamma])
        return Reference(rates, 0 * rates, *self.noises[kind].T).at(exposures).sample(rng)


class Reference(NamedTuple):
    """Negative binomial laws for any exposure. The arrays broadcast."""

    rate: Array
    variation: Array  # the variance of the rate, over its square
    linear: Array
    square: Array
    zeros: Array

    def take(self, index: Array | tuple[Array | slice, None]) -> Reference:
        return Reference(*(part[index] for part in self))

    def at(self, exposures: Array, shares: Array | float = 1.0) -> Counts:
        means = (self.rate * exposures).clip(1e-200, 1e14)
        dispersions = self.variation + (1 + self.variation) * self.square + self.linear / means
        return Counts(np.asarray(shares), means, dispersions, self.zeros)


class Rates(Family):
    """The posterior of a block of groups. Its laws are at each group's `standard` exposure."""

    def __init__(self, prior: RatePrior, tally: Tally) -> None:
        likelihoods, self.standard = prior.likelihoods(tally), prior.standard_exposures(tally)
        with np.errstate(divide="ignore"):
            log_weights = np.log(np.outer(prior.noise_weights, prior.weights))
        self._logs, self._noise_weights = prior.log_evidence(likelihoods), prior.noise_weights
        log_joint = (self._logs + log_weights).reshape(len(tally), -1)
        self._shares, self.log_evidence = normalise(log_joint)
        shapes = (prior.shapes + likelihoods.events[..., None]).reshape(len(tally), -1)
        inverse_scales = prior.shapes / prior.means + likelihoods.exposures[..., None]
        noises = prior.noises.repeat(len(prior.means), axis=0).T[:, None] + 0 * shapes
        self._parts = Reference(shapes / inverse_scales.reshape(shapes.shape), 1 / shapes, *noises)
        self._mixtures = self._parts.at(self.standard[:, None], self._shares)
        self._edges = self._mixtures.edges()
        self._masses = self._mixtures.masses(self._edges)

    @property
    def edges(self) -> Array:
        return self._edges

    def masses(self) -> Array:
        return self._masses

    def atom_weights(self, draws: int) -> Array:
        return np.full((len(self.standard), draws), 1 / draws, np.float32)

    def cdfs(
        self, group: Array, atom: Array, draws: int, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        part = pick(self._shares, draws, rng)[group, atom]
        own = Reference(*(each[group, part, None] for each in self._parts))
        rates = rng.gamma(1 / own.variation, own.rate * own.variation)
        drawn = own._replace(rate=rates, variation=0 * rates).at(self.standard[group, None])
        cdfs = np.pad(drawn.masses(self._edges[group]).cumsum(axis=1), [(0, 0), (1, 0)])
        return cdfs, np.arange(len(group))

    def log_likelihoods(self) -> Array:
        """(groups, gammas)"""
        return np.asarray(logsumexp(self._logs, axis=1, b=self._noise_weights[:, None]))

    @property
    def reference(self) -> Reference:
        """One law for each group, with the posterior's mean, variance and noise."""
        parts, shares = self._parts, self._shares
        means = parts.rate * (1 - parts.zeros)
        mean = np.vecdot(shares, means)
        variation = np.vecdot(shares, (means / mean[:, None]) ** 2 * (1 + parts.variation)) - 1
        linear, square, zeros = (np.vecdot(shares, part) for part in parts[2:])
        return Reference(mean / (1 - zeros), variation.clip(min=0), linear, square, zeros)

    def levels(self, tally: Tally) -> Array:
        """(2, entries): the interval of its reference law's cdf that each row takes up."""
        rows = Records.of(tally)
        laws = self.reference.take(tally.group).at(rows.exposure)
        low, high = laws.cdf(rows.value - (rows.side <= 0)), laws.cdf(rows.value)
        high = np.where(rows.side < 0, np.maximum(low, laws.cdf(0 * low)), high)
        return np.array([np.where(rows.side < 0, 0, low), np.where(rows.side > 0, 1, high)])

    def at_standard(self, tally: Tally, levels: Array) -> Array:
        """The unrounded count at the standard exposure, for a level of each entry's group."""
        laws = self.reference.take(np.s_[:, None]).at(self.standard[:, None]).laws()
        return tally.at_entries(replace(laws, steps=0 * laws.steps).icdf, levels)

    def is_standard(self, tally: Tally) -> Array:
        """Which entries need no moving."""
        rows = Records.of(tally)
        return np.asarray(
            np.isclose(rows.exposure, self.standard[tally.group], 1e-9, 0) & (rows.side == 0)
        )
