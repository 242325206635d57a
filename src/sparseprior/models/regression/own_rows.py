"""The last step of an estimate: a tree on a group's rows as they were recorded.

They are a sample of the group's law whatever the features say. So a large group ends at them, even
where the regression misses.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from sparseprior.distributions.histogram import Histogram
from sparseprior.models.column.base_measure import as_drawn_atoms
from sparseprior.models.column.pieces import Pieces
from sparseprior.models.column.polya_tree import PolyaTree, Update
from sparseprior.models.observations import Observations

# Its base measure has seen those rows, so it stays there unless they clearly say otherwise.
_TREE = PolyaTree(
    strengths=np.array([1e8, 2048, 256, 32, 24]),
    smooth=np.array([True, True, True, True, False]),
    log_shares=np.log([0.93, 0.04, 0.02, 0.007, 0.003]),
    departure=0.003,
    rows_of_an_atom=(1.0, 1.0),
    training_rows=1e12,
    least_collision=0.0,
    ordered=True,
    least_tie=3,
)


def toward_own_rows(
    laws: Histogram, observed: Observations, rng: np.random.Generator | None
) -> Histogram:
    """From each group's estimate; or, with `rng`, from its draws, which share their knots."""
    groups = len(observed.tally)
    base = laws.take(np.arange(groups) * (len(laws) // groups))
    cdfs = laws.cumulative.reshape(groups, -1, len(base.knots) // groups).mean(axis=1)
    pieces = Pieces.of(replace(base, cumulative=cdfs.ravel()), observed, _TREE.least_tie)
    update = Update(_TREE, pieces, np.zeros(groups), np.ones(groups))
    if rng is None:
        return update.mean(update.levels)
    return update.draw(as_drawn_atoms(laws, pieces.base), rng).laws()
