"""A quantile forest, and boosted trees beside a random intercept. Each gives (levels, rows)."""

import os

import gpboost
import numpy as np
import polars as pl
from quantile_forest import RandomForestQuantileRegressor
from scipy.special import ndtri

from peers.boosting import encoded

SETTINGS = {"learning_rate": 0.07, "num_leaves": 15, "verbose": -1}


def forests(shown, asked, value, group, features, levels):
    y, x, new = encoded(shown, asked, value, group, features)
    for leaf in (5, 25):
        forest = RandomForestQuantileRegressor(
            min_samples_leaf=leaf, max_features=0.4, max_samples_leaf=None, random_state=0
        )
        yield forest.fit(x, y).predict(new, list(levels)).T


def _intercepts(groups):
    return gpboost.GPModel(group_data=groups, num_parallel_threads=os.cpu_count())


def mixed_trees(shown, asked, value, group, features, levels):
    """GPBoost, on the values and, where they are not negative, on their logs."""
    both, y = pl.concat([shown, asked]), shown[value].to_numpy()
    table = both.select(group, *features).with_columns(pl.col(pl.String).rank("dense"))
    (own, x), (others, new) = (
        (part[:, 0], part[:, 1:]) for part in np.split(table.to_numpy(), [len(y)])
    )
    kinds = [at for at, name in enumerate(features) if both[name].dtype == pl.String]
    judging, axes = np.arange(len(y)) % 6 == 0, [(y / y.std(), lambda z: z * y.std())]
    for z, back in axes + [(np.log1p(y.clip(min=0)), np.expm1)] * int(y.min() >= 0):
        fitted, judged, whole = (
            gpboost.Dataset(x[rows], z[rows], categorical_feature=kinds)
            for rows in (~judging, judging, slice(None))
        )
        trial = _intercepts(own[~judging])
        trial.set_prediction_data(group_data_pred=own[judging])
        stopping = {"valid_sets": judged, "early_stopping_rounds": 20, "verbose_eval": False}
        rounds = gpboost.train(SETTINGS, fitted, 600, trial, **stopping).best_iteration
        model = gpboost.train(SETTINGS, whole, max(rounds, 1), _intercepts(own))
        law = model.predict(new, group_data_pred=others, predict_var=True)
        found = law["response_mean"] + np.outer(ndtri(levels), law["response_var"] ** 0.5)
        yield back(found).clip(y.min(), y.max())
