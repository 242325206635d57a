"""The upgrade from format version 1 to version 2, from one tree of parts to another.

Groups, counts and exact priors carry over as they are. A learned prior of one column keeps its
cells, atoms and shares; its rule for a group's own rows becomes the nearest Pólya tree.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from sparseprior.core.types import Array
from sparseprior.storage import frozen
from sparseprior.storage.archive import Part
from sparseprior.storage.frozen import NORMAL_SCORES, Fields

_TAGS = {
    "CategoricalModel": "categories",
    "Dirichlet": "dirichlet",
    "Finite": "finite",
    "FiniteMasses": "finite masses",
    "Fractal": "fractal",
    "FramePrior": "frames",
    "GaussianLocation": "gaussian location",
    "Hypercube": "hypercube",
    "Masses": "masses",
    "Mixture": "mixture",
    "Normal": "normals",
    "Perturbation": "perturbation",
    "Ranking": "ranking",
    "Recording": "recording",
    "Rows": "rows",
    "Shape": "shape",
    "Surface": "latent factors",
    "Tally": "tally",
    "Warp": "warp",
}
# What version 1 left to constants in its code.
_STRENGTHS = np.array([1e6, 3, 12, 48, 200, 0.5, 5, 30, 200, 1200])
_LEARNED = {"forgiveness": 1e-3, "sampled": True}
_SMOOTH_LEVELS, _JUDGING_ROWS, _MOST_ROWS_LEARNED = 5, 250.0, 400
_OUTLIERS = 0.05  # with so many, a normal over location and scale is close to its Student t
# It let a group's evidence veto a family, and cut the share of one far wider than the group.
_LEAST_POWER, _FAR_WIDER, _MOST_ADDED, _REACH = 0.1, 3.0, 0.05, 20.0
_PLAIN_ROWS = Part(
    "form",
    {**dict.fromkeys(["trials", "exposure", "weights", "censored", "order"]), "censoring": "right"},
)


def upgraded(tree: Any) -> Any:
    return frozen.rebuilt(tree, _changed)


def _changed(tag: str, old: Fields) -> Part:
    return _CHANGES[tag](old) if tag in _CHANGES else Part(_TAGS.get(tag, tag), old)


def _posterior(old: Fields) -> Part:
    old["counted"].fields.update(group_types=(), features=(), form=_PLAIN_ROWS)
    return Part("posterior", {"prior": old["prior"], "rows": old["counted"]})


def _prior(old: Fields) -> Part:
    """The tree needs to know how much the prior was learned from."""
    model = old["model"]
    numbers = model.fields["on_ranks"] if model.tag == "categories" else model
    if numbers.tag == "numbers":
        rows = min(old["training_rows"], _MOST_ROWS_LEARNED * old["training_groups"])
        numbers.fields["tree"].fields.update(
            training_rows=rows, least_coarseness=min(3 / old["training_groups"] + 90 / rows, 1)
        )
    return Part("prior", {**old, "features": (), "form": _PLAIN_ROWS})


def _numbers(old: Fields) -> Part:
    families, gate = old["families"].fields, old["family_gate"].fields
    edges, scale = (families["cells"].fields[name] for name in ("edges", "scale"))
    ordered, moving = not scale.fields["nominal"], families["travelling"]
    shared = tuple(Part("atoms", one.fields | _LEARNED) for one in families["shared"])
    pool = shared[0].fields["masses"].mean(axis=0, dtype=float).cumsum()
    span = np.interp(np.array([1e-4, 1 - 1e-4]) * pool[-1], np.append(0, pool), edges)
    new = {
        "scale": _scale_of_a_column(scale.fields),
        "cells": Part("cells", {"edges": edges}),
        "shared": shared,
        "location_scale": moving and _location_scale(moving.fields, *span),
        "reach": (np.inf, np.inf),
        "evidence_power": max(gate["power"], _LEAST_POWER),
        "judging_rows": _JUDGING_ROWS,
    }
    weights = _weights(gate)
    log_shares = weights.fields["log_shares"].copy()
    if moving and (leading := log_shares[:, -1] > np.log(0.5)).any():
        widths = np.array([_width(one.fields["masses"], edges, moving.fields) for one in shared])
        most = np.where(widths > _FAR_WIDER, np.log(_MOST_ADDED / widths), 0)
        log_shares[leading, :-1] = np.minimum(log_shares[leading, :-1], most)
        weights.fields["log_shares"] = log_shares
        new["reach"] = (_REACH, _REACH) if leading.mean() > 0.6 else new["reach"]
    tree = {
        "strengths": _STRENGTHS,
        "smooth": np.arange(len(_STRENGTHS)) < _SMOOTH_LEVELS,
        "log_shares": old["cluster_gate"].fields["log_shares"].fields["values"][-1],
        "departure": 0.01 * ordered,
        "coarse_worth": (50.0 if ordered else 5_000.0, 0.25),
        "ordered": ordered,
    }
    parts = {
        "families": Part("families", new),
        "weights": weights,
        "tree": Part("polya tree", tree),
    }
    return Part("numbers", parts | {"latent": old["surface"], "whole": old["whole"]})


def _width(masses: Array, edges: Array, moving: Fields) -> float:
    """The variance of a usual atom, over that of location and scale in the same place."""
    middles = edges[1:] / 2 + edges[:-1] / 2
    means = masses @ middles
    variances = (masses * ((middles - means[:, None]) ** 2 + np.diff(edges) ** 2 / 12)).sum(axis=1)
    own = np.exp(moving["centre"][1]) * np.hypot(moving["knee"], means)
    return float(np.median(variances / own**2))


def _scale_of_a_column(old: Fields) -> Part:
    usual = {name: np.array([old[name]], float) for name in ("step", "origin", "low", "high")}
    support = np.array([usual["low"], usual["high"]])
    if old["never_negative"]:
        usual["low"] = np.zeros(1)
    return _scale(Part("recording", usual), support, old["step_is_stated"])


def _scale(usual: Part, support: Array, step_is_stated: bool) -> Part:
    stated = np.full(support.shape[1], step_is_stated)
    return Part("scale", {"usual": usual, "support": support, "step_is_stated": stated})


def _location_scale(old: Fields, low: float, high: float) -> Part:
    """Its shapes were Tukey's g-and-h laws."""
    (in_location, between), (_, in_scale) = old["scatter"].tolist()
    slope, (location, log_scale), z = between / in_location, old["centre"].tolist(), NORMAL_SCORES
    prior = {
        "location": location,
        "location_spread": in_location**0.5,
        "log_scale": log_scale,
        "log_scale_spread": (in_scale - slope * between) ** 0.5,
        "slope": slope,
        "coupling": 0.0,
        "outliers": _OUTLIERS,
    }
    shapes = [(np.expm1(g * z) / g if g else z) * np.exp(h * z**2 / 2) for g, h, _ in old["shapes"]]
    scores = np.linspace(np.arcsinh(low / old["knee"]), np.arcsinh(high / old["knee"]), 128)
    axis = frozen.warp(old["knee"] * np.sinh(scores), scores)
    return frozen.location_scale(axis, prior, shapes, old["shapes"][:, 2], _LEARNED["forgiveness"])


def _weights(gate: Fields) -> Part:
    schedule = gate["log_shares"].fields
    return Part("stacking weights", {"sizes": schedule["sizes"], "log_shares": schedule["values"]})


def _vectors(old: Fields) -> Part:
    weights = _weights(old.pop("gate").fields)
    return Part(
        "vectors",
        old | {"weights": weights, "overdispersion": np.ones(len(weights.fields["sizes"]))},
    )


def _columns(old: Fields) -> Part:
    endless = np.outer([-np.inf, np.inf], np.ones(len(old["pad"])))
    scale = _scale(old.pop("recording"), endless, False)
    return Part("columns", old | {"scale": scale})


def _with(tag: str, **constants: float) -> Callable[[Fields], Part]:
    return lambda old: Part(tag, old | constants)


_CHANGES: dict[str, Callable[[Fields], Part]] = {
    "Atoms": _with("atoms", forgiveness=0.0, sampled=False),
    "Columns": _columns,
    "Dictionary": _with("dictionary", atom_rows=200.0),
    "Experts": _with("experts", bandwidth=0.85, judging_rows=150.0, sufficient_rows=10_000.0),
    "NumericModel": _numbers,
    "Posterior": _posterior,
    "Prior": _prior,
    "VectorModel": _vectors,
}
