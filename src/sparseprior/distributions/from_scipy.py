"""SciPy's distributions, of either interface, as a batch."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sparseprior.core.errors import InputError
from sparseprior.core.types import Array
from sparseprior.distributions.batch import Batch, numbers

_OLD_NAMES = {"ccdf": "sf", "icdf": "ppf", "variance": "var"}


def is_scipy(candidate: object) -> bool:
    """Whether this is a distribution of `scipy.stats`, told without importing that."""
    from_stats = any(kind.__module__.startswith("scipy.stats") for kind in type(candidate).__mro__)
    return from_stats and (hasattr(candidate, "rvs") or hasattr(candidate, "icdf"))


class Law:
    """One SciPy distribution, behind the names of the new interface."""

    def __init__(self, source: Any) -> None:
        if not is_scipy(source):
            raise InputError(f"A {type(source).__name__} is not a SciPy distribution.")
        self.source = source
        self._family = getattr(source, "dist", source)
        self._kinds = {kind.__name__ for kind in type(self._family).__mro__}
        self._old = hasattr(source, "rvs")
        self.discrete = bool(self._kinds & {"rv_discrete", "DiscreteDistribution"})
        self.event_shape = (source.dim,) if "multivariate_normal_frozen" in self._kinds else ()
        if not self.event_shape:
            self._check_one_column()

    def _check_one_column(self) -> None:
        if not hasattr(self.source, "support"):
            raise InputError("Of SciPy's multivariate laws, only multivariate_normal is supported.")
        if getattr(self.source, "numargs", 0):
            raise InputError(f"Give {self.source.name} its parameters, as in gamma(2).")
        low = self.source.support()[0]
        if np.ndim(low):
            raise InputError("A SciPy distribution has array parameters; pass a list of them.")
        if np.isnan(low):
            raise InputError("A SciPy distribution has parameters outside their range.")

    @cached_property
    def gaussian(self) -> tuple[Array, Array] | None:
        """The mean (d,) and covariance (d, d), if this is a Gaussian."""
        if self.event_shape:
            return self.source.mean, self.source.cov
        if self._kinds & {"norm_gen", "Normal"}:
            return np.full(1, self.call("mean")), np.full((1, 1), self.call("variance"))
        return None

    @property
    def listed_values(self) -> Array | None:
        """The values of an `rv_discrete(values=...)`, which need not be a whole step apart."""
        if "rv_sample" not in self._kinds:
            return None
        values: Array = self._family.xk + (self.source.support()[0] - self._family.xk[0])
        return values

    def call(self, name: str, *points: Array) -> Any:
        if self.event_shape and name in ("mean", "variance"):
            return self.source.mean if name == "mean" else np.diag(self.source.cov)
        if self.discrete and not self._old and name in ("cdf", "ccdf"):
            points = (np.floor(*points),)  # the new interface interpolates between integers
        if self.discrete and name == "logpdf":
            name = "logpmf"
        with np.errstate(divide="ignore", over="ignore"):
            return getattr(self.source, _OLD_NAMES.get(name, name) if self._old else name)(*points)

    def sample(self, size: int, rng: np.random.Generator) -> Any:
        if self._old:
            return self.source.rvs(size=size, random_state=rng).reshape(size, *self.event_shape)
        return self.source.sample(size, rng=rng)


@dataclass(frozen=True, eq=False)
class FromScipy(Batch):
    """Build it with `FromScipy.of(distributions)`. A discrete member's density is its mass."""

    laws: tuple[Law, ...]

    noun = "SciPy's values"

    @classmethod
    def of(cls, distributions: Any) -> FromScipy:
        laws = tuple(map(Law, distributions))
        if len({law.event_shape for law in laws}) != 1:
            raise InputError(
                "Pass one or more SciPy distributions with the same number of columns."
            )
        return cls(laws)

    def __len__(self) -> int:
        return len(self.laws)

    @property
    def event_shape(self) -> tuple[int, ...]:
        return self.laws[0].event_shape

    def take(self, index: Array) -> FromScipy:
        return FromScipy(tuple(self.laws[member] for member in index))

    def logpdf(self, x: Array) -> Array:
        return self._at("logpdf", x)

    def pmf(self, x: Array) -> Array:
        return self._at("pmf", x) if all(law.discrete for law in self.laws) else super().pmf(x)

    def cdf(self, x: Array) -> Array:
        return self._at("cdf", x)

    def ccdf(self, x: Array) -> Array:
        return super().ccdf(x) if self.event_shape else self._at("ccdf", x)

    def icdf(self, p: Array) -> Array:
        return super().icdf(p) if self.event_shape else self._at("icdf", p)

    def mean(self) -> Array:
        return self._each(lambda law: law.call("mean"))

    def variance(self) -> Array:
        return self._each(lambda law: law.call("variance"))

    def covariance(self) -> Array:
        return self._each(lambda law: law.source.cov) if self.event_shape else super().covariance()

    def sample(self, size: int, rng: np.random.Generator) -> Array:
        return self._each(lambda law: law.sample(size, rng)).swapaxes(0, 1)

    def _each(self, work: Callable[[Law], Any]) -> Array:
        return np.array([work(law) for law in self.laws], np.float64)

    def _at(self, name: str, x: Array) -> Array:
        points = numbers(x)
        answers = np.empty(points.shape[:2])
        for member, law in enumerate(self.laws):
            answers[:, member] = law.call(name, points[:, member])
        return answers
