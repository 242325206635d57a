"""What a backtest found, in numbers and in words."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sparseprior.core.display import aligned
from sparseprior.core.plotting import Plottable
from sparseprior.core.types import Array
from sparseprior.data import frames, labels

METHODS = ("sparseprior", "pool", "alone", "no features")
ERRORS = ("mean_error", "tail_error")  # roots of mean squares
METRICS = ("log_score", "quantile_loss", "coverage", *ERRORS)

_NEGLIGIBLE = 0.01  # a row is 1% likelier, or the quantile loss is 1% less


class Score(NamedTuple):
    """A mean over groups."""

    value: float
    standard_error: float

    @classmethod
    def of(cls, by_group: Array) -> Score:
        return cls(float(by_group.mean()), float(by_group.std(ddof=1) / np.sqrt(len(by_group))))

    @property
    def interval(self) -> tuple[float, float]:
        """The central 90%."""
        return self.value - 1.645 * self.standard_error, self.value + 1.645 * self.standard_error

    def root(self) -> Score:
        root = self.value**0.5
        return Score(root, self.standard_error / (2 * root) if root else 0.0)

    def __str__(self) -> str:
        error = self.standard_error
        if not 1e-6 < error < 1e9:
            return f"{self.value:.4g} +/- {error:.2g}"
        places = max(1 - int(np.floor(np.log10(error))), 0)
        return f"{self.value:,.{places}f} +/- {error:,.{places}f}"


@dataclass(frozen=True, eq=False, repr=False)
class Backtest(Plottable):
    """Each of `groups` groups showed `rows` rows, and others of its rows were predicted."""

    rows: int
    rows_asked: int
    groups: int
    scores: dict[str, dict[str, Score]]  # by method, then by metric
    gain_over_pool: Score  # in log score, paired by group
    gain_over_alone: dict[int, Score]  # in `measure`, by the rows that a group alone is given
    losses: tuple[tuple[str, str], ...]  # each of `ERRORS`, and the rival, where we clearly lose
    columns: int  # how many were scored, one at a time
    backend: str
    gain_from_features: Score | None = None  # the share of the quantile loss saved; or in log score

    @property
    def measure(self) -> str:
        """What we are compared with groups alone by."""
        return "quantile loss" if "quantile_loss" in self.scores["alone"] else "log score"

    @property
    def pooling_helps(self) -> bool:
        """Whether we beat each group alone on the same rows."""
        return _is_clear(self.gain_over_alone[self.rows])

    @property
    def groups_differ(self) -> bool:
        """Whether we clearly beat the pool. If not, the groups may still differ."""
        return _is_clear(self.gain_over_pool)

    @property
    def worth(self) -> float:
        """The rows that a group alone needs to score as well; see `worth_is_lower_bound`."""
        return min(self._caught_up(lambda gain: gain.value), max(self.gain_over_alone))

    @property
    def worth_interval(self) -> tuple[float, float]:
        """The central 90%. An end is infinite if the groups ran out of rows before it."""
        low = self._caught_up(lambda gain: gain.interval[0])
        return min(low, self.worth), self._caught_up(lambda gain: gain.interval[1])

    @property
    def worth_is_lower_bound(self) -> bool:
        """True if the groups ran out of rows before they caught up."""
        return self.gain_over_alone[max(self.gain_over_alone)].value > 0

    @property
    def verdict(self) -> str:
        sentences = [self.against_alone, *self.remarks]
        if not self.groups_differ:
            where = " in any one column" if self.columns > 1 else ""
            sentences.append(
                f"Whether the groups differ{where} is inconclusive: there are too few rows to "
                "tell them from the pool."
            )
        return " ".join(sentences)

    @property
    def remarks(self) -> list[str]:
        """What the features buy, and where a rival does better."""
        gain = self.gain_from_features
        sentences = [] if gain is None else [self._of_features(gain)]
        for metric, rival in self.losses:
            who = "the pool does" if rival == "pool" else "groups alone do"
            sentences.append(f"For the {metric.removesuffix('_error')}, {who} better.")
        return sentences

    @property
    def setting(self) -> str:
        """How the test was run."""
        small = f" (they are too small for {self.rows_asked:,})" * (self.rows < self.rows_asked)
        each = f" Scores are means over {self.columns} single columns." * (self.columns > 1)
        return (
            f"{self.groups:,} groups that the prior had not seen each showed {self.rows:,} of "
            f"their rows{small}, and were scored on others.{each}"
        )

    def table(self) -> Any:
        """A row for each method, with its scores and their standard errors."""
        columns = {"method": labels.as_array(list(self.scores))}
        for metric in self.scores["alone"]:
            values, errors = np.array([scores[metric] for scores in self.scores.values()]).T
            columns |= {metric: values, f"{metric}_se": errors}
        return frames.build(columns, self.backend)

    def __repr__(self) -> str:
        header = ["", *(metric.replace("_", " ") for metric in self.scores["alone"])]
        body = [[method, *map(str, scores.values())] for method, scores in self.scores.items()]
        return "\n".join([self.verdict, self.setting, "", *aligned([header, *body])])

    @property
    def against_alone(self) -> str:
        gain = self.gain_over_alone[self.rows]
        if gain.interval[1] <= _NEGLIGIBLE:
            how = "better" if _is_clear(Score(-gain.value, gain.standard_error)) else "as well"
            return f"Pooling does not help here: by {self.measure}, groups alone do {how}."
        if not self.pooling_helps:
            return "Whether pooling helps is inconclusive: the gain is within the noise."
        if round(self.worth) <= self.rows:
            return "Pooling helps, though the groups are too small to say how much."
        (low, high), verb = (
            self.worth_interval,
            "row here is" if self.rows == 1 else "rows here are",
        )
        if self.worth_is_lower_bound:
            return f"{self.rows:,} {verb} worth at least {low:,.0f} alone."
        ends = f"{low:,.0f} to {high:,.0f}" if high < np.inf else f"{low:,.0f} or more"
        return f"{self.rows:,} {verb} worth {self.worth:,.0f} alone (90% interval: {ends})."

    def _of_features(self, gain: Score) -> str:
        low, high = gain.interval
        if high <= _NEGLIGIBLE:
            return "The features do not help."
        if not _is_clear(gain):
            return "Whether the features help is inconclusive."
        in_logs = self.measure == "log score"
        verb, form = ("raise", ".2g") if in_logs else ("cut", ".0%")
        ends = f"90% interval: {low:{form}} to {high:{form}}"
        return f"The features {verb} the {self.measure} by {gain.value:{form}} ({ends})."

    def _caught_up(self, lead: Callable[[Score], float]) -> float:
        """The rows at which a group alone has closed this lead for good."""
        sizes, leads = list(self.gain_over_alone), list(map(lead, self.gain_over_alone.values()))
        behind = max((index for index, each in enumerate(leads) if each > 0), default=None)
        if behind is None or behind == len(sizes) - 1:
            return sizes[0] if behind is None else np.inf
        part = leads[behind] / (leads[behind] - leads[behind + 1])
        return float(sizes[behind] * (sizes[behind + 1] / sizes[behind]) ** part)


def _is_clear(gain: Score) -> bool:
    return gain.value > max(2 * gain.standard_error, _NEGLIGIBLE)
