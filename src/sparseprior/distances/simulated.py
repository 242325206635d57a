"""TV, Hellinger and KL from draws and densities, where nothing more exact is known."""

import numpy as np
from scipy.special import softmax

from sparseprior.core.threads import blocks
from sparseprior.core.types import Array
from sparseprior.distances.route import Measured, Metric, Route
from sparseprior.distributions.batch import Batch
from sparseprior.distributions.masses import Masses

_NUMBERS_AT_ONCE = 2_000_000
_SHARED_DRAWS = 4096


def route(first: Batch, second: Batch, metric: Metric) -> Route:
    at_once = max(1, _NUMBERS_AT_ONCE // (metric.size * max(first.event_shape, default=1)))

    def pairs(i: Array, j: Array) -> Measured:
        parts = blocks(len(i), at_once)
        return Measured.join([_measure(first.take(i[n]), second.take(j[n]), metric) for n in parts])

    return Route(pairs)


def on_shared_draws(batch: Batch, rng: np.random.Generator) -> Masses:
    """Each member as importance weights on one set of draws from the mixture of them all."""
    draws = batch.take(np.arange(_SHARED_DRAWS) * len(batch) // _SHARED_DRAWS).sample(1, rng)[0]
    at_once = max(1, _NUMBERS_AT_ONCE // (len(batch) * draws[0].size))

    def shares(part: slice) -> Array:
        at = np.broadcast_to(draws[part, None], (len(draws[part]), len(batch), *batch.event_shape))
        of_each_draw: Array = softmax(batch.logpdf(at), axis=1)
        return of_each_draw

    masses = np.concatenate([shares(part) for part in blocks(len(draws), at_once)]).T
    totals = np.maximum(masses.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    return Masses(np.arange(len(draws)), masses / totals)


def average(terms: Array) -> Measured:
    """The mean of independent terms along the first axis."""
    with np.errstate(invalid="ignore"):
        error = terms.std(axis=0, ddof=1) / np.sqrt(len(terms))
    return Measured(terms.mean(axis=0), np.nan_to_num(error), "simulated")


def root(square: Measured) -> Measured:
    """The square root, with an error that stays finite at zero."""
    value = np.maximum(square.value, 0.0)
    error = np.sqrt(value + square.standard_error) - np.sqrt(value)
    return Measured(np.sqrt(value), error, square.method)


def _measure(p: Batch, q: Batch, metric: Metric) -> Measured:
    def log_ratio(source: Batch) -> Array:
        draws = source.sample(metric.size, metric.generator)
        ratio: Array = p.logpdf(draws) - q.logpdf(draws)
        return ratio

    if metric.name == "kl":
        # Adding q/p - 1 would steady this, but is biased where q has mass outside p's support.
        found = average(log_ratio(p))
        return found._replace(value=np.maximum(found.value, 0.0))
    # Under the even mixture of p and q, both integrands lie in [0, 1].
    contrast = np.tanh(abs(np.stack([log_ratio(p), log_ratio(q)])) / 2)
    if metric.name == "tv":
        return average(contrast.mean(axis=0))
    return root(average((contrast**2 / (1 + np.sqrt(1 - contrast**2))).mean(axis=0)))
