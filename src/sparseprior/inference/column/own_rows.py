"""The cluster around a centre: how far a group's own rows pull its estimate.

The group's law is Dirichlet around the centre, with a concentration that is itself uncertain. In
the smooth clusters the rows bend the centre broadly; in the raw ones they count where they fell, so
ties and odd shapes are learned. Each cluster's evidence comes from the rows, which is how
a group unlike all others converges to its own data.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sparseprior.core.compiled import kernel
from sparseprior.core.types import Array
from sparseprior.data.tally import Tally
from sparseprior.distributions.histogram import Histogram
from sparseprior.distributions.steps import MOST_SLACK
from sparseprior.inference.column.cells import Recording

SMOOTH = np.array([3.0, 12.0, 48.0, 200.0])
RAW = np.array([0.5, 5.0, 30.0, 200.0, 1200.0])
CLUSTERS = 1 + len(SMOOTH) + len(RAW)  # the first is the centre alone
SPANS = 16  # a bend rescales the centre in this many equally likely spans

# Ties are often mere heaping, which says little about broad shape, so their evidence is discounted.
_FINE_POWER = 0.4
_MOST_BENT = 0.25  # nats a row; a centre that is further off needs the raw rows, not a bend
_LEAST_CROWD = 32
CONCENTRATIONS = np.concatenate([[np.inf], SMOOTH, RAW])


class OwnRows(NamedTuple):
    """A block of groups' rows, set against their centres."""

    centre: Histogram  # with knots added around ties and crowds
    tally: Tally
    pieces: Array  # (entries, 2): the knots between which each entry's rows are spread
    bends: Array  # (groups, SPANS): the share of the rows in each span
    log_evidence: Array  # (groups, CLUSTERS), against the centre alone
    cluster_pulls: Array  # (groups, CLUSTERS, 2): the shares of the smooth and the raw rows

    @classmethod
    def against(
        cls, centre: Histogram, tally: Tally, extents: Array, recording: Recording
    ) -> OwnRows:
        offsets, knots = np.empty(len(tally) + 1, np.int64), np.empty(2 * len(tally.values))
        rows, least_tie = (tally.offsets, extents, tally.counts, tally.rows), 2 - recording.nominal
        steps, origin, ends, _ = recording
        _own_knots(
            *rows, least_tie, centre.offsets, centre.knots, steps, origin, ends, offsets, knots
        )
        if offsets[-1]:
            marks = Histogram(offsets, knots, np.zeros(len(knots)), centre.steps)
            centre = centre.mixed(marks, np.zeros(len(tally)))
        pieces = np.empty((len(tally.values), 2), np.int64)
        bends, evidence = np.zeros((len(tally), SPANS)), np.zeros((len(tally), CLUSTERS))
        pulls = np.zeros((len(tally), CLUSTERS, 2))
        _weigh(*rows, centre.steps, *centre.ragged, pieces, bends, evidence, pulls)
        return cls(centre, tally, pieces, bends, evidence, pulls)

    def pulls(self, clusters: Array) -> Array:
        """(groups, 2): the shares of the smooth and the raw rows, given those of the clusters."""
        pulls: Array = (clusters[:, None] @ self.cluster_pulls)[:, 0]
        return pulls

    def pulled(self, pulls: Array) -> Histogram:
        """The centres, with the (groups, 2) shares given to the smooth and the raw rows."""
        cumulative, tally = np.empty(len(self.centre.cumulative)), self.tally
        rows = tally.offsets, self.pieces, tally.counts, tally.rows
        _pull(*rows, *self.centre.ragged, self.bends, pulls, cumulative)
        return replace(self.centre, cumulative=cumulative)


@kernel
def _own_knots(
    entries: Array,
    extents: Array,
    counts: Array,
    rows: Array,
    least_tie: int,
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
        first = centre_knots[centre_offsets[group]]
        last = centre_knots[centre_offsets[group + 1] - 1]
        crowd = math.sqrt(rows[group]) if rows[group] >= _LEAST_CROWD else np.inf
        gathered, reached = 0.0, -np.inf
        for entry in range(start, stop):
            below, above = extents[0, entry], extents[1, entry]
            gathered += counts[entry]
            beyond = max(
                first - below if entry == start else 0, above - last if entry == stop - 1 else 0
            )
            tie = counts[entry] >= least_tie
            if step > 0:
                below = origin + step * (np.ceil((below - origin) / step - MOST_SLACK) - 0.5)
                above = origin + step * (np.floor((above - origin) / step + MOST_SLACK) + 0.5)
            elif beyond > 0 and not tie:
                below, above = below - beyond / 1000, above + beyond / 1000
                if entry + 1 < stop:
                    above = min(above, extents[0, entry + 1])
            if (tie or beyond > 0) and max(below, ends[group, 0]) > reached:
                knots[filled] = max(below, ends[group, 0])
                filled += 1
            if tie or beyond > 0 or gathered >= crowd:
                knots[filled] = reached = max(min(above, ends[group, 1]), reached)
                filled += 1
                gathered = 0.0
        offsets[group + 1] = filled


@kernel
def _weigh(
    entries: Array,
    extents: Array,
    counts: Array,
    rows: Array,
    steps: Array,
    offsets: Array,
    knots: Array,
    cumulative: Array,
    pieces: Array,
    bends: Array,
    evidence: Array,
    pulls: Array,
) -> None:
    """Place the rows, and find each cluster's Bayes factor.

    All clusters explain broad misfit alike, by the normal approximation to the spans' counts. The
    raw ones add what the Dirichlet-multinomial over single pieces says beyond that.
    """
    for group in range(len(rows)):
        left, last = offsets[group], offsets[group + 1] - 1
        entry, stop, total = entries[group], entries[group + 1], rows[group]
        for one in range(entry, stop):
            low, high = extents[0, one], extents[1, one]
            if low < high:
                inset = max(1e-6 * (high - low), min(steps[group], high - low) / 2)
                low, high = low + inset, high - inset
            while left + 1 < last and (
                knots[left + 1] < low or knots[left] < knots[left + 2] == low
            ):
                left += 1
            right = left + 1
            while right < last and knots[right] < high:
                right += 1
            pieces[one, 0], pieces[one, 1] = left, right
        while entry < stop:
            left, right, count = pieces[entry, 0], pieces[entry, 1], 0.0
            while entry < stop and pieces[entry, 0] == left:
                count += counts[entry]
                entry += 1
            mass = max(cumulative[right] - cumulative[left], 1e-12)
            for k in range(len(RAW) if count > 1 else 0):
                evidence[group, 1 + len(SMOOTH) + k] += _log_excess(RAW[k] * mass, count)
            start, width = cumulative[left] * SPANS, mass * SPANS
            span, rest = int(min(start, SPANS - 1.0)) if start > 0 else 0, 1.0
            while rest > 0:
                further = (
                    min(max(start + width - span - 1, 0.0) / width, rest)
                    if span < SPANS - 1
                    else 0.0
                )
                bends[group, span] += (rest - further) * count / total
                span, rest = span + 1, further
        deviance = 0.0
        for span in range(SPANS):
            if bends[group, span] > 0:
                deviance += total * bends[group, span] * math.log(bends[group, span] * SPANS)
        for k in range(1, CLUSTERS):
            pull = total / (total + CONCENTRATIONS[k])
            cost = (SPANS - 1) / 2 * math.log1p(-pull)
            if k <= len(SMOOTH):
                pulls[group, k, 0] = pull
                evidence[group, k] = cost + pull * min(deviance, _MOST_BENT * total)
            else:
                # What the raw rows leave to the centre is bent, if the spans clearly ask for it.
                pulls[group, k, 0] = (1 - pull) * (1 - SPANS / max(deviance, SPANS))
                pulls[group, k, 1] = pull
                broad, fine = (
                    cost + pull * deviance,
                    evidence[group, k] - _log_excess(CONCENTRATIONS[k], total),
                )
                evidence[group, k] = broad + _FINE_POWER * (fine - broad)


@kernel
def _log_excess(weight: float, count: float) -> float:
    """log(weight * (weight + 1) * ... / weight ** count), over `count` factors."""
    if count > 16:
        return math.lgamma(weight + count) - math.lgamma(weight) - count * math.log(weight)
    product = 1.0
    for earlier in range(1, int(count)):
        product *= 1 + earlier / weight
    return math.log(product)


@kernel
def _pull(
    entries: Array,
    pieces: Array,
    counts: Array,
    rows: Array,
    offsets: Array,
    knots: Array,
    cumulative: Array,
    bends: Array,
    pulls: Array,
    out: Array,
) -> None:
    for group in range(len(rows)):
        smooth, raw = pulls[group, 0], pulls[group, 1]
        entry, stop, per_row = entries[group], entries[group + 1], raw / max(rows[group], 1.0)
        span, bent_before, passed, reached = 0, 0.0, 0.0, 0.0
        for knot in range(offsets[group], offsets[group + 1]):
            while entry < stop and pieces[entry, 1] <= knot:
                passed += counts[entry]
                entry += 1
            own = passed
            if entry < stop and pieces[entry, 0] < knot:
                low, high = knots[pieces[entry, 0]], knots[pieces[entry, 1]]
                own += counts[entry] * (knots[knot] - low) / (high - low)
            while span < SPANS - 1 and cumulative[knot] * SPANS > span + 1:
                bent_before += bends[group, span]
                span += 1
            bent = bent_before + (cumulative[knot] * SPANS - span) * bends[group, span]
            blended = (1 - smooth - raw) * cumulative[knot] + smooth * bent + per_row * own
            out[knot] = reached = min(max(reached, blended), 1.0)
        out[offsets[group + 1] - 1] = 1.0
