"""A scikit-learn estimator of each group's density."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from sparseprior.api.learn import fit
from sparseprior.core.errors import InputError
from sparseprior.core.threads import blocks
from sparseprior.core.types import Array, Kind
from sparseprior.data import frames, labels, values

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
        options: dict[str, Any] = {"kind": self.kind, "support": self.support, "step": self.step}
        rng = self.random_state
        rng = rng.randint(2**31 - 1) if isinstance(rng, np.random.RandomState) else rng
        self.posterior_ = fit(*self._split(X, reset=True), rng=rng, **options)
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
        given, groups = self._split(X, reset=False)
        kind = self.prior_.kind
        levels, points, present = values.entries(
            frames.columns_of(given, as_labels=kind == "categorical"), kind
        )
        points = points if levels is None else levels[points]
        distinct, codes = values.coded(frames.columns_of(groups, as_labels=True).columns[0])
        position = np.append(labels.Lookup(self.posterior_.groups).many(distinct), -1)[codes]
        new, scores = position < 0, np.empty(len(position))
        if new.any():
            scores[new] = self.prior_.estimate().logpdf(points[new])
        order = position.argsort()[new.sum() :]
        for block in blocks(len(order), _ROWS_AT_ONCE):
            rows = order[block]
            known, member = np.unique(position[rows], return_inverse=True)
            estimates = self.prior_.model.mean(self.posterior_._counted.tally.take(known))
            scores[rows] = estimates.take(member).logpdf(points[None, rows])[0]
        return np.where(present, scores, np.nan)

    def score(self, X: Any, y: None = None) -> float:
        """The mean of `score_samples`, over the rows that have a value."""
        return float(np.nanmean(self.score_samples(X)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.string = tags.input_tags.allow_nan = True
        return tags

    def _split(self, X: Any, *, reset: bool) -> tuple[Any, Any]:
        """The values and the groups. A data frame's columns keep their own types."""
        import narwhals.stable.v2 as nw

        frame = nw.from_native(X, eager_only=True, pass_through=True)
        is_frame = isinstance(frame, nw.DataFrame)
        X = frames.as_array(X) if isinstance(X, list) else X
        least = {"ensure_min_samples": 1 + reset, "ensure_min_features": 1 + reset}
        table = validate_data(
            self,
            X,
            reset=reset,
            skip_check_array=is_frame,
            dtype=None,
            ensure_all_finite=False,
            **least,
        )
        names, width = list(getattr(self, "feature_names_in_", [])), self.n_features_in_
        if self.group not in [*names, *range(-width, width)]:
            raise InputError(f"X has no column {self.group!r} to take the groups from.")
        at = names.index(self.group) if isinstance(self.group, str) else self.group % width
        others = [column for column in range(width) if column != at]
        if is_frame:
            return frame[:, others].to_native(), frame[:, at].to_native()
        return table[:, others], table[:, at]
