"""A block of groups given their rows: the law of a new row, and of each group over its mix."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import ndtr

from sparseprior.core.types import Array
from sparseprior.data.features import FIRST, KEY, VALUE, folds_of
from sparseprior.data.tally import Tally
from sparseprior.distributions.histogram import Histogram
from sparseprior.distributions.recording import Recording
from sparseprior.models.features.axis import Axis, histograms
from sparseprior.models.features.mixes import STRATA, Mix, mixed_cdfs
from sparseprior.models.features.regression import Located
from sparseprior.models.features.residuals import GroupLaws, Residuals
from sparseprior.models.features.trees import EVERY_FOLD, FOLDS

if TYPE_CHECKING:
    from sparseprior.models.features.model import LatentModel

_REFINED = ndtr(np.linspace(-2.6, 2.6, 40))  # a mix gets further knots at these levels


class Groups:
    """A block of groups, conditioned on their rows."""

    def __init__(self, model: LatentModel, tally: Tally) -> None:
        self.model, self.tally, self.rule = model, model.checked(tally), model.recordings(tally)
        keyed, group, regression = self.tally.values, tally.group, model.regression
        self.own, self.contexts = model.locate(keyed, tally.counts, group, len(tally))
        self.filled = filled = np.flatnonzero(tally.rows)
        self.folds = np.full(len(tally), EVERY_FOLD)
        self.folds[filled] = folds_of(keyed[tally.offsets[filled], KEY], FOLDS, by_group=True)
        shares = tally.counts / tally.rows[group]
        unseen, known, _ = (tally.sums(shares * part) for part in regression.apart(self.own.matrix))
        unexplained = unseen + (regression.new_variance - model.residuals.spread**2) * (
            tally.rows == 0
        )
        intervals = model.axis.intervals(keyed[:, VALUE], self.rule[group]) - self.own.location
        self.residuals = Residuals(
            tally.offsets, intervals, self.own.scale, tally.counts, unexplained
        )
        self.laws = GroupLaws(model.residuals, self.residuals)
        # A group's own rows make up for this part of any error in the coefficients.
        self.means = self.own.matrix.sums(shares, group, len(tally), len(regression.covariance))
        self.absorbed = self.means * self.laws.shrinkage[:, None]
        self.apart = known * (1 - self.laws.shrinkage) ** 2

    def of_rows(self, group: Array, x: Array) -> tuple[Array, Array]:
        """The shift and the stretch that take its group's law to each new row's."""
        regression, new = self.model.regression, self.tally.rows[group] == 0
        rows = self._locate(group, x, new & (not self.model.at_common_mix))
        pulled = self.absorbed @ regression.covariance
        doubt = (
            rows.matrix.quadratic(regression.covariance) + np.vecdot(pulled, self.absorbed)[group]
        )
        doubt -= 2 * rows.matrix.times_own(pulled, group)
        unseen, known, of_row = regression.apart(rows.matrix)
        doubt += of_row + np.where(new, unseen + known, self.apart[group])
        return self._moves(group, rows.location, rows.scale, doubt.clip(min=0), self.laws.doubt)

    def over_mixes(self, size: int = 1, rng: np.random.Generator | None = None) -> Histogram:
        """Each group's mean law over its mix of rows; or, with `rng`, draws of its true one."""
        mix, doubt = self._mixes()
        laws, each = self.laws, np.arange(len(self.tally))
        moves = self._moves(
            each[:, None], mix.locations, mix.scales, mix.blurs + doubt[:, None], laws.doubt
        )
        weights = mix.rows / mix.rows.sum(axis=1, keepdims=True)
        shifts, stretches = moves[0], moves[1] * (weights > 0)
        mean = laws.knots, laws.mean(), each, shifts, stretches, weights[..., None]
        latent = _spanning(laws, shifts, stretches, weights)
        first = Histogram.on_cells(latent, np.diff(mixed_cdfs(*mean, latent)[:, 0]).clip(min=0))
        latent = np.sort(np.hstack([latent, first.icdf(_REFINED[:, None]).T]))
        knots = self.model.axis.knots(latent, self.rule)
        points = self.model.axis.forward(knots)
        if rng is None:
            return histograms(knots, mixed_cdfs(*mean, points), self.rule)
        drawn = weights[..., None].repeat(size, axis=2)
        if not self.model.at_common_mix:  # a group's rows are only a sample of its mix
            drawn = rng.gamma(mix.rows[..., None], size=drawn.shape) + 1e-12 * drawn
            drawn /= drawn.sum(axis=1, keepdims=True)
        shifts, stretches = self._moves(
            each[:, None], mix.locations, mix.scales, mix.blurs, 0 * laws.doubt
        )
        cdfs = laws.draw(size, doubt, rng)
        return histograms(
            knots,
            mixed_cdfs(laws.knots, cdfs, each, shifts, stretches * (weights > 0), drawn, points),
            self.rule,
        )

    def _locate(self, group: Array, x: Array, new: Array) -> Located:
        regression = self.model.regression
        folds = self.folds[group], np.full(len(x), EVERY_FOLD)
        return regression.locate(
            x, regression.encoder.effects(x), self.contexts[group], *folds, new
        )

    def _moves(
        self, group: Array, locations: Array, scales: Array, added: Array, doubt: Array
    ) -> tuple[Array, Array]:
        """The noise follows a row's scale, while the `doubt` in its group's location does not."""
        noise, doubt = self.laws.noise_variance[group], doubt[group]
        stretches = np.sqrt(
            (doubt + added + scales**2 * noise) / (doubt + self.laws.usual[group] ** 2 * noise)
        )
        return locations + (1 - stretches) * self.laws.centre[group], stretches

    def _mixes(self) -> tuple[Mix, Array]:
        """Each group's own rows beside the common mix, and the doubt in their mean location."""
        model, tally, filled = self.model, self.tally, self.filled
        population, regression = model.population, model.regression
        strength = regression.encoder.mix_strength
        group = filled.repeat(STRATA)
        of_groups = np.maximum.reduceat(tally.values[:, FIRST:], tally.offsets[filled])
        x = np.where(
            regression.encoder.of_group,
            of_groups.repeat(STRATA, axis=0),
            np.tile(population.typical, (len(filled), 1)),
        )
        typical = self._locate(group, x, np.zeros(len(x), bool))
        common = population.overall.parts.repeat(len(tally), axis=1)
        common[:, filled] = population.common.parts
        common[1, filled] += typical.location.reshape(-1, STRATA)
        common[3, filled] *= typical.scale.reshape(-1, STRATA)
        means = typical.matrix.sums(
            common[0, filled].ravel(), group, len(tally), len(regression.covariance)
        )
        common[0] *= strength
        if not model.at_common_mix:
            own = Mix.of(tally.group, len(tally), tally.counts, self.own.location, self.own.scale)
            common = np.concatenate([common, own.parts], axis=2)
            means += (self.means - means) * (tally.rows / (tally.rows + strength))[:, None]
        means -= self.absorbed
        return Mix(*common), np.vecdot(means @ regression.covariance, means).clip(
            min=0
        ) + self.apart


def _spanning(laws: GroupLaws, shifts: Array, stretches: Array, weights: Array) -> Array:
    """Latent knots for mixtures: those of the group's law, widened to reach all its strata."""
    centres = shifts + stretches * laws.centre[:, None]
    middle, own = np.vecdot(weights, centres), laws.doubt + laws.usual**2 * laws.noise_variance
    variance = np.vecdot(weights, (centres - middle[:, None]) ** 2 + stretches**2 * own[:, None])
    knots = middle[:, None] + np.sqrt(variance / own)[:, None] * (laws.knots - laws.centre[:, None])
    ends = shifts + stretches * laws.knots[:, [0, -1]].T[..., None]
    knots[:, 0] = ends[0].min(axis=1, where=weights > 0, initial=np.inf)
    knots[:, -1] = ends[1].max(axis=1, where=weights > 0, initial=-np.inf)
    return np.asarray(knots.clip(knots[:, :1], knots[:, -1:]))


@dataclass(frozen=True, eq=False)
class RowLaws:
    """Each row's law is its group's, shifted and stretched on the latent axis."""

    axis: Axis
    knots: Array  # (groups, knots)
    cdfs: Array  # (groups, 1, knots)
    rule: Recording  # (groups,)
    members: Array  # (rows,): each row's group
    shifts: Array
    stretches: Array

    def __call__(self, block: slice, /) -> Histogram:
        owner, shifts, stretches = (
            self.members[block],
            self.shifts[block, None],
            self.stretches[block, None],
        )
        rule = self.rule[owner]
        knots = self.axis.knots(shifts + stretches * self.knots[owner], rule)
        moves = shifts, stretches, np.ones((len(owner), 1, 1))
        return histograms(
            knots, mixed_cdfs(self.knots, self.cdfs, owner, *moves, self.axis.forward(knots)), rule
        )
