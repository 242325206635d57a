"""Fitting the family of rates: the law of groups' rates, and that of their noise."""

from dataclasses import replace
from itertools import product

import numpy as np
from scipy.special import digamma, logsumexp, softmax

from sparseprior.core.types import Array
from sparseprior.data.matrix import Records
from sparseprior.data.tally import Tally
from sparseprior.learning.sampling import at_most, some_groups
from sparseprior.models.families.counts import Likelihoods
from sparseprior.models.families.rates import RatePrior

_EXPOSURES_KEPT = 256  # for simulating rows
_GROUPS_FOR_NOISE, _ROWS_FOR_NOISE = 300, 3_000  # enough to tell neighbours on these grids apart
_GROUPS_FOR_RATES, _ROWS_FOR_RATES = 4_000, 100_000  # give the rates' spread to a percent or two

# The kinds of noise are each dispersion with each share of zeros.
_LINEAR, _SQUARE = np.geomspace(0.3, 77, 7), np.geomspace(0.004, 8.2, 12)
_ZEROS = np.array([0, 0.03, 0.08, 0.15, 0.25, 0.35, 0.45, 0.55, 0.65, 0.75, 0.85, 0.93])
_WIDTHS = np.array([0.4, 1.2, 3.0])  # how far groups may differ in either, in steps of its grid
_FACTORS = np.geomspace(0.75, 1 / 0.75, 7)  # these span a step of either grid
_BELIEF_IN_POISSON = 0.75  # that there is no dispersion; and likewise that there are no zeros
_MOST_KINDS = 16  # that a prior keeps, since each costs a pass over the rows
# For a group that is unlike the table; they share the weight of one group in a thousand.
_ODD_KINDS = np.array(
    [[0, 0.3, 0], [0, 3, 0], [0, 0, 0.2], [0, 0, 0.5], [0, 0.3, 0.5], [0, 0.1, 0.85]]
)
_ODD_SHARE = 1e-3

_SHAPES = np.geomspace(0.1, 20_000, 36)  # of the rate's gamma law: variations from 300% to 0.7%
_EM_ROUNDS = 40  # by then a round gains far less than a further gamma law costs
_OUTLYING_GROUPS = 0.1  # in the table, whose rates may be anything
_LEAST_WEIGHT = 2e-3  # a lighter part is left to the odd kinds, or to the law of outliers


def fit_rates(tally: Tally, rng: np.random.Generator) -> RatePrior:
    """The noise and the rates take turns. Each is averaged over its plausible laws."""
    rows = Records.of(tally)
    exposures = rng.choice(rows.exposure, _EXPOSURES_KEPT, p=tally.counts / tally.counts.sum())
    of_groups = tally.sums(tally.counts * rows.exposure) / tally.rows
    standard = float(np.quantile(of_groups, 0.5, method="lower"))
    rate = (tally.counts @ rows.value + 0.5) / (tally.counts @ rows.exposure)
    one, poisson = np.ones(1), np.zeros((1, 3))
    prior = RatePrior(rate * one, one, one, poisson, one, exposures, standard)

    def some(groups: int, budget: int) -> Tally:
        chosen = some_groups(tally, groups, rng)
        return at_most(chosen, budget, np.diff(chosen.offsets), rng)

    few = some(_GROUPS_FOR_NOISE, _ROWS_FOR_NOISE)
    if few.rows.max() > 1:  # or else all that varies is put down to the groups
        kinds = _kinds_of_noise()
        likelihoods = Likelihoods.of(few, kinds, rate)
        prior = replace(prior, noises=kinds, noise_weights=np.ones(len(kinds)))
        prior = _with_noise(prior, likelihoods)
        prior = _with_rates(prior, likelihoods)
        prior = _with_noise(prior, prior.likelihoods(few))
        prior = _refined(_with_few_kinds(prior), few)
    prior = _with_odd_kinds(prior)
    return _with_rates(prior, prior.likelihoods(some(_GROUPS_FOR_RATES, _ROWS_FOR_RATES)))


def _kinds_of_noise() -> Array:
    dispersions = [(0, 0), *((one, 0) for one in _LINEAR), *((0, one) for one in _SQUARE)]
    return np.array([(*dispersion, zeros) for dispersion, zeros in product(dispersions, _ZEROS)])


def _bells(size: int) -> Array:
    """(laws, size): over a grid that starts at none. The first law is certain of none."""
    steps = np.arange(size)
    away = (steps - steps[1:, None]) / _WIDTHS[:, None, None]
    return np.vstack([np.eye(1, size), softmax(-(away**2) / 2, axis=-1).reshape(-1, size)])


def _with_noise(prior: RatePrior, likelihoods: Likelihoods) -> RatePrior:
    """The posterior mean of the law of groups' noise, among products of two `_bells`."""
    linear, square = _bells(len(_LINEAR) + 1), _bells(len(_SQUARE) + 1)[1:]
    of_linear = np.pad(linear, [(0, 0), (0, len(_SQUARE))])
    of_square = np.insert(square, [1] * len(_LINEAR), 0, axis=1)
    dispersions, zeros = np.vstack([of_linear, of_square]), _bells(len(_ZEROS))
    logs = logsumexp(prior.log_evidence(likelihoods), axis=2, b=prior.weights)
    chances = softmax(logs, axis=1).reshape(len(logs), -1, len(_ZEROS))
    scores = np.log(
        (1 - _ODD_SHARE) * (dispersions @ chances @ zeros.T) + _ODD_SHARE / logs.shape[1]
    )
    beliefs = [
        np.append(_BELIEF_IN_POISSON, np.full(len(laws) - 1, (1 - _BELIEF_IN_POISSON) / len(laws)))
        for laws in (dispersions, zeros)
    ]
    posterior = softmax(scores.sum(axis=0) + np.log(np.outer(*beliefs)), axis=None)
    return replace(prior, noise_weights=(dispersions.T @ posterior @ zeros).ravel())


def _with_few_kinds(prior: RatePrior) -> RatePrior:
    """The lighter kinds join the nearest that is kept."""
    kinds, weights = prior.noises, prior.noise_weights
    kept = np.argsort(-weights, kind="stable")[:_MOST_KINDS]
    kept = kept[weights[kept] > _LEAST_WEIGHT]
    usual_count = prior.standard * prior.weights @ prior.means
    places = np.column_stack([np.log1p(kinds[:, 0] + kinds[:, 1] * usual_count) / 4, kinds[:, 2]])
    owner = ((places[:, None] - places[kept]) ** 2).sum(axis=2).argmin(axis=1)
    owner[kept] = np.arange(len(kept))
    totals = np.bincount(owner, weights)
    merged = np.column_stack([np.bincount(owner, weights * part) / totals for part in kinds.T])
    return replace(prior, noises=merged, noise_weights=totals)


def _refined(prior: RatePrior, tally: Tally) -> RatePrior:
    """With all dispersions, and then all odds of a zero, times the likeliest factor near 1."""

    def log_evidence(tried: RatePrior) -> float:
        logs = tried.log_evidence(tried.likelihoods(tally))
        return float(
            logsumexp(logs, axis=(1, 2), b=np.outer(tried.noise_weights, tried.weights)).sum()
        )

    for is_changed in (np.array([1, 1, 0]), np.array([0, 0, 1])):
        scaled = prior.noises * _FACTORS[:, None, None] ** is_changed
        scaled[..., 2] /= 1 - prior.noises[:, 2] + scaled[..., 2]
        prior = max((replace(prior, noises=noises) for noises in scaled), key=log_evidence)
    return prior


def _with_odd_kinds(prior: RatePrior) -> RatePrior:
    odd = np.full(len(_ODD_KINDS), _ODD_SHARE / len(_ODD_KINDS))
    weights = np.append((1 - _ODD_SHARE) * prior.noise_weights, odd)
    return replace(prior, noises=np.vstack([prior.noises, _ODD_KINDS]), noise_weights=weights)


def _with_rates(prior: RatePrior, likelihoods: Likelihoods) -> RatePrior:
    """Single gamma laws and mixtures of them, averaged by their evidence."""
    by_kind = logsumexp(prior.log_evidence(likelihoods), axis=2, b=prior.weights)
    shares = softmax(by_kind + np.log(prior.noise_weights + 1e-300), axis=1)
    events, exposures = (np.vecdot(shares, part) for part in likelihoods[:2])
    groups = Likelihoods(events[:, None], exposures[:, None], np.zeros((len(events), 1)))
    single, score = _single_gammas(prior, groups)
    laws, scores = [single], [score]
    for count in (2, 3, 5)[: len(events) // 30]:
        mixture, score = _gamma_mixture(single, groups, count)
        laws.append(mixture)
        scores.append(score - 1.5 * (count - 1) * np.log(len(events)))  # Schwarz's criterion
    weights = np.concatenate(
        [share * law.weights for share, law in zip(softmax(scores), laws, strict=True)]
    )
    means, shapes = (
        np.concatenate([getattr(law, name) for law in laws]) for name in ("means", "shapes")
    )
    kept, odd = weights > _LEAST_WEIGHT, _OUTLYING_GROUPS / (len(events) + 10)
    # The last law is nearly flat in the log of the rate, so it lets an outlier keep its own.
    return replace(
        prior,
        means=np.append(means[kept], 3 * weights @ means),
        shapes=np.append(shapes[kept], 0.3),
        weights=np.append((1 - odd) * weights[kept] / weights[kept].sum(), odd),
    )


def _single_gammas(prior: RatePrior, groups: Likelihoods) -> tuple[RatePrior, float]:
    """The posterior over one gamma law's shape, with its mean integrated out (Laplace).

    With it comes the largest log likelihood. The prior's density falls to 0 with the rates'
    variation, since a few groups can seem alike by chance.
    """
    events, exposures = groups.events, groups.exposures
    means = np.full(len(_SHAPES), (events.sum() + 0.5) / exposures.sum())
    for _ in range(8):
        weights = 1 / (1 + exposures * means / _SHAPES)
        total = (weights * events).sum(axis=0) + 0.5 / (1 + events.sum())  # never quite none
        means = total / (weights * exposures).sum(axis=0)
    # A group will meet this prior again, so on average its own share of the evidence is left out.
    others = 1 - 1 / len(events)
    information = others * (weights * exposures * means).sum(axis=0)  # on the log of the mean
    laws = replace(prior, means=means, shapes=_SHAPES, weights=np.ones(len(_SHAPES)))
    scores, variation = laws.log_evidence(groups).sum(axis=(0, 1)), _SHAPES**-0.5
    log_prior = np.log(variation**2 / (1 + variation**2) ** 1.5)  # on this grid, even in the log
    posterior = softmax(others * scores + log_prior - np.log(information) / 2)
    shapes = 1 / ((1 + 1 / _SHAPES) * (1 + 1 / information) - 1)
    return replace(laws, shapes=shapes, weights=posterior), float(scores.max())


def _gamma_mixture(single: RatePrior, groups: Likelihoods, count: int) -> tuple[RatePrior, float]:
    """By EM, from equal slices of the groups by their shrunk rates; with its log likelihood."""
    best = single.weights.argmax()
    events, exposures, _ = groups
    shrunk = (single.shapes[best] + events) / (single.shapes[best] / single.means[best] + exposures)
    means = np.quantile(shrunk, (np.arange(count) + 0.5) / count)
    shapes, weights = np.full(count, single.shapes[best] * count), np.full(count, 1 / count)
    law = replace(single, means=means, shapes=shapes, weights=weights)
    for _ in range(_EM_ROUNDS):
        shares = softmax(law.log_evidence(groups)[:, 0] + np.log(law.weights), axis=1) + 1e-12
        shapes, inverse_scales = law.shapes + events, law.shapes / law.means + exposures
        means = np.average(shapes / inverse_scales, axis=0, weights=shares)
        logs = np.average(digamma(shapes) - np.log(inverse_scales), axis=0, weights=shares)
        gap = (np.log(means) - logs).clip(min=1e-5)
        shapes = (1 + np.sqrt(1 + 4 * gap / 3)) / (4 * gap)  # Thom's estimate
        law = replace(law, means=means, shapes=shapes, weights=shares.mean(axis=0))
    return law, float(logsumexp(law.log_evidence(groups)[:, 0], axis=1, b=law.weights).sum())
