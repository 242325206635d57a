"""Each group's base measure: the families' posterior means, blended by their weights."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sparseprior.core.compiled import kernel
from sparseprior.core.types import Array
from sparseprior.data.matrix import Records, uncensored, values_only
from sparseprior.data.tally import Tally
from sparseprior.distributions.histogram import Histogram
from sparseprior.models.atoms import Atoms, pick
from sparseprior.models.column.cells import Cells
from sparseprior.models.column.forest import DrawnAtoms
from sparseprior.models.column.slots import compact, extents
from sparseprior.models.column.tails import bulk, taper
from sparseprior.models.families.family import AtomFamily, Family
from sparseprior.models.families.location_scale import LocationScale
from sparseprior.models.families.rates import RatePrior, Rates
from sparseprior.models.observations import Observations, ends_of, known_values
from sparseprior.models.scale import Scale

_EXCLUDED = -1e9  # the log evidence of a family that cannot serve a group
_NEGLIGIBLE_SHARE = 1e-4  # below it, a family's knots are not worth their time


@dataclass(frozen=True, eq=False)
class Families:
    """In order: those over shared cells, the rates over an exposure, and location and scale."""

    scale: Scale
    cells: Cells
    shared: tuple[Atoms, ...]
    location_scale: LocationScale | None
    tail_cutoffs: tuple[float, float]  # see `tails.taper`
    evidence_power: float  # how far a group's evidence moves the families' shares
    judging_rows: float  # more rows than this make a slight misfit certain, but no worse
    rates: RatePrior | None = None

    def __post_init__(self) -> None:
        shapes = {(atoms.masses.shape[1], atoms.masses.dtype) for atoms in self.shared}
        if shapes != {(len(self.cells), np.dtype(np.float32))} or len(self.scale) != 1:
            raise ValueError("The atoms do not fit the cells.")
        if not min(*self.tail_cutoffs, self.judging_rows) > 0:
            raise ValueError("The cutoffs and the judging rows must be positive.")

    def __len__(self) -> int:
        return len(self.shared) + (self.rates is not None) + (self.location_scale is not None)

    def observe(self, tally: Tally) -> Observations:
        """Of plain values, or of records."""
        if self.rates is not None:
            if tally.values.ndim == 1:  # standard rows
                rows = Records.of(tally)
                tally = replace(
                    tally, values=rows._replace(exposure=self.rates.standard * rows.exposure).matrix
                )
            rates = Rates(self.rates, tally)
            stays = rates.is_standard(tally)
            observed = self.of_values(values_only(tally.with_counts(tally.counts * stays)))
            moved = tally.with_counts(tally.counts * ~stays)
            ends = np.array([rates.at_standard(moved, level) for level in rates.levels(moved)])
            return observed.with_censored(moved, ends, moved.counts > 0)._replace(rates=rates)
        if tally.values.ndim == 1:
            return Observations.of(tally, extents(tally, self.cells), self.scale)
        rows, observed = Records.of(tally), self.of_values(uncensored(tally))
        ends = ends_of(rows.value, rows.side, observed.recording[tally.group])
        return observed.with_censored(tally, ends, rows.side != 0)

    def of_intervals(self, intervals: Tally) -> Observations:
        return self.of_values(known_values(intervals)).with_intervals(intervals)

    def of_values(self, tally: Tally) -> Observations:
        tally = compact(tally, self.cells)
        return Observations.of(tally, extents(tally, self.cells), self.scale)

    def condition(self, observed: Observations) -> BaseMeasures:
        tally, rows = observed.tally, observed.rows
        counts, edges = self.cells.counts(tally), self.cells.edges[None]
        if len(finer := np.flatnonzero(observed.recording.step != self.scale.usual.step)):
            edges = edges.repeat(len(tally), axis=0)
            edges[finer] = observed.recording[finer].at_half_steps(edges[finer].T).T
        ranges = self.cells.ranges(observed.censored)
        found: list[Family] = [
            AtomFamily(atoms, atoms.log_joint(counts, ranges), edges) for atoms in self.shared
        ]
        logs = [family.log_evidence for family in found]
        # The shared families scored the masses of cells; the others score densities.
        widths = tally.sums(tally.counts * self.cells.log_widths[counts.cells])
        if (rates := observed.rates) is not None:
            found.append(rates)
            logs.append(rates.log_evidence + widths)
        if moving := self.location_scale:
            frames = moving.frames(observed)
            found.append(AtomFamily(moving.atoms, moving.log_joint(frames), moving.edges(frames)))
            logs.append(found[-1].log_evidence + frames.log_density + widths)
        evidence = np.column_stack(logs)
        # One row cannot tell a wild value from a far group, so there the stacked shares stand.
        evidence *= (self.evidence_power * (rows > 1) / (1 + rows / self.judging_rows))[:, None]
        if moving:
            evidence[rows == 0, -1] = _EXCLUDED  # with no rows there is no frame
        if rates is not None and self.rates is not None:
            is_far = rates.standard != self.rates.standard
            evidence[is_far] = np.where(np.arange(len(found)) == len(self.shared), 0, _EXCLUDED)
        return BaseMeasures(self, observed, found, evidence)


class BaseMeasures(NamedTuple):
    """Each family's posterior, the shared ones first. `shares` are (groups, families)."""

    prior: Families
    observed: Observations
    families: list[Family]
    log_evidence: Array  # (groups, families), tempered

    def blend(self, shares: Array) -> Histogram:
        """The families' posterior means together, before their tails are tapered."""
        first, rates = len(self.prior.shared), self.observed.rates
        others = shares if rates is None else np.delete(shares, first, axis=1) + 1e-30

        def of_others() -> Histogram:
            if others.shape[1] == first:
                return self._shared(others)
            share = others[:, -1] if rates is None else others[:, -1] / others.sum(axis=1)
            return _blended(lambda: self._shared(others), self._moving, share)

        if rates is None:
            return of_others()
        return _blended(
            of_others, lambda: self._recorded(rates.edges, rates.masses()), shares[:, first]
        )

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
        return blend.rescaled(taper(blend, bulk(blend), self.prior.tail_cutoffs))

    def draw(self, shares: Array, on: Histogram, size: int, rng: np.random.Generator) -> DrawnAtoms:
        """`size` atoms for each group, on that histogram's knots."""
        weights = [family.atom_weights(size) for family in self.families]
        pairs = zip(shares.T.astype(np.float32), weights, strict=True)
        chosen = pick(np.hstack([share[:, None] * own for share, own in pairs]), size, rng)
        fresh = np.diff(chosen, prepend=-1) > 0
        lengths = np.diff(on.offsets)[:, None]
        ends = (fresh * lengths).cumsum().reshape(chosen.shape)
        owned, cdfs = np.append(0, fresh.sum(axis=1).cumsum()), np.empty(ends[-1, -1])
        group, chosen = fresh.nonzero()[0], chosen[fresh]
        factors = taper(on, bulk(self.blend(shares)), self.prior.tail_cutoffs)
        for family, own in zip(self.families, weights, strict=True):
            rows, is_own = np.full(len(chosen), -1), (chosen >= 0) & (chosen < own.shape[1])
            table, rows[is_own] = family.cdfs(group[is_own], chosen[is_own], size, rng)
            _read(table, owned, rows, family.edges, on, factors, cdfs)
            chosen -= own.shape[1]
        return DrawnAtoms(cdfs, rng.permuted(ends - lengths, axis=1))

    def collision(self, shares: Array) -> Array:
        """See `Family.collision`. It is near 1 where a group has outgrown the atoms."""
        return np.asarray((shares.T * [one.collision() for one in self.families]).sum(axis=0))

    def rarity(self, shares: Array) -> Array:
        return np.asarray((shares.T * [one.rarity() for one in self.families]).sum(axis=0))


def _blended(
    first: Callable[[], Histogram], second: Callable[[], Histogram], share: Array
) -> Histogram:
    """With this share of the second. A side that no group needs is never made."""
    if share.max() < _NEGLIGIBLE_SHARE:
        return first()
    if share.min() > 1 - _NEGLIGIBLE_SHARE:
        return second()
    share = share - (share < _NEGLIGIBLE_SHARE) + (share > 1 - _NEGLIGIBLE_SHARE)
    return first().mixed(second(), share)


def as_drawn_atoms(draws: Histogram, on: Histogram) -> DrawnAtoms:
    """Each group's draws, which share as many knots as any other group's, on the knots of `on`."""
    size, lengths = len(draws) // len(on), np.diff(on.offsets)
    table, edges = draws.cumulative.reshape(len(draws), -1), draws.knots.reshape(len(draws), -1)
    cdfs, each = np.empty(size * len(on.knots)), np.arange(len(draws))
    owned, factors = size * np.arange(len(on) + 1), np.ones(len(on.knots))
    _read(table, owned, each, edges[::size].copy(), on, factors, cdfs)
    return DrawnAtoms(cdfs, size * on.offsets[:-1, None] + lengths[:, None] * np.arange(size))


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
