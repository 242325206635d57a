"""The tree against the Dirichlet law, which it is when its concentration falls with the mass."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import sparseprior as sp
from sparseprior.distributions.histogram import Histogram
from sparseprior.models.column.forest import DrawnAtoms
from sparseprior.models.column.pieces import Pieces
from sparseprior.models.column.polya_tree import PolyaTree, Update
from sparseprior.models.model import Model

STRENGTHS = np.array([2.0, 40.0])


def updated(masses, counts, strengths):
    rough, even = np.zeros(len(strengths), bool), np.zeros(len(strengths))
    tree = PolyaTree(
        strengths, rough, even, 0.0, (1e15, 1.0), 1e15, 0.0, least_tie=2, ordered=False
    )
    base = Histogram.on_cells(np.arange(len(masses) + 1.0), masses[None])
    counted = np.append(0.0, counts.cumsum())
    pieces = Pieces(base, counted, counts.sum(keepdims=True), counted, None)
    return Update(tree, pieces, np.zeros(1), np.ones(1))


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.tuples(st.floats(0.01, 1), st.integers(0, 60)), min_size=2, max_size=9))
def test_the_mean_is_that_of_a_mixture_of_dirichlet_laws(cells):
    masses, counts = np.array(cells, float).T
    masses /= masses.sum()
    before, after = STRENGTHS[:, None] * masses, STRENGTHS[:, None] * masses + counts
    evidence = (special.gammaln(after) - special.gammaln(before)).sum(axis=1)
    evidence -= special.gammaln(after.sum(axis=1)) - special.gammaln(STRENGTHS)
    expected = special.softmax(evidence) @ (after / after.sum(axis=1, keepdims=True))
    update = updated(masses, counts, STRENGTHS)
    np.testing.assert_allclose(np.diff(update.mean(update.levels).cumulative), expected, atol=1e-6)


def test_draws_have_the_beta_marginals_of_the_dirichlet_law():
    masses, counts = np.array([0.1, 0.2, 0.3, 0.4]), np.array([5.0, 0, 1, 2])
    update = updated(masses, counts, STRENGTHS[1:])
    atoms = DrawnAtoms(update.pieces.base.cumulative, np.zeros((1, 4_000), int))
    draws = update.draw(atoms, np.random.default_rng(0)).laws()
    after = STRENGTHS[1] * masses + counts
    for drawn, own in zip(np.diff(draws.cumulative.reshape(4_000, -1)).T, after, strict=True):
        assert stats.kstest(drawn, stats.beta(own, after.sum() - own).cdf).pvalue > 0.001


@pytest.mark.parametrize("step", [None, 1])
def test_a_quantile_by_one_path_is_that_of_the_whole_tree(step):
    rng, groups = np.random.default_rng(0), np.arange(40).repeat(np.arange(1, 41) ** 2 // 4)
    values = rng.gamma(2 + groups / 10) * 5 * (rng.random(len(groups)) < 0.7)
    posterior = sp.fit(values.round() if step else values, groups, rng=0)
    model, tally = posterior.prior.model, posterior._tally
    levels = np.tile([[0.01], [0.3], [0.9], [0.999]], len(tally))
    by_path = model.quantiles(tally, levels, 50, np.random.default_rng(1))
    whole = Model.quantiles(model, tally, levels, 50, np.random.default_rng(1))
    np.testing.assert_allclose(np.hstack(by_path), np.hstack(whole), 1e-6, 1e-9)
