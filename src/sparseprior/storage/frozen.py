"""What upgrades need to build parts that older files lack.

None of this may change, or use the models' code, which does: an old file must always become the
same parts.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import ndtr

from sparseprior.core.types import Array
from sparseprior.storage.archive import Part

Fields = dict[str, Any]

NORMAL_SCORES = np.linspace(-7, 7, 561)  # at which a shape gives its quantiles
NORMAL_IQR = 1.349


def rebuilt(value: Any, change: Callable[[str, Fields], Part]) -> Any:
    """The tree with each part changed, the innermost first."""
    if isinstance(value, Part):
        return change(value.tag, {name: rebuilt(one, change) for name, one in value.fields.items()})
    return tuple(rebuilt(one, change) for one in value) if isinstance(value, tuple) else value


def warp(knots: Array, scores: Array) -> Part:
    return Part("warp", {"offsets": np.array([0, len(knots)]), "knots": knots, "scores": scores})


def location_scale(
    axis: Part, prior: dict[str, float], shapes: list[Array], weights: Array, forgiveness: float
) -> Part:
    """Of version 2, from each shape's quantiles. Its atoms are the shapes on a grid of nodes."""
    frame = np.sinh(np.linspace(-4.8, 4.8, 81)) - 1e-5
    shifts, stretches = (
        0.08 * np.sinh(np.linspace(-end, end, n)) for end, n in ((4.2, 17), (3.6, 13))
    )
    areas = np.outer(np.gradient(shifts), np.gradient(stretches) * np.exp(stretches))
    shift, stretch = (part.reshape(-1, 1) for part in np.meshgrid(shifts, stretches, indexing="ij"))
    standard = frame / np.exp(stretch) - shift
    trace = 1e-7 * np.diff(np.arctan(frame / 2)) / (1 + np.abs(frame[1:] * frame[:-1]))
    masses = []
    for quantiles in shapes:
        median, scale = median_and_scale(quantiles)
        masses.append(np.diff(ndtr(np.interp(median + standard * scale, quantiles, NORMAL_SCORES))))
    atoms = {
        "masses": (np.concatenate(masses) + trace).astype(np.float32),
        "weights": np.outer(weights, areas).ravel(),
        "forgiveness": forgiveness,
        "sampled": True,
    }
    parts = {"axis": axis, "prior": Part("hyperprior", prior), "atoms": Part("atoms", atoms)}
    nodes = np.hstack([shift * np.exp(stretch), stretch]).T.copy()
    return Part("location scale", parts | {"frame": frame, "nodes": nodes})


def median_and_scale(quantiles: Array) -> tuple[float, float]:
    """The scale is the sd of a normal law with the same quartiles."""
    lower, median, upper = np.interp([-NORMAL_IQR / 2, 0, NORMAL_IQR / 2], NORMAL_SCORES, quantiles)
    return float(median), float((upper - lower) / NORMAL_IQR)
