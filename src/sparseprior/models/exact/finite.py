"""Priors that are a finite list of weighted distributions, for which the posterior is exact."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from sparseprior.core import limits
from sparseprior.core.arrays import finite_array, shares
from sparseprior.core.errors import InputError
from sparseprior.core.threads import blocks
from sparseprior.core.types import Array, Kind
from sparseprior.data.labels import plain
from sparseprior.data.tally import Tally
from sparseprior.distances.points import listed
from sparseprior.distributions.assorted import for_all, join, member
from sparseprior.distributions.batch import Batch
from sparseprior.distributions.blend import blend
from sparseprior.distributions.discrete import as_masses, has_categories
from sparseprior.distributions.distribution import Distribution
from sparseprior.distributions.from_scipy import FromScipy, is_scipy
from sparseprior.distributions.masses import Masses
from sparseprior.models.atoms import Atoms, CellCounts, normalise, pick
from sparseprior.models.exact.labelled import Labelled, log_inside
from sparseprior.models.model import Model

_NUMBERS_AT_ONCE = 4_000_000
_NEGLIGIBLE = 1e-12


@dataclass(frozen=True, eq=False)
class Weighted(Model):
    """A choice among alternatives, each with a prior weight and a likelihood."""

    weights: Array

    def __post_init__(self) -> None:
        weights = self.weights
        if weights.ndim != 1 or not (weights >= 0).all() or not abs(weights.sum() - 1) < 1e-6:
            raise ValueError("Weights must not be negative, and must add up to 1.")

    @abstractmethod
    def log_likelihoods(self, tally: Tally) -> Array:
        """Exact, with no constant left out."""

    @property
    def block_size(self) -> int:
        return min(super().block_size, _NUMBERS_AT_ONCE // len(self.weights) + 1)

    def with_weights(self, weights: Array) -> Self:
        return replace(self, weights=weights)

    def admit(self, tally: Tally) -> Tally:
        for block in blocks(len(tally), self.block_size):
            groups = tally.take(block)
            impossible = np.flatnonzero(~(self.log_evidence(groups) > -np.inf))
            if len(impossible):
                raise _impossible(groups.take(impossible[:1]))
        return tally

    def log_evidence(self, tally: Tally) -> Array:
        return self._conditioned(tally)[1]

    def posterior(self, tally: Tally) -> Array:
        """(groups, alternatives)"""
        return self._conditioned(tally)[0]

    def _conditioned(self, tally: Tally) -> tuple[Array, Array]:
        with np.errstate(divide="ignore"):
            return normalise(self.log_likelihoods(tally) + np.log(self.weights))


@dataclass(frozen=True, eq=False)
class Finite(Weighted):
    """Atoms of any type, through their densities."""

    laws: Batch

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.laws) != len(self.weights):
            raise ValueError(f"{len(self.weights)} weights do not fit {len(self.laws)} atoms.")

    @property
    def kind(self) -> Kind:
        if self.laws.event_shape:
            return "vector"
        counted = isinstance(self.laws, FromScipy) and self.laws.laws[0].discrete
        return "count" if counted else "continuous"

    def describe(self) -> str:
        return f"{len(self.laws):,} atoms, {self.kind}"

    def log_likelihoods(self, tally: Tally) -> Array:
        check_columns(tally, self.laws.event_shape)
        atoms, shape, group = len(self.laws), self.laws.event_shape, tally.group
        totals = np.zeros((len(tally), atoms))
        for block in blocks(len(group), _NUMBERS_AT_ONCE // (atoms * max(shape, default=1)) + 1):
            logs = self.laws.logpdf(for_all(self.laws, tally.values[block]))
            # A density may be infinite at the end of its support, where it must still be summable.
            logs = np.minimum(logs, 1e6) * tally.counts[block, None]
            present, starts = np.unique(group[block], return_index=True)
            totals[present] += np.add.reduceat(logs, starts)
        return totals

    def mean(self, tally: Tally) -> Batch:
        return blend(self._listed, self.posterior(tally))

    def draw(self, tally: Tally, size: int, rng: np.random.Generator) -> Batch:
        chosen = rng.permuted(pick(self.posterior(tally), size, rng), axis=1)
        return self.laws.take(chosen.ravel())

    def candidates(self, tally: Tally, size: int, rng: np.random.Generator) -> tuple[Batch, Array]:
        weights = self.posterior(tally)[0]
        if len(weights) <= size:
            return self._listed, weights
        if (weights > _NEGLIGIBLE).sum() > size:
            weights = np.bincount(pick(weights[None], size, rng)[0]) / size
        kept = np.flatnonzero(weights > _NEGLIGIBLE)
        return self._listed.take(kept), weights[kept] / weights[kept].sum()

    @cached_property
    def _listed(self) -> Batch:
        """The atoms; those of counts as one matrix, which mixes and compares far faster."""
        if self.kind != "count":
            return self.laws
        each = filter(None, (listed(member(self.laws, atom)) for atom in range(len(self.laws))))
        return join([Masses(points.values, points.masses[None]) for points in each])


@dataclass(frozen=True, eq=False)
class FiniteMasses(Finite, Labelled):
    """Atoms over shared categories, which are one matrix."""

    laws: Masses

    @property
    def labels(self) -> Array:
        return self.laws.labels

    @property
    def kind(self) -> Kind:
        return "categorical"

    def admit(self, tally: Tally) -> Tally:
        Labelled.admit(self, tally)
        return super().admit(tally) if self._has_gaps else tally

    def log_likelihoods(self, tally: Tally) -> Array:
        cells = self.cells(tally)
        logs = self._atoms.log_joint(CellCounts(tally.offsets, np.maximum(cells, 0), tally.counts))
        logs += log_inside(tally, cells)[:, None]
        return logs

    @cached_property
    def _atoms(self) -> Atoms:
        return Atoms(self.laws.masses.astype(np.float64, copy=False), np.ones(len(self.laws)))

    @cached_property
    def _has_gaps(self) -> bool:
        return not self.laws.masses.all()


def of_masses(matrix: ArrayLike, weights: ArrayLike | None) -> Finite:
    rows = finite_array(matrix, "Masses", dimensions=(2,))
    if rows.min() < 0 or not rows.any(axis=1).all():
        raise InputError("Masses cannot be negative, and every row needs some.")
    masses = rows / rows.sum(axis=1, keepdims=True)
    return _of_batch(Masses(np.arange(masses.shape[1]), masses), weights)


def of_distributions(distributions: Any, weights: ArrayLike | None) -> Finite:
    """From a batched Distribution, or from a list of ours and SciPy's."""
    alone = isinstance(distributions, Distribution) or not np.iterable(distributions)
    items = [distributions] if alone else list(distributions)
    if not all(isinstance(item, Distribution) or is_scipy(item) for item in items) or not items:
        raise InputError("Pass a list of distributions. For a matrix, use Prior.from_masses.")
    batches = [FromScipy.of([item]) if is_scipy(item) else item._batch for item in items]
    batches = [as_masses(batch) if has_categories(batch) else batch for batch in batches]
    if len({(_of_batch(batch, None).kind, batch.event_shape) for batch in batches}) > 1:
        raise InputError(
            "Atoms must be all discrete or all continuous, with the same number of columns."
        )
    return _of_batch(join(batches), weights)


def check_columns(tally: Tally, shape: tuple[int, ...]) -> None:
    if len(tally.values) and tally.values.shape[1:] != shape:
        found = max(tally.values.shape[1:], default=1)
        raise InputError(f"The prior is of {max(shape, default=1)} columns, but rows have {found}.")


def _of_batch(laws: Batch, weights: ArrayLike | None) -> Finite:
    limits.refuse_past(limits.ATOMS, len(laws), "atoms")
    scaled = shares(weights, len(laws))
    return FiniteMasses(scaled, laws) if isinstance(laws, Masses) else Finite(scaled, laws)


def _impossible(group: Tally) -> InputError:
    values = group.values if group.levels is None else group.levels[group.values.astype(np.int64)]
    shown = ", ".join(map(repr, plain(values[:5]))) + (", ..." if len(values) > 5 else "")
    return InputError(
        f"A group with the values {shown} is impossible under every atom of this prior. "
        "Add an atom that allows them."
    )
