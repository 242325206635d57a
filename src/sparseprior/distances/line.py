"""Distances in one column from the two cdfs, over cells that are fine for both."""

import numpy as np

from sparseprior.core.types import Array
from sparseprior.distances import finite, tails
from sparseprior.distances.coordinates import between_masses
from sparseprior.distances.points import (
    NEGLIGIBLE,
    is_discrete,
    levels,
    listed,
    nodes,
    once_per_member,
)
from sparseprior.distances.route import ONLY, Measured, Method, Metric, Route
from sparseprior.distributions.assorted import Assorted, for_all
from sparseprior.distributions.batch import Batch
from sparseprior.distributions.discrete import is_rounded, step_edges
from sparseprior.distributions.histogram import Histogram

_QUANTILES = 2048
_SHARED_CELLS = 4096
_WORTH_SHARING = 32
_HEAVIEST_SHARED_CELL = 0.01
_LOST_IN_ROUNDING = 1e-10


def shared_route(first: Batch, second: Batch, metric: Metric) -> Route | None:
    """TV or Hellinger among many smooth laws, if one set of cells is fine enough for all."""
    sides = [first] if second is first else [first, second]
    if metric.name not in ("tv", "hellinger") or min(map(len, sides)) < _WORTH_SHARING:
        return None
    if first.event_shape or any(isinstance(side, Assorted | Histogram) for side in sides):
        return None
    if any(map(is_discrete, sides)):
        return None
    pooled = np.concatenate([side.icdf(for_all(side, levels(256)[0])).ravel() for side in sides])
    pooled = np.unique(pooled[np.isfinite(pooled)])
    cuts = pooled[:: max(1, len(pooled) // _SHARED_CELLS)]
    masses = [_masses(side, cuts) for side in sides]
    if max(cells.max() for cells in masses) > _HEAVIEST_SHARED_CELL:
        return None
    return between_masses(masses[0], masses[-1], metric.name).reported_as("integrated")


def transport(p: Batch, q: Batch) -> Measured:
    """W1: the area between the cdfs, by two Gauss points a cell."""
    own, other = listed(p), listed(q)
    cuts = np.union1d(
        own.values if own else _landmarks(p), other.values if other else _landmarks(q)
    )
    # A list that was cut short has its lost mass spread over the rest, and not put at its end.
    cut_short = any(one and one.method != "exact" for one in (own, other))
    origins = p.icdf(np.array([[0.5]]))[0] if cut_short else cuts[[0, -1]]
    far = tails.of_transport(p, q, cuts, origins) if cut_short or not (own and other) else 0.0
    if own and other:
        found = finite.transport(own, other)
        return found._replace(value=found.value + far)
    p, q = own.normalised() if own else p, other.normalised() if other else q
    widths = np.diff(cuts)
    inside = (cuts[:-1] + widths * (0.5 + np.array([[-1], [1]]) / np.sqrt(12))).reshape(-1, 1)
    below = p.cdf(inside)
    gaps = abs(below - q.cdf(inside))
    if (faint := below[:, 0] > 1 - _LOST_IN_ROUNDING).any():
        gaps[faint] = abs(p.ccdf(inside[faint]) - q.ccdf(inside[faint]))
    return Measured.certain(
        np.array([gaps.reshape(2, -1).mean(axis=0) @ widths + far]), "integrated"
    )


def overlap(p: Batch, q: Batch, name: str) -> Measured:
    """TV, Hellinger or KL of two continuous laws, or of any two on the steps of a rounded one."""
    cuts, method = _cuts(p, q, name)
    a, b = _masses(p, cuts), _masses(q, cuts)
    if name != "kl":
        return between_masses(a, b, name).pairs(ONLY, ONLY)._replace(method=method)
    held, far = a[0] > 2 * NEGLIGIBLE, 0.0
    if tails.is_endless(p):
        body = tails.before_underflow(q, _landmarks(p))
        inside = np.r_[False, (body[0] <= cuts[:-1]) & (cuts[1:] <= body[-1]), False]
        held = inside & (a[0] > 0) if tails.is_endless(q) else held
        far = tails.of_divergence(p, q, body)
    value = a[0, held] @ (np.log(a[0, held]) - _log_masses(q, cuts, b[0])[held]) + far
    return Measured.certain(np.array([max(value, 0.0)]), method)


def _cuts(p: Batch, q: Batch, name: str) -> tuple[Array, Method]:
    rounded = [one for one in (p, q) if isinstance(one, Histogram) and is_rounded(one)]
    if not rounded:
        return np.union1d(_landmarks(p), _landmarks(q)), "integrated"
    coarser = max(rounded, key=lambda one: one.steps[0])
    start, step = coarser.knots[0], coarser.steps[0]

    def around(values: Array) -> Array:
        below = np.floor((values - start) / step)
        return np.unique(start + step * np.concatenate([below, below + 1]))

    edges = step_edges(coarser)
    if edges is None:
        return around(np.concatenate([_landmarks(p), _landmarks(q)])), "integrated"
    if name != "kl" or coarser is p:
        return edges, "exact"
    # Only KL cares how p spreads its mass where q has next to none.
    far = around(_landmarks(p))
    below, above = far[far < edges[0] - step / 2], far[far > edges[-1] + step / 2]
    cuts = np.concatenate([below, edges, above])
    return cuts, "exact" if len(cuts) == len(edges) else "integrated"


@once_per_member
def _landmarks(one: Batch) -> Array:
    values = (listed(one) or nodes(one, _QUANTILES)).values
    if not isinstance(one, Histogram):
        return values
    point_masses = one.knots[1:][np.diff(one.knots) == 0]
    return np.concatenate([values, one.knots, np.nextafter(point_masses, -np.inf)])


def _masses(batch: Batch, cuts: Array) -> Array:
    """(members, cuts + 1), with a cell for either tail."""
    if isinstance(batch, Histogram) and len(batch) == 1:
        below = np.interp(cuts, batch.knots, batch.cumulative)[None]  # before its own rounding
    else:
        points = listed(batch) if is_discrete(batch) else None
        below = (points.normalised() if points else batch).cdf(for_all(batch, cuts)).T
    return np.maximum(np.diff(below, prepend=0.0, append=1.0), 0.0)


def _log_masses(one: Batch, cuts: Array, masses: Array) -> Array:
    """Far in a tail a difference of cdfs has no digits left, and the density stands in."""
    with np.errstate(divide="ignore"):
        logs: Array = np.log(masses)
    faint = np.flatnonzero(masses[1:-1] < _LOST_IN_ROUNDING)
    if len(faint) and not (isinstance(one, Histogram) and not np.any(one.open_ends)):
        left, right = cuts[faint], cuts[faint + 1]
        logs[faint + 1] = one.logpdf((left + right)[:, None] / 2)[:, 0] + np.log(right - left)
    return logs
