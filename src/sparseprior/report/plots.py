"""What `.plot()` draws."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from sparseprior.core.arguments import number, whole
from sparseprior.core.types import Array, Seed
from sparseprior.data.tally import Tally
from sparseprior.distributions.batch import Batch
from sparseprior.distributions.distribution import Distribution
from sparseprior.geometry.dimension import SparseDimension
from sparseprior.learning.backtest.result import Backtest
from sparseprior.posterior.effects import Effects
from sparseprior.posterior.intervals import Column, Uncertainty
from sparseprior.posterior.planning import LearningCurve
from sparseprior.posterior.posterior import Posterior
from sparseprior.posterior.prior import Prior
from sparseprior.report import curves
from sparseprior.report.curves import literal
from sparseprior.report.views import Bars, Bins, View, band_of, has_labels, names_of

_BINS, _DRAWS = 48, 400
_NUMBERS_DRAWN, _GRID = 60_000, 80  # for contours
_MOST_IN_A_LEGEND = 12


def plot(thing: object, ax: Axes | None = None, **options: Any) -> Axes:
    """Options that are not ours go to matplotlib, for the main line."""
    draw = next(draw for kind, draw in _DRAWINGS.items() if isinstance(thing, kind))
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
        ax.spines[["top", "right"]].set_visible(False)
    draw(thing, ax, **options)
    return ax


def _estimate(
    estimate: Distribution,
    ax: Axes,
    *,
    column: Column = None,
    bins: int = _BINS,
    most: int = 8,
    **style: Any,
) -> None:
    size, most = max(estimate.batch_shape, default=1), whole("most", most, 1)
    laws = estimate._map(lambda batch, _: batch.take(np.arange(min(most, len(batch)))))[0]
    names = getattr(laws, "names", ())
    if laws.event_shape > (1,) and column is None:
        _contours(ax, laws, names, style)
    else:
        view = _view(ax, laws, column, bins, names, has_labels(laws))
        for masses in view.masses(laws).T:
            _outline(ax, view, masses, style)
    _say_if_cut(ax, len(laws), size)


def _posterior(
    posterior: Posterior,
    ax: Axes,
    *,
    column: Column = None,
    bins: int = _BINS,
    most: int = 4,
    level: float = 0.9,
    **style: Any,
) -> None:
    level = number("level", level, 0, 1, strict=True)
    model, names = posterior.prior.model, posterior.prior.value_names
    first = np.arange(min(whole("most", most, 1), len(posterior)))
    tally = posterior._tally.take(first)
    laws = model.mean(tally)
    if laws.event_shape > (1,) and column is None:
        handles = _contours(ax, laws, names, style)
        for index, centre in enumerate(handles):
            rows = tally.take(slice(index, index + 1)).values[:, :2]
            ax.plot(*rows.T, ".", color=centre.get_color(), alpha=0.5, markeredgewidth=0)
    else:
        view = _view(ax, laws, column, bins, names, model.kind == "categorical")
        block = Uncertainty(model, tally, _DRAWS, np.random.default_rng(0))
        masses, band = view.masses(laws), band_of(view, block, level)
        handles = [_outline(ax, view, each, style) for each in masses.T]
        plain = posterior._counted.take(first).plain.tally
        for index, line in enumerate(handles):
            _band(ax, view, band[:, :, index], line.get_color())
            _rows(ax, view, plain.take(slice(index, index + 1)), names, line.get_color())
    if not posterior.single and len(handles) <= _MOST_IN_A_LEGEND:
        groups = names_of(posterior.groups[: len(tally)])
        entries = [
            f"{name} (n = {n:,.0f})" for name, n in zip(groups, posterior.rows[first], strict=True)
        ]
        ax.legend(handles, map(literal, entries), frameon=False)
    _say_if_cut(ax, len(tally), len(posterior))


def _prior(
    prior: Prior,
    ax: Axes,
    *,
    column: Column = None,
    bins: int = _BINS,
    draws: int = 20,
    rng: Seed = 0,
    **style: Any,
) -> None:
    size, generator = whole("draws", draws, 1), np.random.default_rng(rng)
    centres, weights = prior.model.centres(max(size, 200), generator)
    laws = centres.take(generator.choice(len(centres), size, p=weights))
    if laws.event_shape > (1,) and column is None:
        _contours(ax, laws, prior.value_names, {"color": "C0", **style}, shares=(0.5,))
        return
    view = _view(ax, laws, column, bins, prior.value_names, prior.kind == "categorical")
    for masses in view.masses(laws).T:
        _outline(ax, view, masses, {"color": "C0", "alpha": 0.35, "linewidth": 0.8})
    mean = view.masses(prior.estimate()._batch)[:, 0]
    _outline(ax, view, mean, {"color": "black", "label": "a group with no rows", **style})
    ax.legend(frameon=False)


def _view(
    ax: Axes, laws: Batch, column: Column, bins: int, names: tuple[str, ...], labelled: bool
) -> View:
    """Choose what to show, and label the axes for it."""
    column = 0 if column is None and laws.event_shape else column
    name = column if isinstance(column, str) else _name(names, column)
    view: View
    if column is None and labelled:
        view = Bars.commonest(laws)
        texts = list(map(literal, view.names))
        ax.set_xticks(range(len(texts)), texts, rotation=90 * (len("".join(texts)) > 40))
    else:
        view = Bins.around(laws, whole("bins", bins, 2), column)
    chances = isinstance(view, Bars) or view.is_discrete
    ax.set(xlabel=literal(name), ylabel="chance" if chances else "density")
    return view


def _placed(view: View, masses: Array) -> tuple[Array, Array]:
    """Where masses go, and how high."""
    if isinstance(view, Bars):
        return np.arange(len(view.labels)), masses
    return view.edges[:-1, 0] + view.width / 2, masses / (1 if view.is_discrete else view.width)


def _outline(ax: Axes, view: View, masses: Array, style: dict[str, Any]) -> Any:
    look: dict[str, Any] = {}
    if isinstance(view, Bars):
        look = {"marker": "o", "linestyle": "none"}
    elif view.is_discrete:
        look = {"marker": "o", "markersize": 4}
    x, heights = _placed(view, masses)
    (line,) = ax.plot(x, heights, **look | style)
    ax.update_datalim(np.array([[x[0], 0]]))
    return line


def _band(ax: Axes, view: View, band: Array, colour: Any) -> None:
    x, (low, high) = _placed(view, band)
    if isinstance(view, Bars):
        ax.vlines(x, low, high, colour, alpha=0.25, linewidth=7)
    else:
        ax.fill_between(x, low, high, color=colour, alpha=0.18, linewidth=0)


def _rows(ax: Axes, view: View, rows: Tally, names: tuple[str, ...], colour: Any) -> None:
    """The share of the rows in each category, or a tick at each value that is not far out."""
    if not len(rows.values):
        return
    if isinstance(view, Bars):
        assert rows.levels is not None
        seen = names_of(rows.levels[rows.values.astype(np.int64)])
        shares = dict(zip(seen, rows.counts / rows.rows, strict=True))
        ax.plot([shares.get(name, np.nan) for name in view.names], "x", color=colour)
        return
    column = names.index(view.column) if isinstance(view.column, str) else view.column
    values = rows.values if column is None else rows.values[:, column]
    low, high = view.edges[[0, -1], 0]
    values = values[(1.5 * low - high / 2 < values) & (values < 1.5 * high - low / 2)]
    foot = np.full(len(values), 0.02)
    ax.plot(values, foot, "|", color=colour, markersize=10, transform=ax.get_xaxis_transform())


def _contours(
    ax: Axes,
    laws: Batch,
    names: tuple[str, ...],
    style: dict[str, Any],
    shares: tuple[float, ...] = (0.9, 0.5),
) -> list[Any]:
    """In the first two columns, each member's median and the regions that hold these shares."""
    from scipy.ndimage import gaussian_filter

    ax.set(xlabel=literal(_name(names, 0)), ylabel=literal(_name(names, 1)))
    centres, size = [], max(_NUMBERS_DRAWN // max(laws.event_shape), 2_000)
    tail = (1 - max(shares)) / 5
    for points in laws.sample(size, np.random.default_rng(0))[:, :, :2].swapaxes(0, 1):
        low, middle, high = np.quantile(points, [tail, 0.5, 1 - tail], axis=0)
        margin = np.where(high > low, (high - low) / 3, 0.5)
        counts, edges = np.histogramdd(
            points, _GRID, list(zip(low - margin, high + margin, strict=True))
        )
        density = gaussian_filter(counts, 1.8)
        descending = np.sort(density, axis=None)[::-1]
        levels = np.interp(shares, descending.cumsum() / size, descending)
        centres += ax.plot(*middle, "+", **style)
        x, y = ((each[1:] + each[:-1]) / 2 for each in edges)
        colour = [centres[-1].get_color()]
        ax.contour(x, y, density.T, np.unique(levels), colors=colour, linewidths=1, alpha=0.7)
    return centres


def _name(names: tuple[str, ...], column: int | None) -> str:
    if -len(names) <= (column or 0) < len(names):
        return names[column or 0]
    return "value" if column is None else f"column {column}"


def _say_if_cut(ax: Axes, shown: int, total: int) -> None:
    if shown < total:
        ax.set_title(f"the first {shown:,} of {total:,}", loc="right", fontsize="small")


_DRAWINGS: dict[type, Callable[..., None]] = {
    Distribution: _estimate,
    Posterior: _posterior,
    Prior: _prior,
    LearningCurve: curves.learning_curve,
    Effects: curves.effects,
    Backtest: curves.backtest,
    SparseDimension: curves.sparse_dimension,
}
