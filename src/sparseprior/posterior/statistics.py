"""One number for each law: named like a column of the summary, or a function."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from operator import methodcaller
from typing import Any, NamedTuple

import numpy as np

from sparseprior.core.display import nearest
from sparseprior.core.errors import InputError
from sparseprior.core.types import Array
from sparseprior.data import frames, labels
from sparseprior.distributions.batch import Batch, numbers
from sparseprior.distributions.discrete import has_categories
from sparseprior.distributions.distribution import Distribution
from sparseprior.distributions.masses import OrderedMasses

Named = str | Callable[[Distribution], Any]

_PLAIN: dict[str, Callable[[Distribution], Any]] = {
    "mean": Distribution.mean,
    "sd": Distribution.standard_deviation,
}
_OF_CATEGORIES: dict[str, Callable[[Distribution], Any]] = {
    "p_mode": lambda laws: laws.pmf(laws.mode()),
    "p_unseen": lambda laws: laws.unseen_mass,
}
_METHODS = {"p_": "pmf", "above_": "ccdf", "q": "icdf", "tail_mean_": "tail_mean"}
_EXAMPLES = ("median", "q0.9", "q0.95", "above_10", "tail_mean_0.95")


class Statistic(NamedTuple):
    """Where its values are ordered labels, `order` lists them, and their ranks stand for them."""

    name: str
    function: Callable[[Distribution], Any]
    order: Array | None = None

    @property
    def is_linear(self) -> bool:
        """Whether its value for the estimate is its mean over the draws."""
        return self.name == "mean" or (
            self.name.startswith(("above_", "p_")) and self.name != "p_mode"
        )

    def __call__(self, laws: Batch) -> Array:
        found = frames.as_array(self.function(Distribution._of(laws)))
        if found.shape != (len(laws),):
            raise InputError(
                f"A statistic gives one number for each member of a batch, but for {len(laws):,} "
                f"this gave the shape {found.shape}."
            )
        if np.isnan(found := self.as_numbers(found)).any():
            raise InputError(f"The statistic {self.name} is NaN for some laws.")
        return found

    def as_numbers(self, values: Array) -> Array:
        if self.order is None:
            return numbers(values)
        ranks = labels.Lookup(self.order).many(values)
        for stray in labels.plain(values[ranks < 0][:1]):
            raise InputError(f"{stray!r} is not among the categories {labels.plain(self.order)}.")
        return ranks.astype(float)

    def as_values(self, found: Array) -> Array:
        return found if self.order is None else self.order[found.astype(np.int64)]


def statistic_of(given: Named, example: Batch, columns: Sequence[str]) -> Statistic:
    """`example` is a law of the kind that it is for, and `columns` name those of vectors."""
    if callable(given):
        return Statistic("statistic", given)
    if example.event_shape:
        names = columns or [f"x{column}" for column in range(*example.event_shape)]
        for column, name in sorted(enumerate(names), key=lambda pair: -len(pair[1])):
            own = str(given).removeprefix(f"{name}_")
            if own != given and (found := _parsed(own, example.marginal(column))):
                return _of_column(given, found, column)
        known = [f"{name}_{one}" for name in names for one in (*_PLAIN, *_EXAMPLES)]
    elif found := _parsed(str(given), example):
        return found
    else:
        known = _names_for(example)
    raise InputError(f"There is no statistic {given!r}; the nearest are {nearest(given, known)}.")


def _of_column(name: str, statistic: Statistic, column: int) -> Statistic:
    return Statistic(name, lambda laws: statistic.function(laws.marginal(column)))


def _parsed(name: str, example: Batch) -> Statistic | None:
    known = example.categories() if has_categories(example) else np.zeros(0)
    prefix, text = "q0.5" if name == "median" else name, ""
    if found := re.fullmatch(r"(p_|above_|tail_mean_|q)(.+)", prefix, re.DOTALL):
        prefix, text = found.groups()
    order, is_numeric = known if _is_of_words(example) else None, known.dtype.kind in "biuf"
    if function := (_PLAIN if is_numeric else {}).get(name) or (
        _OF_CATEGORIES if len(known) else {}
    ).get(name):
        return Statistic(name, function)
    if prefix == "p_" or (prefix == "above_" and order is not None):
        spelled = [str(one) for one in labels.plain(known)]
        return _at(name, prefix, known[[spelled.index(text)]]) if text in spelled else None
    with suppress(ValueError):
        point = float(text)
        fits = not np.isnan(point) if prefix == "above_" else 0 <= point <= 1
        if fits and (is_numeric or (prefix == "q" and order is not None)):
            return _at(name, prefix, point)._replace(order=order)
    return None


def _at(name: str, prefix: str, point: Any) -> Statistic:
    return Statistic(name, methodcaller(_METHODS[prefix], point))


def _is_of_words(laws: Batch) -> bool:
    return isinstance(laws, OrderedMasses) and laws.labels.dtype.kind not in "iuf"


def _names_for(example: Batch) -> list[str]:
    known = labels.plain(example.categories()) if has_categories(example) else []
    names = [*_PLAIN, *_EXAMPLES, *_OF_CATEGORIES]
    if _is_of_words(example):
        names += [f"above_{one}" for one in known]
    return [name for name in names if _parsed(name, example)] + [f"p_{one}" for one in known]
