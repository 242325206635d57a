"""Closed forms between Gaussians. Each is a function of one scaled distance between the means."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import chndtr, erf

from sparseprior.core.types import Array
from sparseprior.distances.coordinates import squared
from sparseprior.distances.route import OVERLAPS, Metric, Route
from sparseprior.distributions.batch import Batch
from sparseprior.distributions.from_scipy import FromScipy
from sparseprior.distributions.normal import Normal

# The unit of each column, and the distance as a function of the squared gap in those units.
Form = tuple[Array, Callable[[Array], Array]]


def route(first: Batch, second: Batch, metric: Metric) -> Route | None:
    p, q = _as_normal(first), _as_normal(second)
    if p is None or q is None:
        return _correlated(first, second, metric)
    width = max(p.means.shape[1], q.means.shape[1])
    form = _form(p.scales, q.scales, width, metric)
    if form is None:
        return None
    unit, finish = form[0][:width], form[1]
    return squared(p.leading_means(width) / unit, q.leading_means(width) / unit, finish)


def _moments(batch: Batch) -> tuple[Array, Array] | None:
    """The means (members, d) and the shared covariance of Gaussians that have one."""
    if isinstance(batch, Normal):
        return batch.leading_means(len(batch.scales)), np.diag(batch.scales**2)
    if not isinstance(batch, FromScipy):
        return None
    found = [law.gaussian for law in batch.laws if law.gaussian]
    if len(found) < len(batch) or any((spread != found[0][1]).any() for _, spread in found):
        return None
    return np.array([mean for mean, _ in found], np.float64), found[0][1]


def _as_normal(batch: Batch) -> Normal | None:
    if isinstance(batch, Normal):
        return batch
    if (moments := _moments(batch)) is None:
        return None
    means, covariance = moments
    variances = np.diag(covariance)
    if (covariance != np.diag(variances)).any() or not variances.all():
        return None
    return Normal(means, np.sqrt(variances), len(variances))


def _correlated(first: Batch, second: Batch, metric: Metric) -> Route | None:
    """Change to axes on which both are uncorrelated, where that leaves the metric as it is."""
    if not (isinstance(first, FromScipy) or isinstance(second, FromScipy)):
        return None
    p, q = _moments(first), _moments(second)
    if p is None or q is None:
        return None
    if np.array_equal(p[1], q[1]) and metric.name == "w1":
        return squared(p[0], q[0], np.sqrt)
    singular = any(np.linalg.matrix_rank(spread) < len(spread) for spread in (p[1], q[1]))
    if singular or metric.name not in OVERLAPS:
        return None
    from scipy.linalg import eigh

    variances, axes = eigh(q[1], p[1])
    columns = len(axes)
    whitened = Normal(p[0] @ axes, 1.0, columns), Normal(q[0] @ axes, np.sqrt(variances), columns)
    return route(*whitened, metric)


def _form(s: Array, t: Array, width: int, metric: Metric) -> Form | None:
    if metric.name == "tv":
        return _total_variation(s, t, width)
    if metric.name == "hellinger":
        unlike = np.log1p((s - t) ** 2 / (2 * s * t)).sum() / 2
        return 2 * np.hypot(s, t), lambda gap: np.sqrt(-np.expm1(-unlike - gap))
    if metric.name == "kl":
        unlike = ((s / t) ** 2 - 1 - 2 * np.log(s / t)).sum()
        return t, lambda gap: (unlike + gap) / 2
    if metric.name == "mmd":
        return _discrepancy(s, t, metric.bandwidth)
    if metric.name == "w1" and (s == t).all():
        return np.ones_like(s), np.sqrt
    if metric.name == "w1" and len(s) == 1:
        return abs(s - t), lambda gap: abs(s - t) * _folded_mean(np.sqrt(gap))
    return None


def _folded_mean(shift: Array) -> Array:
    """E|shift + Z| for a standard normal Z."""
    mean: Array = np.sqrt(2 / np.pi) * np.exp(-(shift**2) / 2) + shift * erf(shift / np.sqrt(2))
    return mean


def _discrepancy(s: Array, t: Array, bandwidth: float) -> Form:
    def overlap(u: Array, v: Array) -> float:
        return float(np.prod(bandwidth / np.sqrt(bandwidth**2 + u**2 + v**2)))

    across = 2 * overlap(s, t)
    unlike = max(overlap(s, s) + overlap(t, t) - across, 0.0)
    unit = np.sqrt(2 * (bandwidth**2 + s**2 + t**2))
    return unit, lambda gap: np.sqrt(unlike - across * np.expm1(-gap))


def _total_variation(s: Array, t: Array, width: int) -> Form | None:
    """Known where one law is the other stretched evenly, over the columns in which they differ."""
    alike = abs(t / s - 1) < 1e-12
    if alike.all():
        return s, _shifted
    stretch = (t / s)[~alike | (np.arange(len(s)) < width)]
    if np.ptp(stretch) > 1e-12 * stretch[0]:
        return None
    ratio = max(stretch[0], 1 / stretch[0])
    return np.minimum(s, t), partial(_stretched, ratio=ratio, columns=len(stretch))


def _shifted(gap: Array) -> Array:
    distance: Array = erf(np.sqrt(gap / 8))
    return distance


def _stretched(gap: Array, ratio: float, columns: int) -> Array:
    """The narrower law is the likelier inside a ball, whose masses are noncentral chi-squares."""
    excess = ratio**2 - 1
    offset = gap / excess**2
    edge = (2 * columns * np.log(ratio) * ratio**2 + gap) / excess + offset
    # Where the ball is so large that its edge is flat, the stretch no longer matters.
    distance = _shifted(gap * 4 / (1 + ratio) ** 2)
    curved = offset < 1e8
    offset, edge = offset[curved], edge[curved]
    wide = chndtr(edge / ratio**2, columns, offset * ratio**2)
    distance[curved] = chndtr(edge, columns, offset) - wide
    return distance
