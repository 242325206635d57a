"""What lies past the last quadrature node. It is next to no mass, but may be any distance."""

from collections.abc import Callable

import numpy as np

from sparseprior.core.types import Array
from sparseprior.distances.points import is_discrete, once_per_member
from sparseprior.distributions.assorted import for_all, member
from sparseprior.distributions.batch import Batch
from sparseprior.distributions.blend import Blend
from sparseprior.distributions.from_scipy import FromScipy
from sparseprior.distributions.histogram import Histogram
from sparseprior.distributions.normal import Normal

Integrand = Callable[[Array], Array]

_LOGS = np.sinh(np.linspace(0, np.arcsinh(690), 120))  # of the ratio of two distances
_LEAST_DECAY = 1e-3  # a tail that falls more slowly has no finite integral
_UNDERFLOW, _ROUNDING = 1e-290, 1e-9


def is_endless(one: Batch) -> bool:
    """Whether this law is given by a formula, and so may go on past any list of its values."""
    return isinstance(one.parts if isinstance(one, Blend) else one, FromScipy | Normal)


@once_per_member
def support(one: Batch) -> Array:
    if isinstance(one, Blend):
        held = np.flatnonzero(one.weights[0]).tolist()
        ends = np.array([support(member(one.parts, at)) for at in held])
        return np.array([ends.min(), ends.max()])
    if isinstance(one, FromScipy):
        return np.array(one.laws[0].source.support(), float)
    if isinstance(one, Histogram):
        is_open = False if one.open_ends is None else one.open_ends[0]
        return np.where(is_open, [-np.inf, np.inf], one.knots[[0, -1]])
    return one.icdf(for_all(one, np.array([0.0, 1.0])))[:, 0]


def before_underflow(one: Batch, values: Array) -> Array:
    """Ascending values, cut well before SciPy's log density underflows, as Laplace's does."""
    logs = _log_density(one, values)
    finite, middle = np.flatnonzero(np.isfinite(logs)), values[len(values) // 2]
    if not len(finite) or len(finite) == len(values):
        return values
    ends = finite[[0, -1]]
    lost = (logs[ends] < np.log(_UNDERFLOW)) & (ends != [0, len(values) - 1])
    low, high = np.where(lost, middle + (values[ends] - middle) / 20, values[[0, -1]])
    return values[values.searchsorted(low) : values.searchsorted(high, "right")]


def of_transport(p: Batch, q: Batch, values: Array, origins: Array) -> float:
    """The cost of moving the mass that lies past `values` from these two points."""

    def cost(x: Array) -> Array:
        own, other = (np.exp(_log_density(one, x)) for one in (p, q))
        gap = np.where(abs(own - other) > _ROUNDING * own, abs(own - other), 0.0)
        moved: Array = np.where(gap > _UNDERFLOW, gap, 0.0) * abs(x[:, None] - origins).min(axis=1)
        return moved

    ends = np.array([support(one) for one in (p, q) if is_endless(one)])
    return _past(cost, values, np.array([ends.min(), ends.max()])) if len(ends) else 0.0


def of_divergence(p: Batch, q: Batch, values: Array) -> float:
    """What p's mass past `values` adds to KL."""
    if not is_endless(p):
        return 0.0
    own, other = support(p), support(q)
    if own[0] < other[0] or own[1] > other[1]:
        return np.inf
    return of_expectation(p, lambda x: _log_density(p, x) - _log_density(q, x, always=True), values)


def of_expectation(one: Batch, function: Integrand, values: Array) -> float:
    """What the mass past `values` adds to the mean of a function."""

    def weighted(x: Array) -> Array:
        density = np.exp(_log_density(one, x))
        return np.where(density > _UNDERFLOW, density * function(x), 0.0)

    return _past(weighted, values, support(one)) if is_endless(one) else 0.0


def _log_density(one: Batch, x: Array, *, always: bool = False) -> Array:
    if not (always or is_endless(one)):
        return np.full(len(x), -np.inf)
    return one.logpdf((np.rint(x) if is_discrete(one) else x)[:, None])[:, 0]


def _past(integrand: Integrand, values: Array, ends: Array) -> float:
    """The integral from the least and the largest of the ascending `values` out to the ends."""
    middle, total = values[len(values) // 2], 0.0
    for start, end in zip(values[[0, -1]], ends, strict=True):
        with np.errstate(all="ignore"):
            if np.isinf(end):
                away = (start - middle) * np.exp(_LOGS)
                points = middle + away
            else:
                away = (start - end) * np.exp(-_LOGS)
                points = end + away
            usable = np.isfinite(points) & (abs(away) > 1e-13 * abs(points))
            if usable.any():
                total += _over_logs(integrand(points[usable]) * abs(away[usable]))
    return total


def _over_logs(heights: Array) -> float:
    """As far as the heights can be worked out, and from there on at their last rate of decay."""
    sound = np.isfinite(heights) & (heights != 0)
    first = sound.argmax()
    heights = heights[: first + np.append(sound[first:], False).argmin()]
    last = len(heights) - 1
    if last < first + 2:
        return 0.0
    earlier = max(last - 8, first)
    decay = np.log(abs(heights[earlier] / heights[last])) / (_LOGS[last] - _LOGS[earlier])
    if decay < _LEAST_DECAY:
        return float(np.sign(heights[last]) * np.inf)
    return float(np.trapezoid(np.nan_to_num(heights), _LOGS[: last + 1]) + heights[last] / decay)
