"""Tables with features: learn, update, and predict ten quantiles of new rows."""

import numpy as np
import polars as pl
from harness import Race, case, sized

import sparseprior as sp

LEVELS = np.arange(0.05, 1, 0.1)[:, None]
PEER = "ten LightGBM quantile models"


def flights(rows):
    """Whole flights, as many as give so many rows."""
    table = sp.example_table(features=True).rename({"flight": "group", "delay": "value"})
    some = table.sort(pl.col("group").hash(0), maintain_order=True).head(rows)
    return some.sample(fraction=1, shuffle=True, seed=0)


def shops(rows):
    """Skewed sales, with ten features: curves, an interaction, a chain's effect and noise."""
    rng, count = np.random.default_rng(0), rows // 50
    group, brand, day = (rng.integers(size, size=rows) for size in (count, 12, 7))
    chain, size = rng.integers(40, size=count), rng.normal(size=count)
    x = rng.normal(size=(6, rows))
    level = rng.normal(0, 0.3, 40)[chain] + 0.3 * size + rng.normal(0, 0.3, count)
    mean = level[group] + 0.3 * np.sin(2 * x[0]) - x[1] * brand / 30 + 0.2 * x[2] + 0.3 * (day > 4)
    value = (20 * rng.lognormal(mean, 0.4 * np.exp(0.2 * x[3]))).round(2)
    named = {"chain": chain[group], "brand": brand, "day": day}
    numbers = {"size": size[group]} | {f"x{at}": own for at, own in enumerate(x)}
    table = pl.DataFrame({"group": group, "value": value, **named, **numbers})
    return table.with_columns(pl.col(*named).cast(pl.String))


def ours(shown, asked):
    features = shown.drop("group", "value").columns
    posterior = sp.fit("value", "group", data=shown, features=features, rng=0)
    return posterior.predict(asked).icdf(LEVELS)


@case(
    "features-flights",
    "fit + ten quantiles, 40,000 flights, 5 features",
    PEER,
    2,
    make=flights,
    rows=40_000,
)
@case("features-small", "the same, 4,000 flights", PEER, make=flights, rows=4_000)
@case(
    "features-shops",
    "the same, 100,000 simulated sales, 10 features",
    PEER,
    2,
    make=shops,
    rows=100_000,
)
@case("features-shops-small", "the same, 5,000 sales", PEER, 2, make=shops, rows=5_000)
def against_boosting(make, rows):
    table = make(max(sized(rows), 2_000))
    shown, asked = table[: 3 * len(table) // 4], table[3 * len(table) // 4 :]

    def peer():
        from peers.boosting import quantiles

        features = shown.drop("group", "value").columns
        return quantiles(shown, asked, "value", "group", features, LEVELS[:, 0])

    def check(*both):
        gaps = asked["value"].to_numpy() - np.array(both)
        mine, theirs = np.maximum(LEVELS * gaps, (LEVELS - 1) * gaps).mean(axis=(1, 2))
        assert mine < 1.03 * theirs, (mine, theirs)
        return f"our quantile loss is {mine / theirs:.3f} times the peer's"

    return Race(lambda: ours(shown, asked), peer, check)


@case("features-million", "fit + ten quantiles of a million rows, 10 features", most_bytes=3e9)
def million():
    table = shops(sized(1_000_000))
    return Race(lambda: ours(table, table), warm_ours=lambda: ours(table[:20_000], table[:10]))
