"""Which groups a backtest holds out, and how many rows they show and hide."""

import numpy as np

from sparseprior.core.errors import InputError
from sparseprior.core.types import Array

MOST_IN_A_FOLD, MOST_HIDDEN = 600, 40

_FOLDS, _ENOUGH_GROUPS, _MOST_ALONE = 4, 200, 640


def affordable(sizes: Array, rows: int) -> int:
    """`rows` if enough groups have more; or else half of what they have."""
    several = np.sort(sizes[sizes > 1])
    if len(sizes) < 3 or len(several) < 2:
        raise InputError(
            "A backtest needs three groups, two of them with several rows; "
            f"there are {len(sizes):,}, and {len(several):,} with several."
        )
    size = int(several[-np.clip(len(several) // 4, 2, 50)])
    return rows if size > rows else size // 2


def folds(groups: Array, rng: np.random.Generator) -> list[Array]:
    """Each fold costs a new prior, so there are only as many as give enough groups."""
    parts = np.array_split(rng.permutation(groups), min(_FOLDS, len(groups)))
    return [fold[:MOST_IN_A_FOLD] for fold in parts[: -(-_ENOUGH_GROUPS // len(parts[0]))]]


def sizes_alone(available: Array, rows: int) -> list[int]:
    """Halvings and doublings of `rows`, up to the most that enough groups can give."""
    most = np.sort(available)[-np.clip(len(available) // 2, 2, 30)]
    sizes = (rows * 2.0 ** np.arange(-2, 11)).clip(1, min(most, max(_MOST_ALONE, 2 * rows)))
    return sorted({int(size) for size in sizes})


def to_hide(sizes: Array, rows: int) -> Array:
    return np.asarray(np.minimum(sizes // 4, sizes - rows).clip(1, MOST_HIDDEN), np.int64)
