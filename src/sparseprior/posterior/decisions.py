"""Comparisons, ranks and flags, from a statistic of each group's draws."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sparseprior.core.arguments import number
from sparseprior.core.errors import InputError
from sparseprior.core.threads import blocks, in_parallel
from sparseprior.core.types import Array
from sparseprior.data import frames
from sparseprior.posterior.intervals import Uncertainty, central
from sparseprior.posterior.sampler import Sampler
from sparseprior.posterior.statistics import Statistic

_RANKED_AT_ONCE = 8  # draws
_DRAWS_PER_MISS, _LEAST_FDR = 5, 0.001


class Comparison(NamedTuple):
    """Of a statistic in two groups: the first's less the second's."""

    difference: float
    low: float
    high: float
    chance: float  # that the first's is greater

    def __repr__(self) -> str:
        return (
            f"<Comparison: difference {self.difference:.4g} (from {self.low:.4g} to "
            f"{self.high:.4g}); the first is greater with chance {self.chance:.3f}>"
        )


def compare(pair: Sampler, statistic: Statistic, level: float) -> Comparison:
    estimates, draws = _sampled(pair, statistic)
    difference = np.subtract(*estimates)
    low, high = central(np.subtract(*draws), level, difference)
    beaten = np.sort(draws[1]).searchsorted(draws[0]).mean() / draws.shape[1]
    return Comparison(*map(float, (difference, low, high, beaten)))


def rank(
    sampler: Sampler, statistic: Statistic, top: int, level: float, *, lowest: bool
) -> dict[str, Array]:
    """In the order of the statistic's posterior means."""
    estimates, draws = _sampled(sampler, statistic)
    ranks = ranks_in_draws(-draws if lowest else draws, sampler.seed, np.ones(len(draws)))
    expected = estimates if statistic.is_linear else draws.mean(axis=1)
    place = np.lexsort([ranks.mean(axis=1), expected if lowest else -expected]).argsort() + 1
    low, high = central(ranks, level, place)
    return {
        statistic.name: statistic.as_values(estimates),
        "rank": place,
        "rank_low": low,
        "rank_high": high,
        "p_top": (ranks <= top).mean(axis=1),
    }


def ranks_in_draws(draws: Array, seed: int, weights: Array) -> Array:
    """From the largest down, with ties broken at random. A group may stand for several."""
    ranks = np.empty(draws.shape, np.int32)

    def fill(part: slice) -> None:
        rng = np.random.default_rng([seed, part.start, 1])
        for draw in range(part.start, part.stop):
            shuffled = rng.permutation(len(draws))
            order = shuffled[draws[shuffled, draw].argsort()[::-1]]
            ranks[order, draw] = weights[order].cumsum() - (weights[order] - 1) / 2

    in_parallel(fill, blocks(draws.shape[1], _RANKED_AT_ONCE))
    return ranks


def flag(
    sampler: Sampler, statistic: Statistic, above: Any, below: Any, fdr: float
) -> dict[str, Array]:
    if (above is None) == (below is None):
        raise InputError("Give one limit: above= or below=.")
    limit = statistic.as_numbers(frames.as_array(below if above is None else above))
    if limit.shape not in ((), (len(sampler.tally),)) or np.isnan(limit).any():
        raise InputError("The limit must be one value, or one for each group.")
    limits = np.broadcast_to(limit, len(sampler.tally))[:, None]
    size = max(sampler.size, int(_DRAWS_PER_MISS / number("fdr", fdr, _LEAST_FDR, 1)))
    passes = np.less if above is None else np.greater
    estimates, chances = _sampled(
        replace(sampler, size=size),
        statistic,
        lambda draws, block: passes(draws, limits[block]).mean(axis=1),
    )
    flagged = _flagged(chances, size, fdr)
    return {statistic.name: statistic.as_values(estimates), "chance": chances, "flagged": flagged}


def _sampled(
    sampler: Sampler,
    statistic: Statistic,
    kept: Callable[[Array, slice], Array] = lambda draws, _: draws,
) -> tuple[Array, Array]:
    """The statistic of each estimate; and of (groups, draws) laws, or what is `kept` of that."""

    def work(own: Uncertainty, block: slice) -> tuple[Array, Array]:
        return statistic(own.estimate), kept(statistic(own.draws).reshape(-1, own.size), block)

    estimates, draws = map(np.concatenate, zip(*sampler.map(work), strict=True))
    return estimates, draws


def _flagged(chances: Array, draws: int, fdr: float) -> Array:
    """The most groups among which the expected share of false flags is at most `fdr`.

    None is flagged that is likelier to be sound, and equal chances are treated alike.
    """
    distinct, counts = (part[::-1] for part in np.unique(chances, return_counts=True))
    false = ((1 - distinct) * draws + 0.5) / (draws + 1)  # no number of draws proves a certainty
    held = (np.cumsum(false * counts) <= fdr * counts.cumsum()) & (distinct > 0.5)
    return np.asarray(chances >= distinct[held].min(initial=np.inf))
