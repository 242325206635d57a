import click
import polars as pl

from sparseprior.cli.console import say
from sparseprior.cli.input_options import takes_saved_or_table
from sparseprior.cli.inputs import Inputs
from sparseprior.cli.options import takes_level, takes_statistic
from sparseprior.cli.outputs import Output, check_destinations, writes_table


@click.command()
@takes_saved_or_table
@click.option("--first", required=True, metavar="LABEL", help="One group.")
@click.option("--second", required=True, metavar="LABEL", help="The group to set it against.")
@takes_statistic
@takes_level
@writes_table
def compare(
    inputs: Inputs, first: str, second: str, statistic: str, level: float, output: Output
) -> None:
    """Give one group's statistic less another's, and the chance that it is truly greater.

    \b
    sparseprior compare monday.posterior --first UA-1545 --second AA-1141 --statistic q0.9
    """
    check_destinations(inputs.paths, output.out)
    pair = inputs.as_group("--first", first), inputs.as_group("--second", second)
    found = inputs.posterior.compare(*pair, statistic, level=level, rng=inputs.seed)
    say(f"The {statistic} of {first} exceeds that of {second} with chance {found.chance:.3f}.")
    output.write(pl.DataFrame([{"first": first, "second": second, **found._asdict()}]))
