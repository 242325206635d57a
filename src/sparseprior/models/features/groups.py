"""A block of groups as the regression sees them: their own rows, new ones, and their mixes."""

from __future__ import annotations

import numpy as np

from sparseprior.core.threads import blocks
from sparseprior.core.types import Array
from sparseprior.data.matrix import FIRST, KEY, folds_of
from sparseprior.data.tally import Tally
from sparseprior.models.features.mixes import STRATA, Mix
from sparseprior.models.features.model import RegressionModel
from sparseprior.models.features.regression import Located
from sparseprior.models.features.trees import EVERY_FOLD, FOLDS

_ROWS_AT_ONCE = 65_536


class Groups:
    """A `shrinkage` is the share of an error in a group's location that its rows make up for."""

    def __init__(self, model: RegressionModel, tally: Tally) -> None:
        self.model, self.tally = model, model.checked(tally)
        rows, group, regression = self.tally.values, tally.group, model.regression
        self.own, self._contexts = model.locate(rows, tally.counts, group, len(tally))
        self._filled = filled = np.flatnonzero(tally.rows)
        self._folds = np.full(len(tally), EVERY_FOLD)
        self._folds[filled] = folds_of(rows[tally.offsets[filled], KEY], FOLDS, by_group=True)
        shares = tally.counts / tally.rows[group]
        unseen, self._known, _ = (
            tally.sums(shares * one) for one in regression.apart(self.own.matrix)
        )
        # The variance of each group's location beyond that of an ordinary group's.
        self.unexplained = unseen + regression.new_variance * (tally.rows == 0)
        self._means = self.own.matrix.sums(shares, group, len(tally), len(regression.covariance))

    def of_rows(self, group: Array, x: Array, shrinkage: Array) -> Array:
        """(3, rows): each new row's location, its scale, and the variance of the location."""
        regression, found = self.model.regression, np.empty((3, len(x)))
        absorbed = self._means * shrinkage[:, None]
        pulled, apart = absorbed @ regression.covariance, self._known * (1 - shrinkage) ** 2
        for part in blocks(len(x), _ROWS_AT_ONCE):
            own, new = group[part], self.tally.rows[group[part]] == 0
            location, scale, matrix = self._locate(
                own, x[part], new & (not self.model.at_common_mix)
            )
            doubt = matrix.quadratic(regression.covariance) - 2 * matrix.times_own(pulled, own)
            unseen, known, of_row = regression.apart(matrix)
            doubt += (
                np.vecdot(pulled, absorbed)[own]
                + of_row
                + np.where(new, unseen + known, apart[own])
            )
            found[:, part] = location, scale, doubt.clip(min=0)
        return found

    def mixes(self, shrinkage: Array, counts: Array) -> tuple[Mix, Array]:
        """Each group's own rows beside the common mix, and the variance of their mean location."""
        model, tally, filled = self.model, self.tally, self._filled
        population, regression = model.population, model.regression
        strength, known = regression.encoder.mix_strength, len(regression.covariance)
        if not model.sample.shape[1]:
            location = np.full((len(tally), 1), regression.location.coefficients[0])
            scale = population.overall.scales.max() + 0 * location
            return Mix(1 + 0 * location, location, 0 * location, scale), regression.covariance[
                0, 0
            ] * (1 - shrinkage) ** 2
        group = filled.repeat(STRATA)
        of_groups = np.maximum.reduceat(tally.values[:, FIRST:], tally.offsets[filled])
        rows = np.tile(population.typical, (len(filled), 1))
        x = np.where(regression.encoder.of_group, of_groups.repeat(STRATA, axis=0), rows)
        typical = self._locate(group, x, np.zeros(len(x), bool))
        parts = population.overall.parts.repeat(len(tally), axis=1)
        parts[:, filled] = population.common.parts
        parts[1, filled] += typical.location.reshape(-1, STRATA)
        parts[3, filled] *= typical.scale.reshape(-1, STRATA)
        means = typical.matrix.sums(parts[0, filled].ravel(), group, len(tally), known)
        parts[0] *= strength
        if not model.at_common_mix:
            own = Mix.of(tally.group, len(tally), counts, self.own.location, self.own.scale)
            parts = np.concatenate([parts, own.parts], axis=2)
            means += (self._means - means) * (tally.rows / (tally.rows + strength))[:, None]
        means -= self._means * shrinkage[:, None]
        doubt = np.vecdot(means @ regression.covariance, means).clip(min=0)
        return Mix(*parts), doubt + self._known * (1 - shrinkage) ** 2

    def drawn_shares(self, mix: Mix, size: int, rng: np.random.Generator) -> Array:
        """(groups, strata, size). A group's rows only sample its mix; the common one is set."""
        shares = mix.shares[..., None].repeat(size, axis=2)
        if self.model.at_common_mix:
            return shares
        drawn = rng.gamma(mix.rows[..., None], size=shares.shape) + 1e-12 * shares
        return np.asarray(drawn / drawn.sum(axis=1, keepdims=True))

    def _locate(self, group: Array, x: Array, new: Array) -> Located:
        regression = self.model.regression
        folds = self._folds[group], np.full(len(x), EVERY_FOLD)
        return regression.locate(
            x, regression.encoder.effects(x), self._contexts[group], *folds, new
        )
