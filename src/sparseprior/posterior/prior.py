"""The public prior."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike

from sparseprior._services import service
from sparseprior.core.arguments import as_integer
from sparseprior.core.display import Figures, Readable
from sparseprior.core.errors import InputError
from sparseprior.core.plotting import Plottable
from sparseprior.core.types import Array, Kind, Seed
from sparseprior.data.features import Feature
from sparseprior.data.forms import Form, RowOptions
from sparseprior.data.gathering import gather
from sparseprior.data.rows import Rows
from sparseprior.data.tally import Tally
from sparseprior.distributions.distribution import Distribution
from sparseprior.models.exact import finite
from sparseprior.models.exact.mixture import Mixture
from sparseprior.models.model import Model
from sparseprior.posterior import planning, ratios
from sparseprior.posterior.effects import Effects, effects_of
from sparseprior.posterior.intervals import checked_level
from sparseprior.posterior.planning import LearningCurve, Measure, RowsNeeded
from sparseprior.posterior.posterior import Posterior
from sparseprior.posterior.reweight import reweight


class Reweighted(NamedTuple):
    """The `gap` is the certificate: no weights have a mean log-likelihood higher by more."""

    prior: Prior
    weights: Array
    log_likelihood: float  # the mean over groups
    gap: float


@dataclass(frozen=True, eq=False, repr=False)
class Prior(Plottable, Readable):
    """A prior over the distributions of groups. It is immutable, and keeps no group's rows."""

    model: Model
    value_names: tuple[str, ...] = ()
    group_names: tuple[str, ...] = ()
    training_groups: int = 0
    training_rows: int = 0
    left_out: int = 0
    _features: tuple[Feature, ...] = ()
    _form: Form = field(default_factory=Form)

    @classmethod
    def from_masses(cls, matrix: ArrayLike, weights: ArrayLike | None = None) -> Prior:
        """Atoms over the categories 0, 1, ..., one in each row. Rows and weights are normalised."""
        return cls(finite.of_masses(matrix, weights))

    @classmethod
    def from_distributions(cls, distributions: Any, weights: ArrayLike | None = None) -> Prior:
        """Atoms from a list of distributions, SciPy's or ours, or from a batch of ours."""
        return cls(finite.of_distributions(distributions, weights))

    @classmethod
    def mixture(cls, priors: Iterable[Prior], weights: ArrayLike | None = None) -> Prior:
        """Each group comes from one of these priors, which must be exact and of one kind."""
        given = list(priors) if np.iterable(priors) else [priors]
        if not all(isinstance(prior, Prior) for prior in given):
            raise InputError("Pass a list of priors. For distributions, use from_distributions.")
        return cls(Mixture.of([prior.model for prior in given], weights))

    @property
    def kind(self) -> Kind:
        return self.model.kind

    @property
    def features(self) -> tuple[str, ...]:
        """The names of the columns that rows need beside their value and their group."""
        return tuple(feature.name for feature in self._features)

    def update(self, values: Any, groups: Any = None, **options: Unpack[RowOptions]) -> Posterior:
        """Condition on rows: arrays, or names of columns in `data`. Without groups, on one."""
        rows = self._gather(values, groups, **options)
        rows.warn()
        return self._condition(rows)

    def _gather(self, values: Any, groups: Any, **options: Any) -> Rows:
        """Count rows as this prior takes them: of its kind, and with its columns in its order."""
        options = {"value_names": self.value_names, **self._form.defaults(options)}
        return gather(values, groups, kind=self.kind, features=self._features, **options)

    def _condition(self, rows: Rows) -> Posterior:
        """`update` for rows that are already counted."""
        rows = self._in_use(rows)
        if rows.form.weights is None:
            return Posterior(self, replace(rows, tally=self.model.admit(rows.tally)))
        self.model.admit(
            rows.weighed
        )  # only to check: weights count once a group's rows are all in
        return Posterior(self, rows)

    def _in_use(self, rows: Rows) -> Rows:
        """The rows without any features that the model leaves unused, if it can take the rest."""
        self._form.check(rows.form)
        if rows.form.censored is not None and not self.model.takes_censored:
            raise InputError(f"This prior ({self.model.describe()}) takes no censored rows.")
        if self.model.takes_censored and not rows.is_matrix and rows.tally.values.ndim > 1:
            columns = rows.tally.values.shape[1]
            raise InputError(f"This prior is for one column, but the rows have {columns}.")
        if self.model.sample.shape[1]:
            return replace(rows, features=self._features)
        return rows.featureless

    def estimate(self, rule: str = "mean", **options: Any) -> Distribution:
        """The distribution of a group with no rows yet; see `Posterior.estimate`."""
        return Posterior(self, Rows(Tally.empty(), None)).estimate(rule, **options)

    def effects(self, level: float = 0.9) -> Effects:
        """What each feature does to the expected value, with intervals. It prints and plots."""
        if not self.features:
            raise InputError("This prior has no features; learn one with features=[...].")
        return effects_of(self.model.adjusted(), self._features, checked_level(level))

    def learning_curve(self, *, rng: Seed = 0, **measure: Any) -> LearningCurve:
        """A typical group's expected error by its number of rows; options as in `rows_needed`."""
        return planning.learning_curve(self.model, Measure(**measure), as_integer(rng))

    def rows_needed(
        self, tv: float | None = None, *, width: float | None = None, rng: Seed = 0, **measure: Any
    ) -> RowsNeeded:
        """The rows that a new group needs, on average; see `Posterior.rows_needed`."""
        target = Measure.with_target(tv, width, **measure)[1]
        curve = self.learning_curve(rng=rng, **measure)
        return planning.for_one(curve.rows_needed(target, curve.rows[:1], curve.values[:1]))

    def reweight(
        self,
        values: Any,
        groups: Any,
        *,
        tolerance: float = 1e-8,
        **options: Unpack[RowOptions],
    ) -> Reweighted:
        """The weights of the atoms, or of a mixture's priors, that make these groups likeliest."""
        rows = self._gather(values, groups, **options)
        rows.warn()
        best = reweight(self.model, self._in_use(rows).weighed, tolerance)
        return Reweighted(replace(self, model=self.model.with_weights(best.weights)), *best)

    def likelihood_ratio(
        self, n: int, *, k: float | None = None, rng: Seed = None
    ) -> ratios.LikelihoodRatio:
        """Check the conditions of Theorem 5.2 and Corollary 5.2.1 for groups of n rows."""
        return ratios.likelihood_ratio(self.model, n, k, rng)

    def save(self, path: str | PathLike[str]) -> None:
        """Write one file, which `sparseprior.load` reads back."""
        service("save")(self, path)

    def _heading(self) -> str:
        source = f", learned from {self.training_rows:,} rows in {self.training_groups:,} groups"
        given = f", given {', '.join(self.features)}" * bool(self.features)
        return f"Prior: {self.model.describe()}{given}{source if self.training_rows else ''}"

    def _figures(self) -> Figures:
        return {"": ["a new group"], **self.estimate()._figures()}
