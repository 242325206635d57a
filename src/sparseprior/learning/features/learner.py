"""Learning the prior of numbers that have features."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sparseprior.core.arguments import as_integer
from sparseprior.core.progress import ticker
from sparseprior.core.types import Array, Kind
from sparseprior.data.features import FIRST, VALUE, Feature
from sparseprior.data.tally import Tally
from sparseprior.learning.features.axis import with_ceiling
from sparseprior.learning.features.regression import first_fit, fit_regression
from sparseprior.learning.features.residuals import learn_residuals
from sparseprior.learning.scale import with_inferred
from sparseprior.models.features.mixes import STRATA, Mix, strata_of
from sparseprior.models.features.model import LatentModel, Population
from sparseprior.models.features.regression import Regression
from sparseprior.models.features.trees import EVERY_FOLD
from sparseprior.models.scale import Scale

SAMPLE = 256  # rows of features that a prior keeps

_LEAST_GAIN = 0.005  # nats a row
_ROWS_OF_THE_MIX, _GROUPS_TRIED = 1_500, 2


def learn_latent(
    tally: Tally,
    features: Sequence[Feature],
    stated: Scale,
    kind: Kind | None,
    rng: np.random.Generator,
) -> LatentModel | None:
    """None if the features tell nothing."""
    distinct, where = np.unique(tally.values[:, VALUE], return_inverse=True)
    if len(distinct) < 2:
        return None
    tick = ticker("Learning", 3)
    scale = with_ceiling(
        with_inferred(stated, distinct), distinct, np.bincount(where, tally.counts)
    )
    axis, fit = first_fit(tally, features, scale.recording[0])
    tick()
    regression = fit_regression(tally, features, fit, as_integer(rng))
    tick()
    if fit.gain() < _LEAST_GAIN:
        tick()
        return None
    residuals = learn_residuals(tally, fit, rng)
    population = _population(tally, regression, fit.locations, fit.row_scales, rng)
    tick()
    return LatentModel(
        scale, axis, regression, residuals, population, scale.counts(kind), float(tally.rows.max())
    )


def sample_of(tally: Tally, size: int, rng: np.random.Generator) -> Array:
    """Positions of entries, by systematic sampling of the rows."""
    places = (np.arange(size) + rng.random(size)) * (tally.counts.sum() / size)
    return np.asarray(tally.counts.cumsum().searchsorted(places))


def _population(
    tally: Tally, regression: Regression, locations: Array, scales: Array, rng: np.random.Generator
) -> Population:
    x, encoder = tally.values[:, FIRST:], regression.encoder
    shares, nobody = tally.counts / tally.counts.sum(), np.zeros(len(x), np.int64)
    overall = Mix.of(nobody, 1, shares, locations, scales)
    # Rows at even ranks of their effects stand for all, each tried in a few groups.
    order = np.argsort(encoder.effects(x) @ ~encoder.of_group, kind="stable")
    levels = (np.arange(_ROWS_OF_THE_MIX) + 0.5) / _ROWS_OF_THE_MIX
    rows = x[order[shares[order].cumsum().searchsorted(levels)]]
    hosts = x[sample_of(tally, _GROUPS_TRIED, rng)]
    tried = np.where(encoder.of_group, hosts[:, None], rows).reshape(-1, x.shape[1])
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
    return Population(x[sample_of(tally, SAMPLE, rng)], rows[nearest], common, overall)
