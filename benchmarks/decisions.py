"""Ranks, comparisons, flags, drift, totals and the prior as a loss, against a known truth.

python benchmarks/decisions.py    # ten minutes
"""

import numpy as np
from peers.mixture import fit_mixture, mixture_logpdf
from scipy import stats
from scoring import covers, show

import sparseprior as sp

GROUPS = 400
LEVELS = (np.arange(2_000)[:, None] + 0.5) / 2_000


def normal(first, second):
    return stats.norm(0.6 * first, np.exp(0.2 * second))


def lognormal(first, second):
    return stats.lognorm(0.6 * np.exp(0.15 * second), scale=np.exp(0.4 * first))


def gamma(first, second):
    return stats.gamma(2 * np.exp(0.3 * second), scale=np.exp(0.35 * first))


def counts(first, second):
    size, mean = 4 * np.exp(0.3 * second), 12 * np.exp(0.4 * first)
    return stats.nbinom(size, size / (size + mean))


def mixed_sizes(rng):
    return np.exp(rng.uniform(np.log(3), np.log(200), GROUPS)).astype(int)


def observed(family, sizes, rng):
    """The groups' parameters, their rows, and the posterior."""
    own, group = rng.normal(size=(2, GROUPS)), np.arange(GROUPS).repeat(sizes)
    values = family(*own[:, group]).rvs(random_state=rng)
    return own, values, group, sp.fit(values, group, rng=rng)


def intervals(family, rng):
    own, values, group, posterior = observed(family, mixed_sizes(rng), rng)
    laws, tenth = family(*own), GROUPS // 10
    ranks, table = stats.rankdata(-laws.mean()), posterior.rank("mean", top=tenth)
    raw = stats.rankdata(-np.bincount(group, values) / np.bincount(group), "ordinal")
    found = [np.mean(ranks[np.asarray(one) <= tenth] <= tenth) for one in (table["rank"], raw)]
    pairs, high = rng.permutation(GROUPS).reshape(2, -1)[:, :50], laws.ppf(0.9)
    ends = np.array([posterior.compare(a, b, "q0.9", rng=rng)[1:3] for a, b in pairs.T]).T
    tails = np.quantile(posterior.draws(400, rng=rng).tail_mean(0.95), [0.05, 0.95], axis=0)
    sums = laws.rvs((200, 28, GROUPS), rng).sum(axis=1)
    return (
        covers((table["rank_low"].to_numpy(), table["rank_high"].to_numpy()), ranks),
        covers(ends, np.subtract(*high[pairs])),
        covers(tails, laws.ppf(0.95 + 0.05 * LEVELS).mean(axis=0)),
        np.mean(sums > posterior.total(28).icdf(0.9)),
        *found,
    )


def flags(family, rng):
    """A quarter of the groups breach the target."""
    found = []
    for sizes in (mixed_sizes(rng), 15):
        own, values, group, posterior = observed(family, sizes, rng)
        high = family(*own).ppf(0.95)
        breach = high > (target := np.quantile(high, 0.75))
        flagged = posterior.flag("q0.95", above=target)["flagged"].to_numpy()
        found.append((flagged & ~breach).sum() / max(flagged.sum(), 1))
    p_values = stats.binom.sf(np.bincount(group, values > target) - 1, 15, 0.05)
    tested = stats.false_discovery_control(p_values) <= 0.05
    return *found, flagged[breach].mean(), tested[breach].mean()


def drift(family, rng):
    """A shift is of half a standard deviation, and a stretch by half."""
    own, values, group, posterior = observed(family, mixed_sizes(rng), rng)
    later = np.arange(GROUPS).repeat(mixed_sizes(rng))
    laws, found = family(*own[:, later]), []
    same, centre = laws.rvs(random_state=rng), laws.median()
    for new in (same, same + laws.std() / 2, centre + 1.5 * (same - centre)):
        new = np.floor(new + rng.random(len(new))) if family is counts else new
        peer = [stats.ks_2samp(values[group == g], new[later == g]).pvalue for g in range(GROUPS)]
        ours = posterior.drift(new, later)["p_value"].to_numpy()
        found += [np.mean(ours < 0.05), np.mean(np.array(peer) < 0.05)]
    return found


def descent(family, rng):
    """Four normals for each of 40 groups of 10 rows; the log score of a new row."""
    own, values, _, posterior = observed(family, 10, rng)
    estimate, later = (
        posterior[list(range(40))].estimate(),
        family(*own[:, :40]).rvs((1_000, 40), rng),
    )
    rows = values.reshape(-1, 10)[:40].T
    fits = fit_mixture(*estimate.quadrature()), fit_mixture(rows, np.full(rows.shape, 0.1))
    return estimate.logpdf(later).mean(), *(mixture_logpdf(fit, later).mean() for fit in fits)


if __name__ == "__main__":
    families = {family.__name__: family for family in (normal, lognormal, gamma, counts)}
    covered = ["Ranks covered", "Differences", "Tail means", "Totals over their q0.9"]
    show(
        "Family", [*covered, "Of the top tenth found", "By raw means"], families, intervals, seeds=8
    )
    false = ["False flags, mixed sizes", "At 15 rows"]
    show("Family", [*false, "Breaches found", "By a binomial test"], families, flags, seeds=12)
    changes = ["Unchanged", "by KS", "Shifted", "by KS", "Stretched", "by KS"]
    show("Share with p < 0.05", changes, families, drift, seeds=8)
    show("Log score", ["Our estimate", "Mixture with the prior", "Without"], families, descent)
