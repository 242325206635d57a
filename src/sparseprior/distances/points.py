"""One distribution as weighted points: all of them where it is discrete, else quadrature nodes."""

from collections.abc import Callable
from functools import cache, wraps
from typing import NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import expit

from sparseprior.core.errors import InputError
from sparseprior.core.types import Array
from sparseprior.distances.route import Method, least_exact
from sparseprior.distributions.assorted import Assorted, member
from sparseprior.distributions.batch import Batch
from sparseprior.distributions.blend import Blend
from sparseprior.distributions.discrete import (
    MOST_LISTED,
    has_categories,
    is_rounded,
    values_and_masses,
)
from sparseprior.distributions.empirical import Empirical
from sparseprior.distributions.from_scipy import FromScipy, Law

Result = TypeVar("Result")

NEGLIGIBLE = 1e-12


class Points(NamedTuple):
    values: Array  # ascending
    masses: Array  # they add up to less than 1 where a tail was too long to list, or is unseen
    method: Method

    def normalised(self) -> Empirical:
        return Empirical.join([(self.values, self.masses / self.masses.sum())])


def once_per_member(work: Callable[[Batch], Result]) -> Callable[[Batch], Result]:
    """Remember the result for as long as the member lives: it meets many others."""
    known: WeakKeyDictionary[Batch, Result] = WeakKeyDictionary()

    @wraps(work)
    def remembered(one: Batch) -> Result:
        if one not in known:
            known[one] = work(one)
        return known[one]

    return remembered


def is_discrete(batch: Batch) -> bool:
    """Whether any member is."""
    if isinstance(batch, Blend):
        return is_discrete(batch.parts)
    if isinstance(batch, Assorted):
        return any(map(is_discrete, batch.members))
    if isinstance(batch, FromScipy):
        return any(law.discrete for law in batch.laws)
    return isinstance(batch, Empirical) or has_categories(batch) or is_rounded(batch)


@once_per_member
def listed(one: Batch) -> Points | None:
    """The values of a discrete distribution; None for a continuous or very finely rounded one."""
    if not is_discrete(one):
        return None
    if isinstance(one, Empirical):
        return Points(one.points, one.masses, "exact")
    if isinstance(one, FromScipy):
        return _of_law(one.laws[0])
    if isinstance(one, Blend):
        return _of_blend(one)
    found = values_and_masses(one)
    return Points(*found, "exact") if found else None


def _of_blend(one: Blend) -> Points:
    parts = [points for g in range(len(one.parts)) if (points := listed(member(one.parts, g)))]
    if len(parts) < len(one.parts):
        raise InputError("A mixture of discrete and continuous distributions cannot be compared.")
    values, masses, methods = zip(*parts, strict=True)
    weighted = np.concatenate(masses) * np.repeat(one.weights[0], list(map(len, masses)))
    merged = Empirical.of(np.concatenate(values), weighted)
    return Points(merged.points, merged.masses * weighted.sum(), least_exact(*methods))


def _of_law(law: Law) -> Points:
    if law.listed_values is not None:
        return Points(law.listed_values, law.call("pmf", law.listed_values), "exact")
    middle, reach = float(law.call("icdf", np.array(0.5))), 64
    while True:
        values = middle + np.arange(-reach, reach + 1)
        masses = law.call("pmf", values)
        outer = masses[abs(values - middle) > reach / 2].sum()
        complete = outer < 1e-16 and masses.sum() > 1 - 1e-6
        if complete or reach >= MOST_LISTED:
            held = masses > 0
            if complete:
                return Points(values[held], masses[held] / masses.sum(), "exact")
            return Points(values[held], masses[held], "integrated")
        reach *= 4


@cache
def levels(size: int) -> tuple[Array, Array]:
    """Probabilities and their weights by the tanh-sinh rule, out to the negligible tails."""
    reach = np.arcsinh(-np.log(NEGLIGIBLE))
    even = np.linspace(-reach, reach, size)
    weights = np.cosh(even) * expit(np.sinh(even)) * expit(-np.sinh(even))
    return expit(np.sinh(even)), weights / weights.sum()


def nodes(one: Batch, size: int) -> Points:
    """Quantiles of one column, weighted for integration."""
    chances, weights = levels(size)
    values = one.icdf(chances[:, None])[:, 0]
    finite = np.isfinite(values)
    return Points(values[finite], weights[finite], "integrated")
