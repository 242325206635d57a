"""Distributions over many categories, held as histograms over their ranks."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sparseprior.core import ragged
from sparseprior.core.types import Array
from sparseprior.data import labels
from sparseprior.data.tally import Tally
from sparseprior.distributions.batch import Batch
from sparseprior.distributions.histogram import MOST_DRAWN_SINGLY, Histogram
from sparseprior.distributions.masses import Masses


@dataclass(frozen=True, eq=False)
class Ranking:
    """Known labels, commonest first. Labels met later take the ranks after them."""

    known: Array

    def __post_init__(self) -> None:
        if self.known.ndim != 1 or not len(self.known):
            raise ValueError("A ranking needs a list of labels.")

    @cached_property
    def lookup(self) -> labels.Lookup:
        return labels.Lookup(self.known)

    def ranks(self, x: Array, new: Array) -> Array:
        """Of (points, members) labels. One that is neither known nor `new` gets the next rank."""
        asked = x if x.strides[1] else x[:, :1]
        rank = self.lookup.many(asked)
        later = labels.Lookup(new).many(asked[rank < 0])
        rank[rank < 0] = len(self.known) + np.where(later < 0, len(new), later)
        return np.broadcast_to(rank.astype(float), x.shape)


@dataclass(frozen=True, eq=False)
class Ranked(Batch):
    """Rare categories of equal mass share a piece, so memory does not grow with their number.

    The ranks past the named ones stand for all categories not seen. Each has a sliver of the mass.
    """

    histogram: Histogram
    ranking: Ranking
    new: Array  # labels that the groups brought

    noun = "categories"

    def __len__(self) -> int:
        return len(self.histogram)

    def take(self, index: Array) -> Ranked:
        return replace(self, histogram=self.histogram.take(index))

    def categories(self) -> Array:
        return self._sorted[0]

    def unseen_mass(self) -> Array:
        mass: Array = self.histogram.ccdf(np.full((1, len(self)), self._named - 1.0))[0]
        return mass

    def pmf(self, x: Array) -> Array:
        return self.histogram.pmf(self.ranking.ranks(x, self.new))

    def pdf(self, x: Array) -> Array:
        return self.pmf(x)

    def logpdf(self, x: Array) -> Array:
        return self.histogram.logpdf(self.ranking.ranks(x, self.new))

    def cdf(self, x: Array) -> Array:
        return self._in_order("cdf").cdf(x)

    def icdf(self, p: Array) -> Array:
        return self._in_order("quantiles").icdf(p)

    def mean(self) -> Array:
        return self._in_order("mean").mean()

    def variance(self) -> Array:
        return self._in_order("variance").variance()

    def mode(self) -> Array:
        offsets, knots, cumulative = self.histogram.ragged
        mass = np.diff(cumulative, append=0) / np.maximum(np.diff(knots, append=0), 1)
        member = ragged.owners(offsets)
        best = np.flatnonzero(mass == np.maximum.reduceat(mass, offsets[:-1])[member])
        return self._labels_of(knots[best[member[best].searchsorted(np.arange(len(self)))]] + 0.5)

    def sample(self, size: int, rng: np.random.Generator) -> Array:
        return self._labels_of(
            self.histogram.icdf(rng.random((size, len(self))) * (1 - self.unseen_mass()))
        )

    def tally(self, size: int, rng: np.random.Generator) -> Tally:
        if size <= MOST_DRAWN_SINGLY:
            levels, codes = labels.encode(self.sample(size, rng).ravel())
            return Tally.of(np.tile(np.arange(len(self)), size), codes, None, len(self), levels)
        ranks = self.histogram.tally(size, rng)
        ranks = ranks.with_counts(ranks.counts * (ranks.values < self._named))
        levels, codes = labels.encode(self._labels_of(ranks.values))
        return Tally.of(ranks.group, codes, ranks.counts, len(self), levels)

    @property
    def _named(self) -> int:
        return len(self.ranking.known) + len(self.new)

    @cached_property
    def _by_rank(self) -> Array:
        return labels.chain(self.ranking.known, self.new)

    @cached_property
    def _sorted(self) -> tuple[Array, Array]:
        ordered, position = labels.encode(self._by_rank)
        return ordered, position.argsort()

    def _labels_of(self, ranks: Array) -> Array:
        return self._by_rank[ranks.clip(0, self._named - 1).astype(np.int64)]

    def _in_order(self, what: str) -> Masses:
        if self._by_rank.dtype.kind not in "biuf":
            raise self._lacks(what)
        ordered, ranks = self._sorted
        asked = np.broadcast_to(ranks.astype(float)[:, None], (len(ranks), len(self)))
        return Masses(ordered, self.histogram.pmf(asked).T)
