"""On a real cluster of worker processes, on loopback."""

import os

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import sparseprior as sp
from sparseprior.integrations import dask as on_dask

pytestmark = pytest.mark.filterwarnings("ignore:Left out")


@pytest.fixture(scope="module", autouse=True)
def client(tmp_path_factory):
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
        "local_directory": tmp_path_factory.mktemp("dask"),
    }
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, **options)
    with cluster, Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    number = rng.geometric(0.25, 5_000)
    table = pd.DataFrame({"sensor": [f"s{n}" for n in number], "reading": rng.normal(number)})
    table.loc[3, "reading"] = table.loc[4, "sensor"] = None
    return table


@pytest.fixture(scope="module")
def prior(table):
    return sp.learn("reading", "sensor", data=table, rng=0)


def test_learning_from_partitions_gives_the_same_prior(table, prior):
    with pytest.warns(UserWarning, match="Left out 2 rows"):
        spread = sp.learn("reading", "sensor", data=dd.from_pandas(table, 11), rng=0)
    x = np.linspace(-3, 30, 50)
    assert np.array_equal(spread.estimate().pdf(x), prior.estimate().pdf(x))
    assert repr(spread) == repr(prior)


def test_fitting_partitions_gives_the_same_posterior(table, prior):
    found = sp.fit("reading", "sensor", data=dd.from_pandas(table, 11), rng=0)
    assert found.summary().equals(prior.update("reading", "sensor", data=table).summary())


def test_summaries_on_the_workers_equal_those_of_one_process(table, prior):
    expected = prior.update("reading", "sensor", data=table).summary(above=[5])
    found = on_dask.summary(prior, "reading", "sensor", data=dd.from_pandas(table, 11), above=[5])
    pd.testing.assert_frame_equal(found, expected, rtol=1e-3, atol=1e-3)


def test_a_summary_with_no_groups_is_of_all_rows(table, prior):
    found = on_dask.summary(prior, "reading", None, data=dd.from_pandas(table, 3))
    assert found.equals(prior.update("reading", data=table).summary())


def test_a_worker_that_dies_midway_loses_and_doubles_nothing(table, prior, tmp_path):
    marker = tmp_path / "died"

    def die_once(partition):
        if 2_500 in partition.index and not marker.exists():
            marker.touch()
            os._exit(1)
        return partition

    data = dd.from_pandas(table, 11).map_partitions(die_once, meta=table[:0])
    found = on_dask.update(prior, "reading", "sensor", data=data)
    assert marker.exists()
    assert found.left_out == 2
    assert found.summary().equals(prior.update("reading", "sensor", data=table).summary())


def test_mistakes_are_named(table, prior):
    data = dd.from_pandas(table, 2)
    with pytest.raises(sp.InputError, match="no column 'site'"):
        sp.learn("reading", "site", data=data)
    with pytest.raises(sp.InputError, match="infinite"):
        on_dask.update(prior, "reading", "sensor", data=data.assign(reading=np.inf))
