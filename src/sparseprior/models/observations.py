"""The rows of one column as the model sees them: each an interval with a weight."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sparseprior.core.types import Array
from sparseprior.data.tally import Tally
from sparseprior.distributions.recording import Recording
from sparseprior.distributions.steps import MOST_SLACK
from sparseprior.models.scale import Scale


class Observations(NamedTuple):
    """An exact value is a point, a rounded one half a step each way, and merged ones their slot."""

    tally: Tally
    intervals: Array  # (2, entries)
    recording: Recording  # (groups,)

    @classmethod
    def of(cls, tally: Tally, extents: Array, scale: Scale) -> Observations:
        """`extents` are the least and the greatest value that each entry may stand for."""
        recording = scale.recordings(tally)[:, 0]
        if not recording.step.any():
            return cls(tally, extents, recording)
        rule = recording[tally.group]
        outward = np.array([[-MOST_SLACK], [MOST_SLACK]]) * rule.step
        return cls(tally, rule.at_half_steps(extents + outward), recording)
