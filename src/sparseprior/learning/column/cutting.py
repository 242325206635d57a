"""Cutting a numeric column into cells."""

import numpy as np

from sparseprior.core.types import Array
from sparseprior.distributions.recording import Recording
from sparseprior.models.column.cells import Cells

_INNER_CELLS = 150  # finer than a group of some hundred rows can resolve
_MOST_SPIKES = 24  # each takes a cell; the tree finds the others in a group's own rows
_MOST_TAIL_CELLS = 20  # on each side; doubling in width, they span a factor of a million
_TAIL_SPAN = 30.0  # times the range of the data: room for a heavy tail's next records
_BY_RANK = 0.5  # the rest go by distance, so that gaps and tails have cells too


def cut_cells(distinct: Array, counts: Array, rule: Recording) -> Cells:
    """Cells that are narrow where rows are many, one for each heaped value, wide ones beyond."""
    heaped = distinct[_heaped(counts)]
    inner = _inner_edges(distinct, counts, rule)
    span = inner[-1] - inner[0]
    below = inner[0] - _tail_distances(inner[1] - inner[0], span)
    above = inner[-1] + _tail_distances(inner[-1] - inner[-2], span)
    around = [heaped - rule.step / 2, heaped + rule.step / 2]
    edges = np.unique(rule.at_half_steps(np.concatenate([below, inner, above, *around])))
    return Cells(edges if rule.step else np.sort(np.concatenate([edges, heaped])))


def _heaped(counts: Array) -> Array:
    """The positions of values that are common, and far more so than their neighbours."""
    padded = np.pad(counts, 3, constant_values=0)
    nearby = np.sort(np.lib.stride_tricks.sliding_window_view(padded, 7), axis=1)[:, 2]
    heaped = counts >= np.maximum(max(3, counts.sum() / 500), 3 * nearby)
    rank = (counts.cumsum() - counts / 2) / counts.sum()
    order = np.argsort(-counts * heaped / np.sqrt(rank * (1 - rank)), kind="stable")
    return order[: min(int(heaped.sum()), _MOST_SPIKES)]


def _inner_edges(distinct: Array, counts: Array, rule: Recording) -> Array:
    if len(distinct) == 1:
        half = (rule.step or abs(distinct[0]) or 1.0) / 2
        return np.array([distinct[0] - half, distinct[0] + half])
    below, above = np.maximum(np.diff(distinct)[[0, -1]] * (not rule.step), rule.step) / 2
    between = np.concatenate(
        [[distinct[0] - below], distinct[1:] / 2 + distinct[:-1] / 2, [distinct[-1] + above]]
    )
    # A heaped value must not draw cells to itself.
    rank = np.append(0, np.cumsum(np.minimum(counts, max(counts.sum() / 30, 1))))
    lower, median, upper = np.interp([0.1, 0.5, 0.9], rank / rank[-1], between)
    ends = np.arcsinh((between[[0, -1]] - median) / (upper - lower))
    evenly = median + (upper - lower) * np.sinh(np.linspace(ends[0], ends[1], 4 * _INNER_CELLS))
    # Even in the arcsine of the rank, so that the tails get their share.
    angles = np.linspace(0, 1, 4 * _INNER_CELLS)
    by_rank = np.interp(np.sin(np.pi / 2 * angles) ** 2, rank / rank[-1], between)
    points = np.sort(np.concatenate([evenly, by_rank]))
    measure = _BY_RANK * np.interp(points, by_rank, angles)
    measure += (1 - _BY_RANK) * np.interp(points, evenly, angles)
    # Edges that fall within one step merge, so rounded data can ask for more of them.
    for wanted in _INNER_CELLS * np.geomspace(4, 1, 9):
        edges: Array = np.interp(np.linspace(0, 1, int(wanted) + 1), measure, points)
        edges = np.unique(rule.at_half_steps(edges))
        if len(edges) <= _INNER_CELLS + 1:
            break
    return edges


def _tail_distances(first: float, span: float) -> Array:
    nearest, farthest = min(first, span), _TAIL_SPAN * span
    doublings = np.ceil(np.log2(farthest / nearest) + 1e-3)
    return np.geomspace(nearest, farthest, int(min(doublings + 1, _MOST_TAIL_CELLS))) * 1.0001
