from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import sparseprior as sp
from sparseprior.geometry import bracket
from sparseprior.geometry.space import Space


def spaced(points, metric="euclidean"):
    rows = np.reshape(points, (len(points), -1))
    return cdist(rows, rows, metric)


def cantor_endpoints(a, level):
    starts = np.array(list(product([0, 1 - a], repeat=level))) @ a ** np.arange(level)
    return np.concatenate([starts, starts + a**level])


def random_space(seed, size):
    rng = np.random.default_rng(seed)
    return spaced(rng.random((size, 2))), rng.dirichlet(np.full(size, 3.0))


def subsets_of(points):
    return [list(s) for size in range(1, len(points) + 1) for s in combinations(points, size)]


def width(distances, subset):
    return distances[np.ix_(subset, subset)].max()


@pytest.mark.parametrize(
    ("distances", "weights", "constants"),
    [
        (1 - np.eye(2), [0.9, 0.1], [1.234568, 1.111111, 1.054093, 1.035744]),
        (1 - np.eye(12), None, [144, 12, 3.464102, 2.289428]),
        (1 - np.eye(12), 0.5 ** np.arange(12), [3.998047, 1.999512, 1.414041, 1.259819]),
        (spaced(np.arange(12)), None, [13.090909, 2, 1.414214, 1.259921]),
        (
            spaced(list(product(range(3), repeat=2))),
            None,
            [28.637825, 3.181981, 1.549193, 1.289987],
        ),
        (spaced(list(product([0, 1], repeat=3)), "hamming"), None, [21.333333, 4, 2, 1.587401]),
        (spaced([0, 1, 3, 7, 15]), [2, 4, 6, 5, 3], [3.361111, 1.833333, 1.354006, 1.223903]),
        (spaced(cantor_endpoints(1 / 3, 2)), None, [7.111111, 2, 1.414214, 1.259921]),
    ],
)
def test_reference_constants(distances, weights, constants):
    found = [sp.sparsity_constant(distances, k, weights) for k in (0.5, 1, 2, 3)]
    assert all(one.exact for one in found)
    assert [one.upper for one in found] == pytest.approx(constants, abs=1e-6)


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.integers(0, 10**6), st.sampled_from([0.7, 1.0, 2.0]))
def test_the_constant_is_that_of_the_literal_definition(seed, k):
    distances, weights = random_space(seed, 5)

    def needed(outer):
        inner = [(weights[s].sum(), width(distances, s)) for s in subsets_of(outer)]
        total, diameter = inner[-1]
        # The worst epsilon is just past the mass of some subset.
        return max(
            min(w for m, w in inner if m > mass) / (diameter * (mass / total) ** (1 / k))
            for mass, _ in inner[:-1]
        )

    found = sp.sparsity_constant(distances, k, weights)
    assert found.lower == pytest.approx(max(map(needed, subsets_of(range(5))[5:])))
    assert found.lower == pytest.approx(needed(found.witness))


@pytest.mark.parametrize("seed", range(25))
def test_the_bounds_bracket_the_exact_constant(seed):
    space = Space.of(*random_space(seed, 12))
    k, r_min = [1, 2, 3][seed % 3], [0, 0.05, 0.3, 0.05][seed % 4]
    exact = sp.sparsity_constant(space.distances, k, space.weights, r_min=r_min).lower
    lower, witness = bracket.witnessed(space, k, r_min)
    assert 0.6 * exact < lower <= exact * (1 + 1e-12)
    assert exact <= bracket.certified(space, k, r_min, lower) * (1 + 1e-12) < 3 * exact
    alone = space.distances[np.ix_(witness, witness)], k, space.weights[witness]
    assert sp.sparsity_constant(*alone, r_min=r_min).lower >= lower * (1 - 1e-12)


def test_an_exhausted_budget_still_certifies(monkeypatch):
    space = Space.of(spaced(np.random.default_rng(0).random((60, 2))))
    thorough = bracket.certified(space, 2, 0, 1)
    monkeypatch.setattr(bracket, "_BUDGET", 0)
    assert thorough <= bracket.certified(space, 2, 0, 1) < np.sqrt(60)


@pytest.mark.parametrize("seed", range(10))
def test_a_prior_on_the_plane_is_2_2_sparse(seed):
    distances, weights = random_space(seed, 10)
    assert sp.sparsity_constant(distances, 2, weights).upper <= sp.geometry.NORMED_SPARSITY


@pytest.mark.parametrize("a", [1 / 4, 1 / 3, 0.4, 0.45, 0.49])
def test_the_cantor_law_needs_a_constant_of_one_over_a(a):
    found = sp.sparsity_constant(spaced(cantor_endpoints(a, 6)), np.log(2) / np.log(1 / a))
    assert found.lower == pytest.approx(1 / a)
    assert found.upper < a**-3


def test_a_large_square_is_bracketed():
    found = sp.sparsity_constant(spaced(np.random.default_rng(0).random((300, 2))), 2, r_min=0.05)
    assert not found.exact
    assert 1.65 < found.lower <= 2 < found.upper < 3.4


def test_fast_falling_weights_are_sparse_on_any_set():
    assert sp.sparsity_constant(1 - np.eye(40), 0.5, 0.5 ** np.arange(40)).upper <= 4


def test_duplicates_merge_and_weightless_points_vanish():
    found = sp.sparsity_constant(spaced([5] * 27 + [9, 0, 0, 0]), 1, [1] * 27 + [0, 1, 1, 1])
    assert (found.lower, found.exact, list(found.witness)) == (
        pytest.approx(1 / 0.9),
        True,
        [0, 28],
    )
    assert sp.sparsity_constant(np.zeros((3, 3)), 1).upper == 1


@pytest.mark.parametrize("epsilon", [0.05, 0.4, 0.8, 1.0])
def test_the_dense_subset_is_the_narrowest_and_obeys_the_constant(epsilon):
    distances, weights = random_space(0, 12)
    among = [0, 2, 3, 5, 7, 8, 11]
    found = sp.geometry.dense_subset(distances, epsilon, weights, among=among)
    heavy = [s for s in subsets_of(among) if weights[s].sum() >= epsilon * weights[among].sum()]
    assert found.exact
    assert list(found.members) in heavy
    assert found.diameter == min(width(distances, s) for s in heavy)
    c = sp.sparsity_constant(distances, 2, weights).upper
    assert found.diameter <= c * np.sqrt(epsilon) * width(distances, among)


def test_the_dense_subset_of_a_long_line_is_within_a_factor_of_two():
    x = np.sort(np.random.default_rng(0).normal(size=200))
    found, least = sp.geometry.dense_subset(spaced(x), 0.25), (x[49:] - x[:-49]).min()
    assert (found.exact, len(found.members)) == (False, 50)
    assert least <= found.diameter <= 2 * least


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sp.sparsity_constant(np.ones((2, 3)), 1), "square"),
        (lambda: sp.sparsity_constant([[0, 1], [2, 0]], 1), "symmetric"),
        (lambda: sp.sparsity_constant(np.ones((2, 2)), 1), "diagonal"),
        (lambda: sp.sparsity_constant(1 - np.eye(2), 0), "k must"),
        (lambda: sp.sparsity_constant(1 - np.eye(2), 1, [1, -1]), "negative"),
        (lambda: sp.geometry.dense_subset(1 - np.eye(2), 0.5, among=[5]), "positions"),
        (lambda: sp.geometry.dense_subset(1 - np.eye(2), 1.5), "epsilon"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(sp.InputError, match=message):
        call()
