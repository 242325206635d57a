"""The prior of numbers with features or censoring: T(y) = m(x) + u + s(x) e."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from sparseprior.core.types import Array, Kind
from sparseprior.data.matrix import DETAIL, FIRST, VALUE
from sparseprior.data.tally import Tally
from sparseprior.distributions.histogram import Histogram
from sparseprior.distributions.recording import Recording
from sparseprior.models.features.axis import Axis, histograms
from sparseprior.models.features.groups import Groups
from sparseprior.models.features.mixes import mixed_cdfs
from sparseprior.models.features.model import RegressionModel
from sparseprior.models.features.residuals import GroupLaws, ResidualPrior, Residuals
from sparseprior.models.scale import Scale

_REFINED = ndtr(np.linspace(-2.6, 2.6, 40))  # a mix gets further knots at these levels
_NUDGE = 0.05
_HAZARD_DOUBT = 0.6  # the sd of the log hazard where nothing was observed
_UNPOOLED = 30.0  # times the noise


@dataclass(frozen=True, eq=False, kw_only=True)
class LatentModel(RegressionModel):
    scale: Scale
    axis: Axis
    residuals: ResidualPrior
    whole: bool
    horizons: Array  # (2,): past these, values were only ever censored; infinite if there are none
    censoring: (
        Array  # (2, points): where some of the table's rows would be cut off, below and above
    )

    def __post_init__(self) -> None:
        if self.horizons.shape != (2,) or len(self.censoring) != 2 or not self.censoring.size:
            raise ValueError("Censoring has two sides.")

    @property
    def kind(self) -> Kind:
        return "count" if self.whole else "continuous"

    @property
    def known_dimension(self) -> float:
        return 2.0

    def describe(self) -> str:
        return self.scale.describe(self.kind) + ", censored" * bool(
            np.isfinite(self.censoring).any()
        )

    def admit(self, tally: Tally) -> Tally:
        self.scale.check(observed(tally := self.checked(tally)).values)
        return tally

    def mean(self, tally: Tally) -> Histogram:
        return _Conditioned(self, tally).over_mixes()

    def draw(self, tally: Tally, size: int, rng: np.random.Generator) -> Histogram:
        return _with_doubtful_tails(
            _Conditioned(self, tally).over_mixes(size, rng), self.horizons, rng
        )

    def surprise(self, tally: Tally) -> Array:
        return self.residuals.surprise(_Conditioned(self, tally).laws)

    def unpooled(self) -> LatentModel:
        spread = _UNPOOLED * self.population.overall.scales.max() * self.residuals.noise.spread
        return replace(
            self,
            residuals=replace(
                self.residuals, spread=max(spread, self.residuals.spread), scale_spread=1.0
            ),
        )

    def predictor(
        self, tally: Tally, members: Array, x: Array, exposures: Array | float = 1.0
    ) -> RowLaws:
        moves = np.empty((2, len(members)))

        def condition(some: Tally, rows: Array, group: Array) -> tuple[Array, Array]:
            given = _Conditioned(self, some)
            locations, scales, doubts = given.groups.of_rows(group, x[rows], given.laws.shrinkage)
            moves[:, rows] = given.moves(group, locations, scales, doubts, given.laws.doubt)
            return given.laws.knots, given.laws.mean()

        knots, cdfs = map(
            np.concatenate, zip(*self._by_blocks(condition, tally, members), strict=True)
        )
        return RowLaws(self.axis, knots, cdfs, self.recordings(tally), members, *moves)

    def log_chances(self, shown: Tally, hidden: Tally) -> Array:
        laws = self.predictor(shown, hidden.group, hidden.values[:, FIRST:])(slice(None))
        values, sides = hidden.values[None, :, VALUE], hidden.values[:, DETAIL]
        below = laws.cdf(values)[0]
        censored = np.where(sides > 0, 1 - below, below - laws.pmf(values)[0])
        return np.asarray(np.where(sides, np.log(censored.clip(min=1e-12)), laws.logpdf(values)[0]))

    def replicates(
        self,
        tally: Tally,
        members: Array,
        x: Array,
        exposures: Array,
        size: int,
        rng: np.random.Generator,
    ) -> Array:
        given = _Conditioned(self, tally)
        laws = given.laws
        locations, scales, doubts = given.groups.of_rows(members, x, laws.shrinkage)
        shared = np.bincount(members, doubts) / np.bincount(members)
        shifts, stretches = given.moves(members, locations, scales, 0 * doubts, 0 * laws.doubt)
        # Laid end to end, the cdfs of all draws are inverted at once.
        starts = 2.0 * np.arange(len(tally) * size).reshape(-1, size)
        cdfs = (laws.draw(size, shared, rng) + starts[..., None]).ravel()
        levels = starts[members] + rng.random((len(members), size))
        left = np.interp(levels, cdfs, laws.knots.repeat(size, axis=0).ravel()).T
        return given.rule[members].record(self.axis.backward(shifts + stretches * left))

    def exposures_and_sides(self, details: Array) -> tuple[Array, Array]:
        return np.ones(len(details)), details

    def slopes(self, x: Array) -> Array:
        laws = self.predictor(Tally.empty(), np.zeros(len(x), np.int64), x)
        low, high = (
            replace(laws, shifts=laws.shifts + nudge)(slice(None)).mean()
            for nudge in (-_NUDGE, _NUDGE)
        )
        return np.asarray((high - low) / (2 * _NUDGE))

    def new_groups(self, count: int, rows: int, rng: np.random.Generator) -> Tally:
        (group, made, located), prior = self._new_rows(count, rows, rng), self.residuals
        levels = prior.spread * prior.effects.icdf(rng.random(count))
        scales = located.scale * np.exp(prior.scale_spread * rng.normal(size=count))[group]
        latent = located.location + levels[group] + scales * prior.noise.icdf(rng.random(len(made)))
        values = self.scale.recording.record(self.axis.backward(latent))
        low, high = rng.choice(self.censoring, len(made), axis=1)
        made[:, VALUE], made[:, DETAIL] = (
            values.clip(low, high),
            1.0 * (values > high) - (values < low),
        )
        return Tally.of(group, made, None, count)

    def recordings(self, tally: Tally) -> Recording:
        return self.scale.recordings(observed(self.checked(tally)))[:, 0]


def observed(tally: Tally) -> Tally:
    """The values of the rows that are not censored, in no order."""
    exact = tally.with_counts(tally.counts * (tally.values[:, DETAIL] == 0))
    return replace(exact, values=exact.values[:, VALUE])


class _Conditioned:
    def __init__(self, model: LatentModel, tally: Tally) -> None:
        self.axis, self.groups, self.rule = (
            model.axis,
            Groups(model, tally),
            model.recordings(tally),
        )
        rows, own = self.groups.tally.values, self.groups.own
        intervals = model.axis.intervals(rows[:, VALUE], rows[:, DETAIL], self.rule[tally.group])
        left = Residuals(
            tally.offsets,
            intervals - own.location,
            own.scale,
            tally.counts,
            tally.repeats,
            self.groups.unexplained,
        )
        self.laws = GroupLaws(model.residuals, left)

    def moves(
        self, group: Array, locations: Array, scales: Array, added: Array, doubt: Array
    ) -> tuple[Array, Array]:
        """The shifts and stretches that take a group's law to its rows'.

        The noise follows a row's scale, while the `doubt` in its group's location does not.
        """
        noise, doubt = self.laws.noise_variance[group], doubt[group]
        stretches = np.sqrt(
            (doubt + added + scales**2 * noise) / (doubt + self.laws.usual[group] ** 2 * noise)
        )
        return locations + (1 - stretches) * self.laws.centre[group], stretches

    def over_mixes(self, size: int = 1, rng: np.random.Generator | None = None) -> Histogram:
        """Each group's mean law over its mix of rows; or, with `rng`, draws of its true one."""
        laws, each = self.laws, np.arange(len(self.laws.knots))
        mix, doubt = self.groups.mixes(laws.shrinkage, self.groups.tally.counts)
        strata, used = (each[:, None], mix.locations, mix.scales), mix.rows > 0
        shifts, stretches = self.moves(*strata, mix.blurs + doubt[:, None], laws.doubt)
        mean = laws.knots, laws.mean(), each, shifts, stretches * used, mix.shares[..., None]
        latent = _spanning(laws, shifts, stretches, mix.shares)
        first = Histogram.on_cells(latent, np.diff(mixed_cdfs(*mean, latent)[:, 0]).clip(min=0))
        knots = self.axis.knots(
            np.sort(np.hstack([latent, first.icdf(_REFINED[:, None]).T])), self.rule
        )
        points = self.axis.forward(knots)
        if rng is None:
            return histograms(knots, mixed_cdfs(*mean, points), self.rule)
        shifts, stretches = self.moves(*strata, mix.blurs, 0 * laws.doubt)
        shares, cdfs = self.groups.drawn_shares(mix, size, rng), laws.draw(size, doubt, rng)
        return histograms(
            knots,
            mixed_cdfs(laws.knots, cdfs, each, shifts, stretches * used, shares, points),
            self.rule,
        )


def _with_doubtful_tails(draws: Histogram, horizons: Array, rng: np.random.Generator) -> Histogram:
    """Past a horizon nothing was seen, so each draw's hazard there is multiplied at random."""
    knots, cdfs = (part.reshape(len(draws), -1) for part in (draws.knots, draws.cumulative))
    for side, horizon in zip((-1, 1), horizons, strict=True):
        if np.isfinite(horizon):
            at = draws.cdf(np.full((1, len(draws)), horizon)).T
            tail, whole = (cdfs, at) if side < 0 else (1 - cdfs, 1 - at)
            power = np.exp(_HAZARD_DOUBT * rng.normal(size=at.shape))
            moved = whole * (tail / np.maximum(whole, 1e-300)).clip(0, 1) ** power
            cdfs = np.where(
                (side * (knots - horizon) > 0) & (tail < whole),
                moved if side < 0 else 1 - moved,
                cdfs,
            )
    return replace(draws, cumulative=cdfs.ravel())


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
