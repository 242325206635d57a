"""Reading a numeric column: its wild values, its scale and the cells to count it in."""

import numpy as np

from sparseprior.core.types import Array
from sparseprior.models.column.cells import Cells, Scale, at_half_steps

_INNER_CELLS = 200
_MOST_SPIKES = 24
_TAIL_CELLS = 14
_TAIL_REACH = 30.0  # times the range of the data
_WILD = 3.0
_BY_RANK = 0.5  # the rest of the cells are spread by distance


def tame_range(distinct: Array, counts: Array) -> slice:
    """The sorted values without the one or two that lie several times further out than the rest."""
    total = counts.sum()
    if total < 8 or len(distinct) < 4:
        return slice(0, len(distinct))
    few, running = 1 if total < 100 else 2, np.cumsum(counts)
    low, high = running.searchsorted([few + 0.5, total - few - 0.5])
    if low == high:
        low, high = max(low - 1, 0), min(high + 1, len(distinct) - 1)
    span = distinct[high] - distinct[low]
    while high + 1 < len(distinct) and distinct[high + 1] - distinct[low] < (1 + _WILD / 2) * span:
        high = distinct.searchsorted(distinct[low] + (1 + _WILD / 2) * span * (1 + 1e-9)) - 1
        span = distinct[high] - distinct[low]
    while low > 0 and distinct[high] - distinct[low - 1] < (1 + _WILD / 2) * span:
        low = distinct.searchsorted(distinct[high] - (1 + _WILD / 2) * span * (1 + 1e-9))
        span = distinct[high] - distinct[low]
    return slice(low, high + 1)


def cut_cells(distinct: Array, counts: Array, scale: Scale) -> Cells:
    """Cells that are narrow where rows are many, one for each heaped value, wide ones beyond."""
    heaped = distinct[_heaped(counts)]
    inner = _inner_edges(distinct, counts, scale)
    span = inner[-1] - inner[0]
    below = inner[0] - _tail_distances(inner[1] - inner[0], span)
    above = inner[-1] + _tail_distances(inner[-1] - inner[-2], span)
    around = [heaped - scale.step / 2, heaped + scale.step / 2]
    edges = at_half_steps(np.concatenate([below, inner, above, *around]), scale.step, scale.origin)
    edges = np.unique(edges.clip(*scale.ends))
    return Cells(edges if scale.step else np.sort(np.concatenate([edges, heaped])), scale)


def _heaped(counts: Array) -> Array:
    """The positions of values that are common, and far more so than their neighbours."""
    padded = np.pad(counts, 3, constant_values=0)
    nearby = np.sort(np.lib.stride_tricks.sliding_window_view(padded, 7), axis=1)[:, 2]
    heaped = counts >= np.maximum(max(3, counts.sum() / 500), 3 * nearby)
    return np.argsort(-counts * heaped, kind="stable")[: min(int(heaped.sum()), _MOST_SPIKES)]


def _inner_edges(distinct: Array, counts: Array, scale: Scale) -> Array:
    if len(distinct) == 1:
        half = (scale.step or abs(distinct[0]) or 1.0) / 2
        return np.array([distinct[0] - half, distinct[0] + half])
    margin = scale.step / 2 or (distinct[-1] - distinct[0]) / (2 * counts.sum() + 1)
    between = np.concatenate(
        [[distinct[0] - margin], distinct[1:] / 2 + distinct[:-1] / 2, [distinct[-1] + margin]]
    )
    # A heaped value must not draw cells to itself.
    rank = np.append(0, np.cumsum(np.minimum(counts, max(counts.sum() / 30, 1))))
    lower, median, upper = np.interp([0.1, 0.5, 0.9], rank / rank[-1], between)
    reach = np.arcsinh((between[[0, -1]] - median) / (upper - lower))
    evenly = median + (upper - lower) * np.sinh(np.linspace(reach[0], reach[1], 4 * _INNER_CELLS))
    by_rank = np.interp(np.linspace(0, 1, 2 * _INNER_CELLS), rank / rank[-1], between)
    points = np.sort(np.concatenate([evenly, by_rank]))
    measure = _BY_RANK * np.interp(points, between, rank / rank[-1])
    measure += (1 - _BY_RANK) * np.interp(points, evenly, np.linspace(0, 1, len(evenly)))
    # Edges that fall within one step merge, so rounded data can ask for more of them.
    for wanted in _INNER_CELLS * np.geomspace(4, 1, 9):
        edges: Array = np.interp(np.linspace(0, 1, int(wanted) + 1), measure, points)
        edges = np.unique(at_half_steps(edges, scale.step, scale.origin))
        if len(edges) <= _INNER_CELLS + 1:
            break
    return edges


def _tail_distances(first: float, span: float) -> Array:
    return np.geomspace(min(max(first, span / 200), span), _TAIL_REACH * span, _TAIL_CELLS) * 1.0001
