"""Accuracy and calibration in simulation, where the truth is known.

python benchmarks/accuracy.py [risk] [radius] [categories] [vectors] [dimensions]
"""

import sys

import numpy as np
from scipy import special, stats

import sparseprior as sp

DECILES = np.arange(1, 10)[:, None] / 10


def by_group(matrix):
    """(values, groups) from (groups, rows, ...) values."""
    groups, rows = matrix.shape[:2]
    return matrix.reshape(-1, *matrix.shape[2:]), np.repeat(np.arange(groups), rows)


def table(title, header, rows):
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(x if isinstance(x, str) else f'{x:.3g}' for x in row)} |", flush=True)


def pearson(parameters, groups, rng):
    """Mean in +-1; then also log sd in +-0.5; then also skew in +-1.5."""
    mean, log_sd, skew = rng.uniform(-1, 1, (3, groups)) * (np.arange(3) < parameters)[:, None]
    return stats.pearson3(1.5 * skew, mean, np.exp(0.5 * log_sd))


def risk():
    edges = np.linspace(-9, 9, 721)

    def masses(laws):
        return np.diff(laws.cdf(edges[:, None]), axis=0).T

    def row(parameters):
        rng = np.random.default_rng(parameters)
        training = pearson(parameters, 2_000, rng).rvs((20, 2_000), random_state=rng).T
        prior = sp.learn(*by_group(training), rng=0)
        laws = pearson(parameters, 1_000, rng)
        values, atoms = (
            laws.rvs((20, 1_000), random_state=rng).T,
            masses(pearson(parameters, 6_000, rng)),
        )
        counts = np.array([np.histogram(one, edges)[0] for one in values])
        exact = special.softmax(counts @ np.log(atoms.clip(min=1e-300)).T, axis=1) @ atoms
        learned = masses(prior.update(*by_group(values)).estimate())
        ours, best = (np.abs(one - masses(laws)).sum(axis=1).mean() / 2 for one in (learned, exact))
        return parameters, sp.sparse_dimension(prior).k, ours, best, ours / best

    header = ["Parameters", "Dimension found", "TV, learned", "TV, true prior", "Ratio"]
    table("A prior learned from 2,000 groups of 20, at 20 rows", header, map(row, (1, 2, 3)))


class Mixture:
    def __init__(self, weights, means, sds):
        self.weights, self.parts = weights.T, stats.norm(means.T, sds.T)

    def cdf(self, x):
        return (self.weights * self.parts.cdf(x[:, None])).sum(axis=1)

    def rvs(self, shape, random_state):
        part = (random_state.random(shape)[:, None] > self.weights.cumsum(axis=0)[:-1]).sum(axis=1)
        draws = self.parts.rvs((shape[0], *self.weights.shape), random_state=random_state)
        return np.take_along_axis(draws, part[:, None], axis=1)[:, 0]


FAMILIES = {
    "gamma": lambda g, r: stats.gamma(r.uniform(1.5, 6, g), scale=r.lognormal(0, 0.3, g)),
    "Student t": lambda g, r: stats.t(
        r.uniform(2.5, 10, g), r.normal(0, 0.7, g), r.lognormal(0, 0.25, g)
    ),
    "beta": lambda g, r: stats.beta(*r.uniform(0.7, 5, (2, g))),
    "two modes": lambda g, r: Mixture(
        r.dirichlet([3, 3], g), r.normal([-1.5, 1.5], 0.6, (g, 2)), r.uniform(0.4, 1, (g, 2))
    ),
    "eight modes": lambda g, r: Mixture(
        r.dirichlet([2] * 8, g), r.normal(range(8), 0.3, (g, 8)), np.full((g, 8), 0.4)
    ),
}


def radius():
    def row(name):
        rng = np.random.default_rng(0)

        def simulate(groups, rows):
            laws = FAMILIES[name](groups, rng)
            return laws, by_group(laws.rvs((rows, groups), random_state=rng).T)

        def trial(rows):
            laws, data = simulate(1_000, rows)
            posterior = prior.update(*data)
            gaps = laws.cdf(posterior.estimate().icdf(DECILES)) - DECILES
            return posterior, np.abs(np.diff(gaps, axis=0, prepend=0, append=0)).sum(axis=0) / 2

        prior = sp.learn(*simulate(300, 100)[1], rng=0)
        trials = [trial(rows) for rows in (5, 50, 500)]
        covered = [np.mean(errors <= posterior.radius()) for posterior, errors in trials]
        reached = [trial(prior.rows_needed(tv=tv).total)[1].mean() / tv for tv in (0.1, 0.05)]
        flagged = max(np.mean(posterior.p_value() < 0.05) for posterior, _ in trials)
        return name, *covered, *reached, flagged

    header = ["Family", "90% radius covers, n = 5", "50", "500"]
    header += ["Error over a planned 0.1", "0.05", "Most flagged at p < 0.05"]
    table("A prior learned from 300 groups of 100", header, map(row, FAMILIES))


def categories():
    zipf = 1 / np.arange(1, 501) / np.sum(1 / np.arange(1, 501))
    cases = {
        "12 topics": lambda r: r.dirichlet([0.15] * 12, 1_000) @ r.dirichlet(60 * zipf, 12),
        "3 hidden factors": lambda r: special.softmax(
            np.log(zipf) + r.normal(size=(1_000, 3)) @ r.normal(0, 0.7, (3, 500)), axis=1
        ),
        "Dirichlet, concentration 500": lambda r: r.dirichlet(500 * zipf, 1_000),
        "Dirichlet, concentration 50": lambda r: r.dirichlet(50 * zipf, 1_000),
        "Dirichlet, concentration 8": lambda r: r.dirichlet(8 * zipf, 1_000),
    }

    def row(name):
        rng = np.random.default_rng(0)
        truth = cases[name](rng)
        counts = rng.multinomial(10, truth)
        group, label = counts.nonzero()
        rows = {"values": label, "groups": group, "counts": counts[group, label]}
        estimate = sp.learn(**rows, kind="categorical", rng=0).update(**rows).estimate()
        masses = estimate.pmf(np.arange(500)[:, None]).T
        ours = np.mean(np.abs(masses - truth).sum(axis=1) + 1 - masses.sum(axis=1)) / 2
        blends = (
            counts + share * (counts.mean(axis=0) - counts) for share in np.linspace(0, 1, 21)
        )
        best = min(np.abs(blend / 10 - truth).sum(axis=1).mean() / 2 for blend in blends)
        return name, ours, best, ours / best

    header = ["Groups differ by", "TV, ours", "TV, best blend with the pool", "Ratio"]
    table("500 categories, 1,000 groups of 10", header, map(row, cases))


def vectors():
    def row(columns):
        rng = np.random.default_rng(columns)
        hidden = np.linalg.qr(rng.normal(size=(columns, 3)))[0].T
        means = rng.normal(size=(1_300, 3)) @ hidden
        values = means[:, None] + rng.normal(size=(1_300, 20, columns))
        prior, new = sp.learn(*by_group(values[:1_000]), rng=0), values[1_000:, :10]
        alone = new.mean(axis=1)
        found = (
            prior.update(*by_group(new)).estimate().mean(),
            alone @ hidden.T @ hidden * 10 / 11,
            alone,
        )
        return f"{columns:,}", *(
            np.linalg.norm(one - means[1_000:], axis=1).mean() for one in found
        )

    header = ["Columns", "Error of the mean, learned", "True prior", "Sample mean"]
    title = "Means in 3 hidden directions, learned from 1,000 groups of 20, at 10 rows"
    table(title, header, map(row, (10, 100, 1_000)))


def dimensions(size=5_000):
    def cube(columns):
        return lambda rng: rng.random((size, columns)), columns

    def cantor(ratio):
        weights = ratio ** np.arange(25)
        return lambda rng: rng.choice([0, 1 - ratio], (size, 25)) @ weights, -1 / np.log2(ratio)

    def beside(flat, columns, share):
        """A cube with that share of the points, and apart from it one of `flat` dimensions."""

        def draw(rng):
            points = rng.random((size, columns))
            points[round(size * share) :, flat:] = 3.5
            return points

        return draw, columns

    cases = {f"Cube of {columns}": cube(columns) for columns in (1, 2, 3, 5, 10)}
    cases |= {f"Cantor set, 1/{parts}": cantor(1 / parts) for parts in (3, 4)}
    cases["Half one atom, half a square"] = beside(0, 2, 0.5)
    cases["Half a segment, half a cube"] = beside(1, 3, 0.5)
    cases["90% a segment, 10% a cube"] = beside(1, 3, 0.1)

    def row(name):
        draw, truth = cases[name]
        found = [sp.sparse_dimension(draw(np.random.default_rng(seed))).k for seed in range(12)]
        return name, truth, np.mean(found), min(found), max(found)

    header = ["Points", "True k", "Mean estimate", "Least", "Most"]
    table(f"The sparse dimension of {size:,} points, over 12 seeds", header, map(row, cases))


if __name__ == "__main__":
    for study in (risk, radius, categories, vectors, dimensions):
        if study.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            study()
