"""The learner of one column: fit the families in each fold, stack them, and pool the folds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sparseprior.core.progress import ticker
from sparseprior.core.threads import in_parallel
from sparseprior.core.types import Array
from sparseprior.data.tally import Tally
from sparseprior.inference.atoms import Atoms
from sparseprior.inference.cells import Cells
from sparseprior.inference.families import Beliefs, Families
from sparseprior.inference.location_scale import LocationScale
from sparseprior.inference.numeric import Fitted, NumericModel
from sparseprior.inference.schedule import Gate, Schedule, softmax
from sparseprior.inference.surface import Surface
from sparseprior.learning import families, stacking
from sparseprior.learning.calibration import calibrate
from sparseprior.learning.curved import choose_surface, fit_surface
from sparseprior.learning.stacking import Record
from sparseprior.learning.tilts import TiltFit
from sparseprior.learning.trials import Hidden

_MOST_FITTED = 1_000  # groups, for the plain tilts of a fold
_CLUSTERINGS = (2, 6, 16, 48)
_ROWS_FOR_SURFACE = 50
_EPISODES = 150  # of each size, in each fold
_ALL_ATOMS = 2_048
_LEAST_SHARE = 0.03
# Rows' worth of belief, before any evidence, in each family and in each cluster.
_BELIEF = {
    "near": 3.0,
    "exemplars": 1.0,
    "travelling": 6.0,
}
_BELIEF_IN_CLUSTERS = np.array([20.0, 0.1, 0.3, 0.6, 1.5, 0.03, 0.06, 0.15, 0.4, 1.0])
_CLUSTER_POWER = 1.0
_TRAVELS_BETTER = 0.1  # nats a row


@dataclass(frozen=True)
class Column:
    """What the learner must be told of a kind of column."""

    cells: Cells
    pool: Callable[[Array], Array]  # masses, from (groups, cells) counts
    fit_plain: Callable[[Array, Array], TiltFit]  # from those masses and counts
    travelling: LocationScale | None
    detail: float  # the part of the score that goes to single values


class _Trial(NamedTuple):
    """One fold's families, conditioned on episodes from the groups that it left out."""

    shown: Tally
    beliefs: Beliefs
    hidden: Hidden


def cross_fit(tally: Tally, column: Column, rng: np.random.Generator) -> NumericModel:
    tick = ticker("Learning", 4)
    splits = stacking.folds(tally, rng)
    masses, factors, surface = _fit_families(tally, column, splits, rng)
    tick()
    sizes = stacking.episode_sizes(tally)

    def try_fold(fold: int) -> _Trial:
        shared = tuple(family[fold] for family in masses.values())
        held = tally.take(splits[fold][1])
        return _trial(
            Families(column.cells, shared, column.travelling),
            held,
            sizes,
            column.detail,
            streams[fold],
        )

    streams = rng.spawn(len(splits))
    trials = in_parallel(try_fold, range(len(splits)))
    tick()
    names = [*masses, *(["travelling"] if column.travelling else [])]
    record = Record.joined(in_parallel(_record_of_families, trials))
    belief = np.array([_BELIEF.get(name, 1.5) for name in names])
    # A smooth shape, shifted and stretched, is an unlikely account of rows that are mostly tied.
    belief[len(masses) :] *= (1.01 - _tie_rate(tally)) ** 2
    family_gate = stacking.fit_gate(record, 1.0, belief)
    of_clusters = in_parallel(lambda trial: _record_of_clusters(trial, family_gate), trials)
    cluster_gate = stacking.fit_gate(
        Record.joined(of_clusters), _CLUSTER_POWER, _BELIEF_IN_CLUSTERS
    )
    tick()
    fitted = [(Fitted.of(t.beliefs, family_gate, cluster_gate), t.hidden) for t in trials]
    calibration = calibrate(fitted, tally.counts.sum(), rng)
    shares = family_gate(record.sizes, record.log_evidence)
    shared, family_gate = _pooled(list(masses.values()), factors, shares, record.sizes, family_gate)
    tick()
    revealing = None if column.travelling and _travels_better(trials) else surface
    return NumericModel(
        Families(column.cells, shared, column.travelling),
        family_gate,
        cluster_gate,
        calibration,
        revealing,
    )


def _fit_families(
    tally: Tally, column: Column, splits: list[tuple[Array, Array]], rng: np.random.Generator
) -> tuple[dict[str, list[Atoms]], list[Array], Surface]:
    """Each family's atoms in each fold, the factors that carry a fold's pool to that of all
    groups, and the surface that reveals the prior's dimension.
    """
    cells = column.cells
    counts = cells.counts(tally).dense(len(cells))
    few = cells.counts(tally.split(_ROWS_FOR_SURFACE, rng)[0]).dense(len(cells))
    preference = np.minimum(tally.rows, 30) + 30 * rng.random(len(tally))
    training = [kept[np.argsort(-preference[kept])] for kept, _ in splits]
    plain = in_parallel(
        lambda kept: column.fit_plain(column.pool(counts[kept]), counts[kept[:_MOST_FITTED]]),
        training,
    )
    surface = choose_surface(plain[0], few[training[0]], few[splits[0][1]], rng)

    def fit_fold(fold: int) -> dict[str, Atoms]:
        fit, kept, own = plain[fold], training[fold], streams[fold]
        found = {"near": families.near_groups(fit, own)}
        if exemplars := families.exemplars(fit, counts[kept[:_MOST_FITTED]]):
            found["exemplars"] = exemplars
        if surface.is_curved:
            hidden = surface.exponents.shape[1]
            found["curved"] = families.curved(
                fit_surface(fit, few[kept], hidden, own) if fold else surface, own
            )
        for size in _CLUSTERINGS if cells.scale.nominal else ():
            found[f"{size} clusters"] = families.of_clusters(few[kept], fit.base, size, own)
        return found

    streams = rng.spawn(len(splits))
    folds = in_parallel(fit_fold, range(len(splits)))
    names = [name for name in folds[0] if all(name in fold for fold in folds)]
    whole = column.pool(counts)
    return (
        {name: [fold[name] for fold in folds] for name in names},
        [whole / fit.base for fit in plain],
        surface,
    )


def _trial(
    fold: Families, held: Tally, sizes: Array, detail: float, rng: np.random.Generator
) -> _Trial:
    shown, hidden = stacking.episodes(held, sizes, _EPISODES, rng)
    beliefs = fold.condition(shown)
    guess = beliefs.blend(softmax(beliefs.veto))
    return _Trial(shown, beliefs, Hidden.of(hidden, guess, detail, rng))


def _record_of_families(trial: _Trial) -> Record:
    veto = trial.beliefs.veto
    alone = [trial.beliefs.blend(np.broadcast_to(one, veto.shape)) for one in np.eye(veto.shape[1])]
    return Record(trial.shown.rows, veto, trial.hidden.chances(alone), trial.hidden.weights)


def _record_of_clusters(trial: _Trial, family_gate: Gate) -> Record:
    shown, beliefs, hidden = trial
    own = beliefs.own_rows(family_gate(shown.rows, beliefs.veto))
    pure = hidden.chances(
        [own.centre, *(own.pulled(np.tile(one, (len(shown), 1))) for one in np.eye(2))]
    )
    chances = pure[:, :, :1] + (pure[:, :, 1:] - pure[:, :, :1]) @ own.cluster_pulls.mT
    return Record(shown.rows, own.log_evidence, chances, hidden.weights)


def _pooled(
    by_family: list[list[Atoms]], factors: list[Array], shares: Array, sizes: Array, gate: Gate
) -> tuple[tuple[Atoms, ...], Gate]:
    """The folds' atoms together, so that the prior holds their disagreement too.

    Families get atoms by their shares, and those that earn next to nothing go.
    """
    peak = np.max([shares[sizes == size].mean(axis=0) for size in np.unique(sizes)], axis=0)
    kept = peak >= _LEAST_SHARE
    kept[0] = kept[len(by_family) :] = True
    need = np.sqrt(peak * kept)
    pooled = []
    for family, budget in zip(by_family, _ALL_ATOMS * need / need.sum(), strict=False):
        each = max(int(budget / len(family)), 16)
        pooled.append(families.joined(family, factors, each))
    log_shares = Schedule(gate.log_shares.sizes, gate.log_shares.values[:, kept])
    return tuple(one for one, keep in zip(pooled, kept, strict=False) if keep), Gate(
        log_shares, gate.power
    )


def _tie_rate(tally: Tally) -> float:
    """The chance that two rows of a group are equal."""
    several = tally.rows > 1
    tied_pairs = tally.sums(tally.counts * (tally.counts - 1))[several]
    return float(np.mean(tied_pairs / (tally.rows * (tally.rows - 1))[several]))


def _travels_better(trials: list[_Trial]) -> bool:
    """Whether location and scale explain the groups far better than any tilts on shared cells."""
    evidence = np.vstack([trial.beliefs.log_evidence for trial in trials])
    rows = np.concatenate([trial.shown.rows for trial in trials])
    gain = (evidence[:, -1] - np.delete(evidence, -1, axis=1).max(axis=1)) / rows
    return bool(np.median(gain[rows >= min(8, rows.max())]) > _TRAVELS_BETTER)
