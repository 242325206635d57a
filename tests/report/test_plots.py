import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from scipy import stats

import sparseprior as sp
from sparseprior.report.views import Bins, band_of

KINDS = ["numbers", "rounded", "categories", "vectors"]


def drawn(thing, **options):
    ax = Figure().subplots()
    assert thing.plot(ax, **options) is ax
    ax.figure.draw_without_rendering()  # which fails if a name is read as a formula
    return ax


def test_a_known_density_is_drawn_on_new_axes():
    ax = sp.Prior.from_distributions([stats.norm(3, 2)]).estimate().plot(color="red")
    (line,) = ax.lines
    x, y = line.get_data()
    np.testing.assert_allclose(y, stats.norm(3, 2).pdf(x), atol=1e-3)
    assert x[0] < -1 and x[-1] > 7 and line.get_color() == "red"
    pyplot.close(ax.figure)


def test_rounded_numbers_show_the_chance_of_each_value(posteriors):
    estimate = posteriors["rounded"]["g15"].estimate()
    x, y = drawn(estimate).lines[0].get_data()
    assert {2, 3, 4} <= set(x) and (np.diff(x) == 1).all()
    np.testing.assert_allclose(y, estimate.pmf(x), atol=1e-12)


def test_bins_leave_no_stripes_in_rounded_data():
    uniform = sp.empirical(np.arange(1000) / 10)
    heights = drawn(uniform).lines[0].get_ydata()[:-1]
    np.testing.assert_allclose(heights, 0.01)


def test_categories_show_their_chances_and_names(posteriors):
    estimate = posteriors["categories"]["g15"].estimate()
    ax = drawn(estimate)
    names = [text.get_text().replace(r"\$", "$") for text in ax.get_xticklabels()]
    np.testing.assert_allclose(ax.lines[0].get_ydata(), estimate.pmf(names))


@pytest.mark.parametrize("kind", KINDS)
def test_batches_show_their_first_members(posteriors, kind):
    posterior = posteriors[kind]
    assert len(drawn(posterior.estimate(), most=3).lines) == 3
    ax = drawn(posterior, most=2)
    assert ax.get_title("right") == "the first 2 of 40"
    assert ax.get_legend().get_texts()[0].get_text() == r"\$\oops\$ (n = 12)"
    assert len(drawn(posterior.prior, draws=5).lines) == 5 + (kind != "vectors")


@pytest.mark.parametrize(("kind", "column"), [("numbers", None), ("vectors", 1)])
def test_a_posterior_shows_its_band_and_rows(posteriors, table, kind, column):
    ax = drawn(posteriors[kind]["g15"], column=column)
    (estimate, rows), (band,) = ax.lines, ax.collections
    np.testing.assert_allclose(np.sort(rows.get_xdata()), table["x"][180:192].sort(), atol=0.01)
    assert band.get_paths()[0].contains_point(estimate.get_xydata()[estimate.get_ydata().argmax()])


def test_the_band_of_a_dirichlet_is_its_beta_interval():
    posterior = sp.priors.dirichlet([2, 3, 5]).update([0, 0, 1])
    low, high = drawn(posterior).collections[0].get_segments()[0][:, 1]
    assert (low, high) == pytest.approx(stats.beta(4, 9).interval(0.9), abs=0.04)


def test_the_band_of_learned_categories_is_their_interval(posteriors):
    posterior = posteriors["categories"]["g15"]
    band = np.array(drawn(posterior).collections[0].get_segments())[:, :, 1]
    expected = posterior.pmf_interval(posterior.estimate().categories)
    np.testing.assert_allclose(band.T, expected, atol=0.05)


def test_each_group_may_have_bins_of_its_own(posteriors):
    posterior = posteriors["vectors"]
    laws, middle = posterior.estimate()._batch, posterior.estimate().marginal(1).median()
    bins = Bins.over(middle - 0.5, middle + 0.5, 3, laws, 1)
    low, high = band_of(bins, posterior._sampler(100, 0).of(slice(0, len(posterior))), 0.9)
    assert ((low < bins.masses(laws)) & (bins.masses(laws) < high)).all()


def test_results_show_their_numbers(posteriors, backtest):
    prior = posteriors["numbers"].prior
    curve, dimension = prior.learning_curve(), sp.sparse_dimension(prior, size=300)
    checked, beyond = (line.get_xydata() for line in drawn(curve).lines)
    np.testing.assert_allclose(np.vstack([checked, beyond[1:]]).T, [curve.rows, curve.values])
    assert checked[-1, 0] <= curve.checked_rows < beyond[1, 0]
    assert drawn(dimension).lines[1].get_ydata()[0] == dimension.k
    ax = drawn(backtest)
    assert ax.get_title() == backtest.verdict
    assert list(ax.lines[0].get_xdata()) == list(backtest.gain_over_alone)
