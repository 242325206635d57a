"""The learned prior for several numeric columns."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sparseprior.core.errors import InputError
from sparseprior.core.types import Array, Kind
from sparseprior.data.tally import Tally
from sparseprior.distributions.recording import Recording
from sparseprior.distributions.vectors.gaussians import column_variances
from sparseprior.distributions.vectors.joint import Vectors
from sparseprior.distributions.vectors.mixtures import Mixtures
from sparseprior.models.atoms import pick
from sparseprior.models.model import Model
from sparseprior.models.vectors.experts import Dictionary, OwnRows, Shape, blurred, soft_counts
from sparseprior.models.vectors.frames import FramePosterior, FramePrior, Frames, root
from sparseprior.models.vectors.misfit import misfit
from sparseprior.models.vectors.scores import Columns, Scores
from sparseprior.models.weights import StackingWeights, by_size

_NUMBERS_PER_BLOCK = 2**15


class Opinions(NamedTuple):
    """What the shape, the dictionary and the groups' own rows say, in that order."""

    answers: list[Mixtures]
    log_evidence: Array  # (groups, 3)
    posterior: FramePosterior
    counts: Array  # (groups, parts of the dictionary)
    own: OwnRows


@dataclass(frozen=True, eq=False)
class Experts:
    frames: FramePrior
    shape: Shape
    dictionary: Dictionary
    bandwidth: float  # of the kernels, times rows ** (-1/5)
    judging_rows: float  # more rows than this make a slight misfit certain, but no worse
    sufficient_rows: float  # past this, a group's own rows take over whatever the fit

    def __post_init__(self) -> None:
        ranks = {shape.means.shape[1] for shape in (self.shape, self.dictionary.shape)}
        if ranks != {self.frames.basis.shape[1]}:
            raise ValueError("The shapes do not fit the basis.")

    def consult(self, scores: Scores) -> Opinions:
        basis, rows = self.frames.basis, scores.tally.rows
        posterior = self.frames.condition(scores.moments(basis))
        frames = posterior.predictive(basis)
        counts = soft_counts(self.dictionary.shape, scores, basis)
        shared = [self.shape.placed(frames, basis), self.dictionary.mean(counts, basis)]
        misfits = misfit(shared, scores, frames)
        own = OwnRows(scores, frames, basis, misfits[:, 0], self.bandwidth)
        of_own = np.where(rows > 0, np.log1p((rows / self.sufficient_rows) ** 2), -np.inf)
        against = misfits / 2 / np.maximum(rows / self.judging_rows, 1)[:, None]
        log_evidence = np.column_stack([-against, of_own])
        return Opinions([*shared, own.mean()], log_evidence, posterior, counts, own)


class Directions(NamedTuple):
    """The directions in which the groups' means differ, the strongest first."""

    loadings: Array  # (directions, columns): unit vectors on the standardised scores
    spread: Array  # (directions,): the sd of the means, in sds of one column within a group


@dataclass(frozen=True, eq=False)
class VectorModel(Model):
    columns: Columns
    experts: Experts
    weights: StackingWeights
    overdispersion: Array  # at each of the weights' sizes: the factor on the variance of draws
    names: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        columns = len(self.columns)
        if len(self._basis) != columns or len(self.names) not in (0, columns):
            raise ValueError(f"The basis or the names do not fit {columns} columns.")
        if self.weights.experts != 3 or self.overdispersion.shape != self.weights.sizes.shape:
            raise ValueError("The weights do not fit three experts and their overdispersion.")

    @property
    def kind(self) -> Kind:
        return "vector"

    @property
    def block_size(self) -> int:
        columns, rank = self._basis.shape
        return int(np.clip(_NUMBERS_PER_BLOCK // (columns + rank**2), 8, 256))

    @property
    def checked_rows(self) -> float:
        return float(self.weights.sizes[-1])

    def describe(self) -> str:
        count = len(self.directions().spread)
        plural = "" if count == 1 else "s"
        return f"{len(self.columns):,} columns whose means differ in {count} direction{plural}"

    def directions(self) -> Directions:
        """Those that are not slight beside the first, or beside the spread within groups."""
        frames = self.experts.frames
        between = frames.blur + frames.means.T @ frames.means / len(frames.means)
        turn, variances, _ = np.linalg.svd(between, hermitian=True)
        kept = variances > np.clip(variances[0], 1, 10) / 50
        loadings = (self._basis @ turn[:, kept]).T
        largest = loadings[np.arange(len(loadings)), np.abs(loadings).argmax(axis=1)]
        return Directions(loadings * np.sign(largest)[:, None], np.sqrt(variances[kept]))

    def admit(self, tally: Tally) -> Tally:
        columns, given = len(self.columns), tally.values.shape[1:]
        if not len(tally.values):
            return replace(tally, values=np.zeros((0, columns)))
        if given != (columns,):
            names = f" ({', '.join(self.names)})" if 0 < len(self.names) <= 8 else ""
            raise InputError(
                f"This prior is for rows of {columns:,} columns{names}, but these have "
                f"{given[0] if given else 1:,}. Pass values of shape (rows, {columns})."
            )
        self.columns.scale.check(tally.values, self.names)
        return tally

    def mean(self, tally: Tally) -> Vectors:
        opinions, shares, recording = self._consult(tally)
        return self._recorded(Mixtures.blended(opinions.answers, shares), recording, 1)

    def draw(self, tally: Tally, size: int, rng: np.random.Generator) -> Vectors:
        """Each draw is one expert's, so the draws also show where the experts disagree."""
        opinions, shares, recording = self._consult(tally)
        expert = rng.permuted(pick(shares, size, rng), axis=1).ravel()
        shaped = expert == 0
        # One frame is drawn even if none is needed, for the other members to point at.
        group = np.append(np.flatnonzero(shaped) // size, 0)
        factor = by_size(tally.rows, self.weights.sizes, self.overdispersion[:, None])[:, 0]
        frames = opinions.posterior.overdispersed(factor).draw(self._basis, group, rng)
        worth = (self.experts.dictionary.atom_rows + tally.rows) / factor
        placed = blurred(self.experts.shape.placed(frames, self._basis), worth[group], rng)
        draws = [
            placed.take(shaped.cumsum() - 1),
            self.experts.dictionary.draw(opinions.counts, worth, self._basis, size, rng),
            opinions.own.draw(factor, size, rng),
        ]
        return self._recorded(Mixtures.blended(draws, np.eye(3)[expert]), recording, size)

    def centres(self, size: int, rng: np.random.Generator) -> tuple[Vectors, Array]:
        """The shape in the atoms' frames, whose means vary only where the groups' really do."""
        prior, loadings = self.experts.frames, self.directions().loadings
        atom = np.resize(rng.permutation(len(prior.means)), size)
        noise = rng.standard_normal((size, len(prior.blur))) @ root(prior.blur).T
        means = prior.centre + (prior.means[atom] + noise) @ (loadings @ self._basis).T @ loadings
        frames = Frames(means, column_variances(self._basis, prior.cores[atom]), prior.cores[atom])
        mixtures = self.experts.shape.placed(frames, self._basis)
        recording = self.columns.scale.recordings(self.admit(Tally.empty()))
        return self._recorded(mixtures, recording, size), np.full(size, 1 / size)

    @property
    def _basis(self) -> Array:
        return self.experts.frames.basis

    def _consult(self, tally: Tally) -> tuple[Opinions, Array, Recording]:
        tally = self.admit(tally)
        opinions = self.experts.consult(self.columns.scored(tally))
        shares = self.weights(tally.rows, opinions.log_evidence)
        shares += np.outer(shares[:, 2] * opinions.own.smooth_share, [1, 0, -1])
        return opinions, shares, self.columns.scale.recordings(tally)

    def _recorded(self, mixtures: Mixtures, recording: Recording, per_group: int) -> Vectors:
        group = np.arange(len(mixtures)) // per_group
        return Vectors(mixtures, self.columns.warp, recording, group, self.names)
