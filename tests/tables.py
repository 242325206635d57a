"""Seeded tables of groups, for tests."""

from functools import cache

import numpy as np

import sparseprior as sp


def by_group(matrix):
    """(values, groups) from one row of values per group."""
    return matrix.ravel(), np.repeat(np.arange(len(matrix)), matrix.shape[1])


def normal_groups(groups, rows, seed):
    """The values, and each group's true mean and sd."""
    rng = np.random.default_rng(seed)
    mean, sd = rng.normal(size=groups), np.exp(0.25 * rng.normal(size=groups))
    return mean[:, None] + sd[:, None] * rng.normal(size=(groups, rows)), mean, sd


def _columns(rng, shape):
    level = rng.normal(size=(shape[0], 1))
    noise = rng.normal(size=shape)
    return {
        "continuous": level + noise,
        "rounded": np.round(50 + 8 * level + 10 * noise, 1),
        "counts": rng.poisson(np.exp(0.5 + 0.7 * level), shape).astype(float),
        "zeros": (rng.random(shape) < 0.6) * np.exp(0.5 * level + noise),
        "narrow": 1000 + 200 * level + 0.05 * noise,
    }


NUMERIC = tuple(_columns(np.random.default_rng(0), (1, 1)))


def column(name, groups=120, rows=12, seed=0):
    return _columns(np.random.default_rng(seed), (groups, rows))[name]


@cache
def prior_for(name):
    return sp.learn(*by_group(column(name)), rng=0)
