"""Each group's base measure: the families' posterior means, blended by their weights."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from sparseprior.core.compiled import kernel
from sparseprior.core.types import Array
from sparseprior.data.tally import Tally
from sparseprior.distributions.histogram import Histogram
from sparseprior.models.atoms import Atoms, normalise, pick
from sparseprior.models.column.cells import Cells
from sparseprior.models.column.forest import DrawnAtoms
from sparseprior.models.column.slots import extents
from sparseprior.models.column.tails import bulk, taper
from sparseprior.models.families.location_scale import LocationScale
from sparseprior.models.observations import Observations
from sparseprior.models.scale import Scale

_NEGLIGIBLE_SHARE = 1e-4  # below it, a family's knots are not worth their time


class Family(NamedTuple):
    """One family's posterior for a block of groups."""

    atoms: Atoms
    weights: Array  # (groups, atoms)
    masses: Callable[[], Array]  # (groups, cells): the posterior mean, made if it is needed
    edges: Array  # (groups or 1, cells + 1)

    @classmethod
    def of(cls, atoms: Atoms, log_joint: Array, edges: Array) -> tuple[Family, Array]:
        """With the log evidence."""
        weights, log_evidence = normalise(log_joint)
        return cls(atoms, weights, cache(lambda: weights @ atoms.masses), edges), log_evidence


@dataclass(frozen=True, eq=False)
class Families:
    """Families over shared cells and, for numbers, one that moves with each group."""

    scale: Scale
    cells: Cells
    shared: tuple[Atoms, ...]
    location_scale: LocationScale | None
    reach: tuple[float, float]  # of the tails; see `tails.taper`
    evidence_power: float  # how far a group's evidence moves the families' shares
    judging_rows: float  # more rows than this make a slight misfit certain, but no worse

    def __post_init__(self) -> None:
        shapes = {(atoms.masses.shape[1], atoms.masses.dtype) for atoms in self.shared}
        if shapes != {(len(self.cells), np.dtype(np.float32))} or len(self.scale) != 1:
            raise ValueError("The atoms do not fit the cells.")
        if not min(*self.reach, self.judging_rows) > 0:
            raise ValueError("The reach and the judging rows must be positive.")

    def __len__(self) -> int:
        return len(self.shared) + (self.location_scale is not None)

    def observe(self, tally: Tally) -> Observations:
        return Observations.of(tally, extents(tally, self.cells), self.scale)

    def condition(self, tally: Tally) -> BaseMeasures:
        observed, rows = self.observe(tally), tally.rows
        counts, edges = self.cells.counts(tally), self.cells.edges[None]
        if len(finer := np.flatnonzero(observed.recording.step != self.scale.usual.step)):
            edges = edges.repeat(len(tally), axis=0)
            edges[finer] = observed.recording[finer].at_half_steps(edges[finer].T).T
        found = [Family.of(atoms, atoms.log_joint(counts), edges) for atoms in self.shared]
        if moving := self.location_scale:
            frames = moving.frames(observed)
            family, density = Family.of(
                moving.atoms, moving.log_joint(frames), moving.edges(frames)
            )
            # The shared families scored masses, not densities.
            widths = tally.sums(tally.counts * self.cells.log_widths[counts.cells])
            found.append((family, density + frames.log_density + widths))
        evidence = np.column_stack([each for _, each in found])
        # One row cannot tell a wild value from a far group, so there the stacked shares stand.
        evidence *= (self.evidence_power * (rows > 1) / (1 + rows / self.judging_rows))[:, None]
        evidence[rows == 0, len(self.shared) :] = -1e9  # with no rows there is no frame
        return BaseMeasures(self, observed, [family for family, _ in found], evidence)


class BaseMeasures(NamedTuple):
    """Each family's posterior, the shared ones first. `shares` are (groups, families)."""

    prior: Families
    observed: Observations
    families: list[Family]
    log_evidence: Array  # (groups, families), tempered

    def blend(self, shares: Array) -> Histogram:
        """The families' posterior means together, before their tails are tapered."""
        share = shares[:, -1] * (len(self.families) > len(self.prior.shared))
        if share.max() < _NEGLIGIBLE_SHARE:
            return self._shared(shares)
        if share.min() > 1 - _NEGLIGIBLE_SHARE:
            return self._moving()
        share = share - (share < _NEGLIGIBLE_SHARE) + (share > 1 - _NEGLIGIBLE_SHARE)
        return self._shared(shares).mixed(self._moving(), share)

    def _shared(self, shares: Array) -> Histogram:
        shared = self.families[: len(self.prior.shared)]
        parts = shares.T[:, :, None].astype(np.float32) + np.float32(1e-20)
        masses = parts[0] * shared[0].masses()
        for part, one in zip(parts[1:], shared[1:], strict=False):
            masses += part * one.masses()
        return self._recorded(shared[0].edges, masses)

    def _moving(self) -> Histogram:
        rule, moving = self.observed.recording, self.families[-1]
        knots = moving.edges.T.copy()
        knots[0] -= rule.step
        knots[-1] += rule.step
        own = self._recorded(rule.at_half_steps(knots).T, moving.masses())
        cdfs, each = own.cumulative.reshape(len(own), -1).copy(), np.arange(len(own) + 1)
        _read(cdfs, each, each, moving.edges, own, np.ones(len(own.knots)), own.cumulative)
        return own

    def _recorded(self, edges: Array, masses: Array) -> Histogram:
        rule = self.observed.recording
        origin, open_ends = float(rule.origin[0]), np.isinf(rule.ends.T)
        return Histogram.on_cells(edges, masses, rule.step, origin, open_ends)

    def mean(self, shares: Array) -> Histogram:
        blend = self.blend(shares)
        return blend.rescaled(taper(blend, bulk(blend), self.prior.reach))

    def draw(self, shares: Array, on: Histogram, size: int, rng: np.random.Generator) -> DrawnAtoms:
        """`size` atoms for each group, on that histogram's knots."""
        pairs = zip(shares.T.astype(np.float32), self.families, strict=True)
        chosen = pick(np.hstack([share[:, None] * one.weights for share, one in pairs]), size, rng)
        fresh = np.diff(chosen, prepend=-1) > 0
        lengths = np.diff(on.offsets)[:, None]
        ends = (fresh * lengths).cumsum().reshape(chosen.shape)
        owned, chosen, cdfs = (
            np.append(0, fresh.sum(axis=1).cumsum()),
            chosen[fresh],
            np.empty(ends[-1, -1]),
        )
        factors = taper(on, bulk(self.blend(shares)), self.prior.reach)
        for atoms, _, _, edges in self.families:
            own = np.where(chosen < len(atoms), chosen, -1)
            _read(atoms.cumulative, owned, own, edges, on, factors, cdfs)
            chosen -= len(atoms)
        return DrawnAtoms(cdfs, rng.permuted(ends - lengths, axis=1))

    def coarseness(self, shares: Array) -> Array:
        """The chance that two draws from a family are the same atom: near 1 where its atoms have
        run out, unless they are all that there is to it.
        """
        squares = [
            np.einsum("ga,ga->g", one.weights, one.weights) * one.atoms.sampled
            for one in self.families
        ]
        chance: Array = (shares * np.transpose(squares)).sum(axis=1)
        return chance

    def rarity(self, shares: Array) -> Array:
        """One over the share of the training rows that each group's atoms were fitted to."""
        inverses = [
            np.ones(len(shares))
            if one.atoms.sampled
            else one.weights @ (1 / one.atoms.weights.clip(min=1e-6))
            for one in self.families
        ]
        return np.asarray((shares * np.transpose(inverses)).sum(axis=1))


def _read(
    table: Array,
    owned: Array,
    chosen: Array,
    edges: Array,
    on: Histogram,
    factors: Array,
    out: Array,
) -> None:
    """The cdfs of each group's `chosen` rows of the table, at its knots and cut to their range.

    The table holds them at the group's `edges`, and each piece is weighed by its factor. Where the
    choice is negative, `out` is left alone.
    """
    room = np.empty(len(on.knots), np.uint64), np.empty(len(on.knots))
    _read_cdfs(table, owned, chosen, edges, on.offsets, on.knots, factors, *room, out)


@kernel
def _read_cdfs(
    table: Array,
    owned: Array,
    chosen: Array,
    edges: Array,
    offsets: Array,
    knots: Array,
    factors: Array,
    cells: Array,
    parts: Array,
    out: Array,
) -> None:
    last, start = edges.shape[1] - 1, 0
    for group in range(len(owned) - 1):
        own, cell, first = edges[group if len(edges) > 1 else 0], 0, offsets[group]
        count = offsets[group + 1] - first
        for j in range(count):
            knot = knots[first + j]
            while cell + 1 < last and own[cell + 1] < knot:
                cell += 1
            repeated = j > 0 and knot == knots[first + j - 1]
            if repeated and cell + 1 < last and own[cell] < own[cell + 2] == knot:
                cell += 1
            width = own[cell + 1] - own[cell]
            part = (knot - own[cell]) / width if width > 0 else 1.0 * (repeated or knot > own[cell])
            cells[j], parts[j] = cell, min(max(part, 0.0), 1.0)
        for atom in range(owned[group], owned[group + 1]):
            found, start = out[start : start + count], start + count
            if chosen[atom] < 0:
                continue
            cdf, total, before = table[chosen[atom]], 0.0, 0.0
            for j in range(count):
                low, high = cdf[cells[j]], cdf[cells[j] + np.uint64(1)]
                reached = low + parts[j] * (high - low)
                total += (reached - before) * factors[first + j - 1] if j else 0.0
                found[j], before = total, reached
            for j in range(count):
                found[j] = found[j] / total if total > 0 else j / (count - 1)
