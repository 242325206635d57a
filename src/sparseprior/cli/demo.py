import click
import polars as pl

from sparseprior.cli.console import say
from sparseprior.cli.inputs import Inputs
from sparseprior.cli.outputs import check_destinations, show
from sparseprior.cli.report import report_if_asked, writes_report
from sparseprior.cli.summaries import Questions
from sparseprior.data import example

_SIZES_SHOWN = (1, 2, 3, 5, 10, 20, 50, 100, 200, 300)
_LATE = 60


@click.command()
@writes_report("sparseprior-demo.html")
def demo(report: str) -> None:
    """Learn from a year of New York's flight delays, and show some flights' estimates."""
    check_destinations([str(example.PATH)], report)
    say(f"Arrival delays of the flights that left New York in 2013.\nData: {example.CREDIT}.\n")
    inputs = Inputs(
        table_path=str(example.PATH),
        groups=("flight",),
        values=("delay",),
        features=example.FEATURES,
    )
    seen = (
        example.example_table()
        .group_by("flight")
        .agg(rows=pl.len(), seen=(pl.col("delay") > _LATE).mean())
    )
    chosen = (
        seen.filter(pl.col("rows").is_in(_SIZES_SHOWN))
        .sort("rows", "flight")
        .unique("rows", keep="first", maintain_order=True)
    )
    summary = inputs.posterior[chosen["flight"].to_list()].summary(above=[_LATE], level=0.9)
    late = f"above_{_LATE}"
    table = summary.join(chosen.drop("rows"), left_on="group", right_on="flight").sort("rows")
    say("\nFlights with few rows borrow from the rest; those with many speak for themselves.\n")
    show(
        table.select(
            pl.col("group").alias("flight"),
            "rows",
            pl.col("q0.5").alias("median"),
            pl.col("q0.9").alias("9 in 10 by"),
            _percent("seen").alias("hour late: seen"),
            _percent(late).alias("estimated"),
            pl.format("{} to {}", _percent(f"{late}_low"), _percent(f"{late}_high")).alias(
                "90% interval"
            ),
        ),
    )
    say(f"\nWhat each feature does to the expected delay, in minutes:\n{inputs.prior.effects()}\n")
    report_if_asked(inputs, Questions(above=(str(_LATE),)), report)
    say("\nOn your own table:\n  sparseprior fit TABLE --group COLUMN --value COLUMN")


def _percent(column: str) -> pl.Expr:
    return pl.format("{}%", (100 * pl.col(column)).round().cast(pl.Int64))
