import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special, stats

import sparseprior as sp
from sparseprior import bounds

# k, n, Fano, Assouad, the cube, Dirichlet(1) below and above, the best alpha, plain frequencies
REFERENCE = [
    (8, 100, 0, 0.02695, 0.03400, 0.08849, 0.08896, 0.09141, 0.1323),
    (8, 10**4, 0, 0.00270, 0.00340, 0.00919, 0.00919, 0.01040, 0.0132),
    (64, 100, 0.001502, 0.07530, 0.09820, 0.21719, 0.22319, 0.21971, 0.3969),
    (64, 10**4, 0.000150, 0.00764, 0.00962, 0.02791, 0.02793, 0.03042, 0.0397),
    (256, 100, 0.003974, 0.14457, 0.22874, 0.29488, 0.30867, 0.32812, 0.7984),
    (256, 10**4, 0.000397, 0.01527, 0.01924, 0.05569, 0.05582, 0.05888, 0.0798),
    (1024, 100, 0.008363, 0.25058, 0.41121, 0.33119, 0.35005, 0.41852, 1),
    (1024, 10**4, 0.000836, 0.03049, 0.03857, 0.10744, 0.10833, 0.10933, 0.1599),
]


@pytest.mark.parametrize("row", REFERENCE, ids=lambda row: f"k={row[0]},n={row[1]}")
def test_reference_values(row):
    k, n, fano, *expected, ceiling = row
    printed_delta = math.sqrt(max(k / 32 - 1, 0) * math.log(2) / (3 * n))
    assert bounds.packing(k, n, printed_delta) == pytest.approx(fano, abs=1e-6)
    assert fano - 1e-6 <= bounds.packing(k, n) <= bounds.assouad(k, n)
    found = [bounds.assouad(k, n), bounds.hypercube(k, n), *bounds.dirichlet(k, n, 1)]
    assert [*found, bounds.dirichlet(k, n).lower] == pytest.approx(expected, abs=1e-5)
    assert bounds.frequencies(k, n) == pytest.approx(ceiling, abs=1e-4)


def test_hypercube_risk_is_that_of_the_majority_over_all_data():
    delta, n = 0.4, 5
    masses = np.array([1 + delta, 1 - delta, 1 + delta, 1 - delta]) / 4
    risk = 0
    for rows in itertools.product(range(4), repeat=n):
        counts = np.bincount(rows, minlength=4)
        guess = 1 + delta * np.sign(counts - counts[[1, 0, 3, 2]])
        risk += masses[list(rows)].prod() * abs(guess / 4 - masses).sum() / 2
    assert bounds.hypercube(4, n, delta) == pytest.approx(risk)
    assert bounds.hypercube(64, 100, 0.4) == pytest.approx(0.097995, abs=1e-6)
    assert bounds.hypercube(16, 10**5) == pytest.approx(0.1202 * (16 / 10**5) ** 0.5, rel=1e-3)


def test_dirichlet_bound_for_many_rows_meets_its_normal_limit():
    k, n = 8, 10**8
    spread = stats.beta(1, k - 1).expect(lambda p: math.sqrt(2 * p * (1 - p) / (math.pi * n)))
    assert bounds.dirichlet(k, n, 1) == pytest.approx([k / 2 * spread] * 2, rel=1e-3)


def test_fano_inequalities():
    assert bounds.fano(math.log(4), 64) == pytest.approx(0.5)
    assert bounds.generalized_fano(math.log(4), 1 / 64) == pytest.approx(0.5)
    assert bounds.continuum_fano(math.log(4), 0.5, 16 * math.pi, 2) == pytest.approx(0.5)
    assert bounds.fano(5, 3) == bounds.fano(0, 1) == 0


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(0, 10**6), st.floats(0.1, 100))
def test_fano_is_below_the_error_of_the_best_guess(seed, concentration):
    rng = np.random.default_rng(seed)
    weights = rng.dirichlet(np.full(40, 5))
    joint = weights[:, None] * rng.dirichlet(np.full(12, concentration), 40)
    information = special.rel_entr(joint, np.outer(weights, joint.sum(axis=0))).sum()
    assert 0 < bounds.generalized_fano(information, weights.max()) <= 1 - joint.max(axis=0).sum()


def bernoulli_risk(chances, weights, n):
    """Of the posterior mean, exactly; and the matrix of divergences."""
    joint = weights[:, None] * stats.binom.pmf(np.arange(n + 1), n, chances[:, None])
    guesses = chances @ joint / joint.sum(axis=0)
    laws = np.column_stack([chances, 1 - chances])
    divergences = special.rel_entr(laws[:, None], laws).sum(axis=-1)
    return (joint * abs(chances[:, None] - guesses)).sum(), divergences


def test_finite_prior_reference():
    weights = np.full(3, 1 / 3)
    risk, divergences = bernoulli_risk(np.array([0.2, 0.5, 0.8]), weights, 10)
    found = [risk, bounds.finite_prior(weights, 10), bounds.finite_prior(weights, 10, divergences)]
    assert found == pytest.approx([0.080281, 0.223466, 0.209994], abs=1e-6)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(0, 10**6), st.integers(2, 30), st.integers(0, 200))
def test_upper_bounds_are_above_exact_risks(seed, atoms, n):
    rng = np.random.default_rng(seed)
    weights = rng.dirichlet(np.ones(atoms))
    risk, divergences = bernoulli_risk(rng.uniform(0.05, 0.95, atoms), weights, n)
    tighter = bounds.finite_prior(weights, n, divergences)
    assert risk <= tighter <= bounds.finite_prior(weights, n) + 1e-12
    assert risk <= bounds.sparse_prior(1, n)


@pytest.mark.parametrize(
    ("n", "cells", "bound", "risk"), [(100, 8, 0.11463, 0.031140), (10**4, 107, 0.016092, 0.003133)]
)
def test_covered_prior_on_the_uniform_bernoulli(n, cells, bound, risk):
    def divergence(p, centre):
        return special.rel_entr([p, 1 - p], [centre, 1 - centre]).sum()

    ends = itertools.pairwise(np.linspace(0, 1, cells + 1))
    mean = sum(integrate.quad(divergence, a, b, args=((a + b) / 2,))[0] for a, b in ends)
    assert bounds.covered_prior(math.log(cells), mean, n) == pytest.approx(bound, rel=1e-4)
    assert bounds.dirichlet(2, n, 1).upper == pytest.approx(risk, abs=1e-6)


@pytest.mark.parametrize(
    ("k", "risk", "rows"),
    [(1, 0.03083, 3475), (3, 0.05161, 10718), (10, 0.09191, 37906), (64, 0.22520, 267832)],
)
def test_sparse_prior_reference(k, risk, rows):
    assert bounds.sparse_prior(k, 10**4) == pytest.approx(risk, abs=1e-5)
    assert bounds.rows_for(0.05, k) == rows
    assert bounds.dirichlet(k + 1, 10**4).upper < risk


def test_w1_bounds_hold_on_the_prior_that_gives_the_lower_one():
    prior = sp.priors.dirichlet(np.ones(8))
    risk = sp.bayes_risk(prior, 100, metric="w1", rng=0).value
    assert bounds.w1_lower(8, 100, 2) == pytest.approx(0.09141, abs=1e-5)
    assert bounds.w1_lower(8, 100) < risk < bounds.w1_upper(bounds.dirichlet(8, 100, 1).upper, 7)


def test_the_minimax_rates_of_the_introduction():
    assert bounds.minimax_rate(10**11.5, d=19) == pytest.approx(0.1)
    assert bounds.minimax_rate(10**4, d=19, smoothness=9.5) == pytest.approx(0.1)


def test_constants_of_the_examples():
    assert bounds.cantor_sparsity(0.25) == pytest.approx((0.5, 64))
    assert bounds.halo_sparsity(printed=True) == pytest.approx((1.2, 0.06879 ** (-1 / 1.2)), 1e-4)
    assert bounds.halo_sparsity() == pytest.approx((1.2, 12.8), abs=0.05)
    assert bounds.gaussian_ratio(3, 2.2e9) > 2.2e9
    assert bounds.gaussian_ratio(3, 2.4e9) < 2.4e9


@pytest.mark.parametrize(("k", "n"), [(1, 10), (3, 10**6), (50, 10), (50, 10**6)])
def test_the_set_behind_the_gaussian_ratio_misses_little(k, n):
    reach = math.log(bounds.gaussian_ratio(k, n)) / 2
    assert stats.ncx2.sf(reach**2, k, 1) <= n**-1.5


@pytest.mark.parametrize(
    "call",
    [
        lambda: bounds.assouad(1, 10),
        lambda: bounds.dirichlet(4, 2.5),
        lambda: bounds.fano(float("nan"), 4),
        lambda: bounds.finite_prior([1, 1], 5, np.zeros((3, 3))),
        lambda: bounds.rows_for(0, 3),
    ],
)
def test_bad_arguments_are_refused(call):
    with pytest.raises(sp.InputError):
        call()
