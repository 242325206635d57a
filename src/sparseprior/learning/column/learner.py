"""The learner of one column: fit the families, then weigh them and the tree on held-out groups."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sparseprior.core.progress import ticker
from sparseprior.core.threads import in_parallel, meanwhile
from sparseprior.core.types import Array
from sparseprior.data.tally import Tally
from sparseprior.learning import stacking
from sparseprior.learning.column.dimension import gathered_factors, outruns_tilts
from sparseprior.learning.column.scoring import Validation
from sparseprior.learning.column.training import Training
from sparseprior.learning.cross_fitting import Trial, cross_fit
from sparseprior.learning.stacking import Record
from sparseprior.models.atoms import Atoms
from sparseprior.models.column.base_measure import Families
from sparseprior.models.column.numeric import NumericModel, updated
from sparseprior.models.column.polya_tree import PolyaTree
from sparseprior.models.column.tails import bulk
from sparseprior.models.families.location_scale import LocationScale
from sparseprior.models.families.rates import RatePrior
from sparseprior.models.families.tilts import TiltFit, matched
from sparseprior.models.latent import LatentFactors, fit_latent_factors
from sparseprior.models.observations import Observations
from sparseprior.models.scale import Scale
from sparseprior.models.weights import StackingWeights

Makers = dict[str, Callable[[int], Atoms]]  # of each family, given the most atoms that it may have

_ATOMS = 448  # of a family in a fold; enough to rank the families, at a third of the final cost
_SPLITS = 120  # of each size, in each fold; a share's standard error is then about a tenth
_ALL_ATOMS, _LEAST_ATOMS = 1_408, 192  # their log masses then fit a core's cache
# No family is exactly right, so a group's evidence is tempered, and more so past so many rows.
_EVIDENCE_POWER, _JUDGING_ROWS = 0.5, 250.0
# A Dirichlet prior on the shares: 1 for each family, but more for those with few parameters.
_BELIEF = {"pool": 0.1, "exemplars": 0.5}
_BELIEF_IN_LOCATION_SCALE = 3.0
_BELIEF_IN_RATES = 10.0  # only that family is exact at every exposure
_MOST_LOG_ODDS = 1.0  # that the groups do not differ at all; a small table must not rule it in
_LEAST_LOG_SHARE = -4.0  # a family with under 2% changes too little for its time
_LOG_ODDS_OF_OUTLIERS = -7.0  # about one group in a thousand
_CUTOFF_MARGIN, _LEAST_CUTOFF = (
    1.5,
    3.0,
)  # the taper leaves alone all that was seen, and a normal law
_ROWS_TO_SHOW_A_SCALE = 8  # its log then has a standard error of a quarter
_MOVES_BETTER = 0.05  # nats a row, of tempered evidence: shared cells then cannot resolve a group


class Source(NamedTuple):
    """The rows as they were recorded, where the families are fitted to imputed values."""

    rows: Tally  # of the same groups
    # From some shown and some hidden rows: the first as observations, and the others as values.
    split: Callable[[Families, Tally, Tally, np.random.Generator], tuple[Observations, Tally]]
    rates: RatePrior | None = None


def _as_they_are(
    families: Families, shown: Tally, hidden: Tally, _: np.random.Generator
) -> tuple[Observations, Tally]:
    return families.observe(shown), hidden


@dataclass(frozen=True)
class Column:
    """What the learner must be told of a kind of column."""

    scale: Scale
    fit_tilts: Callable[[Array, Array], TiltFit]  # from the pool and (groups, cells) counts
    # Beside the pool and the tilts. The first of all families is kept whatever its share.
    families: Callable[[Training, TiltFit, np.random.Generator], Makers]
    location_scale: Callable[[], LocationScale | None]  # waits for its fit
    tree: PolyaTree  # with the shares that are believed before the evidence
    source: Source | None = None


class _Fold(NamedTuple):
    training: Training
    tilts: TiltFit
    atoms: dict[str, Atoms]


def tree_levels(
    smooth: dict[float, float], rough: dict[float, float]
) -> tuple[Array, Array, Array]:
    """The first fields of a tree, from each level's strength and the belief in it."""
    strengths, beliefs = np.array([*smooth.items(), *rough.items()], float).T
    return strengths, np.arange(len(strengths)) < len(smooth), np.log(beliefs)


def learn_column(table: Training, column: Column, rng: np.random.Generator) -> NumericModel:
    tick = ticker("Learning", 4)

    def fit_fold(kept: Array, own: np.random.Generator) -> _Fold:
        tilts, makers = _makers(training := table.take(kept), column, own)
        return _Fold(training, tilts, {name: make(_ATOMS) for name, make in makers.items()})

    source = column.source or Source(table.tally, _as_they_are)
    trials = cross_fit(source.rows, fit_fold, _SPLITS, rng)
    tilts, makers = _makers(table, column, rng)
    names = [name for name in makers if all(name in trial.fit.atoms for trial in trials)]
    fitted = column.location_scale()
    tick()
    settings = (np.inf, np.inf), _EVIDENCE_POWER, _JUDGING_ROWS, source.rates

    def validate(job: tuple[Trial[_Fold], np.random.Generator]) -> Validation:
        trial, own = job
        shared = tuple(trial.fit.atoms[name] for name in names)
        families = Families(column.scale, table.cells, shared, fitted, *settings)
        shown, hidden = source.split(families, trial.shown, trial.hidden, own)
        pool = table.pool if column.tree.ordered else None
        return Validation.of(families.condition(shown), hidden, trial.weights, pool, own)

    validations = in_parallel(validate, list(zip(trials, rng.spawn(len(trials)), strict=True)))
    record = Record.joined(in_parallel(Validation.of_families, validations))
    apart = fitted is not None and _moves_better(record)
    own = rng.spawn(1)[0]

    def fit_factors() -> LatentFactors:
        if fitted is not None and outruns_tilts(fitted, record, names.index("tilts")):
            return gathered_factors(table, validations[0].bases.prior, column.fit_tilts, own)
        return _latent(table, trials[0].fit, own)

    with meanwhile(fit_factors) as factors:
        stacked = _stacked(record, names, source.rates is not None, fitted is not None)
        tick()
        cutoffs = (
            _tail_cutoffs(validations, stacked, table.tally.values)
            if column.tree.ordered
            else settings[0]
        )
        tree = _tree(
            column.tree, [validation.with_cutoffs(cutoffs) for validation in validations], stacked
        )
        tick()
        latent = factors()
    weights, moving = _with_outliers(stacked, fitted)
    peaks = np.exp(weights.log_shares.max(axis=0))
    kept = peaks > np.exp(_LEAST_LOG_SHARE)
    if apart and not kept[: len(names)].any():  # the first family then serves only empty groups
        makers |= column.families(table.by_groups(), tilts, rng)
    kept[0] = kept[len(names) :] = True
    budgets = _ALL_ATOMS * np.sqrt(peaks * kept) / np.sqrt(peaks * kept).sum()
    shared = tuple(
        makers[name](max(int(budgets[k]), _LEAST_ATOMS)) for k, name in enumerate(names) if kept[k]
    )
    families = Families(column.scale, table.cells, shared, moving, cutoffs, *settings[1:])
    tick()
    return NumericModel(
        families, replace(weights, log_shares=weights.log_shares[:, kept]), tree, latent
    )


def _makers(training: Training, column: Column, rng: np.random.Generator) -> tuple[TiltFit, Makers]:
    tilts = column.fit_tilts(training.pool, training.counts[training.preferred])
    some = rng.permutation(len(training.tally))[: len(training.preferred)]  # small and large alike
    given = training.pool, training.counts[some], training.loads[some]
    return tilts, {
        **column.families(training, tilts, rng),
        "tilts": lambda size: matched(tilts.masses(tilts.near_groups(size, rng)), *given),
        "pool": lambda _: Atoms.learned(training.pool[None], sampled=False),
    }


def _stacked(record: Record, names: list[str], rates: bool, moving: bool) -> StackingWeights:
    """The stack of the families, averaged with the pool alone by their odds."""
    belief = [_BELIEF.get(name, 1.0) for name in names]
    belief += [_BELIEF_IN_RATES] * rates + [_BELIEF_IN_LOCATION_SCALE] * moving
    weights = stacking.pruned(stacking.fit_weights(record, np.array(belief)), record)
    pool = names.index("pool")
    gain = record.score(weights) - record.scores_alone()[pool]
    weights = stacking.with_share(weights, pool, min(-gain, _MOST_LOG_ODDS))
    # A group with no rows has no frame, so one shared family must keep a share, however slight.
    return stacking.with_share(weights, 0, -20.0)


def _with_outliers(
    weights: StackingWeights, moving: LocationScale | None
) -> tuple[StackingWeights, LocationScale | None]:
    """Where location and scale suit no ordinary group, they still catch the far ones."""
    if moving is None or weights.log_shares[:, -1].max() > _LOG_ODDS_OF_OUTLIERS:
        return weights, moving
    return stacking.with_share(weights, -1, _LOG_ODDS_OF_OUTLIERS), moving.for_outliers()


def _tail_cutoffs(
    validations: list[Validation], weights: StackingWeights, values: Array
) -> tuple[float, float]:
    """A little further than any held-out row fell from its group's bulk, below and above.

    Where no group has rows enough to show a scale of its own, any row may be any group's.
    """
    apart: list[Array] = []
    bulks = []
    for bases, hidden in ((validation.bases, validation.hidden) for validation in validations):
        rows = bases.observed.rows
        median, width = bulk(bases.blend(weights(rows, bases.log_evidence)))
        bulks.append([median, width])
        ends = hidden.values[np.array([hidden.offsets[:-1], hidden.offsets[1:] - 1])]
        apart.extend(((ends - median) * [[-1], [1]] / width).T[rows >= _ROWS_TO_SHOW_A_SCALE])
    median, width = np.median(np.hstack(bulks), axis=1)
    of_the_table = np.array([median - values.min(), values.max() - median]) / width
    farthest = np.max(apart, axis=0) if apart else of_the_table
    below, above = np.maximum(_CUTOFF_MARGIN * farthest, _LEAST_CUTOFF).tolist()
    return below, above


def _tree(
    believed: PolyaTree, validations: list[Validation], weights: StackingWeights
) -> PolyaTree:
    """The levels' shares belong to the table, so they are the same at every size."""

    def of_levels(validation: Validation) -> Record:
        shares = weights(validation.bases.observed.rows, validation.bases.log_evidence)
        update = updated(validation.bases, shares, believed)
        return validation.record(update.mean, update.log_evidence)

    record = Record.joined(in_parallel(of_levels, validations))
    record = record._replace(sizes=np.ones_like(record.sizes))
    stacked = stacking.fit_weights(record, np.exp(believed.log_shares))
    return replace(believed, log_shares=stacked.log_shares[0])


def _moves_better(record: Record) -> bool:
    """Whether location and scale explain the groups far better than anything on shared cells."""
    gain = (record.log_evidence[:, -1] - record.log_evidence[:, :-1].max(axis=1)) / record.sizes
    telling = record.sizes >= min(_ROWS_TO_SHOW_A_SCALE, record.sizes.max())
    return bool(np.median(gain[telling]) > _MOVES_BETTER)


def _latent(table: Training, fold: _Fold, rng: np.random.Generator) -> LatentFactors:
    held_out = np.delete(table.few, fold.training.positions, axis=0)
    return fit_latent_factors(fold.tilts, fold.training.few, held_out, rng)
