import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

import sparseprior as sp
from sparseprior.distributions.blend import blend
from sparseprior.distributions.from_scipy import FromScipy
from sparseprior.distributions.masses import Masses

quickly = settings(derandomize=True, deadline=None, max_examples=40)
samples = st.lists(st.integers(-6, 6), min_size=1, max_size=12)


def kernel_mean(x, y, bandwidth=1.0):
    gaps = cdist(np.reshape(x, (len(x), -1)), np.reshape(y, (len(y), -1)), "sqeuclidean")
    return np.exp(-gaps / (2 * bandwidth**2)).mean()


def by_definition(p, q, metric):
    cells = np.arange(len(p))
    return {
        "tv": lambda: abs(p - q).sum() / 2,
        "hellinger": lambda: np.linalg.norm(np.sqrt(p) - np.sqrt(q)) / np.sqrt(2),
        "kl": lambda: stats.entropy(p, q),
        "w1": lambda: stats.wasserstein_distance(cells, cells, p, q),
        "mmd": lambda: np.sqrt((p - q) @ np.exp(-((cells[:, None] - cells) ** 2) / 2) @ (p - q)),
    }[metric]()


@pytest.mark.parametrize("metric", ["tv", "hellinger", "kl", "w1", "mmd"])
def test_masses_match_the_definitions_singly_paired_and_crossed(metric):
    rows = np.random.default_rng(0).multinomial(20, np.full(7, 1 / 7), size=11) / 20
    expected = np.array([[by_definition(p, q, metric) for q in rows] for p in rows])
    matrix = sp.pairwise(sp.masses(rows), metric)
    assert matrix.exact
    np.testing.assert_allclose(matrix, expected, atol=1e-12)
    listed = sp.pairwise([sp.masses(row) for row in rows[:3]], metric, others=sp.masses(rows))
    np.testing.assert_allclose(listed, expected[:3], atol=1e-7)
    paired = sp.distance(sp.masses(rows[2]), sp.masses(rows), metric)
    np.testing.assert_allclose(paired, expected[2], atol=1e-7)


def test_large_batches_are_filled_in_every_tile_and_block():
    rows = np.random.default_rng(0).dirichlet(np.ones(37), size=2301)
    expected = cdist(rows[:301], rows[:301], "cityblock") / 2
    np.testing.assert_allclose(sp.pairwise(sp.masses(rows[:301])), expected, atol=1e-14)
    paired = sp.distance(sp.masses(rows), sp.masses(rows[::-1]))
    np.testing.assert_allclose(paired, abs(rows - rows[::-1]).sum(axis=1) / 2, atol=1e-14)


@quickly
@given(samples, samples, st.sampled_from(["tv", "hellinger", "kl", "w1", "mmd"]))
def test_samples_of_unequal_sizes_match_the_definitions(x, y, metric):
    p, q = (np.bincount(np.add(values, 6), minlength=13) / len(values) for values in (x, y))
    expected = pytest.approx(by_definition(p, q, metric), abs=1e-7)
    assert sp.distance(sp.empirical(x), sp.empirical(y), metric) == expected
    assert sp.distance(sp.masses(p), sp.empirical(np.add(y, 6)), metric) == expected


@quickly
@given(samples, samples)
def test_hellinger_and_kl_bracket_total_variation(x, y):
    p, q = sp.empirical(x), sp.empirical(y)
    tv, h, kl = (sp.distance(p, q, metric) for metric in ("tv", "hellinger", "kl"))
    assert h**2 - 1e-12 <= tv <= min(h * np.sqrt(2 - h**2), np.sqrt(kl / 2)) + 1e-12


def test_all_pairs_w1_matches_scipy():
    rng = np.random.default_rng(0)
    data = [rng.normal(rng.normal(), size=rng.integers(1, 60)) for _ in range(70)]
    expected = [[stats.wasserstein_distance(x, y) for y in data] for x in data[::9]]
    matrix = sp.pairwise([sp.empirical(x) for x in data], "w1")
    np.testing.assert_allclose(matrix[::9], expected, atol=1e-12)


def test_weights_count_as_repeats():
    weighted = sp.empirical([3, 1, 7], weights=[2, 1, 0])
    assert sp.distance(weighted, sp.empirical([1, 3, 3])) == pytest.approx(0)


def test_vectors_match_an_assignment_and_the_kernel_sums():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(20, 3)), rng.normal(1, size=(10, 3))
    p, q = sp.empirical(x), sp.empirical(y)
    costs = cdist(x, np.repeat(y, 2, axis=0))
    w1 = sp.distance(p, q, "w1")
    assert w1.exact
    assert w1 == pytest.approx(costs[linear_sum_assignment(costs)].mean())
    square = kernel_mean(x, x, 2) + kernel_mean(y, y, 2) - 2 * kernel_mean(x, y, 2)
    assert sp.distance(p, q, "mmd", bandwidth=2) == pytest.approx(np.sqrt(square))
    assert sp.distance(p, sp.empirical(x[:5])) == pytest.approx(0.75)


def test_labels_are_matched_by_name_and_unseen_mass_is_one_more_cell():
    p = sp.Distribution._of(Masses(np.array(["a", "b"]), np.array([[0.5, 0.3]])), single=True)
    q = sp.Distribution._of(Masses(np.array(["b", "c"]), np.array([[0.5, 0.4]])), single=True)
    assert sp.distance(p, q) == pytest.approx((0.5 + 0.2 + 0.4 + 0.1) / 2)
    assert sp.distance(p, q, "ipm", functions=[lambda x: x == "a"]) == pytest.approx(5 / 8)
    with pytest.raises(sp.InputError, match="needs numbers"):
        sp.distance(p, q, "w1")


def test_discrete_scipy_laws_are_finite_sums():
    low, high = stats.poisson(1), stats.poisson(900)
    assert sp.distance(low, high, "kl") == pytest.approx(np.log(1 / 900) + 899)
    assert sp.distance(low, high, "w1") == pytest.approx(899)
    hellinger = sp.distance(low, stats.poisson(4), "hellinger")
    assert hellinger.exact
    assert hellinger == pytest.approx(np.sqrt(1 - np.exp(-0.5)))
    assert sp.distance(stats.Binomial(n=2, p=0.5), sp.masses([0.25, 0.5, 0.25])) < 1e-12
    halves = stats.rv_discrete(values=([0.5, 2.25], [0.5, 0.5]))
    assert sp.distance(halves, sp.empirical([0.5])) == pytest.approx(0.5)


@pytest.mark.parametrize("metric", ["tv", "hellinger", "kl", "w1"])
def test_a_mixture_of_discrete_laws_is_discrete(metric):
    parts, counts = [stats.poisson(2), stats.poisson(6)], np.arange(60)
    mixture = sp.Distribution._of(blend(FromScipy.of(parts), np.array([[0.3, 0.7]])), single=True)
    p, q = parts[0].pmf(counts), mixture.pmf(counts)
    assert sp.distance(parts[0], mixture, metric) == pytest.approx(by_definition(p, q, metric))
    assert sp.distance(mixture, parts[0], metric) == pytest.approx(by_definition(q, p, metric))


def test_a_tail_too_long_to_list_is_not_called_exact():
    found = sp.distance(stats.zipf(2), stats.zipf(3))
    assert found.method == "integrated"
    assert found == pytest.approx(stats.zipf(3).pmf(1) - stats.zipf(2).pmf(1), abs=1e-5)


def test_a_sample_shares_no_mass_with_a_density():
    p, q = sp.empirical([0.0, 1.0]), stats.norm()
    assert sp.distance(p, q) == sp.distance(q, p) == sp.distance(q, p, "hellinger") == 1
    assert sp.distance(p, q, "kl") == sp.distance(q, p, "kl") == np.inf


def test_results_behave_as_floats_and_arrays():
    one = pickle.loads(pickle.dumps(sp.distance(sp.masses([1]), sp.masses([0.5, 0.5]))))
    assert (one, one.exact, one.standard_error, f"{one}") == (0.5, True, 0, "0.5")
    matrix = sp.pairwise(sp.masses(np.eye(2)))
    assert type(matrix[0]) is type(matrix + 1) is np.ndarray
    assert isinstance(matrix.max(), float)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sp.distance([0.5, 0.5], [0.2, 0.8]), "sp.masses"),
        (lambda: sp.pairwise(np.eye(3)), "sp.masses"),
        (lambda: sp.pairwise([]), "empty"),
        (lambda: sp.masses([1, 2]), "add up to 1, not 3"),
        (lambda: sp.masses([1.5, -0.5]), "negative"),
        (lambda: sp.empirical([1, np.nan]), "finite"),
        (lambda: sp.empirical([]), "shape"),
        (lambda: sp.empirical([1, 2], weights=[1]), "1 weights for 2"),
        (lambda: sp.distance(stats.norm(), stats.norm(), "l2"), "one of tv"),
        (lambda: sp.distance(stats.norm(), stats.norm(), "ipm"), "functions"),
        (lambda: sp.distance(stats.norm(), stats.norm(), "mmd", bandwidth=0), "bandwidth"),
        (lambda: sp.distance(stats.norm(), stats.t(3), "ipm", functions=[np.sum]), "one number"),
        (lambda: sp.distance(stats.norm([0, 1]), stats.norm()), "array parameters"),
        (lambda: sp.distance(stats.norm(0, -1), stats.norm()), "outside their range"),
        (lambda: sp.distance(stats.gamma, stats.norm()), "its parameters"),
        (lambda: sp.distance(sp.empirical([[1, 2]]), stats.norm()), "shape"),
        (lambda: sp.distance(sp.masses(np.eye(2)), sp.masses(np.eye(3))), "2 distributions"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(sp.InputError, match=message):
        call()
