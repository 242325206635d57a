"""The arguments and options that say what a command reads."""

from typing import get_args

import click

from sparseprior.cli.inputs import Inputs
from sparseprior.cli.options import Numbers, bundle, names_option
from sparseprior.data.forms import Censoring
from sparseprior.storage import saved


def _saved_or_table(context: click.Context, _: click.Parameter, paths: tuple[str, ...]) -> None:
    if len(paths) > 2:
        raise click.UsageError("Give a saved file, a table, or both; not more.")
    click.Path(exists=True, allow_dash=True).convert(paths[0], None, context)
    first_is_saved = len(paths) == 2 or saved.is_saved(paths[0])
    keys = ("saved_path", "table_path") if first_is_saved else ("table_path",)
    context.params.update(zip(keys, paths, strict=False))


_READING = (
    names_option("--group", "groups", help="The columns that name a row's group."),
    names_option("--value", "values", help="The column of values; several make a vector."),
    click.option("--count", metavar="COLUMN", help="The column of how often each row occurs."),
    click.option("--trials", metavar="COLUMN", help="The trials, of which the values are hits."),
    click.option(
        "--exposure", metavar="COLUMN", help="What the values were counted or added up over."
    ),
    click.option("--weights", metavar="COLUMN", help="Sampling weights, of any scale."),
    click.option("--censored", metavar="COLUMN", help="Yes where the value is only a limit."),
    click.option(
        "--censoring",
        type=click.Choice(get_args(Censoring)),
        help="The side of that limit on which the truth lies (right).",
    ),
    click.option("--wide", is_flag=True, help="Each column is a group; --value picks among them."),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    click.option("--decimal", type=click.Choice(["point", "comma"]), help="The decimal mark."),
    click.option("--encoding", metavar="NAME", help="The text encoding, such as cp1252."),
    names_option(
        "--missing", metavar="CODES", help="What stands for a missing value, such as -99."
    ),
    click.option("--seed", type=click.IntRange(0), default=0, help="The random seed (0)."),
)
_LEARNING = (
    names_option("--features", help="Other columns that may tell of the values."),
    names_option("--order", metavar="LABELS", help="The values' labels, from low to high."),
    click.option(
        "--kind",
        type=click.Choice(["continuous", "count", "categorical"]),
        help="What the values are, if not what they look like.",
    ),
    click.option("--support", type=Numbers(), metavar="LOW,HIGH", help="The possible range."),
    click.option("--step", type=float, help="What the values are rounded to."),
)

# Each decorator gives its command the argument `inputs`.
takes_table = bundle(
    "inputs", Inputs, click.argument("table_path", metavar="TABLE"), *_READING, *_LEARNING
)
takes_saved = bundle(
    "inputs",
    Inputs,
    click.argument("saved_path", metavar="SAVED"),
    click.argument("table_path", metavar="[TABLE]", required=False),
    *_READING,
)
takes_saved_or_table = bundle(
    "inputs",
    Inputs,
    click.argument(
        "paths",
        metavar="[SAVED] [TABLE]",
        nargs=-1,
        required=True,
        callback=_saved_or_table,
        expose_value=False,
    ),
    *_READING,
    *_LEARNING,
)
