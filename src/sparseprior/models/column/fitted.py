"""A block of groups under a learned prior: their estimates, and draws around them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sparseprior.core.types import Array
from sparseprior.distributions.histogram import Histogram
from sparseprior.models.atoms import tempering
from sparseprior.models.column.families import Beliefs
from sparseprior.models.column.own_rows import OwnRows
from sparseprior.models.schedule import Gate, Schedule

# Tempering spreads the atoms' weights to steady the mean. Little of that spread is uncertainty, so
# draws give most of it back; a power of 0.5 would give back all.
_UNTEMPER = 0.35


class Fitted(NamedTuple):
    beliefs: Beliefs
    shares: Array  # (groups, families)
    own: OwnRows
    pulls: Array  # (groups, 2): the shares of the smooth and the raw rows

    @classmethod
    def of(cls, beliefs: Beliefs, family_gate: Gate, cluster_gate: Gate) -> Fitted:
        rows, shares = beliefs.tally.rows, beliefs.shares(family_gate)
        own = beliefs.own_rows(shares)
        return cls(beliefs, shares, own, own.pulls(cluster_gate(rows, own.log_evidence)))

    def pulled_at_least(self, floor: Schedule) -> Fitted:
        """A group that helped to fit the prior may find itself among the atoms, and seem to need no
        pull. So none is pulled less than nearly all held-out groups of its size were.
        """
        pulls = np.maximum(self.pulls, floor(self.rows))
        pulls[:, 0] = np.minimum(pulls[:, 0], 1 - pulls[:, 1])
        return self._replace(pulls=pulls)

    @property
    def rows(self) -> Array:
        return self.beliefs.tally.rows

    def mean(self) -> Histogram:
        return self.own.pulled(self.pulls)

    def centre_cdfs(self, cuts: Array, reach: Array, size: int, rng: np.random.Generator) -> Array:
        """(cuts, groups, size): the cdfs of drawn atoms, each pulled by the group's rows.

        They go only the share `reach` of the way from the estimate to the atom.
        """
        cdfs = self.beliefs.draw_cdfs(self.shares, cuts, size, rng)
        cdfs -= self.own.centre.cdf(cuts)[:, :, None]
        cdfs *= (reach * tempering(self.rows) ** _UNTEMPER * (1 - self.pulls.sum(axis=1)))[:, None]
        cdfs += self.mean().cdf(cuts)[:, :, None]
        return cdfs

    def looseness(self, doubt: Array) -> Array:
        """The variance of a cdf around its centre, over F(1 - F).

        It is a share of what the rows would have alone: the share that they pull, and of the rest,
        the `doubt` measured on held-out groups; or more, where the rows pull hard or stray, or
        one atom has taken the weight.
        """
        strayed = self.beliefs.tally.sums(self.own.strays) * self.rows
        pull = np.maximum(self.pulls.sum(axis=1), strayed / (strayed + 2))
        rest = np.maximum(doubt, np.maximum(pull, self.beliefs.collisions(self.shares) ** 1.5))
        looseness: Array = (pull + (1 - pull) * rest) / np.maximum(self.rows + 1, 2)
        return looseness


@dataclass(frozen=True, eq=False)
class Draws:
    """Draws from each group's posterior: a centre, then a Dirichlet law around it."""

    fitted: Fitted
    reach: Array  # (groups,)
    concentration: Array  # (groups, size)
    rng: np.random.Generator

    def cdfs(self, cuts: Array) -> Array:
        masses = np.diff(self._centre_cdfs(cuts), axis=0, prepend=0, append=1)
        running = self._scattered(masses, self.concentration).cumsum(axis=0)
        cdfs: Array = running[:-1] / running[-1]
        return cdfs

    def centres(self) -> Histogram:
        return self._recorded(*self._on_own_knots())

    def whole(self, bins: int) -> Histogram:
        """Draws that stray from their centres by one factor in each of `bins` equally likely bins.

        A Dirichlet process is all spikes when seen finely; this is it, seen at a chosen coarseness.
        """
        knots, masses = self._on_own_knots()
        place = np.floor((masses.cumsum(axis=1) - masses / 2) * bins)
        fresh = np.diff(place, axis=1, prepend=-1).ravel() != 0
        starts = np.flatnonzero(fresh)
        totals = np.add.reduceat(masses.ravel(), starts)
        scattered = self._scattered(totals, self.concentration.ravel()[starts // masses.shape[1]])
        factors = scattered / np.maximum(totals, 1e-300)
        return self._recorded(knots, masses * factors[fresh.cumsum() - 1].reshape(masses.shape))

    @property
    def _size(self) -> int:
        return int(self.concentration.shape[1])

    def _centre_cdfs(self, cuts: Array) -> Array:
        return self.fitted.centre_cdfs(cuts, self.reach, self._size, self.rng)

    def _scattered(self, masses: Array, concentration: Array) -> Array:
        """Dirichlet draws around `masses`, not yet normalised, and never all zero."""
        masses = masses.clip(min=0)
        scattered: Array = self.rng.standard_gamma(masses * concentration) + 1e-200 * masses
        return scattered

    def _on_own_knots(self) -> tuple[Array, Array]:
        """The centres as rows of knots and of masses; short rows repeat their last knot."""
        offsets, knots, _ = self.fitted.own.centre.ragged
        index, last = offsets[:-1] + np.arange(np.diff(offsets).max())[:, None], offsets[1:] - 1
        cuts = knots[np.minimum(index, last)]
        before_a_point = (index < last) & (knots[np.minimum(index + 1, last)] == cuts)
        before_a_point &= self.fitted.beliefs.recording.steps == 0
        cdfs = self._centre_cdfs(np.where(before_a_point, np.nextafter(cuts, -np.inf), cuts))
        cdfs[0], cdfs[index >= last] = 0.0, 1.0
        masses = np.diff(cdfs, axis=0).clip(min=0).reshape(len(cuts) - 1, -1).T
        return cuts.T.repeat(self._size, axis=0), masses

    def _recorded(self, knots: Array, masses: Array) -> Histogram:
        steps, origin, ends, _ = self.fitted.beliefs.recording
        open_ends = np.isinf(ends).repeat(self._size, axis=0)
        return Histogram.on_cells(knots, masses, steps.repeat(self._size), origin, open_ends)
