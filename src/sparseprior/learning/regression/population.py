"""What a prior keeps of its table's features."""

from dataclasses import replace

import numpy as np

from sparseprior.core.types import Array
from sparseprior.data.matrix import Records
from sparseprior.data.tally import Tally
from sparseprior.models.regression.groups import LocatedGroups
from sparseprior.models.regression.mixes import STRATA, Mix, strata_of
from sparseprior.models.regression.population import Population, sorting_key
from sparseprior.models.regression.regression import Regression
from sparseprior.models.regression.trees import EVERY_FOLD

_SAMPLE = 256  # rows, over which effects are averaged
_ROWS_OF_THE_MIX, _GROUPS_TRIED = 1_500, 2  # ten rows for the rarest stratum


def population_of(
    tally: Tally, located: list[LocatedGroups], rng: np.random.Generator
) -> Population:
    rows, regressions = Records.of(tally), [one.regression for one in located]
    x, counts = rows.features, tally.counts * rows.exposure
    shares = counts / counts.sum()
    overall, _ = _mixes(shares, [one.own[:2] for one in located])
    # Rows at even ranks of their effects stand for all, each tried in a few groups.
    effects = [one.encoder.effects(x) @ ~one.encoder.of_group for one in regressions]
    order = np.argsort(sorting_key(effects), kind="stable")
    levels = (np.arange(_ROWS_OF_THE_MIX) + 0.5) / _ROWS_OF_THE_MIX
    chosen = x[order[shares[order].cumsum().searchsorted(levels)]]
    hosts = x[_sample(counts, _GROUPS_TRIED, rng)]
    tried = [_in_groups(one, chosen, hosts) for one in regressions]
    common, strata = _mixes(np.full(len(chosen), 1 / len(chosen)), tried)
    gaps = abs(tried[-1][0] - common[-1].locations[0, :, None])
    nearest = np.where(strata == np.arange(STRATA)[:, None], gaps, np.inf).argmin(axis=1)
    common = tuple(
        replace(
            mix, locations=mix.locations - location[nearest], scales=mix.scales / scale[nearest]
        )
        for mix, (location, scale) in zip(common, tried, strict=True)
    )
    return Population(x[_sample(counts, _SAMPLE, rng)], chosen[nearest], common, overall)


def _mixes(shares: Array, located: list[tuple[Array, Array]]) -> tuple[tuple[Mix, ...], Array]:
    """Of rows with these locations and scales in each regression; and each row's stratum."""
    one_group = Tally.of_one_group(shares, shares)
    strata = strata_of(one_group, sorting_key([location for location, _ in located]))
    return tuple(Mix.of(one_group, strata, *one) for one in located), strata


def _in_groups(regression: Regression, rows: Array, hosts: Array) -> tuple[Array, Array]:
    """Each row's mean location and scale, when it takes the group features of each host."""
    encoder, count = regression.encoder, len(hosts) * len(rows)
    x = np.where(encoder.of_group, hosts[:, None], rows).reshape(count, rows.shape[1])
    folds, contexts = np.full(count, EVERY_FOLD), np.zeros((count, (~encoder.of_group).sum()))
    located = regression.locate(x, encoder.effects(x), contexts, folds, folds)
    location, scale = (part.reshape(len(hosts), -1).mean(axis=0) for part in located[:2])
    return location, scale


def _sample(counts: Array, size: int, rng: np.random.Generator) -> Array:
    """Positions of entries, by systematic sampling of the rows."""
    places = (np.arange(size) + rng.random(size)) * (counts.sum() / size)
    return np.asarray(counts.cumsum().searchsorted(places))
