"""Stacking: experts earn their shares by predicting groups that they never saw."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from sparseprior.core.types import Array
from sparseprior.models.weights import StackingWeights

DROPPED = -1e4  # the log share of an expert that has none

_ROUNDS = 20  # at most; Fisher scoring mostly settles sooner
_SETTLED = 0.02  # nats; far less than would tell two stacks apart
_DRIFT = 1.0  # sd of a log share from one size to the next, which is three times as large
_CLEARLY_WORSE, _LEAST_GAIN = 4.0, 2.0  # nats: odds of about 50 to 1, and of 7 to 1
_PER_NAT_BEHIND = 0.003  # the worse an expert is alone, the more harm its share can do


class Record(NamedTuple):
    """How each expert did in each validation split."""

    sizes: Array  # (splits,) rows shown
    log_evidence: Array  # (splits, experts), of the shown rows
    chances: Array  # (splits, outcomes, experts); any scale that the experts share
    weights: Array  # (splits, outcomes): how often each outcome occurred among the hidden rows

    @classmethod
    def joined(cls, records: Sequence["Record"]) -> "Record":
        """Padded with outcomes that never occurred, and with each outcome's best chance at 1."""
        outcomes, padded = max(record.weights.shape[1] for record in records), []
        for sizes, log_evidence, chances, weights in records:
            extra = [(0, 0), (0, outcomes - weights.shape[1])]
            chances = chances / chances.max(axis=2, keepdims=True).clip(min=1e-300)
            chances = np.pad(chances, [*extra, (0, 0)]).astype(np.float32) + np.float32(1e-7)
            padded.append((sizes, log_evidence, chances, np.pad(weights, extra)))
        return cls(*map(np.concatenate, zip(*padded, strict=True)))

    def score(self, weights: StackingWeights) -> float:
        """The log score of the hidden rows under these weights."""
        shares = weights(self.sizes, self.log_evidence).astype(np.float32)
        return float((self.weights * np.log(self.chances @ shares[:, :, None])[:, :, 0]).sum())

    def scores_alone(self) -> Array:
        return np.tensordot(self.weights, np.log(self.chances), 2)


def fit_weights(record: Record, belief: Array) -> StackingWeights:
    """The shares at each size that best predict the hidden rows, by Fisher scoring.

    `belief` is a Dirichlet prior on the shares, and their logs are a random walk over the sizes.
    """
    sizes, size_of = np.unique(record.sizes, return_inverse=True)
    order, experts, belief = np.argsort(size_of, kind="stable"), len(belief), belief / len(sizes)
    split, outcome = record.weights[order].nonzero()
    split = order[split]
    weights = record.weights[split, outcome].astype(np.float32)
    chances = record.chances[split, outcome].T.copy()
    starts = size_of[split].searchsorted(np.arange(len(sizes) + 1))
    steps = np.diff(np.eye(len(sizes)), axis=0)
    walk = np.kron(steps.T @ steps, np.eye(experts) - 1 / experts) / _DRIFT**2
    logits = np.tile(np.log(belief), (len(sizes), 1))
    for _ in range(_ROUNDS):
        shares = softmax(logits[size_of] + record.log_evidence, axis=-1).clip(min=1e-12)
        shares = shares.astype(np.float32).T.take(split, axis=1)
        # In the logit of expert k, the gradient of log Σ s p is s_k (p_k / Σ s p - 1).
        scores = shares * (chances / (shares * chances).sum(axis=0) - 1)
        believed = belief.sum() * softmax(logits, axis=-1)
        gradient = belief - believed - (walk @ logits.ravel()).reshape(logits.shape)
        information = walk + 1e-3 * np.eye(len(walk))
        for k, (start, stop) in enumerate(pairwise(starts)):
            own, block = scores[:, start:stop], slice(k * experts, (k + 1) * experts)
            gradient[k] += own @ weights[start:stop]
            information[block, block] += (own * weights[start:stop]) @ own.T
            information[block, block] += np.diag(believed[k] + np.abs(gradient[k]) / 2)
        step = np.linalg.solve(information, gradient.ravel())
        logits += step.reshape(logits.shape).clip(-2, 2)
        if step @ gradient.ravel() < _SETTLED:
            break
    return StackingWeights(sizes, _normalised(logits))


def pruned(weights: StackingWeights, record: Record) -> StackingWeights:
    """Without the experts that are clearly worse than the best and add next to nothing to it.

    A small share of a poor expert hardly moves a log score, but it can swamp a mean or a tail.
    """
    alone = record.scores_alone()
    for expert in np.argsort(alone)[: np.count_nonzero(alone < alone.max() - _CLEARLY_WORSE)]:
        logits = np.where(np.arange(len(alone)) == expert, DROPPED, weights.log_shares)
        without = replace(weights, log_shares=_normalised(logits))
        needed = _LEAST_GAIN + _PER_NAT_BEHIND * (alone.max() - alone[expert])
        if record.score(weights) - record.score(without) < needed:
            weights = without
    return weights


def with_share(weights: StackingWeights, expert: int, log_odds: float) -> StackingWeights:
    """The blend of these weights and one expert alone, at these odds for the expert."""
    logits = weights.log_shares.copy()
    logits[:, expert] = np.logaddexp(logits[:, expert], log_odds)
    return replace(weights, log_shares=_normalised(logits))


def _normalised(logits: Array) -> Array:
    logs: Array = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
    return logs
