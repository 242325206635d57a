"""The summary's figures as the page shows them: named in words, with intervals and ranks."""

from base64 import b64encode
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import rankdata

from sparseprior.core.types import Array
from sparseprior.posterior.decisions import ranks_in_draws
from sparseprior.posterior.intervals import central
from sparseprior.posterior.statistics import Statistic
from sparseprior.report.views import names_of

Content = dict[str, Any]

_TITLES = {"sd": "standard deviation", "mode": "likeliest", "p_mode": "share of the likeliest"}
_CODES = 2**16
_MOST_CODED, _LEAST_EACH, _MOST_EACH = 120_000, 24, 100  # draws of a figure, for comparisons


class Figure(NamedTuple):
    """A column of the summary. One with a `statistic` has an interval, and groups rank by it."""

    name: str
    title: str
    values: Array  # of every group
    is_share: bool
    column: int  # of vectors
    statistic: Statistic | None


def title_of(name: str, *, is_rate: bool) -> str:
    kind, _, rest = name.partition("_")
    if name in _TITLES or name == "mean":
        return _TITLES.get(name, "rate" if is_rate else name)
    if kind in ("p", "above"):
        return f"share of {rest}" if kind == "p" else f"share above {rest}"
    percent = f"{100 * float(name[1:]):.10g}"
    ending = {"1": "st", "2": "nd", "3": "rd"}.get(percent[-1], "th")
    return (
        "median"
        if percent == "50"
        else f"{percent}{'th' if percent[-2:-1] == '1' else ending} percentile"
    )


def described(figure: Figure, listed: Array, ends: Array | None) -> Content:
    shown = {"values": figure.values[listed]}
    if ends is not None:
        shown |= {"low": ends[0], "high": ends[1]}
    names = {"name": figure.name, "title": figure.title, "column": figure.column}
    return {**names, "share": figure.is_share, **{key: plain(own) for key, own in shown.items()}}


def standing(figure: Figure, listed: Array, weights: Array, draws: Array, level: float) -> Content:
    """Among all groups, of which each listed one stands for its weight."""
    assert figure.statistic
    estimates = figure.statistic.as_numbers(figure.values)
    rank = rankdata(-estimates, "min")[listed]
    low, high = central(ranks_in_draws(draws, 0, weights), level, rank)
    typical = np.quantile(estimates, [0.1, 0.5, 0.9], method="nearest")
    ends = central(draws, level, estimates[listed])
    return {
        "ranks": [own.tolist() for own in (rank, low, high)],
        "typical": plain(figure.statistic.as_values(typical)),
        "apart": [int(weights @ own) for own in (ends[1] < typical[1], ends[0] > typical[1])],
        "order": None if figure.statistic.order is None else names_of(figure.statistic.order),
        "draws": _coded(draws),
    }


def _coded(draws: Array) -> str:
    """Evenly spaced quantiles of each group's draws, of which comparing needs only the order."""
    size = int(np.clip(_MOST_CODED // len(draws), _LEAST_EACH, _MOST_EACH))
    some = np.quantile(draws, (np.arange(size) + 0.5) / size, axis=1, method="nearest").T
    distinct, place = np.unique(some, return_inverse=True)
    codes = place * min((_CODES - 1) / len(distinct), 1)
    return b64encode(np.ascontiguousarray(codes, "<u2").tobytes()).decode()


def plain(values: Array, digits: int = 5) -> list[Any]:
    """Labels as text. Numbers keep so many digits, and more where they lie far from zero."""
    if values.dtype.kind not in "iuf":
        return names_of(values)
    gaps = np.diff(np.unique(values))
    if len(gaps):
        digits += max(int(np.log10(np.median(np.abs(values)) / np.median(gaps) + 1)) - 2, 0)
    return [float(f"{value:.{digits}g}") for value in values.tolist()]
