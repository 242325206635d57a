"""The families of each fold, and how the folds are pooled into one prior."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sparseprior.core.threads import in_parallel
from sparseprior.core.types import Array
from sparseprior.data.tally import Tally
from sparseprior.learning import stacking
from sparseprior.learning.column import families
from sparseprior.learning.column.curved import choose_surface, fit_surface
from sparseprior.learning.tilts import TiltFit
from sparseprior.models.atoms import Atoms
from sparseprior.models.column.cells import Cells
from sparseprior.models.column.families import Families
from sparseprior.models.column.location_scale import LocationScale
from sparseprior.models.surface import Surface

_MOST_FITTED = 1_000  # groups, for the plain tilts of a fold
_FEW_ROWS = 50  # of a group, for surfaces and clusters
_CLUSTERINGS = (2, 6, 16, 48)
_ALL_ATOMS = 2_048
_LEAST_ATOMS = 16  # of a family, in a fold


@dataclass(frozen=True)
class Column:
    """What the learner must be told of a kind of column."""

    cells: Cells
    pool: Callable[[Array], Array]  # masses, from (groups, cells) counts
    fit_plain: Callable[[Array, Array], TiltFit]  # from those masses and counts
    travelling: LocationScale | None
    detail: float  # the part of the score that goes to single values


class Fold(NamedTuple):
    held_out: Tally
    atoms: dict[str, Atoms]  # of each shared family
    to_whole: Array  # (cells,): the pool of all groups over that of this fold


class Folds(NamedTuple):
    column: Column
    folds: list[Fold]
    names: list[str]  # of the shared families that every fold has
    surface: Surface  # the one that reveals the prior's dimension

    @classmethod
    def fit(cls, tally: Tally, column: Column, rng: np.random.Generator) -> Folds:
        cells, splits = column.cells, stacking.folds(tally, rng)
        counts = cells.counts(tally).dense(len(cells))
        few = cells.counts(tally.split(_FEW_ROWS, rng)[0]).dense(len(cells))
        preference = np.minimum(tally.rows, 30) + 30 * rng.random(len(tally))
        training = [kept[np.argsort(-preference[kept])] for kept, _ in splits]

        def fit_plain(kept: Array) -> TiltFit:
            return column.fit_plain(column.pool(counts[kept]), counts[kept[:_MOST_FITTED]])

        plain, whole = in_parallel(fit_plain, training), column.pool(counts)
        surface = choose_surface(plain[0], few[training[0]], few[splits[0][1]], rng)
        streams = rng.spawn(len(splits))

        def fit_fold(fold: int) -> Fold:
            fit, kept, own = plain[fold], training[fold], streams[fold]
            atoms = {"near": families.near_groups(fit, counts[kept], own)}
            if exemplars := families.exemplars(
                fit, counts[kept[:_MOST_FITTED]], cells.scale.nominal
            ):
                atoms["exemplars"] = exemplars
            if surface.is_curved:
                curved = fit_surface(fit, few[kept], surface.hidden, own) if fold else surface
                atoms["curved"] = families.curved(curved, own)
            for size in _CLUSTERINGS if cells.scale.nominal else ():
                atoms[f"{size} clusters"] = families.of_clusters(few[kept], fit.base, size, own)
            return Fold(tally.take(splits[fold][1]), atoms, whole / fit.base)

        folds = in_parallel(fit_fold, range(len(splits)))
        names = [name for name in folds[0].atoms if all(name in fold.atoms for fold in folds)]
        return cls(column, folds, names, surface)

    def families_of(self, fold: Fold) -> Families:
        shared = tuple(fold.atoms[name] for name in self.names)
        return Families(self.column.cells, shared, self.column.travelling)

    def pooled(self, shares: Array) -> Families:
        """The folds' atoms together, so that the prior holds their disagreement too.

        Families get atoms by their shares, and those with a share of 0 go.
        """
        budgets = _ALL_ATOMS * np.sqrt(shares) / np.sqrt(shares).sum() / len(self.folds)
        shared = tuple(
            self._joined(name, max(int(budget), _LEAST_ATOMS))
            for name, budget in zip(self.names, budgets, strict=False)
            if budget
        )
        return Families(self.column.cells, shared, self.column.travelling)

    def _joined(self, name: str, each: int) -> Atoms:
        masses = np.vstack([fold.atoms[name].masses[:each] * fold.to_whole for fold in self.folds])
        weights = np.concatenate([fold.atoms[name].weights[:each] for fold in self.folds])
        masses /= masses.sum(axis=1, keepdims=True)
        return Atoms(masses.astype(np.float32), weights / weights.sum())
