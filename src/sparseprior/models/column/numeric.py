"""The learned prior of one column: a base measure from the families, and a Pólya tree around it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from sparseprior.core.errors import InputError
from sparseprior.core.types import Array, Kind
from sparseprior.data.tally import Tally
from sparseprior.distributions.histogram import Histogram
from sparseprior.models.atoms import Atoms
from sparseprior.models.column.base_measure import BaseMeasures, Families
from sparseprior.models.column.forest import Forest
from sparseprior.models.column.pieces import Pieces
from sparseprior.models.column.polya_tree import PolyaTree, Update
from sparseprior.models.column.slots import compact
from sparseprior.models.column.splits import LEAST_MASS
from sparseprior.models.latent import LatentFactors
from sparseprior.models.model import Model
from sparseprior.models.weights import StackingWeights


@dataclass(frozen=True, eq=False)
class NumericModel(Model):
    families: Families
    weights: StackingWeights
    tree: PolyaTree
    latent: LatentFactors | None  # None where location and scale say more
    whole: bool = False

    def __post_init__(self) -> None:
        if self.weights.experts != len(self.families):
            raise ValueError("The weights do not fit the families.")
        cells = len(self.families.cells)
        if not (len(self.latent.base) == cells if self.latent else self.families.location_scale):
            raise ValueError("The latent factors do not fit the cells.")

    @property
    def kind(self) -> Kind:
        return "count" if self.whole else "continuous"

    @property
    def block_size(self) -> int:
        return 1024

    @property
    def known_dimension(self) -> float:
        source = self.latent or self.families.location_scale
        assert source
        return source.dimension

    @property
    def checked_rows(self) -> float:
        return float(self.weights.sizes[-1])

    def describe(self) -> str:
        return self.families.scale.describe(self.kind)

    def admit(self, tally: Tally) -> Tally:
        if tally.values.ndim > 1:
            raise InputError(
                f"This prior is for one column, but the rows have {tally.values.shape[1]}."
            )
        self.families.scale.check(tally.values)
        return compact(tally, self.families.cells)

    def mean(self, tally: Tally, hints: Tally | None = None) -> Histogram:
        """`hints` are further rows that weigh the atoms, but that the tree does not follow."""
        update = self._condition(tally, hints)[2]
        return update.mean(update.levels)

    def draw(
        self, tally: Tally, size: int, rng: np.random.Generator, hints: Tally | None = None
    ) -> Histogram:
        return self._forest(tally, size, rng, hints).laws()

    def quantiles(
        self, tally: Tally, p: Array, size: int, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        forest = self._forest(tally, size, rng)
        return forest.mean.icdf(p), forest.icdf(p)

    def candidates(
        self, tally: Tally, size: int, rng: np.random.Generator
    ) -> tuple[Histogram, Array]:
        bases, shares, update = self._condition(tally)
        cdfs, (starts,) = bases.draw(shares, base := update.pieces.base, size, rng)
        masses = np.diff(cdfs[starts[:, None] + np.arange(len(base.knots))]) + LEAST_MASS
        masses *= update.ratios(update.mean(update.levels))
        ends = None if base.open_ends is None else base.open_ends.repeat(size, axis=0)
        laws = Histogram.on_cells(base.knots, masses, base.steps, base.origin, ends)
        return laws, np.full(size, 1 / size)

    def centres(self, size: int, rng: np.random.Generator) -> tuple[Histogram, Array]:
        families, weights = self.families, np.full(size, 1 / size)
        if self.latent is None:
            assert families.location_scale
            return Histogram.on_cells(*families.location_scale.centres(size, rng)), weights
        masses, rule = self.latent.masses(size, rng), families.scale.usual
        return Histogram.on_cells(families.cells.edges, masses, rule.step, rule.origin[0]), weights

    def log_likelihoods(self, tally: Tally) -> Array:
        counts = self.families.cells.counts(tally)
        even = [Atoms(one.masses.astype(float), np.ones(len(one))) for one in self.families.shared]
        return np.hstack([atoms.log_joint(counts) for atoms in even])

    def with_weights(self, weights: Array) -> NumericModel:
        """The shared families become one, which takes their shares."""
        shared = self.families.shared
        atoms = Atoms.learned(np.concatenate([one.masses for one in shared]), weights)
        merged, others = np.hsplit(self.weights.log_shares, [len(shared)])
        log_shares = np.column_stack([np.logaddexp.reduce(merged, axis=1), others])
        stacked = replace(self.weights, log_shares=log_shares)
        return replace(self, families=replace(self.families, shared=(atoms,)), weights=stacked)

    def _forest(
        self, tally: Tally, size: int, rng: np.random.Generator, hints: Tally | None = None
    ) -> Forest:
        bases, shares, update = self._condition(tally, hints)
        return update.draw(bases.draw(shares, update.pieces.base, size, rng), rng)

    def _condition(
        self, tally: Tally, hints: Tally | None = None
    ) -> tuple[BaseMeasures, Array, Update]:
        bases = self.families.condition(tally if hints is None else tally.plus(hints))
        shares = self.weights(bases.observed.tally.rows, bases.log_evidence)
        if hints is not None:
            bases = bases._replace(observed=self.families.observe(tally))
        return bases, shares, updated(bases, shares, self.tree)


def updated(bases: BaseMeasures, shares: Array, tree: PolyaTree) -> Update:
    pieces = Pieces.of(bases.mean(shares), bases.observed, least_tie=1 + tree.ordered)
    return Update(tree, pieces, bases.coarseness(shares), bases.rarity(shares))
