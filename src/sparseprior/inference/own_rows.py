"""The cluster around a centre: how far a group's own rows pull its estimate.

The group's law is Dirichlet around the centre, with a concentration that is itself uncertain. In
the smooth clusters the rows bend the centre broadly; in the raw ones they count where they fell, so
ties and odd shapes are learned. Each cluster's evidence comes from the group's rows, and that is how
a group unlike all others converges to its own data.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sparseprior.core.compiled import kernel
from sparseprior.core.types import Array
from sparseprior.data.tally import EXACT, Tally
from sparseprior.distributions.histogram import Histogram
from sparseprior.inference.cells import Recording

SMOOTH = np.array([3.0, 12.0, 48.0, 200.0])
RAW = np.array([0.5, 5.0, 30.0, 200.0, 1200.0])
CLUSTERS = 1 + len(SMOOTH) + len(RAW)  # the first is the centre alone
SPANS = 16  # a bend rescales the centre in this many equally likely spans

# Ties are often mere heaping, which says little about broad shape, so their evidence is discounted.
_FINE_POWER = 0.4
CONCENTRATIONS = np.concatenate([[np.inf], SMOOTH, RAW])
_IS_SMOOTH_OR_RAW = np.repeat([[0.0, 0.0], [1, 0], [0, 1]], [1, len(SMOOTH), len(RAW)], axis=0)


class OwnRows(NamedTuple):
    """A block of groups' rows, set against their centres."""

    centre: Histogram  # with knots added around ties and crowds
    tally: Tally
    pieces: Array  # (entries,): the knot at which each entry's piece starts
    bends: Array  # (groups, SPANS): the share of the rows in each span
    log_evidence: Array  # (groups, CLUSTERS), against the centre alone

    @classmethod
    def against(cls, centre: Histogram, tally: Tally, recording: Recording) -> OwnRows:
        offsets, knots = np.empty(len(tally) + 1, np.int64), np.empty(2 * len(tally.values))
        rows = tally.offsets, tally.values, tally.counts, tally.rows
        ends = recording.ends
        least_tie = np.where(tally.depth == EXACT, 1.0 if recording.nominal else 2.0, np.inf)
        _own_knots(
            *rows, least_tie, *centre.ragged[:2], centre.steps, centre.origin, ends, offsets, knots
        )
        if offsets[-1]:
            marks = Histogram(offsets, knots, np.zeros(len(knots)), centre.steps)
            centre = centre.mixed(marks, np.zeros(len(tally)))
        pieces = np.empty(len(tally.values), np.int64)
        bends, evidence = np.zeros((len(tally), SPANS)), np.zeros((len(tally), CLUSTERS))
        _weigh(*rows, *centre.ragged, pieces, bends, evidence)
        return cls(centre, tally, pieces, bends, evidence)

    def pulls(self, clusters: Array) -> Array:
        """(groups, 2): the shares of the smooth and the raw rows, given those of the clusters."""
        pulls: Array = (clusters[:, None] @ cluster_pulls(self.tally.rows))[:, 0]
        return pulls

    def pulled(self, pulls: Array) -> Histogram:
        """The centres, with the (groups, 2) shares given to the smooth and the raw rows."""
        cumulative, tally = np.empty(len(self.centre.cumulative)), self.tally
        rows = tally.offsets, self.pieces, tally.counts, tally.rows
        _pull(*rows, self.centre.offsets, self.centre.cumulative, self.bends, pulls, cumulative)
        return replace(self.centre, cumulative=cumulative)


def cluster_pulls(rows: Array) -> Array:
    """(groups, CLUSTERS, 2): the shares that each cluster gives to the smooth and the raw rows."""
    pulls: Array = (rows[:, None] / (rows[:, None] + CONCENTRATIONS))[
        :, :, None
    ] * _IS_SMOOTH_OR_RAW
    return pulls


@kernel
def _own_knots(
    entries: Array,
    values: Array,
    counts: Array,
    rows: Array,
    least_tie: Array,
    centre_offsets: Array,
    centre_knots: Array,
    steps: Array,
    origin: float,
    ends: Array,
    offsets: Array,
    knots: Array,
) -> None:
    """Knots around each tie and each outermost row past the centre, and after every root-n rows."""
    filled = offsets[0] = 0
    for group in range(len(rows)):
        step, start, stop = steps[group], entries[group], entries[group + 1]
        first, last = (
            centre_knots[centre_offsets[group]],
            centre_knots[centre_offsets[group + 1] - 1],
        )
        crowd, gathered, reached = (
            math.sqrt(rows[group]) if rows[group] >= 32 else np.inf,
            0.0,
            -np.inf,
        )
        for entry in range(start, stop):
            below = above = values[entry]
            gathered += counts[entry]
            beyond = max(
                first - below if entry == start else 0, above - last if entry == stop - 1 else 0
            )
            tie = counts[entry] >= least_tie[group]
            if step > 0:
                nearest = np.floor((below - origin) / step + 0.5)
                below, above = origin + step * (nearest - 0.5), origin + step * (nearest + 0.5)
            elif beyond > 0 and not tie:
                below = max(below - beyond / 1000, ends[group, 0], reached)
                above = min(above + beyond / 1000, ends[group, 1])
                if entry + 1 < stop:
                    above = min(above, (values[entry] + values[entry + 1]) / 2)
            if (tie or beyond > 0) and below > reached:
                knots[filled] = below
                filled += 1
            if tie or beyond > 0 or gathered >= crowd:
                knots[filled] = reached = above
                filled += 1
                gathered = 0.0
        offsets[group + 1] = filled


@kernel
def _weigh(
    entries: Array,
    values: Array,
    counts: Array,
    rows: Array,
    offsets: Array,
    knots: Array,
    cumulative: Array,
    pieces: Array,
    bends: Array,
    evidence: Array,
) -> None:
    """Place the rows, and find each cluster's Bayes factor.

    All clusters explain broad misfit alike, by the normal approximation to the spans' counts. The
    raw ones add what the Dirichlet-multinomial over single pieces says beyond that.
    """
    for group in range(len(rows)):
        piece, last = offsets[group], offsets[group + 1] - 2
        entry, stop, total = entries[group], entries[group + 1], rows[group]
        for one in range(entry, stop):
            while piece < last and (
                knots[piece + 1] < values[one] or knots[piece] < knots[piece + 2] == values[one]
            ):
                piece += 1
            pieces[one] = piece
        while entry < stop:
            piece, count = pieces[entry], 0.0
            while entry < stop and pieces[entry] == piece:
                count += counts[entry]
                entry += 1
            mass = max(cumulative[piece + 1] - cumulative[piece], 1e-12)
            for k in range(len(RAW) if count > 1 else 0):
                evidence[group, 1 + len(SMOOTH) + k] += _log_excess(RAW[k] * mass, count)
            low, width = cumulative[piece] * SPANS, mass * SPANS
            span, left = int(min(low, SPANS - 1.0)) if low > 0 else 0, 1.0
            while left > 0:
                beyond = (
                    min(max(low + width - span - 1, 0.0) / width, left) if span < SPANS - 1 else 0.0
                )
                bends[group, span] += (left - beyond) * count / total
                span, left = span + 1, beyond
        deviance = 0.0
        for share in bends[group]:
            deviance += total * share * math.log(share * SPANS) if share > 0 else 0.0
        for k in range(1, CLUSTERS):
            pull = total / (total + CONCENTRATIONS[k])
            broad = pull * deviance + (SPANS - 1) / 2 * math.log1p(-pull)
            if k > len(SMOOTH):
                fine = evidence[group, k] - _log_excess(CONCENTRATIONS[k], total)
                broad += _FINE_POWER * (fine - broad)
            evidence[group, k] = broad


@kernel
def _log_excess(weight: float, count: float) -> float:
    """log(weight * (weight + 1) * ... / weight ** count), over `count` factors."""
    return math.lgamma(weight + count) - math.lgamma(weight) - count * math.log(weight)


@kernel
def _pull(
    entries: Array,
    pieces: Array,
    counts: Array,
    rows: Array,
    offsets: Array,
    cumulative: Array,
    bends: Array,
    pulls: Array,
    out: Array,
) -> None:
    for group in range(len(rows)):
        smooth, raw = pulls[group, 0], pulls[group, 1]
        entry, span, bent_before, own, reached = entries[group], 0, 0.0, 0.0, 0.0
        for knot in range(offsets[group], offsets[group + 1]):
            while entry < entries[group + 1] and pieces[entry] < knot:
                own += raw * counts[entry] / rows[group]
                entry += 1
            while span < SPANS - 1 and cumulative[knot] * SPANS > span + 1:
                bent_before += bends[group, span]
                span += 1
            bent = bent_before + (cumulative[knot] * SPANS - span) * bends[group, span]
            blended = (1 - smooth - raw) * cumulative[knot] + smooth * bent + own
            out[knot] = reached = min(max(reached, blended), 1.0)
        out[offsets[group + 1] - 1] = 1.0
