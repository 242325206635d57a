from pathlib import Path

import click

from sparseprior.cli.console import say
from sparseprior.core.extras import require


@click.command()
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="reproduced",
    help="The folder for the figures and the table (reproduced).",
)
@click.option("--quick", is_flag=True, help="Few trials: enough to see the figures, not to judge.")
@click.option("--seed", type=click.IntRange(0), default=0, help="For the simulations (0).")
def reproduce(out: Path, quick: bool, seed: int) -> None:
    """Measure the paper's claims: write their figures, and a table of claim against measurement.

    \b
    sparseprior reproduce --out paper
    """
    require("plots", "reproduce")
    from sparseprior.report import reproduce as report

    click.echo(report.as_markdown(report.reproduce(out, quick=quick, seed=seed)), nl=False)
    say(f"Wrote the figures and {report.TABLE} to {out}.")
