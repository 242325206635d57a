"""Seeded tables in each interface, and priors learned from others like them."""

from functools import cache
from importlib import import_module

import numpy as np
from harness import sized, written

import sparseprior as sp


def simulate(groups, rows, kind="numbers", seed=0):
    """Values and their groups' numbers, in random order."""
    rng = np.random.default_rng(seed)
    group = rng.permutation(np.repeat(np.arange(groups), rows))
    centre, spread = rng.normal(3, 0.4, groups)[group], rng.uniform(0.2, 0.6, groups)[group]
    values = rng.lognormal(centre, spread)
    if kind == "counts":
        values = rng.poisson(values / 5)
    elif kind == "categories":
        values = np.array(list("abcdefghijkl"))[np.minimum(values // 5, 11).astype(int)]
    elif kind == "vectors":
        values = np.log(values)[:, None] + rng.normal(0, 0.3, (len(group), 3))
    return values, group


def table(groups, rows, interface="arrays", kind="numbers"):
    """The keywords of `learn` and `update`. Frames have text labels."""
    values, group = simulate(sized(groups), rows, kind)
    if interface == "arrays":
        return {"values": values, "groups": group}
    labels = np.array([f"shop-{number}" for number in range(sized(groups))])
    frame = import_module(interface).DataFrame({"group": labels[group], "value": values})
    return {"values": "value", "groups": "group", "data": frame}


def split(values, groups, data=None):
    """Each group's values from a `table`, for a peer that loops."""
    if data is None:
        return np.split(values[np.argsort(groups)], np.bincount(groups).cumsum()[:-1])
    if hasattr(data, "group_by"):
        return [one.to_numpy() for one in data.group_by(groups).agg(values)[values]]
    column = data[values].to_numpy()
    return [column[rows] for rows in data.groupby(groups).indices.values()]


def prior_file(kind="numbers"):
    return written(f"{kind}.prior", _write_prior, kind)


@cache
def learned(kind="numbers"):
    return sp.load(prior_file(kind))


def csv_file(groups, rows):
    return written(f"{groups}-of-{rows}.csv", _write_csv, groups, rows)


def _write_prior(path, kind):
    sp.learn(*simulate(sized(2_000), 20, kind, seed=1), rng=0).save(path)


def _write_csv(path, groups, rows):
    table(groups, rows, "polars")["data"].write_csv(path)
