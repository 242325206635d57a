"""Pickling, threads and forks."""

import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest

import sparseprior as sp

GROUPS = np.arange(3_000) % 600  # several blocks, so that the library starts threads of its own
VALUES = np.random.default_rng(0).normal(GROUPS % 7)


@pytest.fixture(scope="module")
def prior():
    return sp.learn(VALUES[GROUPS < 40], GROUPS[GROUPS < 40], rng=0)


def medians(prior, shift=0.0):
    return prior.update(VALUES + shift, GROUPS).estimate().median()


def test_priors_posteriors_and_estimates_pickle(prior):
    posterior = prior.update(VALUES, GROUPS)
    copies = pickle.loads(pickle.dumps((prior, posterior, posterior.estimate())))
    expected = medians(prior)
    assert np.array_equal(medians(copies[0]), expected)
    assert np.array_equal(copies[1].estimate().median(), expected)
    assert np.array_equal(copies[2].median(), expected)


def test_joblib_workers_take_a_prior_as_read_only_memory(prior):
    task = joblib.delayed(sp.Prior.update)(prior, VALUES, GROUPS)
    (posterior,) = joblib.Parallel(n_jobs=2, max_nbytes=1_000)([task])
    assert np.array_equal(posterior.estimate().median(), medians(prior))


def test_threads_may_share_a_prior(prior):
    fresh, shifts = pickle.loads(pickle.dumps(prior)), np.linspace(0, 1, 6)
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda shift: medians(fresh, shift), shifts))
    assert np.allclose(together, [medians(prior, shift) for shift in shifts], atol=1e-4)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_works_on(prior):
    expected, context = medians(prior), multiprocessing.get_context("fork")
    results = context.Queue()
    child = context.Process(target=lambda: results.put(medians(prior)), daemon=True)
    child.start()
    assert np.allclose(results.get(timeout=120), expected, atol=1e-4)
    child.join()
