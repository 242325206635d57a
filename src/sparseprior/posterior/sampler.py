"""Draws from many groups' posteriors, a block of groups at a time and the same on any thread."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from sparseprior.core.errors import InputError
from sparseprior.core.progress import ticker
from sparseprior.core.threads import blocks, in_parallel
from sparseprior.data.tally import Tally
from sparseprior.distributions.batch import Batch
from sparseprior.models.model import Model
from sparseprior.posterior.intervals import Uncertainty, groups_at_once

Result = TypeVar("Result")

DRAWS, DRAWS_FOR_ONE = 299, 1_999

_DRAWS_IN_ALL = 200_000


@dataclass(frozen=True, eq=False)
class Sampler:
    model: Model
    tally: Tally
    size: int  # draws of each group
    seed: int
    most_groups: int = 2**62  # in a block

    @property
    def blocks(self) -> list[slice]:
        at_once = groups_at_once(self.model, self.size) if self.size else self.model.block_size
        return blocks_of_groups(len(self.tally), min(at_once, self.most_groups))

    def of(self, block: slice) -> Uncertainty:
        rng = np.random.default_rng([self.seed, block.start])
        return Uncertainty(self.model, self.tally.take(block), self.size, rng)

    def draws(self, block: slice) -> Batch:
        return self.of(block).draws

    def map(self, work: Callable[[Uncertainty, slice], Result]) -> list[Result]:
        tick = ticker("Estimating", len(self.blocks))

        def run(block: slice) -> Result:
            result = work(self.of(block), block)
            tick()
            return result

        return in_parallel(run, self.blocks)


def blocks_of_groups(groups: int, size: int) -> list[slice]:
    if not groups:
        raise InputError("There are no groups: no rows were given.")
    first, *rest = blocks(groups, size)
    # The first block is made alone, to learn its type, before the threads start: keep it small.
    return [slice(0, 1), slice(1, first.stop), *rest] if rest and first.stop > 1 else [first, *rest]


def draws_to_decide(groups: int) -> int:
    """A decision about few groups can afford more draws of each."""
    return int(np.clip(_DRAWS_IN_ALL // max(groups, 1), DRAWS, DRAWS_FOR_ONE))
