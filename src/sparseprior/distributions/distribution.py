"""The public distribution: one law or one per group, broadcast as in SciPy."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from operator import methodcaller
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from sparseprior.core.arguments import whole
from sparseprior.core.display import MOST_SHOWN, Figures, Readable
from sparseprior.core.errors import InputError
from sparseprior.core.plotting import Plottable
from sparseprior.core.threads import in_parallel
from sparseprior.core.types import Array, Seed
from sparseprior.data import frames, labels, values
from sparseprior.distributions import quadrature
from sparseprior.distributions.assorted import join
from sparseprior.distributions.batch import Batch, probabilities
from sparseprior.distributions.figures import main_figures

Result = TypeVar("Result")
Maker = Callable[[slice], Batch]

_MOST_REMEMBERED = 50_000


class Distribution(Plottable, Readable):
    """A distribution, or a batch of them with one member per group.

    Arguments broadcast against `batch_shape`, so a batch asked at `x[:, None]` answers with shape
    (len(x), groups). Members are built a block at a time, when first needed.
    """

    def __init__(self, make: Maker, blocks: Sequence[slice], *, single: bool = False) -> None:
        self._make, self._blocks, self._single = make, blocks, single
        self._size: int = blocks[-1].stop
        self._made: dict[int, Batch] = {}
        self._used: set[int] = set()

    @classmethod
    def _of(cls, batch: Batch, *, single: bool = False) -> Distribution:
        return cls(partial(_members, batch), [slice(0, len(batch))], single=single)

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return () if self._single else (self._size,)

    @property
    def event_shape(self) -> tuple[int, ...]:
        """() for one column, (columns,) for vectors."""
        return self._block(self._blocks[0]).event_shape

    @property
    def _batch(self) -> Batch:
        """All members at once, for code that works on batches."""
        every = slice(0, self._size)
        return self._block(every) if len(self._blocks) == 1 else self._make(every)

    def pdf(self, x: ArrayLike) -> Any:
        """The density. For rounded data it is `pmf` over the step."""
        return self._at(x, lambda batch, at: batch.pdf(at))

    def logpdf(self, x: ArrayLike) -> Any:
        return self._at(x, lambda batch, at: batch.logpdf(at))

    def pmf(self, x: ArrayLike) -> Any:
        """The chance of recording exactly x."""
        return self._at(x, lambda batch, at: batch.pmf(at))

    def cdf(self, x: ArrayLike) -> Any:
        """The chance of a recorded value of at most x."""
        return self._at(x, lambda batch, at: batch.cdf(at))

    def ccdf(self, x: ArrayLike) -> Any:
        """The chance of a recorded value above x."""
        return self._at(x, lambda batch, at: batch.ccdf(at))

    def icdf(self, p: ArrayLike) -> Any:
        """The least recordable value whose cdf reaches p."""
        return self._at(probabilities(p), lambda batch, at: batch.icdf(at))

    def median(self) -> Any:
        return self.icdf(0.5)

    def mean(self) -> Any:
        return self._each(lambda batch: batch.mean())

    def variance(self) -> Any:
        return self._each(lambda batch: batch.variance())

    def standard_deviation(self) -> Any:
        return np.sqrt(self.variance())

    def tail_mean(self, p: ArrayLike) -> Any:
        """The mean of the values past the p-quantile: the top 1 - p of the mass."""
        return self._at(probabilities(p), quadrature.tail_mean)

    def quadrature(self, size: int | None = None, *, rng: Seed = 0) -> tuple[Array, Array]:
        """Points and weights, so that `(weights * f(points)).sum(axis=0)` is the mean of f.

        One column gets 256 recordable values, unless `size` says otherwise; vectors get 2,048
        draws; categories get their known labels.
        """
        size = None if size is None else whole("size", size, 1)
        parts = self._map_with(rng, lambda batch, own: quadrature.quadrature(batch, size, own))
        if len({len(points) for points, _ in parts}) > 1:  # blocks that know different labels
            known = self.categories
            masses = self._at(
                known.reshape(-1, *(1,) * len(self.batch_shape)), lambda batch, at: batch.pmf(at)
            )
            return np.broadcast_to(known, masses.shape[::-1]).T, masses / masses.sum(axis=0)
        points, weights = (self._arranged(_joined(own, 1), 1) for own in zip(*parts, strict=True))
        return points, weights

    def covariance(self) -> Any:
        """For vectors, the (columns, columns) matrix."""
        return self._each(lambda batch: batch.covariance())

    def marginal(self, column: int | str) -> Distribution:
        """For vectors, the distribution of one column, by position or name."""
        self._block(self._blocks[0]).marginal(column)
        return self._through(methodcaller("marginal", column))

    @property
    def categories(self) -> Array:
        """The labels that have a mass of their own."""
        return labels.union(self._map(lambda batch, _: batch.categories()))

    def mode(self) -> Any:
        """The likeliest category."""
        return self._arranged(labels.chain(*self._map(lambda batch, _: batch.mode())), 0)

    @property
    def unseen_mass(self) -> Any:
        """The mass shared by all categories that have not been seen."""
        return self._each(lambda batch: batch.unseen_mass())

    def sample(self, shape: int | tuple[int, ...] = (), *, rng: Seed = None) -> Any:
        """Draws of shape (*shape, *batch_shape, *event_shape)."""
        lengths = tuple(np.atleast_1d(shape).tolist())
        if not all(isinstance(length, int) and length >= 0 for length in lengths):
            raise InputError(f"The shape of a sample must be whole and not negative, not {shape}.")
        size = math.prod(lengths)
        draws = _joined(self._map_with(rng, lambda batch, own: batch.sample(size, own)), 1)
        return self._arranged(draws.reshape(*lengths, *draws.shape[1:]), len(lengths))

    def to_scipy(self) -> Any:
        """One member with one column, as a frozen `scipy.stats` distribution."""
        from sparseprior.distributions.to_scipy import frozen

        if not self._single:
            raise InputError("Only one distribution converts to SciPy; pick a member first.")
        return frozen(self._batch)

    def _map(self, work: Callable[[Batch, slice], Result]) -> list[Result]:
        """`work(members, positions)` for each block, on every core."""
        return in_parallel(lambda block: work(self._block(block), block), self._blocks)

    def _map_with(
        self, rng: Seed, work: Callable[[Batch, np.random.Generator], Result]
    ) -> list[Result]:
        streams = np.random.default_rng(rng).spawn(len(self._blocks))
        stream = {block.start: own for block, own in zip(self._blocks, streams, strict=True)}
        return self._map(lambda batch, block: work(batch, stream[block.start]))

    def _through(self, change: Callable[[Batch], Batch]) -> Distribution:
        return Distribution(
            partial(_changed, self._make, change), self._blocks, single=self._single
        )

    def _arranged(self, answers: Array, axis: int) -> Any:
        """With the axis of the members in the batch's shape."""
        return answers[(slice(None),) * axis + (0,)] if self._single else answers

    def _against(self, x: ArrayLike) -> tuple[Array, tuple[int, ...]]:
        return against_members(x, self.batch_shape, self.event_shape)

    def __len__(self) -> int:
        if self._single:
            raise TypeError("A single distribution has no length.")
        return self._size

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, position: int) -> Distribution:
        """One member of a batch, by position."""
        start = range(len(self))[position]
        return Distribution._of(self._make(slice(start, start + 1)), single=True)

    def _heading(self) -> str:
        shape = " by ".join(f"{length:,}" for length in self.batch_shape)
        members = f", {shape} members" * bool(shape)
        return f"Distribution of {self._block(self._blocks[0]).noun}{members}"

    def _figures(self) -> Figures:
        first = self._block(self._blocks[0])
        if len(self.batch_shape) == 1:
            first = self._make(slice(0, min(self._size, MOST_SHOWN)))
        return main_figures(first.take(np.arange(min(len(first), MOST_SHOWN))))

    def _block(self, block: slice) -> Batch:
        batch = self._made.get(block.start)
        if batch is None:
            batch = self._make(block)
            # Holding on to fresh memory is slow too, so a block is kept from its second use.
            if block.start == 0 or (block.start in self._used and self._size <= _MOST_REMEMBERED):
                self._made[block.start] = batch
            self._used.add(block.start)
        return batch

    def _each(self, work: Callable[[Batch], Array]) -> Any:
        return self._arranged(_joined(self._map(lambda batch, _: work(batch)), 0), 0)

    def _at(self, x: ArrayLike, work: Callable[[Batch, Array], Array]) -> Any:
        if self.event_shape and hasattr(x, "columns"):
            given = frames.columns_of(x, as_labels=False)
            columns = given.ordered_as(self._block(self._blocks[0]).names).columns
            x = np.column_stack([values.numbers(column, "the points") for column in columns])
        points, shape = self._against(x)
        answers = self._answers(points, work).reshape(shape)
        return answers[()] if self._single else self._arranged(answers, answers.ndim - 1)

    def _answers(self, points: Array, work: Callable[[Batch, Array], Array]) -> Array:
        if len(self._blocks) == 1:
            return work(self._block(self._blocks[0]), points)
        answers = np.empty((self._size, len(points)), self._type_of(points, work))

        def fill(batch: Batch, block: slice) -> None:
            answers[block] = work(batch, points[:, block]).T

        self._map(fill)
        return answers.T

    def _type_of(self, points: Array, work: Callable[[Batch, Array], Array]) -> np.dtype[Any]:
        first = self._block(self._blocks[0])
        return work(first, points[:1, : len(first)]).dtype


def against_members(
    x: ArrayLike, batch_shape: tuple[int, ...], event_shape: tuple[int, ...] = ()
) -> tuple[Array, tuple[int, ...]]:
    """x as a (points, members, *event_shape) view, and the shape that its answers should have."""
    points = frames.as_array(x)
    leading = points.shape[: points.ndim - len(event_shape)]
    if points.shape[len(leading) :] != event_shape:
        raise InputError(f"Points need {event_shape[0]} columns, but have shape {points.shape}.")
    if batch_shape in ((), (1,)):
        return points.reshape(math.prod(leading), 1, *event_shape), leading or batch_shape
    if leading[-1:] not in ((), (1,), batch_shape):
        raise InputError(
            f"Points of shape {points.shape} do not broadcast against {batch_shape[0]:,} groups; "
            "use x[:, None] to ask every group at every point."
        )
    flat = points.reshape(math.prod(leading[:-1]), *(leading[-1:] or (1,)), *event_shape)
    return np.broadcast_to(flat, (len(flat), *batch_shape, *event_shape)), leading[
        :-1
    ] + batch_shape


def _joined(parts: Sequence[Array], axis: int) -> Array:
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis)


def _members(batch: Batch, block: slice) -> Batch:
    is_all = block.stop - block.start == len(batch)
    return batch if is_all else batch.take(np.arange(block.start, block.stop))


def cut_from(make: Maker, blocks: Sequence[slice], wanted: slice) -> Batch:
    """Any run of members, where each block's are random and so must be made together."""
    parts = [
        _members(
            make(own),
            slice(max(wanted.start - own.start, 0), min(wanted.stop, own.stop) - own.start),
        )
        for own in blocks
        if own.start < wanted.stop and wanted.start < own.stop
    ]
    return join(parts)


def _changed(make: Maker, change: Callable[[Batch], Batch], block: slice) -> Batch:
    return change(make(block))
