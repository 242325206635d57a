"""The table's mix of rows, and each group's own mix as a departure from it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from sparseprior.core.types import Array
from sparseprior.data.matrix import Records
from sparseprior.data.tally import Tally
from sparseprior.models.atoms import pick
from sparseprior.models.regression.groups import LocatedGroups
from sparseprior.models.regression.link import Effects
from sparseprior.models.regression.mixes import STRATA, Mix, strata_of

# A group's mix is a Dirichlet process around the common one. Most groups have the table's
# concentration; a few are looser by these powers of it, down to a mix that is all their own.
_POWERS, _BELIEFS, _LOOSEST = np.array([1, 0.5, 0]), np.array([0.96, 0.02, 0.02]), 0.5
_FIRMEST = 1e4  # rows; where no feature of a row has an effect


class Strata(NamedTuple):
    """Of a block of groups: those of the common mix, and then any of their own rows."""

    common: Array  # (groups, strata): their shares in the common mix
    own: Array  # and the group's rows in each
    concentrations: Array  # (groups, levels), in rows
    chances: Array  # of each level
    effects: list[Effects]  # (groups, strata); the variance is that among a stratum's rows

    @property
    def own_share(self) -> Array:
        """(groups,): the expected share of a group's own rows in its mix."""
        rows = self.own.sum(axis=1, keepdims=True)
        return np.asarray(np.vecdot(self.chances, rows / (rows + self.concentrations)))

    def mean_shares(self) -> Array:
        """(groups, strata, 1)"""
        share, rows = self.own_share[:, None], self.own.sum(axis=1, keepdims=True)
        return np.asarray((1 - share) * self.common + share * self.own / rows.clip(min=1e-300))[
            ..., None
        ]

    def drawn_shares(self, size: int, rng: np.random.Generator) -> Array:
        """(groups, strata, size). The common mix alone is set, and is not drawn."""
        if not self.own.any():
            return self.mean_shares().repeat(size, axis=2)
        levels = rng.permuted(pick(self.chances, size, rng), axis=1)
        concentrations = np.take_along_axis(self.concentrations, levels, axis=1)[:, None]
        drawn = rng.gamma(self.common[..., None] * concentrations + self.own[..., None])
        drawn += 1e-12 * self.mean_shares()
        return np.asarray(drawn / drawn.sum(axis=1, keepdims=True))


@dataclass(frozen=True, eq=False)
class Population:
    """What the prior keeps of the table's features. There is a mix for each regression."""

    sample: Array  # (rows, features), at random
    typical: Array  # (STRATA, features): a row for each stratum of the common mix of row features
    common: tuple[Mix, ...]  # as offsets from those rows' locations, and factors of their scales
    overall: tuple[Mix, ...]  # of all rows, for a group of which nothing is known

    def __post_init__(self) -> None:
        shapes = {mix.rows.shape for mix in self.common + self.overall} | {(1, len(self.typical))}
        if shapes != {(1, STRATA)} or not len(self.sample) or len(self.common) != len(self.overall):
            raise ValueError("The parts of a population do not fit together.")

    def strata(
        self, tally: Tally, located: list[LocatedGroups], shrinkages: list[Array], *, own: bool
    ) -> tuple[Strata, Array]:
        """With or without each group's `own` rows; and the variances of its mean locations."""
        common, mean_rows = zip(
            *(self._common(tally, one, at) for at, one in enumerate(located)), strict=True
        )
        counted = tally.counts * (own and self.sample.size > 0)
        strata = strata_of(tally, sorting_key([one.own.location for one in located]))
        mine = [Mix.of(replace(tally, counts=counted), strata, *one.own[:2]) for one in located]
        both = [np.dstack([a.parts, b.parts]) for a, b in zip(common, mine, strict=True)]
        used, is_own = both[0][0].any(axis=0), np.arange(2 * STRATA) >= STRATA
        strengths = [one.regression.encoder.mix_strength for one in located]
        found = Strata(
            (both[0][0] * ~is_own)[:, used],
            (both[0][0] * is_own)[:, used],
            *_concentrations(mine, common, strengths),
            [
                Effects(locations, scales, blurs)
                for _, locations, blurs, scales in np.array(both)[..., used]
            ],
        )
        variances = [
            one.variance_of(row + (one.mean_row - row) * found.own_share[:, None], shrinkage)
            for one, row, shrinkage in zip(located, mean_rows, shrinkages, strict=True)
        ]
        return found, np.array(variances)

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
    """By which rows fall into strata: the last regression's location, and then the others'."""
    return np.asarray(locations[-1] + 1e-6 * sum(locations[:-1]))


def _concentrations(
    own: list[Mix], common: tuple[Mix, ...], strengths: list[float]
) -> tuple[Array, Array]:
    """(groups, levels), and their chances by the gap between own and common mean locations.

    At concentration c, the mean of n rows has the variance of one row times (1 + c / n) / (1 + c).
    """
    rows = own[0].rows.sum(axis=1, keepdims=True).clip(min=1e-9)
    squares, usual = np.zeros(len(rows)), np.full(len(rows), _FIRMEST)
    for mine, mix, strength in zip(own, common, strengths, strict=True):
        centre = np.vecdot(mix.rows, mix.locations)[:, None]
        variance = np.vecdot(mix.rows, (mix.locations - centre) ** 2 + mix.blurs)
        gap, varies = np.vecdot(mine.rows / rows, mine.locations - centre), variance > 1e-20
        squares = np.maximum(squares, varies * gap**2 / variance.clip(min=1e-20))
        usual = np.where(varies, np.minimum(usual, strength), usual)
    levels = np.minimum(usual[:, None] ** _POWERS * _LOOSEST ** (1 - _POWERS), usual[:, None])
    factors = (1 + levels / rows) / (1 + levels)
    return levels, softmax(
        np.log(_BELIEFS) - (squares[:, None] / factors + np.log(factors)) / 2, axis=1
    )
