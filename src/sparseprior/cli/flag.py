import click

from sparseprior.cli.console import say
from sparseprior.cli.input_options import takes_saved_or_table
from sparseprior.cli.inputs import Inputs
from sparseprior.cli.options import SHARE, takes_statistic
from sparseprior.cli.outputs import Output, check_destinations, writes_table


@click.command()
@takes_saved_or_table
@takes_statistic
@click.option("--above", metavar="LIMIT", help="Flag groups whose true statistic is above this.")
@click.option("--below", metavar="LIMIT", help="Or those whose is below it.")
@click.option(
    "--fdr", type=SHARE, default=0.05, help="The share of flags that may be false (0.05)."
)
@writes_table
def flag(
    inputs: Inputs, statistic: str, above: str | None, below: str | None, fdr: float, output: Output
) -> None:
    """List the groups by their chance of being past a limit, and flag those that clearly are.

    \b
    sparseprior flag monday.posterior --statistic q0.95 --above 90
    """
    if (above is None) == (below is None):
        raise click.UsageError("Give one limit: --above or --below.")
    check_destinations(inputs.paths, output.out)
    is_label = inputs.posterior._statistic(statistic).order is not None
    table = inputs.posterior.flag(
        statistic,
        above=inputs.as_value("--above", above, is_label=is_label),
        below=inputs.as_value("--below", below, is_label=is_label),
        fdr=fdr,
        rng=inputs.seed,
    )
    say(f"Flagged {table['flagged'].sum():,} of {len(table):,} groups.")
    output.write(table.sort("chance", descending=True, maintain_order=True))
