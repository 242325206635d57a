import click

from sparseprior.cli.console import say
from sparseprior.cli.input_options import takes_table
from sparseprior.cli.inputs import Inputs
from sparseprior.cli.outputs import Output, check_destinations, writes_table
from sparseprior.learning.backtest.result import Backtest
from sparseprior.learning.backtest.run import run_backtest


@click.command()
@takes_table
@click.option("--rows", type=click.IntRange(1), default=10, help="Rows that a group shows (10).")
@writes_table
def backtest(inputs: Inputs, rows: int, output: Output) -> None:
    """Compare our estimates with the pool and with each group alone, on held-out rows of TABLE.

    A higher log score and a lower quantile loss are better, and coverage should be near 0.9.

    \b
    sparseprior backtest delays.csv --group flight --value delay
    """
    check_destinations(inputs.paths, output.out)
    result = backtest_of(inputs, rows)
    say(f"{result.setting}\n{result.verdict}")
    output.write(result.table())


def backtest_of(inputs: Inputs, rows: int = 10) -> Backtest:
    return run_backtest(inputs.rows, **inputs.learning_options, rows=rows, rng=inputs.seed)
