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
from sparseprior.models.column.cells import Recording

SMOOTH = np.array([3.0, 12.0, 48.0, 200.0])
RAW = np.array([0.5, 5.0, 30.0, 200.0, 1200.0])
CLUSTERS = 1 + len(SMOOTH) + len(RAW)  # the first is the centre alone
SPANS = 16  # a bend rescales the centre in this many equally likely spans

# Ties are often mere heaping, which says little about broad shape, so their evidence is discounted.
_FINE_POWER = 0.4
_MOST_BENT = 0.25  # nats a row; a centre that is further off needs the raw rows, not a bend
# A group that helped to fit the prior suits it too well, so evidence against a pull is capped.
_MOST_AGAINST = 4.0
_STRAY_RATIO, _STRAY_NATS, _STRAY_DISCOUNT = 4.0, 5.0, 0.9
_LEAST_CROWD = 32
CONCENTRATIONS = np.concatenate([[np.inf], SMOOTH, RAW])


class OwnRows(NamedTuple):
    """A block of groups' rows, set against their centres."""

    centre: Histogram  # with knots added around ties and crowds
    tally: Tally
    pieces: Array  # (entries, 2): the knots between which each entry's rows are spread
    strays: Array  # (entries,): the mass of rows that lie where the centre expects next to none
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
        strays, fine_power = np.zeros(len(pieces)), 1.0 if recording.nominal else _FINE_POWER
        counted = tally.offsets, pieces, tally.counts, tally.rows
        _place(tally.offsets, extents, centre.steps, centre.offsets, centre.knots, pieces)
        if not recording.nominal:
            _find_strays(*counted, centre.cumulative, strays)
        _weigh(*counted, strays, centre.cumulative, fine_power, bends, evidence, pulls)
        return cls(centre, tally, pieces, strays, bends, evidence, pulls)

    def pulls(self, clusters: Array) -> Array:
        """(groups, 2): the shares of the smooth and the raw rows, given those of the clusters."""
        pulls: Array = (clusters[:, None] @ self.cluster_pulls)[:, 0]
        return pulls

    def pulled(self, pulls: Array) -> Histogram:
        """The centres, with the (groups, 2) shares given to the smooth and the raw rows."""
        cumulative, tally = np.empty(len(self.centre.cumulative)), self.tally
        rows = tally.offsets, self.pieces, tally.counts, tally.rows
        _pull(*rows, self.strays, *self.centre.ragged, self.bends, pulls, cumulative)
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
def _place(
    entries: Array, extents: Array, steps: Array, offsets: Array, knots: Array, pieces: Array
) -> None:
    for group in range(len(steps)):
        left, last = offsets[group], offsets[group + 1] - 1
        for entry in range(entries[group], entries[group + 1]):
            low, high = extents[0, entry], extents[1, entry]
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
            pieces[entry, 0], pieces[entry, 1] = left, right


@kernel
def _find_strays(
    entries: Array, pieces: Array, counts: Array, rows: Array, cumulative: Array, strays: Array
) -> None:
    """In each tail, the run of rows that most exceeds what the centre expects there, if any does.

    Spans are too broad to notice a few such rows. They keep their excess mass, less most of a row,
    so that a lone wild value counts for little.
    """
    for group in range(len(rows)):
        size = entries[group + 1] - entries[group]
        for upper in range(2):
            first, inward = (entries[group + 1] - 1, -1) if upper else (entries[group], 1)
            seen, best, run, share = 0.0, _STRAY_NATS, 0, 0.0
            for taken in range(size):
                entry = first + inward * taken
                seen += counts[entry]
                tail = 1 - cumulative[pieces[entry, 0]] if upper else cumulative[pieces[entry, 1]]
                expected = rows[group] * max(tail, 1e-12)
                if _STRAY_RATIO * expected > rows[group]:
                    break
                nats = seen * math.log(seen / expected) - seen + expected
                if seen > _STRAY_RATIO * expected and nats > best:
                    best, run, share = nats, taken + 1, (seen - expected - _STRAY_DISCOUNT) / seen
            for taken in range(run):
                entry = first + inward * taken
                strays[entry] = max(share, 0.0) * counts[entry] / (rows[group] + 1)


@kernel
def _weigh(
    entries: Array,
    pieces: Array,
    counts: Array,
    rows: Array,
    strays: Array,
    cumulative: Array,
    fine_power: float,
    bends: Array,
    evidence: Array,
    pulls: Array,
) -> None:
    """Each cluster's pulls and Bayes factor.

    All clusters explain broad misfit alike, by the normal approximation to the spans' counts. The
    raw ones add what the Dirichlet-multinomial over single pieces says beyond that.
    """
    for group in range(len(rows)):
        entry, stop, total, kept = entries[group], entries[group + 1], rows[group], 0.0
        while entry < stop:
            left, right, count, share = pieces[entry, 0], pieces[entry, 1], 0.0, 0.0
            while entry < stop and pieces[entry, 0] == left:
                count += counts[entry]
                share += counts[entry] / total - strays[entry]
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
                bends[group, span] += (rest - further) * share
                span, rest = span + 1, further
            kept += share
        deviance = 0.0
        for span in range(SPANS):
            if bends[group, span] > 0:
                bends[group, span] /= kept
                deviance += total * kept * bends[group, span] * math.log(bends[group, span] * SPANS)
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
                evidence[group, k] = broad + fine_power * (fine - broad)
            evidence[group, k] = max(evidence[group, k], -_MOST_AGAINST)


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
    strays: Array,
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
        kept, span, bent_before, passed, reached = 1.0, 0, 0.0, 0.0, 0.0
        for one in range(entry, stop):
            kept -= strays[one]
        for knot in range(offsets[group], offsets[group + 1]):
            while entry < stop and pieces[entry, 1] <= knot:
                passed += per_row * counts[entry] + (1 - raw) * strays[entry]
                entry += 1
            own = passed
            if entry < stop and pieces[entry, 0] < knot:
                low, high = knots[pieces[entry, 0]], knots[pieces[entry, 1]]
                part = (knots[knot] - low) / (high - low)
                own += part * (per_row * counts[entry] + (1 - raw) * strays[entry])
            while span < SPANS - 1 and cumulative[knot] * SPANS > span + 1:
                bent_before += bends[group, span]
                span += 1
            bent = bent_before + (cumulative[knot] * SPANS - span) * bends[group, span]
            blended = kept * ((1 - smooth - raw) * cumulative[knot] + smooth * bent) + own
            out[knot] = reached = min(max(reached, blended), 1.0)
        out[offsets[group + 1] - 1] = 1.0
