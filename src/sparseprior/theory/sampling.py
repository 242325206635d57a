"""From a density to a sampler (Theorem 5.1), and from a sampler to an estimate (Theorem 4.1)."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sparseprior.core.errors import InputError
from sparseprior.core.types import Array, Seed
from sparseprior.data.labels import Lookup
from sparseprior.distributions.assorted import member
from sparseprior.distributions.batch import Batch
from sparseprior.distributions.discrete import as_masses, has_categories
from sparseprior.posterior.risk import Risk
from sparseprior.posterior.simulation import Simulation

_MOST_PROPOSALS_AT_ONCE = 1_000_000
_LEAST_ACCEPTANCE = 1e-6
_TRUE_DRAWS_PER_DRAW = 10

Sampler = Callable[[Array, int, np.random.Generator], Array]
Cells = Array | Callable[[Array], Array] | None


class SamplerRisk(NamedTuple):
    """`floor` is what a perfect sampler scores from as many draws: the most that they add."""

    value: float
    standard_error: float
    floor: float


def rejection(
    density: Callable[[Array], Array],
    proposal: Batch,
    envelope: float,
    size: int,
    rng: np.random.Generator,
) -> Array:
    kept: list[Array] = []
    found = tried = 0
    most = _MOST_PROPOSALS_AT_ONCE // max(proposal.event_shape, default=1)
    while found < size or not kept:
        if (found + 10) < _LEAST_ACCEPTANCE * tried:
            raise InputError(
                f"Only {found} of {tried:,} proposals were accepted. Lower the envelope, or choose "
                "a proposal that covers the density better."
            )
        count = min(int(1.2 * (size - found) * (tried + 1) / (found + 1)) + 16, most)
        points = proposal.sample(count, rng)
        chance = _acceptance(density, points[:, 0], proposal.pdf(points)[:, 0], envelope)
        kept.append(points[rng.random(count) < chance, 0])
        found, tried = found + len(kept[-1]), tried + count
    return np.concatenate(kept)[:size]


def risk_of_sampler(
    simulation: Simulation, sampler: Sampler, cells: Cells, draws: int, rng: Seed
) -> SamplerRisk:
    def loss(law: Batch, own: np.random.Generator) -> tuple[float, float]:
        samples = np.asarray(sampler(law.sample(simulation.rows, own)[:, 0], draws, own))
        if samples.shape != (draws, *law.event_shape) or (samples != samples).any():
            raise InputError(
                f"The sampler must return shape {(draws, *law.event_shape)} with nothing missing, "
                f"but returned shape {samples.shape}."
            )
        perfect = law.sample(draws, own)[:, 0]
        masses, found = _on_cells(law, cells, np.concatenate([samples, perfect]), own)
        return _total_variation(masses, found[:draws]), _total_variation(masses, found[draws:])

    def score(laws: Batch, own: np.random.Generator) -> Array:
        return np.array([loss(member(laws, trial), own) for trial in range(len(laws))])

    losses, floors = simulation.run(score, rng, threaded=False).T
    return SamplerRisk(*Risk.of(losses), float(floors.mean()))


def _acceptance(
    density: Callable[[Array], Array], points: Array, proposed: Array, envelope: float
) -> Array:
    heights = np.asarray(density(points), np.float64)
    if heights.shape != proposed.shape or not (heights >= 0).all():
        raise InputError("The density must return a number for each point, none negative or NaN.")
    ratios: Array = heights / proposed
    if ratios.max() > envelope * (1 + 1e-9):
        raise InputError(
            f"The envelope {envelope:g} is too low: at {points[ratios.argmax()]} the density is "
            f"{ratios.max():.6g} times that of the proposal."
        )
    return ratios / envelope


def _on_cells(
    law: Batch, cells: Cells, samples: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The true mass of each cell, and the cell of each sample."""
    if callable(cells):
        truth = law.sample(_TRUE_DRAWS_PER_DRAW * len(samples), rng)[:, 0]
        names, found = np.unique(cells(np.concatenate([samples, truth])), return_inverse=True)
        masses = np.bincount(found[len(samples) :], minlength=len(names)) / len(truth)
        return masses, found[: len(samples)]
    if cells is None and has_categories(law):
        known = as_masses(law)
        masses = np.append(known.unseen_mass(), known.masses[0])
        return masses, Lookup(known.labels).many(samples) + 1
    if cells is None or law.event_shape:
        raise InputError(
            "State the cells: cut points for numbers, or a function from rows to cell numbers."
        )
    return np.diff(law.cdf(cells[:, None])[:, 0], prepend=0, append=1), cells.searchsorted(samples)


def _total_variation(masses: Array, found: Array) -> float:
    return float(abs(masses - np.bincount(found, minlength=len(masses)) / len(found)).sum() / 2)
