"""The steps of learning, in order: columns, frames, shapes, and the experts' shares."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from sparseprior.core.progress import ticker
from sparseprior.core.types import Array
from sparseprior.data.tally import Tally
from sparseprior.learning import stacking
from sparseprior.learning.cross_fitting import Trial, cross_fit
from sparseprior.learning.outliers import fences, without_outliers
from sparseprior.learning.scale import Stated
from sparseprior.learning.vectors.calibration import overdispersion
from sparseprior.learning.vectors.columns import fit_columns
from sparseprior.learning.vectors.directions import find_basis
from sparseprior.learning.vectors.frames import FrameFit, Held, choose_firmness
from sparseprior.learning.vectors.shapes import fit_dictionary, fit_mixture, fit_shape
from sparseprior.models.vectors.experts import soft_counts
from sparseprior.models.vectors.frames import FramePrior, root
from sparseprior.models.vectors.model import Experts, VectorModel
from sparseprior.models.vectors.scores import Columns, Scores, totals

_MOST_NUMBERS, _MOST_ROWS = 20_000_000, 400  # of the table, and of a group
_MOST_HIDDEN = 100
_MOST_DICTIONARY_PARTS = 32
_BANDWIDTH, _JUDGING_ROWS, _SUFFICIENT_ROWS = 0.85, 150.0, 10_000.0
_VIEWS = 12
_CUTS = ndtri([0.01, 0.07, 0.2, 0.35, 0.5, 0.65, 0.8, 0.93, 0.99])[:, None]
_BELIEF_IN_EXPERTS = np.array([4.0, 1.0, 1.0])


class _Fold(NamedTuple):
    training: Scores
    held: Held
    shown: Scores
    hidden: Scores


def learn_vectors(
    tally: Tally, stated: Stated, names: tuple[str, ...], rng: np.random.Generator
) -> VectorModel:
    """The prior of these groups, whose rows have two or more columns."""
    tick = ticker("Learning", 4)
    tally = _thinned(tally, rng)
    ends = fences(tally)
    tally = _comparable(without_outliers(tally, ends))
    first = fit_columns(tally, stated, ends, rng)
    columns, scores, fit = _fit_frames(first, tally)
    tick()
    splits = int(np.clip(30_000 // (len(fit.basis) + 8 * fit.basis.shape[1] ** 2), 20, 80))
    trials = cross_fit(tally, lambda kept, _: _fit_frames(first, tally.take(kept)), splits, rng)
    folds = [_fold(trial, rng) for trial in trials]
    tick()
    firmness = choose_firmness([fold.held for fold in folds])
    tick()
    tried = [
        (fold, _fit_experts(fold.training, fold.held.fit.prior(firmness), rng)) for fold in folds
    ]
    record = stacking.Record.joined([_record(*each, rng) for each in tried])
    weights = stacking.fit_weights(record, _BELIEF_IN_EXPERTS)
    names = names if len(names) == len(columns) else ()
    unchecked = [
        (
            VectorModel(trial.fit[0], experts, weights, np.ones(len(weights.sizes))),
            trial.shown,
            trial.hidden,
        )
        for trial, (_, experts) in zip(trials, tried, strict=True)
    ]
    experts = _fit_experts(scores, fit.prior(firmness), rng)
    factors = overdispersion(unchecked, weights.sizes, rng)
    tick()
    return VectorModel(columns, experts, weights, factors, names)


def _comparable(tally: Tally) -> Tally:
    """The groups that have rows. Unless two have several, there is nothing to do but pool them."""
    if (tally.rows > 1).sum() >= 2:
        return tally.take(np.flatnonzero(tally.rows))
    pool = Tally.of(np.zeros_like(tally.group), tally.values, tally.counts, 1)
    return pool.take(np.zeros(2, np.int64))


def _thinned(tally: Tally, rng: np.random.Generator) -> Tally:
    most = np.clip(_MOST_NUMBERS // (len(tally) * tally.values.shape[1]), 4, _MOST_ROWS)
    return tally.split(int(most), rng)[0]


def _fit_frames(columns: Columns, tally: Tally) -> tuple[Columns, Scores, FrameFit]:
    """Wide columns come back rescaled to suit the basis."""
    scores = columns.scored(tally)
    scale, basis = find_basis(scores)
    if (scale != 1).any():
        columns = replace(columns, warp=columns.warp.standardised(np.zeros(len(scale)), scale))
        scores = columns.scored(tally)
    return columns, scores, FrameFit(scores.moments(basis), basis)


def _fold(trial: Trial[tuple[Columns, Scores, FrameFit]], rng: np.random.Generator) -> _Fold:
    columns, training, fit = trial.fit
    shown = columns.scored(trial.shown)
    hidden = columns.scored(trial.hidden.split(_MOST_HIDDEN, rng)[0])
    return _Fold(
        training, Held(fit, shown.moments(fit.basis), hidden.moments(fit.basis)), shown, hidden
    )


def _fit_experts(scores: Scores, prior: FramePrior, rng: np.random.Generator) -> Experts:
    basis, tally, points = prior.basis, scores.tally, scores.jittered(rng)
    frames = prior.condition(scores.moments(basis)).expected
    inside = ((points - frames.mean[tally.group]) / frames.stretch(basis)[tally.group]) @ basis
    whiten = np.linalg.inv(root(frames.core))
    parts = np.split(inside, tally.offsets[1:-1])
    residuals = np.vstack([part @ matrix.T for part, matrix in zip(parts, whiten, strict=True)])
    shape = fit_shape(residuals, tally.counts, rng)
    pool = fit_mixture(points @ basis, tally.counts, _MOST_DICTIONARY_PARTS, rng)
    dictionary = fit_dictionary(pool, soft_counts(pool, scores, basis), rng)
    return Experts(prior, shape, dictionary, _BANDWIDTH, _JUDGING_ROWS, _SUFFICIENT_ROWS)


def _record(fold: _Fold, experts: Experts, rng: np.random.Generator) -> stacking.Record:
    """How the experts, fitted without the fold, predict its hidden rows along some views.

    The joint density would be a poor judge: in many columns it always prefers the smoothest.
    """
    basis, opinions = fold.held.fit.basis, experts.consult(fold.shown)
    hidden, frames = fold.hidden.tally, opinions.own.frames
    points, covariances = fold.hidden.jittered(rng), frames.covariance_within(basis)
    chances, weights = [], []
    for view in _views(basis, rng):
        inside = view @ basis
        variance = inside @ covariances @ inside + frames.variances @ (view - basis @ inside) ** 2
        cuts = frames.mean @ view + np.sqrt(variance) * _CUTS
        cdfs = np.stack([answer.along(view).cdf(cuts).T for answer in opinions.answers], axis=2)
        cdfs[:, :, 2] += opinions.own.smooth_share[:, None] * (cdfs[:, :, 0] - cdfs[:, :, 2])
        chances.append(np.diff(cdfs, axis=1, prepend=0, append=1).clip(min=0))
        cell = (points @ view > cuts[:, hidden.group]).sum(axis=0)
        weights.append(totals(hidden, np.eye(len(_CUTS) + 1)[cell]) / _VIEWS)
    rows = fold.shown.tally.rows
    return stacking.Record(rows, opinions.log_evidence, np.hstack(chances), np.hstack(weights))


def _views(basis: Array, rng: np.random.Generator) -> Array:
    """(views, columns): single columns, and random directions within the basis and anywhere."""
    columns, rank = basis.shape
    single = np.eye(columns)[rng.permutation(columns)[: _VIEWS // 3]]
    inside = rng.standard_normal((_VIEWS // 3, rank)) @ basis.T
    anywhere = rng.standard_normal((_VIEWS - len(single) - len(inside), columns))
    return np.vstack([single, inside, anywhere])
