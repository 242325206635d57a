"""scikit-learn estimators: of each group's density, and of each row's mean and quantiles."""

from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.base import BaseEstimator, DensityMixin, RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from sparseprior.api.learn import fit
from sparseprior.core.errors import InputError
from sparseprior.core.threads import blocks
from sparseprior.core.types import Array, Kind
from sparseprior.data import frames, labels, values

_ROWS_AT_ONCE = 512


class _OfGroups(BaseEstimator):  # type: ignore[misc]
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

    def _fit(self, values: Any, groups: Any, **rows: Any) -> Self:
        options: dict[str, Any] = {"kind": self.kind, "support": self.support, "step": self.step}
        rng = self.random_state
        rng = rng.randint(2**31 - 1) if isinstance(rng, np.random.RandomState) else rng
        self.posterior_ = fit(values, groups, rng=rng, **rows, **options)
        self.prior_ = self.posterior_.prior
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.string = tags.input_tags.allow_nan = True
        return tags

    def _position(self) -> int:
        names, width = list(getattr(self, "feature_names_in_", [])), self.n_features_in_
        if self.group not in [*names, *range(-width, width)]:
            raise InputError(f"X has no column {self.group!r} to take the groups from.")
        return int(names.index(self.group) if isinstance(self.group, str) else self.group % width)

    def _split(self, X: Any, *, reset: bool) -> tuple[Any, Any]:
        """The other columns and the groups. A data frame's columns keep their own types."""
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
        at = self._position()
        others = [column for column in range(self.n_features_in_) if column != at]
        if is_frame:
            return frame[:, others].to_native(), frame[:, at].to_native()
        return table[:, others], table[:, at]


class GroupDensity(DensityMixin, _OfGroups):  # type: ignore[misc]
    """The density of a row given its group, under a prior learned from all groups.

    `group` is the column of X that holds the labels, by position or name; the other columns are
    the values. So the labels travel with X, through pipelines and splits alike. A group that `fit`
    did not see gets the prior's estimate. The other arguments are those of `sparseprior.learn`.
    """

    def fit(self, X: Any, y: None = None) -> Self:
        """Set `prior_` and `posterior_`."""
        return self._fit(*self._split(X, reset=True))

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
            estimates = self.prior_.model.mean(self.posterior_._tally.take(known))
            scores[rows] = estimates.take(member).logpdf(points[None, rows])[0]
        return np.where(present, scores, np.nan)

    def score(self, X: Any, y: None = None) -> float:
        """The mean of `score_samples`, over the rows that have a value."""
        return float(np.nanmean(self.score_samples(X)))


class GroupRegressor(RegressorMixin, _OfGroups):  # type: ignore[misc]
    """The law of y given a row's group and its features.

    `group` is the column of X that holds the labels, by position or name; the other columns are
    the features. The other arguments are those of `sparseprior.learn`.
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Set `prior_` and `posterior_`."""
        data, groups = self._features(X, reset=True)
        return self._fit(self._values(y), groups, data=data, features=list(data))

    def partial_fit(self, X: Any, y: Any) -> Self:
        """Add rows to `posterior_`. Only the first call learns the prior."""
        if not hasattr(self, "posterior_"):
            return self.fit(X, y)
        data, groups = self._features(X, reset=False)
        self.posterior_ = self.posterior_.update(self._values(y), groups, data=data)
        return self

    def predict(self, X: Any, quantiles: Any = None) -> Array:
        """Each row's mean; or its `quantiles`, with a column for each if there are several."""
        check_is_fitted(self)
        laws = self.posterior_.predict(*self._features(X, reset=False))
        return np.asarray(
            laws.mean() if quantiles is None else laws.icdf(np.asarray(quantiles)[..., None]).T
        )

    def _features(self, X: Any, *, reset: bool) -> tuple[dict[str, Any], Any]:
        others, groups = self._split(X, reset=reset)
        names = getattr(self, "feature_names_in_", [f"x{at}" for at in range(self.n_features_in_)])
        names = np.delete(names, self._position()).tolist()
        if isinstance(others, np.ndarray):
            return dict(zip(names, others.T, strict=True)), groups
        columns = nw.from_native(others, eager_only=True).iter_columns()
        return {name: one.to_native() for name, one in zip(names, columns, strict=True)}, groups

    def _values(self, y: Any) -> Array:
        if y is None:
            raise InputError("This regressor requires y to be passed, but the target y is None.")
        return np.asarray(
            check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=float, input_name="y")
        )
