"""The groups of a posterior: their labels and rows, and picking among them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from sparseprior.core.arguments import as_integer
from sparseprior.core.display import nearest
from sparseprior.core.errors import InputError
from sparseprior.core.types import Array, Seed
from sparseprior.data import frames, labels
from sparseprior.data.rows import Rows
from sparseprior.data.tally import Tally
from sparseprior.distributions.batch import Batch
from sparseprior.posterior.sampler import (
    Sampler,
    blocks_of_groups,
)
from sparseprior.posterior.summary import check_categories

if TYPE_CHECKING:
    from sparseprior.posterior.prior import Prior


class UnknownGroupError(InputError, KeyError):
    def __str__(self) -> str:
        return str(self.args[0])


@dataclass(frozen=True, eq=False, repr=False)
class Groups:
    prior: Prior
    _counted: Rows

    @property
    def single(self) -> bool:
        return self._counted.groups is None

    @property
    def groups(self) -> Array:
        """The labels, in the order of batched results: sorted, unless picked in another order."""
        if self._counted.groups is None:
            raise InputError("This posterior is of one group, so it has no labels.")
        return self._counted.groups

    @property
    def rows(self) -> Any:
        """The number of rows in each group."""
        return self._shaped(self._counted.tally.rows.astype(np.int64))

    @property
    def left_out(self) -> int:
        """How many rows had a missing value or group."""
        return self._counted.left_out

    def table(self, columns: Mapping[str, Array]) -> Any:
        """The groups' labels and sizes, then these columns, in a table like `summary`'s."""
        rows = self._counted.tally.rows.astype(np.int64)
        return self._counted.table({"rows": rows, **columns})

    def __len__(self) -> int:
        return len(self._counted.tally)

    def __iter__(self) -> Iterator[object]:
        return iter(labels.plain(self.groups))

    def __contains__(self, label: object) -> bool:
        return self._lookup.one(label) >= 0

    def __getitem__(self, label: object) -> Self:
        """One group by its label; or several, by labels in the order wanted or by a mask."""
        if _is_mask(label) and self.groups.dtype != bool:
            label = self.groups[np.asarray(label, bool)]
        if isinstance(label, list | np.ndarray) or (
            frames.library_of(label) and np.iterable(label)
        ):
            positions = dict.fromkeys(map(self._position, label))
            chosen = self._counted.take(np.fromiter(positions, np.int64))
        else:
            position = self._position(label)
            tally = self._counted.tally.take(slice(position, position + 1))
            chosen = replace(self._counted, tally=tally, groups=None)
        return replace(self, _counted=replace(chosen, left_out=0))

    @cached_property
    def _tally(self) -> Tally:
        """The rows as the model takes them."""
        if self._counted.form.weights is None:
            return self._counted.tally
        return self.prior.model.admit(self._counted.weighed)

    @cached_property
    def _example(self) -> Batch:
        """The law of a group with no rows, which knows the categories of these."""
        return self.prior.model.mean(replace(Tally.empty(), levels=self._tally.levels))

    @cached_property
    def _lookup(self) -> labels.Lookup:
        return labels.Lookup(self.groups)

    def _blocks(self) -> list[slice]:
        return blocks_of_groups(len(self), self.prior.model.block_size)

    def _sampler(self, size: int, rng: Seed) -> Sampler:
        return Sampler(self.prior.model, self._tally, size, as_integer(rng))

    def _known(self, categories: Array) -> Array:
        if len(categories) and self.prior.kind == "categorical":
            seen = [self.prior.estimate().categories, self._tally.levels]
            check_categories(categories, labels.chain(*(one for one in seen if one is not None)))
        return categories

    def _position(self, label: object) -> int:
        position = self._lookup.one(label)
        if position < 0:
            near = nearest(label, labels.plain(self.groups))
            raise UnknownGroupError(
                f"There is no group {label!r} among the {len(self):,}; the nearest are {near}. "
                "For a group with no rows, use prior.estimate()."
            )
        return position

    def _shaped(self, result: Array) -> Any:
        return result[0] if self.single else result


def _is_mask(label: Any) -> bool:
    return (
        hasattr(label, "__len__")
        and not isinstance(label, tuple | str)
        and len(label) > 0
        and all(isinstance(one, bool | np.bool_) for one in label)
    )
