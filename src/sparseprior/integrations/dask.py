"""Updating and summarising with a Dask data frame. `sparseprior.learn` takes one as it is."""

from typing import Any

from sparseprior.api import partitions
from sparseprior.api.partitions import update
from sparseprior.core.errors import InputError
from sparseprior.data.forms import RowOptions
from sparseprior.data.rows import Rows
from sparseprior.data.tally import Tally
from sparseprior.posterior.posterior import Posterior
from sparseprior.posterior.prior import Prior

__all__ = ["summary", "update"]


def summary(prior: Prior, values: Any, groups: Any, **options: Any) -> Any:
    """`Posterior.summary(**options)`, computed on the workers, as a pandas table.

    The rows are shuffled by group, so no machine ever holds the counts of all groups.
    """
    import dask
    import pandas  # type: ignore[import-untyped]

    rows = {name: options.pop(name) for name in RowOptions.__annotations__ if name in options}
    if groups is None:
        return update(prior, values, **rows).summary(**options)
    keys = list(groups) if isinstance(groups, list | tuple) else [groups]
    data, columns = partitions.narrowed({"values": values, "groups": groups, **rows}, prior)
    shuffled, sent = data.shuffle(on=keys), partitions.sent_once(prior)
    tasks = [dask.delayed(_summary)(part, sent, columns, options) for part in shuffled.to_delayed()]
    results, left_out = zip(*dask.compute(*tasks), strict=True)
    Rows(Tally.empty(), None, sum(left_out)).warn()
    tables = [table for table in results if table is not None]
    if not tables:
        raise InputError("There are no groups: no rows were given.")
    whole = pandas.concat(tables)
    return whole.sort_values(list(whole.columns[: len(keys)]), ignore_index=True)


def _summary(
    partition: Any, prior: Prior, columns: partitions.Given, options: dict[str, Any]
) -> tuple[Any, int]:
    posterior = Posterior(prior, partitions.admitted(partition, prior, columns))
    return posterior.summary(**options) if len(posterior) else None, posterior.left_out
