"""Learning what a group's features say of its categories."""

from collections.abc import Sequence

import numpy as np
from scipy.special import gammaln

from sparseprior.core.errors import InputError
from sparseprior.core.types import Array
from sparseprior.data.features import Feature
from sparseprior.data.matrix import Records, values_only
from sparseprior.data.tally import Tally
from sparseprior.learning.regression.additive import next_variance, penalty
from sparseprior.learning.regression.terms import constant_in_groups, design_for
from sparseprior.models.column.categories import CategoricalModel, ranked
from sparseprior.models.regression.categories import ManyCategories
from sparseprior.models.regression.design import Design, Term

_KNOTS, _MOST_LEVELS, _ROUNDS = 12, 600, 8  # each round inverts a matrix of all the coefficients
_ROWS_FOR_HALF_WEIGHT = 4  # of a group; its shares then vary as much by chance as groups do
_STRENGTHS = np.geomspace(0.1, 300, 24)
_LEAST_GAIN = 5.0  # nats in the whole table: odds of 150 to 1
_EXAMPLES = 256  # groups, over which effects are averaged


def refuse_row_features(tally: Tally, features: Sequence[Feature]) -> None:
    of_group = constant_in_groups(Records.of(tally).features, tally.offsets)
    if not of_group.all():
        raise InputError(
            f"The feature {features[int(of_group.argmin())].name!r} varies within groups. More "
            "than two categories take only features that are the same in all of a group's rows."
        )


def learn_pseudo_rows(
    plain: CategoricalModel, tally: Tally, features: Sequence[Feature], rng: np.random.Generator
) -> ManyCategories | None:
    """None if the features tell nothing.

    Groups lie around the pool as closely as a Dirichlet law of some strength would put them, and
    around their features' regression as one of a greater. The difference is the features' rows.
    """
    x = np.maximum.reduceat(Records.of(tally).features, tally.offsets[:-1])
    cells = plain.on_ranks.families.cells
    counts = cells.counts(ranked(values_only(tally), plain.ranking)[0]).dense(len(cells))
    weights = tally.rows / (tally.rows + _ROWS_FOR_HALF_WEIGHT)
    shares = counts / tally.rows[:, None]
    pool = (weights @ shares + 1e-3) / (weights.sum() + 1e-3 * len(cells))
    terms = design_for(features, Records.of(tally).features, tally, _KNOTS).terms
    design = Design(tuple(_commonest(term, x) for term in terms))
    coefficients, held_out = _ridge(design, x, (shares - pool) / np.sqrt(pool), weights)
    expected = (pool + held_out * np.sqrt(pool)).clip(min=pool / 100)
    (loose, before), (tight, after) = (
        _strength(counts, mean)
        for mean in (pool[None], expected / expected.sum(axis=1, keepdims=True))
    )
    if after - before < _LEAST_GAIN or tight <= loose:
        return None
    coefficients *= tight * np.sqrt(pool)
    coefficients[0] += (tight - loose) * pool
    return ManyCategories(
        plain, design, coefficients, 2 * (tight - loose), rng.permutation(x)[:_EXAMPLES]
    )


def _commonest(term: Term, x: Array) -> Term:
    if len(term) <= _MOST_LEVELS:
        return term
    groups = np.bincount(Design((term,)).matrix(x).columns[:, 1] - 1, minlength=len(term))[:-1]
    kept = np.sort(np.argsort(-groups, kind="stable")[:_MOST_LEVELS])
    return Term(term.feature, term.reading, term.form, term.points[kept], term.of_group)


def _ridge(design: Design, x: Array, targets: Array, weights: Array) -> tuple[Array, Array]:
    """The coefficients for all targets, with shared variances; and the leave-one-out fits."""
    rows = design.matrix(x).sums(np.ones(len(x)), np.arange(len(x)), len(x))
    gram, moments = (rows.T * weights) @ rows, (rows.T * weights) @ targets
    blocks = list(
        zip(
            map(slice, design.starts[:-1], design.starts[1:]),
            map(penalty, design.terms),
            strict=True,
        )
    )
    variances = np.full(len(blocks), 0.3)  # relative to the noise
    for _ in range(_ROUNDS):
        precision = gram.copy()
        for (block, own), variance in zip(blocks, variances, strict=True):
            precision[block, block] += own / variance
        inverse = np.linalg.inv(precision)
        coefficients = inverse @ moments
        left = max(len(x) - np.vdot(inverse, gram), 1)
        noise = (
            max(
                weights @ (targets**2).sum(axis=1)
                - np.vdot(coefficients, 2 * moments - gram @ coefficients),
                1e-9,
            )
            / left
        )
        for index, (block, own) in enumerate(blocks):
            freedom = len(own) - np.vdot(own, inverse[block, block]) / variances[index]
            squares = np.vdot(coefficients[block], own @ coefficients[block]) / noise
            variances[index] = min(next_variance(squares, freedom, variances[index]), 100)
    leverage = (weights * np.vecdot(rows @ inverse, rows))[:, None]
    return coefficients, (rows @ coefficients - leverage * targets) / (1 - leverage)


def _strength(counts: Array, means: Array) -> tuple[float, float]:
    """The likeliest strength of Dirichlet laws with these means, and its log likelihood."""
    seen, strengths = counts > 0, _STRENGTHS[:, None]
    shapes = strengths * np.broadcast_to(means, counts.shape)[seen]
    logs = (gammaln(shapes + counts[seen]) - gammaln(shapes)).sum(axis=1)
    logs -= (gammaln(strengths + counts.sum(axis=1)) - gammaln(strengths)).sum(axis=1)
    return float(_STRENGTHS[logs.argmax()]), float(logs.max())
