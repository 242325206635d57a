"""Learning the prior of one numeric column."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import ndtri

from sparseprior.core.types import Array, Kind
from sparseprior.data.tally import Tally
from sparseprior.learning.column.crossfit import cross_fit
from sparseprior.learning.column.cutting import cut_cells, tame_range
from sparseprior.learning.column.folds import Column
from sparseprior.learning.column.location_scale import fit_location_scale
from sparseprior.learning.column.pool import pooled_masses
from sparseprior.learning.rounding import find_step
from sparseprior.learning.tilts import TiltFit, fit_tilts, orthonormal
from sparseprior.models.column.cells import Scale
from sparseprior.models.column.numeric import NumericModel

_DIRECTIONS = 16
_DETAIL = 0.06


def learn_numeric(
    sample: Tally,
    everything: Tally,
    kind: Kind | None,
    support: tuple[float, float] | None,
    step: float | None,
    rng: np.random.Generator,
) -> NumericModel:
    """Fit to `sample`. What the user stated is checked against `everything`."""
    low, high = support or ((0.0 if kind == "count" else -np.inf), np.inf)
    stated = Scale(float(step or 0), 0.0, step is not None, low, high)
    stated.check(everything.values)

    distinct, where = np.unique(sample.values, return_inverse=True)
    counts = np.bincount(where, sample.counts)
    tame = tame_range(distinct, counts)
    scale = replace(stated, never_negative=support is None and bool(distinct[tame][0] >= 0))
    if step is None:
        found, origin = find_step(distinct[tame])
        scale = replace(scale, step=float(found), origin=float(origin))
    cells = cut_cells(distinct[tame], counts[tame], scale)

    tamed = sample.with_counts(sample.counts * ((where >= tame.start) & (where < tame.stop)))
    if np.count_nonzero(tamed.rows) > 1 and tamed.rows.max() > 1:
        sample = tamed.take(np.flatnonzero(tamed.rows))
    column = Column(
        cells,
        partial(pooled_masses, cells),
        _fit_plain,
        fit_location_scale(sample, cells, rng),
        _DETAIL,
    )
    counted = scale.step == 1 and scale.origin == 0 and scale.ends[0] > -1
    return replace(cross_fit(sample, column, rng), whole=bool(counted and kind != "continuous"))


def _fit_plain(base: Array, counts: Array) -> TiltFit:
    return fit_tilts(
        counts,
        base,
        basis := _smooth_basis(base),
        np.arange(1.0, basis.shape[1] + 1) ** -2.0,
    )


def _smooth_basis(base: Array) -> Array:
    """Shift and stretch of the pool's normal score, then ever quicker waves over its quantiles."""
    rank = np.cumsum(base) - base / 2
    score = ndtri(rank.clip(1e-9, 1 - 1e-9))
    soft = 3.5 * np.tanh(score / 3.5)
    place = (rank + (np.tanh(score / 2.5) + 1) / 2) / 2
    waves = np.cos(np.pi * place[:, None] * np.arange(3, 2 * _DIRECTIONS))
    return orthonormal(np.column_stack([soft, soft**2, waves]), base, _DIRECTIONS)
