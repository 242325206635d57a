"""What a user would try on each group's rows: kernels and hierarchical normals, on three axes."""

from itertools import product

import numpy as np
from scipy import special


def cdfs(rows, cuts):
    """(methods, cuts, groups), from (rows, groups) values. The first two use no other group."""
    found = [(rows[:, None] <= cuts).mean(axis=0)]
    for axis in _axes(rows):
        x, at = axis(rows), axis(cuts)
        scott = x.std(axis=0, ddof=1).clip(min=1e-9) * len(x) ** -0.2
        found += [special.ndtr((at - x[:, None]) / (scott * k)).mean(axis=0) for k in (1, 0.5)]
        found += [_predictive(x, at, *prior) for prior in product((0.01, 0.5, 3, 15), (1, 5, 25))]
    return np.array(found)


def _axes(rows):
    distinct, counts = np.unique(rows, return_counts=True)
    scores = special.ndtri((counts.cumsum() - counts / 2) / rows.size)
    floor = min(distinct[0], 0) - np.diff(distinct).min()
    return (
        np.asarray,
        lambda x: np.log((x - floor).clip(min=1e-9)),
        lambda x: np.interp(x, distinct, scores),
    )


def _predictive(x, at, rows_of_mean, rows_of_variance):
    """Student's t, under a normal-inverse-gamma prior at the table's mean and usual variance."""
    n, away, usual = len(x), x.mean(axis=0) - x.mean(), np.median(x.var(axis=0, ddof=1)) + 1e-9
    own, freedom = n / (n + rows_of_mean), n + rows_of_variance
    squares = rows_of_variance * usual + n * x.var(axis=0) + rows_of_mean * own * away**2
    scale = np.sqrt(squares / freedom * (1 + own / n))
    return special.stdtr(freedom, (at - x.mean() - own * away) / scale)
