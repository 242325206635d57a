"""The learned prior of one column: families of atoms, each atom the centre of a small cluster."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sparseprior.core.types import Array, Kind
from sparseprior.data.tally import Tally
from sparseprior.distributions.histogram import Histogram
from sparseprior.inference.atoms import Atoms, pick, tempering
from sparseprior.inference.families import Beliefs, Families
from sparseprior.inference.lattice import compact
from sparseprior.inference.model import Model
from sparseprior.inference.own_rows import CLUSTERS, CONCENTRATIONS, OwnRows
from sparseprior.inference.schedule import Gate, Schedule
from sparseprior.inference.surface import Surface

_BINS_OF_A_DRAW = 24


class Fitted(NamedTuple):
    """A block of groups, conditioned on their rows."""

    beliefs: Beliefs
    shares: Array  # (groups, families)
    own: OwnRows
    pulls: Array  # (groups, 2): the shares of the smooth and the raw rows

    @classmethod
    def of(cls, beliefs: Beliefs, family_gate: Gate, cluster_gate: Gate) -> Fitted:
        rows = beliefs.tally.rows
        shares = family_gate(rows, beliefs.veto)
        own = beliefs.own_rows(shares)
        return cls(beliefs, shares, own, own.pulls(cluster_gate(rows, own.log_evidence)))

    def mean(self) -> Histogram:
        return self.own.pulled(self.pulls)

    def centre_cdfs(self, cuts: Array, reach: Array, size: int, rng: np.random.Generator) -> Array:
        """(cuts, groups, size): the cdfs of drawn atoms, each pulled by the group's rows.

        They go only the share `reach` of the way from the estimate to the atom.
        """
        cdfs = self.beliefs.draw_cdfs(self.shares, cuts, size, rng)
        cdfs -= self.own.centre.cdf(cuts)[:, :, None]
        # Tempering spread the atoms' weights to steady the mean; little of that is uncertainty.
        reach = reach * tempering(self.own.tally.rows) ** 0.35
        cdfs *= (reach * (1 - self.pulls.sum(axis=1)))[:, None]
        cdfs += self.mean().cdf(cuts)[:, :, None]
        return cdfs

    def looseness(self, doubt: Array) -> Array:
        """The variance of a cdf around its centre, over F(1 - F).

        It is a share of what the rows would have alone: the share that they pull, and of the rest,
        the `doubt` measured on held-out groups; or more, where the rows pull hard or one atom has
        taken the weight.
        """
        pull = self.pulls.sum(axis=1)
        rest = np.maximum(doubt, np.maximum(pull, self.beliefs.collisions(self.shares) ** 1.5))
        looseness: Array = (pull + (1 - pull) * rest) / np.maximum(self.own.tally.rows + 1, 2)
        return looseness


@dataclass(frozen=True, eq=False)
class NumericModel(Model):
    families: Families
    family_gate: Gate
    cluster_gate: Gate
    calibration: Schedule  # the logs of the doubt and of the reach
    surface: Surface | None  # the prior without its blur; None where location and scale say more
    whole: bool = False

    def __post_init__(self) -> None:
        widths = (
            self.family_gate.experts,
            self.cluster_gate.experts,
            self.calibration.values.shape[1],
        )
        if widths != (len(self.families), CLUSTERS, 2):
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
            return int(self.surface.exponents.shape[1])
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
        fitted = self._fitted(tally)
        masses = np.diff(
            fitted.centre_cdfs(cuts, self._reach(fitted), size, rng), axis=0, prepend=0, append=1
        )
        running = _scattered(masses, self._concentration(fitted, size, rng), rng).cumsum(axis=0)
        cdfs: Array = running[:-1] / running[-1]
        return cdfs

    def draw(self, tally: Tally, size: int, rng: np.random.Generator) -> Histogram:
        return self.draw_in_bins(tally, size, _BINS_OF_A_DRAW, rng)

    def draw_in_bins(
        self, tally: Tally, size: int, bins: int, rng: np.random.Generator
    ) -> Histogram:
        """Draws that stray from their centres by one factor in each of `bins` equally likely bins.

        A Dirichlet process is all spikes when seen finely; this is it, seen at a chosen coarseness.
        """
        fitted = self._fitted(tally)
        knots, masses = _on_own_knots(fitted, self._reach(fitted), size, rng)
        place = np.floor((masses.cumsum(axis=1) - masses / 2) * bins)
        fresh = np.diff(place, axis=1, prepend=-1).ravel() != 0
        starts, member = np.flatnonzero(fresh), np.flatnonzero(fresh) // masses.shape[1]
        totals = np.add.reduceat(masses.ravel(), starts)
        factors = _scattered(totals, self._concentration(fitted, size, rng).ravel()[member], rng)
        factors /= np.maximum(totals, 1e-300)
        return _recorded(fitted, knots, masses * factors[fresh.cumsum() - 1].reshape(masses.shape))

    def candidates(
        self, tally: Tally, size: int, rng: np.random.Generator
    ) -> tuple[Histogram, Array]:
        fitted = self._fitted(tally)
        return _recorded(fitted, *_on_own_knots(fitted, self._reach(fitted), size, rng)), np.full(
            size, 1 / size
        )

    def centres(self, size: int, rng: np.random.Generator) -> tuple[Histogram, Array]:
        cells, weights = self.families.cells, np.full(size, 1 / size)
        if self.surface is None:
            assert self.families.travelling
            return Histogram.on_cells(*self.families.travelling.centres(size, rng)), weights
        masses = self.surface.masses(size, rng)
        return Histogram.on_cells(
            cells.edges, masses, cells.scale.step, cells.scale.origin
        ), weights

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
        return Fitted.of(self.families.condition(tally), self.family_gate, self.cluster_gate)

    def _reach(self, fitted: Fitted) -> Array:
        return np.exp(self.calibration(fitted.own.tally.rows)[:, 1])

    def _concentration(self, fitted: Fitted, size: int, rng: np.random.Generator) -> Array:
        """(groups, size): how tightly each draw keeps to its centre."""
        rows = fitted.own.tally.rows
        looseness = fitted.looseness(np.exp(self.calibration(rows)[:, 0]))[:, None].repeat(size, 1)
        # With no rows to choose a cluster, one is drawn, by the shares that the largest groups gave.
        shares = np.exp(self.cluster_gate.log_shares.values[-1:])
        clusters = rng.permutation(pick(shares, np.count_nonzero(rows == 0) * size, rng)[0])
        looseness[rows == 0] += 1 / (2 + CONCENTRATIONS[clusters].reshape(-1, size))
        concentration: Array = np.maximum(1 / looseness - 1, 0.5)
        return concentration


def _scattered(masses: Array, concentration: Array, rng: np.random.Generator) -> Array:
    """Dirichlet draws around `masses`, not yet normalised."""
    return rng.standard_gamma(masses.clip(min=0) * concentration) + 1e-200 * masses.clip(min=0)


def _on_own_knots(
    fitted: Fitted, reach: Array, size: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Drawn centres as (groups * size) rows of knots and of masses; short rows repeat their end."""
    offsets, knots, _ = fitted.own.centre.ragged
    index = offsets[:-1] + np.arange(np.diff(offsets).max())[:, None]
    last = offsets[1:] - 1
    cuts = knots[np.minimum(index, last)]
    before_a_point = (index < last) & (knots[np.minimum(index + 1, last)] == cuts)
    before_a_point &= fitted.beliefs.recording.steps == 0
    cdfs = fitted.centre_cdfs(
        np.where(before_a_point, np.nextafter(cuts, -np.inf), cuts), reach, size, rng
    )
    cdfs[0], cdfs[index >= last] = 0.0, 1.0
    masses = np.diff(cdfs, axis=0).clip(min=0).reshape(len(cuts) - 1, -1).T
    return cuts.T.repeat(size, axis=0), masses


def _recorded(fitted: Fitted, knots: Array, masses: Array) -> Histogram:
    steps, origin, ends, _ = fitted.beliefs.recording
    size = len(masses) // len(steps)
    return Histogram.on_cells(
        knots, masses, steps.repeat(size), origin, np.isinf(ends).repeat(size, axis=0)
    )
