"""The columns of `Posterior.summary`, for one block of groups."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparseprior.core.display import nearest
from sparseprior.core.errors import InputError
from sparseprior.core.types import Array
from sparseprior.data import identity, labels
from sparseprior.data.tally import Tally
from sparseprior.distributions.batch import Batch
from sparseprior.distributions.distribution import Distribution
from sparseprior.distributions.masses import OrderedMasses
from sparseprior.models.model import Model
from sparseprior.posterior.intervals import Column, Uncertainty

Named = Iterator[tuple[str, Array]]

_MOST_CHECKED = 5


@dataclass(frozen=True, eq=False)
class Request:
    quantiles: Array | None  # None: the usual ones, where the column has any
    above: Array
    categories: Array
    level: float | None
    value_names: tuple[str, ...]
    only: tuple[int, ...] = ()  # some columns of vectors

    def columns(self, block: Uncertainty) -> dict[str, Array]:
        estimate = block.estimate
        found: dict[str, Array] = {}
        if block.model.kind == "categorical":
            found.update(self._of_categories(block))
            if isinstance(estimate, OrderedMasses) and estimate.labels.dtype.kind not in "iuf":
                found.update(self._of_order(block, estimate, None, [0.5]))
            elif (
                self.quantiles is not None or len(self.above) or isinstance(estimate, OrderedMasses)
            ):
                found.update(self._of_numbers(block, estimate, None))
        elif estimate.event_shape:
            for column in self.only or range(*estimate.event_shape):
                prefix = self.value_names[column] if self.value_names else f"x{column}"
                named = self._of_numbers(block, estimate.marginal(column), column)
                found.update((f"{prefix}_{name}", values) for name, values in named)
        else:
            found.update(self._of_numbers(block, estimate, None))
        if self.level is not None:
            found["radius"] = block.radius(self.level)
        return found

    def _of_numbers(self, block: Uncertainty, estimate: Batch, column: Column) -> Named:
        ends = None if self.level is None else block.mean_interval(self.level, column)[:, None]
        yield from _with_ends(["mean"], estimate.mean()[None], ends)
        yield "sd", np.sqrt(estimate.variance())
        yield from self._of_order(block, estimate, column, [0.5, 0.9])

    def _of_order(
        self, block: Uncertainty, estimate: Batch, column: Column, usual: list[float]
    ) -> Named:
        quantiles = np.array(usual) if self.quantiles is None else self.quantiles
        levels, limits = _for_each(quantiles, block), _for_each(self.above, block)
        if len(levels):
            ends = None if self.level is None else block.icdf_interval(levels, self.level, column)
            yield from _with_ends([f"q{_short(p)}" for p in quantiles], estimate.icdf(levels), ends)
        if len(limits):
            ends = (
                None
                if self.level is None
                else 1 - block.cdf_interval(limits, self.level, column)[::-1]
            )
            yield from _with_ends(
                [f"above_{_short(x)}" for x in self.above], estimate.ccdf(limits), ends
            )

    def _of_categories(self, block: Uncertainty) -> Named:
        mode = block.estimate.mode()
        yield "mode", mode
        asked = [
            (["p_mode"], mode[None]),
            ([f"p_{x}" for x in self.categories], _for_each(self.categories, block)),
        ]
        for names, which in asked[: 1 + bool(len(self.categories))]:
            ends = None if self.level is None else block.pmf_interval(which, self.level)
            yield from _with_ends(names, block.estimate.pmf(which), ends)
        yield "p_unseen", block.estimate.unseen_mass()


def joined(parts: list[dict[str, Array]]) -> dict[str, Array]:
    return {name: labels.chain(*(part[name] for part in parts)) for name in parts[0]}


def of_each_member(request: Request, model: Model, laws: Distribution) -> dict[str, Array]:
    """The columns, with no intervals, for laws that are not groups' estimates."""
    unused = np.random.default_rng(0)
    return joined(
        laws._map(
            lambda batch, _: request.columns(
                Uncertainty(model, Tally.empty(len(batch)), 0, unused, batch)
            )
        )
    )


def check_categories(asked: Array, known: Array) -> None:
    """A category that no row has shown may be a real one, or a slip."""
    for label in labels.plain(asked[labels.Lookup(known).many(asked) < 0])[:_MOST_CHECKED]:
        spelled = {identity.spelling(one): one for one in labels.plain(known)}
        if (twin := spelled.get(identity.spelling(label))) is not None:
            raise InputError(f"There is no category {label!r}; did you mean {twin!r}?")
        warnings.warn(
            f"No row has the category {label!r}, so it gets the chance of an unseen one. "
            f"The nearest known are {nearest(label, spelled.values())}.",
            stacklevel=5,
        )


def _for_each(points: Array, block: Uncertainty) -> Array:
    return np.broadcast_to(points[:, None], (len(points), len(block.tally)))


def _with_ends(names: list[str], values: Array, ends: Array | None) -> Named:
    for index, name in enumerate(names):
        yield name, values[index]
        if ends is not None:
            yield f"{name}_low", ends[0, index]
            yield f"{name}_high", ends[1, index]


def _short(point: Any) -> str:
    return np.format_float_positional(point, trim="-") if isinstance(point, float) else str(point)
