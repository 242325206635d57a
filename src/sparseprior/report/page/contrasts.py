"""How one law differs from another, in size and in words."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sparseprior.core.types import Array
from sparseprior.distributions.batch import Batch
from sparseprior.report.views import Bars

_MOST_CATEGORIES = 400
_CLEAR_SHIFT, _CLEAR_STRETCH = 0.25, 0.2  # in standard deviations, and in their log


class Profiles(NamedTuple):
    """The (rows, groups) means and sds of columns; or the chances of categories, with no sds."""

    names: list[str]
    means: Array
    sds: Array | None

    @classmethod
    def of(
        cls, laws: Batch, columns: tuple[str, ...], *, categorical: bool, is_rate: bool
    ) -> Profiles:
        if categorical:
            bars = Bars.commonest(laws, _MOST_CATEGORIES)
            return cls(bars.names, bars.masses(laws), None)
        means, sds = (own.reshape(len(laws), -1).T for own in (laws.mean(), laws.variance() ** 0.5))
        return cls(list(columns), means, np.median(sds) + 0 * sds if is_rate else sds + 1e-300)

    def distances(self) -> Array:
        """Of each group from the median one."""
        return np.asarray(np.sqrt((self._gaps(slice(None), None) ** 2).sum(axis=(0, 1))))

    def contrast(self, group: int, other: int | None = None) -> str:
        """Against another group, or the median one."""
        shifts, stretches = self._gaps(slice(group, group + 1), other)[..., 0]
        if self.sds is None:
            return f"more often “{self.names[shifts.argmax()]}”"
        row = int(np.argmax(shifts**2 + stretches**2))
        shift, stretch = shifts[row], stretches[row]
        size, words = max(abs(shift), abs(stretch)), []
        if abs(shift) >= min(_CLEAR_SHIFT, size):
            words.append("higher" if shift > 0 else "lower")
        if abs(stretch) >= min(_CLEAR_STRETCH, size):
            words.append("more variable" if stretch > 0 else "steadier")
        if size < _CLEAR_STRETCH / 2 and np.ptp(self.sds[row]):
            return "of another shape"
        return " and ".join(words) + f" in {self.names[row]}" * (len(self.names) > 1)

    def _gaps(self, groups: slice, other: int | None) -> Array:
        def usual(figures: Array) -> Array:
            return (
                np.median(figures, axis=1, keepdims=True) if other is None else figures[:, [other]]
            )

        if self.sds is None:
            shifts = np.sqrt(self.means[:, groups]) - np.sqrt(usual(self.means))
            return np.array([shifts, 0 * shifts])
        shifts = (self.means[:, groups] - usual(self.means)) / usual(self.sds)
        return np.array([shifts, np.log(self.sds[:, groups] / usual(self.sds))])
