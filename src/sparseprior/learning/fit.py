"""From counted rows to a prior, for any kind of column."""

import numpy as np

from sparseprior.core.errors import InputError
from sparseprior.core.threads import borrowed_cores
from sparseprior.core.types import Kind, Seed
from sparseprior.data.rows import Rows
from sparseprior.models.model import Model
from sparseprior.posterior.prior import Prior

MOST_GROUPS = 4_000
MOST_ROWS = 400
KINDS = ("continuous", "count", "categorical", "vector")

Support = tuple[float | None, float | None]


def fit_prior(
    rows: Rows,
    *,
    kind: Kind | None = None,
    support: Support | None = None,
    step: float | None = None,
    rng: Seed = None,
) -> Prior:
    tally, generator = rows.tally, np.random.default_rng(rng)
    filled = np.flatnonzero(tally.rows)
    _check(rows, len(filled), kind)
    # A single row says nothing about the shape of a group, so such groups are chosen last.
    order = np.argsort(generator.random(len(filled)) + (tally.rows[filled] == 1))
    sample = tally.take(np.sort(filled[order[:MOST_GROUPS]])).split(MOST_ROWS, generator)[0]
    model: Model
    if tally.levels is None and tally.values.ndim == 1:
        from sparseprior.learning.column.numeric import learn_numeric

        with borrowed_cores():
            model = learn_numeric(
                sample, tally, kind, _bounds(support), _step(step, kind), generator
            )
    elif support is not None or step is not None:
        raise InputError("support and step apply only to one numeric column.")
    elif tally.levels is None:
        from sparseprior.learning.vectors import learn_vectors

        model = learn_vectors(sample, rows.value_names, generator)
    else:
        from sparseprior.learning.column.categories import learn_categories

        with borrowed_cores():
            model = learn_categories(sample, generator)
    total = int(tally.counts.sum())
    return Prior(model, rows.value_names, rows.group_names, len(filled), total, rows.left_out)


def _check(rows: Rows, groups: int, kind: Kind | None) -> None:
    if kind is not None and kind not in KINDS:
        raise InputError(f"kind must be one of {', '.join(KINDS)}, not {kind!r}.")
    if not groups:
        cause = f": all {rows.left_out:,} have a missing value or group" if rows.left_out else ""
        raise InputError(f"There are no rows to learn from{cause}.")
    if groups == 1:
        raise InputError("There is only one group; a prior is learned from two or more.")
    if rows.tally.rows.max() < 2:
        raise InputError(
            "Every group has one row, so differences between groups cannot be told from noise "
            "within them. Is the group column a row identifier?"
        )


def _bounds(support: Support | None) -> tuple[float, float] | None:
    if support is None:
        return None
    try:
        low, high = support
        bounds = -np.inf if low is None else float(low), np.inf if high is None else float(high)
    except (TypeError, ValueError):
        raise InputError(f"support must be a pair (low, high), not {support!r}.") from None
    if not bounds[0] < bounds[1]:
        raise InputError(f"support must have its low end below its high end, not {support!r}.")
    return bounds


def _step(step: float | None, kind: Kind | None) -> float | None:
    if step is not None and not 0 <= step < np.inf:
        raise InputError(f"step must be positive, or 0 for unrounded data, not {step}.")
    return 1.0 if step is None and kind == "count" else step
