"""A distribution for each row of a new table."""

from __future__ import annotations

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
from sparseprior.data.matrix import Records
from sparseprior.data.rows import Rows
from sparseprior.data.tally import Tally
from sparseprior.distributions.batch import Batch
from sparseprior.distributions.distribution import Distribution
from sparseprior.models.model import Model, Predictor

_ROWS_AT_ONCE = 2_048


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
    x = np.zeros((len(positions), 0)) if x is None else x[:, : model.sample.shape[1]]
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
    rows = Records.new(np.zeros(len(x)), x)._replace(exposure=exposures + np.zeros(len(x)))
    return Distribution(_Lazy(model, tally, members, rows), blocks(len(members), _ROWS_AT_ONCE))


def _length(table: Any) -> int:
    return max(map(len, table.values()), default=0) if isinstance(table, dict) else len(table)


@dataclass(frozen=True, eq=False)
class _Lazy:
    """The groups are conditioned when the first block is asked for."""

    model: Model
    tally: Tally
    members: Array
    rows: Records

    def __call__(self, block: slice) -> Batch:
        return self._predictor(block)

    @cached_property
    def _predictor(self) -> Predictor:
        return self.model.predictor(self.tally, self.members, self.rows)
