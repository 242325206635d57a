"""Distances between distributions of any source, and two plain ways to state one."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from sparseprior.core.arrays import finite_array, shares
from sparseprior.core.errors import InputError
from sparseprior.core.types import Array
from sparseprior.distances.between import cross, paired
from sparseprior.distances.route import Measured, Method
from sparseprior.distributions.assorted import join
from sparseprior.distributions.batch import Batch
from sparseprior.distributions.distribution import Distribution
from sparseprior.distributions.empirical import Empirical
from sparseprior.distributions.from_scipy import FromScipy, is_scipy
from sparseprior.distributions.masses import Masses


class Distance(float):
    """A float that knows how it was found: "exact", "integrated" or "simulated"."""

    method: Method
    standard_error: float  # zero unless simulated

    @classmethod
    def of(cls, found: Measured) -> Self:
        made = cls(found.value[0])
        made.method, made.standard_error = found.method, float(found.standard_error[0])
        return made

    @property
    def exact(self) -> bool:
        return self.method == "exact"

    def __repr__(self) -> str:
        if self.method == "simulated":
            return f"{self:.6g} (simulated, standard error {self.standard_error:.2g})"
        return float.__repr__(self)

    __str__ = float.__repr__


class Distances(np.ndarray[Any, Any]):
    """An array with the attributes of `Distance`. What is computed from it is a plain array."""

    method: Method | None = None
    standard_error: Array | None = None

    @classmethod
    def of(cls, found: Measured) -> Self:
        made = found.value.view(cls)
        made.method, made.standard_error = found.method, found.standard_error
        return made

    @property
    def exact(self) -> bool:
        return self.method == "exact"

    def __getitem__(self, index: Any) -> Any:
        return np.asarray(self)[index]

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()]

    def __repr__(self) -> str:
        return repr(np.asarray(self)) + (" (simulated)" if self.method == "simulated" else "")


def masses(values: ArrayLike) -> Distribution:
    """The distribution with these masses on 0, 1, ...; from a matrix, one for each row."""
    table = finite_array(values, "Masses", dimensions=(1, 2))
    if table.min() < 0:
        raise InputError(f"Masses cannot be negative, but one is {table.min()}.")
    rows = np.atleast_2d(table)
    totals = rows.sum(axis=1, keepdims=True)
    misses = abs(totals - 1)
    if misses.max() > 1e-5:
        worst = totals.flat[misses.argmax()]
        raise InputError(f"Masses must add up to 1, not {worst:.6g}; divide them by their sum.")
    return Distribution._of(Masses(np.arange(rows.shape[1]), rows / totals), single=table.ndim == 1)


def empirical(values: ArrayLike, weights: ArrayLike | None = None) -> Distribution:
    """The distribution of one sample: numbers (n,) or vectors (n, columns)."""
    rows = finite_array(values, "The values of a sample", dimensions=(1, 2))
    held = None if weights is None else shares(weights, len(rows))
    return Distribution._of(Empirical.of(rows, held), single=True)


def distance(p: Any, q: Any, metric: str = "tv", **options: Any) -> Any:
    """The distance from p to q, as a `Distance`; with a batch on either side, member by member.

    Metrics are "tv" and "hellinger" (both in [0, 1]), "kl", "w1", "mmd" (with `bandwidth=1.0`) and
    "ipm" (with `functions=`). Where only simulation will do, it takes `draws=4096` and `rng=`.
    """
    found = paired(as_batch(p), as_batch(q), metric, **options)
    return Distance.of(found) if _is_single(p) and _is_single(q) else Distances.of(found)


def pairwise(items: Any, metric: str = "tv", *, others: Any = None, **options: Any) -> Distances:
    """The matrix of `distance` from each item (rows) to each item, or to each of `others`."""
    second = None if others is None else as_batch(others)
    return Distances.of(cross(as_batch(items), second, metric, **options))


def as_batch(given: Any) -> Batch:
    """One of our distributions or batches, one of SciPy's, or a list of these."""
    if isinstance(given, Distribution):
        return given._batch
    if is_scipy(given):
        return FromScipy.of([given])
    items = list(given) if isinstance(given, Iterable) else [given]
    if not items:
        raise InputError("The list of distributions is empty.")
    if not all(map(is_distribution, items)):
        raise InputError(
            f"This {type(given).__name__} is not a distribution or a list of them. Say what it "
            "holds, with sp.masses(probabilities) or sp.empirical(values), or call .estimate()."
        )
    return join([as_batch(item) for item in items])


def is_distribution(given: Any) -> bool:
    return isinstance(given, Distribution) or is_scipy(given)


def _is_single(given: Any) -> bool:
    return not given.batch_shape if isinstance(given, Distribution) else is_scipy(given)
