"""Learning the prior of one numeric column."""

import os
import numpy as np
from scipy.special import ndtri

from sparseprior.core.types import Array
from sparseprior.data.tally import Tally
from sparseprior.distributions.histogram import Histogram
from sparseprior.inference.atoms import Atoms
from sparseprior.inference.cells import Cells
from sparseprior.inference.numeric import Families, NumericModel
from sparseprior.inference.own_rows import CLUSTERS, OwnRows, cluster_pulls
from sparseprior.learning import stacking
from sparseprior.learning.column import cut_cells, read_scale, tame_range
from sparseprior.learning.location_scale import fit_location_scale
from sparseprior.learning.families import shared_families
from sparseprior.learning.stacking import Record

K = lambda n, d: type(d)(os.environ.get(n, d))
_LEVELS = np.array([0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99])
_ROWS_SCORED = 32
INFO = {}


def learn_numeric(tally, everything, kind, support, step, rng):
    distinct, where = np.unique(tally.values, return_inverse=True)
    counts = np.bincount(where, tally.counts)
    low, high = tame_range(distinct, counts)
    tame = (distinct >= low) & (distinct <= high)
    scale = read_scale(distinct[tame], support, step)
    cells = cut_cells(distinct[tame], counts[tame], scale)
    tally = tally.with_counts(tally.counts * tame[where])
    tally = tally.take(np.flatnonzero(tally.rows))
    travelling = fit_location_scale(tally, cells, rng)
    dense = cells.counts(tally).dense(len(cells))
    sizes = stacking.episode_sizes(tally)
    trials = []
    for training, held in stacking.folds(tally, rng):
        named = shared_families(dense[training], cells, rng)
        families = Families(cells, tuple(named.values()), travelling)
        shown, hidden = stacking.episodes(tally.take(held), sizes, K("BUDGET", 150), rng)
        beliefs = families.condition(shown)
        masses = families.masses(beliefs)
        count = len(masses)
        experts = [families.blend(beliefs, masses, np.tile(np.eye(count)[k], (len(shown), 1))) for k in range(count)]
        cuts = families.blend(beliefs, masses, np.full((len(shown), count), 1 / count)).icdf(np.broadcast_to(_LEVELS[:, None], (len(_LEVELS), len(shown))))
        test = Test(cuts, hidden, rng)
        trials.append((families, beliefs, masses, test, Record(shown.rows, beliefs.log_evidence, test.chances(experts), test.weights)))
    record = Record.joined([t[-1] for t in trials])
    gate = stacking.fit_gate(record, K("POW", 0.5), np.full(count, K("PRI", 3.0)))
    records = []
    for families, beliefs, masses, test, _ in trials:
        shown = beliefs.tally
        own = OwnRows.against(families.blend(beliefs, masses, gate(shown.rows, beliefs.log_evidence)), shown, beliefs.recording.ends)
        three = test.chances([own.pulled(np.tile(p, (len(shown), 1))) for p in ([0.0, 0.0], [1.0, 0.0], [0.0, 1.0])])
        pulls = cluster_pulls(shown.rows)
        mix = np.concatenate([1 - pulls.sum(axis=2, keepdims=True), pulls], axis=2)
        records.append(Record(shown.rows, own.log_evidence, three @ mix.transpose(0, 2, 1), test.weights))
    cluster_gate = stacking.fit_gate(Record.joined(records), K("CPOW", 0.7), K("CPRI", 1.0) * np.array([8, 0.2, 0.5, 1, 2, 0.05, 0.1, 0.3, 1, 2]))
    g = gate(record.sizes, record.log_evidence)
    used = np.array([g[record.sizes == s].mean(axis=0) for s in sizes])
    r2 = Record.joined(records)
    pl = (cluster_gate(r2.sizes, r2.log_evidence)[:, None] @ cluster_pulls(r2.sizes))[:, 0]
    INFO.update(names=list(named), sizes=sizes, used=used, pulls=np.array([pl[r2.sizes == s].mean(axis=0) for s in sizes]), trav=travelling, cells=len(cells))
    shared = []
    if K("REFIT", 0):
        shared = list(shared_families(dense, cells, rng).values())
    else:
      for k in range(count - 1):
        each = K("EACH", 300)
        masses = np.concatenate([t[0].shared[k].masses[:each] for t in trials])
        weights = np.concatenate([t[0].shared[k].weights[:each] for t in trials])
        shared.append(Atoms(masses, weights / weights.sum()))
    return NumericModel(Families(cells, tuple(shared), travelling), gate, cluster_gate, kind == "count")


class Test:
    def __init__(self, cuts, hidden, rng):
        self.cuts = cuts
        group = hidden.group
        bins = (hidden.values > cuts[:, group] + 1e-9 * np.abs(cuts[:, group])).sum(axis=0)
        coarse = np.bincount(group * (len(cuts) + 1) + bins, hidden.counts, len(hidden) * (len(cuts) + 1)).reshape(len(hidden), -1)
        some = hidden.split(_ROWS_SCORED, rng)[0]
        self.points = np.zeros((_ROWS_SCORED, len(hidden)))
        fine = np.zeros((len(hidden), _ROWS_SCORED))
        g = some.group
        rank = np.arange(len(g)) - some.offsets[g]
        self.points[rank, g], fine[g, rank] = some.values, some.counts
        trust = (hidden.rows / (1 + hidden.rows / 30))[:, None]
        self.weights = trust * np.concatenate([coarse / hidden.rows[:, None], K("FINE", 0.3) * fine / some.rows[:, None]], axis=1)

    def chances(self, experts):
        return np.stack([np.concatenate([np.diff(e.cdf(self.cuts), axis=0, prepend=0, append=1).clip(min=0), e.pdf(self.points)]).T for e in experts], axis=2)
