"""Decision rules: how a posterior becomes one distribution."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from sparseprior.core.arguments import number, whole
from sparseprior.core.errors import InputError
from sparseprior.core.types import Array, Seed
from sparseprior.data.tally import Tally
from sparseprior.distances.between import cross, metric_matrix
from sparseprior.distances.route import Metric
from sparseprior.distributions.assorted import Assorted, join, member
from sparseprior.distributions.batch import Batch
from sparseprior.distributions.discrete import as_masses, has_categories
from sparseprior.geometry.dimension import of_space
from sparseprior.geometry.space import Space
from sparseprior.models.model import Model

RULES = ("mean", "medoid", "ball")

_OWN_OPTIONS = ("metric", "radius", "k", "candidates")
_CANDIDATES = 512
_CANDIDATES_WHEN_SLOW = 48
_MOST_CANDIDATES = 10_000
_DRAWS = 128  # for each distance that has to be simulated
_CENTRES = 500
_LEAST_SHARE = 0.05
_TIED = 1e-12


@dataclass(eq=False)
class Rule:
    """The posterior "mean", or a choice among the posterior's `candidates`.

    "medoid" takes the one with the least expected distance to the truth. "ball" takes the centre of
    the heaviest ball (Theorem 5.2); ties are the rule rather than the exception, and go to the
    medoid among the tied.
    """

    model: Model
    name: str = "mean"
    metric: str = "tv"
    radius: float | None = None
    k: float | None = None
    candidates: int | None = None
    metric_options: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.name not in RULES:
            raise InputError(f"The rule must be one of {', '.join(RULES)}, not {self.name!r}.")
        for name, value in {"radius": self.radius, "k": self.k}.items():
            if value is not None and self.name != "ball":
                raise InputError(f'{name} belongs to rule="ball", not to {self.name!r}.')
            number(name, 0 if value is None else value)
        if self.candidates is not None:
            self.candidates = whole("candidates", self.candidates, 1, _MOST_CANDIDATES)
        self._last: tuple[Batch, Array] | None = None

    @classmethod
    def of(cls, model: Model, name: str, **options: Any) -> Rule:
        """Options that are not the rule's own go to its metric."""
        own = {key: options.pop(key) for key in _OWN_OPTIONS if key in options}
        rule = cls(model, name, metric_options=options, **own)
        Metric(rule.metric, **options)  # so that a mistake shows now, and not on first use
        return rule

    def apply(self, tally: Tally, rng: Seed) -> Batch:
        """An integer seed starts afresh in each group, so that no group depends on the others."""
        if self.name == "mean":
            return self.model.mean(tally)
        groups = (tally.take(slice(group, group + 1)) for group in range(len(tally)))
        return join([self._choose(group, np.random.default_rng(rng)) for group in groups])

    def _choose(self, group: Tally, rng: np.random.Generator) -> Batch:
        laws, weights = self.model.candidates(group, self._size, rng)
        distances = self._distances(laws)
        if not weights.all():
            distances, weights = distances[weights > 0], weights[weights > 0]
        allowed = np.arange(len(laws))
        if self.name == "ball":
            masses = weights @ (distances <= self._radius(group.rows[0]))
            allowed = np.flatnonzero(masses >= masses.max() - _TIED)
        best = member(laws, allowed[(weights @ distances)[allowed].argmin()])
        return as_masses(best) if has_categories(best) else best

    def _radius(self, rows: float) -> float:
        if self.radius is not None:
            return self.radius
        return contraction_radius(dimension_of(self.model) if self.k is None else self.k, rows)

    def _distances(self, laws: Batch) -> Array:
        """A small finite prior offers the same candidates to every group, so the last are kept."""
        last = self._last
        if last is None or last[0] is not laws:
            last = self._last = laws, cross(laws, None, self.metric, **self._options).value
        return last[1]

    @property
    def _options(self) -> dict[str, Any]:
        return {"draws": _DRAWS, "rng": 0, **self.metric_options}

    @cached_property
    def _size(self) -> int:
        if self.candidates is not None:
            return self.candidates
        few = self.model.candidates(Tally.empty(), 4, np.random.default_rng(0))[0]
        method = cross(few, None, self.metric, **self._options).method
        slow = method == "simulated" or isinstance(few, Assorted)
        return _CANDIDATES_WHEN_SLOW if slow else _CANDIDATES


def contraction_radius(k: float, rows: float) -> float:
    """sqrt(k log n / n). Below two rows that says nothing, and the ball is the whole space."""
    return math.sqrt(k * math.log(rows) / rows) if rows > 1 else math.inf


@lru_cache(maxsize=4)
def dimension_of(model: Model) -> float:
    """The known dimension, or else an estimate from the prior's centres."""
    if model.known_dimension is not None:
        return model.known_dimension
    rng = np.random.default_rng(0)
    centres, weights = model.centres(_CENTRES, rng)
    space = Space.of(metric_matrix(centres, "tv", rng), weights)
    try:
        return of_space(space, _LEAST_SHARE, rng).k
    except InputError:  # too few to show a slope; any N atoms are (log2 N, 2)-sparse
        return math.log2(len(centres))
