from typing import Any

import click
import numpy as np
import polars as pl

from sparseprior.cli.console import say
from sparseprior.cli.input_options import takes_saved_or_table
from sparseprior.cli.inputs import Inputs
from sparseprior.cli.options import SHARE, takes_level
from sparseprior.cli.outputs import Output, check_destinations, writes_table
from sparseprior.posterior.planning import MOST_ROWS, RowsNeeded


@click.command()
@takes_saved_or_table
@click.option("--tv", type=SHARE, help="The target for the expected error, such as 0.05.")
@click.option(
    "--width", type=click.FloatRange(0, min_open=True), help="The target for an interval."
)
@click.option(
    "--at", metavar="VALUE", help="The interval is for the chance at a value or category."
)
@click.option("--quantile", type=SHARE, help="The interval is for this quantile.")
@takes_level
@click.option("--column", metavar="NAME", help="Which of several value columns.")
@click.option("--budget", type=click.IntRange(0), help="Spread this many new rows over the groups.")
@writes_table
def plan(
    inputs: Inputs,
    tv: float | None,
    width: float | None,
    budget: int | None,
    output: Output,
    **measure: Any,
) -> None:
    """Say how many more rows to collect, from a TABLE or a SAVED file.

    With no target, write the learning curve of a typical group. With --tv or --width, write the
    rows that each group needs. With --budget, spread new rows where they help most.

    \b
    sparseprior plan delays.prior --tv 0.05
    sparseprior plan delays.csv --group flight --value delay --width 0.05 --at 60
    sparseprior plan monday.posterior --budget 1000
    """
    _check(tv, width, budget, (measure["at"] is not None) + (measure["quantile"] is not None))
    check_destinations(inputs.paths, output.out)
    options = {**_typed(inputs, **measure), "rng": inputs.seed}
    curve = inputs.prior.learning_curve(**options)
    if budget is not None:
        table = inputs.posterior.plan(budget, **options)
        now, after, helped = table["now"].mean(), table["after"].mean(), table["new_rows"] > 0
        say(f"{budget:,} new rows go to {helped.sum():,} of {len(table):,} groups.")
        say(f"On average, the {curve.measure} goes from {now:.3g} to {after:.3g}.")
        output.write(table.sort("new_rows", descending=True, maintain_order=True))
        return
    say(f"For a typical group, the {curve.measure} is")
    say(", ".join(f"{curve(rows):.3g} with {rows:,} rows" for rows in (0, 10, 100, 1000)) + ".")
    if tv or width:
        say(_in_words(inputs.prior.rows_needed(tv, width=width, **options), curve.checked_rows))
    if (tv or width) and inputs.has_rows:
        needed = inputs.posterior.rows_needed(tv, width=width, **options)
        output.write(_by_group(inputs, RowsNeeded(*map(np.atleast_1d, needed))))
    else:
        name = "tv" if options["at"] is None and options["quantile"] is None else "width"
        beyond = curve.rows > curve.checked_rows
        output.write(pl.DataFrame({"rows": curve.rows, name: curve.values, "extrapolated": beyond}))


def _check(tv: float | None, width: float | None, budget: int | None, intervals: int) -> None:
    if sum(goal is not None for goal in (tv, width, budget)) > 1:
        raise click.UsageError("Give only one of --tv, --width and --budget.")
    if intervals > 1 or (width and not intervals):
        raise click.UsageError("An interval is for either --at VALUE or --quantile P; give one.")
    if tv and intervals:
        raise click.UsageError("--at and --quantile go with --width, not with --tv.")


def _typed(inputs: Inputs, at: str | None, column: str | None, **rest: Any) -> dict[str, Any]:
    prior = inputs.prior
    if prior.kind == "vector" and column is None and (at is not None or rest["quantile"]):
        raise click.UsageError("There are several value columns; choose one with --column.")
    value = inputs.as_value("--at", at, is_label=prior.kind == "categorical")
    by_position = column is not None and column.isdecimal() and column not in prior.value_names
    return {**rest, "at": value, "column": int(str(column)) if by_position else column}


def _in_words(needed: RowsNeeded, checked_rows: float) -> str:
    if not needed.reachable:
        return f"The target is out of reach: a new group would need over {MOST_ROWS:,} rows."
    caution = f" That is extrapolated: the prior was checked up to {checked_rows:,.0f} rows."
    return f"A new group needs about {needed.total:,} rows." + caution * bool(needed.extrapolated)


def _by_group(inputs: Inputs, needed: RowsNeeded) -> pl.DataFrame:
    """Where the target is out of reach, the numbers of rows are left empty."""
    there, beyond = (needed.additional == 0).sum(), (~needed.reachable).sum()
    more = needed.additional[needed.reachable].sum()
    guessed = needed.extrapolated & needed.reachable
    say(f"{there:,} of {len(needed.total):,} groups are there already.")
    if more:
        say(f"Those within reach need {more:,.0f} more rows in all.")
    if guessed.any():
        say(f"For {guessed.sum():,} that is extrapolated.")
    if beyond:
        say(f"For {beyond:,} the target is out of reach.")
    table: pl.DataFrame = inputs.posterior.table(needed._asdict())
    return table.with_columns(pl.col("additional", "total").cast(pl.Int64, strict=False))
