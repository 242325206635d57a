"""The prior of numbers with features: T(y) = m(x) + u + s(x) e, and each group has its law of e."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from sparseprior.core.threads import blocks, in_parallel
from sparseprior.core.types import Array, Kind
from sparseprior.data.features import FIRST, KEY, VALUE, folds_of, with_keys
from sparseprior.data.tally import Tally
from sparseprior.distributions.histogram import Histogram
from sparseprior.distributions.recording import Recording
from sparseprior.models.features.axis import Axis, histograms
from sparseprior.models.features.design import Term
from sparseprior.models.features.mixes import STRATA, Mix, mixed_cdfs
from sparseprior.models.features.regression import Located, Regression
from sparseprior.models.features.residuals import GroupLaws, ResidualPrior, Residuals
from sparseprior.models.features.trees import EVERY_FOLD, FOLDS
from sparseprior.models.model import FeatureModel
from sparseprior.models.scale import Scale

_REFINED = ndtr(np.linspace(-2.6, 2.6, 40))  # a mix gets further knots at these levels
_ROWS_AT_ONCE = 65_536
_NUDGE = 0.05


@dataclass(frozen=True, eq=False)
class Population:
    """What the prior keeps of the table's features."""

    sample: Array  # (rows, features), at random
    typical: Array  # (STRATA, features): a row for each stratum of the common mix of row features
    common: Mix  # its locations are offsets from those rows'
    overall: Mix  # of all rows, for a group of which nothing is known

    def __post_init__(self) -> None:
        shapes = self.common.rows.shape, self.overall.rows.shape, (1, len(self.typical))
        if set(shapes) != {(1, STRATA)} or not len(self.sample):
            raise ValueError("The parts of a population do not fit together.")


@dataclass(frozen=True, eq=False)
class LatentModel(FeatureModel):
    scale: Scale
    axis: Axis
    regression: Regression
    residuals: ResidualPrior
    population: Population
    whole: bool
    most_rows: float  # of a group that it was learned from
    at_common_mix: bool = False

    @property
    def kind(self) -> Kind:
        return "count" if self.whole else "continuous"

    @property
    def block_size(self) -> int:
        return 256

    @property
    def known_dimension(self) -> float:
        return 2.0

    @property
    def checked_rows(self) -> float:
        return self.most_rows

    @property
    def sample(self) -> Array:
        return self.population.sample

    @property
    def terms(self) -> tuple[Term, ...]:
        return self.regression.encoder.first.design.terms

    def describe(self) -> str:
        return self.scale.describe(self.kind)

    def admit(self, tally: Tally) -> Tally:
        self.scale.check(self.checked(tally).values[:, VALUE])
        return tally

    def adjusted(self) -> LatentModel:
        return replace(self, at_common_mix=True)

    def mean(self, tally: Tally) -> Histogram:
        return Groups(self, tally).over_mixes()

    def draw(self, tally: Tally, size: int, rng: np.random.Generator) -> Histogram:
        return Groups(self, tally).over_mixes(size, rng)

    def surprise(self, tally: Tally) -> Array:
        return self.residuals.surprise(Groups(self, tally).laws)

    def predictor(self, tally: Tally, members: Array, x: Array) -> RowLaws:
        order = np.argsort(members, kind="stable")
        shifts, stretches = np.empty((2, len(members)))

        def condition(block: slice) -> tuple[Array, Array]:
            groups = Groups(self, tally.take(block))
            own = order[slice(*members.searchsorted([block.start, block.stop], sorter=order))]
            for part in blocks(len(own), _ROWS_AT_ONCE):
                rows = own[part]
                shifts[rows], stretches[rows] = groups.of_rows(members[rows] - block.start, x[rows])
            return groups.laws.knots, groups.laws.mean()

        parts = in_parallel(
            condition, blocks(len(tally), min(self.block_size, -(-len(tally) // 2)))
        )
        knots, cdfs = map(np.concatenate, zip(*parts, strict=True))
        return RowLaws(self.axis, knots, cdfs, self.recordings(tally), members, shifts, stretches)

    def new_groups(self, count: int, rows: int, rng: np.random.Generator) -> Tally:
        group, prior = np.arange(count).repeat(rows), self.residuals
        x, of_groups = (
            self.sample[rng.integers(len(self.sample), size=size)] for size in (len(group), count)
        )
        x = np.where(self.regression.encoder.of_group, of_groups[group], x)
        keyed = with_keys(rng.integers(2**40, size=count).astype(float)[group], np.zeros(len(x)), x)
        located = self.locate(keyed, np.ones(len(x)), group, count)[0]
        places = prior.effects.icdf(rng.random(count))
        log_scales = prior.scale_spread * rng.normal(size=count)
        noise = located.scale * np.exp(log_scales)[group] * prior.noise.icdf(rng.random(len(x)))
        latent = located.location + prior.spread * places[group] + noise
        keyed[:, VALUE] = self.scale.recording.record(self.axis.backward(latent))
        return Tally.of(group, keyed, None, count)

    def doubt_in_means(self, x: Array) -> Array:
        regression, rows = self.regression, x.reshape(-1, x.shape[2])
        matrix = regression.location.design.matrix(
            np.hstack([rows, 0 * rows[:, ~regression.encoder.of_group]])
        )
        means = matrix.sums(
            np.full(len(rows), 1 / x.shape[1]), np.arange(len(x)).repeat(x.shape[1]), len(x)
        )
        apart, known = means[1:] - means[0], len(regression.covariance)
        variances = (
            np.vecdot(apart[:, :known] @ regression.covariance, apart[:, :known])
            + apart**2 @ regression.variances
        )
        laws = self.predictor(Tally.empty(), np.zeros(len(rows), np.int64), rows)
        low, high = (
            replace(laws, shifts=laws.shifts + nudge)(slice(None)).mean()
            for nudge in (-_NUDGE, _NUDGE)
        )
        slopes = (high - low).reshape(len(x), -1).mean(axis=1) / (2 * _NUDGE)
        return np.asarray(np.sqrt(variances.clip(min=0)) * slopes[1:])

    def locate(
        self, keyed: Array, counts: Array, group: Array, groups: int
    ) -> tuple[Located, Array]:
        """A group's own rows, each by trees that never saw it; and the groups' contexts."""
        encoder, x = self.regression.encoder, keyed[:, FIRST:]
        effects = encoder.effects(x)
        contexts = encoder.contexts(effects, counts, group, groups)
        folds = (folds_of(keyed[:, KEY], FOLDS, by_group=by_group) for by_group in (True, False))
        return self.regression.locate(x, effects, contexts[group], *folds), contexts

    def recordings(self, tally: Tally) -> Recording:
        own = replace(tally, values=self.checked(tally).values[:, VALUE])
        return self.scale.recordings(own)[:, 0]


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
