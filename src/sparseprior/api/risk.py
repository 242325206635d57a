"""How well a rule, an estimator or a sampler does on groups simulated from a prior."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sparseprior.api.distances import as_batch
from sparseprior.core.arguments import number, whole
from sparseprior.core.errors import InputError
from sparseprior.core.types import Array, Seed
from sparseprior.data.tally import Tally
from sparseprior.distributions.batch import Batch, numbers
from sparseprior.posterior import risk
from sparseprior.posterior.prior import Prior
from sparseprior.posterior.rules import Rule, contraction_radius, dimension_of
from sparseprior.posterior.simulation import Simulation
from sparseprior.theory import sampling


class Contraction(NamedTuple):
    """Definition 9 as a curve. Each field has an entry for each n."""

    n: Array
    radius: Array
    outside: Array  # the mean posterior mass farther than `radius` from the truth
    standard_error: Array  # of `outside`
    reach: Array  # the mean radius about the truth that holds `level` of the posterior


def bayes_risk(
    prior: Prior,
    n: int,
    rule: str | Callable[[Array], Any] = "mean",
    metric: str = "tv",
    truth: Prior | None = None,
    *,
    trials: int = 1000,
    rng: Seed = None,
    **options: Any,
) -> risk.Risk:
    """The mean distance from a group's true distribution to its estimate from n rows.

    True distributions are drawn from `truth`, or else from the prior itself. `rule` is a rule of
    `Posterior.estimate`, with its options, or your own function from a group's rows to a
    distribution. Other options go to `distance`. Rows are standard ones: uncensored, with average
    features and the table's usual exposure.
    """
    simulation = _simulation(prior, truth, n, trials)
    if not callable(rule):
        return risk.of_rule(
            simulation, Rule.of(simulation.model, rule, metric=metric, **options), rng
        )
    return risk.of_estimator(simulation, lambda rows: _one(rule(rows)), metric, options, rng)


def contraction(
    prior: Prior,
    n: ArrayLike,
    radius: float | Callable[[int], float] | None = None,
    *,
    level: float = 0.9,
    metric: str = "tv",
    truth: Prior | None = None,
    trials: int = 200,
    rng: Seed = None,
) -> Contraction:
    """How tightly the posterior gathers around the truth, at each number of rows in `n`.

    `radius` is a number or a function of n; by default sqrt(k log n / n).
    """
    simulations = [_simulation(prior, truth, rows, trials) for rows in np.ravel(n).tolist()]
    if not simulations:
        raise InputError("n must hold one or more numbers of rows.")
    level, generator = number("level", level, 0, 1), np.random.default_rng(rng)
    rate = partial(contraction_radius, dimension_of(prior.model)) if radius is None else radius
    curve = []
    for simulation in simulations:
        at = rate(simulation.rows) if callable(rate) else number("radius", rate)
        outside, reach = risk.spread_about_truth(simulation, at, level, metric, generator).T
        curve.append((simulation.rows, at, *risk.Risk.of(outside), reach.mean()))
    return Contraction(*map(np.array, zip(*curve, strict=True)))


def sampler_risk(
    prior: Prior,
    n: int,
    sampler: sampling.Sampler,
    cells: ArrayLike | Callable[[Array], Array] | None = None,
    *,
    draws: int = 10_000,
    trials: int = 200,
    rng: Seed = None,
) -> sampling.SamplerRisk:
    """The mean TV, over `cells`, from the truth to `sampler(rows, draws, rng)` (Theorem 4.1).

    `cells` are cut points, each the upper end of its cell, or a function from rows to cell numbers,
    whose true masses are then simulated too. Categories need none.
    """
    cuts = cells if cells is None or callable(cells) else np.unique(numbers(cells))
    simulation = _simulation(prior, None, n, trials)
    return sampling.risk_of_sampler(simulation, sampler, cuts, whole("draws", draws, 1), rng)


def rejection_sample(
    density: Callable[[Array], Array],
    proposal: Any,
    envelope: float,
    size: int,
    *,
    rng: Seed = None,
) -> Array:
    """`size` draws from a density, which need not add up to 1 (Theorem 5.1).

    It may nowhere pass `envelope` times that of `proposal`, a distribution of ours or SciPy's.
    If it is seen to, that is an error.
    """
    envelope, size = number("envelope", envelope, strict=True), whole("size", size)
    return sampling.rejection(density, _one(proposal), envelope, size, np.random.default_rng(rng))


def _one(distribution: Any) -> Batch:
    batch = as_batch(distribution)
    if len(batch) != 1:
        raise InputError(f"One distribution is needed here, not {len(batch):,}.")
    return batch


def _simulation(prior: Prior, truth: Prior | None, n: int, trials: int) -> Simulation:
    source = prior if truth is None else truth
    for given in (prior, source):
        if not isinstance(given, Prior):
            raise InputError(f"A Prior is needed here, not a {type(given).__name__}.")
    model, true = (one.model.standardised(Tally.empty())[0] for one in (prior, source))
    return Simulation(model, true, whole("n", n, 0, 2**53), whole("trials", trials, 2))
