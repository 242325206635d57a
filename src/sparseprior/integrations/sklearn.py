"""A scikit-learn estimator of each group's density."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from sparseprior.api.learn import fit
from sparseprior.core.errors import InputError
from sparseprior.core.threads import blocks
from sparseprior.core.types import Array, Kind
from sparseprior.data import labels

_ROWS_AT_ONCE = 512


class GroupDensity(DensityMixin, BaseEstimator):  # type: ignore[misc]
    """The density of a row given its group, under a prior learned from all groups.

    `group` is the column of X that holds the labels, by position or name; the other columns are
    the values. So the labels travel with X, through pipelines and splits alike. A group that `fit`
    did not see gets the prior's estimate. The other arguments are those of `sparseprior.learn`.
    """

    def __init__(
        self,
        group: int | str = 0,
        *,
        kind: Kind | None = None,
        support: tuple[float, float] | None = None,
        step: float | None = None,
        random_state: Any = 0,
    ) -> None:
        self.group = group
        self.kind = kind
        self.support = support
        self.step = step
        self.random_state = random_state

    def fit(self, X: Any, y: None = None) -> Self:
        """Set `prior_` and `posterior_`."""
        values, groups = self._split(X, reset=True)
        options: dict[str, Any] = {"kind": self.kind, "support": self.support, "step": self.step}
        self.posterior_ = fit(values, groups, rng=self.random_state, **options)
        self.prior_ = self.posterior_.prior
        return self

    def partial_fit(self, X: Any, y: None = None) -> Self:
        """Add rows to `posterior_`. Only the first call learns the prior."""
        if not hasattr(self, "posterior_"):
            return self.fit(X)
        self.posterior_ = self.posterior_.update(*self._split(X, reset=False))
        return self

    def score_samples(self, X: Any) -> Array:
        """The log density of each row; for categories, its log mass."""
        check_is_fitted(self)
        values, groups = self._split(X, reset=False)
        if self.prior_.kind != "categorical":
            values = values.astype(np.float64)
        position = labels.Lookup(self.posterior_.groups).many(groups)
        new, scores = position < 0, np.empty(len(position))
        if new.any():
            scores[new] = self.prior_.estimate().logpdf(values[new])
        order = position.argsort()[new.sum() :]
        for block in blocks(len(order), _ROWS_AT_ONCE):
            rows = order[block]
            present, member = np.unique(position[rows], return_inverse=True)
            estimates = self.prior_.model.mean(self.posterior_._counted.tally.take(present))
            scores[rows] = estimates.take(member).logpdf(values[None, rows])[0]
        return scores

    def score(self, X: Any, y: None = None) -> float:
        """The mean of `score_samples`."""
        return float(self.score_samples(X).mean())

    def _split(self, X: Any, *, reset: bool) -> tuple[Array, Array]:
        table = validate_data(
            self, X, reset=reset, dtype=object, ensure_all_finite=False, ensure_min_features=2
        )
        names = list(getattr(self, "feature_names_in_", []))
        if self.group not in [*names, *range(-table.shape[1], table.shape[1])]:
            raise InputError(f"X has no column {self.group!r} to take the groups from.")
        at = names.index(self.group) if isinstance(self.group, str) else self.group
        values = np.delete(table, at, axis=1)
        return values[:, 0] if values.shape[1] == 1 else values, table[:, at]
