"""Fitting the regression: the axis, an additive model, trees for the rest, and the scale."""

from collections.abc import Sequence

import numpy as np

from sparseprior.core.types import Array
from sparseprior.data.features import FIRST, KEY, VALUE, Feature, folds_of
from sparseprior.data.tally import Tally
from sparseprior.distributions.recording import Recording
from sparseprior.learning.features import axis as axes
from sparseprior.learning.features.additive import AdditiveFit
from sparseprior.learning.features.boosting import Growth, boosted
from sparseprior.learning.features.latent import LatentFit
from sparseprior.learning.features.terms import constant_in_groups, design_for, with_lines
from sparseprior.models.features.axis import Axis
from sparseprior.models.features.regression import Encoder, Regression
from sparseprior.models.features.trees import FOLDS

_KNOTS, _SCALE_KNOTS = 20, 6
_OF_GROUPS, _OF_ROWS = Growth(8, 5, 0.2), Growth(40, 20, 0.22)
_MARGIN = 0.25  # a location may pass those of the training rows by so much of their range
_MOST_STRENGTH = 1e4


def first_fit(tally: Tally, features: Sequence[Feature], rule: Recording) -> tuple[Axis, LatentFit]:
    """An additive model with one scale, on the axis that suits it best."""
    values, x = tally.values[:, VALUE], tally.values[:, FIRST:]
    distinct, where = np.unique(values, return_inverse=True)
    axis, *others = choices = axes.candidates(distinct, np.bincount(where, tally.counts), rule)
    location = AdditiveFit(design_for(features, x, tally, _KNOTS), x, tally)
    fit = LatentFit(
        axis.intervals(values, rule), tally.counts, location, is_binary=len(distinct) == 2
    )
    fit.improve(3, rounds=2)
    if others:
        precision = fit.sites().precision
        residuals = location.held_out_residuals([one.forward(values) for one in choices], precision)
        axis = axes.likeliest_blend(choices, values, residuals)
        fit.move_to(axis.intervals(values, rule), axis.forward(values))
        fit.improve(1, rounds=2)
    return axis, fit


def fit_regression(
    tally: Tally, features: Sequence[Feature], fit: LatentFit, seed: int
) -> Regression:
    """Carries on from the first fit."""
    keys, x, group = tally.values[:, KEY], tally.values[:, FIRST:], tally.group
    encoder = _encoder(fit.location, features, tally)
    effects = encoder.effects(x)
    contexts = encoder.contexts(effects, tally.counts, group, len(tally))
    fit.location = fit.location.widened(
        with_lines(fit.location.design, contexts, len(features)), np.hstack([x, contexts[group]])
    )
    with_location = [*features, Feature("", "numbers", np.zeros(0))]

    def refit_scale(times: int) -> None:
        inputs = np.column_stack([x, fit.locations])
        fit.improve_scale(
            design_for(with_location, inputs, tally, _SCALE_KNOTS, with_codes=False), inputs, times
        )

    refit_scale(2)
    first, group_trees, row_trees = tally.offsets[:-1], None, None
    target, precision = fit.sites()
    totals = np.bincount(group, precision)
    means = np.bincount(group, precision * (target - fit.location.fitted)) / totals
    inputs = encoder.tree_inputs(x[first], effects[first], of_group=True)
    weights, folds = (
        1 / (1 / totals + fit.location.group_variance),
        folds_of(keys[first], FOLDS, by_group=True),
    )
    if encoder.of_group.sum() > 1 and (
        found := boosted(inputs, means, weights, folds, _OF_GROUPS, seed)
    ):
        group_trees = found[0]
        fit.add(found[1][group])
    target, precision = fit.sites()
    left = target - fit.location.fitted - fit.location.intercepts[group]
    inputs, folds = (
        encoder.tree_inputs(x, effects, of_group=False),
        folds_of(keys, FOLDS, by_group=False),
    )
    if not encoder.of_group.all() and (
        found := boosted(inputs, left, precision, folds, _OF_ROWS, seed)
    ):
        row_trees = found[0]
        fit.add(found[1])
    refit_scale(2)
    location, log_scale = fit.location, fit.log_scale_model()
    spans = [
        np.array([one.min(), one.max()])
        for one in (fit.locations, log_scale(np.column_stack([x, fit.locations])))
    ]
    bounds = np.array([spans[0] + np.array([-1, 1]) * _MARGIN * np.ptp(spans[0]), spans[1]])
    of_contexts = (
        location.additive()
        .by_feature(np.hstack([x[first], contexts]))[:, len(features) :]
        .sum(axis=1)
    )
    return Regression(
        encoder,
        location.additive(),
        group_trees,
        row_trees,
        log_scale,
        bounds,
        *location.doubts(),
        float(of_contexts.var()),
    )


def _encoder(fit: AdditiveFit, features: Sequence[Feature], tally: Tally) -> Encoder:
    x, first = tally.values[:, FIRST:], fit.additive()
    effects, of_group = first.by_feature(x), constant_in_groups(x, tally.offsets)
    is_category = np.array([feature.kind == "categories" for feature in features])
    centres = np.average(effects, axis=0, weights=tally.counts)
    return Encoder(
        first, is_category, of_group, centres, _mix_strength((effects - centres) @ ~of_group, tally)
    )


def _mix_strength(effects: Array, tally: Tally) -> float:
    """The variance of the rows' effects within groups over that among them, by moments."""
    rows, total = tally.rows, tally.counts.sum()
    means = tally.sums(tally.counts * effects) / rows
    within = tally.counts @ (effects - means[tally.group]) ** 2 / (total - len(tally))
    among = (rows @ means**2 - (len(tally) - 1) * within) / (total - rows @ rows / total)
    return float(np.clip(within / max(among, 1e-300), 0.01, _MOST_STRENGTH)) if within else 1.0
