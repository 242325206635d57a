from collections.abc import Mapping

import click
import numpy as np
import polars as pl

from sparseprior.cli.inputs import Inputs, takes_saved_or_table
from sparseprior.cli.outputs import Output, check_destinations, writes_table
from sparseprior.core import limits
from sparseprior.core.types import Array
from sparseprior.data import frames, labels
from sparseprior.data.files import cells
from sparseprior.posterior.posterior import Posterior

_MOST_CELLS = 500_000_000


@click.command()
@takes_saved_or_table
@click.option("--rows", type=click.IntRange(1), default=10, help="Rows for each group (10).")
@writes_table
def sample(inputs: Inputs, rows: int, output: Output) -> None:
    """Draw synthetic rows for every group, in the columns and types of the input.

    Give a TABLE, a SAVED posterior, or a SAVED prior or posterior and a TABLE.

    \b
    sparseprior sample delays.csv --group flight --value delay --rows 100 --out synthetic.csv
    """
    check_destinations(inputs.paths, output.out)
    posterior = inputs.posterior
    estimate = posterior.estimate()
    size = rows * len(posterior) * max(estimate.event_shape, default=1)
    limits.refuse_past(_MOST_CELLS, size, "synthetic values")
    draws = estimate.sample(rows, rng=inputs.seed).reshape(rows, len(posterior), -1)
    if inputs.wide:
        table = _frame(dict(zip(map(str, posterior), draws[:, :, 0].T, strict=True)))
    else:
        table = _long(posterior, draws)
    output.write(_in_types(table, inputs.table.types if inputs.table_path else {}))


def _frame(columns: dict[str, Array]) -> pl.DataFrame:
    table: pl.DataFrame = frames.build(columns, "polars")
    return table


def _long(posterior: Posterior, draws: Array) -> pl.DataFrame:
    """One row a draw, group after group, from draws of shape (rows, groups, columns)."""
    rows, counted = len(draws), posterior._counted
    values = draws.swapaxes(0, 1).reshape(rows * len(posterior), -1).T
    table = _frame(
        dict(zip(_names(counted.value_names, "value", len(values)), values, strict=True))
    )
    if posterior.single:
        return table
    tuples = [label if isinstance(label, tuple) else (label,) for label in posterior]
    parts = [labels.as_array(list(part)) for part in zip(*tuples, strict=True)]
    groups = _frame(dict(zip(_names(counted.group_names, "group", len(parts)), parts, strict=True)))
    return groups[np.arange(len(groups)).repeat(rows)].hstack(table)


def _names(known: tuple[str, ...], stem: str, count: int) -> tuple[str, ...]:
    if len(known) == count:
        return known
    return (stem,) if count == 1 else tuple(f"{stem}_{i + 1}" for i in range(count))


def _in_types(table: pl.DataFrame, types: Mapping[str, pl.DataType]) -> pl.DataFrame:
    typed = (_in_type(cells.column(table, name), types.get(name)) for name in table.columns)
    return cells.put_back(table, typed)


def _in_type(column: pl.Series, dtype: pl.DataType | None) -> pl.Series:
    """A draw may pass the range of a narrow type, and its column then stays wide."""
    if column.dtype.is_float():
        if dtype is None and (column == column.round()).all():
            dtype = pl.Int64()
        column = column.round() if dtype is not None and dtype.is_integer() else column
    typed = column if dtype is None else column.cast(dtype, strict=False)
    return column if typed.has_nulls() else typed
