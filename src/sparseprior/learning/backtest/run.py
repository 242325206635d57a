"""Holding out groups from the prior, and rows from the groups."""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from sparseprior.core.arguments import whole
from sparseprior.core.errors import InputError
from sparseprior.core.progress import ticker
from sparseprior.core.threads import in_parallel
from sparseprior.core.types import Array, Kind, Seed
from sparseprior.data.matrix import VALUE, Records, values_only
from sparseprior.data.rows import Rows
from sparseprior.data.tally import Tally
from sparseprior.distributions.distribution import Distribution
from sparseprior.learning.backtest import design
from sparseprior.learning.backtest.judges import EachRow, Exam, OfCategories, OfNumbers
from sparseprior.learning.backtest.result import ERRORS, METHODS, METRICS, Backtest, Score
from sparseprior.learning.fit import fit_prior
from sparseprior.learning.scale import Step, Support, stated_of, with_inferred
from sparseprior.posterior.intervals import some_columns
from sparseprior.posterior.prior import Prior

Judge = OfCategories | OfNumbers

_MOST_REPEATS = 8  # few groups are each split several times
_MOST_POOLED = 20_000
_MATERIAL = 1.05  # a ratio of squared errors


class Learned(NamedTuple):
    """What comes from the groups outside a fold."""

    prior: Prior  # without features
    pool: Tally
    with_features: Prior | None


def run_backtest(
    table: Rows,
    *,
    kind: Kind | None = None,
    support: Support | None = None,
    step: Step | None = None,
    rows: int = 10,
    rng: Seed = None,
) -> Backtest:
    generator, asked = np.random.default_rng(rng), whole("rows", rows, 1)
    table = table.unweighted(generator)
    tally = table.tally.take(np.flatnonzero(table.tally.rows))
    if table.left_out and not len(tally):
        raise InputError(f"All {table.left_out:,} rows have a missing value or group.")
    learn = partial(fit_prior, kind=kind, support=support, step=step, rng=generator)
    if table.form.has_details:
        from sparseprior.learning.backtest.by_likelihood import run_by_likelihood

        return run_by_likelihood(replace(table, tally=tally), learn, asked, generator)
    rows = design.affordable(tally.rows, asked)
    folds = design.folds(np.flatnonzero(tally.rows > rows), generator)
    tick = ticker("Backtesting", len(folds) + 1)

    def plain(some: Tally) -> Tally:
        return replace(table, tally=some).plain.tally

    def learn_without(fold: Array) -> Learned:
        others = tally.take(np.delete(np.arange(len(tally)), fold))
        training = replace(table, tally=others)
        prior, with_features = learn(training.plain), learn(training) if table.features else None
        tick()
        return Learned(prior, _as_one_group(plain(others), generator), with_features)

    learned = [learn_without(fold) for fold in folds]
    scored = np.concatenate(folds)
    repeats = int(np.clip(design.MOST_IN_A_FOLD // len(scored), 1, _MOST_REPEATS))
    groups = tally.take(scored.repeat(repeats))
    hidden, rest = groups.split(design.to_hide(groups.rows, rows), generator)
    featured, spare = rest.split(rows, generator)
    shown, spare = plain(featured), plain(spare)
    # Each hidden row keeps its own entry, so that it can have its own law.
    exam = Exam(
        plain(groups), replace(hidden, values=hidden.values[:, VALUE]) if table.features else hidden
    )
    judges = _judges(plain(tally), learned[0].prior, kind, support, step)

    by_fold = np.split(
        np.arange(len(groups)), repeats * np.cumsum([*map(len, folds[:-1])], dtype=int)
    )
    marks = [
        _ours_and_pools(judges, fold, shown.take(own), exam.take(own))
        for fold, own in zip(learned, by_fold, strict=True)
    ]
    ours, *pools = np.concatenate(marks, axis=2)
    pool, alone = max(pools, key=lambda each: each[0].mean()), _alone(judges, shown, exam)
    blind = ours
    if table.features:
        parts = zip(learned, by_fold, strict=True)
        ours = np.hstack(
            [
                _with_features(
                    judges[0], fold, featured.take(own), hidden.take(own), exam.take(own)
                )
                for fold, own in parts
            ]
        )

    def score(marks: Array) -> Score:
        return Score.of(marks.reshape(-1, repeats).mean(axis=1))

    gains = {}
    for size in design.sizes_alone(rest.rows[::repeats], rows):
        able = np.flatnonzero(rest.rows >= size)
        own = shown.take(able).split(size, generator)[0]
        own = own.plus(spare.take(able).split(max(size - rows, 0), generator)[0])
        rival = alone if size == rows else _alone(judges, own, exam.take(able))
        gains[size] = score(ours[-1, able] - rival[-1])
        if size > rows and gains[size].interval[1] <= 0:
            break
    tick()
    scores = {
        method: {
            metric: score(row).root() if metric in ERRORS else score(row)
            for metric, row in zip(METRICS, marks, strict=False)
        }
        for method, marks in zip(
            METHODS, (ours, pool, alone, blind)[: 3 + bool(table.features)], strict=False
        )
    }
    over_pool, from_features = score(blind[0] - pool[0]), None
    if table.features:
        from_features = score(
            ours[0] - blind[0]
            if len(ours) == 1
            else (blind[1] - ours[1]) / max(blind[1].mean(), 1e-300)
        )
    losses = tuple(
        (metric, rival)
        for rival, marks in (("pool", pool), ("alone", alone))
        for metric, mine, theirs in zip(METRICS, ours, marks, strict=False)
        if metric in ERRORS and score(mine - _MATERIAL * theirs).interval[0] > 0
    )
    return Backtest(
        rows,
        asked,
        len(scored),
        scores,
        over_pool,
        gains,
        losses,
        len(judges),
        table.backend,
        from_features,
    )


def _judges(
    tally: Tally, prior: Prior, kind: Kind | None, support: Support | None, step: Step | None
) -> list[Judge]:
    if tally.levels is not None:
        return [OfCategories(tally.levels)]
    stated = stated_of(math.prod(tally.values.shape[1:]), kind, support, step)
    scale = with_inferred(stated, tally.values)
    if prior.kind == "vector":
        return [OfNumbers.of(tally, k, scale) for k in some_columns(prior.estimate()._batch)]
    return [OfNumbers.of(tally, None, scale)]


def _as_one_group(tally: Tally, rng: np.random.Generator) -> Tally:
    """A sample of the rows, in which no group outweighs the rest."""
    few = tally.split(design.MOST_HIDDEN, rng)[0]
    pooled = Tally.of(np.zeros_like(few.group), few.values, few.counts, 1, few.levels)
    return pooled.split(_MOST_POOLED if few.values.ndim == 1 else _MOST_POOLED // 20, rng)[0]


def _ours_and_pools(judges: list[Judge], learned: Learned, shown: Tally, exam: Exam) -> Array:
    """(3, marks, groups). The pools are the estimates with no rows, and with the others' rows."""
    prior = learned.prior
    prior.model.admit(exam.hidden)  # a hidden row, too, must obey the stated support and step
    ours = Distribution._of(prior._condition(Rows(shown, np.arange(len(shown)))).estimate()._batch)
    laws = ours, prior.estimate(), prior._condition(Rows(learned.pool, None)).estimate()
    known = laws[1].categories if prior.kind == "categorical" else np.zeros(0)
    marks = [[judge.marks(law, exam, known) for judge in judges] for law in laws]
    return np.asarray(np.mean(marks, axis=1))


def _with_features(
    judge: Judge, learned: Learned, shown: Tally, hidden: Tally, exam: Exam
) -> Array:
    """(marks, groups), with a law for each hidden row."""
    assert learned.with_features
    model = learned.with_features.model
    known = learned.prior.estimate().categories if model.kind == "categorical" else np.zeros(0)
    if not model.sample.shape[1]:
        return judge.marks(
            Distribution._of(model.mean(model.admit(values_only(shown)))), exam, known
        )
    rows, counts = hidden.padded(int(np.diff(hidden.offsets).max()))
    members = np.tile(np.arange(len(shown)), len(rows))
    each = Records.of(replace(hidden, values=rows.reshape(len(members), -1)))
    laws = model.predictor(shown, members, each)(slice(None))
    return judge.marks(EachRow(laws, counts / hidden.rows), exam, known)


def _alone(judges: list[Judge], shown: Tally, exam: Exam) -> Array:
    marks = in_parallel(lambda judge: judge.marks_alone(shown, exam), judges)
    return np.asarray(np.mean(marks, axis=0))
