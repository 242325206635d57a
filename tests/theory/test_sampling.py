import numpy as np
import pytest
from scipy import stats

import sparseprior as sp


def test_rejection_draws_from_an_unnormalised_density():
    draws = sp.rejection_sample(lambda x: x * (1 - x) ** 4, stats.uniform(), 0.1, 5000, rng=0)
    assert draws.shape == (5000,)
    assert stats.kstest(draws, stats.beta(2, 5).cdf).pvalue > 0.01


def test_rejection_draws_vectors_and_categories():
    target, wide = stats.multivariate_normal([1, 0]), stats.multivariate_normal([0, 0], 4)
    vectors = sp.rejection_sample(target.pdf, wide, 5, 4000, rng=0)
    assert vectors.mean(axis=0) == pytest.approx([1, 0], abs=0.06)
    labels = sp.rejection_sample(sp.masses([0.1, 0.9]).pmf, sp.masses([0.5, 0.5]), 2, 4000, rng=0)
    assert labels.mean() == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize(
    ("density", "message"),
    [(stats.beta(2, 5).pdf, "too low"), (np.zeros_like, "Only 0 of"), (np.negative, "negative")],
)
def test_rejection_refuses_what_would_give_wrong_draws_or_none(density, message):
    with pytest.raises(sp.InputError, match=message):
        sp.rejection_sample(density, stats.uniform(), 1.5, 10, rng=0)


def test_sampling_the_estimate_has_the_risk_of_the_estimate():
    prior = sp.priors.dirichlet(np.ones(8))

    def sampler(rows, size, rng):
        return prior.update(rows).estimate().sample(size, rng=rng)

    risk = sp.sampler_risk(prior, 100, sampler, draws=5000, trials=100, rng=0)
    excess = risk.value - sp.bounds.dirichlet(8, 100, 1).upper
    assert -3 * risk.standard_error < excess < risk.floor + 3 * risk.standard_error
    assert 0.005 < risk.floor < sp.bounds.frequencies(8, 5000)


@pytest.mark.parametrize("cells", [[0.0], np.signbit])
def test_a_shifted_sampler_is_off_by_the_mass_that_crosses_the_cut(cells):
    def sampler(rows, size, rng):
        return rng.normal(1, 1, size)

    prior = sp.Prior.from_distributions([stats.norm()])
    risk = sp.sampler_risk(prior, 1, sampler, cells, draws=2000, trials=20, rng=0)
    assert risk.value == pytest.approx(stats.norm.cdf(1) - 0.5, abs=0.01)


def test_a_sampler_needs_cells_and_the_right_shape():
    prior = sp.priors.gaussian_location(1)
    with pytest.raises(sp.InputError, match="State the cells"):
        sp.sampler_risk(prior, 5, lambda rows, size, rng: rng.choice(rows, size))
    with pytest.raises(sp.InputError, match="must return shape"):
        sp.sampler_risk(prior, 5, lambda rows, size, rng: rows, [0])
