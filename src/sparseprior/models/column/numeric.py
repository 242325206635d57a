"""The learned prior of one column: families of atoms, each atom the centre of a small cluster."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from sparseprior.core.types import Array, Kind
from sparseprior.data.tally import Tally
from sparseprior.distributions.histogram import Histogram
from sparseprior.models.atoms import Atoms, pick
from sparseprior.models.column.families import Families
from sparseprior.models.column.fitted import Draws, Fitted
from sparseprior.models.column.lattice import compact
from sparseprior.models.column.own_rows import CLUSTERS, CONCENTRATIONS
from sparseprior.models.model import Model
from sparseprior.models.schedule import Gate, Schedule
from sparseprior.models.surface import Surface

_BINS_OF_A_DRAW = 24


@dataclass(frozen=True, eq=False)
class NumericModel(Model):
    families: Families
    family_gate: Gate
    cluster_gate: Gate
    least_pulls: Schedule
    calibration: Schedule  # the logs of the doubt and of the reach
    surface: Surface | None  # the prior without its blur; None where location and scale say more
    whole: bool = False

    def __post_init__(self) -> None:
        schedules = (
            self.family_gate.log_shares,
            self.cluster_gate.log_shares,
            self.least_pulls,
            self.calibration,
        )
        if [one.values.shape[1] for one in schedules] != [len(self.families), CLUSTERS, 2, 2]:
            raise ValueError("The shares do not fit the families.")
        cells = len(self.families.cells)
        if not (len(self.surface.base) == cells if self.surface else self.families.travelling):
            raise ValueError("The surface does not fit the cells.")

    @property
    def kind(self) -> Kind:
        return "count" if self.whole else "continuous"

    @property
    def block_size(self) -> int:
        return 512

    @property
    def known_dimension(self) -> float:
        if self.surface:
            return self.surface.hidden
        assert self.families.travelling
        return self.families.travelling.dimension

    @property
    def checked_rows(self) -> float:
        return float(self.calibration.sizes[-1])

    def describe(self) -> str:
        step = self.families.cells.scale.step
        return self.kind + (f" in steps of {step:g}" if step and not self.whole else "")

    def admit(self, tally: Tally) -> Tally:
        self.families.cells.scale.check(tally.values)
        return compact(tally, self.families.cells)

    def mean(self, tally: Tally) -> Histogram:
        return self._fitted(tally).mean()

    def draw_cdfs(self, tally: Tally, cuts: Array, size: int, rng: np.random.Generator) -> Array:
        return self.draws(tally, size, rng).cdfs(cuts)

    def draw(self, tally: Tally, size: int, rng: np.random.Generator) -> Histogram:
        return self.draws(tally, size, rng).whole(_BINS_OF_A_DRAW)

    def candidates(
        self, tally: Tally, size: int, rng: np.random.Generator
    ) -> tuple[Histogram, Array]:
        return self.draws(tally, size, rng).centres(), np.full(size, 1 / size)

    def centres(self, size: int, rng: np.random.Generator) -> tuple[Histogram, Array]:
        cells, weights = self.families.cells, np.full(size, 1 / size)
        if self.surface is None:
            assert self.families.travelling
            return Histogram.on_cells(*self.families.travelling.centres(size, rng)), weights
        masses, scale = self.surface.masses(size, rng), cells.scale
        return Histogram.on_cells(cells.edges, masses, scale.step, scale.origin), weights

    def draws(self, tally: Tally, size: int, rng: np.random.Generator) -> Draws:
        fitted, empty = self._fitted(tally), tally.rows == 0
        doubt, reach = np.exp(self.calibration(tally.rows)).T
        looseness = fitted.looseness(doubt)[:, None].repeat(size, axis=1)
        # With no rows to choose a cluster, one is drawn, by the shares at the largest size.
        shares = np.exp(self.cluster_gate.log_shares.values[-1:])
        clusters = rng.permutation(pick(shares, int(empty.sum()) * size, rng)[0])
        looseness[empty] += 1 / (2 + CONCENTRATIONS[clusters].reshape(-1, size))
        return Draws(fitted, reach, np.maximum(1 / looseness - 1, 0.5), rng)

    def log_likelihoods(self, tally: Tally) -> Array:
        counts = self.families.cells.counts(tally)
        even = [Atoms(one.masses.astype(float), np.ones(len(one))) for one in self.families.shared]
        return np.hstack([atoms.log_joint(counts) for atoms in even])

    def with_weights(self, weights: Array) -> NumericModel:
        """The shared families become one, which takes their shares."""
        shared = self.families.shared
        atoms = Atoms(np.concatenate([one.masses for one in shared]), weights)
        schedule = self.family_gate.log_shares
        together = np.logaddexp.reduce(schedule.values[:, : len(shared)], axis=1)
        schedule = replace(
            schedule, values=np.column_stack([together, schedule.values[:, len(shared) :]])
        )
        gate = replace(self.family_gate, log_shares=schedule)
        return replace(self, families=replace(self.families, shared=(atoms,)), family_gate=gate)

    def _fitted(self, tally: Tally) -> Fitted:
        fitted = Fitted.of(self.families.condition(tally), self.family_gate, self.cluster_gate)
        return fitted.pulled_at_least(self.least_pulls)
