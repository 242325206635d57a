"""Learning from real flights, against a hierarchical model."""

from functools import cache

import numpy as np
from harness import Race, case, quick, sized

import sparseprior as sp

SHOWN, LEAST_ROWS, ALLOWED_LOSS = 10, 160, 0.005


def shown_and_held_out():
    """(SHOWN, flights) delays at random; then all the other delays, and the flight of each."""
    rng = np.random.default_rng(0)
    by_flight = sp.example_table().group_by("flight").agg("delay").sort("flight")["delay"]
    delays = [rng.permutation(one.to_numpy()) for one in by_flight if len(one) >= LEAST_ROWS]
    delays = [delays[chosen] for chosen in rng.choice(len(delays), sized(406), replace=False)]
    held = [one[SHOWN:] for one in delays]
    flights = np.repeat(np.arange(len(held)), list(map(len, held)))
    return np.transpose([one[:SHOWN] for one in delays]), np.concatenate(held), flights


@case("flights", "learn + update, 406 flights of 10 rows", "NumPyro, NUTS", 50)
def flights():
    shown, held, held_flights = shown_and_held_out()
    values, groups = shown.ravel(), np.tile(np.arange(shown.shape[1]), SHOWN)
    draws = 50 if quick() else 1_000

    def ours():
        estimate = sp.learn(values, groups, rng=0).update(values, groups).estimate()
        estimate.mean()  # an estimate is built when it is first asked something
        return estimate

    @cache
    def chain():
        from peers import hierarchy

        return hierarchy.compiled(shown, draws)

    def check(estimate, samples):
        from peers import hierarchy

        minutes, place = np.unique(held, return_inverse=True)
        our_score = np.log(estimate.pmf(minutes[:, None])[place, held_flights]).mean()
        score = np.log(hierarchy.chances(samples, held, held_flights)).mean()
        missed = " **missed**" if our_score < score - ALLOWED_LOSS else ""
        return (
            f"held-out log score a row: ours {our_score:.4f}, the peer's {score:.4f} "
            f"(ours may trail by {ALLOWED_LOSS}){missed}; "
            f"one chain of {draws:,} + {draws:,} steps, its compiling not timed"
        )

    return Race(ours, lambda: chain()(), check, warm_peer=chain)
