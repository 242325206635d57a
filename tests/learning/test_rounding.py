import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sparseprior.learning.rounding import find_step

RNG = np.random.default_rng(0)


@settings(derandomize=True, deadline=None)
@given(st.floats(1e-6, 1e6), st.sampled_from([10, 1_000, 100_000]), st.integers(0, 100))
def test_any_step_is_found(step, spread, seed):
    values = np.random.default_rng(seed).integers(-spread, spread, 300) * step
    assert find_step(values) == (pytest.approx(step, rel=1e-6), 0)


def test_unrounded_values_have_no_step():
    assert {find_step(RNG.normal(size=size)) for size in (3, 10, 100, 100_000)} == {(0, 0)}
    assert find_step(RNG.normal(size=5_000).astype(np.float32).astype(float)) == (0, 0)


def test_single_precision_and_arithmetic_noise_are_overlooked():
    tenths = RNG.integers(0, 3_000, 500)
    assert find_step((tenths / 10).astype(np.float32).astype(float)) == (0.1, 0)
    assert find_step(np.concatenate([tenths / 10, tenths * 0.1, (tenths / 10 + 7) - 7])) == (0.1, 0)


def test_a_lattice_need_not_pass_through_zero():
    step, origin = find_step((RNG.integers(40, 100, 200) - 32) / 1.8 + 273.15)
    assert step == pytest.approx(1 / 1.8)
    assert (origin - 273.15) * 1.8 == pytest.approx(round((origin - 273.15) * 1.8))


@pytest.mark.parametrize("stray", [-0.37, 17.123456, 20.5, 99.9])
def test_one_stray_among_many_is_overlooked(stray):
    assert find_step(np.append(np.arange(100.0), stray)) == (1, 0)


@pytest.mark.parametrize("stored", [np.float64, np.float32])
@pytest.mark.parametrize(
    ("first", "factor", "then"),
    [
        (1, 2.54, 2),
        (0, 1609.344, 0),
        (1, 1 / 1.8, 2),
        (0, 1 / 18, 4),
        (2, 1.0837, 2),
        (0, 0.4536, 3),
    ],
)
def test_values_converted_and_rounded_again_keep_their_last_decimal(first, factor, then, stored):
    values = (np.random.default_rng(0).normal(20, 4, 300).round(first) * factor).round(then)
    assert find_step(values.astype(stored).astype(float)) == (10.0**-then, 0)
