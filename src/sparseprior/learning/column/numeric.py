"""Learning the prior of one numeric column."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import ndtri

from sparseprior.core.threads import meanwhile
from sparseprior.core.types import Array, Kind
from sparseprior.data.tally import Tally
from sparseprior.learning.column.cutting import cut_cells
from sparseprior.learning.column.learner import Column, Makers, Source, learn_column, tree_levels
from sparseprior.learning.column.location_scale import fit_location_scale
from sparseprior.learning.column.pool import pooled_masses
from sparseprior.learning.column.training import Training, row_weights
from sparseprior.learning.outliers import fences, without_outliers
from sparseprior.learning.scale import Stated, with_inferred
from sparseprior.learning.stacking import DROPPED
from sparseprior.models.atoms import Atoms
from sparseprior.models.column.base_measure import Families
from sparseprior.models.column.cells import Cells
from sparseprior.models.column.numeric import NumericModel
from sparseprior.models.column.polya_tree import PolyaTree
from sparseprior.models.column.slots import compact, extents
from sparseprior.models.families.exemplars import exemplars
from sparseprior.models.families.location_scale import LocationScale
from sparseprior.models.families.probit import Probit, fit_probit
from sparseprior.models.families.rates import RatePrior
from sparseprior.models.families.tilts import TiltFit, fit_tilts, orthonormal
from sparseprior.models.observations import Observations
from sparseprior.models.scale import Scale
from sparseprior.models.weights import StackingWeights

_DIRECTIONS = 16  # of the tilts; a table of ordinary size shows no more
_SATURATION = 2.0  # in normal scores; further out, a tilt scales a whole tail alike
_GROUPS_FITTED, _ROWS_FITTED = 600, 200  # give a family's few parameters to a few percent
_GROUPS_FOR_SHAPE, _ROWS_FOR_SHAPE = 150, 1_000  # at least; each is tried under every shape
_MOSTLY_TIED = 0.5  # the chance that two rows of a group are equal
# The levels of the tree, each a strength and the belief in it.
_SMOOTH = {4: 0.03, 16: 0.1, 64: 0.3, 256: 1, 2048: 2, 1e6: 4}
_ROUGH = {0.5: 0.01, 4: 0.01, 24: 0.02, 150: 0.05}
_DEPARTURE = 0.01  # about one split in an ordinary group's tree
_ROWS_OF_AN_ATOM = 50.0, 0.15  # the nearest atom is about as far from the truth as so many rows are


def learn_numeric(
    sample: Tally, stated: Stated, kind: Kind | None, rng: np.random.Generator
) -> NumericModel:
    sample = without_outliers(sample, fences(sample))
    distinct = np.unique(sample.values)
    scale = with_inferred(stated, distinct)
    if kind is None and np.isin(distinct, (0, 1)).all() and not stated.has_support.any():
        scale = replace(scale, usual=replace(scale.usual, high=np.ones(1)))
    return replace(learn_values(sample, scale, rng), whole=scale.counts(kind))


def learn_values(
    sample: Tally,
    scale: Scale,
    rng: np.random.Generator,
    source: Source | None = None,
    better: Callable[[LocationScale | None], LocationScale | None] = lambda family: family,
) -> NumericModel:
    """`better` may put another location-scale family in place of the one that fits these values."""
    distinct, where = np.unique(sample.values, return_inverse=True)
    rule, weights = scale.recording[0], row_weights(sample.rows)[sample.group]
    cells = cut_cells(distinct, np.bincount(where, sample.counts * weights), rule)
    is_closed = bool(np.isfinite(rule.ends).all())
    pool = partial(pooled_masses, cells, float(rule.step), is_closed=is_closed)
    table = Training.of(compact(sample, cells), cells, pool, rng)
    probit = fit_probit(table.pool, table.counts[table.preferred[:_GROUPS_FITTED]], rng)
    # Where the table has no ties, one repeat is more likely a duplicated row than a point mass.
    least_tie = 2 if rule.step or sample.counts.max() > 1 else 3
    tree = believed_tree(table.loads.sum(), table.collision, least_tie)
    some = sample_for_location_scale(table.tally, rng)
    with meanwhile(lambda: better(_location_scale(some, scale, cells))) as moving:
        column = Column(scale, _fit_tilts, partial(_families, probit), moving, tree, source)
        return learn_column(table, column, rng)


def believed_tree(training_rows: float, least_collision: float, least_tie: int = 2) -> PolyaTree:
    """Before any held-out group has weighed its levels."""
    levels = tree_levels(_SMOOTH, _ROUGH)
    return PolyaTree(
        *levels, _DEPARTURE, _ROWS_OF_AN_ATOM, training_rows, least_collision, True, least_tie
    )


def of_one_family(scale: Scale, family: LocationScale | RatePrior, table: Tally) -> NumericModel:
    """The engine with a classical family alone. Its pool is only there to fill the place."""
    cells = Cells(np.unique(scale.recording[0].at_half_steps(np.sinh(np.arange(-40.0, 41)))))
    pool = (Atoms.learned(np.full((1, len(cells)), 1 / len(cells)), sampled=False),)
    moving, rates = (family, None) if isinstance(family, LocationScale) else (None, family)
    families = Families(scale, cells, pool, moving, (np.inf, np.inf), 0.0, 1.0, rates)
    weights = StackingWeights(np.ones(1), np.array([[DROPPED, 0.0]]))
    return NumericModel(families, weights, believed_tree(table.counts.sum(), 1 / len(table)), None)


def _families(
    probit: Probit, training: Training, tilts: TiltFit, rng: np.random.Generator
) -> Makers:
    makers: Makers = {"probit": partial(probit.atoms, training.pool, rng=rng)}
    if len(masses := exemplars(training.counts[training.preferred], tilts.masses(tilts.modes))):
        makers["exemplars"] = lambda size: Atoms.learned(masses[:size])
    return makers


def sample_for_location_scale(tally: Tally, rng: np.random.Generator) -> Tally:
    chosen = np.argsort(-np.minimum(tally.rows, 8) + rng.random(len(tally)))[:_GROUPS_FITTED]
    return tally.take(chosen).split(_ROWS_FITTED, rng)[0]


def _location_scale(some: Tally, scale: Scale, cells: Cells) -> LocationScale | None:
    """A smooth shape is no account of rows that are mostly tied. It then serves only outliers.

    Nor does it see the commonest value: it would shrink onto that, and pass for a point mass.
    """
    distinct, where = np.unique(some.values, return_inverse=True)
    is_tied = some.counts @ (some.counts - 1) > _MOSTLY_TIED * (some.rows @ (some.rows - 1))
    if is_tied:
        some = some.with_counts(some.counts * (where != np.bincount(where, some.counts).argmax()))
        some = some.take(np.flatnonzero(some.rows))
    if len(distinct) - is_tied < 3:
        return None
    few = some.take(slice(0, max(_GROUPS_FOR_SHAPE, (some.rows.cumsum() < _ROWS_FOR_SHAPE).sum())))
    observed = [Observations.of(each, extents(each, cells), scale) for each in (some, few)]
    family = fit_location_scale(*observed)
    return family.for_outliers() if is_tied else family


def _fit_tilts(base: Array, counts: Array) -> TiltFit:
    """By shift and stretch of the pool's normal score, then ever quicker waves over its ranks."""
    rank = np.cumsum(base) - base / 2
    score = np.tanh(ndtri(rank.clip(1e-9, 1 - 1e-9)) / _SATURATION)
    place = (rank + (score + 1) / 2) / 2
    waves = np.cos(np.pi * place[:, None] * np.arange(3, 2 * _DIRECTIONS))
    basis = orthonormal(np.column_stack([score, score**2, waves]), base, _DIRECTIONS)
    return fit_tilts(counts, base, basis, np.arange(1.0, basis.shape[1] + 1) ** -2.0)
