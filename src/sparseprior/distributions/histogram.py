"""One-column distributions whose cdf is linear between knots of their own."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from sparseprior.core import ragged
from sparseprior.core.compiled import kernel
from sparseprior.core.types import Array
from sparseprior.data.tally import Tally
from sparseprior.distributions.batch import Batch, numbers
from sparseprior.distributions.steps import MOST_SLACK, ROUNDING_SLACK, multiples

MOST_DRAWN_SINGLY = 1_024

_CDF, _PDF, _PMF = range(3)
_SLACKS = ROUNDING_SLACK, MOST_SLACK
_TINY = 1e-300
_UNSEEN_TAIL = 1e-17


@dataclass(frozen=True, eq=False)
class Histogram(Batch):
    """Member g owns knots[offsets[g]:offsets[g + 1]], over which `cumulative` rises from 0 to 1.

    With a step, the recorded value is the nearest origin + k * step, and the knots lie halfway
    between such values. Without one, a repeated knot is a point mass, and `pdf` there is that mass.
    Where there is no mass, and past an open end, the density stays positive, but adds up to
    less than float64 can show.
    """

    offsets: Array  # (members + 1,) int64
    knots: Array
    cumulative: Array
    steps: Array  # (members,); 0 where nothing is rounded
    origin: float = 0.0
    open_ends: Array | None = None  # (members, 2) bool; None where all are closed

    noun = "one numeric column"

    @classmethod
    def on_cells(
        cls,
        edges: Array,
        masses: Array,
        steps: Array | float = 0.0,
        origin: float = 0.0,
        open_ends: Array | None = None,
    ) -> Histogram:
        """From (members, cells) masses, between edges that are shared or (members, cells + 1)."""
        members, cells = masses.shape
        knots, cumulative = np.empty((2, members, cells + 1))
        knots[:] = edges
        _accumulate(
            np.ascontiguousarray(masses, np.float32 if masses.itemsize == 4 else float), cumulative
        )
        offsets = np.arange(members + 1) * (cells + 1)
        return cls(
            offsets, knots.ravel(), cumulative.ravel(), np.zeros(members) + steps, origin, open_ends
        )

    def __len__(self) -> int:
        return len(self.steps)

    def take(self, index: Array) -> Histogram:
        offsets, kept = ragged.taken(self.offsets, index)
        ends = None if self.open_ends is None else self.open_ends[index]
        knots, cumulative = self.knots[kept], self.cumulative[kept]
        return Histogram(offsets, knots, cumulative, self.steps[index], self.origin, ends)

    def rescaled(self, factors: Array) -> Histogram:
        """Each piece's mass times the factor at its first knot."""
        cumulative = np.empty(len(self.cumulative))
        _rescale(self.offsets, self.cumulative, factors, cumulative)
        return replace(self, cumulative=cumulative)

    def mixed(self, other: Histogram, shares: Array) -> Histogram:
        """Each member blended with that of `other`, on the knots of both.

        A share below 0 or above 1 takes one side as it is; a share of 0 only adds the knots.
        """
        offsets = np.empty(len(self) + 1, np.int64)
        knots, cumulative = np.empty((2, len(self.knots) + len(other.knots)))
        _mix(*self.ragged, *other.ragged, shares, offsets, knots, cumulative)
        used = slice(offsets[-1])
        return Histogram(
            offsets, knots[used], cumulative[used], self.steps, self.origin, self.open_ends
        )

    def cdf(self, x: Array) -> Array:
        return self._evaluate(x, _CDF)

    def pdf(self, x: Array) -> Array:
        return self._evaluate(x, _PDF)

    def pmf(self, x: Array) -> Array:
        return self._evaluate(x, _PMF)

    def logpdf(self, x: Array) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self.pdf(x))

    def icdf(self, p: Array) -> Array:
        out = np.empty((len(self), len(p)))
        _invert(*self.ragged, self.steps, self.origin, _by_member(p), out)
        if not self.steps.any():
            return out.T
        return np.where(self.steps > 0, self.origin + multiples(out.T, self.steps), out.T)

    def mean(self) -> Array:
        return self._moments()[0]

    def variance(self) -> Array:
        return self._moments()[1]

    def tally(self, size: int, rng: np.random.Generator) -> Tally:
        """Many rows are dealt to the pieces at once; only wide pieces draw theirs singly."""
        if size <= MOST_DRAWN_SINGLY:
            return super().tally(size, rng)
        parts = []
        for member, (start, stop) in enumerate(pairwise(self.offsets)):
            cumulative = self.cumulative[start:stop]
            masses = np.diff(cumulative).clip(min=0)
            counts = rng.multinomial(size, masses / masses.sum())
            wide = np.diff(self.knots[start:stop]) > 1.5 * self.steps[member]
            piece = np.arange(len(masses)).repeat(np.where(wide, counts, counts > 0))
            levels = cumulative[piece] + masses[piece] * np.where(
                wide[piece], rng.random(len(piece)), 0.5
            )
            values = self.take(np.array([member])).icdf(levels[:, None])[:, 0]
            parts.append((np.full(len(piece), member), values, np.where(wide, 1, counts)[piece]))
        group, values, counts = map(np.concatenate, zip(*parts, strict=True))
        return Tally.of(group, values, counts, len(self))

    @property
    def ragged(self) -> tuple[Array, Array, Array]:
        return self.offsets, self.knots, self.cumulative

    def _evaluate(self, x: Array, what: int) -> Array:
        out, ends = np.empty((len(self), len(x))), np.zeros((len(self), 2), bool)
        ends[:] = False if self.open_ends is None else self.open_ends  # one layout, one compiling
        _evaluate(*self.ragged, self.steps, self.origin, ends, _by_member(x), what, _SLACKS, out)
        return out.T

    def _moments(self) -> tuple[Array, Array]:
        mean, variance = np.empty((2, len(self)))
        _moments(*self.ragged, mean, variance)
        return mean, np.maximum(variance - self.steps**2 / 12, 0)


def _by_member(x: Array) -> Array:
    """A fresh (members or 1, points) array: one layout, so that kernels compile once."""
    return np.array(numbers(x if x.strides[1] else x[:, :1]).T, order="C")


@kernel
def _accumulate(masses: Array, out: Array) -> None:
    for member in range(len(masses)):
        running = out[member]
        total = running[0] = 0.0
        for cell in range(masses.shape[1]):
            total += masses[member, cell]
            running[cell + 1] = total
        for cell in range(len(running)):
            running[cell] = running[cell] / total if total > 0 else cell / (len(running) - 1)


@kernel
def _rescale(offsets: Array, cdf: Array, factors: Array, out: Array) -> None:
    for member in range(len(offsets) - 1):
        total = out[offsets[member]] = 0.0
        for piece in range(offsets[member], offsets[member + 1] - 1):
            out[piece + 1] = total = total + (cdf[piece + 1] - cdf[piece]) * factors[piece]
        for knot in range(offsets[member], offsets[member + 1]):
            out[knot] /= total


@kernel
def _evaluate(
    offsets: Array,
    all_knots: Array,
    all_cumulative: Array,
    steps: Array,
    origin: float,
    open_ends: Array,
    x: Array,
    what: int,
    slacks: tuple[float, float],
    out: Array,
) -> None:
    for member in range(len(out)):
        knots = all_knots[offsets[member] : offsets[member + 1]]
        cumulative = all_cumulative[offsets[member] : offsets[member + 1]]
        points, answers = x[member if len(x) > 1 else 0], out[member]
        step, last, piece = steps[member], len(knots) - 1, 0
        least = max(_UNSEEN_TAIL / (knots[last] - knots[0] + _TINY), _TINY)
        left = right = base = slope = 0.0  # the piece that the last point was in
        for i in range(len(points)):
            at, recordable = points[i], False
            if step > 0 and math.isfinite(at):
                position = (at - origin) / step
                nearest = np.floor(position + 0.5)
                slack = min(slacks[0] * (abs(at) + abs(origin)) / step, slacks[1])
                recordable = abs(position - nearest) <= slack
                edge = np.floor(position + slack) + 0.5
                at = origin + step * (edge if what == _CDF else nearest)
            if left < at < right and what != _PMF:
                answers[i] = (
                    min(base + slope * (at - left), 1.0) if what == _CDF else max(slope, least)
                )
                continue
            if not knots[0] <= at <= knots[last]:
                side = 1 if at > knots[0] else 0
                if at != at or what == _CDF:
                    answers[i] = at if at != at else side
                elif open_ends[member, side] and math.isfinite(at) and (what == _PDF or recordable):
                    span = knots[last] - knots[0]
                    distance = abs(at - knots[side * last]) / span
                    density = max(3 * _UNSEEN_TAIL / span / (1 + distance) ** 4, _TINY)
                    answers[i] = density if what == _PDF else density * step
                else:
                    answers[i] = 0.0
                continue
            # Points usually ascend, so look just past the last piece before searching them all.
            if at < knots[piece] or at >= knots[min(piece + 8, last)]:
                piece, width = 0, last
                while width > 1:
                    half = width >> 1
                    piece += half if knots[piece + half] <= at else 0
                    width -= half
            else:
                while knots[piece + 1] <= at:
                    piece += 1
            gap, mass = knots[piece + 1] - knots[piece], cumulative[piece + 1] - cumulative[piece]
            left, right, base = knots[piece], knots[piece + 1], cumulative[piece]
            slope = mass / gap if gap > 0 else 0.0
            if what == _CDF:
                answers[i] = min(base + slope * (at - left), 1.0) if at < right else 1.0
                continue
            point_mass = 0.0
            if at == knots[piece]:
                first = piece
                while first > 0 and knots[first - 1] == at:
                    first -= 1
                point_mass = cumulative[piece + (1 if gap == 0 else 0)] - cumulative[first]
            density = max(slope, least)
            if what == _PDF:
                answers[i] = point_mass if point_mass > 0 else density
            else:
                answers[i] = density * step if recordable else point_mass


@kernel
def _invert(
    offsets: Array,
    knots: Array,
    cumulative: Array,
    steps: Array,
    origin: float,
    p: Array,
    out: Array,
) -> None:
    """Quantiles; where there is a step, as numbers of steps from the origin."""
    for member in range(len(out)):
        levels, step = p[member if len(p) > 1 else 0], steps[member]
        for i in range(len(levels)):
            # A hair less, so that the quantile of a value's own cdf is that value.
            level = levels[i] * (1 - 1e-15)
            piece, width = offsets[member], offsets[member + 1] - offsets[member] - 1
            while width > 1:
                half = width >> 1
                piece += half if cumulative[piece + half] < level else 0
                width -= half
            mass = cumulative[piece + 1] - cumulative[piece]
            share = (level - cumulative[piece]) / mass if mass > 0 else 0.0
            value = min(knots[piece] + share * (knots[piece + 1] - knots[piece]), knots[piece + 1])
            if step > 0:
                position = (value - origin) / step
                least = np.floor((knots[piece] - origin) / step + 1)
                value = max(np.ceil(position - 0.5 - 1e-9 - 1e-15 * abs(position)), least) + 0.0
            elif value - knots[piece] < (share - 1e-6) * (knots[piece + 1] - knots[piece]):
                value = np.nextafter(value, np.inf)  # few floats lie in the piece; one fell short
            out[member, i] = value


@kernel
def _moments(offsets: Array, knots: Array, cumulative: Array, mean: Array, variance: Array) -> None:
    for member in range(len(mean)):
        centre = spread = 0.0
        for j in range(offsets[member], offsets[member + 1] - 1):
            centre += (cumulative[j + 1] - cumulative[j]) * (knots[j] + knots[j + 1]) / 2
        for j in range(offsets[member], offsets[member + 1] - 1):
            away, gap = (knots[j] + knots[j + 1]) / 2 - centre, knots[j + 1] - knots[j]
            spread += (cumulative[j + 1] - cumulative[j]) * (away * away + gap * gap / 12)
        mean[member], variance[member] = centre, spread


@kernel
def _mix(
    a_offsets: Array,
    a_knots: Array,
    a_cumulative: Array,
    b_offsets: Array,
    b_knots: Array,
    b_cumulative: Array,
    shares: Array,
    offsets: Array,
    knots: Array,
    cumulative: Array,
) -> None:
    filled = offsets[0] = 0
    for member in range(len(shares)):
        a, a_stop = a_offsets[member], a_offsets[member + 1]
        b, b_stop = b_offsets[member], b_offsets[member + 1]
        share = shares[member]
        if share < 0:
            b, share = b_stop, 0.0
        elif share > 1:
            a, share = a_stop, 1.0
        # Each side is a line from its last knot, until its next one is reached.
        next_a, from_a, at_a, slope_a = a_knots[a] if a < a_stop else np.inf, 0.0, 0.0, 0.0
        next_b, from_b, at_b, slope_b = b_knots[b] if b < b_stop else np.inf, 0.0, 0.0, 0.0
        reached = 0.0
        while a < a_stop or b < b_stop:
            at = min(next_a, next_b)
            # Written so that even a NaN knot is consumed, and the loop ends within its buffers.
            if a < a_stop and not next_a > at:
                from_a, at_a, next_a, slope_a = at, a_cumulative[a], np.inf, 0.0
                a += 1
                if a < a_stop:
                    next_a = a_knots[a]
                    slope_a = (a_cumulative[a] - at_a) / max(next_a - at, _TINY)
            if b < b_stop and not next_b > at:
                from_b, at_b, next_b, slope_b = at, b_cumulative[b], np.inf, 0.0
                b += 1
                if b < b_stop:
                    next_b = b_knots[b]
                    slope_b = (b_cumulative[b] - at_b) / max(next_b - at, _TINY)
            in_a, in_b = at_a + slope_a * (at - from_a), at_b + slope_b * (at - from_b)
            reached = max(reached, in_a + share * (in_b - in_a))
            knots[filled], cumulative[filled] = at, min(reached, 1.0)
            filled += 1
        cumulative[filled - 1] = 1.0
        offsets[member + 1] = filled
