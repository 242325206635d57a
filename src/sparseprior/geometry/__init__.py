"""Covers, packings and dimensions of finite metric spaces, each given as a matrix of distances."""

from sparseprior.geometry.constants import (
    NORMED_SPARSITY,
    normed_cover_bound,
    regular_cover_bound,
    sparse_cover_bound,
    sparsity_from_covering,
    sparsity_from_regularity,
)
from sparseprior.geometry.covers import ball_mass, cover, diameter, packing
from sparseprior.geometry.growth import ahlfors_regularity, assouad_dimension, doubling_dimension
from sparseprior.geometry.sparsity import dense_subset, sparsity_constant

__all__ = [
    "NORMED_SPARSITY",
    "ahlfors_regularity",
    "assouad_dimension",
    "ball_mass",
    "cover",
    "dense_subset",
    "diameter",
    "doubling_dimension",
    "normed_cover_bound",
    "packing",
    "regular_cover_bound",
    "sparse_cover_bound",
    "sparsity_constant",
    "sparsity_from_covering",
    "sparsity_from_regularity",
]
