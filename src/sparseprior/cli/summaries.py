"""What `fit` and `predict` share: the questions asked of every group, and saving."""

from dataclasses import dataclass
from typing import Any

import click
import polars as pl

from sparseprior.cli.console import say
from sparseprior.cli.inputs import Inputs
from sparseprior.cli.options import SHARE, Numbers, bundle, names_option
from sparseprior.posterior.posterior import Posterior
from sparseprior.posterior.prior import Prior


@dataclass
class Questions:
    quantiles: tuple[float, ...] | None = None
    above: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    level: float | None = None
    adjusted: bool = False

    def __post_init__(self) -> None:
        if not all(0 <= p <= 1 for p in self.quantiles or ()):
            raise click.UsageError("--quantiles must lie between 0 and 1, such as 0.5,0.9.")

    def asked(self, inputs: Inputs) -> dict[str, Any]:
        asked: dict[str, Any] = {"quantiles": self.quantiles}
        if self.above and inputs.prior._form.order is not None:
            asked["above"] = inputs.as_categories("--above", self.above)
        elif self.above:
            asked["above"] = Numbers().convert(",".join(self.above), None, None)
        if self.categories and inputs.prior.kind != "categorical":
            raise click.UsageError("--categories needs values that are categories; see --kind.")
        if self.categories:
            asked["categories"] = inputs.as_categories("--categories", self.categories)
        return {name: value for name, value in asked.items() if value is not None}

    def posterior(self, inputs: Inputs) -> Posterior:
        return inputs.posterior.adjusted() if self.adjusted else inputs.posterior

    def answer(self, inputs: Inputs) -> pl.DataFrame:
        table: pl.DataFrame = self.posterior(inputs).summary(
            **self.asked(inputs), level=self.level, rng=inputs.seed
        )
        return table


asks_questions = bundle(
    "questions",
    Questions,
    click.option("--quantiles", type=Numbers(), help="The quantiles to give (0.5,0.9)."),
    names_option("--above", metavar="VALUES", help="Give the chance of a value above each."),
    names_option("--categories", metavar="LABELS", help="Give the chance of each."),
    click.option(
        "--level",
        type=SHARE,
        help="Add intervals at this level, such as 0.9.",
    ),
    click.option("--adjusted", is_flag=True, help="Put every group at the table's mix of rows."),
)
saves_posterior = click.option(
    "--save-posterior", metavar="FILE", help="Save the prior with every group's counts."
)


def save_if_asked(content: Prior | Posterior, path: str | None) -> None:
    if path is not None:
        content.save(path)
        say(f"Saved the {type(content).__name__.lower()} to {path}.")
