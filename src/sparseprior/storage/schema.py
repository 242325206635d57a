"""What a saved file may hold: each kind of part, by its tag, and the type of each field.

Tags and field names are the format. The classes that they stand for may be renamed or moved.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, get_args

import numpy as np

from sparseprior.data.features import FeatureKind, Reading
from sparseprior.storage.archive import Part

Type = Callable[[Any], bool]


class Entry(NamedTuple):
    home: str  # the class, as a module below the package and a name in it
    fields: dict[str, Type]
    attributes: dict[str, str] = {}  # noqa: RUF012 - of the fields that the class names otherwise


def _array(kinds: str, *dimensions: int) -> Type:
    def fits(value: Any) -> bool:
        if not isinstance(value, np.ndarray) or value.dtype.kind not in kinds:
            return False
        return value.ndim in dimensions and not (value.dtype.kind == "f" and np.isnan(value).any())

    return fits


def _part(*tags: str) -> Type:
    return lambda value: isinstance(value, Part) and value.tag in tags


def _list(item: Type, length: int | None = None) -> Type:
    return lambda value: (
        isinstance(value, tuple) and length in (None, len(value)) and all(map(item, value))
    )


def _either(*options: Type) -> Type:
    return lambda value: any(option(value) for option in options)


def _optional(present: Type) -> Type:
    return _either(present, lambda value: value is None)


def _among(words: Any) -> Type:
    return lambda value: isinstance(value, str) and value in get_args(words)


def _plain(*types: type) -> Type:
    return lambda value: type(value) in types and value == value


_NUMBER, _WHOLE, _FLAG, _TEXT = _plain(int, float), _plain(int), _plain(bool), _plain(str)
_VECTOR, _MATRIX, _MATRICES = (_array("fi", dimensions) for dimensions in (1, 2, 3))
_OFFSETS, _FLAGS, _LABELS = _array("i", 1), _array("b", 1), _array("biufmMOSUT", 1)
_NAMES, _ATOMS, _WEIGHTS = _list(_TEXT), _part("atoms"), _part("stacking weights")
_OF_ROWS = ("regression model", "per exposure", "many categories")
_OF_NUMBERS, _MIXES = _part("numbers", "regression model"), _list(_part("mix"))
_ADDITIVE, _TREES = _part("additive"), _optional(_part("trees"))
_EXACT = (
    *("finite", "finite masses", "mixture", "dirichlet"),
    *("gaussian location", "fractal", "hypercube", "perturbation"),
)


def _entry(home: str, **fields: Type) -> Entry:
    return Entry(home, fields)


SCHEMA = {
    "prior": _entry(
        "posterior.prior.Prior",
        model=_part("numbers", "categories", "ordered", "vectors", *_OF_ROWS, *_EXACT),
        value_names=_NAMES,
        group_names=_NAMES,
        training_groups=_WHOLE,
        training_rows=_WHOLE,
        left_out=_WHOLE,
        features=_list(_part("feature")),
        form=_part("form"),
    )._replace(attributes={"features": "_features", "form": "_form"}),
    "form": _entry(
        "data.forms.Form",
        trials=_optional(_TEXT),
        exposure=_optional(_TEXT),
        weights=_optional(_TEXT),
        censored=_optional(_TEXT),
        censoring=_TEXT,
        order=_optional(_LABELS),
    ),
    "posterior": Entry(
        "posterior.posterior.Posterior",
        {"prior": _part("prior"), "rows": _part("rows")},
        {"rows": "_counted"},
    ),
    "rows": _entry(
        "data.rows.Rows",
        tally=_part("tally"),
        groups=_optional(_LABELS),
        left_out=_WHOLE,
        value_names=_NAMES,
        group_names=_NAMES,
        backend=_TEXT,
        group_types=_list(_plain(tuple)),
        form=_part("form"),
        features=_list(_part("feature")),
    ),
    "tally": _entry(
        "data.tally.Tally",
        offsets=_OFFSETS,
        values=_array("f", 1, 2),
        counts=_VECTOR,
        depth=_OFFSETS,
        levels=_optional(_LABELS),
    ),
    # Parts of every learned prior.
    "atoms": _entry(
        "models.atoms.Atoms",
        masses=_array("f", 2),
        weights=_VECTOR,
        forgiveness=_NUMBER,
        sampled=_FLAG,
    ),
    "stacking weights": _entry("models.weights.StackingWeights", sizes=_VECTOR, log_shares=_MATRIX),
    "scale": _entry(
        "models.scale.Scale", usual=_part("recording"), support=_MATRIX, step_is_stated=_FLAGS
    ),
    "recording": _entry(
        "distributions.recording.Recording", step=_VECTOR, origin=_VECTOR, low=_VECTOR, high=_VECTOR
    ),
    "warp": _entry("distributions.warp.Warp", offsets=_OFFSETS, knots=_VECTOR, scores=_VECTOR),
    # One column.
    "numbers": _entry(
        "models.column.numeric.NumericModel",
        families=_part("families"),
        weights=_WEIGHTS,
        tree=_part("polya tree"),
        latent=_optional(_part("latent factors")),
        whole=_FLAG,
        horizons=_list(_NUMBER, 2),
        limits=_optional(_MATRIX),
    ),
    "categories": _entry(
        "models.column.categories.CategoricalModel",
        ranking=_part("ranking"),
        on_ranks=_part("numbers"),
    ),
    "ordered": _entry(
        "models.ordered.OrderedModel", labels=_LABELS, inner=_OF_NUMBERS, is_stated=_FLAG
    ),
    "per exposure": _entry("models.per_exposure.PerExposure", inner=_OF_NUMBERS, exposures=_VECTOR),
    "ranking": _entry("distributions.ranked.Ranking", known=_LABELS),
    "families": _entry(
        "models.column.base_measure.Families",
        scale=_part("scale"),
        cells=_part("cells"),
        shared=_list(_ATOMS),
        location_scale=_optional(_part("location scale")),
        reach=_list(_NUMBER, 2),
        evidence_power=_NUMBER,
        judging_rows=_NUMBER,
        rates=_optional(_part("rate prior")),
    )._replace(attributes={"reach": "tail_cutoffs"}),
    "rate prior": _entry(
        "models.families.rates.RatePrior",
        means=_VECTOR,
        shapes=_VECTOR,
        weights=_VECTOR,
        noises=_MATRIX,
        noise_weights=_VECTOR,
        exposures=_VECTOR,
        standard=_NUMBER,
    ),
    "cells": _entry("models.column.cells.Cells", edges=_VECTOR),
    "location scale": _entry(
        "models.families.location_scale.LocationScale",
        axis=_part("warp"),
        prior=_part("hyperprior"),
        frame=_VECTOR,
        nodes=_MATRIX,
        atoms=_ATOMS,
        is_coarse=_FLAG,
    ),
    "hyperprior": _entry(
        "models.families.location_scale.Hyperprior",
        location=_NUMBER,
        location_spread=_NUMBER,
        log_scale=_NUMBER,
        log_scale_spread=_NUMBER,
        slope=_NUMBER,
        coupling=_NUMBER,
        outliers=_NUMBER,
    ),
    "polya tree": _entry(
        "models.column.polya_tree.PolyaTree",
        strengths=_VECTOR,
        smooth=_FLAGS,
        log_shares=_VECTOR,
        departure=_NUMBER,
        coarse_worth=_list(_NUMBER, 2),
        training_rows=_NUMBER,
        least_coarseness=_NUMBER,
        ordered=_FLAG,
        least_tie=_WHOLE,
    )._replace(
        attributes={"coarse_worth": "rows_of_an_atom", "least_coarseness": "least_collision"}
    ),
    "latent factors": _entry(
        "models.latent.LatentFactors",
        base=_VECTOR,
        basis=_MATRIX,
        exponents=_array("i", 2),
        coefficients=_MATRIX,
        edges=_optional(_VECTOR),
    ),
    # Features.
    "feature": _entry(
        "data.features.Feature", name=_TEXT, kind=_among(FeatureKind), levels=_LABELS
    ),
    "regression model": _entry(
        "models.regression.model.RegressionModel",
        engine=_part("numbers"),
        regressions=_list(_part("regression")),
        link=_part("shift", "hurdle", "exposure"),
        population=_part("population"),
        scale=_part("scale"),
        whole=_FLAG,
        limits=_optional(_MATRIX),
        at_common_mix=_FLAG,
    ),
    "shift": _entry(
        "models.regression.shift.Shift",
        axis=_part("axis"),
        centre=_NUMBER,
        noise=_NUMBER,
        spread=_NUMBER,
        optimism=_list(_NUMBER, 2),
        origin=_NUMBER,
    ),
    "hurdle": _entry(
        "models.regression.hurdle.Hurdle",
        centre=_NUMBER,
        spread=_NUMBER,
        amounts=_optional(_part("shift")),
    ),
    "exposure": _entry("models.regression.exposure.Exposure", centre=_NUMBER, spread=_NUMBER),
    "many categories": _entry(
        "models.regression.categories.ManyCategories",
        plain=_part("categories"),
        design=_part("design"),
        coefficients=_MATRIX,
        most_pseudo_rows=_NUMBER,
        examples=_MATRIX,
    ),
    "axis": _entry("models.regression.axis.Axis", warp=_part("warp"), marks=_VECTOR),
    "regression": _entry(
        "models.regression.regression.Regression",
        encoder=_part("encoder"),
        location=_ADDITIVE,
        group_trees=_TREES,
        row_trees=_TREES,
        log_scale=_ADDITIVE,
        bounds=_MATRIX,
        covariance=_MATRIX,
        variances=_VECTOR,
        of_new=_ADDITIVE,
        new_variance=_NUMBER,
    ),
    "encoder": _entry(
        "models.regression.regression.Encoder",
        first=_ADDITIVE,
        is_category=_FLAGS,
        of_group=_FLAGS,
        centres=_VECTOR,
        mix_strength=_NUMBER,
    ),
    "additive": _entry(
        "models.regression.design.Additive", design=_part("design"), coefficients=_VECTOR
    ),
    "design": _entry("models.regression.design.Design", terms=_list(_part("term"))),
    "term": _entry(
        "models.regression.design.Term",
        feature=_WHOLE,
        reading=_among(Reading),
        form=_TEXT,
        points=_VECTOR,
        of_group=_FLAG,
    ),
    "trees": _entry(
        "models.regression.trees.Trees",
        starts=_OFFSETS,
        roots=_OFFSETS,
        inputs=_OFFSETS,
        values=_VECTOR,
        children=_array("i", 2),
    ),
    "population": _entry(
        "models.regression.population.Population",
        sample=_MATRIX,
        typical=_MATRIX,
        common=_MIXES,
        overall=_MIXES,
    ),
    "mix": _entry(
        "models.regression.mixes.Mix",
        rows=_MATRIX,
        locations=_MATRIX,
        blurs=_MATRIX,
        scales=_MATRIX,
    ),
    # Vectors.
    "vectors": _entry(
        "models.vectors.model.VectorModel",
        columns=_part("columns"),
        experts=_part("experts"),
        weights=_WEIGHTS,
        overdispersion=_VECTOR,
        names=_NAMES,
    ),
    "columns": _entry(
        "models.vectors.scores.Columns",
        warp=_part("warp"),
        scale=_part("scale"),
        pad=_VECTOR,
        grain=_VECTOR,
        fences=_MATRIX,
    ),
    "experts": _entry(
        "models.vectors.model.Experts",
        frames=_part("frames"),
        shape=_part("shape"),
        dictionary=_part("dictionary"),
        bandwidth=_NUMBER,
        judging_rows=_NUMBER,
        sufficient_rows=_NUMBER,
    ),
    "frames": _entry(
        "models.vectors.frames.FramePrior",
        basis=_MATRIX,
        centre=_VECTOR,
        means=_MATRIX,
        cores=_MATRICES,
        blur=_MATRIX,
        outside_spread=_NUMBER,
        scale_rows=_NUMBER,
        column_rows=_NUMBER,
        core_rows=_NUMBER,
    ),
    "shape": _entry(
        "models.vectors.experts.Shape", weights=_VECTOR, means=_MATRIX, roots=_MATRICES
    ),
    "dictionary": _entry(
        "models.vectors.experts.Dictionary", shape=_part("shape"), atoms=_ATOMS, atom_rows=_NUMBER
    ),
    # Exact priors.
    "finite": _entry(
        "models.exact.finite.Finite", weights=_VECTOR, laws=_part("normals", "masses")
    ),
    "finite masses": _entry(
        "models.exact.finite.FiniteMasses", weights=_VECTOR, laws=_part("masses")
    ),
    "masses": _entry("distributions.masses.Masses", labels=_LABELS, masses=_MATRIX),
    "normals": _entry(
        "distributions.normal.Normal",
        means=_MATRIX,
        scale=_either(_NUMBER, _array("f", 0, 1)),
        columns=_optional(_WHOLE),
    ),
    "mixture": _entry(
        "models.exact.mixture.Mixture", weights=_VECTOR, components=_list(_part(*_EXACT))
    ),
    "dirichlet": _entry("theory.dirichlet.Dirichlet", alpha=_VECTOR),
    "gaussian location": _entry(
        "theory.location.GaussianLocation", k=_WHOLE, columns=_WHOLE, variance=_NUMBER
    ),
    "fractal": _entry(
        "theory.fractal.Fractal",
        k=_WHOLE,
        columns=_WHOLE,
        name=_TEXT,
        offsets=_MATRIX,
        weights=_VECTOR,
        ratio=_NUMBER,
    ),
    "hypercube": _entry("theory.signs.Hypercube", bumps=_WHOLE, shape=_VECTOR),
    "perturbation": _entry("theory.signs.Perturbation", bumps=_WHOLE, shape=_VECTOR),
}
