"""An additive model beside a random intercept for the group, with variances by empirical Bayes.

The groups' intercepts are integrated out. Small terms are solved together, and each large one
given the rest.
"""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, lapack

from sparseprior.core.compiled import kernel
from sparseprior.core.threads import blocks, in_parallel
from sparseprior.core.types import Array
from sparseprior.data.tally import Tally
from sparseprior.models.regression.design import Additive, Design, Term

_MOST_TOGETHER = 420  # coefficients; solving more at once takes longer than a pass over the rows
_LEAST_BLOCK = 5_000  # rows; fewer do not repay a thread
_GROUPS_SAMPLED = 500  # among more, the terms take so little that a rough figure serves
_CURVE_LENGTH = 0.6  # of the Matérn prior, in the range of the knots' ranks
_COST_OF_A_TERM = 0.3  # nats; what choosing its variance gains by luck
# The response has an sd near 1. A term starts small, and the intercept's prior is all but flat.
_FIRST_VARIANCE, _LEAST_VARIANCE, _OF_INTERCEPT = 0.02, 1e-9, 1e4


class Cavity(NamedTuple):
    """Each row's group's intercept, as the group's other rows tell it."""

    mean: Array
    variance: Array


class AdditiveFit:
    """The state of a fit, which `step` improves. Its rows are Gaussian, with known precisions."""

    def __init__(self, design: Design, features: Array, tally: Tally, start: float = 0.0) -> None:
        group, self.tally = tally.group, tally
        self.design, self.matrix, self.group = design, design.matrix(features), group
        self.groups, starts = len(tally), design.starts
        self.together = int(starts[starts <= _MOST_TOGETHER][-1])
        self.coefficients = np.zeros(starts[-1])
        self.coefficients[0] = start
        self.variances, self.group_variance = np.full(len(design.terms), _FIRST_VARIANCE), 0.1
        self.covariance, self.spreads = np.zeros((self.together,) * 2), np.zeros(starts[-1])
        self.fitted, self.intercepts = self.matrix.times(self.coefficients), np.zeros(self.groups)
        self.cavity = Cavity(np.zeros(len(group)), np.full(len(group), self.group_variance))
        self.freedom = np.zeros(len(design.terms))  # each term's effective number of coefficients
        self._blocks = list(map(slice, starts[:-1], starts[1:]))
        self._penalties = [
            penalty(term)
            for term, end in zip(design.terms, starts[1:], strict=True)
            if end <= self.together
        ]

    def additive(self) -> Additive:
        return Additive(self.design, self.coefficients.copy())

    def without(self, is_dropped: Array, features: Array) -> AdditiveFit:
        """The same state, with fewer terms."""
        design = Design(
            tuple(
                term for term, gone in zip(self.design.terms, is_dropped, strict=True) if not gone
            )
        )
        fewer = AdditiveFit(design, features, self.tally)
        fewer.coefficients = self.coefficients[
            np.append(True, ~is_dropped.repeat(np.diff(self.design.starts)))
        ]
        fewer.variances, fewer.group_variance = self.variances[~is_dropped], self.group_variance
        fewer.fitted = fewer.matrix.times(fewer.coefficients)
        fewer.intercepts, fewer.cavity = self.intercepts, self.cavity
        return fewer

    def widened(self, design: Design, features: Array) -> AdditiveFit:
        """The same state, in a design with new terms in front."""
        wider, old = (
            AdditiveFit(design, features, self.tally, self.coefficients[0]),
            len(self.design.terms),
        )
        if old:
            wider.coefficients[design.starts[-old - 1] :] = self.coefficients[1:]
            wider.variances[-old:] = self.variances
        wider.variances[: len(design.terms) - old] = self.group_variance / 4
        wider.group_variance, wider.fitted = self.group_variance, self.fitted
        wider.intercepts, wider.cavity = self.intercepts, self.cavity
        return wider

    def uncertainty(self) -> tuple[Array, Array]:
        """The small terms' covariance, and the variance of each other coefficient.

        A level never seen is among the others, with its term's whole variance.
        """
        covariance, variances = self.covariance.copy(), self.spreads.copy()
        for term, block, variance in zip(
            self.design.terms, self._blocks, self.variances, strict=True
        ):
            if term.form == "levels":
                variances[block.stop - 1] = variance
                covariance[block.stop - 1 : block.stop] = covariance[
                    :, block.stop - 1 : block.stop
                ] = 0
        return covariance, variances

    def held_out_residuals(self, targets: list[Array], precision: Array) -> Array:
        """(targets, 2, rows), at these variances: less the group's intercept, and with it."""

        def of_target(target: Array) -> list[Array]:
            other = copy(self)
            other.coefficients, other.fitted = self.coefficients.copy(), self.fitted.copy()
            other.variances, other.spreads, other.freedom = (
                self.variances.copy(),
                self.spreads.copy(),
                self.freedom.copy(),
            )
            other.step(target, precision, 1)
            return [target - other.fitted - other.cavity.mean, target - other.fitted]

        return np.array(in_parallel(of_target, targets))

    @property
    def spent(self) -> Array:
        """The rows that each term uses up: its freedom, and one more for a variance in use."""
        return np.asarray(self.freedom + np.minimum(self.freedom, 1))

    def evidence(self, chosen: Sequence[int] | None = None) -> float:
        """About the log Bayes factor for having these terms; by default, all.

        That is the prior's density at zero over the posterior's (Savage and Dickey).
        """
        chosen = range(len(self._blocks)) if chosen is None else chosen
        total, places = 0.0, [np.zeros(0, np.int64)]
        for index in chosen:
            block, variance = self._blocks[index], self._solved_with[index]
            if index < len(self._penalties):
                total += np.linalg.slogdet(self._penalties[index] / variance)[1]
                places.append(np.arange(block.start, block.stop))
            else:
                own, spreads = self.coefficients[block], self.spreads[block]
                total += np.sum(own**2 / spreads + np.log(spreads / variance))
        small = np.concatenate(places)
        own, covariance = self.coefficients[small], self.covariance[np.ix_(small, small)]
        total += own @ np.linalg.solve(covariance, own) + np.linalg.slogdet(covariance)[1]
        return float(total / 2 - _COST_OF_A_TERM * len(chosen))

    def spread(self) -> float:
        """The sd of the groups' intercepts, kept from zero by the standard error of its square."""
        information = np.sum((self.totals / (1 + self.totals * self.group_variance)) ** 2) / 2
        return float((self.group_variance**2 + 0.5 / information) ** 0.25)

    def step(self, target: Array, precision: Array, rounds: int) -> None:
        entries = int((self.design.owners < len(self._penalties)).sum())

        def of_block(rows: slice) -> Array:
            half = np.zeros((self.together, self.together))
            columns, weights = self.matrix.columns[rows], self.matrix.weights[rows]
            _add_products(columns, weights, entries, precision[rows], half)
            return half

        size = max(len(precision) // 2 + 1, _LEAST_BLOCK)
        gram = reduce(np.add, in_parallel(of_block, blocks(len(precision), size)))
        gram += gram.T
        gram.flat[:: len(gram) + 1] *= 1 + 1e-12  # more than taking out the groups rounds away
        sums = self.matrix.sums(precision, self.group, self.groups, self.together)
        self.totals = totals = sums[:, 0]
        for _ in range(rounds):
            self._solved_with = self.variances.copy()
            posterior_variance = 1 / (totals + 1 / self.group_variance)
            absorbed = sums * np.sqrt(posterior_variance)[:, None]
            between = absorbed.T @ absorbed
            self._solve_small(gram - between, target, precision, posterior_variance)
            for index in range(len(self._penalties), len(self._blocks)):
                self._solve_large(index, target, precision, posterior_variance, totals)
            self._residuals(target, precision, posterior_variance)
            # The share of the groups' freedom that the small terms take, from some of the groups.
            some = (sums * posterior_variance[:, None])[:: self.groups // _GROUPS_SAMPLED + 1]
            taken = (
                np.vdot(some @ self.covariance, some)
                * self.groups
                / len(some)
                / self.group_variance
            )
            freedom = (
                (posterior_variance * totals).sum()
                - taken
                - self._taken_by_large(posterior_variance, totals)
            )
            self.group_variance = next_variance(
                self.intercepts @ self.intercepts, freedom, self.group_variance
            )
        each = precision / self.tally.counts
        own = each * (target - self.fitted)
        variance = 1 / (1 / posterior_variance[self.group] - each).clip(min=1e-12)
        self.cavity = Cavity(
            ((self.intercepts / posterior_variance)[self.group] - own) * variance, variance
        )

    def _residuals(self, target: Array, precision: Array, posterior_variance: Array) -> Array:
        """Weighted, and less the groups' intercepts."""
        left = target - self.fitted
        self.intercepts = posterior_variance * np.bincount(
            self.group, precision * left, self.groups
        )
        return np.asarray(precision * (left - self.intercepts[self.group]))

    def _solve_small(
        self, gram: Array, target: Array, precision: Array, posterior_variance: Array
    ) -> None:
        own = self.coefficients[: self.together]
        gradient = self.matrix.sums(
            self._residuals(target, precision, posterior_variance), width=self.together
        )[0]
        gradient += gram @ own
        small = list(zip(self._blocks, self._penalties, strict=False))
        for (block, inverse), variance in zip(small, self.variances, strict=False):
            gram[block, block] += inverse / variance
        gram[0, 0] += 1 / _OF_INTERCEPT
        inverse = np.triu(lapack.dpotri(cho_factor(gram, check_finite=False)[0])[0])
        self.covariance = inverse + np.triu(inverse, 1).T
        own[:] = self.covariance @ gradient
        for index, (block, prior) in enumerate(small):
            variance = self.variances[index]
            self.freedom[index] = (
                len(prior) - np.vdot(prior, self.covariance[block, block]) / variance
            )
            self.variances[index] = next_variance(
                own[block] @ prior @ own[block], self.freedom[index], variance
            )
        self.fitted = self.matrix.times(self.coefficients)

    def _solve_large(
        self, index: int, target: Array, precision: Array, posterior_variance: Array, totals: Array
    ) -> None:
        block, variance = self._blocks[index], self.variances[index]
        own = self.coefficients[block]
        level = self.matrix.columns[:, self.design.owners.searchsorted(index)] - block.start
        kept = (
            (1 - posterior_variance * totals)[self.group]
            if self.design.terms[index].of_group
            else 1.0
        )
        spread = 1 / (np.bincount(level, precision * kept, len(own)) + 1 / variance)
        gradient = np.bincount(
            level, self._residuals(target, precision, posterior_variance), len(own)
        )
        change = spread * (gradient - own / variance)
        moved = precision * change[level]
        curvature = (
            moved @ change[level]
            - posterior_variance @ np.bincount(self.group, moved, self.groups) ** 2
        )
        change *= change @ (change / spread) / (curvature + change @ change / variance + 1e-300)
        own += change
        self.fitted += change[level]
        self.spreads[block], self.freedom[index] = spread, (1 - spread / variance).sum()
        self.variances[index] = next_variance(own @ own, self.freedom[index], variance)

    def _taken_by_large(self, posterior_variance: Array, totals: Array) -> float:
        """How much of the groups' freedom goes to the large terms of group features."""
        first, taken = self.group.searchsorted(np.arange(self.groups)), 0.0
        for index in range(len(self._penalties), len(self._blocks)):
            if self.design.terms[index].of_group:
                level = self.matrix.columns[first, self.design.owners.searchsorted(index)]
                taken += (
                    (posterior_variance * totals) ** 2 @ self.spreads[level] / self.group_variance
                )
        return taken


def next_variance(squares: Array | float, freedom: float, earlier: float) -> float:
    """MacKay's fixed point, which is far quicker than EM's."""
    return float(
        np.clip(squares / max(freedom, 1e-9), max(earlier / 30, _LEAST_VARIANCE), 30 * earlier)
    )


def penalty(term: Term) -> Array:
    """The inverse of the prior covariance of a term's coefficients, at a variance of 1."""
    covariance = np.eye(len(term))
    if term.form != "curve":
        return covariance
    ranks = np.linspace(0, np.sqrt(3) / _CURVE_LENGTH, len(term.points))
    apart = abs(ranks[:, None] - ranks)
    covariance[:-1, :-1] = (1 + apart) * np.exp(-apart) + 1e-6 * covariance[:-1, :-1]
    return np.linalg.inv(covariance)


@kernel
def _add_products(
    columns: Array, weights: Array, entries: int, precision: Array, out: Array
) -> None:
    """Half of the Gram matrix: it is this plus its transpose."""
    for row in range(len(precision)):
        for a in range(entries):
            own, weight = out[columns[row, a]], weights[row, a] * precision[row]
            own[columns[row, a]] += weight * weights[row, a] / 2
            for b in range(a + 1, entries):
                own[columns[row, b]] += weight * weights[row, b]
