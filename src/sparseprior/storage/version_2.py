"""The upgrade from format version 2 to version 3, from one tree of parts to another.

Plain priors and all regressions carry over as they are. A prior with features, censoring or an
exposure had a law of its own for what the regression left; that becomes families of the one engine.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from sparseprior.core.types import Array
from sparseprior.storage import frozen
from sparseprior.storage.archive import Part
from sparseprior.storage.frozen import NORMAL_SCORES, Fields

# Version 2 gave a standard law as its masses between these edges.
_PLACES = np.linspace(-1, 1, 241).clip(-1 + 0.3 / 240, 1 - 0.3 / 240)
_EDGES = 3 * _PLACES / (1 - abs(_PLACES))

_LOCATIONS, _SCALES = 160, np.linspace(-2.4, 2.4, 7)  # of the shared atoms; the scales in their sds
_NARROW_GROUPS = 1.5  # their spread over their noise; past it, so few locations cannot resolve one
_SLICES = ndtr(np.r_[-np.inf, np.linspace(-3.6, 3.6, 31), np.inf])  # of rates, each a gamma law
_FORGIVENESS, _ROWS_OF_AN_ATOM = 1e-4, (50.0, 0.15)  # as plain priors had them
_UNCENSORED = {"horizons": (-np.inf, np.inf), "limits": None}
_TREE_OF_COUNTS = {  # those priors had none, so only a large group departs from its base measure
    "strengths": np.array([1e6, 256, 16]),
    "smooth": np.ones(3, bool),
    "log_shares": np.log([0.97, 0.02, 0.01]),
    "departure": 0.003,
    "training_rows": 1e6,
    "least_coarseness": 0.0,
    "ordered": True,
    "least_tie": 2,
}


def upgraded(tree: Any) -> Any:
    return frozen.rebuilt(tree, _changed)


def _changed(tag: str, old: Fields) -> Part:
    return _CHANGES[tag](old) if tag in _CHANGES else Part(tag, old)


def _rows(old: Fields) -> Part:
    """One column held either the side of a censored value or the exposure; now each has its own."""
    form, tally = old["form"].fields, old["tally"].fields
    further = any(form[name] is not None for name in ("exposure", "censored", "weights"))
    if tally["values"].ndim == 2 and (further or old["features"]):
        is_exposure = form["exposure"] is not None
        tally["values"] = np.insert(
            tally["values"], 2 if is_exposure else 3, 1.0 * (not is_exposure), axis=1
        )
    return Part("rows", old)


def _latent(old: Fields) -> Part:
    """T(y) = m(x) + u + s(x) exp(v) e, with a law for each of u, v and e."""
    residuals, axis = old["residuals"].fields, old["axis"].fields["warp"]
    centre, noise = _usual_row(old["population"])
    levels = centre + residuals["spread"] * _quantiles(residuals["effects"])
    errors, scale_spread = noise * _quantiles(residuals["noise"]), residuals["scale_spread"]
    (location, spread), (offset, scale) = map(frozen.median_and_scale, (levels, errors))
    prior = {
        "location": location + offset,
        "location_spread": max(spread, 0.04 * scale),  # as fine as the nodes of the family are
        "log_scale": float(np.log(scale)),
        "log_scale_spread": max(scale_spread, 0.04),
        "slope": 0.0,
        "coupling": 0.0,
        "outliers": 1e-3,
    }
    moving = frozen.location_scale(axis, prior, [errors], np.ones(1), _FORGIVENESS)
    edges, atoms = _shared_atoms(axis.fields, levels, errors, scale_spread)
    share = 0.98 if spread > _NARROW_GROUPS * scale else 0.02
    families = {
        "scale": _scale(0.0, -np.inf),
        "cells": Part("cells", {"edges": edges}),
        "shared": (atoms,),
        "location_scale": _CHANGES["location scale"](moving.fields),
        "rates": None,
    }
    engine = _engine(
        families, np.log([1 - share, share]), residuals["tree"].fields, old["most_rows"]
    )
    engine.fields["horizons"] = tuple(old["horizons"].tolist())
    link = {"centre": centre, "noise": noise, "spread": residuals["spread"], "origin": 0.0}
    shift = Part("shift", link | {"axis": old["axis"], "optimism": (1.0, 1.0)})
    limits = old["censoring"] if np.isfinite(old["censoring"]).any() else None
    return _regression_model(
        old, engine, shift, scale=old["scale"], whole=old["whole"], limits=limits
    )


def _shared_atoms(
    warp: Fields, levels: Array, errors: Array, scale_spread: float
) -> tuple[Array, Part]:
    """The edges of cells, and an atom for each of some quantiles of u and of v."""
    cuts = np.linspace(-4, 4, _LOCATIONS + 1)
    locations = np.interp(cuts[1:] / 2 + cuts[:-1] / 2, NORMAL_SCORES, levels)[:, None, None]
    stretches = np.exp(scale_spread * _SCALES)[:, None]
    weights = np.outer(np.diff(ndtr(cuts)), np.exp(-(_SCALES**2) / 2)).ravel()

    def cdfs(points: Array) -> Array:
        scores = np.interp((points - locations) / stretches, errors, NORMAL_SCORES)
        return np.asarray(ndtr(scores).reshape(len(weights), -1))

    far = np.interp([-5, 5], NORMAL_SCORES, errors) * stretches.max() + locations[[0, -1], 0, 0]
    width = np.hypot(frozen.median_and_scale(levels)[1], frozen.median_and_scale(errors)[1])
    middle = np.median(locations)
    low, high = np.arcsinh((far - middle) / width)
    points = middle + width * np.sinh(np.linspace(low, high, 160))
    points = np.union1d(
        points, warp["scores"][(warp["scores"] > far[0]) & (warp["scores"] < far[1])]
    )
    masses = np.diff(cdfs(points)).clip(min=1e-12)
    masses = (masses / masses.sum(axis=1, keepdims=True)).astype(np.float32)
    atoms = {"masses": masses, "weights": weights / weights.sum(), "sampled": True}
    return _from_axis(warp, points), Part("atoms", atoms | {"forgiveness": _FORGIVENESS})


def _counts(old: Fields) -> Part:
    """A row's mean was t exp(m(x) + u), with a law for u and one kind of noise."""
    of_rates, (centre, _) = old["rates"].fields, _usual_row(old["population"])
    noise = [of_rates["noise"].fields[name] for name in ("linear", "square", "zeros")]
    logs = centre + of_rates["centre"] + of_rates["spread"] * _quantiles(of_rates["effects"])
    levels = _SLICES[:-1, None] + np.diff(_SLICES)[:, None] * (np.arange(32) + 0.5) / 32
    rates = np.exp(np.interp(ndtri(levels), NORMAL_SCORES, logs)) / (1 - noise[2])
    means = rates.mean(axis=1)
    prior = {
        "means": means,
        "shapes": means**2 / (3 * rates.var(axis=1) + 1e-8 * means**2),  # widened, to overlap
        "weights": np.diff(_SLICES),
        "noises": np.array([noise], float),
        "noise_weights": np.ones(1),
        "exposures": old["exposures"],
        "standard": float(np.median(old["exposures"])),
    }
    edges = np.unique(np.rint(np.sinh(np.arange(41.0)))) - 0.5
    pool = {
        "masses": np.full((1, len(edges) - 1), 1 / (len(edges) - 1), np.float32),
        "weights": np.ones(1),
    }
    families = {
        "scale": _scale(1.0, 0.0),
        "cells": Part("cells", {"edges": edges}),
        "shared": (Part("atoms", pool | {"forgiveness": _FORGIVENESS, "sampled": False}),),
        "location_scale": None,
        "rates": Part("rate prior", prior),
    }
    engine = _engine(families, np.array([-1e4, 0.0]), _TREE_OF_COUNTS, old["most_rows"])
    engine.fields["whole"] = True
    link = Part("exposure", {"centre": centre, "spread": frozen.median_and_scale(logs)[1]})
    return _regression_model(old, engine, link, scale=_scale(1.0, 0.0), whole=True, limits=None)


def _engine(families: Fields, log_shares: Array, tree: Fields, most_rows: float) -> Part:
    evidence = {"reach": (np.inf, np.inf), "evidence_power": 0.5, "judging_rows": 250.0}
    weights = {"sizes": np.array([most_rows]), "log_shares": log_shares[None]}
    parts = {
        "families": Part("families", families | evidence),
        "weights": Part("stacking weights", weights),
        "tree": Part("polya tree", tree | {"coarse_worth": _ROWS_OF_AN_ATOM}),
    }
    return Part("numbers", {**parts, "latent": None, "whole": False, **_UNCENSORED})


def _regression_model(old: Fields, engine: Part, link: Part, **more: Any) -> Part:
    population = old["population"].fields
    population.update(common=(population["common"],), overall=(population["overall"],))
    kept = {name: old[name] for name in ("population", "at_common_mix")}
    parts = {"engine": engine, "regressions": (old["regression"],), "link": link}
    return Part("regression model", parts | kept | more)


def _usual_row(population: Part) -> tuple[float, float]:
    """Its location and its scale."""
    mix = population.fields["overall"].fields
    used = mix["rows"] > 0
    location, log_scale = np.average(
        [mix["locations"][used], np.log(mix["scales"][used])], axis=1, weights=mix["rows"][used]
    )
    return float(location), float(np.exp(log_scale))


def _quantiles(shape: Part) -> Array:
    cdfs = np.append(0, shape.fields["masses"].cumsum())
    return np.asarray(np.interp(ndtr(NORMAL_SCORES), cdfs / cdfs[-1], _EDGES))


def _from_axis(warp: Fields, points: Array) -> Array:
    knots, scores = warp["knots"], warp["scores"]
    piece = (scores.searchsorted(points) - 1).clip(0, len(knots) - 2)
    values = knots[piece] + (points - scores[piece]) * (np.diff(knots) / np.diff(scores))[piece]
    return np.asarray(np.maximum.accumulate(values))


def _scale(step: float, low: float) -> Part:
    usual = {"step": step, "origin": 0.0, "low": low, "high": np.inf}
    recording = Part("recording", {name: np.array([own]) for name, own in usual.items()})
    stated = {"support": np.array([[low], [np.inf]]), "step_is_stated": np.ones(1, bool)}
    return Part("scale", {"usual": recording, **stated})


def _renamed(tag: str, was: str, now: str) -> Callable[[Fields], Part]:
    return lambda old: Part(tag, {now if name == was else name: own for name, own in old.items()})


_CHANGES: dict[str, Callable[[Fields], Part]] = {
    "counts": _counts,
    "families": lambda old: Part("families", old | {"rates": None}),
    "latent": _latent,
    "latent factors": lambda old: Part("latent factors", old | {"edges": None}),
    "location scale": lambda old: Part("location scale", old | {"is_coarse": False}),
    "many categories": _renamed("many categories", "most_hints", "most_pseudo_rows"),
    "numbers": lambda old: Part("numbers", old | _UNCENSORED),
    "ordered": _renamed("ordered", "on_ranks", "inner"),
    "ordered rows": _renamed("ordered", "on_ranks", "inner"),
    "polya tree": lambda old: Part("polya tree", old | {"least_tie": 1 + old["ordered"]}),
    "rows": _rows,
}
