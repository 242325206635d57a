"""From counted rows to a prior, for any kind of column."""

import math

import numpy as np

from sparseprior.core.errors import InputError
from sparseprior.core.threads import borrowed_cores
from sparseprior.core.types import Array, Kind, Seed
from sparseprior.data.matrix import DETAIL, VALUE
from sparseprior.data.rows import Rows
from sparseprior.data.tally import Tally
from sparseprior.learning.scale import Step, Support, scale_of_ranks, stated_scale
from sparseprior.models.model import Model, RowModel
from sparseprior.models.ordered import OrderedModel, ranks_of
from sparseprior.models.scale import Scale
from sparseprior.posterior.prior import Prior

MOST_GROUPS = 8_000
MOST_ENTRIES = 1_600_000  # distinct pairs of a group and a value
MOST_ROWS = 900_000_000  # of a group
KINDS = ("continuous", "count", "categorical", "vector")


def fit_prior(
    rows: Rows,
    *,
    kind: Kind | None = None,
    support: Support | None = None,
    step: Step | None = None,
    rng: Seed = None,
) -> Prior:
    generator, filled = np.random.default_rng(rng), np.flatnonzero(rows.tally.rows)
    _check(rows, len(filled), kind)
    stated, sizes = (
        _stated(rows, kind, support, step),
        (len(filled), int(rows.tally.counts.sum()), rows.left_out),
    )
    table = rows.unweighted(generator)

    def from_values() -> Model:
        return _learn(_sample(table.plain.tally, generator), table, stated, kind, generator)

    with borrowed_cores():
        if table.is_matrix:
            from sparseprior.learning.features.fit import learn_from_rows

            model = learn_from_rows(table, stated, kind, from_values, generator)
        else:
            model = from_values()
    features = tuple(
        feature.with_levels(_levels_of(model, at)) for at, feature in enumerate(rows.features)
    )
    return Prior(model, rows.value_names, rows.group_names, *sizes, features, rows.form)


def _stated(rows: Rows, kind: Kind | None, support: Support | None, step: Step | None) -> Scale:
    form, values = rows.form, rows.tally.values
    if support is not None or step is not None:
        if rows.tally.levels is not None:
            raise InputError("support and step apply to numbers, not to categories.")
        if form.trials is not None or form.exposure is not None:
            raise InputError("support and step do not apply to trials or to an exposure.")
    if form.trials is not None:
        return scale_of_ranks(np.arange(2))
    values = values[values[:, DETAIL] == 0, VALUE] if rows.is_matrix else values
    stated = stated_scale(math.prod(values.shape[1:]), kind, support, step)
    stated.check(values, rows.value_names)
    return stated


def _levels_of(model: Model, feature: int) -> Array:
    terms = model.terms if isinstance(model, RowModel) else ()
    return np.concatenate([[], *(term.points for term in terms if term.feature == feature)])


def _sample(tally: Tally, rng: np.random.Generator) -> Tally:
    filled = np.flatnonzero(tally.rows)
    # A single row says nothing about the shape of a group, so half the places go to larger ones.
    order = rng.permutation(len(filled))
    several = tally.rows[filled[order]] > 1
    order = order[np.argsort(~several | (several.cumsum() > MOST_GROUPS // 2), kind="stable")]
    return _affordable(tally.take(np.sort(filled[order[:MOST_GROUPS]])), rng)


def _check(rows: Rows, groups: int, kind: Kind | None) -> None:
    if kind is not None and kind not in KINDS:
        raise InputError(f"kind must be one of {', '.join(KINDS)}, not {kind!r}.")
    if not groups:
        cause = f": all {rows.left_out:,} have a missing value or group" if rows.left_out else ""
        raise InputError(f"There are no rows to learn from{cause}.")
    if groups == 1:
        raise InputError("There is only one group; a prior is learned from two or more.")
    if rows.tally.rows.max() < 2 and rows.form.exposure is None:
        raise InputError(
            "Every group has one row, so differences between groups cannot be told from noise "
            "within them. Is the group column a row identifier?"
        )


def _affordable(tally: Tally, rng: np.random.Generator) -> Tally:
    """All of each group's rows, unless it has more distinct values than its share of the budget."""
    most = MOST_ENTRIES // len(tally)
    sizes = np.where(np.diff(tally.offsets) > most, most, tally.rows).astype(np.int64)
    if (sizes < tally.rows).any():
        tally = tally.split(sizes, rng)[0]
    return tally.with_counts(
        np.ceil(tally.counts * np.minimum(MOST_ROWS / tally.rows, 1)[tally.group])
    )


def _learn(
    sample: Tally, rows: Rows, stated: Scale, kind: Kind | None, rng: np.random.Generator
) -> Model:
    if sample.values.ndim > 1:
        from sparseprior.learning.vectors import learn_vectors

        return learn_vectors(sample, stated, rows.value_names, rng)
    from sparseprior.learning.column.numeric import learn_numeric

    if sample.levels is None:
        return learn_numeric(sample, stated, kind, rng)
    booleans = np.array([False, True]) if sample.levels.dtype == bool else None
    if (order := booleans if rows.form.order is None else rows.form.order) is not None:
        on_ranks = learn_numeric(ranks_of(sample, order), scale_of_ranks(order), None, rng)
        return OrderedModel(order, on_ranks, rows.form.order is not None)
    from sparseprior.learning.column.categories import learn_categories

    return learn_categories(sample, rng)
