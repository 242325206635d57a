"""Features that give the value away. A prior that used one would be sure, and of no use."""

from collections.abc import Sequence

import numpy as np

from sparseprior.core.errors import InputError
from sparseprior.core.types import Array
from sparseprior.data.features import MISSING, Feature, hashes
from sparseprior.data.matrix import Records
from sparseprior.data.tally import Tally

_LUCKY_ROWS = 40  # so few may match by chance


def refuse_copies(tally: Tally, features: Sequence[Feature]) -> None:
    rows = Records.of(tally)
    values = (
        rows.value if tally.levels is None else hashes(tally.levels)[rows.value.astype(np.int64)]
    )
    if tally.counts.sum() <= _LUCKY_ROWS or not np.ptp(values):
        return
    order = values.argsort()
    for feature, column in zip(features, rows.features.T, strict=True):
        if np.array_equal(column, values):
            raise InputError(f"The feature {feature.name!r} is a copy of the value itself.")
        are_numbers = feature.kind == "numbers" and tally.levels is None
        if are_numbers and _follows(values[order], column[order]):
            raise InputError(
                f"The feature {feature.name!r} is the value itself in other units: the two always "
                "rise or fall together. Leave it out."
            )


def _follows(ascending: Array, column: Array) -> bool:
    """Whether the column is a monotone function of these values, and keeps many of them apart."""
    present = column != MISSING
    rises, steps = np.diff(ascending[present]) > 0, np.diff(column[present])
    is_monotone = not steps[~rises].any() and ((steps >= 0).all() or (steps <= 0).all())
    is_fine = np.count_nonzero(steps) >= min(max(rises.sum(), 1), _LUCKY_ROWS / 2)
    return bool(is_monotone and is_fine and present.sum() > max(_LUCKY_ROWS, len(column) / 2))
