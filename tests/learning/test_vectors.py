"""Learning a prior for several columns, against the truth of simulated tables."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import sparseprior as sp


def flat(rows):
    """(groups, n, columns) as values and groups."""
    groups, n, columns = rows.shape
    return rows.reshape(-1, columns), np.repeat(np.arange(groups), n)


def around(means, n, rng):
    return means[:, None] + rng.normal(size=(len(means), n, means.shape[1]))


def awkward_rows(groups, n, rng):
    """Tiny and skewed, huge, its copy, constant, tenths, binary, often zero, fixed per group."""
    z = 0.7 * (around(rng.normal(size=(groups, 4)), n, rng) + rng.normal(size=(groups, n, 1)))
    a, b, c, d = z.transpose(2, 0, 1)
    fixed = np.broadcast_to(rng.normal(size=(groups, 1)), a.shape)
    columns = np.exp(a) / 1e9, b * 1e9, b * 1e9, a * 0 + 3.7, c.round(1), d > 0, (a + d).clip(0)
    return np.stack([*columns, fixed], axis=2)


def cdfs(prior, rows, units=1):
    """Each column's cdf for each group, at some values of the table."""
    values, groups = flat(rows * units)
    estimate = prior.update(values, groups).estimate()
    return np.array([estimate.marginal(j).cdf(at[:, None]) for j, at in enumerate(values[::9].T)])


@pytest.fixture(scope="module")
def table():
    return awkward_rows(60, 30, np.random.default_rng(0))


@pytest.fixture(scope="module")
def awkward(table):
    return sp.learn(*flat(table), rng=0)


@pytest.fixture(scope="module")
def plain():
    """Three columns of unit Gaussians, whose means are unit Gaussians."""
    rng = np.random.default_rng(1)
    values, groups = flat(around(rng.normal(size=(200, 3)), 30, rng))
    data = pl.DataFrame(values, schema=["x", "y", "z"]).with_columns(group=groups)
    return sp.learn(["x", "y", "z"], "group", data=data, rng=0)


@pytest.mark.parametrize(("columns", "worst"), [(10, 1.15), (100, 1.15), (300, 1.3)])
def test_the_error_of_the_mean_does_not_grow_with_the_columns(columns, worst):
    rng = np.random.default_rng(columns)
    hidden = np.linalg.qr(rng.normal(size=(columns, 3))).Q
    prior = sp.learn(*flat(around(rng.normal(size=(1000, 3)) @ hidden.T, 20, rng)), rng=0)
    means = rng.normal(size=(200, 3)) @ hidden.T
    rows = around(means, 10, rng)
    ours = prior.update(*flat(rows)).estimate().mean()
    ideal = rows.mean(axis=1) @ hidden @ hidden.T * 10 / 11
    errors = [np.linalg.norm(found - means, axis=1).mean() for found in (ours, ideal)]
    assert errors[0] < worst * errors[1]
    loadings, spread = prior.model.directions()
    assert spread == pytest.approx([1, 1, 1], abs=0.15)
    assert np.linalg.norm(loadings @ hidden, axis=1).min() > 0.97


def test_the_log_score_is_near_that_of_the_true_prior(plain):
    rng = np.random.default_rng(2)
    rows = around(rng.normal(size=(400, 3)), 25, rng)
    shown, hidden = rows[:, :5], rows[:, 5:].transpose(1, 0, 2)
    ours = plain.update(*flat(shown)).estimate().logpdf(hidden)
    ideal = stats.norm.logpdf(hidden, shown.sum(axis=1) / 6, np.sqrt(7 / 6)).sum(axis=2)
    assert ours.mean() == pytest.approx(ideal.mean(), abs=0.03)


def test_unlike_covariances_are_better_known_than_from_the_pool_or_the_group():
    rng = np.random.default_rng(3)
    roots = rng.normal(size=(52, 16, 16)) / 4
    rows, truth = rng.normal(size=(52, 200, 16)) @ roots, roots[12:].mT @ roots[12:]
    shown = rows[12:, :20]
    ours = sp.learn(*flat(rows[:12]), rng=0).update(*flat(shown)).estimate().covariance()
    own = np.array([np.cov(group.T) for group in shown])
    errors = [np.linalg.norm(found - truth) for found in (ours, own, truth.mean(axis=0))]
    assert errors[0] < 0.85 * min(errors[1:])


def test_groups_that_mix_the_same_clusters_keep_the_gaps():
    rng = np.random.default_rng(4)
    clusters = np.array([[0, 0], [16, 0], [0, 16], [8, 8]])
    chosen = np.array([rng.choice(4, 40, p=p) for p in rng.dirichlet(np.ones(4), 100)])
    prior = sp.learn(*flat(clusters[chosen] + rng.normal(size=(100, 40, 2))), rng=0)
    samples = prior.update([[0.3, 0.1], [7.5, 8.2], [8.4, 7.7]]).estimate().sample(4000, rng=0)
    distances = np.linalg.norm(samples[:, None] - clusters, axis=2)
    assert (distances.min(axis=1) < 3).mean() > 0.85
    assert np.bincount(distances.argmin(axis=1)).argmax() == 3
    assert (samples > 12).all(axis=1).mean() < 0.005


def test_skewed_columns_get_skewed_estimates():
    rng = np.random.default_rng(5)
    prior = sp.learn(*flat(np.exp(around(0.5 * rng.normal(size=(150, 2)), 40, rng))), rng=0)
    levels = np.array([0.02, 0.25, 0.5, 0.9, 0.99])
    truth = stats.lognorm(np.sqrt(1.25)).ppf(levels)
    assert prior.estimate().marginal(1).cdf(truth) == pytest.approx(levels, abs=0.03)


@pytest.mark.parametrize("rows", [0, 1, 3, 30])
def test_awkward_columns_give_samples_that_could_be_rows(awkward, table, rows):
    estimate = awkward.update(table[0, :rows]).estimate()
    tiny, huge, copy, constant, tenths, binary, zeros, fixed = estimate.sample(4000, rng=0).T
    assert tiny.min() >= 0
    assert 0.2 < np.median(tiny) * 1e9 < 4
    assert np.corrcoef(huge, copy)[0, 1] > 0.99
    assert (constant == 3.7).all()
    assert (tenths == tenths.round(1)).all()
    assert set(binary) == {0, 1}
    assert zeros.min() == 0
    assert 0.1 < (zeros == 0).mean() < 0.9
    assert not rows or np.median(np.abs(fixed - table[0, 0, -1])) < 0.01
    assert np.isfinite(estimate.logpdf(table[0])).all()


def test_steps_and_bounds_give_way_only_for_the_group_that_breaks_them(awkward, table):
    rows = table[:2].copy()
    rows[0, :, 4] += 0.0123
    rows[0, :, 6] -= 5
    broken, intact = awkward.update(*flat(rows)).estimate().sample(500, rng=0).transpose(1, 2, 0)
    assert (broken[4] != broken[4].round(1)).mean() > 0.95
    np.testing.assert_allclose(broken[4], broken[4].round(4), atol=1e-9)
    assert np.median(broken[6]) < -3
    assert (intact[4] == intact[4].round(1)).all()
    assert intact[6].min() == 0


def test_each_column_may_state_its_support_and_step():
    rng, groups = np.random.default_rng(0), np.arange(40).repeat(8)
    values = np.column_stack([rng.beta(3, 0.5, 320), 10 * rng.poisson(3, 320)])
    posterior = sp.fit(values, groups, support=[(0, 1), None], step=[None, 5], rng=0)
    shares, fives = posterior.estimate().sample(200, rng=0).reshape(-1, 2).T
    assert 0 <= shares.min() < 0.99 < shares.max() <= 1
    assert set(fives % 10) == {0, 5}
    with pytest.raises(sp.InputError, match="support"):
        posterior.update([[1.5, 10]], [0])
    with pytest.raises(sp.InputError, match="step has 3 entries"):
        sp.learn(values, groups, step=[1, 2, 3])


def test_units_and_row_order_do_not_matter(awkward, table):
    units = np.array([3.3, 1e-5, 7, 2.54, 0.3048, 12, 1e3, 9])
    values, groups = flat(table * units)
    order = np.random.default_rng(0).permutation(len(values))
    other = sp.learn(values[order], groups[order], rng=0)
    assert cdfs(other, table[:10], units) == pytest.approx(cdfs(awkward, table[:10]), abs=1e-3)


def test_a_group_gets_the_same_estimate_alone_in_a_batch_and_in_parts(awkward, table):
    together = awkward.update(*flat(table[:5])).estimate()
    alone = awkward.update(table[3, 12:]).update(table[3, :12]).estimate()
    assert alone.logpdf(table[3]) == pytest.approx(together.logpdf(table[3][:, None])[:, 3])


@pytest.mark.parametrize("spoiled", [np.s_[0, 0, 1], np.s_[0]], ids=["value", "group"])
def test_what_is_wild_spoils_no_other_group(awkward, table, spoiled):
    rows = table.copy()
    rows[spoiled] *= -1e30
    change = cdfs(sp.learn(*flat(rows), rng=0), table[1:20]) - cdfs(awkward, table[1:20])
    assert np.abs(change).mean(axis=(1, 2)).max() < 0.015


def test_a_wild_value_leaves_the_bulk_of_its_own_group_in_place(plain):
    rows = np.random.default_rng(6).normal(size=(30, 3))
    rows[0, 0] = 1e12
    assert plain.update(rows).estimate().marginal("x").icdf([0.16, 0.84]) == pytest.approx(
        [-1, 1], abs=0.5
    )


@pytest.mark.parametrize("law", [stats.expon(1e4, 1e-3), stats.expon(0, 1e4), stats.dweibull(8)])
def test_a_group_unlike_all_others_converges_to_its_own_data(plain, law):
    levels = np.linspace(0.02, 0.98, 25)
    for rows, error in [(300, 0.1), (20_000, 0.025), (200_000, 0.012)]:
        estimate = plain.update(law.rvs((rows, 3), random_state=0)).estimate()
        assert estimate.marginal("y").cdf(law.ppf(levels)) == pytest.approx(levels, abs=error)


def test_the_joint_density_of_a_large_odd_group_has_no_holes(plain):
    law = stats.gamma(4, scale=0.5)
    hidden = law.rvs((200, 3), random_state=1)
    estimate = plain.update(law.rvs((30_000, 3), random_state=2)).estimate()
    assert estimate.logpdf(hidden).mean() > law.logpdf(hidden).sum(axis=1).mean() - 0.5


def test_a_million_counted_rows_are_taken_at_their_word(plain):
    rows = np.array([[-1.0, 0, 2], [0, 1, -1], [2, -2, 0]])
    weights = np.array([0.5, 0.3, 0.2])
    estimate = plain.update(rows, counts=weights * 1e6).estimate()
    assert estimate.marginal(0).cdf([-0.5, 1, 2.5]) == pytest.approx([0.5, 0.8, 1], abs=3e-3)
    truth = np.cov(rows.T, aweights=weights, ddof=0)
    assert estimate.covariance() == pytest.approx(truth, abs=0.01)


@pytest.mark.parametrize("rows", [0, 5, 80, 5_000])
def test_draws_average_to_the_estimate_and_cover_the_truth(plain, rows):
    rng = np.random.default_rng(rows)
    groups, size = (30 if rows > 100 else 200), 200
    means = rng.normal(size=(groups, 3))
    shown = around(means, max(rows, 1), rng)
    tally = plain.update(*flat(shown))._counted.tally
    tally = tally if rows else tally.empty(groups)
    draws, estimate = plain.model.draw(tally, size, rng), plain.model.mean(tally)
    covered = []
    for column in range(3):
        cut = estimate.marginal(column).icdf(np.array([[0.7]]))
        shares = draws.marginal(column).cdf(cut.repeat(size, axis=1)).reshape(groups, size)
        low, high = np.quantile(shares, [0.05, 0.95], axis=1)
        truth = stats.norm.cdf(cut[0] - means[:, column])
        covered.append((low <= truth) & (truth <= high))
        assert shares.mean() == pytest.approx(0.7, abs=0.01)
    assert 0.84 < np.mean(covered) < 0.98


def test_the_medoid_is_near_the_mean(plain):
    one = plain.update(np.random.default_rng(7).normal(1, 1, (40, 3)))
    medoid = one.estimate("medoid", rng=0)
    assert medoid.mean() == pytest.approx(one.estimate().mean(), abs=0.25)


def test_the_centres_vary_only_where_the_groups_do():
    rng = np.random.default_rng(8)
    prior = sp.learn(*flat(around(rng.normal(size=(300, 1)) * np.ones(5), 20, rng)), rng=0)
    centres, weights = prior.model.centres(400, rng)
    spread = np.linalg.svd(centres.mean() - centres.mean().mean(axis=0), compute_uv=False) / 20
    assert weights.sum() == pytest.approx(1)
    assert spread == pytest.approx([np.sqrt(5), 0, 0, 0, 0], abs=0.25)


@pytest.mark.parametrize("shape", [(2, 2, 2), (3, 2, 50), (2, 60, 3)])
@pytest.mark.parametrize("digits", [-3, 0, 15])
def test_the_smallest_tables_give_proper_laws(shape, digits):
    rows = np.random.default_rng(9).normal(size=shape).round(digits)
    estimate = sp.learn(*flat(rows), rng=0).update(rows[0]).estimate()
    assert np.isfinite(estimate.logpdf(rows[0])).all()
    assert np.linalg.eigvalsh(estimate.covariance()).min() > -1e-9
    assert np.abs(estimate.mean()).max() < 4


def test_a_saved_prior_gives_the_same_estimates(awkward, table, tmp_path):
    awkward.save(tmp_path / "vectors.prior")
    assert (cdfs(sp.load(tmp_path / "vectors.prior"), table[:3]) == cdfs(awkward, table[:3])).all()


@pytest.mark.parametrize(("shape", "found"), [((5, 2), 2), ((5, 4), 4), ((3,), 1)])
def test_rows_of_another_width_are_refused(plain, shape, found):
    with pytest.raises(sp.InputError, match=rf"3 columns \(x, y, z\), but these have {found}"):
        plain.update(np.ones(shape))


def test_plans_past_the_training_groups_sizes_are_extrapolated(plain):
    assert 10 <= plain.learning_curve().checked_rows < 30
    assert plain.rows_needed(0.02).extrapolated
