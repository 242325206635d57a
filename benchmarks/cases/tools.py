"""Saved files, planning, checking and the paper's calls. Few of these have a fair peer."""

import pickle
from dataclasses import replace

import scipy
from harness import Race, case, scratch, sized
from tables import learned, simulate, split, table

import sparseprior as sp


@case("save-load", "save + load a posterior, 10,000 groups of 20", "`pickle`: no checks")
def save_and_load():
    posterior, path = learned().update(**table(10_000, 20)), scratch("posterior")

    def ours():
        posterior.save(path)
        return sp.load(path)

    def peer():
        path.write_bytes(pickle.dumps(posterior))
        return pickle.loads(path.read_bytes())

    return Race(ours, peer)


QUESTIONS = {
    "intervals": lambda posterior: posterior.summary(level=0.9),
    "rows": lambda posterior: posterior.rows_needed(tv=0.05),
    "plan": lambda posterior: posterior.plan(5_000),
    "p": lambda posterior: posterior.p_value(),
    "rank": lambda posterior: posterior.rank("q0.9"),
    "flag": lambda posterior: posterior.flag("q0.95", above=60),
    "compare": lambda posterior: posterior.compare(0, 1),
    "total": lambda posterior: posterior.total(28).icdf(0.95),
    "report": lambda posterior: sp.write_report(posterior, scratch("report.html")),
    "ball": lambda posterior: posterior[0].estimate("ball", rng=0).mean(),
    "dimension": lambda posterior: sp.sparse_dimension(posterior.prior),
}


@case("summary-intervals", "update + `summary(level=0.9)`, 500 groups of 20", ask="intervals")
@case("rows-needed", "the same with `rows_needed`", ask="rows")
@case("plan", "the same with `plan`", ask="plan")
@case("p-value", "the same with `p_value`", ask="p")
@case("rank", "the same with `rank`", ask="rank")
@case("flag", "the same with `flag`", ask="flag")
@case("compare", "the same with `compare`", ask="compare")
@case("total", "the same with a quantile of `total(28)`", ask="total")
@case("report", "the same with `write_report`", ask="report")
@case("ball", "the same with one group's heaviest ball", ask="ball")
@case("prior-dimension", "the same with the prior's dimension", ask="dimension")
def question(ask):
    rows, prior = table(500, 20), learned()
    # A new model each time, so that nothing remembered about the last one is reused.
    return Race(lambda: QUESTIONS[ask](replace(prior, model=replace(prior.model)).update(**rows)))


@case("rank-many", "update + `rank`, 100,000 groups of 10")
def rank_many():
    rows, few = table(100_000, 10), table(100, 10)
    return Race(
        lambda: learned().update(**rows).rank(), warm_ours=lambda: learned().update(**few).rank()
    )


@case("drift", "`drift`, 1,000 groups of 20 and 20", "`ks_2samp` in a loop")
def drift():
    past, new = table(1_000, 20), simulate(sized(1_000), 20, seed=3)
    return Race(
        lambda: learned().update(**past).drift(*new),
        lambda: list(map(scipy.stats.ks_2samp, split(**past), split(*new))),
    )


@case("backtest", "`backtest`, 500 groups of 50")
def backtest():
    rows = table(500, 50)
    return Race(lambda: sp.backtest(**rows, rng=0))


@case("bayes-risk", "`bayes_risk`, 1,000 trials of 1,000 rows in 100 columns")
def bayes_risk():
    prior = sp.priors.gaussian_location(k=3, d=100)
    return Race(lambda: sp.bayes_risk(prior, 1_000, trials=sized(1_000), rng=0))


@case("contraction", "`contraction`, 200 trials at 100 and 1,000 rows")
def contraction():
    prior = sp.priors.gaussian_location(k=3)
    return Race(lambda: sp.contraction(prior, [100, 1_000], trials=sized(200), rng=0))
