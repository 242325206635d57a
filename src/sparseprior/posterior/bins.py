"""A group's values in a few bins, so that any number of its future rows is one multinomial draw."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sparseprior.core.compiled import kernel
from sparseprior.core.types import Array
from sparseprior.distributions.assorted import for_all
from sparseprior.distributions.batch import Batch

_MOST_DEALT_SINGLY = 60  # rows; so few are quicker than a binomial draw for each bin


class Bins(NamedTuple):
    cuts: Array  # (bins - 1, groups): the largest value in each but the last
    levels: Array  # (bins + 1, groups): the estimate's cdf, from 0 to 1
    chances: Array  # (groups, draws, bins), under each draw of the true law

    @classmethod
    def of(cls, estimate: Batch, draws: Batch, levels: Array) -> Bins:
        """Cut at these quantiles of the estimate. Ties leave some bins empty."""
        cuts, size = estimate.icdf(for_all(estimate, levels)), len(draws) // len(estimate)
        below = np.pad(estimate.cdf(cuts), [(1, 1), (0, 0)], constant_values=[(0, 1), (0, 0)])
        drawn = np.diff(draws.cdf(cuts.repeat(size, axis=1)).T, prepend=0, append=1)
        return cls(cuts, below, drawn.reshape(len(estimate), size, -1))


def dealt(chances: Array, rows: Array | int, repeats: int, rng: np.random.Generator) -> Array:
    """(groups, bins, repeats * draws) counts of each group's `rows`."""
    shares = chances.clip(min=0).astype(float, copy=False)
    shares /= shares.sum(axis=2, keepdims=True) * (1 + 1e-14)
    groups, draws, bins = shares.shape
    sizes = np.broadcast_to(rows, groups).astype(np.int64)
    counts, many = np.empty((groups, bins, repeats, draws)), sizes > _MOST_DEALT_SINGLY
    at_once = rng.multinomial(
        sizes[many, None, None], shares[many, None], (many.sum(), repeats, draws)
    )
    counts[many] = np.moveaxis(at_once, -1, 1)
    levels = rng.random((sizes[~many].sum(), repeats, draws), np.float32)
    _deal_singly(
        shares, sizes, np.flatnonzero(~many), levels, np.empty((3, draws), np.float32), counts
    )
    return counts.reshape(groups, bins, -1)


@kernel
def _deal_singly(
    shares: Array, sizes: Array, groups: Array, levels: Array, room: Array, counts: Array
) -> None:
    """Counts the `levels` below each edge. The draws are innermost, so it runs in vectors."""
    cdf, below, before, used = room[0], room[1], room[2], 0
    for group in groups:
        for repeat in range(counts.shape[2]):
            for draw in range(len(cdf)):
                cdf[draw] = before[draw] = 0
            for cell in range(shares.shape[2]):
                is_last = cell + 1 == shares.shape[2]
                for draw in range(len(cdf)):
                    cdf[draw], below[draw] = cdf[draw] + shares[group, draw, cell] + is_last, 0
                for row in range(used, used + sizes[group]):
                    own = levels[row, repeat]
                    for draw in range(len(cdf)):
                        below[draw] += np.float32(own[draw] < cdf[draw])
                out = counts[group, cell, repeat]
                for draw in range(len(cdf)):
                    out[draw], before[draw] = below[draw] - before[draw], below[draw]
        used += sizes[group]
