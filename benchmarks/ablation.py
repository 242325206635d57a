"""What each part of the one-column model buys: the error without it, over the error with it.

python benchmarks/ablation.py
"""

from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np
from accuracy import table

import sparseprior as sp
from sparseprior.learning.column import learner, numeric
from sparseprior.models.atoms import Atoms

GROUPS, POPULATION = 150, 4_000
SHAPE = POPULATION, GROUPS
DECILES = np.arange(1, 10)[:, None] / 10
MEASURES = "mean", "0.9 quantile", "tail", "TV", "interval"


def flights(rng):
    delays = sp.example_table().group_by("flight").agg("delay").sort("flight")["delay"].to_list()
    large = [one for one in delays if len(one) >= 300]
    return np.transpose([rng.choice(one, POPULATION) for one in large[:GROUPS]]).astype(float)


def spikes(rng):
    prices = rng.choice(rng.lognormal(3, 1, 12), GROUPS)
    return np.where(rng.random(SHAPE) < 0.4, prices, rng.lognormal(3, 1, SHAPE))


def two_modes(rng):
    far = rng.random(SHAPE) < rng.beta(2, 3, GROUPS)
    return rng.normal(far * rng.uniform(3, 7, GROUPS))


def unequal_tails(rng):
    scales = rng.lognormal(0, 1.5, GROUPS)
    return scales * (1 + rng.exponential(0.1, SHAPE) * np.where(rng.random(SHAPE) < 0.02, 8, 1))


# Each gives (rows, groups) populations, which are the truth.
WORLDS = {
    "flights": flights,
    "spending": lambda rng: rng.lognormal(rng.normal(3, 0.6, GROUPS), 1.1, SHAPE),
    "rain": lambda rng: rng.gamma(0.7, 6, SHAPE) * (rng.random(SHAPE) < rng.beta(3, 5, GROUPS)),
    "visits": lambda rng: rng.negative_binomial(2, rng.beta(5, 8, GROUPS), SHAPE) * 1.0,
    "sensors": lambda rng: rng.normal(0, 300, GROUPS) + rng.standard_t(4, SHAPE),
    "prices": spikes,
    "two modes": two_modes,
    "latencies": unequal_tails,
    "claims": lambda rng: (
        rng.lognormal(0, 2, GROUPS) * rng.weibull(rng.uniform(0.6, 4, GROUPS), SHAPE)
    ),
}
SIZES = {
    "10 rows": lambda _: np.full(GROUPS, 10),
    "2,000 rows": lambda _: np.full(GROUPS, 2_000),
    "mixed sizes": lambda rng: np.ceil(rng.lognormal(3, 1.6, GROUPS)).astype(int),
}


def without_family(name):
    whole = learner._makers

    def makers(*arguments):
        tilts, found = whole(*arguments)
        return tilts, {key: make for key, make in found.items() if key != name}

    return patch.object(learner, "_makers", makers)


LEARNED_WITHOUT = {
    **{name.title(): partial(without_family, name) for name in ("probit", "tilts", "exemplars")},
    "Location and scale": lambda: patch.object(numeric, "_location_scale", return_value=None),
    "Tilts' match to the pool": lambda: patch.object(
        learner, "matched", lambda masses, *_: Atoms.learned(masses)
    ),
    "Stacking (even shares)": lambda: patch.object(
        learner,
        "_stacked",
        lambda record, *_: learner.StackingWeights(
            np.ones(1), np.full_like(record.log_evidence[:1], -1.0)
        ),
    ),
}
# The part of the model, and the values of its fields that switch something off.
APPLIED_WITHOUT = {
    "A group's evidence on the shares": ("families", {"evidence_power": 0.0}),
    "Taper": ("families", {"tail_cutoffs": (np.inf, np.inf)}),
    "Departures of single splits": ("tree", {"departure": 0.0}),
    "Limit on the base's rows": ("tree", {"rows_of_an_atom": (1e12, 1.0), "training_rows": 1e12}),
    "Tree": (
        "tree",
        {"strengths": np.full(10, 1e12), "rows_of_an_atom": (1e12, 1.0), "training_rows": 1e12},
    ),
}


def errors(prior, rows, populations):
    posterior, far = prior.update(*rows), np.quantile(populations, 0.99, axis=0)
    estimate, limit = posterior.estimate(), np.quantile(populations, 0.9)
    low, high = posterior.icdf_interval(0.99)
    interval_score = high - low + 20 * np.abs(far - far.clip(low, high))
    gaps = (
        estimate.mean() - populations.mean(axis=0),
        estimate.icdf(0.9) - np.quantile(populations, 0.9, axis=0),
        estimate.ccdf(limit) - (populations > limit).mean(axis=0),
    )
    cuts = np.quantile(populations, DECILES[:, 0], axis=0, method="inverted_cdf")
    apart = estimate.cdf(cuts) - (populations <= cuts[:, None]).mean(axis=1)
    tv = np.abs(np.diff(apart, axis=0, prepend=0, append=0)).sum(axis=0).mean() / 2
    return 1e-9 + np.array([*(np.sqrt(np.mean(gap**2)) for gap in gaps), tv, interval_score.mean()])


def ratios(world, sizes, seed):
    """By part, for one table."""
    rng = np.random.default_rng(seed)
    populations, groups = world(rng), np.arange(GROUPS).repeat(sizes(rng))
    rows = populations[rng.integers(POPULATION, size=len(groups)), groups], groups
    whole, priors = sp.learn(*rows, rng=seed), {}
    for name, switch in LEARNED_WITHOUT.items():
        with switch():
            priors[name] = sp.learn(*rows, rng=seed)
    for name, (part, fields) in APPLIED_WITHOUT.items():
        changed = {part: replace(getattr(whole.model, part), **fields)}
        priors[name] = replace(whole, model=replace(whole.model, **changed))
    full = errors(whole, rows, populations)
    return {name: errors(prior, rows, populations) / full for name, prior in priors.items()}


if __name__ == "__main__":
    found = {
        f"{name}, {design}": ratios(world, sizes, 0)
        for name, world in WORLDS.items()
        for design, sizes in SIZES.items()
    }

    def row(part):
        logs = np.log([one[part] for one in found.values()])
        case, measure = np.unravel_index(logs.argmax(), logs.shape)
        worst = f"{np.exp(logs.max()):.2f} ({MEASURES[measure]}; {list(found)[case]})"
        return part, *(f"{ratio:.2f}" for ratio in np.exp(logs.mean(axis=0))), worst

    header = ["Without", "Mean", "0.9 quantile", "Tail", "TV", "Interval", "Worst"]
    table(
        "Error without a part, over that with it",
        header,
        map(row, [*LEARNED_WITHOUT, *APPLIED_WITHOUT]),
    )
