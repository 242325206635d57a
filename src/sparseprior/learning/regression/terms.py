"""Which terms a table's features get."""

from collections.abc import Iterator, Sequence

import numpy as np

from sparseprior.core import ragged
from sparseprior.core.types import Array
from sparseprior.data.features import MISSING, Feature, Reading, reading_of
from sparseprior.data.tally import Tally
from sparseprior.models.regression.design import Design, Term

_ROWS_OF_A_WHOLE_NUMBER = 4  # on average; then each may be a code, with an effect of its own
_SEASONS = 400  # days
_SLIGHT_CHANGE, _GROUPS_JUDGED = 0.002, 500


def constant_in_groups(features: Array, offsets: Array) -> Array:
    """Which features hardly change within a group. A missing value is no change.

    Slight changes cannot tell a feature's effect on a row from that of its group's mean.
    """
    starts = offsets[:-1][np.diff(offsets) > 0]
    highest = np.maximum.reduceat(features, starts)
    lowest = np.minimum.reduceat(np.where(features == MISSING, np.inf, features), starts)
    found = np.asarray((highest <= lowest).all(axis=0))
    groups, stride = (
        ragged.owners(np.append(starts, len(features))),
        len(starts) // _GROUPS_JUDGED + 1,
    )
    judged = np.flatnonzero(groups % stride == 0)
    for at in np.flatnonzero(~found):
        some = judged[features[judged, at] != MISSING]
        found[at] = len(some) and _share_within(features[some, at], groups[some]) < _SLIGHT_CHANGE
    return found


def _share_within(x: Array, groups: Array) -> float:
    """Of the variance of the ranks."""
    ranks = np.sort(x).searchsorted(x)
    means = np.bincount(groups, ranks) / np.bincount(groups).clip(min=1)
    spare = len(x) - len(np.unique(groups))
    return (
        float(((ranks - means[groups]) ** 2).sum() / spare / ranks.var())
        if spare * np.ptp(x)
        else 1.0
    )


def design_for(
    features: Sequence[Feature],
    x: Array,
    tally: Tally,
    knots: int,
    *,
    with_codes: bool = True,
    of_group: Array | None = None,
) -> Design:
    """A line and a curve for each number, and an effect for each level. Small terms come first."""
    offsets, terms = tally.offsets, list[Term]()
    of_group = constant_in_groups(x, offsets) if of_group is None else of_group
    for index, feature in enumerate(features):
        own = bool(of_group[index])
        for reading in _readings(feature, x[:, index]):
            column = reading_of(x[offsets[:-1], index] if own else x[:, index], reading)
            distinct, where = np.unique(column, return_inverse=True)
            counts = np.bincount(where, None if own else tally.counts)
            if len(distinct) < 2:
                continue
            numeric = feature.kind != "categories" and reading != "weekday"
            if numeric:
                terms += _smooth(index, reading, column[column != MISSING], knots, own)
            coded = with_codes and len(distinct) > 2 and not (distinct % 1).any()
            coded &= len(column) >= _ROWS_OF_A_WHOLE_NUMBER * len(distinct) / (1 + own)
            # A level of one row, or of one group, says nothing that its own residual does not.
            if (coded or not numeric) and (counts > 1).any():
                levels = distinct if own else distinct[counts > 1]
                terms.append(Term(index, reading, "levels", levels, own))
    return Design(tuple(sorted(terms, key=len)))


def with_lines(design: Design, columns: Array, first: int) -> Design:
    """With a line for each of these (groups, k) further features, numbered from `first`."""
    lines = [
        _smooth(first + at, "itself", own, 2, True)[0]
        for at, own in enumerate(columns.T)
        if np.ptp(own) > 1e-9 * (1 + abs(own).max())
    ]
    return Design((*lines, *design.terms))


def _readings(feature: Feature, x: Array) -> Iterator[Reading]:
    yield "itself"
    if feature.kind == "dates" and len(days := x[x != MISSING]):
        yield "weekday"
        if np.ptp(days) > _SEASONS:
            yield "day of the year"
        if (days % 1).any():
            yield "hour"


def _smooth(index: int, reading: Reading, x: Array, knots: int, of_group: bool) -> list[Term]:
    points = np.unique(x)
    if len(points) < 2:  # it tells only whether it is missing
        return [Term(index, reading, "levels", np.append(MISSING, points), of_group)]
    if len(points) > knots:
        even = np.linspace(0, 1, knots // 2 + 1)
        by_rows = np.quantile(x, np.sin(np.pi / 2 * even) ** 2, method="nearest")
        by_values = np.quantile(points, even[1:] - even[1] / 2, method="nearest")
        points = np.union1d(by_rows, by_values)
    ends = np.array([points[0], x.mean(), x.mean() + x.std(), points[-1]])
    return [
        Term(index, reading, "line", ends, of_group),
        Term(index, reading, "curve", points, of_group),
    ]
