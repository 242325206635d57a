"""Fitting the location and the log scale of latent values that are seen as intervals."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr

from sparseprior.core.types import Array
from sparseprior.learning.features.additive import AdditiveFit
from sparseprior.models.features.design import Additive, Design

_NARROW = 0.3  # in standard deviations; such an interval counts as its middle
_HUBER, _LEAST_INFORMATION = 2.0, 1e-3
_MEAN_SIZE = np.sqrt(2 / np.pi)  # of a standard normal
_LARGEST_SIZE, _LEAST_SCALE = 6.0, 1e-4
_USUAL_SCALE_SPREAD = 0.2
_LEAST_EVIDENCE = 3.0  # nats


class Truncated(NamedTuple):
    """Of a standard normal that is known to lie in an interval."""

    mean: Array
    information: Array  # one less its variance
    size: Array  # its mean absolute value
    is_narrow: Array

    @classmethod
    def of(cls, low: Array, high: Array) -> "Truncated":
        narrow = high - low < _NARROW
        mean, information = np.zeros(len(low)), np.ones(len(low))
        np.add(low / 2, high / 2, out=mean, where=narrow)
        size, wide = abs(mean), np.flatnonzero(~narrow)
        side = np.where(low[wide] > -high[wide], -1.0, 1.0)  # the lower tail has the digits
        a, b = np.sort(side * [low[wide], high[wide]], axis=0).clip(-60, 60)
        a = np.minimum(a, b - _NARROW)
        log_mass = (upper := log_ndtr(b)) + np.log1p(-np.exp(log_ndtr(a) - upper))
        at_a, at_b, at_0 = (
            np.exp(-(x**2) / 2 - 0.919 - log_mass) for x in (a, b, np.minimum(b, 0))
        )
        mean[wide] = side * (at_a - at_b)
        information[wide] = ((at_a - at_b) ** 2 + b * at_b - a * at_a).clip(_LEAST_INFORMATION, 1)
        size[wide] = 2 * at_0 - at_a - at_b
        return cls(mean, information, size, narrow)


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
    def row_scales(self) -> Array:
        return self.scales if self.log_scale is None else np.exp(self.log_scale.fitted)

    def widen(self, design: Design, features: Array) -> None:
        self.location = self.location.widened(design, features)
        self.location.step(*self.sites(), 3)

    def add(self, offset: Array) -> None:
        self.offset = self.offset + offset
        self.location.step(*self.sites(), 1)

    def log_scale_model(self) -> Additive:
        return self.log_scale.additive() if self.log_scale else Additive(Design(()), np.zeros(1))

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
    def optimism(self) -> float:
        """How much smaller the training rows' residuals are than the noise."""
        of_rows = [not term.of_group for term in self.location.design.terms]
        rows = max(float(self.counts.sum()) - self.location.groups, 1)
        spent = self.location.spent @ of_rows + (
            self.log_scale.spent.sum() if self.log_scale else 0
        )
        return 1 / math.sqrt(1 - min(float(spent) / rows, 0.5))

    def standardised(self) -> tuple[Array, Array, Array]:
        """The intervals against what the other rows expect of each, with that mean and variance."""
        expected = self.locations + self.location.cavity.mean
        variance = self.scales**2 + self.location.cavity.variance
        return (self.intervals - expected) / np.sqrt(variance), expected, variance

    def sites(self) -> Sites:
        """A far row weighs less, so that it pulls no harder than one at two sds (Huber)."""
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
            # Intervals tell less than points, and so do rows whose group's location is in doubt.
            slope = np.clip(noise / (np.pi / 2 - 1), 0.3, 1) * self.scales**2 / variance
            fit.step(np.log(self.scales) + excess / slope, self.counts * slope**2 / noise, 3)
            self.scales = np.maximum(np.exp(fit.fitted + fit.cavity.mean), _LEAST_SCALE)
            self.settle()

    def gain(self) -> float:
        """About how many nats a row the features are worth, or 0 if they may be worth none."""
        evidence = [fit.evidence() for fit in (self.location, self.log_scale) if fit]
        if max(evidence) < _LEAST_EVIDENCE and not self.offset.any():
            return 0.0
        location, log_scale = (
            np.cov(one, aweights=self.counts, bias=True)
            for one in (self.locations, np.log(self.row_scales))
        )
        noise = np.average(self.scales**2, weights=self.counts)
        return float(np.log1p(location / noise) / 2 + log_scale)

    def group_spreads(self) -> tuple[float, float]:
        """Of the groups' locations and of their log scales."""
        return (
            self.location.doubtful_spread(),
            self.log_scale.doubtful_spread(_USUAL_SCALE_SPREAD) if self.log_scale else 1e-4,
        )
