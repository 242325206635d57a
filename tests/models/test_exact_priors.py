import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import sparseprior as sp


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(0, 10**6), st.integers(1, 9), st.integers(1, 3000))
def test_masses_follow_bayes_rule(seed, atoms, n):
    rng = np.random.default_rng(seed)
    masses, weights = rng.dirichlet(np.ones(5), atoms), rng.dirichlet(np.ones(atoms))
    rows = rng.choice(5, n, p=masses[0])
    expected = special.softmax(np.log(weights) + np.log(masses[:, rows]).sum(axis=1)) @ masses
    estimate = sp.Prior.from_masses(masses, weights).update(rows).estimate()
    assert estimate.pmf(range(5)) == pytest.approx(expected)


@pytest.mark.parametrize(
    "laws",
    [
        [stats.gamma(2), stats.norm(3, 2), stats.uniform(0, 9)],
        [stats.poisson(2), stats.binom(9, 0.5), stats.geom(0.3)],
    ],
    ids=["continuous", "discrete"],
)
def test_scipy_atoms_give_the_exact_mixture(laws):
    groups, before = [[1, 2], [5, 3, 4]], np.array([0.5, 0.2, 0.3])
    prior = sp.Prior.from_distributions(laws, before)
    estimate = prior.update(np.concatenate(groups), [0, 0, 1, 1, 1]).estimate()
    densities = [law.pmf if prior.kind == "count" else law.pdf for law in laws]
    weights = before * np.array([[f(rows).prod() for f in densities] for rows in groups])
    weights /= weights.sum(axis=1, keepdims=True)
    x, p = np.arange(8.0)[:, None], np.array([[0.001], [0.3], [0.99]])
    assert estimate.pdf(x) == pytest.approx(np.hstack([f(x) for f in densities]) @ weights.T)
    assert estimate.cdf(x) == pytest.approx(np.hstack([law.cdf(x) for law in laws]) @ weights.T)
    assert estimate.mean() == pytest.approx(weights @ [law.mean() for law in laws])
    second = weights @ [law.moment(2) for law in laws]
    assert estimate.variance() == pytest.approx(second - estimate.mean() ** 2)
    quantiles = estimate.icdf(p)
    assert (estimate.cdf(quantiles) >= p - 1e-12).all()
    assert (estimate.cdf(quantiles - 1e-6) < p).all()
    assert estimate.sample(20_000, rng=0).mean(axis=0) == pytest.approx(estimate.mean(), abs=0.06)


def test_quantiles_of_a_mixture_reach_its_ends_and_land_on_its_jumps():
    spread = sp.Prior.from_distributions([stats.uniform(0, 1), stats.uniform(3, 1)]).estimate()
    assert spread.icdf([0, 0.25, 0.75, 1]) == pytest.approx([0, 0.5, 3.5, 4])
    lumps = sp.Prior.from_distributions([sp.empirical([0, 1, 7]), sp.empirical([2, 3, 9])])
    assert lumps.estimate().cdf(lumps.estimate().icdf([0.3, 0.6])) == pytest.approx([1 / 3, 2 / 3])


def test_vector_atoms_mix_their_covariances():
    laws = [stats.multivariate_normal([1, 1]), stats.multivariate_normal([-1, -1])]
    prior = sp.Prior.from_distributions(laws)
    assert prior.estimate().covariance() == pytest.approx(np.array([[2, 1], [1, 2]]))
    assert prior.update([[1.0, 0.0]]).estimate().mean() == pytest.approx([np.tanh(1)] * 2)


def test_a_mixture_of_finite_priors_is_the_prior_of_all_their_atoms():
    first, second = [[0.5, 0.5], [0.9, 0.1]], [[0.2, 0.3, 0.5]]
    mixture = sp.Prior.mixture(map(sp.Prior.from_masses, (first, second)), [0.6, 0.4])
    whole = sp.Prior.from_masses([[*row, 0] for row in first] + second, [0.3, 0.3, 0.4])
    rows, groups, x = [0, 0, 0, 1, 2], list("aaabb"), np.arange(3)[:, None]
    for rule in ("mean", "medoid"):
        found, expected = (p.update(rows, groups).estimate(rule).pmf(x) for p in (mixture, whole))
        assert found == pytest.approx(expected)


def test_a_mixture_weighs_a_dirichlet_by_its_evidence():
    mixture = sp.Prior.mixture([sp.priors.dirichlet([1, 1]), sp.Prior.from_masses([[1, 1]])])
    share = (1 / 4) / (1 / 4 + 1 / 8)  # the chances of three zeros
    assert mixture.update([0, 0, 0]).estimate().pmf(0) == pytest.approx(0.5 + share * 0.3)


def test_a_mixture_drops_the_component_that_rules_a_group_out():
    gaussian = sp.priors.gaussian_location(1)
    mixture = sp.Prior.mixture([sp.priors.perturbation(2), gaussian])
    estimate = mixture.update([0.5, 0.6, 3.0], list("aab")).estimate()
    assert estimate.mean()[1] == pytest.approx(1.5)
    assert estimate.cdf(estimate.icdf(0.3)) == pytest.approx([0.3, 0.3])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: sp.Prior.from_masses([[1, 0], [0, 1]]).update([0, 1]),
            "values 0, 1 is impossible",
        ),
        (lambda: sp.Prior.from_masses([[1, 1]]).update(["a"]), "'a' is impossible"),
        (lambda: sp.Prior.from_masses(np.eye(2)).update([0]).update([1]), "impossible"),
        (lambda: sp.Prior.from_masses([0.5, 0.5]), "2 axes"),
        (lambda: sp.Prior.from_masses([[1, -1]]), "be negative"),
        (lambda: sp.Prior.from_masses([[1, 1]], [1, 2]), "2 weights"),
        (lambda: sp.Prior.from_distributions([stats.expon()]).update([-1.0]), "impossible"),
        (lambda: sp.Prior.from_distributions([stats.expon(), stats.poisson(1)]), "all discrete"),
        (lambda: sp.Prior.from_distributions(np.eye(2)), "from_masses"),
        (lambda: sp.Prior.mixture([sp.priors.cantor(), sp.priors.haloes()]), "one kind"),
        (lambda: sp.Prior.mixture([stats.norm()]), "list of priors"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(sp.InputError, match=message):
        call()


def test_likelihood_ratio_of_masses_sets_a_rare_category_aside():
    prior = sp.Prior.from_masses([[0.6, 0.4, 0], [0.2, 0.799, 0.001]])
    check = prior.likelihood_ratio(100, k=1)
    assert (check.everywhere, check.typical, check.exact) == (np.inf, pytest.approx(3), True)
    assert check.tail == pytest.approx(np.sqrt(np.log(100)) / 1000)
    assert check.corollary_applies
    assert not check.theorem_applies
    assert not prior.likelihood_ratio(10_000, k=1).corollary_applies


def test_likelihood_ratio_of_densities():
    bumps = sp.priors.perturbation(2).likelihood_ratio(100, rng=0)
    assert bumps.everywhere == pytest.approx(3, rel=0.03)
    laws = [stats.norm(-1), stats.norm(1)]
    check = sp.Prior.from_distributions(laws).likelihood_ratio(100, k=1, rng=0)
    assert check.typical == pytest.approx(np.exp(2 * (1 + stats.norm.isf(check.tail / 2))))
    assert not check.exact
    cantor = sp.priors.cantor().likelihood_ratio(100, rng=0)
    edge = np.exp(0.5 + stats.norm.isf(cantor.tail / 2))
    assert (cantor.everywhere, cantor.typical) == (np.inf, pytest.approx(edge, rel=0.15))


def test_draws_can_refute_a_condition_but_not_prove_it():
    near = sp.Prior.from_distributions([stats.norm(), stats.norm(0.3)]).likelihood_ratio(1000)
    assert (near.theorem_applies, near.corollary_applies) == (None, None)
    far = sp.Prior.from_distributions([stats.norm(), stats.norm(9)]).likelihood_ratio(1000)
    assert far.theorem_applies is False
    assert (
        sp.Prior.from_masses([[0.6, 0.4], [0.5, 0.5]]).likelihood_ratio(9).theorem_applies is True
    )
