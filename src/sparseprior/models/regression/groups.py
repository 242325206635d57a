"""A block of groups as one regression sees them: their own rows, and new ones."""

from __future__ import annotations

import numpy as np

from sparseprior.core.threads import blocks
from sparseprior.core.types import Array
from sparseprior.data.matrix import Records
from sparseprior.data.tally import Tally
from sparseprior.models.regression.link import Effects
from sparseprior.models.regression.regression import Located, Regression
from sparseprior.models.regression.trees import EVERY_FOLD, FOLDS

_ROWS_AT_ONCE = 65_536  # keeps a design matrix to some tens of MB


class LocatedGroups:
    """A `shrinkage` is the share of an error in a group's location that its rows make up for."""

    def __init__(self, regression: Regression, tally: Tally, fitted_counts: Array) -> None:
        """The `fitted_counts` are those of the entries that the regression is about."""
        self.regression, self._is_new = regression, tally.rows == 0
        rows, group, encoder = Records.of(tally), tally.group, regression.encoder
        effects = encoder.effects(rows.features)
        self._contexts = encoder.contexts(effects, fitted_counts, group, len(tally))
        # Each row is located by the trees that never saw it.
        folds = [rows.folds(FOLDS, by_group=by_group) for by_group in (True, False)]
        own = regression.locate(rows.features, effects, self._contexts[group], *folds)
        self._folds = np.full(len(tally), EVERY_FOLD)
        self._folds[~self._is_new] = folds[0][tally.offsets[:-1][~self._is_new]]
        shares = tally.counts / tally.rows[group]
        unseen, self._known, _ = (
            tally.sums(shares * one) for one in regression.level_variances(own.matrix)
        )
        self.own = Effects(own.location, own.scale, unseen)
        self.mean_row = own.matrix.sums(shares, group, len(tally), len(regression.covariance))

    def of_rows(self, group: Array, x: Array, shrinkage: Array, *, is_sampled: bool) -> Effects:
        """Of new rows. If a row `is_sampled` from a new group, its features tell of that group."""
        regression, found = self.regression, np.empty((3, len(x)))
        absorbed = self.mean_row * shrinkage[:, None]
        covariances, left = absorbed @ regression.covariance, self._known * (1 - shrinkage) ** 2
        for part in blocks(len(x), _ROWS_AT_ONCE):
            own, new = group[part], self._is_new[group[part]]
            location, scale, beyond, matrix = self.locate(own, x[part], new & is_sampled)
            # (x - absorbed)' C (x - absorbed), for the coefficients' covariance C.
            variance = matrix.quadratic(regression.covariance) - 2 * matrix.times_own(
                covariances, own
            )
            variance += np.vecdot(covariances, absorbed)[own] + beyond
            unseen, known, of_row = regression.level_variances(matrix)
            variance += of_row + np.where(new, unseen + known + regression.new_variance, left[own])
            found[:, part] = location, scale, variance.clip(min=0)
        return Effects(*found)

    def variance_of(self, mean_row: Array, shrinkage: Array) -> Array:
        """Of each group's location, at these (groups, columns) means of the design matrix."""
        away = mean_row - self.mean_row * shrinkage[:, None]
        variance = np.vecdot(away @ self.regression.covariance, away).clip(min=0)
        return np.asarray(variance + self._known * (1 - shrinkage) ** 2)

    def locate(self, group: Array, x: Array, new: Array | None = None) -> Located:
        regression, folds = self.regression, (self._folds[group], np.full(len(x), EVERY_FOLD))
        return regression.locate(
            x, regression.encoder.effects(x), self._contexts[group], *folds, new
        )
