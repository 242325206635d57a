"""Simulated groups: a true distribution drawn from one prior, and rows drawn from that."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from sparseprior.core.errors import InputError
from sparseprior.core.progress import ticker
from sparseprior.core.threads import blocks, in_parallel
from sparseprior.core.types import Array, Seed
from sparseprior.data.tally import Tally
from sparseprior.distributions.batch import Batch
from sparseprior.distributions.discrete import as_masses, has_categories, positions
from sparseprior.models.model import Model

_NUMBERS_AT_ONCE = 4_000_000
_MOST_AT_ONCE = 128

Score = Callable[[Batch, np.random.Generator], Array]


@dataclass(frozen=True)
class Simulation:
    """Groups of `rows` rows that come from `truth`, and are shown to `model`."""

    model: Model
    truth: Model
    rows: int
    trials: int

    def run(self, score: Score, rng: Seed, *, threaded: bool = True) -> Array:
        """`score(true laws, rng)` for every trial, a block at a time, along the first axis."""
        parts = blocks(self.trials, self._block_size())
        streams = np.random.default_rng(rng).spawn(len(parts))
        tick = ticker("Simulating", len(parts))

        def work(job: tuple[slice, np.random.Generator]) -> Array:
            part, own = job
            scores = score(self.truth.draw(Tally.empty(part.stop - part.start), 1, own), own)
            tick()
            return scores

        jobs = list(zip(parts, streams, strict=True))
        return np.concatenate(in_parallel(work, jobs) if threaded else list(map(work, jobs)))

    def observe(self, laws: Batch, rng: np.random.Generator) -> Tally:
        """What the model's posterior would hold, after rows from each law."""
        source = as_masses(laws) if has_categories(laws) else laws
        tally = self.model.simulate(source, self.rows, rng)
        if self.model.kind == "categorical" and tally.levels is None:
            levels, codes = np.unique(tally.values, return_inverse=True)
            tally = replace(tally, values=codes.astype(np.float64), levels=levels)
        elif self.model.kind != "categorical" and tally.levels is not None:
            values = positions(tally.levels)[tally.values.astype(np.int64)]
            tally = replace(tally, values=values, levels=None)
        return self.model.admit(tally)

    def _block_size(self) -> int:
        shape, other = (side.mean(Tally.empty()).event_shape for side in (self.model, self.truth))
        if shape != other:
            raise InputError(f"The prior's rows have shape {shape}, but the truth's have {other}.")
        by_rows = _NUMBERS_AT_ONCE // (max(self.rows, 1) * math.prod(shape)) + 1
        return min(by_rows, _MOST_AT_ONCE, self.model.block_size, self.truth.block_size)
