"""`learn`: the front door."""

from typing import Any

from sparseprior.api import partitions
from sparseprior.core.types import Kind, Seed
from sparseprior.data.rows import gather
from sparseprior.learning.fit import Support, fit_prior
from sparseprior.posterior.prior import Prior


def learn(
    values: Any,
    groups: Any,
    *,
    data: Any = None,
    counts: Any = None,
    support: Support | None = None,
    step: float | None = None,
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
    support
        (low, high), either of which may be None. A value outside it is an error. By default, data
        that is never negative gets no negative mass.
    step
        What the values are rounded to, or 0 for not at all. By default it is found from the data.
    kind
        "continuous", "count" or "categorical". By default, text and booleans are categories.
    rng
        A seed or a NumPy generator.
    """
    if partitions.is_partitioned(data):
        columns = {"values": values, "groups": groups, "counts": counts}
        return partitions.learn(data, columns, kind=kind, support=support, step=step, rng=rng)
    rows = gather(values, groups, data=data, counts=counts, kind=kind)
    prior = fit_prior(rows, kind=kind, support=support, step=step, rng=rng)
    rows.warn_if_incomplete()
    return prior
