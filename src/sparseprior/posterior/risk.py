"""The Bayes risk of a rule or an estimator, and posterior contraction, by simulation."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from sparseprior.core.types import Array, Seed
from sparseprior.distances.between import cross, paired
from sparseprior.distances.points import is_discrete
from sparseprior.distributions.assorted import Assorted, for_all, join, member
from sparseprior.distributions.batch import Batch
from sparseprior.distributions.blend import Blend
from sparseprior.distributions.histogram import Histogram
from sparseprior.posterior.rules import Rule
from sparseprior.posterior.simulation import Simulation

# A simulated TV has no bias, so few draws do: their noise is part of the standard error.
_DRAWS_FOR_TV = 256
_POSTERIOR_DRAWS = 256
_LEVELS = ndtr(np.linspace(-6, 6, 257))
_MOST_KNOTS = 8192


class Risk(NamedTuple):
    value: float
    standard_error: float

    @classmethod
    def of(cls, losses: Array) -> Risk:
        spread = losses.std(ddof=1) if np.isfinite(losses).all() else np.inf
        return cls(float(losses.mean()), float(spread / np.sqrt(len(losses))))


def of_rule(simulation: Simulation, rule: Rule, rng: Seed) -> Risk:
    def score(laws: Batch, own: np.random.Generator) -> Array:
        estimates = rule.apply(simulation.observe(laws, own), own)
        return _losses(laws, estimates, rule.metric, rule.metric_options, own)

    return Risk.of(simulation.run(score, rng))


def of_estimator(
    simulation: Simulation,
    estimator: Callable[[Array], Batch],
    metric: str,
    options: dict[str, Any],
    rng: Seed,
) -> Risk:
    def score(laws: Batch, own: np.random.Generator) -> Array:
        groups = laws.sample(simulation.rows, own).swapaxes(0, 1)
        return _losses(laws, join([estimator(rows) for rows in groups]), metric, options, own)

    return Risk.of(simulation.run(score, rng, threaded=False))


def spread_about_truth(
    simulation: Simulation, radius: float, level: float, metric: str, rng: Seed
) -> Array:
    """(trials, 2): the posterior mass past `radius` of the truth, and the radius of `level`."""

    def score(laws: Batch, own: np.random.Generator) -> Array:
        tally, found = simulation.observe(laws, own), []
        for trial in range(len(laws)):
            group = tally.take(slice(trial, trial + 1))
            others, weights = simulation.model.candidates(group, _POSTERIOR_DRAWS, own)
            away = cross(member(laws, trial), others, metric, **_defaults(metric, own)).value[0]
            holding = np.quantile(away, level, weights=weights, method="inverted_cdf")
            found.append((weights[away > radius].sum(), holding))
        return np.array(found)

    return simulation.run(score, rng)


def _losses(
    laws: Batch, estimates: Batch, metric: str, options: dict[str, Any], rng: np.random.Generator
) -> Array:
    if isinstance(estimates, Assorted):
        pairs = ((member(laws, trial), one) for trial, one in enumerate(estimates.members))
        return np.concatenate([_losses(*pair, metric, options, rng) for pair in pairs])
    if metric in ("tv", "hellinger", "w1") and isinstance(estimates, Blend):
        laws, estimates = _on_shared_cells(laws, estimates)
    return paired(laws, estimates, metric, **_defaults(metric, rng) | options).value


def _defaults(metric: str, rng: np.random.Generator) -> dict[str, Any]:
    return {"rng": rng, "draws": _DRAWS_FOR_TV} if metric == "tv" else {"rng": rng}


def _on_shared_cells(laws: Batch, estimates: Blend) -> tuple[Batch, Batch]:
    """Continuous mixtures in one column are many times quicker to compare as fine histograms."""
    sides = laws, estimates.parts
    if laws.event_shape or isinstance(laws, Assorted) or any(map(is_discrete, sides)):
        return laws, estimates
    knots = np.unique(np.hstack([side.icdf(for_all(side, _LEVELS)) for side in sides]))
    knots = np.append(knots[: -1 : len(knots) // _MOST_KNOTS + 1], knots[-1])

    def tabulated(side: Batch) -> Histogram:
        return Histogram.on_cells(knots, np.diff(side.cdf(for_all(side, knots)).T).clip(0))

    return tabulated(laws), tabulated(estimates)
