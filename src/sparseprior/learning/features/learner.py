"""Learning the prior of numbers that have features, or are censored."""

from collections.abc import Sequence

import numpy as np

from sparseprior.core.arguments import as_integer
from sparseprior.core.errors import InputError
from sparseprior.core.progress import ticker
from sparseprior.core.types import Array, Kind
from sparseprior.data.features import Feature
from sparseprior.data.matrix import DETAIL, VALUE
from sparseprior.data.tally import Tally
from sparseprior.distributions.recording import Recording
from sparseprior.learning.features import axis as axes
from sparseprior.learning.features import censoring
from sparseprior.learning.features.latent import LatentFit
from sparseprior.learning.features.population import population_of
from sparseprior.learning.features.regression import first_additive, fit_regression
from sparseprior.learning.features.residuals import learn_residuals
from sparseprior.learning.scale import with_inferred
from sparseprior.models.features.axis import Axis
from sparseprior.models.features.latent import LatentModel, observed
from sparseprior.models.scale import Scale

_LEAST_GAIN = 0.005  # nats a row
_COMPLETIONS = 4
_COST_OF_FREEDOM = 12.0  # nats that a learned axis and shape gain over the Weibull by luck


def learn_latent(
    tally: Tally,
    features: Sequence[Feature],
    stated: Scale,
    kind: Kind | None,
    rng: np.random.Generator,
    *,
    is_needed: bool = False,
) -> LatentModel | None:
    """None if the features tell nothing, unless it `is_needed` for censored rows.

    Censored rows show less of a shape, so the classical Weibull model is tried on them too.
    """
    exact, sides = observed(tally), tally.values[:, DETAIL]
    distinct, where = np.unique(exact.values, return_inverse=True)
    if len(distinct) < 2:
        if is_needed:
            raise InputError("Fewer than two distinct values are not censored, so no shape shows.")
        return None
    tick = ticker("Learning", 2)
    scale = with_inferred(stated, distinct, least=tally.values[:, VALUE].min())
    scale = (
        scale
        if sides.any()
        else axes.with_ceiling(scale, distinct, np.bincount(where, exact.counts))
    )
    rule, seed = scale.recording[0], as_integer(rng)

    def model_from(axis: Axis, fit: LatentFit, *, is_weibull: bool) -> LatentModel | None:
        regression = fit_regression(tally, features, fit, seed)
        if not (is_needed or fit.gain() >= _LEAST_GAIN):
            return None
        return LatentModel(
            regression=regression,
            population=population_of(tally, regression, fit, tally.counts, rng),
            most_rows=float(tally.rows.max()),
            scale=scale,
            axis=axis,
            residuals=learn_residuals(tally, fit, rng, is_weibull=is_weibull),
            whole=scale.counts(kind),
            horizons=censoring.horizons_of(tally),
            censoring=censoring.limits_of(tally),
        )

    model = model_from(*_first_fit(tally, features, rule, rng), is_weibull=False)
    tick()
    if (
        model
        and sides.any()
        and len(choices := _candidates(tally.values[:, VALUE], None, rule)) > 1
        and rule.low == 0
    ):
        weibull = model_from(
            choices[-1], _fit_on(choices[-1], tally, features, rule), is_weibull=True
        )
        assert weibull
        shown, hidden = _halves(tally, rng)
        lead = hidden.counts @ (
            model.log_chances(shown, hidden) - weibull.log_chances(shown, hidden)
        )
        model = model if lead > _COST_OF_FREEDOM else weibull
    tick()
    return model


def _halves(tally: Tally, rng: np.random.Generator) -> tuple[Tally, Tally]:
    return tally.split((tally.rows // 2).astype(np.int64), rng)


def _fit_on(axis: Axis, tally: Tally, features: Sequence[Feature], rule: Recording) -> LatentFit:
    values, sides = tally.values[:, VALUE], tally.values[:, DETAIL]
    is_binary = len(np.unique(values)) == 2 and not sides.any()
    fit = LatentFit(
        axis.intervals(values, sides, rule),
        tally.counts,
        first_additive(tally, features),
        is_binary=is_binary,
    )
    fit.improve(3, rounds=2)
    return fit


def _first_fit(
    tally: Tally, features: Sequence[Feature], rule: Recording, rng: np.random.Generator
) -> tuple[Axis, LatentFit]:
    """An additive model with one scale, on the axis that suits it best.

    Censored values are filled in from each fit for the next. The normal score joins the axes only
    at the end, since it would agree with any way of filling them in.
    """
    values, sides = tally.values[:, VALUE], tally.values[:, DETAIL]
    choices = _candidates(values, None if sides.any() else tally.counts, rule)
    axis = choices[len(choices) // 2 * bool(sides.any())]
    fit = _fit_on(axis, tally, features, rule)
    for left in reversed(range(_COMPLETIONS if sides.any() else len(choices) > 1)):
        points = values
        if sides.any():
            points = censoring.completed(tally, axis, fit, rule, rng)
            choices = _candidates(points, tally.counts, rule)[-3 if left else 0 :]
        axis = choices[0]
        if len(choices) > 1:
            residuals = fit.location.held_out_residuals(
                [one.forward(points) for one in choices], fit.sites().precision
            )
            axis = axes.likeliest_blend(choices, points, residuals)
        fit.move_to(axis.intervals(values, sides, rule), axis.forward(points))
        fit.improve(1, rounds=2)
    return axis, fit


def _candidates(values: Array, counts: Array | None, rule: Recording) -> list[Axis]:
    """With no counts, each distinct value counts once."""
    distinct, where = np.unique(values, return_inverse=True)
    return axes.candidates(
        distinct, np.ones(len(distinct)) if counts is None else np.bincount(where, counts), rule
    )
