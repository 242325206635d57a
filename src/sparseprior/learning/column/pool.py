"""The pooled distribution over cells: smooth where the counts are only noise, rough where not."""

import numpy as np
from scipy.special import gammaln

from sparseprior.core.types import Array
from sparseprior.models.column.cells import Cells

_BANDWIDTHS = (1.0, 2.0, 4.0, 8.0, 16.0, 32.0)  # in cells
_FIRMNESS = np.geomspace(0.25, 16384, 9)[:, None]
_LEAST_MASS = 1e-12


def pooled_masses(cells: Cells, by_group: Array) -> Array:
    """Positive masses from (groups, cells) counts, with tails past the outermost rows."""
    counts = by_group.sum(axis=0)
    first, last = np.flatnonzero(counts)[[0, -1]]
    inside = np.arange(first, last + 1)
    widths = cells.widths[inside]
    plain = inside[(widths > 0) & ~_is_spike(counts[inside], widths, cells.scale.step)]
    masses = counts.astype(float)
    if np.count_nonzero(counts[plain]) > 2:
        masses[plain] = _denoised(counts[plain], cells.widths[plain])
    masses[inside] += 0.25 * widths / max(widths.sum(), 1e-300) / len(inside)
    masses[last + 1 :] = _tail(cells.edges[last + 1 :], cells.edges[inside], counts[inside])
    flipped = -cells.edges[first::-1], -cells.edges[inside + 1][::-1], counts[inside][::-1]
    masses[:first] = _tail(*flipped)[::-1]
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
    """Counts shrunk to a smooth curve. Bandwidth and shrinkage best predict each cell left out."""
    apart = np.subtract.outer(np.arange(len(counts)), np.arange(len(counts)))
    fits = []
    for bandwidth in _BANDWIDTHS:
        kernel = np.exp(-np.minimum((apart / bandwidth) ** 2 / 2, 60))
        others = _smoothed(counts, widths, kernel * (apart != 0))
        share = others / (others + _FIRMNESS)
        score = gammaln(counts + _FIRMNESS) - gammaln(_FIRMNESS)
        score += counts * np.log(share) + _FIRMNESS * np.log1p(-share)
        fits.append((score.sum(axis=1).max(), _FIRMNESS[score.sum(axis=1).argmax()], kernel))
    _, firmness, kernel = max(fits, key=lambda fit: fit[0])
    smooth = _smoothed(counts, widths, kernel)
    denoised: Array = smooth * (firmness + counts) / (firmness + smooth)
    return denoised


def _smoothed(counts: Array, widths: Array, kernel: Array) -> Array:
    """Local averages of the density, each pass correcting the bias of the one before."""
    expected: Array = widths / widths.sum()
    for _ in range(3):
        expected = expected * (kernel @ counts + 0.05) / (kernel @ expected + 0.05 / counts.sum())
    return expected


def _tail(edges: Array, starts: Array, counts: Array) -> Array:
    """Half a row beyond the data, falling off like a Pareto tail at the pace of the last rows."""
    if len(edges) < 2:
        return np.zeros(0)
    tenth_last = starts[::-1][min(int(np.cumsum(counts[::-1]).searchsorted(10)), len(counts) - 1)]
    pace = max(edges[0] - tenth_last, edges[1] - edges[0]) / 2.5
    masses: Array = -0.5 * np.diff((1 + (edges - edges[0]) / (5 * pace)) ** -5.0)
    return masses
