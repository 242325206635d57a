"""What a learned prior for one numeric column promises."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from tables import NUMERIC, by_group, column, normal_groups, prior_for

import sparseprior as sp

LEVELS = np.linspace(0.01, 0.99, 50)[:, None]


def largest_tv(first, second, factor=1.0):
    """Over fifty bins of each group."""
    cuts = first.icdf(LEVELS)
    gaps = first.cdf(cuts) - second.cdf(cuts * factor + 1e-12 * np.abs(cuts * factor))
    return np.abs(np.diff(gaps, axis=0, prepend=0, append=0)).sum(axis=0).max() / 2


def test_risk_is_near_that_of_the_true_prior():
    rng = np.random.default_rng(0)
    means = rng.normal(size=1_400)
    values = means[:, None] + rng.normal(size=(1_400, 10))
    prior = sp.learn(*by_group(values[:1_000]), rng=0)
    values, means, cuts = values[1_000:], means[1_000:], np.linspace(-8, 8, 161)[:, None]
    conjugate = stats.norm(values.sum(axis=1) / 11, np.sqrt(1 + 1 / 11))

    def risk(law):
        return np.abs(np.diff(law.cdf(cuts) - stats.norm.cdf(cuts, means), axis=0)).sum(0).mean()

    assert risk(prior.update(*by_group(values)).estimate()) < 1.08 * risk(conjugate)


@pytest.mark.parametrize("name", NUMERIC)
def test_held_out_rows_fall_where_the_estimates_say(name):
    values = column(name, groups=200, rows=60, seed=1)
    estimate = prior_for(name).update(*by_group(values[:, :10])).estimate()
    hidden = values[:, 10:].T
    uniform = estimate.cdf(hidden) - np.random.default_rng(0).random(hidden.shape) * estimate.pmf(
        hidden
    )
    assert np.abs(np.quantile(uniform, [0.05, 0.5, 0.95]) - [0.05, 0.5, 0.95]).max() < 0.03


@pytest.mark.parametrize("name", NUMERIC)
def test_samples_moments_and_quantiles_agree_with_the_cdf(name):
    estimate = prior_for(name).update(column(name, seed=2)[0]).estimate()
    draws, quantiles = estimate.sample(200_000, rng=0), estimate.icdf(LEVELS[:, 0])
    assert (np.diff(quantiles) >= 0).all()
    assert (estimate.cdf(quantiles) >= LEVELS[:, 0] - 1e-9).all()
    assert (estimate.cdf(quantiles) - estimate.pmf(quantiles) <= LEVELS[:, 0] + 1e-9).all()
    np.testing.assert_allclose(
        (draws[:, None] <= quantiles).mean(0), estimate.cdf(quantiles), atol=0.004
    )
    assert draws.mean() == pytest.approx(estimate.mean(), abs=0.02 * draws.std())
    assert draws.std() == pytest.approx(estimate.standard_deviation(), rel=0.1)


@pytest.mark.parametrize("name", NUMERIC)
def test_the_sd_is_not_swollen_by_far_tails(name):
    values = column(name, groups=50, rows=2_000, seed=3)
    estimate = prior_for(name).update(*by_group(values[:, :30])).estimate()
    assert np.median(estimate.standard_deviation() / values.std(axis=1)) == pytest.approx(
        1, abs=0.15
    )


def test_the_density_integrates_to_the_cdf():
    estimate = prior_for("continuous").update([0.3, 1.2, -0.4]).estimate()
    x = np.linspace(-40, 40, 800_001)
    np.testing.assert_allclose(np.cumsum(estimate.pdf(x)) * 1e-4, estimate.cdf(x), atol=2e-4)


def test_rounded_estimates_describe_recorded_values():
    estimate = prior_for("rounded").update([41.3, 55.0, 62.7]).estimate()
    recordable = np.arange(0, 50_000) / 10
    np.testing.assert_allclose(
        estimate.pmf(recordable).cumsum(), estimate.cdf(recordable), atol=1e-9
    )
    assert estimate.pmf(50.05) == 0
    assert estimate.cdf(50.09) == estimate.cdf(50.0) < estimate.cdf(50.1)
    assert estimate.pdf(50.0) == pytest.approx(estimate.pmf(50.0) / 0.1)
    draws = estimate.sample(1_000, rng=0)
    assert (draws == np.round(draws, 1)).all()


@pytest.mark.parametrize("name", NUMERIC)
def test_log_density_is_finite_far_past_the_data(name):
    estimate = prior_for(name).update(column(name)[0]).estimate()
    top = column(name).max()
    assert np.isfinite(estimate.logpdf([top + 1, 100 * top, 1e12, 1e100])).all()
    assert estimate.ccdf(column(name)[0].max() + 0.1) > 0


@pytest.mark.parametrize("name", ["rounded", "counts", "zeros"])
def test_data_that_is_never_negative_gets_no_negative_mass(name):
    estimate = prior_for(name).update(*by_group(column(name))).estimate()
    assert not estimate.cdf(-1e-12).any()
    assert (estimate.icdf(0.0) >= 0).all()


def test_a_mass_at_zero_is_a_point_mass():
    assert prior_for("zeros").estimate().pmf(0.0) == pytest.approx(0.4, abs=0.04)


@pytest.mark.parametrize("name", NUMERIC)
@pytest.mark.parametrize("factor", [1e-7, np.pi, 1_000.0])
def test_units_and_row_order_change_nothing(name, factor):
    values, groups = by_group(column(name))
    order = np.random.default_rng(0).permutation(len(values))
    changed = values[order] * factor, groups[order]
    before = prior_for(name).update(values, groups).estimate()
    assert largest_tv(before, sp.learn(*changed, rng=0).update(*changed).estimate(), factor) < 0.001


@pytest.mark.parametrize("name", NUMERIC)
@pytest.mark.parametrize("wild", [1e9 + 0.123, -9_999.0])
def test_one_wild_value_spoils_no_other_group(name, wild):
    values, groups = by_group(column(name))
    spoiled = np.append(values, wild), np.append(groups, 0)
    clean = prior_for(name).update(values[12:], groups[12:]).estimate()
    others = sp.learn(*spoiled, rng=0).update(values[12:], groups[12:]).estimate()
    assert largest_tv(clean, others) < 0.03
    np.testing.assert_allclose(others.standard_deviation(), clean.standard_deviation(), rtol=0.1)


def test_a_wild_value_leaves_the_bulk_of_its_own_group_alone():
    rows = column("continuous", rows=30, seed=4)[0]
    clean, spoiled = (prior_for("continuous").update(r).estimate() for r in (rows, [*rows, 1e9]))
    np.testing.assert_allclose(
        spoiled.icdf([0.25, 0.5, 0.75]), clean.icdf([0.25, 0.5, 0.75]), atol=0.2
    )


STRANGERS = {
    "far": stats.norm(500, 2),
    "far below": stats.norm(-1e6, 1),
    "narrow": stats.norm(0.3, 1e-4),
    "wide": stats.norm(0, 300),
    "two modes": stats.dgamma(30, scale=0.1),
    "flat": stats.uniform(-1, 2),
    "heavy": stats.cauchy(),
}


@pytest.mark.parametrize("name", ["continuous", "counts", "narrow"])
@pytest.mark.parametrize("stranger", STRANGERS)
def test_a_group_unlike_all_others_converges_to_its_own_data(name, stranger):
    truth = STRANGERS[stranger]
    for rows, tolerance in [
        (60, 0.2),
        (2_000, 0.06),
        (50_000, 0.05 if stranger == "heavy" else 0.012),  # its far rows use up the slots
    ]:
        estimate = prior_for(name).update(truth.rvs(rows, random_state=rows)).estimate()
        assert np.abs(estimate.cdf(truth.ppf(LEVELS)) - LEVELS).max() < tolerance


def test_a_million_rows_take_bounded_room_and_give_their_own_distribution():
    truth = stats.gamma(2)
    one = prior_for("continuous").update(truth.rvs(1_000_000, random_state=0))
    assert one.rows == 1_000_000
    assert len(one._counted.tally.values) <= 400
    assert np.abs(one.estimate().cdf(truth.ppf(LEVELS)) - LEVELS).max() < 0.003
    assert one.estimate().mean() == pytest.approx(2, abs=0.01)


@pytest.mark.parametrize("name", NUMERIC)
@pytest.mark.parametrize("value", [0.0, 7.0, -2.5, 1e7])
def test_a_constant_group_learns_its_constant(name, value):
    estimate = prior_for(name).update([value], counts=[200]).estimate()
    assert estimate.pmf(value) > 0.9
    assert estimate.median() == value


def test_an_inferred_step_and_sign_give_way_for_that_group_alone():
    posterior = prior_for("counts").update([0.5, 1.5, 0.5, -3.0, 1, 2], [0, 0, 0, 1, 2, 2])
    assert posterior[0].estimate().pmf(0.5) > 0.05
    assert np.isfinite(posterior[1].estimate().logpdf(-3))
    assert posterior[2].estimate().pmf([0.5, -3]).tolist() == [0, 0]


def test_a_stated_support_or_step_is_a_rule():
    values, groups = by_group(np.random.default_rng(0).beta(0.5, 0.5, (40, 10)))
    prior = sp.learn(values, groups, support=(0, 1), rng=0)
    estimate = prior.update(values, groups).estimate()
    assert estimate.cdf(np.array([[0.0], [1.0]])).tolist() == [[0] * 40, [1] * 40]
    with pytest.raises(sp.InputError, match=r"1\.5 is outside the support"):
        prior.update([1.5])
    with pytest.raises(sp.InputError, match="outside the support"):
        sp.learn(values, groups, support=(0.5, None))
    with pytest.raises(sp.InputError, match="not a multiple of the step"):
        sp.learn(values, groups, kind="count")


def test_counts_stand_for_repeated_rows():
    values, groups = by_group(column("counts"))
    (distinct, owners), counts = np.unique([values, groups], axis=1, return_counts=True)
    counted = sp.learn(distinct, owners, counts=counts, rng=0).update(
        distinct, owners, counts=counts
    )
    assert (
        largest_tv(prior_for("counts").update(values, groups).estimate(), counted.estimate()) < 1e-9
    )


@pytest.mark.parametrize("parameters", [1, 2])
def test_the_prior_reveals_how_many_parameters_the_groups_differ_by(parameters):
    values, _, sd = normal_groups(1_000, 20, seed=5)
    values = values if parameters == 2 else (values - _[:, None]) / sd[:, None] + _[:, None]
    prior = sp.learn(*by_group(values), rng=0)
    assert sp.sparse_dimension(prior, size=1_000).k == pytest.approx(parameters, abs=0.5)


def test_reweighting_moves_a_learned_prior_toward_new_groups():
    shifted = by_group(1 + np.random.default_rng(0).normal(size=(60, 10)))
    before = prior_for("continuous")
    after = before.reweight(*shifted)
    assert after.gap < 1e-6
    assert abs(before.estimate().mean()) < 0.3
    assert after.prior.estimate().mean() == pytest.approx(1, abs=0.2)


numbers = st.one_of(
    st.integers(-3, 3), st.floats(-1e6, 1e6, width=32), st.sampled_from([0.1, 1e-30, 1e100])
)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.lists(numbers, min_size=2, max_size=6), min_size=2, max_size=6),
    st.lists(numbers, max_size=40),
)
def test_any_small_table_gives_real_distributions(table, new):
    groups = [group for group, rows in enumerate(table) for _ in rows]
    values = [value for rows in table for value in rows]
    posterior = sp.learn(values, groups, rng=0).update(values + new, groups + [-1] * len(new))
    estimate = posterior.estimate()
    quantiles = estimate.icdf(LEVELS)
    assert np.isfinite(quantiles).all()
    assert (np.diff(quantiles, axis=0) >= 0).all()
    assert np.isfinite([estimate.mean(), estimate.standard_deviation(), posterior.radius()]).all()
    assert np.isfinite(posterior[0].estimate().logpdf(table[0])).all()


def test_compacting_a_large_ordinary_group_leaves_its_density_smooth():
    estimate = prior_for("continuous").update(stats.norm.rvs(size=3_000, random_state=0)).estimate()
    x = np.linspace(-6, 6, 12_001)
    assert np.abs(estimate.pdf(x) - stats.norm.pdf(x)).sum() / 2_000 < 0.05


def test_identical_groups_of_small_counts_give_their_common_law():
    prior = sp.learn(*by_group(np.random.default_rng(0).poisson(2, (40, 30))), rng=0)
    assert sp.distance(prior.estimate(), stats.poisson(2)) < 0.03


def test_rare_large_rows_keep_their_share():
    rng = np.random.default_rng(0)
    one = prior_for("continuous").update(
        np.append(rng.normal(size=10_000), rng.uniform(10, 20, 20))
    )
    low, high = one.cdf_interval(9)
    assert one.estimate().ccdf(9) == pytest.approx(0.002, rel=0.15)
    assert high - low == pytest.approx(2 * 1.645 * np.sqrt(20) / 10_000, rel=0.3)


@pytest.mark.parametrize(
    "sizes", [[1] * 20 + [5] * 4, [1] * 99 + [2], [1, 20, 20], [2, 1], [1] * 50 + [5_000]]
)
def test_tables_of_mostly_single_rows(sizes):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    values = np.random.default_rng(0).normal(size=len(groups))
    posterior = sp.learn(values, groups, rng=0).update(values, groups)
    assert ((posterior.radius() > 0) & (posterior.radius() < 1)).all()
    assert np.abs(posterior.estimate().median()).max() < 3


@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_a_small_share_of_wide_atoms_does_not_swell_the_sd_of_narrow_groups(offset):
    rng = np.random.default_rng(0)
    rows = by_group(offset + 100 * rng.normal(size=(100, 1)) + rng.normal(size=(100, 12)))
    assert sp.learn(*rows, rng=0).update(*rows).estimate().standard_deviation().max() < 1.6
