"""The law of the sum of a group's next rows, which all come from the same unknown law."""

from functools import partial

import numpy as np
from scipy.special import ndtr

from sparseprior.core.errors import InputError
from sparseprior.core.types import Array
from sparseprior.distributions.discrete import are_numbers, has_categories
from sparseprior.distributions.distribution import Distribution, cut_from
from sparseprior.distributions.histogram import Histogram
from sparseprior.posterior.bins import Bins, dealt
from sparseprior.posterior.intervals import Column
from sparseprior.posterior.sampler import Sampler

_CUTS = ndtr(np.r_[-6, -4, -3.2, np.linspace(-2.6, 3, 24), 3.4, 3.9, 4.5])
_WITHIN = (np.arange(24) + 0.5) / 24  # where each bin's own spread is read
_KNOTS = ndtr(np.linspace(-4, 4, 129))
_REPEATS = 6  # simulated sums for each draw


def total(sampler: Sampler, rows: int, column: Column, *, single: bool) -> Distribution:
    make = partial(_of_block, sampler, rows, column)
    laws = Distribution(partial(cut_from, make, sampler.blocks), sampler.blocks, single=single)
    laws._block(sampler.blocks[0])  # what has no sum is refused now, and not at its first use
    return laws


def _of_block(sampler: Sampler, rows: int, column: Column, block: slice) -> Histogram:
    """Rows are dealt to bins, and what a bin's rows add up to is about normal."""
    own = sampler.of(block)
    (estimate, draws), rng = own.views(column), own.rng
    if has_categories(estimate) and not are_numbers(estimate.categories()):
        raise InputError("There is no total of categories that are not numbers.")
    bins = Bins.of(estimate, draws, _CUTS)
    levels = bins.levels[:-1] + np.diff(bins.levels, axis=0) * _WITHIN[:, None, None]
    values = estimate.icdf(levels.reshape(-1, len(estimate)).clip(1e-12, 1 - 1e-12))
    values = values.reshape(levels.shape).astype(float)
    moments = np.stack([f(values, axis=0).T for f in (np.mean, np.var, np.min, np.max)], axis=1)
    counts = dealt(bins.chances, rows, _REPEATS, rng)
    mean, variance, least, most = (moments @ counts).swapaxes(0, 1)
    sums = (mean + np.sqrt(variance) * rng.normal(size=mean.shape)).clip(least, most)
    if isinstance(estimate, Histogram):
        return _of_sample(sums, estimate.steps, rows * estimate.origin)
    return _of_sample(sums, 1.0 * (values % 1 == 0).all(axis=(0, 1)), 0.0)


def _of_sample(sums: Array, steps: Array, origin: float) -> Histogram:
    """Linear between some order statistics. Each keeps its own mass if it is rounded or tied."""
    step, size = steps[:, None], sums.shape[1]
    rounded = origin + step * np.round((sums - origin) / np.where(step > 0, step, 1))
    ordered = np.sort(np.where(step > 0, rounded, sums))
    chosen = ordered[:, np.unique((_KNOTS * size).astype(np.int64))]
    counts = np.array(
        [
            [own.searchsorted(at, "left"), own.searchsorted(at, "right")]
            for own, at in zip(ordered, chosen, strict=True)
        ],
        float,
    ).swapaxes(1, 2)
    lone = (np.diff(counts) == 1) & (step[..., None] == 0)
    cdfs = np.where(lone, counts[..., :1] / (size - 1), counts / size).reshape(len(sums), -1)
    knots = (chosen[..., None] + step[..., None] * [-0.5, 0.5]).reshape(len(sums), -1)
    masses = np.diff(np.maximum.accumulate(cdfs, axis=1))
    return Histogram.on_cells(np.maximum.accumulate(knots, axis=1), masses, steps, origin)
