"""The pooled distribution over cells: smooth where the counts are only noise, rough where not."""

import numpy as np
from scipy.special import gammaln, ndtri

from sparseprior.core.types import Array
from sparseprior.models.column.cells import Cells

_WAVES, _ROUNDS = 32, 12  # about a wave to five cells; the fit settles in fewer rounds
_GAMMA_SHAPES = np.geomspace(0.25, 16384, 9)[:, None]  # from the raw counts to the curve alone
_LEAST_MASS = 1e-12  # keeps every log finite
_END_BANDWIDTH, _END_ROWS = 0.2, 60.0  # in normal scores; past so many rows, the curve stands
_ROWS_BEYOND = 0.3  # ranks would put a whole row there, but many columns end at a bound


def pooled_masses(cells: Cells, step: float, counts: Array, *, is_closed: bool = False) -> Array:
    """Positive masses from the counts in each cell, with tails past the outermost rows."""
    first, last = np.flatnonzero(counts)[[0, -1]]
    inside = np.arange(first, last + 1)
    widths = cells.widths[inside]
    plain = inside[(widths > 0) & ~_is_spike(counts[inside], widths, step)]
    masses = counts.astype(float)
    if np.count_nonzero(counts[plain]) > 2:
        masses[plain] = _denoised(counts[plain], cells.widths[plain])
    masses[inside] += 0.25 * widths / max(widths.sum(), 1e-300) / len(inside)
    upper = cells.edges[last + 1 :], cells.edges[inside], counts[inside]
    masses[last + 1 :] = _tail(*upper, is_closed)
    flipped = -cells.edges[first::-1], -cells.edges[inside + 1][::-1], counts[inside][::-1]
    masses[:first] = _tail(*flipped, is_closed)[::-1]
    masses = np.maximum(masses / masses.sum(), _LEAST_MASS)
    # Dropping the last digits drops all trace of the units, which fitting could otherwise amplify.
    pooled: Array = (masses / masses.sum()).astype(np.float32).astype(np.float64)
    return pooled


def _is_spike(counts: Array, widths: Array, step: float) -> Array:
    """Single steps far denser than both neighbours, which smoothing would smear."""
    density = np.pad((counts + 3) / np.maximum(widths, 1e-300), 1)
    spike: Array = (widths < 1.5 * step) & (
        density[1:-1] > 5 * np.maximum(density[:-2], density[2:])
    )
    return spike


def _denoised(counts: Array, widths: Array) -> Array:
    """Posterior means of Poisson rates that are gamma around a smooth curve.

    The gamma's shape is that of the likeliest negative binomial.
    """
    smooth = _smoothed(counts, widths).clip(min=1e-9)
    share = smooth / (smooth + _GAMMA_SHAPES)
    score = gammaln(counts + _GAMMA_SHAPES) - gammaln(_GAMMA_SHAPES)
    score += counts * np.log(share) + _GAMMA_SHAPES * np.log(
        _GAMMA_SHAPES / (smooth + _GAMMA_SHAPES)
    )
    shape = _GAMMA_SHAPES[score.sum(axis=1).argmax()]
    denoised: Array = smooth * (shape + counts) / (shape + smooth)
    return denoised


def _smoothed(counts: Array, widths: Array) -> Array:
    """A Poisson regression of the density, with waves that are penalised by empirical Bayes.

    The log density of most laws is close to a parabola in their normal score, tails included.
    """
    padded = counts + 0.02 * counts.mean()
    score = ndtri((padded.cumsum() - padded / 2 + 0.25) / (padded.sum() + 0.5))
    middles = widths.cumsum() - widths / 2
    low, median, high = np.interp([-1.3, 0, 1.3], score, middles)
    distance = np.arcsinh((middles - median) / (high - low))
    place, orders = (distance - distance[0]) / np.ptp(distance), np.arange(1, _WAVES + 1)
    basis = np.column_stack([np.vander(score, 3), np.cos(np.pi * np.outer(place, orders))])
    expected, amplitude = counts + 0.5, 1.0
    for _ in range(_ROUNDS):
        precision = np.append([1e-4] * 3, orders**3.0 / amplitude)
        inverse = np.linalg.inv((basis.T * expected) @ basis + np.diag(precision))
        fitted = inverse @ basis.T @ (expected * np.log(expected / widths) + counts - expected)
        moved = basis @ fitted - np.log(expected / widths)
        expected = expected * np.exp(moved.clip(-10, 2))
        # MacKay's update, by the effective number of waves.
        effective = (1 - inverse.diagonal() * precision)[3:].sum()
        amplitude *= (fitted[3:] ** 2 @ precision[3:] + 1e-3) / (effective + 1e-3)
    # The last few rows at each end keep their share, which a curve fitted to the bulk may miss.
    kernel = np.exp(-((np.subtract.outer(score, score) / _END_BANDWIDTH) ** 2) / 2)
    for _ in range(6):
        near = kernel @ expected
        pseudocount = 0.3 + near**2 / _END_ROWS
        expected = expected * (kernel @ counts + pseudocount) / (near + pseudocount)
    smooth: Array = expected * counts.sum() / expected.sum()
    return smooth


def _tail(edges: Array, starts: Array, counts: Array, is_closed: bool) -> Array:
    """Part of a row beyond the data, falling off like a Pareto tail at the pace of the last rows.

    It is less where many rows are tied at the end, which is then likely a bound; unless the bounds
    are known, as for events that have yet to happen, which get a row by Laplace's rule.
    """
    if len(edges) < 2:
        return np.zeros(0)
    tenth_last = starts[::-1][min(int(np.cumsum(counts[::-1]).searchsorted(10)), len(counts) - 1)]
    pace = max(edges[0] - tenth_last, edges[1] - edges[0]) / 2.5
    shares: Array = -np.diff((1 + (edges - edges[0]) / (5 * pace)) ** -5.0)
    rows: float = _ROWS_BEYOND / max(counts[-1] / 3, 1) ** 0.5
    return shares * (1 / max(shares.sum(), 0.5) if is_closed else rows)
