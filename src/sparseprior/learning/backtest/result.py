"""What a backtest found, in numbers and in words."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sparseprior.core.plotting import Plottable
from sparseprior.core.types import Array
from sparseprior.data import frames, labels

METHODS = ("sparseprior", "pool", "alone")
METRICS = ("log_score", "quantile_loss", "coverage")

_NEGLIGIBLE = 0.01  # a row is 1% likelier, or the quantile loss is 1% less


class Score(NamedTuple):
    """A mean over groups."""

    value: float
    standard_error: float

    @classmethod
    def of(cls, by_group: Array) -> Score:
        return cls(float(by_group.mean()), float(by_group.std(ddof=1) / np.sqrt(len(by_group))))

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
    columns: int  # how many were scored, one at a time
    backend: str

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
        """Whether we beat one distribution for all groups."""
        return _is_clear(self.gain_over_pool)

    @property
    def worth(self) -> float:
        """The rows that a group alone needs to score as well; see `worth_is_lower_bound`."""
        sizes, gains = list(self.gain_over_alone), [s.value for s in self.gain_over_alone.values()]
        if self.worth_is_lower_bound:
            return sizes[-1]
        behind = max((index for index, gain in enumerate(gains) if gain > 0), default=None)
        if behind is None:
            return sizes[0]
        part = gains[behind] / (gains[behind] - gains[behind + 1])
        return float(sizes[behind] * (sizes[behind + 1] / sizes[behind]) ** part)

    @property
    def worth_is_lower_bound(self) -> bool:
        """True if the groups ran out of rows before they caught up."""
        return self.gain_over_alone[max(self.gain_over_alone)].value > 0

    @property
    def verdict(self) -> str:
        alone, sentences = self.gain_over_alone[self.rows], []
        if alone.value <= max(alone.standard_error, _NEGLIGIBLE):
            worse = _is_clear(Score(-alone.value, alone.standard_error))
            how = f"by {self.measure}, groups alone do {'better' if worse else 'as well'}"
            sentences.append(f"Pooling does not help here: {how}.")
        elif not self.pooling_helps:
            sentences.append("Pooling may help here, but the gain is within the noise.")
        elif round(self.worth) > self.rows:
            verb = "row here is" if self.rows == 1 else "rows here are"
            least = "at least " if self.worth_is_lower_bound else ""
            sentences.append(f"{self.rows:,} {verb} worth {least}{self.worth:,.0f} alone.")
        else:
            sentences.append("Pooling helps, though the groups are too small to say how much.")
        if not self.groups_differ:
            where = " in any one column" if self.columns > 1 else ""
            sentences.append(f"The groups do not measurably differ{where}: the pool is as good.")
        return " ".join(sentences)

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
        widths = [max(map(len, column)) for column in zip(header, *body, strict=True)]
        lines = ["   ".join(map(str.ljust, line, widths)).rstrip() for line in [header, *body]]
        return "\n".join([self.verdict, self.setting, "", *lines])


def _is_clear(gain: Score) -> bool:
    return gain.value > max(2 * gain.standard_error, _NEGLIGIBLE)
