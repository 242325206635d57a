"""Learning the prior of a column of categories."""

from dataclasses import replace
from functools import partial

import numpy as np

from sparseprior.core import limits
from sparseprior.core.types import Array
from sparseprior.data.tally import Tally
from sparseprior.distributions.ranked import Ranking
from sparseprior.learning.column.crossfit import cross_fit
from sparseprior.learning.column.folds import Column
from sparseprior.learning.tilts import TiltFit, fit_tilts, orthonormal
from sparseprior.models.atoms import Atoms
from sparseprior.models.column.categories import CategoricalModel, ranked
from sparseprior.models.column.cells import Cells, Scale
from sparseprior.models.schedule import softmax

_OWN_CELLS = 768  # rarer categories share cells, with others that are about as rare
_SHARED_CELLS = 48
_DIRECTIONS = 16
_ROWS_OF_ONE_OPINION = 30
_RATES = np.geomspace(0.05, 200, 60)


def learn_categories(sample: Tally, rng: np.random.Generator) -> CategoricalModel:
    assert sample.levels is not None
    totals = np.bincount(sample.values.astype(np.int64), sample.counts, len(sample.levels))
    order = np.argsort(-totals, kind="stable")
    ranking, cells = Ranking(sample.levels[order]), _cells(totals[order])
    column = Column(cells, partial(_pooled, cells.widths[:-1]), _fit_plain, None, detail=1.0)
    ranks = ranked(sample, ranking)[0]
    model = cross_fit(ranks, column, rng)
    ceded = _ceded_to_unseen(ranks, cells)
    shared = tuple(_with_unseen(atoms, ceded) for atoms in model.families.shared)
    return CategoricalModel(
        ranking, replace(model, families=replace(model.families, shared=shared))
    )


def _ceded_to_unseen(ranks: Tally, cells: Cells) -> Array:
    """The share of each cell's mass that belongs to categories not yet seen.

    By Good and Turing, they have as much as the categories that only one group showed. The rare
    categories pay for it, since they owe their place to luck.
    """
    codes = ranks.values.astype(np.int64)
    owed = ranks.counts[np.bincount(codes)[codes] == 1].sum() + 0.5
    totals = np.bincount(cells.locate(ranks.values), ranks.counts, len(cells))
    luck = np.minimum(totals, cells.widths)
    ceded: Array = luck * min(owed / luck.sum(), 0.8) / np.maximum(totals, 1)
    return ceded


def _with_unseen(atoms: Atoms, ceded: Array) -> Atoms:
    masses = atoms.masses * (1 - ceded)
    masses[:, -1] += atoms.masses @ ceded
    return replace(atoms, masses=masses.astype(np.float32))


def _cells(totals: Array) -> Cells:
    """Cells over the ranks. The last has room for every category that may yet appear."""
    rarity = np.floor(_SHARED_CELLS * np.log1p(totals) / np.log1p(totals[:_OWN_CELLS][-1] + 1))
    starts = np.flatnonzero(
        (np.arange(len(totals)) <= _OWN_CELLS) | (np.diff(rarity, prepend=0) != 0)
    )
    edges = np.append(starts, [len(totals), len(totals) + limits.CATEGORIES + 1]) - 0.5
    return Cells(edges, Scale(1.0, low=0.0, high=edges[-1] - 0.5, nominal=True))


def _fit_plain(base: Array, counts: Array) -> TiltFit:
    basis = orthonormal(_directions(counts, base), base, _DIRECTIONS)
    return fit_tilts(counts, base, basis, 1 / np.arange(1.0, basis.shape[1] + 1))


def _pooled(categories: Array, counts: Array) -> Array:
    """Pooled masses, for cells of so many `categories` each and a last one for the unseen."""
    totals = counts[:, :-1].sum(axis=0)
    expected = np.append(np.where(categories == 1, _denoised(totals), totals + 0.5), 0.1)
    masses: Array = expected / expected.sum()
    return masses


def _denoised(totals: Array) -> Array:
    """Small counts as Poisson means, under the mixing law that makes the counts likeliest."""
    likelihood = softmax(np.log(_RATES) * np.minimum(totals, _RATES[-1])[:, None] - _RATES)
    law = np.ones(len(_RATES))
    for _ in range(30):
        posterior = likelihood * law / (likelihood @ law)[:, None]
        law = posterior.sum(axis=0) + 0.1
    return np.where(totals < _RATES[-1] / 2, posterior @ _RATES, totals)


def _directions(counts: Array, base: Array) -> Array:
    """The log-scale directions in which categories rise and fall together, strongest first.

    The scatter's diagonal holds the noise of counting and is left out. What noise remains is
    symmetric, so the most negative eigenvalue tells how large one must be to mean anything.
    """
    rows = counts.sum(axis=1, keepdims=True)
    weight = np.minimum(rows, _ROWS_OF_ONE_OPINION)
    lifted = np.log1p(weight * counts / rows / (weight * base + 0.3))
    lifted -= lifted.mean(axis=0)
    scaled = lifted * np.sqrt(weight * base)
    scatter = scaled.T @ scaled
    if len(base) > _DIRECTIONS:
        np.fill_diagonal(scatter, 0)
    values, vectors = np.linalg.eigh(scatter)
    kept = max(int((values > abs(values[0])).sum()), 1)
    directions = lifted.T @ (np.sqrt(weight) * scaled @ vectors[:, : -kept - 1 : -1])
    # Groups that are all alike give no direction, and the commonest category stands in.
    return directions if directions.std() > 1e-9 else np.eye(len(base), 1)
