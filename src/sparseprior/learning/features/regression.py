"""Fitting the regression: an additive model, trees for the rest, and the scale."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sparseprior.core.types import Array
from sparseprior.data.features import Feature
from sparseprior.data.matrix import FIRST, KEY, folds_of
from sparseprior.data.tally import Tally
from sparseprior.learning.features.additive import AdditiveFit
from sparseprior.learning.features.boosting import Growth, boosted
from sparseprior.learning.features.latent import LatentFit, LocationFit
from sparseprior.learning.features.terms import constant_in_groups, design_for, with_lines
from sparseprior.models.features.design import Additive, Design
from sparseprior.models.features.regression import Encoder, Regression
from sparseprior.models.features.trees import FOLDS, Trees

_KNOTS, _SCALE_KNOTS = 24, 8
_OF_GROUPS = Growth(8, 4, 0.3)
_LEAVES, _ROWS_FOR_A_LEAF, _RATE = (14, 44), 250, 0.22
_MARGIN = 0.25  # a location may pass those of the training rows by so much of their range
_MOST_STRENGTH, _MOST_LEVELS_OF_NEW = 1e4, 40


def first_additive(tally: Tally, features: Sequence[Feature], start: float = 0.0) -> AdditiveFit:
    x = tally.values[:, FIRST:]
    return AdditiveFit(design_for(features, x, tally, _KNOTS), x, tally, start)


def fit_regression(
    tally: Tally, features: Sequence[Feature], fit: LocationFit, seed: int
) -> Regression:
    """Carries on from the first fit."""
    x, encoder = tally.values[:, FIRST:], _encoder(fit.location, features, tally)
    effects = encoder.effects(x)
    _fit_scale(tally, features, fit)
    group_trees = _group_trees(tally, encoder, effects, fit, seed)
    contexts = encoder.contexts(effects, tally.counts, tally.group, len(tally))
    with_contexts = np.hstack([x, contexts[tally.group]])
    fit.widen(with_lines(fit.location.design, contexts, len(features)), with_contexts)
    row_trees = _row_trees(tally, encoder, effects, fit, seed)
    _fit_scale(tally, features, fit)

    location, (least, most) = fit.location.additive(), _span(fit.locations)
    margin = _MARGIN * (most - least)
    bounds = np.array([[least - margin, most + margin], _span(np.log(fit.row_scales))])
    of_contexts = location.by_feature(with_contexts[tally.offsets[:-1]])[:, len(features) :]
    new = _of_new_groups(encoder.first.design, tally, of_contexts.sum(axis=1), fit)
    parts = location, group_trees, row_trees, fit.log_scale_model(), bounds
    return Regression(encoder, *parts, *fit.location.doubts(), *new)


def _span(values: Array) -> tuple[float, float]:
    return values.min(), values.max()


def _fit_scale(tally: Tally, features: Sequence[Feature], fit: LocationFit) -> None:
    """The location is one more feature of the scale, where there is one."""
    if not isinstance(fit, LatentFit) or fit.is_binary:
        fit.settle()
        return
    features = [*features, Feature("", "numbers", np.zeros(0))]
    x = np.column_stack([tally.values[:, FIRST:], fit.locations])
    fit.improve_scale(design_for(features, x, tally, _SCALE_KNOTS, with_codes=False), x)


def _group_trees(
    tally: Tally, encoder: Encoder, effects: Array, fit: LocationFit, seed: int
) -> Trees | None:
    """For how the group features act together, from one row for each group."""
    if encoder.of_group.sum() < 2:
        return None
    first, (means, totals) = tally.offsets[:-1], fit.group_means()
    inputs = encoder.tree_inputs(tally.values[first, FIRST:], effects[first], of_group=True)
    weights = 1 / (1 / totals + fit.location.group_variance)
    folds = folds_of(tally.values[first, KEY], FOLDS, by_group=True)
    if trees := boosted(inputs, means, weights, folds, _OF_GROUPS, seed):
        fit.add(trees(inputs, folds)[tally.group])
    return trees


def _row_trees(
    tally: Tally, encoder: Encoder, effects: Array, fit: LocationFit, seed: int
) -> Trees | None:
    """Fitted beside the groups' intercepts, so that they do not learn their noise."""
    if encoder.of_group.all():
        return None
    target, precision = fit.sites()
    left = target - fit.location.fitted - fit.location.intercepts[tally.group]
    inputs = encoder.tree_inputs(tally.values[:, FIRST:], effects, of_group=False)
    folds = folds_of(tally.values[:, KEY], FOLDS, by_group=False)
    leaves = int(np.clip(len(left) // _ROWS_FOR_A_LEAF, *_LEAVES))
    if trees := boosted(
        inputs, left, precision, folds, Growth(leaves, 8 + leaves // 4, _RATE), seed
    ):
        fit.add(trees(inputs, folds))
    return trees


def _of_new_groups(
    design: Design, tally: Tally, of_contexts: Array, fit: LocationFit
) -> tuple[Additive, float]:
    """Each group's own level, regressed on one of its rows; and the variance that is left."""
    if not design.terms:
        return Additive(design, np.zeros(1)), 0.0
    means, totals = fit.group_means()
    levels, spread = means + of_contexts, fit.location.doubtful_spread() ** 2
    group, shares = tally.group, tally.counts / tally.rows[tally.group]
    pooled = replace(tally, offsets=tally.offsets[[0, -1]], depth=tally.depth[:1])
    terms = tuple(
        replace(term, of_group=False) for term in design.terms if len(term) <= _MOST_LEVELS_OF_NEW
    )
    regression = AdditiveFit(
        Design(terms),
        tally.values[:, FIRST:],
        pooled,
    )
    variance = whole = spread + of_contexts.var()
    regression.variances[:] = whole / 20
    for _ in range(2):
        weights = 1 / (variance + 1 / totals)
        regression.step(levels[group], shares * weights[group], 3)
        left = tally.sums(shares * (levels[group] - regression.fitted) ** 2)
        explained = (
            np.average(levels**2 - left, weights=weights**2)
            - 2 * regression.freedom.sum() / weights.sum()
        )
        variance = max(whole - max(explained, 0), whole / 20)
    return regression.additive(), float(variance - spread)


def _encoder(fit: AdditiveFit, features: Sequence[Feature], tally: Tally) -> Encoder:
    x, first = tally.values[:, FIRST:], fit.additive()
    effects, of_group = first.by_feature(x), constant_in_groups(x, tally.offsets)
    is_category = np.array([feature.kind == "categories" for feature in features], bool)
    centres = np.average(effects, axis=0, weights=tally.counts)
    return Encoder(
        first, is_category, of_group, centres, _mix_strength((effects - centres) @ ~of_group, tally)
    )


def _mix_strength(effects: Array, tally: Tally) -> float:
    """The variance of the rows' effects within groups over that among them, by moments."""
    rows, total = tally.rows, tally.counts.sum()
    means = tally.sums(tally.counts * effects) / rows
    within = tally.counts @ (effects - means[tally.group]) ** 2 / max(total - len(tally), 1)
    among = (rows @ means**2 - (len(tally) - 1) * within) / (total - rows @ rows / total)
    return float(np.clip(within / max(among, 1e-300), 0.01, _MOST_STRENGTH)) if within > 0 else 1.0
