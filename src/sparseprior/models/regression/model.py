"""The prior of rows that differ from their group's standard row, by features or by exposure.

The regressions locate each row, and the link takes it to the standard row. The engine learns that
row's law, and the link takes it back to the laws of rows.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from sparseprior.core.errors import InputError
from sparseprior.core.threads import blocks, in_parallel
from sparseprior.core.types import Array, Kind
from sparseprior.data.matrix import FIRST_FEATURE, Records, as_matrix, without_features
from sparseprior.data.tally import Tally
from sparseprior.data.weighting import effective
from sparseprior.distributions.batch import Batch
from sparseprior.distributions.histogram import Histogram
from sparseprior.distributions.recording import Recording
from sparseprior.models.column.censoring import cut_off
from sparseprior.models.column.numeric import NumericModel
from sparseprior.models.model import GroupMaker, Model
from sparseprior.models.regression.groups import LocatedGroups
from sparseprior.models.regression.link import Effects, Link, Standardised, concatenated
from sparseprior.models.regression.own_rows import toward_own_rows
from sparseprior.models.regression.population import Population
from sparseprior.models.regression.regression import Regression
from sparseprior.models.scale import Scale

_NUDGE = 0.05  # of a location, for the slope of a mean; small beside the noise, whose sd is near 1


@dataclass(frozen=True, eq=False)
class RegressionModel(Model):
    engine: NumericModel  # of the standard row
    regressions: tuple[Regression, ...]
    link: Link[Any, Any]
    population: Population
    scale: Scale
    whole: bool
    limits: Array | None = None  # as in `NumericModel`
    at_common_mix: bool = False

    def __post_init__(self) -> None:
        if not len(self.regressions) == self.link.regressions == len(self.population.common):
            raise ValueError("The regressions do not fit their link.")
        if self.link.keeps_units != (self.engine.families.rates is None):
            raise ValueError("Only counts over an exposure have rates.")

    @property
    def kind(self) -> Kind:
        return "count" if self.whole else "continuous"

    @property
    def block_size(self) -> int:
        return 256

    @property
    def known_dimension(self) -> float | None:
        return self.engine.known_dimension

    @property
    def checked_rows(self) -> float:
        return self.engine.checked_rows

    @property
    def takes_censored(self) -> bool:
        return True

    @property
    def sample(self) -> Array:
        return self.population.sample

    @property
    def is_adjusted(self) -> bool:
        return self.at_common_mix

    def levels_in_use(self, feature: int) -> Array:
        return np.concatenate(
            [one.encoder.first.design.points_of(feature) for one in self.regressions]
        )

    def describe(self) -> str:
        kind = self.scale.describe(self.kind) + " over an exposure" * (not self.link.keeps_units)
        return kind + ", censored" * (self.limits is not None)

    def admit(self, tally: Tally) -> Tally:
        tally = with_features(tally, self.sample.shape[1])
        rows = Records.of(tally)
        self.scale.check(rows.value[rows.side == 0])
        return tally

    def mean(self, tally: Tally) -> Histogram:
        return _Block(self, tally).over_mixes()

    def draw(self, tally: Tally, size: int, rng: np.random.Generator) -> Histogram:
        return _Block(self, tally).over_mixes(size, rng)

    def predictor(self, tally: Tally, members: Array, rows: Records) -> RowLaws:
        effects = np.empty((len(self.regressions), 3, len(members)))
        order = members.argsort(kind="stable")

        def condition(block: slice) -> tuple[Any, Array]:
            own = order[slice(*members.searchsorted([block.start, block.stop], sorter=order))]
            given = _Block(self, tally.take(block))
            effects[:, :, own] = given.of_rows(members[own] - block.start, rows.features[own])
            rule = given.rule
            return given.table(), np.array([rule.step, rule.origin, rule.low, rule.high])

        parts = blocks(len(tally), min(self.block_size, -(-len(tally) // 2)))
        tables, rules = zip(*in_parallel(condition, parts), strict=True)
        rule = Recording(*np.hstack(rules))
        return RowLaws(self.link, concatenated(tables), rule, members, effects, rows.exposure)

    def adjusted(self) -> RegressionModel:
        return replace(self, at_common_mix=True) if self.sample.shape[1] else self

    def standardised(self, tally: Tally) -> tuple[Model, Tally]:
        given = _Block(self, tally)
        return self.engine, self.link.as_tally(self.engine, given.tally, given.rule, given.own)

    def unpooled(self) -> RegressionModel:
        return replace(self, engine=self.engine.unpooled())

    def centres(self, size: int, rng: np.random.Generator) -> tuple[Batch, Array]:
        return self.engine.centres(size, rng)

    def log_likelihoods(self, tally: Tally) -> Array:
        return self.engine.log_likelihoods_given(_Block(self, tally).standardised.observed)

    def with_weights(self, weights: Array) -> RegressionModel:
        return replace(self, engine=self.engine.with_weights(weights))

    def standard_errors(self, features: Array) -> Array:
        """By the delta method, from the covariance of each regression's additive part."""
        x = features.reshape(-1, features.shape[2])
        rows = Records.new(np.zeros(len(x)), x)
        laws, total = self.predictor(Tally.empty(), np.zeros(len(x), np.int64), rows), 0.0
        for at, regression in enumerate(self.regressions):
            nudge = np.zeros((len(self.regressions), 3, 1))
            nudge[at, 0] = _NUDGE
            low, high = (
                replace(laws, effects=laws.effects + sign * nudge)(slice(None)).mean()
                for sign in (-1, 1)
            )
            slopes = (high - low).reshape(len(features), -1).mean(axis=1) / (2 * _NUDGE)
            total = total + regression.variances_of_contrasts(features) * slopes[1:] ** 2
        return np.asarray(np.sqrt(total))

    def group_maker(self, size: int, rng: np.random.Generator) -> GroupMaker:
        return partial(self._new_groups, self.engine.true_laws(size, rng))

    def _new_groups(self, laws: Histogram, rows: int, rng: np.random.Generator) -> Tally:
        count, of_group = len(laws), self.regressions[0].encoder.of_group
        group = np.arange(count).repeat(rows)
        x, of_groups = (rng.choice(self.sample, size) for size in (len(group), count))
        hashes = rng.integers(2**40, size=count).astype(float)[group]
        made = Records.new(np.zeros(len(x)), np.where(of_group, of_groups[group], x), hashes)
        tally = Tally(
            rows * np.arange(count + 1), made.matrix, made.weight, Tally.empty(count).depth
        )
        own = [LocatedGroups(one, tally, tally.counts).own for one in self.regressions]
        effects = [Effects(a.reshape(count, -1).T, b.reshape(count, -1).T, c) for a, b, c in own]
        values, exposures = self.link.sample(self.engine, laws, effects, rng)
        values = self.scale.recording.record(values.T.ravel())
        made = made._replace(value=values, exposure=exposures.T.ravel())
        return Tally.of(group, cut_off(made, self.limits, rng).matrix, None, count)


def with_features(tally: Tally, count: int) -> Tally:
    """The tally as records, if they have so many features; one with no rows gets their shape."""
    values = as_matrix(tally).values
    if len(values) and values.shape[1] != FIRST_FEATURE + count:
        raise InputError("This prior has features, and these rows have none.")
    return replace(tally, values=values.reshape(len(values), FIRST_FEATURE + count))


class _Block:
    """A block of groups, with their rows located."""

    def __init__(self, model: RegressionModel, tally: Tally) -> None:
        self.model, self.tally = model, with_features(tally, model.sample.shape[1])
        rows, counts = Records.of(self.tally), model.link.fitted_counts(self.tally)
        known = self.tally.with_counts(self.tally.counts * (rows.side == 0))
        self.rule = model.scale.recordings(replace(known, values=Records.of(known).value))[:, 0]
        self.located = [
            LocatedGroups(one, self.tally, own)
            for one, own in zip(model.regressions, counts, strict=True)
        ]
        self.own = [one.own for one in self.located]
        self._standardised: Standardised[Any] | None = None

    @property
    def standardised(self) -> Standardised[Any]:
        if self._standardised is None:
            model = self.model
            self._standardised = model.link.standardise(
                model.engine, self.tally, self.rule, self.own
            )
        return self._standardised

    def table(self) -> Any:
        observed, levels, _ = self.standardised
        errors = np.zeros((len(self.located), len(self.tally), 1))
        estimate = self.model.engine.mean_given(observed)
        return self.model.link.tabulate(levels, estimate, None, errors)

    def of_rows(self, group: Array, x: Array) -> list[Effects]:
        return [
            one.of_rows(group, x, shrinkage, is_sampled=not self.model.at_common_mix)
            for one, shrinkage in zip(self.located, self.standardised.shrinkages, strict=True)
        ]

    def over_mixes(self, size: int = 1, rng: np.random.Generator | None = None) -> Histogram:
        """Each group's mean law over its mix of rows; or, with `rng`, draws of its true one."""
        model, tally, (observed, levels, shrinkages) = self.model, self.tally, self.standardised
        exposures, is_own = Records.of(tally).exposure, not model.at_common_mix
        # A rate is per unit of exposure, so each row has a say in proportion to its own.
        tally = tally if (exposures == 1).all() else effective(tally, exposures)
        strata, variances = model.population.strata(tally, self.located, shrinkages, own=is_own)
        if rng is None:
            table, shares = self.table(), strata.mean_shares()
            effects = [
                one._replace(variance=one.variance + more[:, None])
                for one, more in zip(strata.effects, variances, strict=True)
            ]
        else:
            errors = np.sqrt(variances)[..., None] * rng.normal(size=(*variances.shape, size))
            estimate, draws = model.engine.mean_and_draws(observed, size, rng)
            table = model.link.tabulate(levels, estimate, draws, errors)
            effects, shares = strata.effects, strata.drawn_shares(size, rng)
        each = np.arange(len(tally))
        laws = model.link.laws(table, each, self.rule, effects, shares, np.ones(len(tally)))
        if not (is_own and model.link.keeps_units):
            return laws
        recorded = replace(model.engine.families, scale=model.scale)
        return toward_own_rows(laws, recorded.observe(without_features(tally)), rng)


@dataclass(frozen=True, eq=False)
class RowLaws:
    """Makes the laws of any block of new rows."""

    link: Link[Any, Any]
    table: Any
    rule: Recording  # (groups,)
    members: Array  # (rows,): each row's group
    effects: Array  # (regressions, 3, rows)
    exposures: Array

    def __call__(self, block: slice, /) -> Histogram:
        group = self.members[block]
        effects = [Effects(*one) for one in self.effects[:, :, block, None]]
        shares = np.ones((len(group), 1, 1))
        return self.link.laws(
            self.table, group, self.rule[group], effects, shares, self.exposures[block]
        )
