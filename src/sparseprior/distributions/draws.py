"""Many drawn laws for each group, as one distribution of shape (draws, groups)."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from sparseprior.core.errors import InputError
from sparseprior.core.types import Array
from sparseprior.data import frames
from sparseprior.distributions.batch import Batch
from sparseprior.distributions.distribution import Distribution, Maker, against_members, cut_from


class Draws(Distribution):
    """`draw` makes a block of groups, each with `size` laws in turn; the same ones each time."""

    def __init__(self, draw: Maker, groups: Sequence[slice], size: int) -> None:
        self._draw, self._groups, self._draws = draw, groups, size
        members = [slice(block.start * size, block.stop * size) for block in groups]
        super().__init__(partial(_of_members, draw, size), members)

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return self._draws, self._groups[-1].stop

    @property
    def _batch(self) -> Batch:
        raise InputError("These are many draws of each group; pick one first, as in draws[0].")

    def __len__(self) -> int:
        return self._draws

    def __getitem__(self, position: int) -> Distribution:
        """One law of each group."""
        pick = partial(_one_of_each, self._draw, self._draws, range(self._draws)[position])
        return Distribution(partial(cut_from, pick, self._groups), self._groups)

    def _through(self, change: Callable[[Batch], Batch]) -> Draws:
        return Draws(lambda block: change(self._draw(block)), self._groups, self._draws)

    def _arranged(self, answers: Array, axis: int) -> Array:
        shape = (*answers.shape[:axis], *self.batch_shape[::-1], *answers.shape[axis + 1 :])
        return answers.reshape(shape).swapaxes(axis, axis + 1)

    def _against(self, x: ArrayLike) -> tuple[Array, tuple[int, ...]]:
        points, events = frames.as_array(x), self.event_shape
        points = points.reshape((1,) * (2 + len(events) - points.ndim) + points.shape)
        at = points.ndim - len(events) - 2
        outer, own = points.shape[:at], points.shape[at : at + 2]
        if any(
            length not in (1, whole) for length, whole in zip(own, self.batch_shape, strict=True)
        ):
            raise InputError(
                f"Points of shape {points.shape} do not broadcast against {self.batch_shape} "
                "draws and groups; use x[:, None, None] to ask every law at every point."
            )
        if own != (1, 1):
            points = np.broadcast_to(points, (*outer, *self.batch_shape, *points.shape[at + 2 :]))
        flat = points.swapaxes(at, at + 1).reshape(*outer, -1, *points.shape[at + 2 :])
        return against_members(flat, (self._size,), events)


def _of_members(draw: Maker, size: int, members: slice) -> Batch:
    return draw(slice(members.start // size, members.stop // size))


def _one_of_each(draw: Maker, size: int, position: int, groups: slice) -> Batch:
    return draw(groups).take(np.arange(groups.stop - groups.start) * size + position)
