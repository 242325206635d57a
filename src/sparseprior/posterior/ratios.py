"""The likelihood-ratio conditions of Theorem 5.2 and Corollary 5.2.1."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from sparseprior.core.arguments import number, whole
from sparseprior.core.threads import blocks
from sparseprior.core.types import Array, Seed
from sparseprior.data.tally import Tally
from sparseprior.distributions.assorted import for_all
from sparseprior.distributions.batch import Batch
from sparseprior.distributions.discrete import as_masses, has_categories
from sparseprior.distributions.normal import Normal
from sparseprior.models.exact.finite import Finite
from sparseprior.models.model import Model
from sparseprior.posterior.rules import contraction_radius, dimension_of

_MEMBERS = 256
_PROBES = 4096
_FARTHEST_TAIL = 1e-15
_PROBES_AT_ONCE = 256


class LikelihoodRatio(NamedTuple):
    """The largest ratio of two members' densities.

    Unless it is `exact`, it was seen on draws of the prior and at probe points, and the true figure
    may be larger: it can refute a condition, but not prove one.
    """

    everywhere: float  # b_lr of Theorem 5.2
    typical: float  # b_lr(n) of Corollary 5.2.1, on a set that misses at most `tail` of any member
    tail: float
    n: int
    exact: bool

    @property
    def theorem_applies(self) -> bool | None:
        """Whether n is past b_lr, or None if draws cannot tell. The theorem needs it far past."""
        return self._is_past(self.everywhere)

    @property
    def corollary_applies(self) -> bool | None:
        return self._is_past(self.typical)

    def _is_past(self, ratio: float) -> bool | None:
        return False if ratio >= self.n else self.exact or None


def likelihood_ratio(model: Model, n: int, k: float | None, rng: Seed) -> LikelihoodRatio:
    n, generator = whole("n", n, 2), np.random.default_rng(rng)
    k = dimension_of(model) if k is None else number("k", k)
    tail = min(max(contraction_radius(k, n) / n, _FARTHEST_TAIL), 0.5)
    if isinstance(model, Finite):
        laws, weights = model.laws, model.weights
    else:
        laws, weights = model.candidates(Tally.empty(), _MEMBERS, generator)
    laws = laws.take(np.flatnonzero(weights))
    exact = isinstance(model, Finite)
    if has_categories(laws):
        logs = _over_categories(as_masses(laws).masses, tail)
    elif isinstance(laws, Normal) and len(laws) <= _PROBES:
        logs = _between_normals(laws, tail)
    else:
        logs, exact = _at_probes(laws, tail, generator), False
    with np.errstate(over="ignore"):
        everywhere, typical = np.exp(logs).tolist()
    return LikelihoodRatio(everywhere, typical, tail, n, exact)


def _over_categories(masses: Array, tail: float) -> tuple[float, float]:
    """Categories are left out, the worst first, while no member misses more than `tail`."""
    masses = masses[:, masses.any(axis=0)]
    with np.errstate(divide="ignore"):
        ranges = np.ptp(np.log(masses), axis=0)
    worst_first = np.argsort(-ranges)
    missed = masses[:, worst_first].cumsum(axis=1).max(axis=0)
    return ranges.max(), ranges[worst_first[np.argmax(missed > tail)]]


def _between_normals(laws: Normal, tail: float) -> tuple[float, float]:
    """Over a ball about the middle, in the columns where the means differ (Example 5.3, mended)."""
    k = laws.means.shape[1]
    means = (laws.means - laws.means.mean(axis=0)) / laws.scales[:k]
    squares = (means**2).sum(axis=1)
    reach = np.sqrt(squares.max()) + np.sqrt(chdtri(k, tail))
    apart = np.sqrt(np.maximum(squares[:, None] + squares - 2 * means @ means.T, 0))
    return np.inf if means.any() else 0.0, (reach * apart + (squares[:, None] - squares) / 2).max()


def _at_probes(laws: Batch, tail: float, rng: np.random.Generator) -> tuple[float, float]:
    probes = laws.sample(_PROBES // len(laws) + 1, rng).reshape(-1, *laws.event_shape)
    if laws.event_shape:
        ranges = _log_ranges(laws, probes)
        return ranges.max(), np.quantile(ranges, 1 - tail, method="lower")
    ends = np.array([tail / 2, 1 - tail / 2, _FARTHEST_TAIL, 1 - _FARTHEST_TAIL])
    quantiles = laws.icdf(for_all(laws, ends))
    probes = np.append(probes, quantiles[np.isfinite(quantiles)])
    ranges = _log_ranges(laws, probes)
    inside = (probes >= quantiles[0].min()) & (probes <= quantiles[1].max())
    return ranges.max(), ranges[inside].max()


def _log_ranges(laws: Batch, probes: Array) -> Array:
    """At each probe, the log of the largest density over the least."""
    ranges = []
    for block in blocks(len(probes), _PROBES_AT_ONCE):
        logs = laws.logpdf(for_all(laws, probes[block]))
        most, least = logs.max(axis=1), logs.min(axis=1)
        ranges.append(np.subtract(most, least, np.zeros(len(logs)), where=most > least))
    return np.concatenate(ranges)
