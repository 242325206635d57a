"""What is kept of a table to learn from: all of it if it is small, or else a bounded sample."""

from __future__ import annotations

from dataclasses import dataclass, replace
from hashlib import blake2b

import numpy as np

from sparseprior.core.types import Array
from sparseprior.data import labels
from sparseprior.data.pooling import groups_of, pooled
from sparseprior.data.rows import Rows

MOST_HELD = 5_000_000  # distinct pairs of group and value
SAMPLED_GROUPS = 8_000
SAMPLED_ROWS = 500  # of each sampled group, on average


@dataclass(frozen=True, eq=False)
class Excerpt:
    """Each row of group g had the chance shares[g] of being kept. Excerpts of parts combine."""

    rows: Rows
    sizes: Array  # (groups,) rows in the table
    shares: Array  # (groups,)

    @classmethod
    def of(cls, rows: Rows) -> Excerpt:
        return cls(rows, rows.tally.rows, np.ones(len(rows.tally)))

    @property
    def whole(self) -> bool:
        return bool((self.shares == 1).all())


def combined(parts: list[Excerpt], seed: int) -> Excerpt:
    if all(part.whole for part in parts):
        parts = [Excerpt.of(pooled([part.rows for part in parts]))]
        values = parts[0].rows.tally.values
        if len(values) <= MOST_HELD or values.ndim > 1:  # a posterior keeps all vectors anyway
            return parts[0]
    groups, positions = groups_of([part.rows for part in parts])
    sizes = np.bincount(np.concatenate(positions), np.concatenate([p.sizes for p in parts]))
    shares = _chosen(groups, seed) * SAMPLED_ROWS / np.maximum(sizes, SAMPLED_ROWS)
    rng = np.random.default_rng([seed, _hash(sizes.tobytes())])
    thinned = [_thinned(part, shares[at], rng) for part, at in zip(parts, positions, strict=True)]
    return Excerpt(pooled(thinned), sizes, shares)


def _chosen(groups: Array | None, seed: int) -> Array:
    """The groups whose labels hash lowest. More groups can only push one out, never back in."""
    if groups is None or len(groups) <= SAMPLED_GROUPS:
        return np.array(True)
    hashes = np.array([_hash(f"{seed} {label}".encode()) for label in labels.plain(groups)])
    chosen: Array = hashes < np.partition(hashes, SAMPLED_GROUPS)[SAMPLED_GROUPS]
    return chosen


def _hash(content: bytes) -> int:
    return int.from_bytes(blake2b(content, digest_size=7).digest())


def _thinned(part: Excerpt, shares: Array, rng: np.random.Generator) -> Rows:
    tally, group = part.rows.tally, part.rows.tally.group
    kept = rng.binomial(tally.counts.astype(np.int64), shares[group] / part.shares[group])
    return replace(part.rows, tally=tally.with_counts(kept))
