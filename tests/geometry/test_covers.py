from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import sparseprior as sp
from sparseprior import geometry


def spaced(points, metric="euclidean"):
    rows = np.reshape(points, (len(points), -1))
    return cdist(rows, rows, metric)


CANTOR = spaced(np.array(list(product([0, 2 / 3], repeat=9))) @ 3.0 ** -np.arange(9))
CANTOR_K = np.log(2) / np.log(3)
CANTOR_RADII = 3.0 ** -np.arange(2, 7)


def test_diameter_and_closed_balls():
    distances = spaced([0, 1, 3])
    assert geometry.diameter(distances) == 3
    assert geometry.ball_mass(distances, 2, [1, 1, 2]) == pytest.approx([0.5, 1, 0.75])


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 10**6), st.floats(0, 1.5))
def test_covers_cover_and_packings_are_separated(seed, radius):
    distances = spaced(np.random.default_rng(seed).integers(0, 9, (40, 2)) / 8)
    centres, packed = geometry.cover(distances, radius), geometry.packing(distances, radius)
    for net in centres, packed:
        assert distances[net].min(axis=0).max() <= radius
    assert (distances[np.ix_(packed, packed)][np.triu_indices(len(packed), 1)] > radius).all()
    assert len(geometry.packing(distances, 2 * radius + 1e-9)) <= len(centres)
    assert radius < 0.01 or len(packed) <= geometry.normed_cover_bound(radius, 1.5, 2)


def test_a_full_cover_reaches_the_lightest_point():
    assert len(geometry.cover(1 - np.eye(3), 0.5, [1, 1e-30, 1e-60])) == 3


@pytest.mark.parametrize("seed", range(20))
def test_most_of_the_mass_is_covered_within_theorem_3_2(seed):
    rng = np.random.default_rng(seed)
    distances, weights = spaced(rng.random((10, 2))), rng.dirichlet(np.ones(10))
    radius, share = rng.uniform(0.3, 1), rng.uniform(0.3, 0.99)
    centres = geometry.cover(distances, radius, weights, share=share)
    reached = [
        weights[(distances[some] <= radius).any(0)].sum() for some in (centres[:-1], centres)
    ]
    assert reached[0] < share <= reached[1]
    c = sp.sparsity_constant(distances, 2, weights).upper
    assert len(centres) <= geometry.sparse_cover_bound(radius, distances.max(), 2, c, share)


def test_every_slope_finds_the_cantor_dimension():
    assouad = geometry.assouad_dimension(CANTOR, CANTOR_RADII, within=1 / 3)
    assert list(assouad.values) == [32, 16, 8, 4, 2]
    assert assouad.k == pytest.approx(CANTOR_K)
    assert geometry.doubling_dimension(CANTOR, CANTOR_RADII, 1 / 3).k == pytest.approx(CANTOR_K)
    assert geometry.ahlfors_regularity(CANTOR, CANTOR_RADII) == pytest.approx((CANTOR_K, 1))


def test_doubling_sees_the_weights_and_assouad_does_not():
    weights = np.prod(list(product([0.25, 0.75], repeat=9)), axis=1)
    doubling = geometry.doubling_dimension(CANTOR, CANTOR_RADII, 1 / 3, weights)
    assert doubling.k == pytest.approx(np.log(4) / np.log(3))
    assert geometry.ahlfors_regularity(CANTOR, CANTOR_RADII, weights, k=CANTOR_K).constant == (
        pytest.approx(3**3)
    )


def test_assouad_takes_the_thickest_part():
    grid = np.array(list(product(range(40), repeat=2)), float)
    tail = np.column_stack([np.arange(40, 440), np.zeros(400)])
    found = geometry.assouad_dimension(spaced(np.vstack([grid, tail])), [0.9, 1.9, 3.9], within=16)
    assert found.k == pytest.approx(2, abs=0.15)


def test_regularity_bounds_covers_and_sparsity():
    k, constant = geometry.ahlfors_regularity(CANTOR, np.geomspace(1e-3, 1, 40), k=CANTOR_K)
    assert len(geometry.packing(CANTOR, 0.01)) <= geometry.regular_cover_bound(0.01, 1, k, constant)
    assert sp.sparsity_constant(CANTOR, k).lower <= geometry.sparsity_from_regularity(constant, k)


def test_constants():
    assert geometry.sparsity_from_covering(9, 2) == 6
    assert geometry.sparsity_from_regularity(4, 4) == 12
    assert geometry.normed_cover_bound(0.5, 1, 3) == 125
    assert geometry.regular_cover_bound(0.5, 1, 2, constant=2) == 144
    assert geometry.sparse_cover_bound(1, diameter=1, k=2, c=2, share=0.9) == 9
    assert geometry.sparse_cover_bound(2, diameter=1, k=2, c=2, share=0.9) == 1


def test_a_slope_needs_two_scales():
    with pytest.raises(sp.InputError, match="two or more radii"):
        geometry.assouad_dimension(CANTOR, [0.1], within=1)


def test_a_count_past_the_range_of_floats_is_infinite():
    assert geometry.sparse_cover_bound(0.01, 1, k=200, c=2, share=0.9) == np.inf
    assert geometry.sparse_cover_bound(1, 1, 200, 2, 0.9) == pytest.approx(np.log(10) * 2.0**200)
    assert geometry.normed_cover_bound(0.01, 1, 200) == np.inf
    assert geometry.regular_cover_bound(0.01, 1, 200, 2) == np.inf
