"""A LightGBM model for each quantile, set up with care: cross-fitted encodings, early stopping."""

import lightgbm
import numpy as np
import polars as pl
from scipy.stats import rankdata
from sklearn.preprocessing import TargetEncoder

SETTINGS = {"objective": "quantile", "num_leaves": 15, "learning_rate": 0.07, "verbose": -1}


def encoded(shown, asked, value, group, features):
    """The values, the columns for trees, and those of the rows that are asked about."""
    y = shown[value].to_numpy()
    labels = [group, *(name for name in features if not shown[name].dtype.is_numeric())]
    both = pl.concat([table.select(group, *features) for table in (shown, asked)])
    codes = both.select(pl.col(labels).rank("dense")).to_numpy()
    columns = [both.drop(labels).to_numpy()]
    rank = rankdata(y) / len(y)
    for target in (y, rank, abs(rank - 0.5)):
        encoder = TargetEncoder(target_type="continuous", cv=10)
        own = encoder.fit_transform(codes[: len(y)], target)
        columns.append(np.vstack([own, encoder.transform(codes[len(y) :])]))
    return y, *np.split(np.hstack(columns), [len(y)])


def quantiles(shown, asked, value, group, features, levels):
    """(levels, rows of `asked`)"""
    y, x, new = encoded(shown, asked, value, group, features)
    judging, found = np.arange(len(y)) % 6 == 0, []
    for level in levels:
        fitted, judged = (lightgbm.Dataset(x[rows], y[rows]) for rows in (~judging, judging))
        stop = lightgbm.early_stopping(20, verbose=False)
        model = lightgbm.train(SETTINGS | {"alpha": level}, fitted, 600, [judged], callbacks=[stop])
        found.append(model.predict(new))
    return np.sort(found, axis=0)
