"""Learning, updating and summarising. Our side always starts from the rows, as the peer does."""

from functools import cache

import numpy as np
import scipy
from harness import Race, case, sized
from peers import kde
from tables import learned, simulate, split, table

import sparseprior as sp

LOOP = "`gaussian_kde` in a loop"
DENSITY = "update + density at 512 points"
RAW = "raw statistics only"


def same_shape(ours, theirs):
    """Two estimators need not agree, but must answer the same questions."""
    assert ours.shape == np.shape(theirs)[::-1]
    assert np.isfinite(ours).all()


def looped(work, rows):
    """The peer's loop over groups and, to warm it up, its first turn."""
    return {
        "peer": lambda: [work(values) for values in split(**rows)],
        "warm_peer": lambda: work(split(**rows)[0]),
    }


@case("density", f"{DENSITY}, 10,000 groups of 20", LOOP, 20)
@case("density-pandas", "the same, from pandas", LOOP, interface="pandas")
@case("density-polars", "the same, from Polars", LOOP, interface="polars")
@case("density-small", f"{DENSITY}, 100 groups of 20", LOOP, groups=100)
@case("density-long", f"{DENSITY}, 100 groups of 1,000", LOOP, groups=100, size=1_000)
def density(groups=10_000, size=20, interface="arrays"):
    rows, points = table(groups, size, interface), np.linspace(0, 100, 512)
    return Race(
        lambda: learned().update(**rows).estimate().pdf(points[:, None]),
        check=same_shape,
        **looped(lambda values: scipy.stats.gaussian_kde(values)(points), rows),
    )


@case("one-group", "one group of 20: update + one quantile", "`gaussian_kde` and `brentq`", 2)
def one_group():
    values, _ = simulate(1, 20)
    return Race(
        lambda: learned().update(values).estimate().icdf(0.9),
        lambda: kde.quantile(scipy.stats.gaussian_kde(values), 0.9),
    )


@case("sample", "update + a million samples over 10,000 groups", f"{LOOP}, `resample`", 2)
def sample():
    rows, rng = table(10_000, 20), np.random.default_rng(0)
    return Race(
        lambda: learned().update(**rows).estimate().sample(100, rng=rng),
        check=same_shape,
        **looped(lambda values: scipy.stats.gaussian_kde(values).resample(100, rng)[0], rows),
    )


@case("rate", "update + mean, 10,000 groups of 20", "a float32 product of as many flops")
@case("rate-atoms", "its weighing and mixing of atoms alone", "the same product", whole=False)
def rate(whole=True):
    rows, families = table(10_000, 20), learned().model.families
    moving = families.location_scale
    atoms = [*families.shared, *([moving.atoms] if moving else [])]
    flops = 2 * sized(10_000) * sum(one.masses.size for one in atoms)
    side = round((flops / 2) ** (1 / 3))
    first, second = np.random.default_rng(0).random((2, side, side), np.float32)
    product = np.empty_like(first)
    tally = cache(lambda: learned().update(**rows)._counted.tally)

    def weigh_and_mix():
        from sparseprior.core.threads import blocks, in_parallel

        def means(part):
            return [one.masses() for one in families.condition(tally().take(part)).families]

        in_parallel(means, blocks(len(tally()), learned().model.block_size))

    return Race(
        (lambda: learned().update(**rows).estimate().mean()) if whole else weigh_and_mix,
        lambda: np.matmul(first, second, out=product),
        lambda *_: f"{flops / 1e9:.3g} GFLOP; the ratio is our share of this machine's rate",
    )


@case("summary", "update + summary, 2,000 groups of 20", f"{LOOP}, `brentq`", groups=2_000)
@case("summary-small", "the same, 100 groups", f"{LOOP}, `brentq`", groups=100)
def summary(groups):
    rows = table(groups, 20)
    return Race(lambda: learned().update(**rows).summary(), **looped(kde.summary, rows))


def same_groups(ours, theirs):
    assert list(ours["rows"]) == list(theirs["rows"])


@case("summary-pandas", "update + summary, 10,000 groups of 20", f"pandas `groupby`: {RAW}")
def summary_from_pandas():
    rows = table(10_000, 20, "pandas")

    def peer():
        groups = rows["data"].groupby("group")["value"]
        moments = groups.agg(rows="size", mean="mean", sd="std")
        return moments.join(groups.quantile([0.5, 0.9]).unstack())

    return Race(lambda: learned().update(**rows).summary(), peer, same_groups)


@case("summary-polars", "update + summary, 10,000 groups of 20", f"Polars `group_by`: {RAW}")
def summary_from_polars():
    import polars as pl

    rows, value = table(10_000, 20, "polars"), pl.col("value")
    columns = {"rows": pl.len(), "mean": value.mean(), "sd": value.std()}
    columns |= {f"q{p}": value.quantile(p) for p in (0.5, 0.9)}
    return Race(
        lambda: learned().update(**rows).summary(),
        lambda: rows["data"].group_by("group").agg(**columns).sort("group"),
        same_groups,
    )


@case("million", "update + summary, a million groups of 10", most_bytes=2e9)
def million():
    rows, few = table(1_000_000, 10), table(1_000, 10)
    return Race(
        lambda: learned().update(**rows).summary(),
        warm_ours=lambda: learned().update(**few).summary(),
    )


@case(
    "intervals", "update + a quantile's interval, 1,000 groups of 20", "300 bootstrap resamples", 2
)
def intervals():
    rows, rng = table(1_000, 20), np.random.default_rng(0)

    def bootstrap():
        resamples = np.array(split(**rows))[:, rng.integers(20, size=(300, 20))]
        return np.quantile(np.quantile(resamples, 0.9, axis=2), [0.05, 0.95], axis=1)

    return Race(lambda: learned().update(**rows).icdf_interval(0.9), bootstrap)


@case("categories", "update + 12 chances, 10,000 groups of 20", f"Polars counts: {RAW}")
def categories():
    import polars as pl

    rows, labels = table(10_000, 20, "polars", "categories"), list("abcdefghijkl")
    shares = {label: (pl.col("value") == label).mean() for label in labels}
    return Race(
        lambda: learned("categories").update(**rows).summary(categories=labels),
        lambda: rows["data"].group_by("group").agg(rows=pl.len(), **shares).sort("group"),
        same_groups,
    )


@case("vectors", "update + density at 64 points, 2,000 groups of 20 by 3", LOOP, 2)
def vectors():
    rows, (points, _) = table(2_000, 20, kind="vectors"), simulate(64, 1, "vectors", seed=2)
    return Race(
        lambda: learned("vectors").update(**rows).estimate().pdf(points[:, None]),
        check=same_shape,
        **looped(lambda values: scipy.stats.gaussian_kde(values.T)(points.T), rows),
    )


@case("learn-small", "learn, 100 groups of 10", groups=100, size=10)
@case("learn-large", "learn, 10,000 groups of 100", groups=10_000, size=100)
@case("learn-pandas", "learn, 1,000 groups of 20, from pandas", interface="pandas")
@case("learn-polars", "the same, from Polars", interface="polars")
@case("learn-counts", "the same, of counts", kind="counts")
@case("learn-categories", "the same, of 12 categories", kind="categories")
@case("learn-vectors", "the same, of 3 columns", kind="vectors")
def learn(groups=1_000, size=20, interface="arrays", kind="numbers"):
    rows, few = table(groups, size, interface, kind), table(100, size, interface, kind)
    return Race(lambda: sp.learn(**rows, rng=0), warm_ours=lambda: sp.learn(**few, rng=0))
