import click

from sparseprior.cli.input_options import takes_saved_or_table
from sparseprior.cli.inputs import Inputs
from sparseprior.cli.options import takes_level, takes_statistic
from sparseprior.cli.outputs import Output, check_destinations, writes_table


@click.command()
@takes_saved_or_table
@takes_statistic
@click.option("--top", type=click.IntRange(1), default=10, help="p_top is for so many places (10).")
@click.option("--lowest", is_flag=True, help="Rank 1 is the smallest, not the largest.")
@takes_level
@writes_table
def rank(
    inputs: Inputs, statistic: str, top: int, lowest: bool, level: float, output: Output
) -> None:
    """List the groups by rank, each with its interval and its chance of being in the top.

    \b
    sparseprior rank delays.csv --group flight --value delay --statistic above_60
    """
    check_destinations(inputs.paths, output.out)
    table = inputs.posterior.rank(statistic, top, lowest=lowest, level=level, rng=inputs.seed)
    output.write(table.sort("rank"))
