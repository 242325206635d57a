"""The table's mix of rows, and each group's own mix as a departure from it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from sparseprior.core.types import Array
from sparseprior.data.matrix import Records
from sparseprior.data.tally import Tally
from sparseprior.models.regression.groups import LocatedGroups
from sparseprior.models.regression.link import Effects
from sparseprior.models.regression.mixes import STRATA, Mix, strata_of

# A group's mix is a Dirichlet process around the common one. Most groups have the table's
# concentration; a few are looser by these powers of it, down to a mix that is all their own.
_POWERS, _BELIEFS, _LOOSEST = np.array([1, 0.5, 0]), np.array([0.96, 0.02, 0.02]), 0.5
_FIRMEST = 1e4  # rows; where no feature of a row has an effect


class Strata(NamedTuple):
    """Of a block of groups."""

    rows: Array  # (groups, strata): the parameters of the Dirichlet law of their shares
    effects: list[Effects]  # (groups, strata); the variance is that among a stratum's rows
    variances: Array  # (regressions, groups): of a group's mean location


@dataclass(frozen=True, eq=False)
class Population:
    """What the prior keeps of the table's features. There is a mix for each regression."""

    sample: Array  # (rows, features), at random
    typical: Array  # (STRATA, features): a row for each stratum of the common mix of row features
    common: tuple[
        Mix, ...
    ]  # their locations are offsets from those rows', and their scales factors
    overall: tuple[Mix, ...]  # of all rows, for a group of which nothing is known

    def __post_init__(self) -> None:
        shapes = {mix.rows.shape for mix in self.common + self.overall} | {(1, len(self.typical))}
        if shapes != {(1, STRATA)} or not len(self.sample) or len(self.common) != len(self.overall):
            raise ValueError("The parts of a population do not fit together.")

    def strata(
        self, tally: Tally, located: list[LocatedGroups], shrinkages: list[Array], *, own: bool
    ) -> Strata:
        """The common mix, and beside it each group's `own` rows."""
        mixes, mean_rows = zip(
            *(self._common(tally, one, at) for at, one in enumerate(located)), strict=True
        )
        own_share = np.zeros(len(tally))
        if own and self.sample.shape[1]:
            mixes, own_share = _with_own_rows(tally, located, mixes)
        variances = [
            one.variance_of(row + (one.mean_row - row) * own_share[:, None], shrinkage)
            for one, row, shrinkage in zip(located, mean_rows, shrinkages, strict=True)
        ]
        used = mixes[0].rows.any(axis=0)
        effects = [Effects(*mix.parts[[1, 3, 2]][:, :, used]) for mix in mixes]
        return Strata(mixes[0].rows[:, used], effects, np.array(variances))

    def _common(self, tally: Tally, located: LocatedGroups, at: int) -> tuple[Mix, Array]:
        """With each group's own group features; and the mean of its rows of the design matrix."""
        filled, regression = np.flatnonzero(tally.rows), located.regression
        of_groups = np.maximum.reduceat(Records.of(tally).features, tally.offsets[filled])
        group, rows = filled.repeat(STRATA), np.tile(self.typical, (len(filled), 1))
        x = np.where(regression.encoder.of_group, of_groups.repeat(STRATA, axis=0), rows)
        typical = located.locate(group, x)
        parts = self.overall[at].parts.repeat(len(tally), axis=1)
        parts[:, filled] = self.common[at].parts
        parts[1, filled] += typical.location.reshape(-1, STRATA)
        parts[3, filled] *= typical.scale.reshape(-1, STRATA)
        shares, width = parts[0, filled].ravel(), len(regression.covariance)
        return Mix(*parts), typical.matrix.sums(shares, group, len(tally), width)


def sorting_key(locations: list[Array]) -> Array:
    """By which rows fall into strata: the last regression's location, with ties broken by others'."""
    return np.asarray(locations[-1] + 1e-6 * sum(locations[:-1]))


def _with_own_rows(
    tally: Tally, located: list[LocatedGroups], common: tuple[Mix, ...]
) -> tuple[tuple[Mix, ...], Array]:
    """And the share that each group's own rows have in its mix."""
    strata = strata_of(tally, sorting_key([one.own.location for one in located]))
    own = [Mix.of(tally, strata, *one.own[:2]) for one in located]
    concentration = np.min(
        [
            _concentration(mine, usual, one.regression.encoder.mix_strength)
            for mine, usual, one in zip(own, common, located, strict=True)
        ],
        axis=0,
    )
    both = [
        np.concatenate([usual.parts, mine.parts], axis=2)
        for usual, mine in zip(common, own, strict=True)
    ]
    for parts in both:
        parts[0, :, :STRATA] *= concentration[:, None]
    return tuple(Mix(*parts) for parts in both), tally.rows / (tally.rows + concentration)


def _concentration(own: Mix, common: Mix, usual: float) -> Array:
    """Each group's, from how far the mean of its locations is from that of the common mix."""
    rows, centre = own.rows.sum(axis=1).clip(min=1e-9), np.vecdot(common.rows, common.locations)
    total = np.vecdot(common.rows, (common.locations - centre[:, None]) ** 2 + common.blurs)
    levels = np.minimum(usual**_POWERS * _LOOSEST ** (1 - _POWERS), usual)
    variances = (total[:, None] + 1e-300) * (1 + levels / rows[:, None]) / (1 + levels)
    gaps = np.vecdot(own.rows, own.locations - centre[:, None]) / rows
    scores = np.minimum(gaps[:, None] ** 2, 1e6 * variances) / variances + np.log(variances)
    own_share = np.vecdot(
        softmax(np.log(_BELIEFS) - scores / 2, axis=1), 1 / (1 + levels / rows[:, None])
    )
    return np.where(total > 1e-20, rows * (1 / own_share - 1), _FIRMEST)
