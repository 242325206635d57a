"""The options that commands share, and the forms of their arguments."""

import csv
import math
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import Any

import click

Command = Callable[..., None]
Decorator = Callable[[Any], Any]


SHARE = click.FloatRange(0, 1, min_open=True, max_open=True)


def bundle(name: str, kind: Any, *options: Decorator) -> Callable[[Command], Command]:
    """A decorator that adds `options` and hands them over as one dataclass, the argument `name`."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def bundled(**given: Any) -> None:
            own = {f.name: given.pop(f.name) for f in fields(kind) if f.name in given}
            command(**given, **{name: kind(**own)})

        for option in reversed(options):
            option(bundled)
        return bundled

    return decorate


def names_option(*flags: str, help: str, metavar: str = "COLUMNS") -> Decorator:
    """Names given as `--flag a,b` or `--flag a --flag b`. One that holds a comma goes in quotes."""

    def split(context: click.Context, _: click.Parameter, given: tuple[str, ...]) -> Any:
        rows = csv.reader(given, skipinitialspace=True)
        return tuple(name.strip() for row in rows for name in row if name.strip())

    return click.option(*flags, multiple=True, callback=split, metavar=metavar, help=help)


takes_statistic = click.option(
    "--statistic",
    default="mean",
    metavar="NAME",
    help="A column of the summary, such as q0.9 (mean).",
)
takes_level = click.option("--level", type=SHARE, default=0.9, help="The interval's level (0.9).")


class Numbers(click.ParamType):  # type: ignore[type-arg]
    name = "numbers"

    def convert(self, value: str, param: Any, ctx: Any) -> tuple[float, ...]:
        try:
            numbers = tuple(float(part) for part in value.split(",") if part.strip())
        except ValueError:
            numbers = (math.nan,)
        if any(map(math.isnan, numbers)):
            self.fail(f"{value!r} is not a list of numbers such as 0.5,0.9.", param, ctx)
        return numbers
