"""The learned prior of one column: a base measure from the families, and a Pólya tree around it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from sparseprior.core.types import Array, Kind
from sparseprior.data.matrix import Records, uncensored
from sparseprior.data.tally import Tally
from sparseprior.distributions.histogram import Histogram
from sparseprior.models.atoms import Atoms
from sparseprior.models.column import censoring
from sparseprior.models.column.base_measure import BaseMeasures, Families
from sparseprior.models.column.forest import Forest
from sparseprior.models.column.pieces import Pieces
from sparseprior.models.column.polya_tree import PolyaTree, Update
from sparseprior.models.column.slots import compact
from sparseprior.models.column.splits import LEAST_MASS
from sparseprior.models.latent import LatentFactors
from sparseprior.models.model import GroupMaker, Model
from sparseprior.models.observations import Observations
from sparseprior.models.weights import StackingWeights

_MOST_IMPUTED = 400  # values for one censored entry: as many as a group keeps
_GOLDEN = 0.618033988749895  # its multiples are spread evenly over [0, 1), however many are taken


@dataclass(frozen=True, eq=False)
class NumericModel(Model):
    families: Families
    weights: StackingWeights
    tree: PolyaTree
    latent: LatentFactors | None  # None where a classical family is all there is
    whole: bool = False
    horizons: tuple[float, float] = censoring.NO_HORIZONS  # past these, all rows were censored
    limits: Array | None = None  # (2, points): where the table's rows are cut off, below and above

    def __post_init__(self) -> None:
        if self.weights.experts != len(self.families):
            raise ValueError("The weights do not fit the families.")
        if self.latent and not self.latent.fits(len(self.families.cells)):
            raise ValueError("The latent factors do not fit the cells.")
        if self.limits is not None and (len(self.limits) != 2 or not self.limits.size):
            raise ValueError("Censoring has two sides.")

    @property
    def kind(self) -> Kind:
        return "count" if self.whole else "continuous"

    @property
    def block_size(self) -> int:
        return 1024

    @property
    def known_dimension(self) -> float | None:
        source = self.latent or self.families.location_scale
        return source.dimension if source else None

    @property
    def takes_censored(self) -> bool:
        return True

    @property
    def checked_rows(self) -> float:
        return float(self.weights.sizes[-1])

    def describe(self) -> str:
        return self.families.scale.describe(self.kind) + ", censored" * (self.limits is not None)

    def admit(self, tally: Tally) -> Tally:
        self.families.scale.check(uncensored(tally).values)
        return compact(tally, self.families.cells) if tally.values.ndim == 1 else tally

    def mean(self, tally: Tally) -> Histogram:
        return self.mean_given(self.families.observe(tally))

    def draw(self, tally: Tally, size: int, rng: np.random.Generator) -> Histogram:
        return self.draw_given(self.families.observe(tally), size, rng)

    def mean_given(self, observed: Observations, pseudo_rows: Tally | None = None) -> Histogram:
        """The `pseudo_rows` help to weigh the atoms, but the tree does not follow them."""
        update = self._condition(observed, pseudo_rows)[2]
        return update.mean(update.levels)

    def draw_given(
        self,
        observed: Observations,
        size: int,
        rng: np.random.Generator,
        pseudo_rows: Tally | None = None,
    ) -> Histogram:
        return self._laws(self._forest(observed, size, rng, pseudo_rows), rng)

    def mean_and_draws(
        self, observed: Observations, size: int, rng: np.random.Generator
    ) -> tuple[Histogram, Histogram]:
        forest = self._forest(observed, size, rng)
        return forest.mean, self._laws(forest, rng)

    def quantiles(
        self, tally: Tally, p: Array, size: int, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        if self.horizons != censoring.NO_HORIZONS:
            return super().quantiles(tally, p, size, rng)
        forest = self._forest(self.families.observe(tally), size, rng)
        return forest.mean.icdf(p), forest.icdf(p)

    def standardised(self, tally: Tally) -> tuple[Model, Tally]:
        if self.families.rates is not None:
            return self, tally
        plain = tally if tally.values.ndim == 1 else self.completed(self.families.observe(tally))
        return self._uncensored, plain

    def completed(self, observed: Observations) -> Tally:
        """The values, with each group's censored ones spread evenly over what it expects."""
        if observed.censored is None:
            return observed.tally
        rows = censoring.one_by_one(observed.censored, _MOST_IMPUTED)
        turn = np.arange(len(rows.counts)) - rows.offsets[rows.group]
        values = censoring.imputed(rows, self.mean_given(observed), (0.5 + turn * _GOLDEN) % 1)
        return self.admit(observed.tally.plus(Tally.of(rows.group, values, rows.counts, len(rows))))

    @cached_property
    def _uncensored(self) -> NumericModel:
        return self if self.limits is None else replace(self, limits=None)

    def group_maker(self, size: int, rng: np.random.Generator) -> GroupMaker:
        if self.families.rates is None and self.limits is None:
            return super().group_maker(size, rng)
        return partial(self._records, self.true_laws(size, rng))

    def _records(self, laws: Histogram, rows: int, rng: np.random.Generator) -> Tally:
        exposures, rates = np.ones((rows, len(laws))), self.families.rates
        if rates is not None:
            exposures = rng.choice(rates.exposures, exposures.shape)
        values = self.sample_at(laws, exposures, rng)
        made = Records.new(values.ravel())._replace(exposure=exposures.ravel())
        made = censoring.cut_off(made, self.limits, rng)
        return Tally.of(np.tile(np.arange(len(laws)), rows), made.matrix, None, len(laws))

    def sample_at(self, laws: Histogram, exposures: Array, rng: np.random.Generator) -> Array:
        """Values at (rows, groups) exposures. Only rates can give them at any but the standard."""
        rates = self.families.rates
        if rates is None or (exposures == rates.standard).all():
            return laws.sample(len(exposures), rng)
        return rates.sample(exposures, rng)

    def true_laws(self, size: int, rng: np.random.Generator) -> Histogram:
        rates = self.families.rates
        return self.draw(
            Tally.empty(size) if rates else self.mean(Tally.empty(size)).tally(1, rng), 1, rng
        )

    def unpooled(self) -> NumericModel:
        families, experts = self.families, np.arange(len(self.families))
        if families.rates is not None:
            families, chosen = replace(families, rates=families.rates.vague()), len(families.shared)
        elif families.location_scale is not None:
            families = replace(families, location_scale=families.location_scale.vague())
            chosen = experts[-1]
        else:
            return self
        alone = StackingWeights(self.weights.sizes[-1:], -30.0 * (experts != chosen)[None])
        return replace(self, families=replace(families, evidence_power=0.0), weights=alone)

    def candidates(
        self, tally: Tally, size: int, rng: np.random.Generator
    ) -> tuple[Histogram, Array]:
        bases, shares, update = self._condition(self.families.observe(tally))
        cdfs, (starts,) = bases.draw(shares, base := update.pieces.base, size, rng)
        masses = np.diff(cdfs[starts[:, None] + np.arange(len(base.knots))]) + LEAST_MASS
        masses *= update.ratios(update.mean(update.levels))
        ends = None if base.open_ends is None else base.open_ends.repeat(size, axis=0)
        laws = Histogram.on_cells(base.knots, masses, base.steps, base.origin, ends)
        return laws, np.full(size, 1 / size)

    def centres(self, size: int, rng: np.random.Generator) -> tuple[Histogram, Array]:
        families, weights = self.families, np.full(size, 1 / size)
        if self.latent is None and families.location_scale is None:
            return self.candidates(Tally.empty(), size, rng)
        if self.latent is None:
            assert families.location_scale
            return Histogram.on_cells(*families.location_scale.centres(size, rng)), weights
        masses, rule = self.latent.masses(size, rng), families.scale.usual
        if self.latent.edges is not None:
            return Histogram.on_cells(self.latent.edges, masses), weights
        return Histogram.on_cells(families.cells.edges, masses, rule.step, rule.origin[0]), weights

    def log_likelihoods(self, tally: Tally) -> Array:
        return self.log_likelihoods_given(self.families.observe(tally))

    def log_likelihoods_given(self, observed: Observations) -> Array:
        """Of the rates' gamma laws, if there are any; and otherwise of the shared atoms."""
        if observed.rates is not None:
            return observed.rates.log_likelihoods()
        cells = self.families.cells
        rows = cells.counts(observed.tally), cells.ranges(observed.censored)
        even = [Atoms(one.masses.astype(float), np.ones(len(one))) for one in self.families.shared]
        return np.hstack([atoms.log_joint(*rows) for atoms in even])

    def with_weights(self, weights: Array) -> NumericModel:
        """The shared families become one, which takes their shares."""
        if (rates := self.families.rates) is not None:
            return replace(
                self, families=replace(self.families, rates=replace(rates, weights=weights))
            )
        shared = self.families.shared
        atoms = Atoms.learned(np.concatenate([one.masses for one in shared]), weights)
        merged, others = np.hsplit(self.weights.log_shares, [len(shared)])
        log_shares = np.column_stack([np.logaddexp.reduce(merged, axis=1), others])
        stacked = replace(self.weights, log_shares=log_shares)
        return replace(self, families=replace(self.families, shared=(atoms,)), weights=stacked)

    def _laws(self, forest: Forest, rng: np.random.Generator) -> Histogram:
        if self.horizons == censoring.NO_HORIZONS:
            return forest.laws()
        return censoring.with_uncertain_tails(forest.laws(), self.horizons, rng)

    def _forest(
        self,
        observed: Observations,
        size: int,
        rng: np.random.Generator,
        pseudo_rows: Tally | None = None,
    ) -> Forest:
        bases, shares, update = self._condition(observed, pseudo_rows)
        return update.draw(bases.draw(shares, update.pieces.base, size, rng), rng)

    def _condition(
        self, observed: Observations, pseudo_rows: Tally | None = None
    ) -> tuple[BaseMeasures, Array, Update]:
        families = self.families
        both = (
            observed if pseudo_rows is None else families.observe(observed.tally.plus(pseudo_rows))
        )
        bases = families.condition(both)
        shares = self.weights(both.rows, bases.log_evidence)
        bases = bases._replace(observed=observed)
        return bases, shares, updated(bases, shares, self.tree)


def updated(bases: BaseMeasures, shares: Array, tree: PolyaTree) -> Update:
    pieces = Pieces.of(bases.mean(shares), bases.observed, tree.least_tie)
    return Update(tree, pieces, bases.collision(shares), bases.rarity(shares))
