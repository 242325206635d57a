"""`learn` and `fit`: the front door."""

import warnings
from collections.abc import Sequence
from typing import Any

from sparseprior.api import partitions
from sparseprior.core.types import Kind, Seed
from sparseprior.data.rows import MissingRowsWarning, gather
from sparseprior.learning.fit import fit_prior
from sparseprior.learning.scale import Step, Support
from sparseprior.posterior.posterior import Posterior
from sparseprior.posterior.prior import Prior


def learn(
    values: Any,
    groups: Any,
    *,
    data: Any = None,
    counts: Any = None,
    features: Sequence[str] = (),
    support: Support | None = None,
    step: Step | None = None,
    kind: Kind | None = None,
    rng: Seed = None,
) -> Prior:
    """Learn a prior over distributions from many groups. No option needs setting.

    Parameters
    ----------
    values, groups
        Arrays of shape (n,) or (n, columns), or names of columns in `data`. Several group columns
        give tuples as labels. Rows with a missing value or group are left out and counted.
    data
        A pandas, Polars or Arrow table, or a Dask data frame.
    counts
        How often each row occurs.
    features
        Names of further columns of `data` that may tell of the values: numbers, categories,
        booleans or dates. Later rows must have them too.
    support
        (low, high), either of which may be None. A value outside it is an error. By default, data
        that is never negative gets no negative mass. Several columns may have one pair each.
    step
        What the values are rounded to, or 0 for not at all. By default it is found from the data.
        Several columns may have one each.
    kind
        "continuous", "count" or "categorical". By default, text and booleans are categories.
    rng
        A seed or a NumPy generator.
    """
    if partitions.is_partitioned(data):
        columns = {"values": values, "groups": groups, "counts": counts, "features": features}
        return partitions.learn(data, columns, kind=kind, support=support, step=step, rng=rng)
    rows = gather(values, groups, data=data, counts=counts, kind=kind, features=features)
    prior = fit_prior(rows, kind=kind, support=support, step=step, rng=rng)
    rows.warn()
    return prior


def fit(
    values: Any,
    groups: Any,
    *,
    data: Any = None,
    counts: Any = None,
    features: Sequence[str] = (),
    support: Support | None = None,
    step: Step | None = None,
    kind: Kind | None = None,
    rng: Seed = None,
) -> Posterior:
    """`learn` a prior from these rows and update it with them; it is the result's `.prior`."""
    if partitions.is_partitioned(data):
        rows = {"data": data, "counts": counts}
        prior = learn(
            values,
            groups,
            **rows,
            features=features,
            support=support,
            step=step,
            kind=kind,
            rng=rng,
        )
        with warnings.catch_warnings(action="ignore", category=MissingRowsWarning):  # said already
            return partitions.update(prior, values, groups, **rows)
    table = gather(values, groups, data=data, counts=counts, kind=kind, features=features)
    prior = fit_prior(table, kind=kind, support=support, step=step, rng=rng)
    table.warn()
    return prior._condition(table)
