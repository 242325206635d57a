"""Cross-fitting, for every kind of column: fit without some groups, then try the fit on them."""

from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from sparseprior.core.threads import in_parallel
from sparseprior.core.types import Array
from sparseprior.data.tally import Tally

Fit = TypeVar("Fit")

FOLDS = 3
_SIZES = np.rint(np.geomspace(1, 3**19, 20) * 0.9).astype(np.int64)
_MOST_REPEATS = 12
_LEAST_GROUPS = 6
_SATURATING_ROWS = 12  # hidden rows share their group's error, so more add little


class Trial(NamedTuple, Generic[Fit]):
    """A fit, and validation splits of groups that it never saw, into shown and hidden rows."""

    fit: Fit
    shown: Tally
    hidden: Tally
    weights: Array  # (splits,): the effective number of each one's hidden rows


def cross_fit(
    tally: Tally,
    fit: Callable[[Array, np.random.Generator], Fit],
    budget: int,
    rng: np.random.Generator,
) -> list[Trial[Fit]]:
    """`fit` takes the positions of its groups. A fold has up to `budget` splits of each size."""
    sizes, parts = _sizes(tally), folds(tally, rng)

    def trial(job: tuple[tuple[Array, Array], np.random.Generator]) -> Trial[Fit]:
        (kept, out), own = job
        able = [own.permutation(out[_can_spare(tally.rows[out], size)]) for size in sizes]
        chosen = [np.tile(groups, _MOST_REPEATS)[:budget] for groups in able]
        lengths = [len(groups) for groups in chosen]
        repeats = np.repeat(np.divide(lengths, [max(len(groups), 1) for groups in able]), lengths)
        shown, hidden = tally.take(np.concatenate(chosen)).split(sizes.repeat(lengths), own)
        effective = 1 / (1 / hidden.rows + 1 / (_SATURATING_ROWS + shown.rows))
        return Trial(fit(kept, own), shown, hidden, effective / np.maximum(repeats, 1))

    # Where nearly every group is a single row, a fold may have nothing to show and to hide.
    parts = [(kept, out) for kept, out in parts if _can_spare(tally.rows[out], 1).any()]
    return in_parallel(trial, list(zip(parts, rng.spawn(len(parts)), strict=True)))


def folds(tally: Tally, rng: np.random.Generator) -> list[tuple[Array, Array]]:
    """(training, held-out) groups. Large groups are dealt evenly, as they carry most."""
    count = min(FOLDS, len(tally))
    fold = np.empty(len(tally), np.int64)
    fold[np.lexsort([rng.random(len(tally)), -tally.rows])] = np.arange(len(tally)) % count
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(count)]


def _sizes(tally: Tally) -> Array:
    """The numbers of rows to show: as many as several groups can spare."""
    rows = np.sort(tally.rows[tally.rows > 1])
    most = int(0.8 * rows[-min(_LEAST_GROUPS, (len(rows) + 1) // 2)])
    return np.append(_SIZES[most > 1.4 * _SIZES], most)


def _can_spare(rows: Array, shown: int) -> Array:
    return rows >= max(1.2 * shown, shown + 1)
