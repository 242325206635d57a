"""What an experiment is given, and what it returns."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sparseprior.api.geometry import sparse_dimension
from sparseprior.api.risk import bayes_risk
from sparseprior.posterior.prior import Prior
from sparseprior.posterior.risk import Risk


class Claim(NamedTuple):
    result: str
    claim: str
    measured: str
    holds: bool


class Study(NamedTuple):
    figure: Figure
    quick: bool
    rng: np.random.Generator

    def panels(self, *titles: str, **settings: str) -> list[Axes]:
        self.figure.set_size_inches(5.2 * len(titles), 4.6)
        row = list(self.figure.subplots(1, len(titles), squeeze=False)[0])
        for axes, title in zip(row, titles, strict=True):
            axes.set(title=title, **settings)
            axes.spines[["top", "right"]].set_visible(False)
        return row

    def trials(self, full: int) -> int:
        return max(full // 25, 4) if self.quick else full

    def risk(self, prior: Prior, n: int, rule: Any = "mean", trials: int = 2000) -> Risk:
        options: dict[str, Any] = {"candidates": 64} if self.quick and rule == "ball" else {}
        return bayes_risk(prior, n, rule, trials=self.trials(trials), rng=self.rng, **options)

    def dimension(self, prior: Prior) -> float:
        return sparse_dimension(prior, size=1000 if self.quick else 5000, rng=self.rng).k
