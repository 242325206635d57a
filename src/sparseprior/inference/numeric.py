"""The learned prior of one numeric column."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sparseprior.core.types import Array, Kind
from sparseprior.data.tally import Tally
from sparseprior.distributions.histogram import Histogram
from sparseprior.inference.atoms import Atoms, normalise, tempering
from sparseprior.inference.cells import Cells, Recording, at_half_steps
from sparseprior.inference.lattice import compact
from sparseprior.inference.location_scale import LocationScale
from sparseprior.inference.model import Model
from sparseprior.inference.own_rows import OwnRows, cluster_pulls
from sparseprior.inference.schedule import Gate, Schedule

_NEGLIGIBLE_SHARE = 1e-4


class Beliefs(NamedTuple):
    """Each family's posterior for a block of groups. The travelling family comes last."""

    tally: Tally
    recording: Recording
    weights: list[Array]  # per family, (groups, atoms)
    log_evidence: Array  # (groups, families)
    travelling_edges: Array


@dataclass(frozen=True, eq=False)
class Families:
    """Families of atoms: some over shared cells, and one that travels with each group."""

    cells: Cells
    shared: tuple[Atoms, ...]
    travelling: LocationScale

    def __post_init__(self) -> None:
        if not self.shared or any(atoms.masses.shape[1] != len(self.cells) for atoms in self.shared):
            raise ValueError("The atoms do not fit the cells.")

    @property
    def atoms(self) -> tuple[Atoms, ...]:
        return *self.shared, self.travelling.atoms

    def condition(self, tally: Tally) -> Beliefs:
        recording, power = self.cells.scale.recording(tally), tempering(tally.rows)
        counts, frames = self.cells.counts(tally), self.travelling.frames(tally, recording.steps)
        joints = [atoms.log_joint(counts, power) for atoms in self.shared]
        joints.append(self.travelling.log_joint(frames, power))
        weights, evidence = zip(*map(normalise, joints), strict=True)
        log_widths = tally.sums(tally.counts * self.cells.log_widths[counts.cells])
        log_evidence = np.array(evidence, np.float64).T
        log_evidence[:, -1] += power * (frames.log_density + log_widths)
        log_evidence[:, -1] += self.travelling.log_constant(frames)
        log_evidence[tally.rows == 0, -1] = -1e9
        return Beliefs(tally, recording, list(weights), log_evidence, self.travelling.edges(frames))

    def masses(self, beliefs: Beliefs) -> list[Array]:
        """Each family's posterior mean, over its own cells."""
        return [w @ atoms.masses for w, atoms in zip(beliefs.weights, self.atoms, strict=True)]

    def blend(self, beliefs: Beliefs, masses: list[Array], shares: Array) -> Histogram:
        """One distribution per group, from each family's masses and its (groups, families) share."""
        recording = beliefs.recording
        single = shares.astype(np.float32) + np.float32(1e-12)
        total = sum(single[:, k, None] * masses[k] for k in range(len(self.shared)))
        edges = self.cells.edges_for(recording)
        centre = Histogram.on_cells(edges, np.asarray(total), recording.steps, recording.origin)
        centre = replace(centre, open_ends=np.isinf(recording.ends))
        share = shares[:, -1]
        if share.max() < _NEGLIGIBLE_SHARE:
            return centre
        travelled = _recordable(beliefs.travelling_edges, masses[-1], recording)
        return centre.mixed(travelled, np.where(share < _NEGLIGIBLE_SHARE, -1.0, share))


def _recordable(edges: Array, masses: Array, recording: Recording) -> Histogram:
    """Masses between any edges, cut to the support and with their knots moved to half steps."""
    steps, origin, ends = recording
    knots = at_half_steps(edges, steps[:, None], origin)
    knots[:, 0] -= steps
    knots[:, -1] += steps
    knots = at_half_steps(knots, steps[:, None], origin).clip(ends[:, :1], ends[:, 1:])
    cumulative = Histogram.on_cells(edges, masses).cdf(knots.T).T
    cumulative = np.maximum.accumulate(cumulative, axis=1)
    return Histogram.on_cells(knots, np.diff(cumulative, axis=1), steps, origin)


@dataclass(frozen=True, eq=False)
class NumericModel(Model):
    families: Families
    family_gate: Gate
    cluster_gate: Gate
    whole: bool = False

    @property
    def kind(self) -> Kind:
        return "count" if self.whole else "continuous"

    @property
    def block_size(self) -> int:
        return 256

    def describe(self) -> str:
        step = self.families.cells.scale.step
        rounding = f" in steps of {step:g}" if step and not self.whole else ""
        return f"{self.kind}{rounding}, {sum(map(len, self.families.atoms)):,} atoms"

    def admit(self, tally: Tally) -> Tally:
        self.families.cells.scale.check(tally.values)
        return compact(tally, self.families.cells)

    def mean(self, tally: Tally) -> Histogram:
        beliefs = self.families.condition(tally)
        shares = self.family_gate(tally.rows, beliefs.log_evidence)
        centre = self.families.blend(beliefs, self.families.masses(beliefs), shares)
        own = OwnRows.against(centre, tally, beliefs.recording.ends)
        clusters = self.cluster_gate(tally.rows, own.log_evidence)
        return own.pulled((clusters[:, None] @ cluster_pulls(tally.rows))[:, 0])

    def draw(self, tally, size, rng):
        raise NotImplementedError
