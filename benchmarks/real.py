"""Distributions, answers and features on public tables, each beside its best peer.

python benchmarks/real.py    # a minute; needs the `peers` extra
"""

import warnings

import numpy as np
import polars as pl
from peers import boosting, regressions, smoothers
from real_tables import SOURCES
from scoring import covers, rms

import sparseprior as sp

LEAST_ROWS, MOST_GROUPS, SEEDS = 100, 300, 4
DECILES, BLENDS = np.arange(1, 10) / 10, np.linspace(0, 1, 21)
LEVELS = np.arange(0.05, 1, 0.1)


def pinball(gaps, level):
    return np.maximum(level * gaps, (level - 1) * gaps).mean()


def populations(table):
    """The large groups. Rows are drawn from these, so their distributions are the known truth."""
    groups = table.group_by("group", maintain_order=True).agg("value")["value"]
    return [one.to_numpy() for one in groups if len(one) >= LEAST_ROWS][:MOST_GROUPS]


def fitted(truths, size, rng):
    rows = np.array([rng.choice(one, size) for one in truths]).T
    return rows, sp.fit(rows.ravel(), np.tile(np.arange(len(truths)), size), rng=rng)


def distances(truths, size, rng):
    """The TV over each truth's deciles: ours, then each peer's blends with the pool."""
    rows, posterior = fitted(truths, size, rng)
    half = np.diff(np.unique(np.concatenate(truths))).min() / 2
    cuts = np.array([np.quantile(one, DECILES, method="inverted_cdf") for one in truths]).T + half
    truth = np.array(
        [(one[:, None] <= at).mean(axis=0) for one, at in zip(truths, cuts.T, strict=True)]
    ).T
    pool = np.sort(rows, axis=None).searchsorted(cuts) / rows.size
    own = smoothers.cdfs(rows, cuts)
    blends = np.concatenate([own + share * (pool - own) for share in BLENDS])
    gaps = np.concatenate([[posterior.estimate().cdf(cuts)], blends]) - truth
    return np.abs(np.diff(gaps, axis=1, prepend=0, append=0)).sum(axis=1).mean(axis=1) / 2


def distributions(table):
    errors = [
        np.mean(
            [
                distances(populations(table), size, np.random.default_rng(seed))
                for seed in range(SEEDS)
            ],
            0,
        )
        for size in (3, 10, 50)
    ]
    return *(one[0] / one[1:].min() for one in errors), errors[1][0] / errors[1][1:3].min()


def answers(table):
    """At 10 rows. A peer blends a group's own figure with the pool's, at the best weight."""
    truths, errors, covered = populations(table), [], []
    limit = np.quantile(np.concatenate(truths), 0.9)
    figures = (
        lambda x: x.mean(axis=0),
        lambda x: np.quantile(x, 0.9, axis=0, method="inverted_cdf"),
        lambda x: (x > limit).mean(axis=0),
    )
    means, highs, tails = (np.array([figure(one) for one in truths]) for figure in figures)

    def excess_loss(quantiles):
        each = zip(truths, quantiles, highs, strict=True)
        return np.mean([pinball(one - q, 0.9) - pinball(one - best, 0.9) for one, q, best in each])

    losses = lambda found: rms(found - means), excess_loss, lambda found: rms(found - tails)
    for rng in map(np.random.default_rng, range(SEEDS)):
        rows, posterior = fitted(truths, 10, rng)
        estimate, (low, high) = posterior.estimate(), posterior.cdf_interval(limit)
        ours = estimate.mean(), estimate.icdf(0.9), estimate.ccdf(limit)
        for own, figure, loss in zip(ours, figures, losses, strict=True):
            peers = figure(rows) + BLENDS[:, None] * (figure(rows.ravel()) - figure(rows))
            errors.append(list(map(loss, [own, *peers])))
        ends = posterior.mean_interval(), posterior.icdf_interval(0.9), (1 - high, 1 - low)
        covered.append(list(map(covers, ends, (means, highs, tails))))
    errors = np.reshape(errors, (SEEDS, len(figures), -1)).mean(axis=0)
    return *errors[:, 0] / errors[:, 1:].min(axis=1), *np.mean(covered, axis=0)


def features(table):
    """A group shows 10 rows, but one in five shows none; up to 25 others are predicted."""
    names = [name for name in table.columns if name not in ("group", "value")]
    groups = table["group"].unique(maintain_order=True)[: 2 * MOST_GROUPS]
    table, place = (
        table.filter(pl.col("group").is_in(groups.implode())),
        pl.int_range(pl.len()).over("group"),
    )
    is_new = pl.col("group").is_in(groups[::5].implode())
    shown, hidden = table.filter(place < 10, ~is_new), table.filter(place.is_between(10, 34))
    task = shown, hidden, "value", "group", names, LEVELS
    np.random.seed(0)  # noqa: NPY002 (scikit-learn's encoder shuffles with it)
    peers = [
        boosting.quantiles(*task),
        *regressions.forests(*task),
        *regressions.mixed_trees(*task),
    ]
    ours, blind = (
        sp.fit("value", "group", data=shown, features=used, rng=0)
        .predict(hidden)
        .icdf(LEVELS[:, None])
        for used in (names, [])
    )
    new, truth = hidden.select(is_new).to_series().to_numpy(), hidden["value"].to_numpy()

    def loss(quantiles, rows):
        return pinball((truth - quantiles)[:, rows], LEVELS[:, None])

    ratios = [loss(ours, rows) / min(loss(one, rows) for one in peers) for rows in (~new, new)]
    return *ratios, loss(ours, ~new) / loss(blind, ~new)


def show(columns, score, tables):
    found = {name: score(table) for name, table in tables.items()}
    found["**Geometric mean**"] = np.exp(np.log(list(found.values())).mean(axis=0))
    print(f"\n| Table | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for name, figures in found.items():
        print(f"| {name} | {' | '.join(f'{one:.2f}' for one in figures)} |", flush=True)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", module="gpboost")
    tables = {name: source.load() for name, source in SOURCES.items()}
    show(["3 rows", "10 rows", "50 rows", "10 rows, over the group alone"], distributions, tables)
    figures = ["Mean", "0.9 quantile", "Tail"]
    # On a short scale of grades, the 90th percentile is the top one, and no tail lies past it.
    tailed = {
        name: one for name, one in tables.items() if one["value"].quantile(0.9) < one["value"].max()
    }
    show([*figures, *(f"{one} covered" for one in figures)], answers, tailed)
    show(["10 rows", "New groups", "Over ours without features"], features, tables)
