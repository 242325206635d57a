"""The arithmetic on draws, against SciPy and NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from sparseprior.posterior.bins import dealt
from sparseprior.posterior.intervals import quantiles_of


def test_dealt_rows_are_multinomial_in_each_draw():
    rng, rows = np.random.default_rng(0), np.array([1, 20, 500, 60])
    laws = np.array([[0.5, 0.0, 0.2, 0.3], [0.05, 0.15, 0.8, 0.0]])
    counts = dealt(np.tile(laws, (len(rows), 1, 1)), rows, 20_000, rng).reshape(4, 4, -1, 2)
    assert (rows == counts.sum(axis=1).T).all()
    for own, size in zip(counts, rows, strict=True):
        for found, law in zip(np.moveaxis(own, -1, 0), laws, strict=True):
            assert not found[law == 0].any()
            assert found.mean(axis=1) == pytest.approx(size * law, abs=0.02 * size**0.5)
            expected = stats.multinomial(size, law).cov()
            np.testing.assert_allclose(np.cov(found), expected, atol=0.01 * size)


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.integers(1, 40), st.floats(0, 1) | st.lists(st.floats(0, 1), min_size=1, max_size=3))
def test_quantiles_of_draws_are_numpys(size, levels):
    draws = np.random.default_rng(size).normal(size=(2, 3, size))
    expected = np.quantile(draws, levels, axis=-1, method="weibull")
    np.testing.assert_allclose(quantiles_of(draws, levels), expected, atol=1e-12)
