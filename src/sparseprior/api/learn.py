"""`learn` and `fit`: the front door."""

import warnings
from typing import Any, Unpack

from sparseprior.api import partitions
from sparseprior.core.types import Kind, Seed
from sparseprior.data.forms import TableOptions
from sparseprior.data.gathering import gather
from sparseprior.data.rows import MissingRowsWarning
from sparseprior.learning.fit import fit_prior
from sparseprior.learning.scale import Step, Support
from sparseprior.posterior.posterior import Posterior
from sparseprior.posterior.prior import Prior


def learn(
    values: Any,
    groups: Any,
    *,
    support: Support | None = None,
    step: Step | None = None,
    kind: Kind | None = None,
    rng: Seed = None,
    **rows: Unpack[TableOptions],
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
    trials, exposure
        Each value is so many hits out of its trials, or a count or an amount over its exposure.
        The estimates are then of one trial, or per unit of exposure.
    weights
        Sampling weights, of any scale.
    censored, censoring
        Which values are only limits, and whether the true ones lie to their "right" or "left".
    order
        The labels from lowest to highest. An ordered Categorical or an Enum has its own.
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
    if partitions.is_partitioned(rows.get("data")):
        given = {"values": values, "groups": groups, **rows}
        return partitions.learn(given, kind=kind, support=support, step=step, rng=rng)
    table = gather(values, groups, kind=kind, **rows)
    prior = fit_prior(table, kind=kind, support=support, step=step, rng=rng)
    table.warn()
    return prior


def fit(
    values: Any,
    groups: Any,
    *,
    support: Support | None = None,
    step: Step | None = None,
    kind: Kind | None = None,
    rng: Seed = None,
    **rows: Unpack[TableOptions],
) -> Posterior:
    """`learn` a prior from these rows and update it with them; it is the result's `.prior`."""
    if partitions.is_partitioned(rows.get("data")):
        prior = learn(values, groups, support=support, step=step, kind=kind, rng=rng, **rows)
        with warnings.catch_warnings(action="ignore", category=MissingRowsWarning):  # said already
            return partitions.update(
                prior, values, groups, data=rows["data"], counts=rows.get("counts")
            )
    table = gather(values, groups, kind=kind, **rows)
    prior = fit_prior(table, kind=kind, support=support, step=step, rng=rng)
    table.warn()
    return prior._condition(table)
