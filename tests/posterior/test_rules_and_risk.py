import numpy as np
import pytest
from scipy import special, stats
from scipy.spatial.distance import cdist

import sparseprior as sp

ATOMS = np.random.default_rng(0).dirichlet([2, 2, 2, 2], 500)
PRIOR = sp.Prior.from_masses(ATOMS)


@pytest.mark.parametrize("n", [3, 40, 400])
def test_rules_match_their_definitions(n):
    counts = np.random.default_rng(n).multinomial(n, ATOMS[:20])
    groups, values = np.indices(counts.shape).reshape(2, -1)
    posterior = PRIOR.update(values, groups, counts=counts.ravel())
    weights = special.softmax(counts @ np.log(ATOMS).T, axis=1)
    apart = cdist(ATOMS, ATOMS, "cityblock") / 2

    def chosen(rule, **options):
        return posterior.estimate(rule, **options).pmf(np.arange(4)[:, None]).T

    assert chosen("medoid") == pytest.approx(ATOMS[(weights @ apart).argmin(axis=1)])
    for radius, options in [(0.05, {"radius": 0.05}), (np.sqrt(3 * np.log(n) / n), {"k": 3})]:
        masses = weights @ (apart <= radius)
        tied = masses >= masses.max(axis=1, keepdims=True) - 1e-12
        best = np.where(tied, weights @ apart, np.inf).argmin(axis=1)
        assert chosen("ball", **options) == pytest.approx(ATOMS[best])


def test_the_ball_takes_the_cluster_where_the_medoid_takes_the_middle():
    chances = np.array([0.1, 0.11, 0.5, 0.7, 0.9])
    prior = sp.Prior.from_masses(np.column_stack([chances, 1 - chances]), [21, 20, 20, 20, 19])
    assert prior.estimate("medoid").pmf(0) == pytest.approx(0.5)
    assert prior.estimate("ball", radius=0.05).pmf(0) == pytest.approx(0.11)


def test_the_default_radius_comes_from_the_dimension_of_the_atoms():
    def k_of(prior):
        return sp.contraction(prior, [100], trials=2).radius[0] ** 2 * 100 / np.log(100)

    assert k_of(PRIOR) == pytest.approx(3, abs=0.4)
    assert k_of(sp.Prior.from_masses(ATOMS[:4])) == pytest.approx(2)


def test_a_large_finite_prior_is_thinned_only_while_its_posterior_is_wide():
    posterior = PRIOR.update(range(4), counts=np.round(2000 * ATOMS[7]))
    few, every = posterior.estimate("medoid", candidates=100), posterior.estimate("medoid")
    assert sp.distance(few, every) == 0
    assert sp.distance(PRIOR.estimate("medoid", candidates=100, rng=0), PRIOR.estimate()) < 0.15


def test_a_random_rule_gives_a_group_the_same_answer_alone_or_among_others():
    posterior = sp.priors.gaussian_location(1).update([0.0, 1, 2, 3], list("abbc"))
    together = posterior.estimate("ball", rng=5)
    assert together.mean()[1] == together[1].mean() == posterior["b"].estimate("ball", rng=5).mean()
    assert together.mean() == pytest.approx([0, 1, 1.5], abs=0.1)


@pytest.mark.parametrize(
    ("n", "expected"),
    [(10, [0.152, 0.154, 0.154]), (100, [0.056, 0.055, 0.059]), (1000, [0.0062, 0.0049, 0.0052])],
)
def test_reference_risks_on_500_atoms(n, expected):
    rules = [("mean", {}), ("medoid", {}), ("ball", {"k": 3})]
    risks = [sp.bayes_risk(PRIOR, n, rule, rng=0, **options).value for rule, options in rules]
    assert risks == pytest.approx(expected, rel=0.06, abs=0.0015)
    assert max(risks) < sp.bounds.finite_prior(np.ones(500), n)


def test_risk_and_its_standard_error_match_an_exact_sum():
    prior = sp.Prior.from_masses([[0.2, 0.8], [0.5, 0.5], [0.8, 0.2]])
    values, errors = np.array([sp.bayes_risk(prior, 10, trials=200, rng=i) for i in range(60)]).T
    assert values.mean() == pytest.approx(0.080281, abs=0.003)
    assert values.std() == pytest.approx(errors.mean(), rel=0.25)


def test_risk_under_scipy_atoms_matches_the_same_atoms_as_masses():
    edges = np.r_[0, np.linspace(0.02, 14, 300), np.inf]
    laws = [stats.gamma(shape) for shape in (2, 2.5, 3)]
    binned = sp.Prior.from_masses([np.diff(law.cdf(edges)) for law in laws])
    risk = sp.bayes_risk(sp.Prior.from_distributions(laws), 10, trials=400, rng=0)
    expected = sp.bayes_risk(binned, 10, trials=4000, rng=0).value
    assert risk.value == pytest.approx(expected, abs=3 * risk.standard_error)


def test_an_estimator_is_given_real_rows():
    def plug_in(rows):
        assert len(np.unique(rows)) == 25
        return stats.norm(rows.mean())

    risk = sp.bayes_risk(sp.priors.gaussian_location(1), 25, plug_in, "w1", trials=400, rng=0)
    assert risk.value == pytest.approx(np.sqrt(2 / np.pi / 25), abs=3 * risk.standard_error)


def test_the_truth_may_be_of_another_kind():
    coin, poisson = sp.Prior.from_masses([[0.5, 0.5]]), stats.poisson(1)
    counts = sp.Prior.from_distributions([poisson])
    assert sp.bayes_risk(counts, 5, truth=coin).value == pytest.approx(poisson.sf(1))
    biased = sp.Prior.from_distributions([stats.bernoulli(0.8)])
    assert sp.bayes_risk(coin, 5, truth=biased, trials=5).value == pytest.approx(0.3)


@pytest.mark.parametrize("columns", [1, 2])
def test_a_learned_prior_takes_every_rule_and_nears_the_true_one(columns):
    truth, rng = sp.priors.gaussian_location(1, columns), np.random.default_rng(0)
    rows = rng.normal(size=(200, 20, columns))
    rows[..., 0] += rng.normal(size=(200, 1))
    prior = sp.learn(rows.reshape(-1, columns), np.repeat(np.arange(200), 20), rng=0)
    posterior = prior.update(rows[0])
    for rule in ("medoid", "ball"):
        chosen = posterior.estimate(rule, candidates=32, rng=0)
        assert sp.distance(chosen, posterior.estimate(), rng=0) < 0.15
    ours, best = (
        sp.bayes_risk(p, 20, truth=truth, trials=256, rng=0).value for p in (prior, truth)
    )
    assert 0.9 * best < ours < 1.35 * best


def test_a_prior_learned_on_words_knows_its_own_risk():
    rng = np.random.default_rng(0)
    codes = [rng.choice(4, 20, p=masses) for masses in ATOMS[:300]]
    prior = sp.learn(np.array(list("abcd"))[np.ravel(codes)], np.repeat(np.arange(300), 20), rng=0)
    expected = sp.bounds.dirichlet(4, 20, alpha=2).upper
    assert sp.bayes_risk(prior, 20, rng=0).value == pytest.approx(expected, rel=0.1)


def test_contraction_follows_the_gaussian_formula():
    sizes = np.array([100, 10_000])
    prior = sp.priors.gaussian_location(1)
    curve = sp.contraction(prior, sizes, lambda n: n**-0.5, metric="w1", trials=600, rng=0)
    # A posterior draw misses the truth by a normal of variance 2 / n.
    assert curve.outside == pytest.approx(2 * stats.norm.sf(0.5**0.5), abs=0.03)
    assert curve.reach[0] / curve.reach[1] == pytest.approx(10, rel=0.08)
    default = sp.contraction(prior, sizes, trials=20, rng=0)
    assert default.radius == pytest.approx(np.sqrt(np.log(sizes) / sizes))
    assert (default.outside < 0.01).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: PRIOR.estimate("mode"), "mean, medoid, ball"),
        (lambda: PRIOR.estimate("medoid", radius=0.1), "belongs to"),
        (lambda: PRIOR.estimate("ball", radius=-1), "radius must be"),
        (lambda: PRIOR.estimate("ball", metric="l2"), "metric must be"),
        (lambda: sp.bayes_risk(PRIOR, -1), "n must be"),
        (lambda: sp.bayes_risk(PRIOR, 5, truth=stats.norm()), "A Prior is needed"),
        (lambda: sp.bayes_risk(PRIOR, 5, truth=sp.priors.haloes()), "shape"),
        (lambda: sp.bayes_risk(PRIOR, 5, lambda rows: rows), "not a distribution"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(sp.InputError, match=message):
        call()
