"""The link of counts over an exposure t: a row's mean is t exp(m(x)) times its group's rate.

So features only rescale exposures. The engine gives a law at a standard exposure, and how that
departs from a negative binomial is carried to other exposures by rank.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sparseprior.core.types import Array
from sparseprior.data.matrix import Records
from sparseprior.data.tally import Tally
from sparseprior.distributions.histogram import Histogram
from sparseprior.distributions.recording import Recording
from sparseprior.models.column.numeric import NumericModel
from sparseprior.models.families.counts import CELLS
from sparseprior.models.families.rates import Rates, Reference
from sparseprior.models.regression.link import Effects, Link, Standardised

# Counting noise washes out a departure at short exposures, and hides at the standard one what a
# long one would show. So past this ratio of exposures it fades, in proportion.
_FAITHFUL = 3.0
_STEEPEST = 0.95  # of the tilt that keeps a mean, so that no mass turns negative


class ExposureTable(NamedTuple):
    """A member for each draw of each group."""

    laws: Histogram  # at the standard exposure
    departures: Histogram  # their cdfs, as functions of their references' cdfs
    references: Reference  # (groups, draws)
    standard: Array  # (groups,)
    errors: Array  # (groups, draws), in the log of the rate


@dataclass(frozen=True, eq=False)
class Exposure(Link[Rates, ExposureTable]):
    centre: float  # the standard row's m
    spread: float  # the sd of the groups' log rates

    keeps_units = False

    def __post_init__(self) -> None:
        if not self.spread > 0:
            raise ValueError("The spreads of a regression are positive.")

    def rescaled(self, tally: Tally, own: Effects) -> Tally:
        rows = Records.of(tally)
        exposures = rows.exposure * np.exp((own.location - self.centre).clip(-200, 200))
        bare = rows._replace(exposure=exposures, features=rows.features[:, :0])
        return replace(tally, values=bare.matrix)

    def as_tally(
        self, engine: NumericModel, tally: Tally, rule: Recording, own: list[Effects]
    ) -> Tally:
        return self.rescaled(tally, own[0])

    def standardise(
        self, engine: NumericModel, tally: Tally, rule: Recording, own: list[Effects]
    ) -> Standardised[Rates]:
        observed = engine.families.observe(self.rescaled(tally, own[0]))
        assert observed.rates is not None
        shrinkage = 1 - np.log1p(observed.rates.reference.variation) / self.spread**2
        return Standardised(observed, observed.rates, [shrinkage.clip(min=0) * (tally.rows > 0)])

    def tabulate(
        self, levels: Rates, estimate: Histogram, draws: Histogram | None, errors: Array
    ) -> ExposureTable:
        laws, standard = estimate if draws is None else draws, levels.standard[:, None]
        reference = levels.reference.take(np.s_[:, None])
        reference = reference._replace(variation=reference.variation * (draws is None))
        reference = _matched(reference, laws, standard)
        flat = Reference(*(part.reshape(-1, 1) for part in reference))
        size = len(laws) // len(estimate)
        classical = flat.at(standard.repeat(size, axis=0)).laws(_cells(size))
        counts = classical.knots.reshape(len(laws), -1) - 0.5
        cdfs = laws.cdf(counts.T).T
        cdfs[counts == counts[:, -1:]] = 1
        departures = Histogram(
            classical.offsets, classical.cumulative, cdfs.ravel(), 0 * laws.steps
        )
        return ExposureTable(laws, departures, reference, levels.standard, errors[0])

    def laws(
        self,
        table: ExposureTable,
        group: Array,
        rule: Recording,
        effects: list[Effects],
        shares: Array,
        exposures: Array,
    ) -> Histogram:
        (location, _, variance), size = effects[0], shares.shape[2]
        members = (group[:, None] * size + np.arange(size)).ravel()
        shares = shares.mT.reshape(len(members), -1)
        logs = (location + variance / 2 - self.centre).repeat(size, axis=0) + table.errors.reshape(
            -1, 1
        )[members]
        exposures = exposures.repeat(size)[:, None] * np.exp(logs.clip(-200, 200))
        ratios = exposures / table.standard[group].repeat(size)[:, None]
        stays = ((abs(ratios - 1) < 1e-9) | (shares == 0)).all(axis=1)
        if stays.all():
            return table.laws.take(members)
        reference = Reference(*(part.reshape(-1, 1)[members] for part in table.references))
        variation = (1 + reference.variation) * np.exp(variance.repeat(size, axis=0)) - 1
        counts = reference._replace(variation=variation).at(exposures, shares)
        ratio = np.vecdot(shares, ratios)[:, None].clip(min=1e-300)
        kept = np.minimum(_FAITHFUL * np.minimum(ratio, 1 / ratio), 1)
        means = np.vecdot(shares, counts.means * (1 - counts.zeros))
        moved = _departed(counts.laws(_cells(size)), table.departures.take(members), kept, means)
        if stays.any():
            return moved.mixed(table.laws.take(members), np.where(stays, 2.0, -1.0))
        return moved

    def sample(
        self,
        engine: NumericModel,
        laws: Histogram,
        effects: list[Effects],
        rng: np.random.Generator,
    ) -> tuple[Array, Array]:
        assert engine.families.rates is not None
        exposures = rng.choice(engine.families.rates.exposures, effects[0].location.shape)
        values = engine.sample_at(laws, exposures, rng)
        return values, exposures / np.exp(effects[0].location - self.centre)


def _matched(reference: Reference, laws: Histogram, standard: Array) -> Reference:
    """For each of a group's laws: with its mean, and the zeros that counting cannot explain."""
    rates = laws.mean().reshape(len(standard), -1) / standard
    zeros = laws.cdf(np.zeros((1, len(laws)))).reshape(rates.shape)
    counts = reference._replace(rate=rates / (1 - reference.zeros)).at(standard)
    dispersions = counts.dispersions.clip(min=1e-9)
    by_chance = np.exp(-np.log1p(dispersions * counts.means) / dispersions)
    excess = zeros - reference.zeros - (1 - reference.zeros) * by_chance
    closed = (reference.zeros + excess * (1 - by_chance) ** 4).clip(0, 0.999)
    matched = reference._replace(rate=rates / (1 - closed), zeros=closed)
    return Reference(*np.broadcast_arrays(*matched))


def _cells(draws: int) -> int:
    """Draws can be coarser than an estimate, since only their spread is read."""
    return CELLS if draws == 1 else CELLS // 3


def _departed(classical: Histogram, departures: Histogram, kept: Array, means: Array) -> Histogram:
    """With that share of each departure, and tilted back to the mean that the exposure dictates."""
    edges, cdfs = (part.reshape(len(classical), -1) for part in classical.ragged[1:])
    departed = departures.cdf(cdfs.T).T
    departed[:, 0] = 0
    masses = np.diff(cdfs + kept * (departed - cdfs)).clip(min=0)
    counts = (edges[:, 1:] + edges[:, :-1]) / 2
    away = counts - np.vecdot(masses, counts)[:, None]
    tilt = np.tanh(away / np.sqrt(1 + 4 * np.vecdot(masses, away**2))[:, None])
    tilt -= np.vecdot(masses, tilt)[:, None]
    slopes = (means - np.vecdot(masses, counts)) / np.vecdot(masses, tilt * away).clip(min=1e-300)
    masses *= np.maximum(1 + slopes[:, None] * tilt, 1 - _STEEPEST)
    return Histogram.on_cells(edges, masses, 1.0, 0.0, classical.open_ends)
