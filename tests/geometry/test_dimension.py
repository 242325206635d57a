from dataclasses import dataclass

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import cdist

import sparseprior as sp
from sparseprior.distances import simulated
from sparseprior.distances.between import cross
from sparseprior.distributions.normal import Normal
from sparseprior.models.model import Model

ATOMS = 5000


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def cantor(a, rng):
    return rng.choice([0, 1 - a], (ATOMS, 25)) @ a ** np.arange(25)


def segment_and_cube(cube_share, rng, offset=3.0, size=ATOMS):
    points = rng.random((size, 3))
    points[round(size * cube_share) :, 1:] = 0.5 + offset
    return points


def atom_and_square(rng):
    return np.vstack([np.full((ATOMS // 2, 2), 0.3), rng.random((ATOMS // 2, 2))])


@pytest.mark.parametrize(
    ("draw", "k", "tolerance"),
    [
        (lambda rng: rng.random(ATOMS), 1, 0.06),
        (lambda rng: rng.random((ATOMS, 2)), 2, 0.06),
        (lambda rng: rng.random((ATOMS, 3)), 3, 0.06),
        (lambda rng: rng.normal(size=(ATOMS, 3)), 3, 0.06),
        (lambda rng: cantor(1 / 3, rng), np.log(2) / np.log(3), 0.06),
        (lambda rng: cantor(1 / 4, rng), 0.5, 0.06),
        (lambda rng: rng.random((ATOMS, 5)), 5, 0.15),
        (atom_and_square, 2, 0.15),
        (lambda rng: segment_and_cube(0.5, rng), 3, 0.15),
        (lambda rng: segment_and_cube(0.5, rng, offset=0), 3, 0.15),
        (lambda rng: segment_and_cube(0.1, rng), 3, 0.15),
        (lambda rng: segment_and_cube(0.1, rng, offset=0), 3, 0.15),
        (lambda rng: segment_and_cube(0.03, rng), 1, 0.06),
    ],
)
def test_known_dimensions(draw, k, tolerance, rng):
    found = sp.sparse_dimension(draw(rng))
    assert found.k == pytest.approx(k, rel=tolerance)
    assert 0.75 * k < found.interval[0] <= k <= found.interval[1] < 1.25 * k


def test_the_gaussian_family_in_a_thousand_columns(rng):
    means = rng.normal(size=(ATOMS, 3))
    means *= rng.random((ATOMS, 1)) ** (1 / 3) / np.linalg.norm(means, axis=1, keepdims=True)
    family = sp.Distribution._of(Normal(means, 1.0, 1000))
    assert sp.sparse_dimension(family).k == pytest.approx(3, rel=0.06)


def test_the_dimension_grows_with_the_number_of_bumps(rng):
    def perturbed(bumps):
        signs = rng.choice([-0.5, 0.5], (2000, bumps))
        return sp.masses(np.hstack([1 + signs, 1 - signs]) / (2 * bumps))

    small, medium, large = (sp.sparse_dimension(perturbed(bumps)).k for bumps in (16, 32, 64))
    assert 3 < small < medium / 1.5 < large / 1.5**2


def test_weights_choose_the_component_and_leave_its_dimension_alone(rng):
    points = segment_and_cube(0.5, rng, size=3000)
    in_cube = np.arange(3000) < 1500
    noisy = rng.exponential(size=3000)
    heavy = sp.sparse_dimension(points, noisy)
    assert (heavy.k, heavy.share) == pytest.approx((3, 0.5), rel=0.1)
    light = np.where(in_cube, 0.02, 1) * noisy
    assert sp.sparse_dimension(points, light).k == pytest.approx(1, rel=0.06)
    assert sp.sparse_dimension(points, light, min_share=0.01).k == heavy.k


def test_duplicates_rotation_and_precomputing_change_nothing(rng):
    points = rng.random((600, 2))
    expected = pytest.approx(sp.sparse_dimension(points).k)
    repeated = np.repeat(points, 3, axis=0)
    assert sp.sparse_dimension(repeated).k == expected
    assert sp.sparse_dimension(cdist(repeated, repeated), metric="precomputed").k == expected
    embedded = 1e3 + points @ stats.ortho_group.rvs(20, random_state=0)[:2]
    assert sp.sparse_dimension(embedded).k == expected


def test_a_light_component_is_found_among_more_points_than_are_queried(rng):
    points = segment_and_cube(0.1, rng, size=12_000) @ stats.ortho_group.rvs(8, random_state=0)[:3]
    assert sp.sparse_dimension(points).k == pytest.approx(3, rel=0.1)


def test_a_long_list_of_distributions_is_sampled_by_weight(rng):
    rows = np.vstack([rng.dirichlet(np.ones(4), 20_000), np.zeros((20_000, 4))])
    rows[20_000:, :2] = rng.dirichlet(np.ones(2), 20_000)
    found = sp.sparse_dimension(sp.masses(rows), np.repeat([1, 4], 20_000))
    assert (found.k, found.share) == pytest.approx((3, 0.2), rel=0.15)


def test_the_profile_shows_a_thin_strip_turn_into_a_line(rng):
    profile = sp.sparse_dimension(rng.random((ATOMS, 2)) * [1, 0.002]).profile
    assert (np.diff(profile.scales) > 0).all()
    assert profile.dimensions[0] > 1.5 > 1.1 > profile.dimensions[-1]


def test_a_point_mass_has_no_dimension(rng):
    assert sp.sparse_dimension(np.ones((40, 2))).k == 0
    assert sp.sparse_dimension(rng.random((500, 2)), [1e5] + [1] * 499).k == 0


def test_equidistant_points_have_no_finite_dimension():
    assert sp.sparse_dimension(sp.masses(np.eye(80))).k == np.inf


@dataclass(frozen=True)
class ShiftedAndStretched(Model):
    """Gamma laws with two free parameters."""

    kind = "continuous"
    describe = mean = draw = None

    def centres(self, size, rng):
        edges = np.linspace(0, 30, 101)[:, None]
        cdfs = stats.gamma.cdf(edges, rng.uniform(2, 4, size), scale=rng.uniform(1, 2, size))
        masses = np.diff(cdfs, axis=0) / cdfs[-1]
        return sp.masses(masses.T)._batch, np.full(size, 1 / size)


@pytest.mark.parametrize("metric", [None, "hellinger", "w1"])
def test_a_prior_is_measured_on_its_centres(metric):
    found = sp.sparse_dimension(sp.Prior(ShiftedAndStretched()), metric=metric, size=1000)
    assert found.k == pytest.approx(2, rel=0.1)


def test_shared_draws_keep_the_geometry_of_vector_densities(rng):
    family = Normal(rng.random((400, 2)), 1.0, 3)
    masses = simulated.on_shared_draws(family, rng)
    np.testing.assert_allclose(cross(masses).value, cross(family).value, rtol=0.06)
    assert sp.sparse_dimension(sp.Distribution._of(masses)).k == pytest.approx(2, rel=0.1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sp.sparse_dimension(np.arange(5)), "too few"),
        (lambda: sp.sparse_dimension([[1, np.nan]]), "finite"),
        (lambda: sp.sparse_dimension(np.eye(20), metric="tv"), "sp.masses"),
        (lambda: sp.sparse_dimension(sp.masses(np.eye(20)), metric="kl"), "not 'kl'"),
        (lambda: sp.sparse_dimension(np.ones((3, 20)), metric="precomputed"), "square"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(sp.InputError, match=message):
        call()
