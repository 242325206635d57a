"""From rows that are more than their values to a model. Useless features are left unused."""

from collections.abc import Callable, Sequence

import numpy as np

from sparseprior.core.errors import InputError
from sparseprior.core.types import Array, Kind
from sparseprior.data.features import Feature, hashes
from sparseprior.data.matrix import FIRST, VALUE, values_only
from sparseprior.data.rows import Rows
from sparseprior.data.tally import Tally
from sparseprior.learning.features.categories import learn_hints, refuse_row_features
from sparseprior.learning.features.counts import learn_counts
from sparseprior.learning.features.learner import learn_latent
from sparseprior.learning.outliers import fences
from sparseprior.learning.scale import scale_of_ranks
from sparseprior.models.column.categories import CategoricalModel
from sparseprior.models.model import Model
from sparseprior.models.ordered import OrderedRows, ranks_of
from sparseprior.models.scale import Scale

_LUCKY_ROWS = 40  # so few may match by chance
_MOST_GROUPS, _MOST_ENTRIES = 30_000, 300_000


def learn_from_rows(
    rows: Rows,
    stated: Scale,
    kind: Kind | None,
    without: Callable[[], Model],
    rng: np.random.Generator,
) -> Model:
    """`without` learns the model that takes only the values."""
    tally, features = (
        _affordable(rows.tally.take(np.flatnonzero(rows.tally.rows)), rng),
        rows.features,
    )
    _refuse_copies(tally, features)
    if rows.form.exposure is not None:
        return learn_counts(tally, features, rng)
    if tally.levels is None:
        is_needed = rows.form.censored is not None
        return (
            learn_latent(_without_outliers(tally), features, stated, kind, rng, is_needed=is_needed)
            or without()
        )
    order = tally.levels if rows.form.order is None else rows.form.order
    if len(order) <= 2 or rows.form.order is not None:
        latent = learn_latent(ranks_of(tally, order), features, scale_of_ranks(order), "count", rng)
        return OrderedRows(order, latent, rows.form.order is not None) if latent else without()
    refuse_row_features(tally, features)
    plain = without()
    assert isinstance(plain, CategoricalModel)
    return learn_hints(plain, tally, features, rng) or plain


def _affordable(tally: Tally, rng: np.random.Generator) -> Tally:
    """Some of the groups if they are very many, and then some rows of the largest."""
    if len(tally) > _MOST_GROUPS:
        tally = tally.take(np.sort(rng.choice(len(tally), _MOST_GROUPS, replace=False)))
    sizes = np.diff(tally.offsets)
    if sizes.sum() <= _MOST_ENTRIES:
        return tally
    ordered = np.sort(sizes)
    most = np.interp(
        _MOST_ENTRIES,
        ordered.cumsum() + ordered * np.arange(len(sizes))[::-1],
        ordered,
        left=_MOST_ENTRIES / len(sizes),
    )
    return tally.split(np.where(sizes > most, most, tally.rows).astype(np.int64), rng)[0]


def _without_outliers(tally: Tally) -> Tally:
    (low,), (high,) = fences(values_only(tally))
    tame = tally.with_counts(
        tally.counts * ((low <= tally.values[:, VALUE]) & (tally.values[:, VALUE] <= high))
    )
    enough = np.count_nonzero(tame.rows) > 1 and tame.rows.max() > 1
    return tame.take(np.flatnonzero(tame.rows)) if enough else tally


def _refuse_copies(tally: Tally, features: Sequence[Feature]) -> None:
    values: Array = tally.values[:, VALUE]
    if tally.levels is not None:
        values = hashes(tally.levels)[values.astype(np.int64)]
    for feature, column in zip(features, tally.values[:, FIRST:].T, strict=True):
        if np.array_equal(column, values) and np.ptp(values) and tally.counts.sum() > _LUCKY_ROWS:
            raise InputError(f"The feature {feature.name!r} is a copy of the value itself.")
