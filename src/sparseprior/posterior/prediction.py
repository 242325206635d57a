"""A distribution for each row of a new table."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sparseprior.core.errors import InputError
from sparseprior.core.threads import blocks
from sparseprior.core.types import Array
from sparseprior.data import features, labels
from sparseprior.data.features import Feature
from sparseprior.data.rows import Rows, group_labels
from sparseprior.data.tally import Tally
from sparseprior.distributions.batch import Batch
from sparseprior.distributions.distribution import Distribution
from sparseprior.models.model import FeatureModel, Model

_ROWS_AT_ONCE = 2_048
_MOST_KEPT = 20_000  # groups, whose estimates are made once for all blocks


def predict(
    model: Model, known: tuple[Feature, ...], counted: Rows, table: Any, groups: Any
) -> Distribution:
    """`groups` are the labels, or the names of their columns if those are not the usual ones."""
    x = features.read(table, known)[1] if known else None
    if counted.groups is None:
        positions = np.zeros(len(table) if x is None else len(x), np.int64)
    else:
        distinct, codes = group_labels(groups, table, counted.group_names)
        positions = np.append(labels.Lookup(counted.groups).many(distinct), -1)[codes]
    if x is not None and len(x) != len(positions):
        raise InputError(f"There are {len(positions):,} group labels for {len(x):,} rows.")
    if not len(positions):
        raise InputError("The table has no rows to predict.")
    used, members = np.unique(positions, return_inverse=True)
    tally = counted.tally.take(used[used >= 0])
    if used[0] < 0:  # new groups are all one, which has no rows
        offsets, depth = np.append(0, tally.offsets), np.append(Tally.empty().depth, tally.depth)
        tally = Tally(offsets, tally.values, tally.counts, depth, tally.levels)
    return Distribution(_Rows(model, tally, members, x), blocks(len(members), _ROWS_AT_ONCE))


@dataclass(frozen=True, eq=False)
class _Rows:
    model: Model
    tally: Tally
    members: Array
    x: Array | None

    def __call__(self, block: slice) -> Batch:
        if isinstance(self.model, FeatureModel):
            return self._predictor(block)
        if len(self.tally) <= _MOST_KEPT:
            return self._estimates.take(self.members[block])
        used, members = np.unique(self.members[block], return_inverse=True)
        return self.model.mean(self.tally.take(used)).take(members)

    @cached_property
    def _predictor(self) -> Callable[[slice], Batch]:
        assert isinstance(self.model, FeatureModel) and self.x is not None
        return self.model.predictor(self.tally, self.members, self.x)

    @cached_property
    def _estimates(self) -> Batch:
        return self.model.mean(self.tally)
