"""Whole distributions for many small groups, from a prior learned on your own table."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sparseprior import geometry as geometry
    from sparseprior.api.backtest import backtest as backtest
    from sparseprior.api.distances import distance as distance
    from sparseprior.api.distances import empirical as empirical
    from sparseprior.api.distances import masses as masses
    from sparseprior.api.distances import pairwise as pairwise
    from sparseprior.api.geometry import sparse_dimension as sparse_dimension
    from sparseprior.api.learn import fit as fit
    from sparseprior.api.learn import learn as learn
    from sparseprior.api.risk import bayes_risk as bayes_risk
    from sparseprior.api.risk import contraction as contraction
    from sparseprior.api.risk import rejection_sample as rejection_sample
    from sparseprior.api.risk import sampler_risk as sampler_risk
    from sparseprior.core.errors import InputError as InputError
    from sparseprior.data.example import example_table as example_table
    from sparseprior.data.rows import MissingRowsWarning as MissingRowsWarning
    from sparseprior.distributions.distribution import Distribution as Distribution
    from sparseprior.geometry.sparsity import sparsity_constant as sparsity_constant
    from sparseprior.posterior.posterior import Posterior as Posterior
    from sparseprior.posterior.prior import Prior as Prior
    from sparseprior.report.page import write_report as write_report
    from sparseprior.storage.saved import load as load
    from sparseprior.theory import bounds as bounds
    from sparseprior.theory import priors as priors

# Each public name and its module. They load on first use, so that `import sparseprior` is instant.
_HOMES = {
    "MissingRowsWarning": "data.rows",
    "geometry": "geometry",
    "sparse_dimension": "api.geometry",
    "sparsity_constant": "geometry.sparsity",
    "Distribution": "distributions.distribution",
    "InputError": "core.errors",
    "Posterior": "posterior.posterior",
    "Prior": "posterior.prior",
    "backtest": "api.backtest",
    "bayes_risk": "api.risk",
    "bounds": "theory.bounds",
    "contraction": "api.risk",
    "distance": "api.distances",
    "empirical": "api.distances",
    "example_table": "data.example",
    "fit": "api.learn",
    "learn": "api.learn",
    "load": "storage.saved",
    "masses": "api.distances",
    "pairwise": "api.distances",
    "priors": "theory.priors",
    "rejection_sample": "api.risk",
    "sampler_risk": "api.risk",
    "write_report": "report.page",
}

# Methods whose work is done on a higher floor than that of their class.
_SERVICES = {"plot": "report.plots", "save": "storage.saved"}

__all__ = sorted(_HOMES)


def _service(name: str) -> Any:
    return getattr(import_module(f"sparseprior.{_SERVICES[name]}"), name)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sparseprior' has no attribute {name!r}")
    home = import_module(f"sparseprior.{_HOMES[name]}")
    globals()[name] = getattr(home, name, home)  # `bounds` and `priors` are modules themselves
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
