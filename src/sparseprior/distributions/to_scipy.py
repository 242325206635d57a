"""One of our distributions as a frozen SciPy one."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

from sparseprior.core.errors import InputError
from sparseprior.core.types import Array
from sparseprior.distributions.batch import Batch
from sparseprior.distributions.discrete import values_and_masses
from sparseprior.distributions.empirical import Empirical
from sparseprior.distributions.from_scipy import FromScipy
from sparseprior.distributions.normal import Normal


def frozen(batch: Batch) -> Any:
    """The batch's one member. It is discrete if rounded, unless it has too many steps to list."""
    if isinstance(batch, FromScipy):
        return batch.laws[0].source
    if batch.event_shape:
        raise InputError("Only one column converts to SciPy; pick one with .marginal(column).")
    if isinstance(batch, Normal):
        return stats.norm(batch.mean()[0], batch.scales[0])
    listed = batch.member(0) if isinstance(batch, Empirical) else values_and_masses(batch)
    if listed:
        return stats.rv_discrete(values=(listed[0], listed[1] / listed[1].sum()))()
    low, high = batch.icdf(np.array([[0.0], [1.0]]))[:, 0]
    return _Continuous(batch, a=low, b=high, name="sparseprior")()


class _Continuous(stats.rv_continuous):  # type: ignore[misc]
    def __init__(self, batch: Batch, **settings: Any) -> None:
        self.batch = batch
        super().__init__(**settings)

    def _updated_ctor_param(self) -> dict[str, Any]:
        """Freezing builds a copy from these."""
        return {**super()._updated_ctor_param(), "batch": self.batch}

    def _pdf(self, x: Array) -> Array:
        return _elementwise(self.batch.pdf, x)

    def _cdf(self, x: Array) -> Array:
        return _elementwise(self.batch.cdf, x)

    def _ppf(self, p: Array) -> Array:
        return _elementwise(self.batch.icdf, p)

    def _stats(self) -> tuple[float, float, None, None]:
        return self.batch.mean()[0], self.batch.variance()[0], None, None


def _elementwise(method: Callable[[Array], Array], x: Array) -> Array:
    return method(np.reshape(x, (-1, 1))).reshape(np.shape(x))
