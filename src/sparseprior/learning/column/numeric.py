"""Learning the prior of one numeric column."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import ndtri

from sparseprior.core.threads import meanwhile
from sparseprior.core.types import Array, Kind
from sparseprior.data.tally import Tally
from sparseprior.learning.column.cutting import cut_cells
from sparseprior.learning.column.learner import Column, Makers, learn_column, tree_levels
from sparseprior.learning.column.location_scale import fit_location_scale
from sparseprior.learning.column.pool import pooled_masses
from sparseprior.learning.column.training import Training, row_weights
from sparseprior.learning.outliers import fences, without_outliers
from sparseprior.learning.scale import with_inferred
from sparseprior.models.atoms import Atoms
from sparseprior.models.column.cells import Cells
from sparseprior.models.column.numeric import NumericModel
from sparseprior.models.column.polya_tree import PolyaTree
from sparseprior.models.column.slots import compact, extents
from sparseprior.models.families.exemplars import exemplars
from sparseprior.models.families.location_scale import LocationScale
from sparseprior.models.families.probit import Probit, fit_probit
from sparseprior.models.families.tilts import TiltFit, fit_tilts, orthonormal
from sparseprior.models.observations import Observations
from sparseprior.models.scale import Scale

_DIRECTIONS = 16
_SATURATION = 2.0  # in normal scores; further out, a tilt scales a whole tail alike
_GROUPS_FITTED, _ROWS_FITTED = 600, 200
_GROUPS_FOR_SHAPE, _ROWS_FOR_SHAPE = 150, 1_000  # at least
_MOSTLY_TIED = 0.5
# The levels of the tree, each a strength and the belief in it.
_SMOOTH = {4: 0.03, 16: 0.1, 64: 0.3, 256: 1, 2048: 2, 1e6: 4}
_ROUGH = {0.5: 0.01, 4: 0.01, 24: 0.02, 150: 0.05}
_DEPARTURE, _COARSE_WORTH = 0.01, (50.0, 0.15)


def learn_numeric(
    sample: Tally, stated: Scale, kind: Kind | None, rng: np.random.Generator
) -> NumericModel:
    sample = without_outliers(sample, fences(sample))
    distinct, where = np.unique(sample.values, return_inverse=True)
    scale = with_inferred(stated, distinct)
    if kind is None and np.isin(distinct, (0, 1)).all() and np.isinf(stated.support).all():
        scale = replace(scale, usual=replace(scale.usual, high=np.ones(1)))
    rule, weights = scale.recording[0], row_weights(sample.rows)[sample.group]
    cells = cut_cells(distinct, np.bincount(where, sample.counts * weights), rule)
    is_closed = bool(np.isfinite(rule.ends).all())
    pool = partial(pooled_masses, cells, float(rule.step), is_closed=is_closed)
    table = Training.of(compact(sample, cells), cells, pool, rng)
    probit = fit_probit(table.pool, table.counts[table.preferred[:_GROUPS_FITTED]], rng)
    tree = PolyaTree(
        *tree_levels(_SMOOTH, _ROUGH),
        _DEPARTURE,
        _COARSE_WORTH,
        table.loads.sum(),
        table.coarseness,
        True,
    )
    some = _sample_for_location_scale(table.tally, rng)
    with meanwhile(partial(_location_scale, some, scale, cells)) as moving:
        column = Column(scale, _fit_tilts, partial(_families, probit), moving, tree)
        model = learn_column(table, column, rng)
    return replace(model, whole=scale.counts(kind))


def _families(
    probit: Probit, training: Training, tilts: TiltFit, rng: np.random.Generator
) -> Makers:
    makers: Makers = {"probit": partial(probit.atoms, training.pool, rng=rng)}
    if len(masses := exemplars(training.counts[training.preferred], tilts.masses(tilts.modes))):
        makers["exemplars"] = lambda size: Atoms.learned(masses[:size])
    return makers


def _sample_for_location_scale(tally: Tally, rng: np.random.Generator) -> Tally:
    chosen = np.argsort(-np.minimum(tally.rows, 8) + rng.random(len(tally)))[:_GROUPS_FITTED]
    return tally.take(chosen).split(_ROWS_FITTED, rng)[0]


def _location_scale(some: Tally, scale: Scale, cells: Cells) -> LocationScale | None:
    if len(np.unique(some.values)) < 3:
        return None
    few = some.take(slice(0, max(_GROUPS_FOR_SHAPE, (some.rows.cumsum() < _ROWS_FOR_SHAPE).sum())))
    observed = [Observations.of(each, extents(each, cells), scale) for each in (some, few)]
    family = fit_location_scale(*observed)
    # A smooth shape, shifted and stretched, is no account of rows that are mostly tied.
    tied = some.counts @ (some.counts - 1) / (some.rows @ (some.rows - 1))
    return family.for_outliers() if tied > _MOSTLY_TIED else family


def _fit_tilts(base: Array, counts: Array) -> TiltFit:
    """By shift and stretch of the pool's normal score, then ever quicker waves over its ranks."""
    rank = np.cumsum(base) - base / 2
    score = np.tanh(ndtri(rank.clip(1e-9, 1 - 1e-9)) / _SATURATION)
    place = (rank + (score + 1) / 2) / 2
    waves = np.cos(np.pi * place[:, None] * np.arange(3, 2 * _DIRECTIONS))
    basis = orthonormal(np.column_stack([score, score**2, waves]), base, _DIRECTIONS)
    return fit_tilts(counts, base, basis, np.arange(1.0, basis.shape[1] + 1) ** -2.0)
