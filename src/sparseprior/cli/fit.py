import click

from sparseprior.cli.input_options import takes_table
from sparseprior.cli.inputs import Inputs
from sparseprior.cli.outputs import Output, check_destinations, writes_table
from sparseprior.cli.report import report_if_asked, writes_report
from sparseprior.cli.summaries import Questions, asks_questions, save_if_asked, saves_posterior


@click.command()
@takes_table
@asks_questions
@writes_table
@click.option("--save", metavar="FILE", help="Save the prior, which holds no group's rows.")
@saves_posterior
@writes_report()
def fit(
    inputs: Inputs,
    questions: Questions,
    output: Output,
    save: str | None,
    save_posterior: str | None,
    report: str | None,
) -> None:
    """Learn a prior from TABLE and summarise every group.

    TABLE is a text, JSON, Parquet, Excel, Stata, SPSS or SAS file, or - for standard input.

    \b
    sparseprior fit delays.csv --group flight --value delay --above 60 --save delays.prior
    """
    check_destinations(inputs.paths, output.out, save, save_posterior, report)
    save_if_asked(inputs.prior, save)
    save_if_asked(inputs.posterior, save_posterior)
    table = questions.answer(inputs)
    report_if_asked(inputs, questions, report)
    output.write(table)
