import click

from sparseprior.cli import each_row
from sparseprior.cli.input_options import takes_saved
from sparseprior.cli.inputs import Inputs
from sparseprior.cli.outputs import Output, check_destinations, writes_table
from sparseprior.cli.report import report_if_asked, writes_report
from sparseprior.cli.summaries import Questions, asks_questions, save_if_asked, saves_posterior


@click.command()
@takes_saved
@click.option("--each-row", is_flag=True, help="Predict each row of TABLE, and add none.")
@asks_questions
@writes_table
@saves_posterior
@writes_report()
def predict(
    inputs: Inputs,
    questions: Questions,
    output: Output,
    save_posterior: str | None,
    report: str | None,
) -> None:
    """Summarise groups without learning again.

    SAVED is a prior, which is applied to the groups of TABLE; or a posterior, to which the rows of
    TABLE, if there is one, are added. The columns default to those of the saved file.

    \b
    sparseprior predict delays.prior today.csv --quantiles 0.5,0.9 --above 60
    sparseprior predict monday.posterior tuesday.csv --save-posterior tuesday.posterior
    sparseprior predict monday.posterior planned.csv --each-row --above 60
    """
    check_destinations(inputs.paths, output.out, save_posterior, report)
    if inputs.each_row:
        if (
            save_posterior
            or report
            or questions.level
            or questions.adjusted
            or inputs.wide
            or inputs.count
        ):
            raise click.UsageError("--each-row takes only --quantiles, --above and --categories.")
        output.write_batches(each_row.summaries(inputs, questions))
        return
    save_if_asked(inputs.posterior, save_posterior)
    table = questions.answer(inputs)
    report_if_asked(inputs, questions, report)
    output.write(table)
