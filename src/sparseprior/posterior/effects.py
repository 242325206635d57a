"""What each feature does: how the expected value moves when all rows are given one value of it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from sparseprior.core.errors import InputError
from sparseprior.core.plotting import Plottable
from sparseprior.core.types import Array
from sparseprior.data import frames, labels
from sparseprior.data.features import MISSING, Feature, hashes, reading_of
from sparseprior.data.matrix import Records
from sparseprior.data.tally import Tally
from sparseprior.distributions.assorted import for_all
from sparseprior.models.model import Model

_LEVELS = np.array([0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99])
_MOST_VALUES, _MOST_CATEGORIES = 24, 12
_WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]


class Effect(NamedTuple):
    values: Array  # None stands for a missing one
    effect: Array
    low: Array
    high: Array
    size: float  # the sd of the effect over the table's rows
    category: object = None  # whose chance it is on, where the values are categories


@dataclass(frozen=True, eq=False, repr=False)
class Effects(Plottable):
    """By feature, the largest first; against the table's average, and in the value's units."""

    by_feature: dict[str, Effect]
    unused: tuple[str, ...]

    def __getitem__(self, name: str) -> Effect:
        if name not in self.by_feature:
            raise InputError(f"There is no effect of {name!r}; there are {list(self.by_feature)}.")
        return self.by_feature[name]

    def table(self) -> Any:
        """A Polars table with a row for each feature and value."""
        found = self.by_feature
        sizes = [len(one.values) for one in found.values()]
        columns = {
            "feature": np.repeat(np.array(list(found), str), sizes),
            "value": np.array(
                [as_text(value) for one in found.values() for value in one.values], str
            ),
        }
        if any(one.category is not None for one in found.values()):
            columns["category"] = labels.as_array([one.category for one in found.values()]).repeat(
                sizes
            )
        for name in ("effect", "low", "high"):
            columns[name] = np.concatenate([[], *(getattr(one, name) for one in found.values())])
        return frames.build(columns, frames.DEFAULT_BACKEND)

    def __repr__(self) -> str:
        width = max(map(len, [*self.by_feature, *self.unused]))
        lines = []
        for name, one in self.by_feature.items():
            ends = (
                f"{one.effect[at]:+.3g} at {as_text(one.values[at])}"
                for at in (one.effect.argmin(), one.effect.argmax())
            )
            of = "" if one.category is None else f" on the chance of {one.category}"
            lines.append(f"{name:{width}}   size {one.size:<9.3g} from {' to '.join(ends)}{of}")
        return "\n".join([*lines, *(f"{name:{width}}   no effect found" for name in self.unused)])


def as_text(value: object) -> str:
    return (
        "missing" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
    )


def effects_of(model: Model, features: tuple[Feature, ...], level: float) -> Effects:
    found = {}
    for index, feature in enumerate(features if model.sample.shape[1] else ()):
        for name, values, columns, shares in _settings(feature, model.sample[:, index]):
            x = np.tile(model.sample, (len(values) + 1, 1, 1))
            x[1:, :, index] = columns
            means, category = _expected(model, x)
            effect, half = means[1:] - means[0], ndtri((1 + level) / 2) * model.standard_errors(x)
            size = np.sqrt(shares @ (effect - shares @ effect) ** 2)
            found[name] = Effect(
                labels.as_array(values), effect, effect - half, effect + half, float(size), category
            )
    ordered = sorted(found.items(), key=lambda pair: -pair[1].size)
    return Effects(dict(ordered), tuple(one.name for one in features if one.name not in found))


def _settings(feature: Feature, own: Array) -> Iterator[tuple[str, list[Any], Array, Array]]:
    """A name; the values to try; the (values, rows) columns that set them; and their shares."""
    present = own[own != MISSING]
    if feature.kind == "categories":
        codes = hashes(feature.levels)
        counts = (codes[:, None] == own).sum(axis=1)
        chosen = np.sort(np.argsort(-counts, kind="stable")[:_MOST_VALUES])
        values, points, counts = labels.plain(feature.levels[chosen]), codes[chosen], counts[chosen]
    else:
        points = np.unique(present)
        if len(points) > _MOST_VALUES:
            points = np.unique(np.quantile(present, _LEVELS, method="nearest"))
        counts = np.bincount(
            ((points[1:] + points[:-1]) / 2).searchsorted(present), minlength=len(points)
        )
        values = points.tolist()
    columns = points[:, None] + 0 * own
    if feature.kind == "dates" and len(present):
        # A row keeps its weekday and hour as it moves in time, and its week as its day changes.
        known = np.where(own == MISSING, points[0], own)
        columns = known + 7 * np.rint((points[:, None] - known) / 7)
        values = np.floor(points).astype("M8[D]").tolist()
        weekday = reading_of(known, "weekday")
        shares = np.bincount(weekday.astype(np.int64), minlength=7) / len(own)
        days = np.flatnonzero(shares)
        if len(days) > 1:
            yield (
                f"{feature.name} (weekday)",
                [_WEEKDAYS[day] for day in days],
                known + days[:, None] - weekday,
                shares[days],
            )
    if len(present) < len(own):
        values, counts = [*values, None], np.append(counts, len(own) - len(present))
        columns = np.vstack([columns, np.full(len(own), MISSING)])
    if len(values) > 1 and counts.any():
        yield feature.name, values, columns, counts / counts.sum()


def _expected(model: Model, x: Array) -> tuple[Array, object]:
    """The mean over each of x's sets of rows; for categories, the chance of the most affected."""
    rows = x.reshape(-1, x.shape[2])
    laws = model.predictor(
        Tally.empty(), np.zeros(len(rows), np.int64), Records.new(rows[:, 0], rows)
    )(slice(None))
    if model.kind != "categorical":
        return laws.mean().reshape(len(x), -1).mean(axis=1), None
    known = laws.categories()
    asked = known[1:] if len(known) == 2 else labels.encode(laws.mode())[0][:_MOST_CATEGORIES]
    chances = laws.pmf(for_all(laws, asked)).reshape(len(asked), len(x), -1).mean(axis=2)
    most = np.ptp(chances, axis=1).argmax()
    return chances[most], labels.plain(asked)[most]
