"""The learned prior of a column of categories: the numeric engine, run on their ranks."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from sparseprior.core import limits
from sparseprior.core.errors import InputError
from sparseprior.core.types import Array, Kind
from sparseprior.data.labels import plain
from sparseprior.data.matrix import recounted
from sparseprior.data.tally import Tally
from sparseprior.distributions.ranked import Ranked, Ranking
from sparseprior.models.column.numeric import NumericModel
from sparseprior.models.model import Model


@dataclass(frozen=True, eq=False)
class CategoricalModel(Model):
    ranking: Ranking
    on_ranks: NumericModel

    @property
    def kind(self) -> Kind:
        return "categorical"

    @property
    def block_size(self) -> int:
        return self.on_ranks.block_size

    @property
    def known_dimension(self) -> float | None:
        return self.on_ranks.known_dimension

    @property
    def checked_rows(self) -> float:
        return self.on_ranks.checked_rows

    def describe(self) -> str:
        return f"{len(self.ranking.known):,} categories"

    def admit(self, tally: Tally) -> Tally:
        if tally.levels is not None and len(tally.levels):
            limits.refuse_past(limits.CATEGORIES, len(tally.levels), "categories")
            given, known = plain(tally.levels[:1])[0], plain(self.ranking.known[:1])[0]
            if not self._knows(tally.levels) and isinstance(given, str) != isinstance(known, str):
                raise InputError(
                    f"This prior's categories are like {known!r}, but these are like {given!r}. "
                    "Convert them to the same type."
                )
        return tally

    def mean(self, tally: Tally) -> Ranked:
        ranks, new = ranked(tally, self.ranking)
        return Ranked(self.on_ranks.mean(ranks), self.ranking, new)

    def draw(self, tally: Tally, size: int, rng: np.random.Generator) -> Ranked:
        ranks, new = ranked(tally, self.ranking)
        return Ranked(self.on_ranks.draw(ranks, size, rng), self.ranking, new)

    def candidates(self, tally: Tally, size: int, rng: np.random.Generator) -> tuple[Ranked, Array]:
        ranks, new = ranked(tally, self.ranking)
        histogram, weights = self.on_ranks.candidates(ranks, size, rng)
        return Ranked(histogram, self.ranking, new), weights

    def centres(self, size: int, rng: np.random.Generator) -> tuple[Ranked, Array]:
        histogram, weights = self.on_ranks.centres(size, rng)
        return Ranked(histogram, self.ranking, self.ranking.known[:0]), weights

    def log_likelihoods(self, tally: Tally) -> Array:
        return self.on_ranks.log_likelihoods(ranked(tally, self.ranking)[0])

    def with_weights(self, weights: Array) -> CategoricalModel:
        return replace(self, on_ranks=self.on_ranks.with_weights(weights))

    def _knows(self, levels: Array) -> bool:
        return bool((self.ranking.lookup.many(levels) >= 0).any())


def ranked(tally: Tally, ranking: Ranking) -> tuple[Tally, Array]:
    """The tally with ranks for values, and the labels in it that the ranking does not know."""
    if tally.levels is None:
        return tally, ranking.known[:0]
    used, entry = np.unique(tally.values.astype(np.int64), return_inverse=True)
    rank = ranking.lookup.many(tally.levels[used])
    new = tally.levels[used[rank < 0]]
    rank[rank < 0] = len(ranking.known) + np.arange(len(new))
    return recounted(tally, rank[entry]), new
