"""The few figures by which laws are shown."""

import numpy as np

from sparseprior.core.display import Figures
from sparseprior.data import labels
from sparseprior.distributions.assorted import for_all
from sparseprior.distributions.batch import Batch
from sparseprior.distributions.discrete import has_categories

_LEVELS = np.array([0.05, 0.5, 0.95])
_MOST_COLUMNS = 3


def main_figures(laws: Batch) -> Figures:
    if has_categories(laws):
        mode = laws.mode()
        return {"mode": labels.plain(mode), "p_mode": laws.pmf(mode[None])[0].tolist()}
    mean, sd = laws.mean(), np.sqrt(laws.variance())
    if laws.event_shape:
        names = laws.names or [f"x{column}" for column in range(*laws.event_shape)]
        return {
            f"{name}_{what}": figures[:, column].tolist()
            for column, name in enumerate(names[:_MOST_COLUMNS])
            for what, figures in (("mean", mean), ("sd", sd))
        }
    quantiles = zip(_LEVELS, laws.icdf(for_all(laws, _LEVELS)).tolist(), strict=True)
    return {"mean": mean.tolist(), "sd": sd.tolist(), **{f"q{p}": own for p, own in quantiles}}
