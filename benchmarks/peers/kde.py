"""Kernel estimates, a group at a time. As a script: python kde.py TABLE.csv SUMMARY.csv"""

import sys

import numpy as np
import scipy


def quantile(kde, p):
    reach = 5 * kde.covariance[0, 0] ** 0.5
    ends = kde.dataset.min() - reach, kde.dataset.max() + reach
    return scipy.optimize.brentq(lambda x: kde.integrate_box_1d(-np.inf, x) - p, *ends, xtol=1e-4)


def summary(values):
    """The mean, sd, median and 0.9 quantile."""
    kde = scipy.stats.gaussian_kde(values)
    sd = (values.var() + kde.covariance[0, 0]) ** 0.5
    return values.mean(), sd, quantile(kde, 0.5), quantile(kde, 0.9)


if __name__ == "__main__":
    import pandas as pd

    groups = pd.read_csv(sys.argv[1]).groupby("group")["value"]
    found = {label: (len(values), *summary(values.to_numpy())) for label, values in groups}
    columns = ["rows", "mean", "sd", "q0.5", "q0.9"]
    pd.DataFrame.from_dict(found, "index", columns=columns).to_csv(sys.argv[2], index_label="group")
