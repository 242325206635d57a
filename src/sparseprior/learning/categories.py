"""Learning the prior of a column of categories."""

from functools import partial

import numpy as np
from scipy.special import gammaln

from sparseprior.core import limits
from sparseprior.core.types import Array
from sparseprior.data.tally import Tally
from sparseprior.distributions.ranked import Ranking
from sparseprior.inference.categories import CategoricalModel, ranked
from sparseprior.inference.cells import Cells, Scale
from sparseprior.learning.crossfit import Column, K, cross_fit
from sparseprior.learning.tilts import TiltFit, fit_tilts, orthonormal

_OWN_CELLS = 768  # rarer categories share cells, with others that are about as rare
_SHARED_CELLS = 48
_DIRECTIONS = K("CDIM", 16)
_PSEUDO_COUNTS = np.geomspace(0.02, 2000, 11)[:, None]


def learn_categories(sample: Tally, rng: np.random.Generator) -> CategoricalModel:
    assert sample.levels is not None
    totals = np.bincount(sample.values.astype(np.int64), sample.counts, len(sample.levels))
    order = np.argsort(-totals, kind="stable")
    ranking, cells = Ranking(sample.levels[order]), _cells(totals[order])
    column = Column(cells, partial(_fit_plain, cells), None, detail=1.0)
    return CategoricalModel(ranking, cross_fit(ranked(sample, ranking)[0], column, rng))


def _cells(totals: Array) -> Cells:
    """Cells over the ranks. The last has room for every category that may yet appear."""
    rarity = np.floor(_SHARED_CELLS * np.log1p(totals) / np.log1p(totals[:_OWN_CELLS][-1] + 1))
    starts = np.flatnonzero(
        (np.arange(len(totals)) <= _OWN_CELLS) | (np.diff(rarity, prepend=0) != 0)
    )
    edges = np.append(starts, [len(totals), len(totals) + limits.CATEGORIES + 1]) - 0.5
    return Cells(edges, Scale(1.0, low=0.0, high=edges[-1] - 0.5, nominal=True))


def _fit_plain(cells: Cells, counts: Array, most: int) -> TiltFit:
    base = _pooled(counts, cells.widths[:-1])
    basis = _leading_directions(counts[:most], base)
    return fit_tilts(counts[:most], base, basis, 1 / np.arange(1.0, basis.shape[1] + 1))


def _pooled(counts: Array, categories: Array) -> Array:
    """The pooled masses, shrunk to equal ones, with Good and Turing's share for the unseen."""
    totals, groups = counts[:, :-1].sum(axis=0), np.count_nonzero(counts[:, :-1], axis=0)
    weights = _PSEUDO_COUNTS * categories
    evidence = (gammaln(weights + totals) - gammaln(weights)).sum(axis=1)
    evidence -= gammaln(weights.sum(axis=1) + totals.sum()) - gammaln(weights.sum(axis=1))
    # Rows of a category that one group alone had are what a new group will bring as unseen.
    alone = np.where(categories > 1, totals / categories <= 1, groups == 1) * totals
    lonely = min(alone.sum(), totals.sum() / 2) * (len(counts) > 2)
    known = (
        totals
        - alone * lonely / max(alone.sum(), 1) / 2
        + weights[evidence.argmax()] * (categories == 1)
        + 0.02
    )
    unseen = (lonely / 2 + 0.5) / (totals.sum() + 1)
    return np.append(known / known.sum() * (1 - unseen), unseen)


def _leading_directions(counts: Array, base: Array) -> Array:
    """The leading singular vectors of the groups' departures from the pool, on the log scale."""
    rows = counts.sum(axis=1, keepdims=True)
    lifted = np.log1p(
        counts / (np.minimum(rows, 30) * base + K("LIFT", 0.3)) * np.minimum(30 / rows, 1)
    )
    lifted -= lifted.mean(axis=0)
    lifted -= (lifted @ base)[:, None]
    scaled = lifted * np.sqrt(base * np.minimum(rows, 30))
    vectors = np.linalg.eigh(scaled.T @ scaled)[1][:, ::-1][:, :_DIRECTIONS]
    directions = lifted.T @ (scaled @ vectors * np.sqrt(np.minimum(rows, 30)))
    fallback = np.arange(len(base))[:, None] == 0
    return orthonormal(np.column_stack([directions, fallback]), base, _DIRECTIONS)
