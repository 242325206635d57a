"""The state of a regression, and its fit to Gaussian values that are seen as intervals."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from sparseprior.core.types import Array
from sparseprior.learning.regression.additive import AdditiveFit
from sparseprior.models.regression.design import Additive, Design
from sparseprior.models.regression.truncated import Truncated

LEAST_EVIDENCE = 3.0  # nats in the whole table: odds of 20 to 1, "strong" to Kass and Raftery

_HUBER = 2.0  # sds; 99% efficient for normal noise
_MEAN_SIZE = np.sqrt(2 / np.pi)  # of a standard normal
_LARGEST_SIZE = 6.0  # sds; a wilder row would set its neighbours' scale alone
_LEAST_SCALE = 1e-4  # on an axis where the values have an sd of 1
_MOST_SPENT = 0.6  # of the rows or groups; past that, a count of effective parameters is too rough


class Sites(NamedTuple):
    """Gaussian stand-ins for the rows, as in expectation propagation."""

    target: Array
    precision: Array


class LocationFit(ABC):
    """The state of a regression, under any likelihood that Gaussian sites can stand in for."""

    def __init__(self, counts: Array, location: AdditiveFit) -> None:
        self.counts, self.location = counts, location
        self.offset: Array = np.zeros(len(counts))  # the trees' part of the location
        self.log_scale: AdditiveFit | None = None
        self.scales: Array = np.ones(len(counts))  # with each group's own factor

    @abstractmethod
    def sites(self) -> Sites: ...

    def settle(self) -> None:
        self.location.step(*self.sites(), 2)

    @property
    def locations(self) -> Array:
        return np.asarray(self.location.fitted + self.offset)

    @property
    def has_scale(self) -> bool:
        """Whether the features tell of the scale."""
        return self.log_scale is not None and self.log_scale.evidence() >= LEAST_EVIDENCE

    @property
    def is_evident(self) -> bool:
        """Whether they tell of anything."""
        return (
            self.location.evidence() >= LEAST_EVIDENCE or self.has_scale or bool(self.offset.any())
        )

    @property
    def row_scales(self) -> Array:
        if self.log_scale is not None and self.has_scale:
            return np.exp(self.log_scale.fitted)
        return np.full(len(self.counts), np.exp(np.log(self.scales).mean()))

    def widen(self, design: Design, features: Array) -> None:
        self.location = self.location.widened(design, features)
        self.location.step(*self.sites(), 3)

    def add(self, offset: Array) -> None:
        self.offset = self.offset + offset
        self.location.step(*self.sites(), 1)

    def log_scale_model(self) -> Additive:
        if self.log_scale is not None and self.has_scale:
            return self.log_scale.additive()
        return Additive(Design(()), np.log(self.row_scales[:1]))

    def group_means(self) -> Sites:
        """Of what the features leave."""
        (target, precision), group = self.sites(), self.location.group
        totals = np.bincount(group, precision)
        return Sites(
            np.bincount(group, precision * (target - self.location.fitted)) / totals, totals
        )


class LatentFit(LocationFit):
    """Of Gaussian values that are seen as intervals. The location and the log scale take turns."""

    def __init__(
        self, intervals: Array, counts: Array, location: AdditiveFit, *, is_binary: bool
    ) -> None:
        super().__init__(counts, location)
        self.intervals, self.is_binary = intervals, is_binary

    @property
    def optimism(self) -> tuple[float, float]:
        """How much too small the fit leaves the training groups' means, and their rows' deviations.

        With k effective parameters, n residuals have (1 - k / n) of their true variance.
        """
        location, scale = self.location, self.log_scale if self.has_scale else None
        of_groups = np.array([term.of_group for term in location.design.terms], bool)
        rows = max(float(self.counts.sum()) - location.groups, 1)
        shares = (
            location.freedom @ of_groups / location.groups,
            (location.spent @ ~of_groups + (scale.spent.sum() if scale else 0)) / rows,
        )
        between, within = (1 / math.sqrt(1 - np.clip(share, 0, _MOST_SPENT)) for share in shares)
        return between, within

    def standardised(self) -> tuple[Array, Array, Array]:
        """The intervals against what the other rows expect of each, with that mean and variance."""
        expected = self.locations + self.location.cavity.mean
        variance = self.scales**2 + self.location.cavity.variance
        return (self.intervals - expected) / np.sqrt(variance), expected, variance

    def sites(self) -> Sites:
        """A far row weighs less, so that it has no more influence than one at two sds (Huber)."""
        intervals, expected, variance = self.standardised()
        seen = Truncated.of(*intervals)
        trust = np.where(seen.is_narrow, _HUBER / np.maximum(abs(seen.mean), _HUBER), 1)
        information = self.counts * seen.information
        slope = max(information @ (trust == 1) / information.sum(), 0.5)
        noise = np.clip(self.counts @ (trust * seen.mean) ** 2 / information.sum() / slope, 0.5, 2)
        own = variance / seen.information - (variance - self.scales**2)
        target = expected + np.sqrt(variance) * seen.mean / seen.information
        return Sites(
            target - self.offset, self.counts * trust / (own * (1 if self.is_binary else noise))
        )

    def improve(self, times: int, rounds: int) -> None:
        """The location, with one scale for all rows."""
        for _ in range(times + 2 * self.is_binary):
            self.location.step(*self.sites(), rounds)
            for _ in range(0 if self.is_binary else 2):
                size = np.average(Truncated.of(*self.standardised()[0]).size, weights=self.counts)
                self.scales = np.maximum(self.scales * size / _MEAN_SIZE, _LEAST_SCALE)

    def move_to(self, intervals: Array, points: Array) -> None:
        """On to another axis, where the rows are at these points."""
        precision, self.intervals = self.sites().precision, intervals
        self.location.step(points, precision, 1)

    def improve_scale(self, design: Design, features: Array) -> None:
        """A new model of the log scale, by Fisher scoring on the rows' absolute sizes."""
        fit = self.log_scale = AdditiveFit(
            design, features, self.location.tally, np.log(self.scales).mean()
        )
        fit.variances *= 0.1
        fit.group_variance = 0.02
        for _ in range(2):
            intervals, _, variance = self.standardised()
            excess = np.minimum(Truncated.of(*intervals).size, _LARGEST_SIZE) / _MEAN_SIZE - 1
            noise = max(np.average(excess**2, weights=self.counts), 1e-3)
            # Intervals tell less than points, and so do rows whose group's location is uncertain.
            slope = np.clip(noise / (np.pi / 2 - 1), 0.3, 1) * self.scales**2 / variance
            fit.step(np.log(self.scales) + excess / slope, self.counts * slope**2 / noise, 3)
            self.scales = np.maximum(np.exp(fit.fitted + fit.cavity.mean), _LEAST_SCALE)
            self.settle()
