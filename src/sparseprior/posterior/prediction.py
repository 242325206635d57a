"""A distribution for each row of a new table."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from sparseprior.core.errors import InputError
from sparseprior.core.threads import blocks
from sparseprior.core.types import Array
from sparseprior.data import features, labels
from sparseprior.data.features import Feature
from sparseprior.data.gathering import exposures_of, group_labels
from sparseprior.data.rows import Rows
from sparseprior.data.tally import Tally
from sparseprior.distributions.batch import Batch
from sparseprior.distributions.distribution import Distribution
from sparseprior.models.model import Model, RowModel

_ROWS_AT_ONCE = 2_048
_MOST_KEPT = 20_000  # groups, whose estimates are made once for all blocks


def predict(
    model: Model, known: tuple[Feature, ...], counted: Rows, table: Any, groups: Any, exposure: Any
) -> Distribution:
    """`groups` are the labels, or the names of their columns if those are not the usual ones."""
    x = features.read(table, known)[1] if known else None
    if counted.groups is None:
        positions = np.zeros(_length(table), np.int64)
    else:
        distinct, codes = group_labels(groups, table, counted.group_names)
        positions = np.append(labels.Lookup(counted.groups).many(distinct), -1)[codes]
    x = np.zeros((len(positions), 0)) if x is None else x
    exposures = np.ones(()) if exposure is None else exposures_of(exposure, table)
    if len(x) != len(positions) or exposures.shape not in ((), positions.shape):
        raise InputError("The labels, the features and the exposures must have one entry per row.")
    if not len(positions):
        raise InputError("The table has no rows to predict.")
    used, members = np.unique(positions, return_inverse=True)
    tally = counted.tally.take(used[used >= 0])
    if used[0] < 0:  # new groups are all one, which has no rows
        offsets, depth = np.append(0, tally.offsets), np.append(Tally.empty().depth, tally.depth)
        tally = replace(tally, offsets=offsets, depth=depth)
    return Distribution(
        _Rows(model, tally, members, x, exposures), blocks(len(members), _ROWS_AT_ONCE)
    )


def _length(table: Any) -> int:
    return max(map(len, table.values()), default=0) if isinstance(table, dict) else len(table)


@dataclass(frozen=True, eq=False)
class _Rows:
    model: Model
    tally: Tally
    members: Array
    x: Array
    exposures: Array

    def __call__(self, block: slice) -> Batch:
        if isinstance(self.model, RowModel):
            return self._predictor(block)
        if len(self.tally) <= _MOST_KEPT:
            return self._estimates.take(self.members[block])
        used, members = np.unique(self.members[block], return_inverse=True)
        return self.model.mean(self.tally.take(used)).take(members)

    @cached_property
    def _predictor(self) -> Callable[[slice], Batch]:
        assert isinstance(self.model, RowModel)
        return self.model.predictor(self.tally, self.members, self.x, self.exposures)

    @cached_property
    def _estimates(self) -> Batch:
        return self.model.mean(self.tally)
