"""The latent factors of groups that are too narrow, or too far apart, for tilts of one pool.

Tilts need many factors to imitate even one shift. So the groups are first moved together, each by
its own location and scale, which keeps the number of ways in which they differ.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sparseprior.core.types import Array
from sparseprior.learning.column.training import FEW_ROWS, Training
from sparseprior.learning.stacking import Record
from sparseprior.models.column.base_measure import Families
from sparseprior.models.families.frames import Frames
from sparseprior.models.families.location_scale import Hyperprior, LocationScale
from sparseprior.models.families.tilts import TiltFit
from sparseprior.models.latent import LatentFactors, fit_latent_factors

_TELLING_ROWS = 8  # enough to show a scale; with many more, the number of atoms limits the evidence
_SLIGHT = 0.01  # tempered nats a row, by which a sound location-scale family may trail the tilts
# The sd of the locations, in typical scales, and that of the log scales. Tilts follow either with
# one factor up to about these, and with ease at two thirds of them.
_WIDEST_SPREADS = np.array([1.5, 0.6])
_GATHERED_SPREADS = _WIDEST_SPREADS / 1.5
_MOST_GROUPS = 600  # show a factor about as well as any number


def outruns_tilts(family: LocationScale, record: Record, tilts: int) -> bool:
    """Whether this family, the record's last, fits the groups and finds them too far apart."""
    size = record.sizes[record.sizes >= min(_TELLING_ROWS, record.sizes.max())].min()
    evidence = record.log_evidence[record.sizes == size]
    fits = np.median(evidence[:, -1] - evidence[:, tilts]) > -_SLIGHT * size
    return bool(fits and (_spreads(family.prior) > _WIDEST_SPREADS).any())


def gathered_factors(
    table: Training,
    families: Families,
    fit_tilts: Callable[[Array, Array], TiltFit],
    rng: np.random.Generator,
) -> LatentFactors:
    """On cells of their own, around the typical group."""
    family = families.location_scale
    assert family
    some = table.tally.take(table.preferred[:_MOST_GROUPS]).split(FEW_ROWS, rng)[0]
    counts = _gathered(family, replace(family, is_coarse=False).frames(families.of_values(some)))
    base = counts.sum(axis=0) + 1e-3
    training, held = np.delete(counts, slice(None, None, 3), axis=0), counts[::3]
    factors = fit_latent_factors(fit_tilts(base / base.sum(), training), training, held, rng)
    scores = family.prior.location + np.exp(family.prior.log_scale) * family.frame
    return replace(factors, edges=family.axis.backward(scores[:, None])[:, 0])


def _spreads(prior: Hyperprior) -> Array:
    return np.array([prior.location_spread / np.exp(prior.log_scale), prior.log_scale_spread])


def _gathered(family: LocationScale, frames: Frames) -> Array:
    """(groups, cells) counts in one frame, with the groups no further apart than tilts follow."""
    prior, spreads = family.prior, _spreads(family.prior)
    spreads = np.where(spreads > _WIDEST_SPREADS, _GATHERED_SPREADS, spreads)
    away = (frames.anchors - prior.location) / prior.location_spread
    first, second = prior.residuals(away, np.log(frames.scales) - prior.log_scale)
    shifts, stretches = first.clip(-4, 4) * spreads[0], np.exp(second * spreads[1])
    # Placed by a winsorised mean, since the median of two modes jumps from one to the other.
    middles = ((family.frame[1:] + family.frame[:-1]) / 2).clip(-3, 3)
    means = frames.counts @ middles / frames.counts.sum(axis=1)
    edges = (family.frame[1:-1] - shifts[:, None]) / stretches[:, None] + means[:, None]
    running = np.pad(frames.counts.cumsum(axis=1, dtype=float), [(0, 0), (1, 0)])
    below = [np.interp(at, family.frame, own) for at, own in zip(edges, running, strict=True)]
    return np.diff(below, axis=1, prepend=0, append=running[:, -1:])
