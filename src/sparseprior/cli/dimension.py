import click
import polars as pl

from sparseprior.api.geometry import sparse_dimension
from sparseprior.cli.console import say
from sparseprior.cli.input_options import takes_saved_or_table
from sparseprior.cli.inputs import Inputs
from sparseprior.cli.outputs import Output, check_destinations, writes_table


@click.command()
@takes_saved_or_table
@click.option("--metric", default="tv", help="The distance between distributions (tv).")
@writes_table
def dimension(inputs: Inputs, metric: str, output: Output) -> None:
    """Estimate the sparse dimension k of a SAVED prior, or of one learned from a TABLE.

    A group's error falls like sqrt(k / rows), so a small k means that few rows go far.
    """
    if len(inputs.paths) > 1:
        raise click.UsageError("Give a saved prior or a table, not both.")
    check_destinations(inputs.paths, output.out)
    found = sparse_dimension(inputs.prior, metric=metric, rng=inputs.seed)
    low, high = found.interval
    say(f"The sparse dimension is about {found.k:.1f}; this is an estimate, not a bound.")
    output.write(pl.DataFrame({"k": [found.k], "k_low": low, "k_high": high, "share": found.share}))
