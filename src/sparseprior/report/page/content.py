"""Everything that the page shows, as plain data."""

from base64 import b64encode
from dataclasses import replace
from typing import Any

import numpy as np

from sparseprior.api.geometry import sparse_dimension
from sparseprior.core.errors import InputError
from sparseprior.core.progress import ticker
from sparseprior.core.types import Array
from sparseprior.distributions.assorted import for_all
from sparseprior.distributions.batch import Batch
from sparseprior.learning.backtest.result import Backtest
from sparseprior.posterior.posterior import Posterior
from sparseprior.posterior.prior import Prior
from sparseprior.report.page.directions import Directions, directions_of
from sparseprior.report.views import Bars, Bins, View, bands, ends, names_of

Content = dict[str, Any]

MOST_GROUPS = 10_000
_MOST_COLUMNS = 4
_MOST_NUMBERS = 60_000  # groups times columns, of vectors
_MOST_VECTORS_JUDGED = 8  # rows of a group, for its p-value; more would take most of the time
_BINS = 32
_LEVEL = 0.9
_NARROW = 1 / 5  # groups that fill less of a shared axis each get their own
_SPIKE = 0.45  # a bin with this much mass would flatten the rest, so roots are drawn
_END_SHARE = 0.1
_SLIGHT = 0.002
_LEAST_PEAK = 0.02  # so that a group whose mass lies elsewhere looks flat


def content_of(posterior: Posterior, backtest: Backtest | None) -> Content:
    tick, prior = ticker("Writing the report", 4), posterior.prior
    columns = max(prior.estimate().event_shape, default=1)
    listed = _some_groups(posterior, min(max(_MOST_NUMBERS // columns, 200), MOST_GROUPS))
    laws, names = listed.estimate()._batch, _value_names(posterior, columns)
    categorical = prior.kind == "categorical"
    found = directions_of(laws, categorical=categorical)
    tick()
    most_judged = _MOST_VECTORS_JUDGED if laws.event_shape else None
    p_values = _thinned(listed, most_judged).p_value()
    tick()
    pictures = _pictures(listed, laws, names, found)
    tick()
    curve, dimension = prior.learning_curve(), _dimension(prior)
    tick()
    values = ", ".join(names) if columns <= _MOST_COLUMNS else f"{columns:,} columns"
    groups = ", ".join(posterior._counted.group_names or prior.group_names) or "group"
    return {
        "title": f"{values} by {groups}",
        "totals": {"groups": len(posterior), "rows": int(posterior.rows.sum()), "columns": columns},
        "medianRows": float(np.median(posterior.rows)),
        "names": names_of(listed.groups),
        "rows": listed.rows.tolist(),
        "figures": _figures(laws, categorical=categorical),
        "pValues": _short(p_values, 2),
        "rowsJudged": most_judged,
        "map": [_short(place, 3) for place in found.places[:2]],
        "directions": _directions(laws, found, names, categorical=categorical),
        "pictures": pictures,
        "dimension": dimension,
        "curve": {
            "rows": curve.rows.tolist(),
            "errors": _short(curve.values),
            "checked": float(curve.checked_rows),
        },
        "backtest": backtest and _backtest(backtest),
    }


def _some_groups(posterior: Posterior, most: int) -> Posterior:
    if len(posterior) <= most:
        return posterior
    chosen = np.sort(np.random.default_rng(0).choice(len(posterior), most, replace=False))
    return Posterior(posterior.prior, posterior._counted.take(chosen))


def _thinned(posterior: Posterior, most: int | None) -> Posterior:
    if most is None:
        return posterior
    few = posterior._counted.tally.split(most, np.random.default_rng(0))[0]
    return Posterior(posterior.prior, replace(posterior._counted, tally=few))


def _value_names(posterior: Posterior, columns: int) -> tuple[str, ...]:
    names = posterior._counted.value_names or posterior.prior.value_names
    if len(names) == columns:
        return names
    return ("value",) if columns == 1 else tuple(f"column {k}" for k in range(columns))


def _pictures(
    listed: Posterior, laws: Batch, names: tuple[str, ...], found: Directions
) -> list[Content]:
    """By column, every group's masses and band; of many columns, those that differ most."""
    columns = sorted([*dict.fromkeys([*found.columns, *range(len(names))])][:_MOST_COLUMNS])
    views: list[View]
    if listed.prior.kind == "categorical":
        views = [Bars.commonest(laws)]
    else:
        views = [_bins(laws, column if laws.event_shape else None) for column in columns]
    draws = int(np.clip(150_000 // (len(laws) * len(views)), 39, 399))
    each_band = bands(listed.prior.model, listed._tally, views, _LEVEL, draws)
    pool, pictures = listed.prior.estimate()._batch.take(np.zeros(len(laws), np.int64)), []
    for column, view, (low, high) in zip(columns, views, each_band, strict=True):
        masses = view.masses(laws)
        layers = np.stack([masses, np.minimum(low, masses), np.maximum(high, masses)])
        peaks = np.maximum(layers.max(axis=(0, 1)), _LEAST_PEAK)
        layers = np.concatenate([layers, np.minimum(view.masses(pool), peaks)[None]])
        # One byte a height, with the finer steps near zero.
        heights = np.rint(255 * np.sqrt(layers / peaks)).astype(np.uint8).transpose(2, 0, 1)
        packed = {"peaks": _short(peaks, 3), "heights": b64encode(heights.tobytes()).decode()}
        if isinstance(view, Bins):  # to sort by
            packed["medians"] = _short(ends(laws, view.column, 0.5)[0], 8)
        pictures.append(_axis(view, names[column], masses) | packed)
    return pictures


def _bins(laws: Batch, column: int | None) -> Bins:
    shared, (low, high) = Bins.around(laws, _BINS, column), ends(laws, column, 0.007)
    if shared.is_discrete or np.median(high - low) > _NARROW * shared.size * shared.width[0]:
        return shared
    return Bins.over(low, high, _BINS, laws, column)


def _axis(view: View, name: str, masses: Array) -> Content:
    if isinstance(view, Bars):
        return {"name": name, "size": len(view.labels), "labels": view.names}
    places = {"start": _short(view.start, 12), "width": _short(view.width, 6), "step": view.step}
    rooted = not view.is_discrete and bool(np.median(masses.max(axis=0)) > _SPIKE)
    return {
        "name": name,
        "size": view.size,
        "discrete": view.is_discrete,
        "rooted": rooted,
    } | places


def _figures(laws: Batch, *, categorical: bool) -> list[Content]:
    """The table's columns of estimates."""
    if categorical:
        mode = laws.mode()
        chance = {"name": "its chance", "values": _short(laws.pmf(mode[None])[0]), "share": True}
        return [{"name": "likeliest", "values": names_of(mode)}, chance]
    if laws.event_shape:
        return []
    quantiles = laws.icdf(for_all(laws, np.array([0.1, 0.5, 0.9])))
    titles = "10th pct", "median", "90th pct"
    return [{"name": t, "values": _short(q, 12)} for t, q in zip(titles, quantiles, strict=True)]


def _directions(
    laws: Batch, found: Directions, names: tuple[str, ...], *, categorical: bool
) -> list[Content]:
    """For each, the average estimate of the groups at either end."""
    described, few = [], int(np.clip(_END_SHARE * len(laws), 1, 300))
    for place, share, column, shifts in zip(*found, strict=True):
        if share < _SLIGHT:
            break
        order = place.argsort()
        both = laws.take(np.concatenate([order[:few], order[-few:]]))
        view: View
        if categorical:
            view = Bars.commonest(both, 10)
        else:
            view = Bins.around(both, _BINS, column if laws.event_shape else None)
        masses = view.masses(both).reshape(-1, 2, few).mean(axis=2)
        low, high = masses.T
        sides: Content = {"share": float(share), "low": _short(low), "high": _short(high)}
        if laws.event_shape:
            sides["moves"] = [[names[k], shift > 0] for k, shift in shifts.items()]
        described.append(_axis(view, names[column], masses) | sides)
    return described


def _dimension(prior: Prior) -> list[float] | None:
    """k and its interval; a prior of very few atoms has none."""
    try:
        found = sparse_dimension(prior, size=300 if prior.kind == "vector" else 1000)
    except InputError:
        return None
    return [found.k, *found.interval]


def _backtest(result: Backtest) -> Content:
    return {
        "verdict": result.verdict,
        "setting": result.setting,
        "measure": result.measure,
        "rows": result.rows,
        "scores": result.scores,
        "gains": [[size, *gain] for size, gain in result.gain_over_alone.items()],
    }


def _short(values: Array, digits: int = 4) -> list[float]:
    return [float(f"{value:.{digits}g}") for value in values.tolist()]
