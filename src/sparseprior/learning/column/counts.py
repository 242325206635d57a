"""Learning from counts over an exposure: the family of rates, and then the stack around it."""

from dataclasses import replace

import numpy as np

from sparseprior.data.matrix import Records
from sparseprior.data.tally import Tally
from sparseprior.learning.column.learner import Source
from sparseprior.learning.column.numeric import learn_values, of_one_family
from sparseprior.learning.column.rates import fit_rates
from sparseprior.learning.sampling import at_most
from sparseprior.learning.scale import stated_scale
from sparseprior.models.column.base_measure import Families
from sparseprior.models.column.censoring import one_by_one
from sparseprior.models.column.numeric import NumericModel
from sparseprior.models.families.rates import Rates
from sparseprior.models.observations import Observations

_MOST_IMPUTED = 200_000  # rows; each is moved to the standard exposure by itself
_LEAST_TO_STACK = 12  # groups with several rows near the standard exposure: four in each fold


def learn_counts(tally: Tally, rng: np.random.Generator) -> NumericModel:
    """Its estimates are at a standard exposure."""
    rates, scale = fit_rates(tally, rng), stated_scale(1, "count", None, None)
    near = tally.take(np.flatnonzero(rates.standard_exposures(tally) == rates.standard))
    if np.count_nonzero(near.rows > 1) < _LEAST_TO_STACK:
        return replace(of_one_family(scale, rates, tally), whole=True)
    near = at_most(near, _MOST_IMPUTED, near.rows, rng)
    values = _at_standard(Rates(rates, near), near, rng)
    return replace(learn_values(values, scale, rng, Source(near, _split, rates)), whole=True)


def _split(
    families: Families, shown: Tally, hidden: Tally, rng: np.random.Generator
) -> tuple[Observations, Tally]:
    """Hidden rows are moved by what the shown ones say alone."""
    observed = families.observe(shown)
    assert observed.rates is not None
    return observed, _at_standard(observed.rates, hidden, rng)


def _at_standard(rates: Rates, tally: Tally, rng: np.random.Generator) -> Tally:
    """For each row, a count at the standard exposure with the same rank in its reference law."""
    rows = one_by_one(tally)
    low, high = rates.levels(rows)
    moved = np.rint(rates.at_standard(rows, rng.uniform(low, np.maximum(low, high)))).clip(min=0)
    values = np.where(rates.is_standard(rows), Records.of(rows).value, moved)
    return Tally.of(rows.group, values, rows.counts, len(rows))
