"""The prior of amounts over an exposure: that of the amount per unit.

A short exposure gives more zeros and more spread, so its log is one more feature.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sparseprior.core import ragged
from sparseprior.core.types import Array, Kind
from sparseprior.data.matrix import Records, as_matrix, without_features
from sparseprior.data.tally import Tally
from sparseprior.distributions.histogram import Histogram
from sparseprior.models.model import GroupMaker, Predictor
from sparseprior.models.recoded import Recoded


@dataclass(frozen=True, eq=False)
class PerExposure(Recoded):
    exposures: Array  # (2,): the table's least and greatest

    def __post_init__(self) -> None:
        if self.exposures.shape != (2,) or not self.exposures.min() > 0:
            raise ValueError("A range of exposures has two positive ends.")

    @property
    def kind(self) -> Kind:
        return "continuous"

    @property
    def sample(self) -> Array:
        return self.inner.sample[:, :-1]

    def describe(self) -> str:
        return "amount over an exposure"

    def recoded(self, tally: Tally) -> Tally:
        if not len(tally.counts):
            return Tally.empty(len(tally))
        rows = replace(tally, values=per_unit(Records.of(as_matrix(tally)), self.exposures).matrix)
        return rows if self.inner.sample.shape[1] else without_features(rows)

    def predictor(self, tally: Tally, members: Array, rows: Records) -> Predictor:
        predict = self.inner.predictor(self.recoded(tally), members, per_unit(rows, self.exposures))
        return partial(_times, predict, rows.exposure)

    def standard_errors(self, features: Array) -> Array:
        unit = np.full((*features.shape[:2], 1), np.log(np.clip(1, *self.exposures)))
        return self.inner.standard_errors(np.concatenate([features, unit], axis=2))

    def group_maker(self, size: int, rng: np.random.Generator) -> GroupMaker:
        return partial(self._amounts, self.inner.group_maker(size, rng))

    def _amounts(self, make: GroupMaker, size: int, rng: np.random.Generator) -> Tally:
        rows = Records.of(tally := make(size, rng))
        exposures = np.exp(rows.features[:, -1]) if rows.features.size else rows.exposure
        made = rows._replace(
            value=rows.value * exposures, exposure=exposures, features=rows.features[:, :-1]
        )
        return replace(tally, values=made.matrix)


def per_unit(rows: Records, known_exposures: Array) -> Records:
    """Past the known exposures, an amount is only scaled."""
    feature = np.log(rows.exposure.clip(*known_exposures))
    value = rows.value / rows.exposure.clip(min=1e-300)
    return rows._replace(value=value, features=np.column_stack([rows.features, feature]))


def _times(predict: Predictor, exposures: Array, block: slice) -> Histogram:
    laws = predict(block)
    assert isinstance(laws, Histogram)
    return replace(laws, knots=laws.knots * exposures[block][ragged.owners(laws.offsets)])
