"""Theorems 4.2 and 5.2: how the risk depends on n, k and d."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from sparseprior.api.risk import contraction
from sparseprior.core.types import Array
from sparseprior.distributions.blend import blend
from sparseprior.distributions.distribution import Distribution
from sparseprior.distributions.normal import Normal
from sparseprior.posterior.risk import Risk
from sparseprior.report.reproduce.study import Claim, Study
from sparseprior.theory import bounds, priors

_ROWS = (100, 300, 1000, 3000, 10_000)
_RULES = {"mean": "posterior mean", "ball": "heaviest ball"}
_RISK_AXES = {"xscale": "log", "yscale": "log", "ylabel": "TV risk"}
_KERNEL_ROWS = 500


def against_n(study: Study) -> list[Claim]:
    titles = "Dirichlet prior on 4 categories (k = 3)", "Gaussian location (k = 3, d = 100)"
    hard, gaussian = study.panels(*titles, xlabel="rows n", **_RISK_AXES)
    lower = [bounds.dirichlet(4, n, 1).lower for n in _ROWS]
    upper = [bounds.sparse_prior(3, n) for n in _ROWS]
    claims = []
    for rule, name in _RULES.items():
        risks = [study.risk(priors.dirichlet(np.ones(4)), n, rule) for n in _ROWS]
        values, errors = _draw(hard, _ROWS, risks, name)
        between = bool(((lower <= values + 3 * errors) & (values <= upper)).all())
        measured = (
            f"{values[-1]:.5f} (standard error {errors[-1]:.5f}) at n = {_ROWS[-1]:,}, "
            f"bounds {lower[-1]:.5f} and {upper[-1]:.5f}"
        )
        claim = f"Dirichlet prior, {name}: between the bounds, within error"
        claims.append(Claim("Theorems 4.2, 5.2", claim, measured, between))
        risks = [study.risk(priors.gaussian_location(3, 100), n, rule) for n in _ROWS]
        slope = _slope(_ROWS, _draw(gaussian, _ROWS, risks, name)[0])
        claim = f"Gaussian prior, {name}: slope -0.5 in n, within 0.07"
        claims.append(Claim("Theorem 5.2", claim, f"{slope:.3f}", abs(slope + 0.5) < 0.07))
    for axes in (hard, gaussian):
        axes.plot(_ROWS, upper, "k--", label="upper bound at k = 3, c = 2")
    hard.plot(_ROWS, lower, "k:", label="lower bound, this prior")
    hard.plot(_ROWS, [bounds.assouad(4, n) for n in _ROWS], ":", c="grey", label="Assouad")
    smooth = [bounds.minimax_rate(n, 100) for n in _ROWS]
    gaussian.plot(_ROWS, smooth, "-.", c="grey", label="minimax rate, smoothness 2")
    return claims


def against_k(study: Study) -> list[Claim]:
    titles = "Dirichlet prior, n = 10,000", f"Gaussian location, d = 16, n = {_KERNEL_ROWS}"
    hard, gaussian = study.panels(*titles, xlabel="dimension k", **_RISK_AXES)
    cells, n = (8, 16, 32, 64, 128, 256, 512, 1024), 10_000
    dimensions = [k - 1 for k in cells]
    risks = [study.risk(priors.dirichlet(np.ones(k)), n) for k in cells]
    slope = _slope(dimensions, _draw(hard, dimensions, risks, _RULES["mean"])[0])
    hard.plot(
        dimensions, [bounds.sparse_prior(k, n) for k in dimensions], "k--", label="upper bound"
    )
    lower = [bounds.dirichlet(k, n, 1).lower for k in cells]
    hard.plot(dimensions, lower, "k:", label="lower bound, this prior")
    hard.plot(dimensions, [bounds.assouad(k, n) for k in cells], ":", c="grey", label="Assouad")
    fano = [bounds.packing(k, n) for k in cells[2:]]
    hard.plot(dimensions[2:], fano, "-.", c="grey", label="Fano, corrected")
    unknown = (1, 2, 4, 8, 16)
    _beside_kernel(study, gaussian, unknown, [(k, 16) for k in unknown])
    claim = "Dirichlet prior: slope 0.5 in k, within 0.1"
    return [Claim("Theorem 4.2", claim, f"{slope:.3f}", abs(slope - 0.5) < 0.1)]


def against_d(study: Study) -> list[Claim]:
    title = f"Gaussian location, k = 3, n = {_KERNEL_ROWS}"
    (axes,) = study.panels(title, xlabel="columns d", **_RISK_AXES)
    columns = (3, 10, 30) if study.quick else (3, 5, 10, 30, 100, 1000)
    ours, kernel = _beside_kernel(study, axes, columns, [(3, d) for d in columns])
    first, last = ours[0], ours[-1]
    error = float(np.hypot(first.standard_error, last.standard_error))
    span = f"d = 3 and d = {columns[-1]:,}"
    return [
        Claim(
            "Theorem 5.2",
            f"The same risk at {span}",
            f"{first.value:.4f} and {last.value:.4f} (standard error {error:.4f})",
            abs(first.value - last.value) < 3 * error,
        ),
        Claim(
            "Section 1",
            f"A kernel estimate worsens between {span}",
            f"{kernel[0].value:.3f} and {kernel[-1].value:.3f}",
            kernel[-1].value > 2 * kernel[0].value,
        ),
    ]


def contraction_curve(study: Study) -> list[Claim]:
    settings = _RISK_AXES | {"xlabel": "rows n", "ylabel": "TV from the truth"}
    (axes,) = study.panels("Gaussian location (k = 3, d = 100)", **settings)
    prior = priors.gaussian_location(3, 100)
    curve = contraction(prior, _ROWS, trials=study.trials(1000), rng=study.rng)
    axes.plot(curve.n, curve.reach, "o-", label="holds 90% of the posterior")
    axes.plot(curve.n, curve.radius, "k--", label=r"$\sqrt{k \log n / n}$")
    claim, most = "The posterior lies within sqrt(k log n / n) of the truth", curve.outside.max()
    return [Claim("Definition 9", claim, f"at most {most:.4%} of it is outside", bool(most < 0.01))]


def _beside_kernel(
    study: Study, axes: Axes, x: Sequence[int], shapes: list[tuple[int, int]]
) -> tuple[list[Risk], list[Risk]]:
    family = [priors.gaussian_location(k, d) for k, d in shapes]
    ours = [study.risk(prior, _KERNEL_ROWS) for prior in family]
    kernel = [study.risk(prior, _KERNEL_ROWS, _kernel_estimate, trials=16) for prior in family]
    _draw(axes, x, ours, _RULES["mean"])
    _draw(axes, x, kernel, "kernel estimate, Scott's bandwidth")
    return ours, kernel


def _kernel_estimate(rows: Array) -> Distribution:
    n, d = rows.shape
    kernels = Normal(rows, rows.std(axis=0) * n ** (-1 / (d + 4)), d)
    return Distribution._of(blend(kernels, np.full((1, n), 1 / n)), single=True)


def _draw(axes: Axes, x: Sequence[int], risks: list[Risk], label: str) -> tuple[Array, Array]:
    values, errors = np.array(risks).T
    marker, size = ("s", 9) if axes.containers else ("o", 5)  # two rules may coincide
    axes.errorbar(x, values, 2 * errors, fmt=marker, mfc="none", markersize=size, label=label)
    return values, errors


def _slope(x: ArrayLike, y: ArrayLike) -> float:
    return float(np.polyfit(np.log(x), np.log(y), 1)[0])
