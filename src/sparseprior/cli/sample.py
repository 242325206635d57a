from collections.abc import Iterator, Mapping

import click
import numpy as np
import polars as pl

from sparseprior.cli.input_options import takes_saved_or_table
from sparseprior.cli.inputs import Inputs
from sparseprior.cli.outputs import Output, check_destinations, writes_table
from sparseprior.core import limits
from sparseprior.core.threads import blocks
from sparseprior.core.types import Array
from sparseprior.data import frames
from sparseprior.data.files import cells
from sparseprior.data.files.durations import as_durations
from sparseprior.posterior.posterior import Posterior

CELLS_AT_ONCE = 2_000_000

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
    columns = max(posterior.prior.estimate().event_shape, default=1)
    limits.refuse_past(_MOST_CELLS, rows * len(posterior) * columns, "synthetic values")
    rng, at_once = np.random.default_rng(inputs.seed), max(CELLS_AT_ONCE // columns, 1)
    batches = (_wide if inputs.wide else _long)(posterior, rows, at_once, rng)
    types = inputs.table.types if inputs.table_path else {}
    output.write_batches(_in_types(table, types) for table in batches)


def _frame(columns: dict[str, Array]) -> pl.DataFrame:
    table: pl.DataFrame = frames.build(columns, "polars")
    return table


def _wide(
    posterior: Posterior, rows: int, at_once: int, rng: np.random.Generator
) -> Iterator[pl.DataFrame]:
    estimate = posterior.estimate()
    for part in blocks(rows, at_once // len(posterior) + 1):
        draws = estimate.sample(part.stop - part.start, rng=rng)
        yield _frame(dict(zip(map(str, posterior), draws.T, strict=True)))


def _long(
    posterior: Posterior, rows: int, at_once: int, rng: np.random.Generator
) -> Iterator[pl.DataFrame]:
    """One row a draw, group after group."""
    counted = posterior._counted
    named: pl.DataFrame = pl.DataFrame() if posterior.single else counted.table({})
    named.columns = _names(counted.group_names, "group", named.width)
    for block in blocks(len(posterior), max(at_once // rows, 1)):
        members = np.arange(block.start, block.stop)
        estimate = Posterior(posterior.prior, counted.take(members)).estimate()
        for part in blocks(rows, at_once):
            size = part.stop - part.start
            draws = estimate.sample(size, rng=rng).reshape(size, len(members), -1)
            values = draws.swapaxes(0, 1).reshape(size * len(members), -1).T
            names = _names(counted.value_names, "value", len(values))
            table = _frame(dict(zip(names, values, strict=True)))
            yield table if posterior.single else named[members.repeat(size)].hstack(table)


def _names(known: tuple[str, ...], stem: str, count: int) -> tuple[str, ...]:
    if len(known) == count:
        return known
    return (stem,) if count == 1 else tuple(f"{stem}_{i + 1}" for i in range(count))


def _in_types(table: pl.DataFrame, types: Mapping[str, pl.DataType]) -> pl.DataFrame:
    typed = (_in_type(cells.column(table, name), types.get(name)) for name in table.columns)
    return cells.put_back(table, typed)


def _in_type(column: pl.Series, dtype: pl.DataType | None) -> pl.Series:
    """A draw may pass the range of a narrow type, and its column then stays wide."""
    if column.dtype.is_float() and dtype == pl.Duration:
        return as_durations(column).cast(dtype)
    if column.dtype.is_float():
        if dtype is None and (column == column.round()).all():
            dtype = pl.Int64()
        column = column.round() if dtype is not None and dtype.is_integer() else column
    typed = column if dtype is None else column.cast(dtype, strict=False)
    return column if typed.has_nulls() else typed
