"""The prior of numbers with features: T(y) = m(x) + u + s(x) e, and each group has its law of e."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from sparseprior.core.threads import blocks, in_parallel
from sparseprior.core.types import Array, Kind
from sparseprior.data.features import FIRST, KEY, VALUE, folds_of, with_keys
from sparseprior.data.tally import Tally
from sparseprior.distributions.histogram import Histogram
from sparseprior.distributions.recording import Recording
from sparseprior.models.features.axis import Axis
from sparseprior.models.features.design import Term
from sparseprior.models.features.groups import Groups, RowLaws
from sparseprior.models.features.mixes import STRATA, Mix
from sparseprior.models.features.regression import Located, Regression
from sparseprior.models.features.residuals import ResidualPrior
from sparseprior.models.features.trees import FOLDS
from sparseprior.models.model import FeatureModel
from sparseprior.models.scale import Scale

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
