"""Fitting the regression: an additive model, trees for the rest, and the scale."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sparseprior.core.types import Array
from sparseprior.data.features import Feature
from sparseprior.data.matrix import Records
from sparseprior.data.tally import Tally
from sparseprior.learning.regression.additive import AdditiveFit
from sparseprior.learning.regression.boosting import Growth, boosted
from sparseprior.learning.regression.likelihoods import LEAST_EVIDENCE, LatentFit, LocationFit
from sparseprior.learning.regression.terms import constant_in_groups, design_for, with_lines
from sparseprior.models.regression.design import Additive, Design
from sparseprior.models.regression.regression import Encoder, Regression
from sparseprior.models.regression.trees import FOLDS, Trees

_KNOTS, _SCALE_KNOTS = 24, 8  # of a curve; a scale is seen less clearly than a location
_GROWTH_IN_GROUPS = 8, 4, 0.3  # small trees, as there is one row for each group
_LEAVES, _ROWS_FOR_A_LEAF, _RATE = (14, 44), 250, 0.22  # a high rate, for few trees
# In standard errors. Where trees alone would bring the features in, they must rule out luck.
_EVIDENCE_FOR_TREES, _EVIDENCE_FOR_TREES_ALONE = 1.5, 3.0
_MARGIN = (
    0.25  # a new mix of known features may pass the table's locations by so much of their range
)
_MOST_CENSORED = (
    0.2  # past this share, a skewed tail would pass for a scale that follows the location
)
_MOST_STRENGTH = 1e4  # rows; the groups' mixes are then alike for any purpose
_MANY_LEVELS = 40  # so many cost time, and may be identifiers, which a prior should not keep


def first_additive(
    tally: Tally, features: Sequence[Feature], start: float = 0.0, of_group: Array | None = None
) -> AdditiveFit:
    x = Records.of(tally).features
    return AdditiveFit(design_for(features, x, tally, _KNOTS, of_group=of_group), x, tally, start)


def fit_regression(
    tally: Tally,
    features: Sequence[Feature],
    fit: LocationFit,
    seed: int,
    of_group: Array | None = None,
) -> Regression:
    """Carries on from the first fit. `of_group` says which features belong to groups, if known."""
    _drop_idle_levels(tally, fit)
    x, encoder = Records.of(tally).features, _encoder(fit.location, features, tally, of_group)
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
    return Regression(encoder, *parts, *fit.location.uncertainty(), *new)


def _drop_idle_levels(tally: Tally, fit: LocationFit) -> None:
    location = fit.location
    is_idle = np.array(
        [
            len(term) > _MANY_LEVELS and location.evidence([at]) < LEAST_EVIDENCE
            for at, term in enumerate(location.design.terms)
        ],
        bool,
    )
    if is_idle.any():
        fit.location = location.without(is_idle, Records.of(tally).features)
        fit.settle()


def _least_evidence(fit: LocationFit) -> float:
    return _EVIDENCE_FOR_TREES if fit.is_evident else _EVIDENCE_FOR_TREES_ALONE


def _span(values: Array) -> tuple[float, float]:
    return values.min(), values.max()


def _fit_scale(tally: Tally, features: Sequence[Feature], fit: LocationFit) -> None:
    """The location is one more feature of the scale, where there is one."""
    is_cut = np.average(Records.of(tally).side != 0, weights=tally.counts) > _MOST_CENSORED
    if not isinstance(fit, LatentFit) or fit.is_binary or is_cut:
        fit.settle()
        return
    features = [*features, Feature("", "numbers", np.zeros(0))]
    x = np.column_stack([Records.of(tally).features, fit.locations])
    terms = design_for(features, x, tally, _SCALE_KNOTS, with_codes=False).terms
    in_use = {term.feature for term in fit.location.design.terms if term.form == "levels"}
    kept = (term for term in terms if len(term) <= _MANY_LEVELS or term.feature in in_use)
    fit.improve_scale(Design(tuple(kept)), x)


def _group_trees(
    tally: Tally, encoder: Encoder, effects: Array, fit: LocationFit, seed: int
) -> Trees | None:
    """For how the group features act together, from one row for each group."""
    if encoder.of_group.sum() < 2:
        return None
    first, (means, totals) = tally.offsets[:-1], fit.group_means()
    inputs = encoder.tree_inputs(Records.of(tally).features[first], effects[first], of_group=True)
    weights = 1 / (1 / totals + fit.location.group_variance)
    folds = Records.of(tally).folds(FOLDS, by_group=True)[first]
    growth = Growth(*_GROWTH_IN_GROUPS, _least_evidence(fit))
    if trees := boosted(inputs, means, weights, folds, growth, seed):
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
    inputs = encoder.tree_inputs(Records.of(tally).features, effects, of_group=False)
    folds = Records.of(tally).folds(FOLDS, by_group=False)
    leaves = int(np.clip(len(left) // _ROWS_FOR_A_LEAF, *_LEAVES))
    growth = Growth(leaves, 8 + leaves // 4, _RATE, _least_evidence(fit))
    if trees := boosted(inputs, left, precision, folds, growth, seed):
        fit.add(trees(inputs, folds))
    return trees


def _of_new_groups(
    design: Design, tally: Tally, of_contexts: Array, fit: LocationFit
) -> tuple[Additive, float]:
    """Each group's own level, regressed on one of its rows; and the variance that is left."""
    if not design.terms:
        return Additive(design, np.zeros(1)), 0.0
    means, totals = fit.group_means()
    levels, spread = means + of_contexts, fit.location.spread() ** 2
    group, shares = tally.group, tally.counts / tally.rows[tally.group]
    pooled = Tally.of_one_group(tally.values, tally.counts)
    terms = tuple(
        replace(term, of_group=False) for term in design.terms if len(term) <= _MANY_LEVELS
    )
    regression = AdditiveFit(
        Design(terms),
        Records.of(tally).features,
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


def _encoder(
    fit: AdditiveFit, features: Sequence[Feature], tally: Tally, of_group: Array | None
) -> Encoder:
    x, first = Records.of(tally).features, fit.additive()
    effects = first.by_feature(x)
    of_group = constant_in_groups(x, tally.offsets) if of_group is None else of_group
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
