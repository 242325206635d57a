"""Curved tilts: distributions that depend smoothly on a few hidden numbers."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sparseprior.core.sequences import normal_points
from sparseprior.core.types import Array
from sparseprior.models.atoms import normalise


def tilted(base: Array, basis: Array, z: Array) -> Array:
    """(len(z), cells) masses proportional to base * exp(basis @ z)."""
    return tilted_with_totals(base, basis, z)[0]


def tilted_with_totals(base: Array, basis: Array, z: Array) -> tuple[Array, Array]:
    """The masses, in single precision, and the logs of what they were divided by."""
    logs = z.astype(np.float32) @ basis.T.astype(np.float32)
    logs += np.log(base).astype(np.float32)
    return normalise(logs)


def monomials(exponents: Array, size: int, rng: np.random.Generator) -> Array:
    """(size, terms): products of powers of hidden numbers, which are normal with softened tails."""
    hidden = 2 * np.tanh(normal_points(size, exponents.shape[1], rng) / 2)
    powers = np.stack(
        [np.ones_like(hidden), hidden, hidden * hidden - 0.7, hidden * (hidden * hidden - 1.4)]
    )
    terms: Array = powers[exponents, :, np.arange(exponents.shape[1])].prod(axis=1).T
    return terms


@dataclass(frozen=True, eq=False)
class Surface:
    """Tilts whose z is a polynomial, of degree 3 at most, in a few hidden numbers."""

    base: Array  # (cells,)
    basis: Array  # (cells, directions)
    exponents: Array  # (terms, hidden)
    coefficients: Array  # (terms, directions)

    def __post_init__(self) -> None:
        terms, directions = self.coefficients.shape
        fits = self.basis.shape == (*self.base.shape, directions) and len(self.exponents) == terms
        if not fits or self.exponents.ndim != 2 or not np.isin(self.exponents, range(4)).all():
            raise ValueError("The parts of a surface do not fit together.")

    @property
    def hidden(self) -> int:
        return int(self.exponents.shape[1])

    @property
    def is_curved(self) -> bool:
        return len(self.exponents) > 1 + self.hidden

    def z(self, size: int, rng: np.random.Generator) -> Array:
        z: Array = monomials(self.exponents, size, rng) @ self.coefficients
        return z

    def masses(self, size: int, rng: np.random.Generator) -> Array:
        return tilted(self.base, self.basis, self.z(size, rng))
