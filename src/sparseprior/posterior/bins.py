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
    """(groups, draws * repeats, bins) counts of each group's `rows`."""
    shares = chances.clip(min=0).astype(float)
    shares /= shares.sum(axis=2, keepdims=True) * (1 + 1e-14)
    sizes, (groups, draws, bins) = (
        np.broadcast_to(rows, len(chances)).astype(np.int64),
        shares.shape,
    )
    counts, many = np.zeros((groups, draws, repeats, bins)), sizes > _MOST_DEALT_SINGLY
    counts[many] = rng.multinomial(
        sizes[many, None, None], shares[many, :, None], (many.sum(), draws, repeats)
    )
    levels = rng.random(sizes[~many].sum() * draws * repeats, np.float32)
    _deal_singly(shares.cumsum(axis=2).astype(np.float32), sizes * ~many, levels, counts)
    return counts.reshape(groups, -1, bins)


@kernel
def _deal_singly(cdfs: Array, sizes: Array, levels: Array, counts: Array) -> None:
    used = 0
    for group in range(len(cdfs)):
        for draw in range(cdfs.shape[1]):
            cdf = cdfs[group, draw]
            for own in counts[group, draw]:
                for level in levels[used : used + sizes[group]]:
                    passed = 0
                    for edge in range(len(cdf) - 1):
                        passed += cdf[edge] <= level
                    own[passed] += 1
                used += sizes[group]
