"""The report: one HTML file that needs no network."""

import json
from collections.abc import Iterable
from html import escape
from importlib.resources import files
from os import PathLike
from string import Template

from numpy.typing import ArrayLike

from sparseprior.core.errors import InputError
from sparseprior.core.types import Seed
from sparseprior.data.files.atomic import replacing
from sparseprior.learning.backtest.result import Backtest
from sparseprior.posterior.posterior import Posterior
from sparseprior.report.page.content import content_of

_SCRIPTS = (
    "text.js",
    "drawing.js",
    "state.js",
    "findings.js",
    "table.js",
    "chosen.js",
    "map.js",
    "trust.js",
)


def write_report(
    posterior: Posterior,
    path: str | PathLike[str],
    backtest: Backtest | None = None,
    *,
    quantiles: ArrayLike | None = None,
    above: ArrayLike = (),
    categories: Iterable[object] = (),
    level: float = 0.9,
    rng: Seed = 0,
) -> None:
    """Write a page on these groups: how they differ, which are unusual, and each one's estimate.

    It holds the groups' names and estimates. With the result of `sp.backtest`, it shows that too.
    The other options are those of `Posterior.summary`, whose figures it shows.
    """
    if not isinstance(posterior, Posterior) or posterior.single or not len(posterior):
        raise InputError("A report needs a posterior of groups: prior.update(values, groups).")
    content = content_of(
        posterior, posterior._request(quantiles, above, categories, level), backtest, rng
    )
    page = Template(_asset("page.html")).substitute(
        title=escape(content["title"]),
        style=_asset("page.css"),
        # With no "<" in the data, no name can end its element.
        data=json.dumps(content, separators=(",", ":"), allow_nan=False).replace("<", r"\u003c"),
        script="\n".join([*map(_asset, _SCRIPTS), "start();"]),
    )
    with replacing(path) as stream:
        stream.write(page.encode(errors="replace"))


def _asset(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")
