"""The backtest of rows with an exposure or censoring, which only a log score can judge."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sparseprior.core.types import Array
from sparseprior.data.matrix import Records, without_features
from sparseprior.data.rows import Rows
from sparseprior.data.tally import Tally
from sparseprior.learning.backtest import design
from sparseprior.learning.backtest.result import Backtest, Score
from sparseprior.models.model import Model
from sparseprior.posterior.prior import Prior

_LEAST_LOG_CHANCE = -18.0  # so that one wild row cannot decide


def run_by_likelihood(
    table: Rows, learn: Callable[[Rows], Prior], asked: int, rng: np.random.Generator
) -> Backtest:
    tally = table.tally
    if table.form.exposure is not None and tally.rows.max() < 2:
        tally = _halved(tally, rng)
    rows = design.affordable(tally.rows, asked)
    folds = design.folds(np.flatnonzero(tally.rows > rows), rng)
    held = tally.rows[np.concatenate(folds)]
    sizes = sorted({rows, *design.sizes_alone(held - design.to_hide(held, rows), rows)})

    def marks_of(fold: Array) -> dict[str | int, Array]:
        """By method; and, by their number, of a group's own rows alone."""
        training = replace(table, tally=table.tally.take(np.delete(np.arange(len(tally)), fold)))
        groups = tally.take(fold)
        hidden, rest = groups.split(design.to_hide(groups.rows, rows), rng)
        shown, bare = rest.split(rows, rng)[0], without_features(hidden)
        model = blind = learn(training).model
        if table.features:
            blind = learn(training.featureless).model
        marks: dict[str | int, Array] = {
            "sparseprior": _marks(model, shown, hidden),
            "pool": _marks(blind, Tally.empty(len(fold)), bare),
            "no features": _marks(blind, without_features(shown), bare),
        }
        for size in sizes:
            own = without_features(shown if size == rows else rest.split(size, rng)[0])
            marks[size] = np.where(rest.rows >= size, _marks(blind.unpooled(), own, bare), np.nan)
        return {**marks, "alone": marks[rows]}

    by_fold = [marks_of(fold) for fold in folds]
    found = {key: np.concatenate([fold[key] for fold in by_fold]) for key in by_fold[0]}
    ours = found["sparseprior"]
    gains = {size: Score.of((ours - found[size])[~np.isnan(found[size])]) for size in sizes}
    methods = ["sparseprior", "pool", "alone", *["no features"] * bool(table.features)]
    scores = {method: {"log_score": Score.of(found[method])} for method in methods}
    over_pool = Score.of(found["no features"] - found["pool"])
    from_features = Score.of(ours - found["no features"]) if table.features else None
    return Backtest(
        rows, asked, len(ours), scores, over_pool, gains, (), 1, table.backend, from_features
    )


def _marks(model: Model, shown: Tally, hidden: Tally) -> Array:
    """Each group's mean log chance of its hidden rows."""
    if not model.sample.shape[1]:
        shown, hidden = without_features(shown), without_features(hidden)
    (model, shown), hidden = model.unlabelled(shown), model.unlabelled(hidden)[1]
    rows = Records.of(hidden)
    laws, values = model.predictor(shown, hidden.group, rows)(slice(None)), rows.value[None]
    below = laws.cdf(values)[0]
    censored = np.where(rows.side > 0, 1 - below, below - laws.pmf(values)[0])
    logs = np.where(rows.side, np.log(censored.clip(min=1e-12)), laws.logpdf(values)[0])
    return np.asarray(hidden.sums(hidden.counts * logs.clip(min=_LEAST_LOG_CHANCE)) / hidden.rows)


def _halved(tally: Tally, rng: np.random.Generator) -> Tally:
    """Each group's one row as two, with its events dealt between the halves of its exposure."""
    rows = Records.of(tally)
    first = rng.binomial(rows.value.astype(np.int64), 0.5)
    halves = [
        rows._replace(value=own, exposure=rows.exposure / 2) for own in (first, rows.value - first)
    ]
    return Tally.of(
        np.tile(tally.group, 2), np.vstack([half.matrix for half in halves]), None, len(tally)
    )
