"""From counted rows to a prior, for any kind of column."""

import math

import numpy as np

from sparseprior.core.errors import InputError
from sparseprior.core.threads import borrowed_cores
from sparseprior.core.types import Kind, Seed
from sparseprior.data.matrix import uncensored
from sparseprior.data.rows import Rows
from sparseprior.data.tally import Tally
from sparseprior.learning.sampling import some_groups
from sparseprior.learning.scale import Stated, Step, Support, stated_of, stated_of_ranks
from sparseprior.models.model import Model
from sparseprior.models.ordered import OrderedModel, ranks_of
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

    def of_values() -> Model:
        sample = _affordable(some_groups(table.plain.tally, MOST_GROUPS, generator), generator)
        return _learn(sample, table, stated, kind, generator)

    with borrowed_cores():
        if table.is_matrix:
            from sparseprior.learning.regression.fit import learn_from_records

            model = learn_from_records(
                table.tally, table.features, table.form, stated, kind, of_values, generator
            )
        else:
            model = of_values()
    features = tuple(
        feature.with_levels(model.levels_in_use(at)) for at, feature in enumerate(rows.features)
    )
    return Prior(model, rows.value_names, rows.group_names, *sizes, features, rows.form)


def _stated(rows: Rows, kind: Kind | None, support: Support | None, step: Step | None) -> Stated:
    form = rows.form
    if support is not None or step is not None:
        if rows.tally.levels is not None:
            raise InputError("support and step apply to numbers, not to categories.")
        if form.trials is not None or form.exposure is not None:
            raise InputError("support and step do not apply to trials or to an exposure.")
    if form.trials is not None:
        return stated_of_ranks(np.arange(2))
    values = (uncensored(rows.tally) if rows.is_matrix else rows.tally).values
    stated = stated_of(math.prod(values.shape[1:]), kind, support, step)
    stated.scale.check(values, rows.value_names)
    return stated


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
    sample: Tally, rows: Rows, stated: Stated, kind: Kind | None, rng: np.random.Generator
) -> Model:
    if sample.values.ndim > 1:
        from sparseprior.learning.vectors import learn_vectors

        return learn_vectors(sample, stated, rows.value_names, rng)
    from sparseprior.learning.column.numeric import learn_numeric

    if sample.levels is None:
        return learn_numeric(sample, stated, kind, rng)
    booleans = np.array([False, True]) if sample.levels.dtype == bool else None
    if (order := booleans if rows.form.order is None else rows.form.order) is not None:
        on_ranks = learn_numeric(ranks_of(sample, order), stated_of_ranks(order), None, rng)
        return OrderedModel(on_ranks, order, rows.form.order is not None)
    from sparseprior.learning.column.categories import learn_categories

    return learn_categories(sample, rng)
