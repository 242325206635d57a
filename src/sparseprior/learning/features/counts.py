"""Learning the prior of counts over an exposure."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import gammainc, logsumexp, ndtr, polygamma, psi, softmax

from sparseprior.core.arguments import as_integer
from sparseprior.core.types import Array
from sparseprior.data.features import Feature
from sparseprior.data.matrix import DETAIL, FIRST, VALUE
from sparseprior.data.tally import Tally
from sparseprior.learning.features.additive import AdditiveFit
from sparseprior.learning.features.latent import LocationFit, Sites
from sparseprior.learning.features.population import SAMPLE, population_of, sample_of
from sparseprior.learning.features.regression import first_additive, fit_regression
from sparseprior.models.features.count_noise import CountNoise
from sparseprior.models.features.counts import CountModel, RatePrior, Rates
from sparseprior.models.features.shape import EDGES, Shape

_MOST_GROUPS, _MOST_ROWS = 4_000, 2_500  # for the groups' law, and for the rows' noise
_SHAPES, _SHIFTS = np.geomspace(0.15, 3_000, 22), np.linspace(-2.4, 2.4, 33)
_EM_ROUNDS = 60
_COST_OF_NOISE = 2.0  # nats that each departure from the Poisson must earn
_TAILS, _PARETO = 0.3, 3.0  # groups, in heavy tails; the index of the upper one


class PoissonFit(LocationFit):
    """By Newton's method on the quasi-likelihood."""

    def __init__(self, tally: Tally, location: AdditiveFit) -> None:
        super().__init__(tally.counts, location)
        self.exposures, self.square = tally.values[:, DETAIL], 0.0
        # Half an event in the whole table (Jeffreys) keeps a rate that was never seen finite.
        self.events = tally.values[:, VALUE] + self.exposures / (2 * tally.counts @ self.exposures)

    def sites(self) -> Sites:
        level = self.location.fitted + self.location.intercepts[self.location.group]
        means = self.exposures * np.exp((level + self.offset).clip(-200, 200))
        # Far below a count, the true curvature would overshoot.
        curvature = means + np.maximum(self.events - means, 0) * self.events / (2 * self.events + 8)
        precision = curvature / (1 + self.square * curvature)
        return Sites(level + (self.events - means) / curvature, self.counts * precision)

    def settle(self) -> None:
        for _ in range(4):
            self.location.step(*self.sites(), 2)
            level = self.locations + self.location.intercepts[self.location.group]
            means = self.exposures * np.exp(level.clip(-200, 200))
            free = 1 / (1 + self.location.cavity.variance * means / (1 + self.square * means))
            weights = self.counts * free / (1 + means * (0.2 + self.square)) ** 2
            excess = weights @ ((self.events - means) ** 2 - free * means)
            self.square = float(np.clip(excess / (weights @ (free * means**2)), 0, 20))


def learn_counts(tally: Tally, features: Sequence[Feature], rng: np.random.Generator) -> CountModel:
    events, exposed = tally.counts @ tally.values[:, [VALUE, DETAIL]]
    fit = PoissonFit(tally, first_additive(tally, features, np.log((events + 0.5) / exposed)))
    fit.settle()
    regression = fit_regression(tally, features, fit, as_integer(rng))
    spread = float(np.clip(fit.location.doubtful_spread(), 0.05, 3))
    prior = RatePrior(CountNoise(square=fit.square), Shape.normal(), 0.0, spread)
    # Each entry's location goes into its exposure, so that groups can be picked by the tally alone.
    rows = tally.values[:, :FIRST].copy()
    rows[:, DETAIL] *= np.exp(fit.locations)
    some = replace(tally, values=rows).take(rng.permutation(len(tally))[:_MOST_GROUPS])
    few = some.take(slice(0, max(int(some.offsets.searchsorted(_MOST_ROWS)), 30))).split(
        _MOST_ROWS // 30, rng
    )[0]
    if few.rows.max() < 2:  # then all that varies belongs to the groups
        prior = replace(prior, noise=CountNoise())
    else:
        prior = replace(prior, noise=_noise(replace(prior, effects=_effects(prior, few)), few))
    return CountModel(
        regression=regression,
        population=population_of(
            tally, regression, fit, tally.counts * tally.values[:, DETAIL], rng
        ),
        most_rows=float(tally.rows.max()),
        rates=replace(prior, effects=_effects(prior, some)),
        exposures=tally.values[sample_of(tally.counts, SAMPLE, rng), DETAIL],
    )


def _given(prior: RatePrior, tally: Tally) -> Rates:
    return prior.given(tally, np.zeros(len(tally.counts)), np.zeros(len(tally)))


def _noise(prior: RatePrior, tally: Tally) -> CountNoise:
    """The likeliest, with only those departures from the Poisson that earn their cost."""
    from scipy.optimize import minimize

    wide = _given(replace(prior, noise=CountNoise(square=1.5 * prior.noise.square)), tally)
    nodes, expected = wide.nodes[:, ::2], tally.values[:, DETAIL]
    log_prior = np.log(wide.weights[:, ::2] + 1e-300) - wide.log_likelihoods[:, ::2]

    def cost(parts: Array) -> float:
        logs = CountNoise(*parts).log_likelihoods(tally, expected, nodes)
        return float(-logsumexp(log_prior + logs, axis=1).sum())

    least, most = np.array([-7.0, -9, -7]), np.array([9.0, 4, -0.05])
    start = np.log([0.1, 0.02 + prior.noise.square / 2, 0.05])
    options = {"maxfun": 80, "ftol": 0.2, "eps": 1e-5}
    zero = cost(np.exp(start))
    found = minimize(
        lambda logs: (cost(np.exp(logs)) - zero) / len(expected) ** 0.5,
        start,
        bounds=np.column_stack([least, most]),
        options=options | {"ftol": 1e-4},
    )
    parts = np.exp(found.x)
    for index in np.argsort([cost(parts * (np.arange(3) != at)) for at in range(3)]):
        without = parts * (np.arange(3) != index)
        parts = without if cost(without) < cost(parts) + _COST_OF_NOISE else parts
    return CountNoise(*parts.tolist())


def _effects(prior: RatePrior, tally: Tally) -> Shape:
    """Gamma and lognormal laws of the rate, and mixtures, averaged by their evidence."""
    places = prior.centre + prior.spread * EDGES
    rates = _given(replace(prior, effects=Shape.normal(), spread=3 * prior.spread), tally)
    cells = _likelihoods(rates, places)
    candidates = _simple_laws(places, prior.spread)
    logs = np.log(cells @ candidates.T + 1e-300).sum(axis=0)
    laws, evidence = [softmax(logs, axis=-1) @ candidates], [logs.max()]
    for count in (2, 3):
        laws.append(_normal_mixture(cells, laws[0], count))
        evidence.append(
            np.log(cells @ laws[-1] + 1e-300).sum() - 1.5 * (count - 1) * np.log(len(cells))
        )
    masses = softmax(np.array(evidence), axis=-1) @ laws
    masses += np.diff(np.arctan(EDGES)) / np.pi * _TAILS / len(cells)
    outer = 0.5 / (len(cells) + 1)
    # Past the groups seen, a rate's tail is no heavier than Pareto's, so it has a variance.
    low, high = np.interp([outer, 1 - outer], masses.cumsum() / masses.sum(), places[1:])
    beyond = np.maximum(low - places[1:], 0) + _PARETO * np.maximum(places[:-1] - high, 0)
    masses *= np.exp(-beyond.clip(max=30))
    return Shape(masses / masses.sum())


def _likelihoods(rates: Rates, places: Array) -> Array:
    """(groups, cells): each group's mean likelihood over each cell, level past its nodes."""
    likelihoods = np.exp(rates.log_likelihoods - rates.log_likelihoods.max(axis=1, keepdims=True))
    own = rates._replace(weights=likelihoods).histogram()
    ends = own.knots.reshape(len(own), -1)[:, [0, -1]].T[..., None]
    area = likelihoods.sum(axis=1, keepdims=True) * np.diff(rates.nodes[:, :2])
    running = own.cdf(np.broadcast_to(places[:, None], (len(places), len(own)))).T * area
    running += likelihoods[:, :1] * np.minimum(places - ends[0], 0) + likelihoods[
        :, -1:
    ] * np.maximum(places - ends[1], 0)
    return np.asarray((np.diff(running) / np.diff(places)).clip(min=1e-12))


def _simple_laws(places: Array, spread: float) -> Array:
    """(laws, cells), on a grid of means and spreads."""
    shapes = _SHAPES[:, None, None]
    sds = np.sqrt(polygamma(1, shapes))
    away = places - _SHIFTS[:, None] * np.clip(sds, spread / 4, 2 * spread)
    cdfs = [ndtr(away / sds), gammainc(shapes, np.exp((away + psi(shapes)).clip(-700, 50)))]
    cdfs[0][..., 0] = cdfs[1][..., 0] = 0
    return np.asarray(np.diff(cdfs).reshape(-1, len(places) - 1))


def _normal_mixture(cells: Array, start: Array, count: int) -> Array:
    """By EM, from equal slices of the law to `start` with."""
    middles = (EDGES[1:] + EDGES[:-1]) / 2
    parts = (
        start * (np.floor((start.cumsum() - start / 2) * count) == np.arange(count)[:, None])
        + 1e-12 * start
    )
    for _ in range(_EM_ROUNDS):
        shares = parts.sum(axis=1, keepdims=True)
        means = parts @ middles[:, None] / shares
        sds = np.sqrt(np.vecdot(parts, (middles - means) ** 2)[:, None] / shares + 0.003)
        laws = np.diff(ndtr((EDGES - means) / sds)) * shares / shares.sum() + 1e-15
        parts = laws * (1 / (cells @ laws.sum(axis=0)) @ cells)
    return np.asarray(laws.sum(axis=0))
