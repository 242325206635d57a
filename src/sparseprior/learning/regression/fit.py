"""From rows that are more than their values to a model. Useless features are left unused."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import replace

import numpy as np

from sparseprior.core.errors import InputError
from sparseprior.core.types import Kind
from sparseprior.data.features import Feature
from sparseprior.data.forms import Form
from sparseprior.data.matrix import Records, uncensored, values_only, without_features
from sparseprior.data.tally import Tally
from sparseprior.learning.column.censored import learn_censored
from sparseprior.learning.column.numeric import learn_numeric
from sparseprior.learning.outliers import fences
from sparseprior.learning.regression.categories import learn_pseudo_rows, refuse_row_features
from sparseprior.learning.regression.leakage import refuse_copies
from sparseprior.learning.regression.learner import learn_over_exposure, learn_regression
from sparseprior.learning.sampling import at_most, some_groups
from sparseprior.learning.scale import Stated, stated_of, stated_of_ranks
from sparseprior.models.column.categories import CategoricalModel
from sparseprior.models.model import Model
from sparseprior.models.ordered import OrderedModel, ranks_of
from sparseprior.models.per_exposure import PerExposure, per_unit

_MOST_GROUPS, _MOST_ENTRIES = 30_000, 300_000  # what a regression fits in a few seconds
_GROUPS_WITHOUT_FEATURES = 8_000  # as for a plain column
# Whole numbers are amounts if they vary over so many times as much as counts would, within groups.
_VARIANCE_OF_AMOUNTS = 200.0


def learn_from_records(
    tally: Tally,
    features: Sequence[Feature],
    form: Form,
    stated: Stated,
    kind: Kind | None,
    of_values: Callable[[], Model],
    rng: np.random.Generator,
) -> Model:
    """`of_values` learns the model that takes only the values."""
    own = deepcopy(rng)  # so that useless features leave the plain prior exactly as it is
    tally = some_groups(tally, _MOST_GROUPS, own)
    tally = at_most(tally, _MOST_ENTRIES, np.diff(tally.offsets), own)
    refuse_copies(tally, features)
    if form.exposure is not None:
        return _learn_over_exposure(tally, features, kind, own)
    if tally.levels is None:
        return _learn_numbers(tally, features, stated, kind, own) or of_values()
    order = tally.levels if form.order is None else form.order
    if len(order) <= 2 or form.order is not None:
        ranks, stated = ranks_of(tally, order), stated_of_ranks(order)
        inner = _learn_numbers(ranks, features, stated, "count", own)
        return OrderedModel(inner, order, form.order is not None) if inner else of_values()
    refuse_row_features(tally, features)
    plain = of_values()
    assert isinstance(plain, CategoricalModel)
    return learn_pseudo_rows(plain, tally, features, own) or plain


def _learn_numbers(
    tally: Tally,
    features: Sequence[Feature],
    stated: Stated,
    kind: Kind | None,
    rng: np.random.Generator,
) -> Model | None:
    """None if the values alone say all that the rows do."""
    tally = _without_outliers(tally)
    model = learn_regression(tally, features, stated, kind, rng) if features else None
    if model is not None or not Records.of(tally).side.any():
        return model
    bare = some_groups(without_features(tally), _GROUPS_WITHOUT_FEATURES, rng)
    return learn_censored(bare, stated, kind, rng)


def _learn_over_exposure(
    tally: Tally, features: Sequence[Feature], kind: Kind | None, rng: np.random.Generator
) -> Model:
    rows = Records.of(tally)
    if kind == "count" or ((kind is None or tally.rows.max() < 2) and _are_counts(tally)):
        return learn_over_exposure(tally, features, rng)
    if tally.rows.max() < 2:
        raise InputError(
            "Every group has one row, and the values are amounts and not counts, so differences "
            "between groups cannot be told from noise within them."
        )
    known = np.array([rows.exposure.min(), rows.exposure.max()])
    rates, stated = (
        replace(tally, values=per_unit(rows, known).matrix),
        stated_of(1, None, (0, None), 0),
    )
    features = [*features, Feature("", "numbers", np.zeros(0))]
    inner = _learn_numbers(rates, features, stated, None, rng) or learn_numeric(
        some_groups(values_only(rates), _GROUPS_WITHOUT_FEATURES, rng), stated, None, rng
    )
    return PerExposure(inner, known)


def _are_counts(tally: Tally) -> bool:
    """Whole numbers, unless Pearson's statistic shows that counting is no part of their noise."""
    rows, group = Records.of(tally), tally.group
    if (uncensored(tally).values % 1).any():
        return False
    events, exposures = (tally.sums(tally.counts * one) for one in (rows.value, rows.exposure))
    means = rows.exposure * (events / exposures)[group]
    statistic = tally.counts @ ((rows.value - means) ** 2 / means.clip(min=1e-300))
    return bool(statistic <= _VARIANCE_OF_AMOUNTS * max((tally.rows - 1) @ (events > 0), 1))


def _without_outliers(tally: Tally) -> Tally:
    (low,), (high,), values = *fences(values_only(tally)), Records.of(tally).value
    tame = tally.with_counts(tally.counts * ((low <= values) & (values <= high)))
    enough = np.count_nonzero(tame.rows) > 1 and tame.rows.max() > 1
    return tame.take(np.flatnonzero(tame.rows)) if enough else tally
