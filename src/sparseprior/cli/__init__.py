"""The commands. Data goes to standard output, and everything else to standard error."""

import errno
from importlib import import_module
from typing import Any

import click

from sparseprior.cli.console import plain_warnings, progress_bars, whole_output
from sparseprior.core.errors import InputError

# Command NAME is the function NAME in cli/NAME.py, imported only to run it, so --help is instant.
_COMMANDS = {
    "demo": "Try it on a bundled table of flight delays.",
    "fit": "Learn a prior from a table and summarise every group.",
    "predict": "Summarise groups with a saved prior or posterior.",
    "compare": "Say by how much one group exceeds another.",
    "rank": "Rank the groups, with intervals.",
    "flag": "Flag the groups that are past a limit.",
    "drift": "Test whether new rows fit each group's past.",
    "sample": "Draw synthetic rows for every group.",
    "plan": "Say how many more rows to collect, and where.",
    "backtest": "Compare with the pool and with each group alone.",
    "dimension": "Estimate the sparse dimension of a prior.",
    "reproduce": "Measure the paper's claims, and draw its figures.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"sparseprior.cli.{cmd_name}"), cmd_name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))

    def main(self, *args: Any, **options: Any) -> Any:
        """On Windows, click would take the * and ~ of a column's name for those of a path."""
        return super().main(*args, **{"windows_expand_args": False, **options})

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with progress_bars(), plain_warnings(), whole_output():
                return super().invoke(ctx)
        except InputError as error:
            raise click.ClickException(str(error)) from None
        except OSError as error:
            if error.errno == errno.EPIPE:  # as under `| head`, where click leaves quietly
                raise
            cause = f"{error.filename}: {error.strerror}." if error.filename else str(error)
            raise click.ClickException(cause) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="sparseprior")
def main() -> None:
    """Whole distributions for many small groups, from a prior learned on your own table."""
