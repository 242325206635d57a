"""Cross-fitted stacking: experts earn their shares by predicting groups that they never saw."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sparseprior.core.compiled import kernel
from sparseprior.core.types import Array
from sparseprior.data.tally import Tally
from sparseprior.models.schedule import Gate, Schedule, softmax

FOLDS = 3
_SIZES = (1, 3, 8, 20, 50, 125, 300)
_MOST_REPEATS = 12
_LEAST_GROUPS = 6
_ROUNDS = 40
_NEIGHBOUR_WEIGHT = 0.25


class Episodes(NamedTuple):
    """Trials on held-out groups: each shows some of a group's rows and hides the rest."""

    shown: Tally
    hidden: Tally


class Record(NamedTuple):
    """How each expert did in each episode."""

    sizes: Array  # (episodes,) rows shown
    log_evidence: Array  # (episodes, experts), of the shown rows
    chances: Array  # (episodes, outcomes, experts); any scale that the experts share
    weights: Array  # (episodes, outcomes): how often each outcome occurred among the hidden rows

    @classmethod
    def joined(cls, records: Sequence["Record"]) -> "Record":
        outcomes = max(record.weights.shape[1] for record in records)
        padded = (record.with_outcomes(outcomes) for record in records)
        return cls(*map(np.concatenate, zip(*padded, strict=True)))

    def with_outcomes(self, outcomes: int) -> "Record":
        """Padded with outcomes that never occurred."""
        extra = [(0, 0), (0, outcomes - self.weights.shape[1])]
        chances = np.pad(self.chances, [*extra, (0, 0)])
        return self._replace(chances=chances, weights=np.pad(self.weights, extra))


def folds(tally: Tally, rng: np.random.Generator) -> list[tuple[Array, Array]]:
    """(training, held-out) groups. Large groups are dealt evenly, as they carry most."""
    count = min(FOLDS, len(tally))
    fold = np.empty(len(tally), np.int64)
    fold[np.lexsort([rng.random(len(tally)), -tally.rows])] = np.arange(len(tally)) % count
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(count)]


def episode_sizes(tally: Tally) -> Array:
    """The numbers of rows to show: as many as several groups can spare."""
    rows = np.sort(tally.rows[tally.rows > 1])
    large = rows[-min(_LEAST_GROUPS, (len(rows) + 1) // 2)]
    most = min(int(0.8 * large), _SIZES[-1])
    return np.array([size for size in _SIZES if 1.4 * size < most] + [most])


def can_spare(tally: Tally, shown: int) -> Array:
    """Which groups have enough rows to show so many and hide some."""
    return tally.rows >= max(1.2 * shown, shown + 1)


def episodes(tally: Tally, sizes: Array, budget: int, rng: np.random.Generator) -> Episodes:
    """Up to `budget` episodes of each size, from groups with rows to spare."""
    chosen = []
    for size in sizes:
        able = rng.permutation(np.flatnonzero(can_spare(tally, size)))
        chosen.append(np.tile(able, _MOST_REPEATS)[:budget])
    shown = np.repeat(sizes, [len(groups) for groups in chosen])
    return Episodes(*tally.take(np.concatenate(chosen)).split(shown, rng))


def fit_gate(record: Record, power: float, prior: Array) -> Gate:
    """The shares at each size that best predict the hidden rows.

    `prior` holds rows' worth of belief in each expert, so that none is ruled out.
    """
    sizes, size_of = np.unique(record.sizes, return_inverse=True)
    apart = np.abs(np.arange(len(sizes))[:, None] - size_of)
    borrowed = _NEIGHBOUR_WEIGHT**apart
    episode, outcome = np.array(record.weights.nonzero())
    chances = record.chances[episode, outcome]
    chances = chances / chances.max(axis=1, keepdims=True).clip(min=1e-300) + 1e-12
    weights, evidence = record.weights[episode, outcome], power * record.log_evidence
    rows = record.weights.sum(axis=1, keepdims=True)
    log_shares = np.tile(np.log(prior / prior.sum()), (len(sizes), 1))
    momentum = np.zeros_like(log_shares)
    for _ in range(_ROUNDS):
        shares = softmax(log_shares[size_of] + evidence)
        gain = np.zeros_like(shares)
        _add_gains(episode, weights, chances, shares, gain)
        earned = borrowed @ (shares * gain) + prior
        given = borrowed @ (shares * rows) + prior.sum() * softmax(log_shares)
        # Experts are alike, so plain EM crawls; momentum gets there in a few dozen rounds.
        momentum = np.clip(0.85 * momentum + 1.5 * np.log(earned / given), -1, 1)
        log_shares += momentum
    return Gate(Schedule(sizes, np.log(softmax(log_shares))), power)


@kernel
def _add_gains(episodes: Array, weights: Array, chances: Array, shares: Array, gain: Array) -> None:
    """The gradient of each episode's log score in its shares."""
    for outcome in range(len(episodes)):
        episode, blended = episodes[outcome], 0.0
        for expert in range(shares.shape[1]):
            blended += shares[episode, expert] * chances[outcome, expert]
        for expert in range(shares.shape[1]):
            gain[episode, expert] += weights[outcome] / blended * chances[outcome, expert]
