"""What a prior keeps of its table's features."""

from dataclasses import replace

import numpy as np

from sparseprior.core.types import Array
from sparseprior.data.matrix import FIRST
from sparseprior.data.tally import Tally
from sparseprior.learning.features.latent import LocationFit
from sparseprior.models.features.mixes import STRATA, Mix, strata_of
from sparseprior.models.features.model import Population
from sparseprior.models.features.regression import Regression
from sparseprior.models.features.trees import EVERY_FOLD

SAMPLE = 256  # rows

_ROWS_OF_THE_MIX, _GROUPS_TRIED = 1_500, 2


def sample_of(counts: Array, size: int, rng: np.random.Generator) -> Array:
    """Positions of entries, by systematic sampling of the rows."""
    places = (np.arange(size) + rng.random(size)) * (counts.sum() / size)
    return np.asarray(counts.cumsum().searchsorted(places))


def population_of(
    tally: Tally, regression: Regression, fit: LocationFit, counts: Array, rng: np.random.Generator
) -> Population:
    x, encoder = tally.values[:, FIRST:], regression.encoder
    shares, nobody = counts / counts.sum(), np.zeros(len(x), np.int64)
    overall = Mix.of(nobody, 1, shares, fit.locations, fit.row_scales)
    # Rows at even ranks of their effects stand for all, each tried in a few groups.
    order = np.argsort(encoder.effects(x) @ ~encoder.of_group, kind="stable")
    levels = (np.arange(_ROWS_OF_THE_MIX) + 0.5) / _ROWS_OF_THE_MIX
    rows = x[order[shares[order].cumsum().searchsorted(levels)]]
    hosts = x[sample_of(counts, _GROUPS_TRIED, rng)]
    tried = np.where(encoder.of_group, hosts[:, None], rows).reshape(
        len(hosts) * len(rows), x.shape[1]
    )
    folds, contexts = (
        np.full(len(tried), EVERY_FOLD),
        np.zeros((len(tried), (~encoder.of_group).sum())),
    )
    located = regression.locate(tried, encoder.effects(tried), contexts, folds, folds)
    location, scale = (part.reshape(_GROUPS_TRIED, -1).mean(axis=0) for part in located[:2])
    even = np.zeros(len(rows), np.int64), 1, np.full(len(rows), 1 / len(rows)), location
    common, strata = Mix.of(*even, scale), strata_of(*even)
    gaps = abs(location - common.locations[0, :, None]) + 1e9 * (
        strata != np.arange(STRATA)[:, None]
    )
    nearest = gaps.argmin(axis=1)
    common = replace(
        common,
        locations=common.locations - location[nearest],
        scales=common.scales / scale[nearest],
    )
    return Population(x[sample_of(counts, SAMPLE, rng)], rows[nearest], common, overall)
