"""Learning the prior of a column of categories."""

from functools import partial

import numpy as np
from scipy.special import softmax

from sparseprior.core import limits
from sparseprior.core.types import Array
from sparseprior.data.tally import Tally
from sparseprior.distributions.ranked import Ranking
from sparseprior.learning.column.learner import Column, Makers, learn_column, tree_levels
from sparseprior.learning.column.training import Training
from sparseprior.learning.scale import stated_scale
from sparseprior.models.atoms import Atoms
from sparseprior.models.column.categories import CategoricalModel, ranked
from sparseprior.models.column.cells import Cells
from sparseprior.models.column.polya_tree import PolyaTree
from sparseprior.models.families.clusters import fit_clusters
from sparseprior.models.families.exemplars import exemplars
from sparseprior.models.families.tilts import TiltFit, fit_tilts, orthonormal

_OWN_CELLS = 768  # rarer categories share cells, with others that are about as rare
_SHARED_CELLS = 48  # even in log frequency, so that those in one are about equally rare
_FEW_ROWS = 50  # of a group; clusters gain more from further groups than from further rows
_DIRECTIONS = 16  # at most; each group's Newton step costs their cube
_MOST_ROWS_OF_A_GROUP = 30  # in finding directions, or large groups would set them all
_RATES = np.geomspace(0.05, 200, 60)  # Poisson means; a larger count needs no shrinking
# Stacking chooses among the numbers of clusters.
_CLUSTERINGS, _GROUPS_IN_A_CLUSTER = (2, 6, 24, 128), 8
# The levels of the tree, each a strength and the belief in it. The rough ones are Dirichlet laws.
_SMOOTH = {1e6: 3.0}
_ROUGH = {0.5: 0.1, 3: 0.2, 10: 0.3, 30: 0.3, 100: 0.3, 300: 0.5, 1000: 0.5, 5000: 0.5}
_ROWS_OF_AN_ATOM = (5_000.0, 0.25)  # to a group of n, one atom counts as a + b n rows


def learn_categories(sample: Tally, rng: np.random.Generator) -> CategoricalModel:
    assert sample.levels is not None
    levels = sample.levels
    totals = np.bincount(sample.values.astype(np.int64), sample.counts, len(levels))
    order = np.argsort(-totals, kind="stable")
    ranking, cells = Ranking(levels[order]), _cells(totals[order])
    ranks = ranked(sample, ranking)[0]
    # By Good and Turing, unseen categories have as much as those that only one group showed.
    codes = ranks.values.astype(np.int64)
    unseen = min((ranks.counts[np.bincount(codes)[codes] == 1].sum() + 0.5) / totals.sum(), 0.8)
    table = Training.of(ranks, cells, partial(_pooled, cells.widths[:-1], unseen), rng, _FEW_ROWS)
    tree = PolyaTree(
        *tree_levels(_SMOOTH, _ROUGH), 0.0, _ROWS_OF_AN_ATOM, table.loads.sum(), 0.0, False, 1
    )
    column = Column(
        stated_scale(1, None, (0, cells.edges[-1] - 0.5), 1),
        _fit_tilts,
        _families,
        lambda: None,
        tree,
    )
    return CategoricalModel(ranking, learn_column(table, column, rng))


def _families(training: Training, tilts: TiltFit, rng: np.random.Generator) -> Makers:
    pool, counts = training.pool, training.counts[training.preferred]

    def with_unseen(masses: Array) -> Array:
        seen = masses[:, :-1] * ((1 - pool[-1]) / masses[:, :-1].sum(axis=1, keepdims=True))
        return np.column_stack([seen, np.full(len(seen), pool[-1])])

    def clusters(count: int, _: int) -> Atoms:
        few = training.few[np.argsort(-training.preference)]
        masses, weights = fit_clusters(few, pool, count, rng)
        return Atoms.learned(with_unseen(masses), weights, sampled=False)

    makers: Makers = {"normal": lambda size: Atoms.learned(tilts.masses(tilts.gaussian(size, rng)))}
    # The tilts' basis came from these same counts, so around them exemplars would seem too good.
    if len(masses := exemplars(counts, np.tile(pool, (len(counts), 1)))):
        makers["exemplars"] = lambda size: Atoms.learned(with_unseen(masses[:size]))
    for count in _CLUSTERINGS:
        # In smaller clusters a group would mostly meet its own rows.
        if count == _CLUSTERINGS[0] or count * _GROUPS_IN_A_CLUSTER <= len(training.tally):
            makers[f"{count} clusters"] = partial(clusters, count)
    return makers


def _cells(totals: Array) -> Cells:
    """Cells over the ranks. The last has room for every category that may yet appear."""
    rarity = np.floor(_SHARED_CELLS * np.log1p(totals) / np.log1p(totals[:_OWN_CELLS][-1] + 1))
    starts = np.flatnonzero(
        (np.arange(len(totals)) <= _OWN_CELLS) | (np.diff(rarity, prepend=0) != 0)
    )
    edges = np.append(starts, [len(totals), len(totals) + limits.CATEGORIES + 1]) - 0.5
    return Cells(edges)


def _fit_tilts(base: Array, counts: Array) -> TiltFit:
    basis = orthonormal(_directions(counts, base), base, _DIRECTIONS)
    return fit_tilts(counts, base, basis, 1 / np.arange(1.0, basis.shape[1] + 1))


def _pooled(categories: Array, unseen: float, counts: Array) -> Array:
    """Pooled masses, for cells of so many `categories` each and a last one for the `unseen`.

    The rare categories pay for the unseen, since they owe their place to luck.
    """
    totals = counts[:-1]
    expected = np.where(categories == 1, _denoised(totals), totals + 0.5)
    luck = np.minimum(expected, categories)
    excess = expected.sum() - (1 - unseen) * totals.sum()
    expected -= luck * np.clip(excess / luck.sum(), 0, 0.8)
    return np.append((1 - unseen) * expected / expected.sum(), unseen)


def _denoised(totals: Array) -> Array:
    """Small counts as Poisson means, under the mixing law that makes the counts likeliest.

    Only categories that occurred are counted, so the Poisson laws are cut off at zero.
    """
    logs = np.log(_RATES) * np.minimum(totals, _RATES[-1])[:, None] - np.log(np.expm1(_RATES))
    likelihood, law = softmax(logs, axis=-1), np.ones(len(_RATES))
    for _ in range(30):
        posterior = likelihood * law / (likelihood @ law)[:, None]
        law = posterior[totals > 0].sum(axis=0) + 0.01
    return np.where(totals < _RATES[-1] / 2, posterior @ _RATES, totals)


def _directions(counts: Array, base: Array) -> Array:
    """The log-scale directions in which categories rise and fall together, strongest first.

    The scatter's diagonal holds the noise of counting and is left out. What noise remains is
    symmetric, so the most negative eigenvalue tells how large one must be to mean anything.
    """
    rows = counts.sum(axis=1, keepdims=True)
    weight = np.minimum(rows, _MOST_ROWS_OF_A_GROUP)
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
