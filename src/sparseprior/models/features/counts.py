"""The prior of counts over an exposure t: a row's mean is t exp(m(x) + u)."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sparseprior.core.types import Array, Kind
from sparseprior.data.matrix import DETAIL, FIRST, VALUE
from sparseprior.data.tally import Tally
from sparseprior.distributions.histogram import Histogram
from sparseprior.models.features.count_noise import CountNoise
from sparseprior.models.features.groups import Groups
from sparseprior.models.features.model import RegressionModel
from sparseprior.models.features.shape import Shape

_NODES, _PASSES = 48, 3
_FAINT = 14.0  # nats below a posterior's top
_CUTS = np.array([0, 0.01, 0.08, 0.3, 0.7, 0.92, 0.99, 1])  # of a posterior, into a few gammas
_UNPOOLED = 4.0


class Rates(NamedTuple):
    """The posterior of each group's u, on even nodes of its own."""

    nodes: Array  # (groups, nodes)
    weights: Array
    log_likelihoods: Array
    prior_variance: Array

    @property
    def centre(self) -> Array:
        return np.asarray(np.vecdot(self.weights, self.nodes))

    @property
    def shrinkage(self) -> Array:
        doubt = np.vecdot(self.weights, (self.nodes - self.centre[:, None]) ** 2)
        return np.asarray((1 - doubt / self.prior_variance).clip(0, 1))

    def histogram(self) -> Histogram:
        half = np.diff(self.nodes[:, :2]) / 2
        return Histogram.on_cells(
            np.hstack([self.nodes - half, self.nodes[:, -1:] + half]), self.weights
        )

    def draw(self, size: int, added: Array, rng: np.random.Generator) -> Array:
        """(size, groups), with this variance added and the mean of exp(u) kept."""
        shape = size, len(self.nodes)
        strata = rng.permuted(np.indices(shape)[0], axis=0)
        levels = self.histogram().icdf((strata + rng.random(shape)) / size)
        return np.asarray(levels + np.sqrt(added) * rng.normal(size=shape) - added / 2)

    def gammas(self) -> Array:
        """(3, groups, parts): the share of each, its mean of exp(u), and one over its shape."""
        above = self.weights.cumsum(axis=1)[:, None]
        parts = np.diff(
            above.clip(_CUTS[:-1, None], _CUTS[1:, None]),
            prepend=0 * above[..., :1] + _CUTS[:-1, None],
        )
        rates, shares = np.exp(self.nodes)[:, None], parts.sum(axis=2)
        means = np.vecdot(parts, rates) / shares
        return np.array(
            [shares, means, np.vecdot(parts, (rates / means[..., None] - 1) ** 2) / shares]
        )


@dataclass(frozen=True, eq=False)
class RatePrior:
    """u is `centre` plus `spread` times a draw from `effects`."""

    noise: CountNoise
    effects: Shape
    centre: float
    spread: float

    def __post_init__(self) -> None:
        if not self.spread > 0:
            raise ValueError("Groups must have a positive spread.")

    def given(self, tally: Tally, locations: Array, unexplained: Array) -> Rates:
        """Each pass lays the nodes over where the last found the posterior."""
        events, expected = tally.values[:, VALUE], tally.values[:, DETAIL] * np.exp(locations)
        variance = np.maximum(
            (usual := (self.spread * self.effects.spread) ** 2) + unexplained, usual / 20
        )
        unit = (np.sqrt(variance) / self.effects.spread)[:, None]
        seen, due = (tally.sums(tally.counts * one) for one in (events, expected))
        own = np.log((seen + 0.5) / np.where(due > 0, due, 1))
        low, high = (self.centre + unit * self.effects.icdf(np.array([1e-4, 1 - 1e-4]))).T
        low = np.where(due > 0, np.minimum(low, own - 1 - 5 / (1 + seen)), low)
        high = np.where(seen > 0, np.maximum(high, own + 2), high)
        for _ in range(_PASSES):
            width = (high - low)[:, None] / _NODES
            edges = low[:, None] + width * np.arange(_NODES + 1)
            nodes = edges[:, 1:] - width / 2
            logs = self.noise.log_likelihoods(tally, expected, nodes)
            joint = logs + np.log(np.diff(self.effects.cdf((edges - self.centre) / unit)) + 1e-16)
            joint -= joint.max(axis=1, keepdims=True)
            held = joint > -_FAINT
            low = np.maximum(low, nodes.min(axis=1, where=held, initial=np.inf) - width[:, 0])
            high = np.minimum(high, nodes.max(axis=1, where=held, initial=-np.inf) + width[:, 0])
        weights = np.exp(joint)
        return Rates(nodes, weights / weights.sum(axis=1, keepdims=True), logs, variance)


@dataclass(frozen=True, eq=False, kw_only=True)
class CountModel(RegressionModel):
    """Its estimates are of one unit of exposure."""

    rates: RatePrior
    exposures: Array  # of some of the table's rows

    @property
    def kind(self) -> Kind:
        return "count"

    @property
    def known_dimension(self) -> float:
        return 1.0

    def describe(self) -> str:
        return "count over an exposure"

    def admit(self, tally: Tally) -> Tally:
        return self.checked(tally)

    def mean(self, tally: Tally) -> Histogram:
        groups, rates = self._condition(tally)
        mix, doubt = groups.mixes(rates.shrinkage, _by_exposure(groups.tally))
        (shares, means, spreads), blurs = (
            rates.gammas()[..., None],
            (mix.blurs + doubt[:, None])[:, None],
        )
        parts = (
            shares * mix.shares[:, None],
            means * np.exp(mix.locations + mix.blurs / 2)[:, None],
            (1 + spreads) * np.exp(blurs) - 1,
        )
        return self.rates.noise.mixtures(*(part.reshape(len(tally), -1) for part in parts))

    def draw(self, tally: Tally, size: int, rng: np.random.Generator) -> Histogram:
        groups, rates = self._condition(tally)
        mix, doubt = groups.mixes(rates.shrinkage, _by_exposure(groups.tally))
        levels = rates.draw(size, doubt, rng)
        means = np.exp(levels.T[..., None] + (mix.locations + mix.blurs / 2)[:, None])
        parts = (
            groups.drawn_shares(mix, size, rng).swapaxes(1, 2),
            means,
            np.expm1(mix.blurs)[:, None] + 0 * means,
        )
        return self.rates.noise.mixtures(*(part.reshape(len(tally) * size, -1) for part in parts))

    def surprise(self, tally: Tally) -> Array:
        """The divergence of each posterior from the prior, which grows with a group's own pull."""
        rates = self._condition(tally)[1]
        return np.asarray(
            (rates.centre - self.rates.centre) ** 2
            / (2 * rates.prior_variance * np.maximum(rates.shrinkage, 0.01))
        )

    def unpooled(self) -> CountModel:
        return replace(self, rates=replace(self.rates, effects=Shape.normal(), spread=_UNPOOLED))

    def predictor(
        self, tally: Tally, members: Array, x: Array, exposures: Array | float = 1.0
    ) -> CountLaws:
        located = np.empty((3, len(members)))

        def condition(some: Tally, rows: Array, group: Array) -> Array:
            groups, rates = self._condition(some)
            located[:, rows] = groups.of_rows(group, x[rows], rates.shrinkage)
            return rates.gammas()

        gammas = np.concatenate(self._by_blocks(condition, tally, members), axis=1)
        return CountLaws(
            self.rates.noise, gammas, members, exposures * np.exp(located[0]), located[2]
        )

    def log_chances(self, shown: Tally, hidden: Tally) -> Array:
        rows = hidden.values
        laws = self.predictor(shown, hidden.group, rows[:, FIRST:], rows[:, DETAIL])(slice(None))
        return np.asarray(laws.logpdf(rows[None, :, VALUE])[0])

    def replicates(
        self,
        tally: Tally,
        members: Array,
        x: Array,
        exposures: Array,
        size: int,
        rng: np.random.Generator,
    ) -> Array:
        groups, rates = self._condition(tally)
        locations, _, doubts = groups.of_rows(members, x, rates.shrinkage)
        levels = rates.draw(size, np.bincount(members, doubts) / np.bincount(members), rng)
        means = exposures * np.exp(locations + levels[:, members])
        return self.rates.noise.sample(means.ravel(), rng).reshape(means.shape)

    def exposures_and_sides(self, details: Array) -> tuple[Array, Array]:
        return details, np.zeros(len(details))

    def slopes(self, x: Array) -> Array:
        return self.predictor(Tally.empty(), np.zeros(len(x), np.int64), x)(slice(None)).mean()

    def new_groups(self, count: int, rows: int, rng: np.random.Generator) -> Tally:
        (group, made, located), prior = self._new_rows(count, rows, rng), self.rates
        levels = prior.centre + prior.spread * prior.effects.icdf(rng.random(count))
        made[:, DETAIL] = rng.choice(self.exposures, len(made))
        made[:, VALUE] = prior.noise.sample(
            made[:, DETAIL] * np.exp((located.location + levels[group]).clip(max=30)), rng
        )
        return Tally.of(group, made, None, count)

    def _condition(self, tally: Tally) -> tuple[Groups, Rates]:
        groups = Groups(self, tally)
        return groups, self.rates.given(groups.tally, groups.own.location, groups.unexplained)


def _by_exposure(tally: Tally) -> Array:
    """Counts that add up as the rows do, but follow their exposures."""
    exposed = tally.counts * tally.values[:, DETAIL]
    return np.asarray(exposed * (tally.rows / np.maximum(tally.sums(exposed), 1e-300))[tally.group])


@dataclass(frozen=True, eq=False)
class CountLaws:
    """Of new rows."""

    noise: CountNoise
    gammas: Array  # (3, groups, parts)
    members: Array  # (rows,): each row's group
    expected: Array  # each row's mean, at u = 0
    doubts: Array  # the variance of its log

    def __call__(self, block: slice, /) -> Histogram:
        shares, means, spreads = self.gammas[:, self.members[block]]
        spreads = (1 + spreads) * np.exp(self.doubts[block, None]) - 1
        return self.noise.mixtures(shares, means * self.expected[block, None], spreads)
