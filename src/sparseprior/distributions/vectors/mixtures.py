"""Mixtures of Gaussian pieces, and their one-dimensional views. All of it is on the scores."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sparseprior.core import ragged
from sparseprior.core.compiled import allocating_kernel, kernel
from sparseprior.core.threads import blocks
from sparseprior.core.types import Array
from sparseprior.distributions.vectors.gaussians import NUMBERS_AT_ONCE, Gaussians

_REACH = 38.0  # standard deviations within which float64 can hold a tail


class Components(NamedTuple):
    """Every Gaussian of every mixture, ordered by member and then by slot."""

    member: Array
    piece: Array
    entry: Array
    weight: Array


@dataclass(frozen=True, eq=False)
class Mixtures:
    """Member g gives shares[g, s] to piece pieces[g, s]. Work on a shared piece is done once."""

    gaussians: Gaussians
    pieces: Array  # (members, slots) int64
    shares: Array  # (members, slots)

    @classmethod
    def blended(cls, parts: list[Mixtures], shares: Array) -> Mixtures:
        """Member g of each part in turn, weighted by shares[g]."""
        starts = np.cumsum([0, *(len(part.gaussians) for part in parts)])
        return cls(
            Gaussians.concatenate([part.gaussians for part in parts]),
            np.hstack([part.pieces + starts[k] for k, part in enumerate(parts)]),
            np.hstack([part.shares * shares[:, k, None] for k, part in enumerate(parts)]),
        )

    def __len__(self) -> int:
        return len(self.shares)

    def take(self, index: Array) -> Mixtures:
        return Mixtures(self.gaussians, self.pieces[index], self.shares[index])

    @cached_property
    def components(self) -> Components:
        member, slot = self.shares.nonzero()
        piece, offsets = self.pieces[member, slot], self.gaussians.offsets
        runs, entry = ragged.taken(offsets, piece)
        used = ragged.owners(runs)
        weight = self.shares[member, slot][used] * self.gaussians.weights[entry]
        return Components(member[used], piece[used], entry, weight)

    def column(self, column: int) -> Line:
        centres = np.ascontiguousarray(self.gaussians.centres[:, column])
        return Line(self, centres, self.gaussians.deviations(column))

    def along(self, direction: Array) -> Line:
        gaussians = self.gaussians
        return Line(self, gaussians.centres @ direction, gaussians.deviations_along(direction))

    def log_density(self, scores: Array) -> Array:
        """(points, members), at (points, members or 1, columns) scores."""
        total = np.full((len(self), len(scores)), -np.inf)
        at_once = 1 + NUMBERS_AT_ONCE // max(scores[:, 0].size, 1)
        for pieces, shares in zip(self.pieces.T, self.shares.T, strict=True):
            users = np.flatnonzero(shares)
            for members in (users[block] for block in blocks(len(users), at_once)):
                density = self._log_density(pieces[members], scores, members)
                density += np.log(shares[members, None])
                total[members] = np.logaddexp(total[members], density)
        return total.T

    def sample(self, size: int, rng: np.random.Generator) -> Array:
        """(size, members, columns)"""
        running = self.shares.cumsum(axis=1)
        chance = rng.random((size, len(self))) * running[:, -1]
        slot = sum((chance >= reached for reached in running.T[:-1]), np.zeros(chance.shape, int))
        piece = self.pieces[np.arange(len(self)), slot].ravel()
        return self.gaussians.sample(piece, rng).reshape(size, len(self), len(self.gaussians.basis))

    def _log_density(self, pieces: Array, scores: Array, members: Array) -> Array:
        by_member = scores.transpose(1, 0, 2)
        if len(by_member) > 1:
            return self.gaussians.log_density(pieces, by_member[members])
        distinct, position = np.unique(pieces, return_inverse=True)
        return np.asarray(self.gaussians.log_density(distinct, by_member)[position])


@dataclass(frozen=True, eq=False)
class Line:
    """The laws of one linear function of the scores. Points are (points, members)."""

    mixtures: Mixtures
    centres: Array  # (entries,)
    deviations: Array  # (pieces,)

    def cdf(self, points: Array) -> Array:
        return self._sum(points, density=False)

    def pdf(self, points: Array) -> Array:
        return self._sum(points, density=True)

    def mirrored(self) -> Line:
        """The laws of minus this function: their cdfs keep the digits of these upper tails."""
        return Line(self.mixtures, -self.centres, self.deviations)

    def icdf(self, levels: Array) -> Array:
        member, piece, entry, weight = self.mixtures.components
        offsets = member.searchsorted(np.arange(len(self.mixtures) + 1))
        out = self._fresh(levels)
        _invert(offsets, weight, self.centres[entry], self.deviations[piece], out)
        return out

    def _sum(self, points: Array, *, density: bool) -> Array:
        mixtures, out = self.mixtures, self._fresh(points)
        table = mixtures.gaussians.offsets, mixtures.gaussians.weights
        _sum(mixtures.pieces, mixtures.shares, *table, self.centres, self.deviations, density, out)
        return out

    def _fresh(self, points: Array) -> Array:
        shape = len(points), len(self.mixtures)
        return np.array(np.broadcast_to(points, shape), np.float64, order="C")


@kernel
def _normal(away: float, density: bool) -> float:
    if density:
        return math.exp(-away * away / 2) / math.sqrt(2 * math.pi)
    return math.erfc(-away / math.sqrt(2)) / 2


@allocating_kernel
def _sum(
    pieces: Array,
    shares: Array,
    offsets: Array,
    weights: Array,
    centres: Array,
    deviations: Array,
    density: bool,
    points: Array,
) -> None:
    last_point, last_answer = np.full(len(deviations), np.nan), np.zeros(len(deviations))
    for row in points:
        for member in range(len(row)):
            at, total = row[member], 0.0
            for slot in range(pieces.shape[1]):
                piece = pieces[member, slot]
                if shares[member, slot] > 0:
                    if last_point[piece] != at:
                        answer, deviation = 0.0, deviations[piece]
                        for k in range(offsets[piece], offsets[piece + 1]):
                            answer += weights[k] * _normal((at - centres[k]) / deviation, density)
                        last_point[piece] = at
                        last_answer[piece] = answer / deviation if density else answer
                    total += shares[member, slot] * last_answer[piece]
            row[member] = total


@kernel
def _invert(offsets: Array, weights: Array, centres: Array, deviations: Array, out: Array) -> None:
    """Newton's method within a bracket that is halved whenever a step would leave it."""
    for member in range(out.shape[1]):
        least, most, middle = np.inf, -np.inf, 0.0
        for k in range(offsets[member], offsets[member + 1]):
            least = min(least, centres[k] - _REACH * deviations[k])
            most = max(most, centres[k] + _REACH * deviations[k])
            middle += weights[k] * centres[k]
        for i in range(len(out)):
            level, low, high, at = out[i, member], least, most, middle
            side = 1.0 if level < 0.5 else -1.0
            wanted = min(level, 1 - level)
            if wanted == 0:
                out[i, member] = -side * np.inf
                continue
            for _ in range(300):
                tail = slope = 0.0
                for k in range(offsets[member], offsets[member + 1]):
                    away = side * (at - centres[k]) / deviations[k]
                    tail += weights[k] * _normal(away, False)
                    slope += weights[k] * _normal(away, True) / deviations[k]
                if abs(tail - wanted) <= 1e-12 * wanted:
                    break
                low, high = (low, at) if side * (tail - wanted) > 0 else (at, high)
                at -= side * math.log(tail / wanted) * tail / slope
                if not low < at < high:
                    at = (low + high) / 2
                    if not low < at < high:
                        break
            out[i, member] = at
