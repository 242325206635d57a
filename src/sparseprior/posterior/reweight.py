"""New weights for a prior's atoms, fitted to a table."""

import numpy as np

from sparseprior.core import limits
from sparseprior.core.arguments import number
from sparseprior.core.errors import InputError
from sparseprior.core.threads import blocks, in_parallel
from sparseprior.data.tally import Tally
from sparseprior.models.model import Model
from sparseprior.posterior.mixing_weights import Optimum, best_weights

_MOST_LIKELIHOODS = 500_000_000


def reweight(model: Model, tally: Tally, tolerance: float) -> Optimum:
    tolerance = number("tolerance", tolerance, 1e-12)
    atoms = model.log_likelihoods(Tally.empty()).shape[1]
    # An atom whose weight is now zero may be the one that explains these rows.
    even = model.with_weights(np.full(atoms, 1 / atoms))
    tally = even.admit(tally).take(np.flatnonzero(tally.rows))
    if not len(tally):
        raise InputError("There are no rows to fit the weights to.")
    limits.refuse_past(_MOST_LIKELIHOODS, len(tally) * atoms, "pairs of a group and an atom")
    table = np.empty((len(tally), atoms))

    def fill(block: slice) -> None:
        table[block] = even.log_likelihoods(tally.take(block))

    in_parallel(fill, blocks(len(tally), model.block_size))
    return best_weights(table, tolerance)
