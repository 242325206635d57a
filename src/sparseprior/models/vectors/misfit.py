"""Evidence that an expert's answer cannot be right for a group."""

import numpy as np

from sparseprior.core.types import Array
from sparseprior.distributions.vectors.gaussians import column_variances
from sparseprior.distributions.vectors.mixtures import Mixtures
from sparseprior.models.vectors.frames import Frames, chance_limit
from sparseprior.models.vectors.scores import Scores, totals

_FREQUENCIES = (1.0, 2.0, 3.5)  # in radians per standard deviation
_LEAST_ROWS = 12  # fewer cannot reject a shape


def misfit(answers: list[Mixtures], scores: Scores, frames: Frames) -> Array:
    """(groups, answers): how far the worst column's chi-square exceeds what chance allows.

    It compares the mean, and the characteristic function at a few frequencies, with those of the
    rows. The answers are made of pieces with one centre each.
    """
    tally = scores.trusted
    rows, scale = tally.rows[:, None], np.sqrt(frames.variances)
    parts = [_standardised(answer, frames.mean, scale) for answer in answers]
    worst = np.zeros((len(answers), *scale.shape))
    for found, (shares, centres, variances) in zip(worst, parts, strict=True):
        mean = (shares * centres).sum(axis=1)
        variance = (shares * (variances + (centres - mean[:, None]) ** 2)).sum(axis=1)
        found[:] = rows * ((scores.mean - frames.mean) / scale - mean) ** 2 / variance
    enough = rows >= _LEAST_ROWS
    if enough.any():
        standard = (tally.values - frames.mean[tally.group]) / scale[tally.group]
        blur = scores.blur / frames.variances[tally.group]
        for frequency in _FREQUENCIES:
            seen = totals(tally, _waves(standard, blur, frequency)) / np.maximum(rows, 1)
            for found, (shares, centres, variances) in zip(worst, parts, strict=True):
                expected = (shares * _waves(centres, variances, frequency)).sum(axis=1)
                np.maximum(found, enough * 2 * rows * np.abs(seen - expected) ** 2, out=found)
    return np.asarray(np.maximum(worst.max(axis=2).T - chance_limit(scale.shape[1]), 0))


def _standardised(answer: Mixtures, mean: Array, scale: Array) -> tuple[Array, Array, Array]:
    """The shares, centres and variances, as (groups, slots, columns) arrays."""
    table = answer.gaussians
    variances = table.stretch**2 * column_variances(table.basis, table.root @ table.root.mT)
    centres = (table.centres[answer.pieces] - mean[:, None]) / scale[:, None]
    return answer.shares[:, :, None], centres, variances[answer.pieces] / scale[:, None] ** 2


def _waves(centres: Array, variances: Array, frequency: float) -> Array:
    """The characteristic functions of Gaussians, in single precision for speed."""
    angle = (frequency * centres).clip(-1e6, 1e6).astype(np.float32)
    size = np.exp((-(frequency**2) / 2 * variances).clip(min=-50).astype(np.float32))
    return np.asarray(size * np.cos(angle) + 1j * (size * np.sin(angle)))
