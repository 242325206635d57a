"""The maximum-likelihood weights of a prior's atoms."""

import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

import numpy as np
from harness import Race, Timed, case, run, scratch, sized

import sparseprior as sp

RSCRIPT = shutil.which(os.environ.get("RSCRIPT", "Rscript"))
SOLVER = Path(__file__).parents[1] / "peers" / "mixsqp.R"
SAME_OBJECTIVE = 1e-5  # in mean log-likelihood per group
MOST_EM_STEPS = 5_000
CATEGORIES, ROWS = 64, 10


@cache
def has_mixsqp() -> bool:
    ask = [RSCRIPT, "-e", "library(mixsqp)"]
    return bool(RSCRIPT) and not subprocess.run(ask, capture_output=True).returncode


def problem(groups, atoms):
    """Bell-shaped atoms of many places and widths, and groups drawn from an uneven mix of them."""
    rng = np.random.default_rng(0)
    centres, widths = rng.uniform(8, 56, (atoms, 1)), rng.uniform(2, 10, (atoms, 1))
    masses = np.exp(-0.5 * ((np.arange(CATEGORIES) - centres) / widths) ** 2) + 1e-6
    masses /= masses.sum(axis=1, keepdims=True)
    chosen = rng.choice(atoms, groups, p=rng.dirichlet(np.full(atoms, 0.3)))
    return masses, rng.multinomial(ROWS, masses[chosen])


def scaled_likelihoods(masses, counts):
    logs = counts @ np.log(masses).T
    logs -= logs.max(axis=1, keepdims=True)
    return np.exp(logs, out=logs)


def em(likelihoods, goal):
    weights = np.full(likelihoods.shape[1], 1 / likelihoods.shape[1])
    for _ in range(MOST_EM_STEPS):
        mixed = likelihoods @ weights
        if np.log(mixed).mean() >= goal:
            break
        weights *= (1 / mixed) @ likelihoods / len(mixed)
        weights[weights < 1e-100] = 0  # denormal numbers would slow the products
    return weights


@case("reweight", "`reweight`, 20,000 groups by 500 atoms", "R's mixsqp, or else plain EM", 2)
def reweight():
    masses, counts = problem(sized(20_000), sized(500))
    groups, values = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), CATEGORIES)
    likelihoods = cache(lambda: scaled_likelihoods(masses, counts))
    file = scratch("likelihoods")

    def ours():
        return sp.Prior.from_masses(masses).reweight(values, groups).weights

    def objective(weights):
        return np.log(likelihoods() @ weights / weights.sum()).mean()

    def mixsqp():
        done = run(RSCRIPT, SOLVER, file, len(counts), len(masses))
        seconds, *weights = map(float, done.result.splitlines()[-1].split())
        return Timed(seconds, done.peak_bytes, np.array(weights))

    def check(our_weights, weights):
        lead = objective(our_weights) - objective(weights)
        assert lead > -SAME_OBJECTIVE, f"our objective trails by {-lead:.2g}"
        short = ", so the ratio is a lower bound" if lead > SAME_OBJECTIVE else ""
        peer = "mixsqp (timed inside R)" if has_mixsqp() else "EM"
        return (
            f"{peer} is handed the likelihoods, which our time includes; "
            f"our objective leads by {lead:.1e}{short}"
        )

    if has_mixsqp():
        return Race(ours, mixsqp, check, warm_peer=lambda: likelihoods().T.tofile(file))
    goal = cache(lambda: objective(ours()) - SAME_OBJECTIVE)
    return Race(ours, lambda: em(likelihoods(), goal()), check, warm_peer=goal)
