"""The option --report, of the commands that summarise groups."""

import click

from sparseprior.cli.console import say
from sparseprior.cli.inputs import Inputs
from sparseprior.cli.options import Decorator
from sparseprior.cli.summaries import Questions
from sparseprior.core.errors import InputError


def writes_report(default: str | None = None) -> Decorator:
    help = "Write a page about the groups" + (f" ({default})." if default else ".")
    return click.option("--report", metavar="HTML", default=default, help=help)


def report_if_asked(inputs: Inputs, questions: Questions, path: str | None) -> None:
    """A saved prior has no backtest, which would have to learn other priors in its place."""
    if path is None:
        return
    from sparseprior.cli.backtest import backtest_of
    from sparseprior.report.page import write_report

    backtest = None
    if inputs.saved_path is None:
        try:
            backtest = backtest_of(inputs)
            say(f"Backtest: {backtest.verdict}")
        except InputError as error:
            say(f"The report has no backtest. {error}")
    options = {**questions.asked(inputs), "level": questions.level or 0.9, "rng": inputs.seed}
    write_report(questions.posterior(inputs), path, backtest, **options)
    say(f"Wrote the report to {path}.")
