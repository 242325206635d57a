import click

from sparseprior.cli.console import say
from sparseprior.cli.input_options import takes_saved
from sparseprior.cli.inputs import Inputs
from sparseprior.cli.outputs import Output, check_destinations, writes_table


@click.command()
@takes_saved
@writes_table
def drift(inputs: Inputs, output: Output) -> None:
    """Test whether the rows of TABLE fit each group's past in the posterior SAVED.

    The groups that fit worst come first. One with no past has no p-value.

    \b
    sparseprior drift march.posterior april.csv
    """
    check_destinations(inputs.paths, output.out)
    if not len(past := inputs.saved_groups):
        raise click.UsageError(f"{inputs.saved_path} holds no group's past; use --save-posterior.")
    table = past._drift(inputs.of_table, inputs.seed).fill_nan(None)
    tested, low = table["p_value"].count(), (table["p_value"] < 0.05).sum()
    say(f"{low:,} of {tested:,} groups have p < 0.05; chance alone would give {tested / 20:,.0f}.")
    output.write(table.sort("p_value", nulls_last=True, maintain_order=True))
