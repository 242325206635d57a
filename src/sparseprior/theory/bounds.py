"""The paper's bounds on the Bayes risk, with their constants, and those of its examples."""

from sparseprior.theory.examples import cantor_sparsity, gaussian_ratio, halo_sparsity
from sparseprior.theory.lower_bounds import (
    assouad,
    continuum_fano,
    dirichlet,
    fano,
    generalized_fano,
    hypercube,
    packing,
    w1_lower,
)
from sparseprior.theory.upper_bounds import (
    covered_prior,
    finite_prior,
    frequencies,
    minimax_rate,
    rows_for,
    sparse_prior,
    w1_upper,
)

__all__ = [
    "assouad",
    "cantor_sparsity",
    "continuum_fano",
    "covered_prior",
    "dirichlet",
    "fano",
    "finite_prior",
    "frequencies",
    "gaussian_ratio",
    "generalized_fano",
    "halo_sparsity",
    "hypercube",
    "minimax_rate",
    "packing",
    "rows_for",
    "sparse_prior",
    "w1_lower",
    "w1_upper",
]
