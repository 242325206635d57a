"""What the page says of each group. All of it is read off one set of draws: the summary's."""

import gzip
from base64 import b64encode
from io import BytesIO
from typing import NamedTuple

import numpy as np

from sparseprior.core.types import Array, Seed
from sparseprior.data import frames, labels
from sparseprior.data.files import writing
from sparseprior.distributions.batch import Batch
from sparseprior.posterior.intervals import Uncertainty, central
from sparseprior.posterior.planning import LearningCurve
from sparseprior.posterior.posterior import Posterior
from sparseprior.report.page.figures import Content, Figure, described, standing
from sparseprior.report.page.pictures import picture, view_of
from sparseprior.report.views import band_of, names_of

TARGET_ERROR = 0.05


class Listed(NamedTuple):
    posterior: Posterior
    positions: Array  # among all groups
    weights: Array  # how many of those each stands for
    laws: Batch


def of_groups(
    listed: Listed,
    figures: list[Figure],
    columns: dict[int, str],
    curve: LearningCurve,
    level: float,
    rng: Seed,
) -> Content:
    posterior, laws = listed.posterior, listed.laws
    categorical = posterior.prior.kind == "categorical"
    views = [
        view_of(laws, k if laws.event_shape else None, categorical=categorical) for k in columns
    ]
    ranked = {figure.name: figure.statistic for figure in figures if figure.statistic}

    def read(own: Uncertainty, block: slice) -> dict[str | int, Array]:
        """Each with the groups on its last axis."""
        found: dict[str | int, Array] = {
            name: statistic(own.draws).reshape(-1, own.size).T for name, statistic in ranked.items()
        }
        found |= {k: band_of(view.take(block), own, level) for k, view in enumerate(views)}
        if categorical:
            found["p_mode"] = own.pmf_interval(own.estimate.mode()[None], level)[:, 0]
        return {**found, "error": own.errors().mean(axis=1)}

    parts = posterior._uncertain(read, level, rng)
    found = {key: np.concatenate([part[key] for part in parts], axis=-1) for key in parts[0]}
    shown, table = [], {}
    for figure in figures:
        table[figure.name] = values = figure.values[listed.positions]
        ends, more = found.get(figure.name), {}
        if statistic := figure.statistic:
            draws = np.ascontiguousarray(found[figure.name].T)
            ends = statistic.as_values(central(draws, level, statistic.as_numbers(values)))
            more = standing(figure, listed.positions, listed.weights, draws, level)
        if ends is not None:
            table |= {f"{figure.name}_low": ends[0], f"{figure.name}_high": ends[1]}
        shown.append(described(figure, listed.positions, ends) | more)
    needed = curve.rows_needed(TARGET_ERROR, posterior._tally.rows, found["error"])
    together = posterior.prior.estimate()._batch
    return {
        "names": names_of(posterior.groups),
        "rows": posterior.rows.tolist(),
        "figures": shown,
        "pictures": [
            picture(name, views[k], laws, found[k], together) | {"column": column}
            for k, (column, name) in enumerate(columns.items())
        ],
        "needed": {
            "target": TARGET_ERROR,
            "rows": np.where(needed.reachable, needed.additional, -1).astype(int).tolist(),
            "extrapolated": needed.extrapolated.astype(int).tolist(),
        },
        "download": _as_csv(posterior, table),
    }


def _as_csv(posterior: Posterior, columns: dict[str, Array]) -> str:
    named = labels.as_array(names_of(posterior.groups))
    table = frames.build({"group": named, "rows": posterior.rows, **columns}, "polars")
    writing.write([table], stream := BytesIO(), "csv")
    return b64encode(gzip.compress(stream.getvalue(), 4, mtime=0)).decode()
