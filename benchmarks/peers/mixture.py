"""A small mixture of normals for each group, fitted to weighted points by gradient descent."""

import numpy as np
from scipy import special, stats

_PARTS, _STEPS, _RATE = 4, 600, 0.05


def mixture_logpdf(fit, x):
    return special.logsumexp(_log_parts(fit, x), axis=0)


def fit_mixture(points, weights):
    """(3, parts, 1, groups) logits, means and log sds, by Adam, from (points, groups) arrays."""
    mean = (weights * points).sum(axis=0)
    sd = np.sqrt((weights * (points - mean) ** 2).sum(axis=0))
    x, fit = (points - mean) / sd, np.zeros((3, _PARTS, 1, len(mean)))
    fit[1] = np.linspace(-1, 1, _PARTS)[:, None, None]
    first = second = 0
    for _ in range(_STEPS):
        owned, z = weights * special.softmax(_log_parts(fit, x), 0), (x - fit[1]) / np.exp(fit[2])
        slopes = (
            owned - weights * special.softmax(fit[0], 0),
            owned * z / np.exp(fit[2]),
            owned * (z**2 - 1),
        )
        gradient = np.sum(slopes, axis=2, keepdims=True)
        first, second = 0.9 * first + 0.1 * gradient, 0.99 * second + 0.01 * gradient**2
        fit += _RATE * first / np.sqrt(second + 1e-12)
        fit[2] = fit[2].clip(min=-3)  # or a part collapses onto one row
    return np.array([fit[0], mean + sd * fit[1], fit[2] + np.log(sd)])


def _log_parts(fit, x):
    return special.log_softmax(fit[0], axis=0) + stats.norm.logpdf(x, fit[1], np.exp(fit[2]))
