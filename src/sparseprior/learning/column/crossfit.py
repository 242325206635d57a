"""The learner of one column: try each fold on the groups it left out, and stack the results."""

from typing import NamedTuple

import numpy as np

from sparseprior.core.progress import ticker
from sparseprior.core.threads import in_parallel
from sparseprior.core.types import Array
from sparseprior.data.tally import Tally
from sparseprior.learning import stacking
from sparseprior.learning.column.calibration import calibrate
from sparseprior.learning.column.folds import Column, Folds
from sparseprior.learning.column.trials import Hidden
from sparseprior.learning.stacking import Record
from sparseprior.models.column.families import Beliefs
from sparseprior.models.column.fitted import Fitted
from sparseprior.models.column.numeric import NumericModel
from sparseprior.models.schedule import Gate, Schedule, softmax

_EPISODES = 150  # of each size, in each fold
_EVIDENCE_POWER, _ROWS_FOR_EVIDENCE = 0.25, 20
_LEAST_SHARE = 0.03
_TRAVELS_BETTER = 0.1  # nats a row
# Rows' worth of belief, before any evidence, in each family and in each cluster of own_rows.
_BELIEF, _BELIEF_IN_OTHERS, _BELIEF_IN_TRAVELLING = {"near": 3.0, "exemplars": 1.0}, 1.5, 6.0
_BELIEF_IN_CLUSTERS = np.array([20.0, 0.1, 0.3, 0.6, 1.5, 0.03, 0.06, 0.15, 0.4, 1.0])


class _Trial(NamedTuple):
    """One fold's families, conditioned on the shown rows of its episodes."""

    beliefs: Beliefs
    hidden: Hidden

    def of_families(self, power: float) -> Record:
        beliefs, veto = self.beliefs, self.beliefs.standing(power)
        alone = [beliefs.blend(np.broadcast_to(one, veto.shape)) for one in np.eye(veto.shape[1])]
        return Record(beliefs.tally.rows, veto, self.hidden.chances(alone), self.hidden.weights)

    def of_clusters(self, family_gate: Gate) -> Record:
        rows = self.beliefs.tally.rows
        own = self.beliefs.own_rows(self.beliefs.shares(family_gate))
        pulled = [own.pulled(np.tile(one, (len(rows), 1))) for one in np.eye(3, 2, -1)]
        centre, smooth_and_raw = np.split(self.hidden.chances(pulled), [1], axis=2)
        chances = centre + (smooth_and_raw - centre) @ own.cluster_pulls.mT
        return Record(rows, own.log_evidence, chances, self.hidden.weights)


def cross_fit(tally: Tally, column: Column, rng: np.random.Generator) -> NumericModel:
    tick = ticker("Learning", 4)
    folds = Folds.fit(tally, column, rng)
    tick()
    trials = _trials(folds, stacking.episode_sizes(tally), rng)
    tick()
    # Small groups' evidence would mostly reward the family that remembers them best.
    power = _EVIDENCE_POWER if np.median(tally.rows) >= _ROWS_FOR_EVIDENCE else 0.0
    record = Record.joined(in_parallel(lambda trial: trial.of_families(power), trials))
    stacked = stacking.fit_gate(record, 1.0, _belief_in_families(folds, tally))
    family_gate = Gate(stacked.log_shares, power)
    of_clusters = Record.joined(in_parallel(lambda trial: trial.of_clusters(family_gate), trials))
    cluster_gate = stacking.fit_gate(of_clusters, 1.0, _BELIEF_IN_CLUSTERS)
    tick()
    fitted = in_parallel(
        lambda trial: (Fitted.of(trial.beliefs, family_gate, cluster_gate), trial.hidden), trials
    )
    calibration = calibrate(fitted, tally, rng)
    shares, schedule = _shares_worth_keeping(folds, record, stacked), family_gate.log_shares
    kept_gate = Gate(Schedule(schedule.sizes, schedule.values[:, shares > 0]), family_gate.power)
    surface = None if column.travelling and _travels_better(trials) else folds.surface
    tick()
    least_pulls = _least_pulls([one for one, _ in fitted])
    return NumericModel(
        folds.pooled(shares), kept_gate, cluster_gate, least_pulls, calibration, surface
    )


def _trials(folds: Folds, sizes: Array, rng: np.random.Generator) -> list[_Trial]:
    streams = rng.spawn(len(folds.folds))

    def try_fold(index: int) -> _Trial:
        fold, own = folds.folds[index], streams[index]
        shown, hidden = stacking.episodes(fold.held_out, sizes, _EPISODES, own)
        beliefs = folds.families_of(fold).condition(shown)
        guess = beliefs.blend(softmax(beliefs.veto))
        return _Trial(beliefs, Hidden.of(hidden, guess, folds.column.detail, own))

    # Where nearly every group is a single row, a fold may have nothing to show and to hide.
    able = [k for k, fold in enumerate(folds.folds) if stacking.can_spare(fold.held_out, 1).any()]
    return in_parallel(try_fold, able)


def _belief_in_families(folds: Folds, tally: Tally) -> Array:
    belief = [_BELIEF.get(name, _BELIEF_IN_OTHERS) for name in folds.names]
    if folds.column.travelling:
        # A smooth shape, shifted and stretched, is a poor account of rows that are mostly tied.
        pairs, tied = tally.rows * (tally.rows - 1), tally.sums(tally.counts * (tally.counts - 1))
        tie_rate = np.mean(tied[pairs > 0] / pairs[pairs > 0])
        belief.append(_BELIEF_IN_TRAVELLING * (1.01 - tie_rate) ** 2)
    return np.array(belief)


def _shares_worth_keeping(folds: Folds, record: Record, gate: Gate) -> Array:
    """Each family's share at its best size, or 0 for one that earns next to nothing.

    The first and the travelling family always stay: they catch the groups that no other expects.
    """
    shares = gate(record.sizes, record.log_evidence)
    peak = np.max([shares[record.sizes == size].mean(axis=0) for size in gate.log_shares.sizes], 0)
    kept = peak >= _LEAST_SHARE
    kept[0] = kept[len(folds.names) :] = True
    return np.where(kept, np.maximum(peak, 1e-12), 0.0)


def _least_pulls(held_out: list[Fitted]) -> Schedule:
    rows, pulls = (
        np.concatenate([one.rows for one in held_out]),
        np.vstack([one.pulls for one in held_out]),
    )
    sizes = np.unique(rows)
    lowest = [np.quantile(pulls[rows == size], 0.1, axis=0) for size in sizes]
    return Schedule(np.append(0, sizes), np.vstack([[0, 0], *lowest]))


def _travels_better(trials: list[_Trial]) -> bool:
    """Whether location and scale explain the groups far better than any tilts on shared cells."""
    evidence = np.vstack([trial.beliefs.log_evidence for trial in trials])
    rows = np.concatenate([trial.beliefs.tally.rows for trial in trials])
    gain = (evidence[:, -1] - evidence[:, :-1].max(axis=1)) / rows
    return bool(np.median(gain[rows >= min(8, rows.max())]) > _TRAVELS_BETTER)
