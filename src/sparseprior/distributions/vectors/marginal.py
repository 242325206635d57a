"""One column of a law of vectors."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial.hermite_e import hermevander

from sparseprior.core.compiled import allocating_kernel
from sparseprior.core.types import Array
from sparseprior.distributions.batch import Batch, numbers
from sparseprior.distributions.recording import Recording
from sparseprior.distributions.vectors.mixtures import Line
from sparseprior.distributions.warp import Warp

TERMS = 9
_SPACING, _REACH = 0.25, 7.0  # of the quadrature, in standard deviations
_NODES = np.arange(-_REACH, _REACH + _SPACING / 2, _SPACING)
_NODE_WEIGHTS = np.exp(-(_NODES**2) / 2) / np.exp(-(_NODES**2) / 2).sum()
_HERMITE = hermevander(_NODES, TERMS - 2) / np.sqrt([math.factorial(n) for n in range(TERMS - 1)])
_LEAST_DENSITY = 1e-300


@dataclass(frozen=True, eq=False)
class Marginal(Batch):
    """Scores that follow `line`, mapped back through `warp` and then recorded.

    As in a Histogram, `pdf` at a point mass on a bound is that mass.
    """

    line: Line
    warp: Warp  # of one column
    recording: Recording  # (members,)

    noun = "one numeric column"

    def __len__(self) -> int:
        return len(self.line.mixtures)

    def take(self, index: Array) -> Marginal:
        line = Line(self.line.mixtures.take(index), self.line.centres, self.line.deviations)
        return Marginal(line, self.warp, self.recording[index])

    def cdf(self, x: Array) -> Array:
        return self._below(self.recording.upper_edge(numbers(x)))

    def ccdf(self, x: Array) -> Array:
        return self._above(self.recording.upper_edge(numbers(x)))

    def pmf(self, x: Array) -> Array:
        values = numbers(x)
        lower, upper = self.recording.lower_edge(values), self.recording.upper_edge(values)
        below = self._below(lower)
        mass = np.where(
            below < 0.5, self._below(upper) - below, self._above(lower) - self._above(upper)
        )
        return np.where(self.recording.is_on_step(values), np.maximum(mass, 0), 0 * mass)

    def pdf(self, x: Array) -> Array:
        values, recording = numbers(x), self.recording
        nearest = recording.record(values)
        density = self.line.pdf(self._scores(values))
        density *= np.exp(self.warp.log_slope(values[..., None]))
        massive = (recording.step > 0) | (values == recording.low) | (values == recording.high)
        if massive.any():
            width = np.where(recording.step > 0, recording.step, 1)
            density = np.where(massive, self.pmf(nearest) / width, density)
        outside = np.isinf(values) | ~recording.reaches(values)
        return np.where(outside, 0, np.maximum(density, _LEAST_DENSITY))

    def logpdf(self, x: Array) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self.pdf(x))

    def icdf(self, p: Array) -> Array:
        values = self._values(self.line.icdf(numbers(p)))
        # A hair less, so that the quantile of a value's own cdf is that value.
        return self.recording.record(values - 1e-6 * self.recording.step)

    def mean(self) -> Array:
        return self._average(self.expansion[0])

    def variance(self) -> Array:
        away = self.expansion[0] - self.mean()[self.line.mixtures.components.member]
        return self._average(away**2 + (self.expansion[1:] ** 2).sum(axis=0))

    @cached_property
    def expansion(self) -> Array:
        """(TERMS, components): the recorded value in Hermite polynomials of each Gaussian.

        The first term is the mean. The last stands for all the rest, so that the squares of all
        but the first add up to the variance.
        """
        member, piece, entry, _ = self.line.mixtures.components
        centres, deviations = self.line.centres[entry], self.line.deviations[piece]
        rule = self.recording[member]
        rules = rule.step, rule.origin, rule.low, rule.high
        terms = np.zeros((len(member), TERMS))
        _expand(centres, deviations, self.warp.scores, self.warp.knots, *rules, terms)
        return terms.T

    def _average(self, terms: Array) -> Array:
        member, _, _, weight = self.line.mixtures.components
        first = terms[member.searchsorted(np.arange(len(self)))]
        return np.asarray(first + np.bincount(member, weight * (terms - first[member]), len(self)))

    def _below(self, edges: Array) -> Array:
        return np.where(edges == np.inf, 1, np.minimum(self.line.cdf(self._scores(edges)), 1))

    def _above(self, edges: Array) -> Array:
        tail = self.line.mirrored().cdf(-self._scores(edges))
        return np.where(edges == -np.inf, 1, np.minimum(tail, 1))

    def _scores(self, values: Array) -> Array:
        return self.warp.forward(values[..., None])[..., 0]

    def _values(self, scores: Array) -> Array:
        return self.warp.backward(scores[..., None])[..., 0]


@allocating_kernel
def _expand(
    centres: Array,
    deviations: Array,
    scores: Array,
    knots: Array,
    step: Array,
    origin: Array,
    low: Array,
    high: Array,
    out: Array,
) -> None:
    slopes = (knots[1:] - knots[:-1]) / (scores[1:] - scores[:-1])
    for k in range(len(out)):
        centre, deviation, terms = centres[k], deviations[k], out[k]
        middle = knots[0] + slopes[0] * (centre - scores[0])
        room = min(middle - low[k], high[k] - middle)
        if len(slopes) == 1 and step[k] == 0 and room > _REACH * deviation * slopes[0]:
            terms[0], terms[1] = middle, deviation * slopes[0]
            continue
        segment, first, squares = 0, 0.0, 0.0
        for i in range(len(_NODES)):
            node, weight = _NODES[i], _NODE_WEIGHTS[i]
            at = centre + deviation * node
            while segment + 1 < len(slopes) and scores[segment + 1] <= at:
                segment += 1
            value, scatter = knots[segment] + slopes[segment] * (at - scores[segment]), 0.0
            if step[k] > 0:
                # The node stands for an interval, which may straddle two recordable values.
                position = (value - origin[k]) / step[k]
                width = min(_SPACING * deviation * slopes[segment] / step[k], 1.0)
                below = np.floor(position)
                upper = min(max((position - below - 0.5) / width + 0.5, 0.0), 1.0)
                value = origin[k] + step[k] * (below + upper)
                if low[k] < value < high[k]:
                    scatter = upper * (1 - upper) * step[k] ** 2
            value = min(max(value, low[k]), high[k])
            first = value if i == 0 else first
            value -= first
            for order in range(TERMS - 1):
                terms[order] += weight * value * _HERMITE[i, order]
            squares += weight * (value**2 + scatter)
        for order in range(TERMS - 1):
            squares -= terms[order] ** 2
        terms[0], terms[-1] = first + terms[0], math.sqrt(max(squares, 0.0))
