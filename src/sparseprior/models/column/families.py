"""Families of atoms, and how their posteriors blend into each group's centre."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sparseprior.core.compiled import kernel
from sparseprior.core.types import Array
from sparseprior.data.tally import Tally
from sparseprior.distributions.histogram import Histogram
from sparseprior.models.atoms import Atoms, normalise, pick, tempering
from sparseprior.models.column.cells import Cells, Recording
from sparseprior.models.column.lattice import extents
from sparseprior.models.column.location_scale import LocationScale
from sparseprior.models.column.own_rows import OwnRows
from sparseprior.models.schedule import Gate, softmax

_NEGLIGIBLE_SHARE = 1e-4
_FAR_WIDER, _MOST_ADDED = 3.0, 0.05  # in variances of the travelling family
# Stacked shares stand unless a family trails the best by this many nats, and so many more a row.
_SLACK, _SLACK_PER_ROW = 3.0, 0.4


class Belief(NamedTuple):
    """One family's posterior for a block of groups."""

    atoms: Atoms
    weights: Array  # (groups, atoms)
    masses: Array  # (groups, cells): the posterior mean
    edges: Array  # (cells + 1,) or (groups, cells + 1)

    def draw_cdfs(self, cuts: Array, atom: Array, recording: Recording) -> Array:
        """The cdfs of the (groups, size) atoms at the (cuts, groups) points."""
        ruler = Histogram.on_cells(self.edges, np.ones_like(self.masses), *recording[:2])
        cells = self.masses.shape[1]
        place = ruler.cdf(cuts)[:, :, None] * cells
        cell = np.minimum(place.astype(np.int64), cells - 1)
        below, above = self.atoms.cumulative[atom, cell], self.atoms.cumulative[atom, cell + 1]
        cdfs: Array = below + (place - cell) * (above - below)
        return cdfs


class Beliefs(NamedTuple):
    """Each family's posterior. The one that travels with the groups, if there is one, is last."""

    families: list[Belief]
    shared: int
    tally: Tally
    cells: Cells
    recording: Recording
    log_evidence: Array  # (groups, families)
    veto: Array  # (groups, families): 0, or how far past the slack a family trails

    def standing(self, power: float) -> Array:
        """What the group's own rows add to each family's log share."""
        return self.veto + power * self.log_evidence

    def shares(self, gate: Gate) -> Array:
        """(groups, families). A small share of a far wider family costs a score little, but would
        swamp the variance; so where the travelling family leads, such shares are cut.
        """
        shares = softmax(gate.log_shares(self.tally.rows) + self.standing(gate.power))
        if self.shared < len(self.families) and shares[:, -1].max() > 0.5:
            own = self.families[-1]
            for k, belief in enumerate(self.families[:-1]):
                _cut_wide_share(k, belief.masses, self.cells.edges, own.masses, own.edges, shares)
        return shares

    def blend(self, shares: Array) -> Histogram:
        """One distribution per group, from the (groups, families) shares."""
        steps, origin, ends, _ = self.recording
        parts = shares.T[: self.shared, :, None].astype(np.float32) + np.float32(1e-20)
        total = parts[0] * self.families[0].masses
        for part, belief in zip(parts[1:], self.families[1:], strict=False):
            total += part * belief.masses
        centre = Histogram.on_cells(self.families[0].edges, total, steps, origin, np.isinf(ends))
        if self.shared == len(self.families) or shares[:, -1].max() < _NEGLIGIBLE_SHARE:
            return centre
        share = np.where(shares[:, -1] < _NEGLIGIBLE_SHARE, -1.0, shares[:, -1])
        return centre.mixed(_recordable(self.families[-1], self.recording), share)

    def own_rows(self, shares: Array) -> OwnRows:
        """The groups' rows, set against that blend."""
        return OwnRows.against(
            self.blend(shares), self.tally, extents(self.tally, self.cells), self.recording
        )

    def draw_cdfs(self, shares: Array, cuts: Array, size: int, rng: np.random.Generator) -> Array:
        """(cuts, groups, size): the cdfs of atoms drawn from the blend."""
        pairs = zip(shares.T.astype(np.float32), self.families, strict=True)
        atom = pick(np.hstack([share[:, None] * one.weights for share, one in pairs]), size, rng)
        cdfs = np.zeros((*cuts.shape, size))
        for belief in self.families:
            own = (atom >= 0) & (atom < len(belief.atoms))
            if own.any():
                np.copyto(cdfs, belief.draw_cdfs(cuts, atom * own, self.recording), where=own)
            atom = atom - len(belief.atoms)
        return cdfs

    def collisions(self, shares: Array) -> Array:
        """The chance that two draws are the same atom: near 1 where the atoms have run out."""
        squares = [np.einsum("ga,ga->g", one.weights, one.weights) for one in self.families]
        chance: Array = (shares**2 * np.transpose(squares)).sum(axis=1)
        return chance


@dataclass(frozen=True, eq=False)
class Families:
    """Families over shared cells and, for numbers, one that travels with each group."""

    cells: Cells
    shared: tuple[Atoms, ...]
    travelling: LocationScale | None

    def __post_init__(self) -> None:
        shapes = {(atoms.masses.shape[1], atoms.masses.dtype) for atoms in self.shared}
        if shapes != {(len(self.cells), np.dtype(np.float32))}:
            raise ValueError("The atoms do not fit the cells.")

    def __len__(self) -> int:
        return len(self.shared) + (self.travelling is not None)

    def condition(self, tally: Tally) -> Beliefs:
        recording, power = self.cells.scale.recording(tally), tempering(tally.rows)
        counts, edges = self.cells.counts(tally), self.cells.edges_for(recording)
        beliefs, evidence = [], np.empty((len(tally), len(self)))
        for k, atoms in enumerate(self.shared):
            weights, evidence[:, k] = normalise(atoms.forgiving.log_joint(counts, power))
            beliefs.append(Belief(atoms, weights, weights @ atoms.masses, edges))
        if family := self.travelling:
            frames = family.frames(tally, recording.steps)
            weights, found = normalise(family.log_joint(frames, power))
            own_edges = family.edges(frames.anchors, frames.log_scales)
            beliefs.append(Belief(family.atoms, weights, weights @ family.atoms.masses, own_edges))
            # The shared families scored masses, not densities.
            log_widths = tally.sums(tally.counts * self.cells.log_widths[counts.cells])
            found += frames.log_prior + power * (frames.log_density + log_widths)
            evidence[:, -1] = np.where(tally.rows, found, -1e9)
        bar = evidence.max(axis=1) - _SLACK - _SLACK_PER_ROW * power * tally.rows
        veto = np.minimum(evidence - bar[:, None], 0)
        return Beliefs(beliefs, len(self.shared), tally, self.cells, recording, evidence, veto)


def _recordable(belief: Belief, recording: Recording) -> Histogram:
    """A posterior mean between any edges, cut to the support and with its knots on half steps."""
    steps, origin, ends, _ = recording
    knots, masses = np.empty_like(belief.edges), np.empty_like(belief.masses)
    _move_knots(belief.edges, belief.masses, steps, origin, ends, knots, masses)
    return Histogram.on_cells(knots, masses, steps, origin)


@kernel
def _move_knots(
    edges: Array,
    masses: Array,
    steps: Array,
    origin: float,
    ends: Array,
    knots: Array,
    moved: Array,
) -> None:
    for group in range(len(steps)):
        step, last, cell, passed, reached = steps[group], masses.shape[1], 0, 0.0, 0.0
        for j in range(last + 1):
            knot = edges[group, j]
            if step > 0:
                outward = (j == last) - (j == 0)
                knot = origin + step * (np.floor((knot - origin) / step + 1e-6) + 0.5 + outward)
            knot = knots[group, j] = min(max(knot, ends[group, 0]), ends[group, 1])
            while cell < last and edges[group, cell + 1] <= knot:
                passed += masses[group, cell]
                cell += 1
            below = passed
            if cell < last and knot > edges[group, cell]:
                part = (knot - edges[group, cell]) / (edges[group, cell + 1] - edges[group, cell])
                below += part * masses[group, cell]
            if j:
                moved[group, j - 1] = max(below - reached, 0.0)
            reached = below


@kernel
def _cut_wide_share(
    family: int, masses: Array, edges: Array, own_masses: Array, own_edges: Array, shares: Array
) -> None:
    for group in range(len(shares)):
        if shares[group, -1] <= 0.5:
            continue
        middle = own_edges[group, own_masses.shape[1] // 2]
        own = wide = 0.0
        for cell in range(own_masses.shape[1]):
            own += own_masses[group, cell] * (own_edges[group, cell] - middle) ** 2
        for cell in range(masses.shape[1]):
            wide += masses[group, cell] * max(middle - edges[cell], edges[cell + 1] - middle) ** 2
        if wide > _FAR_WIDER * own:
            most = _MOST_ADDED * own / (wide - _FAR_WIDER * own)
            shares[group, -1] += max(shares[group, family] - most, 0.0)
            shares[group, family] = min(shares[group, family], most)
