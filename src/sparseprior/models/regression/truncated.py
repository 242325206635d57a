"""The moments of a standard normal that is known to lie in an interval."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr

from sparseprior.core.types import Array

NARROW = 0.3  # in sds. Taking such an interval for its middle adds under 1% to a variance

_LEAST_INFORMATION = 1e-3  # keeps a row's working value finite
_LOG_ROOT_OF_TWO_PI = 0.919


class Truncated(NamedTuple):
    mean: Array
    information: Array  # one less its variance
    size: Array  # its mean absolute value
    is_narrow: Array

    @classmethod
    def of(cls, low: Array, high: Array) -> Truncated:
        narrow = high - low < NARROW
        mean, information = np.zeros(len(low)), np.ones(len(low))
        np.add(low / 2, high / 2, out=mean, where=narrow)
        size, wide = abs(mean), np.flatnonzero(~narrow)
        side = np.where(low[wide] > -high[wide], -1.0, 1.0)  # the lower tail has the digits
        a, b = np.sort(side * [low[wide], high[wide]], axis=0).clip(-60, 60)
        a = np.minimum(a, b - NARROW)
        log_mass = (upper := log_ndtr(b)) + np.log1p(-np.exp(log_ndtr(a) - upper))
        at_a, at_b, at_0 = (
            np.exp(-(x**2) / 2 - _LOG_ROOT_OF_TWO_PI - log_mass) for x in (a, b, np.minimum(b, 0))
        )
        mean[wide] = side * (at_a - at_b)
        information[wide] = ((at_a - at_b) ** 2 + b * at_b - a * at_a).clip(_LEAST_INFORMATION, 1)
        size[wide] = 2 * at_0 - at_a - at_b
        return cls(mean, information, size, narrow)
