import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import sparseprior as sp
from sparseprior.posterior.mixing_weights import best_weights


def mean_log_likelihood(logs, weights):
    return special.logsumexp(logs, b=weights, axis=1).mean()


def by_em(logs, steps=2000):
    likelihoods, weights = special.softmax(logs, axis=1), np.full(logs.shape[1], 1 / logs.shape[1])
    for _ in range(steps):
        weights *= (1 / (likelihoods @ weights)) @ likelihoods / len(logs)
    return mean_log_likelihood(logs, weights)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 10**6), st.integers(1, 200), st.integers(1, 60), st.floats(-2, 4))
def test_the_optimum_beats_em_and_its_certificate_is_true(seed, groups, atoms, sharpness):
    rng = np.random.default_rng(seed)
    centres = rng.integers(-30, 30, atoms) / 6  # some atoms repeat
    logs = -(10**sharpness) * (rng.standard_t(2, (groups, 1)) - centres) ** 2
    best, rough = best_weights(logs.copy(), 1e-9), best_weights(logs.copy(), 0.5)
    assert best.gap <= 1e-9
    assert best.weights.min() >= 0
    assert best.weights.sum() == pytest.approx(1)
    assert best.log_likelihood == pytest.approx(mean_log_likelihood(logs, best.weights))
    assert best.log_likelihood >= by_em(logs, 500) - 1e-8
    assert rough.log_likelihood + rough.gap >= best.log_likelihood - 1e-8


def test_known_weights_are_recovered_and_used():
    rng = np.random.default_rng(0)
    masses, weights = rng.dirichlet(np.ones(6), 4), np.array([0.5, 0.3, 0.2, 0])
    counts = rng.multinomial(15, masses[rng.choice(4, 3000, p=weights)])
    groups, values = np.indices(counts.shape).reshape(2, -1)
    fit = sp.Prior.from_masses(masses).reweight(values, groups, counts=counts.ravel())
    assert fit.weights == pytest.approx(weights, abs=0.03)
    assert fit.log_likelihood == pytest.approx(by_em(counts @ np.log(masses).T), abs=1e-6)
    assert fit.prior.estimate().pmf(range(6)) == pytest.approx(fit.weights @ masses)


def test_an_atom_without_weight_can_come_back():
    prior = sp.Prior.from_distributions([stats.uniform(0, 1), stats.uniform(1, 1)], [1, 0])
    assert prior.reweight([0.5, 1.5, 1.6, 1.7], range(4)).weights == pytest.approx([0.25, 0.75])


def test_a_mixture_is_reweighted_by_component():
    mixture = sp.Prior.mixture([sp.priors.dirichlet([1, 1]), sp.Prior.from_masses([[0, 0, 1]])])
    assert mixture.reweight([0, 1, 0, 2], range(4)).weights == pytest.approx([0.75, 0.25])


def test_what_cannot_be_reweighted_is_refused():
    with pytest.raises(sp.InputError, match="no atoms"):
        sp.priors.dirichlet([1, 1]).reweight([0, 1], [0, 1])
    with pytest.raises(sp.InputError, match="impossible"):
        sp.Prior.from_masses(np.eye(2)).reweight([0, 1], [0, 0])
    with pytest.raises(sp.InputError, match="no rows"):
        sp.Prior.from_masses(np.eye(2)).reweight([], [])
