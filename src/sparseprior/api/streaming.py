"""Learning and updating from a table that comes in batches, and may not fit in memory."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from sparseprior.core.types import Kind
from sparseprior.data.excerpt import Excerpt, combined
from sparseprior.data.pooling import fold, pooled
from sparseprior.data.rows import Rows
from sparseprior.learning.fit import fit_prior
from sparseprior.learning.scale import Step, Support
from sparseprior.posterior.posterior import Posterior
from sparseprior.posterior.prior import Prior


def excerpt_of(batches: Iterable[Rows], seed: int) -> Excerpt:
    """The first pass."""
    return fold(map(Excerpt.of, batches), partial(combined, seed=seed), lambda part: part.rows)


def rows_to_learn_from(excerpt: Excerpt) -> Rows:
    return excerpt.rows if excerpt.whole else excerpt.rows.take(np.flatnonzero(excerpt.shares))


def prior_from(
    excerpt: Excerpt,
    *,
    kind: Kind | None,
    support: Support | None,
    step: Step | None,
    seed: int,
) -> Prior:
    """From a whole excerpt, exactly what `learn` gives for its table with `rng=seed`."""
    prior = fit_prior(rows_to_learn_from(excerpt), kind=kind, support=support, step=step, rng=seed)
    if excerpt.whole:
        return prior
    groups, rows = int(np.count_nonzero(excerpt.sizes)), int(excerpt.sizes.sum())
    return replace(prior, training_groups=groups, training_rows=rows)


def condition_on(prior: Prior, batches: Iterable[Rows]) -> Posterior:
    """The second pass."""
    admitted = (prior._condition(rows)._counted for rows in batches)
    add = partial(pooled, admit=prior.model.admit)
    return Posterior(prior, fold(admitted, add, lambda rows: rows))
