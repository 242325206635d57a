"""Figure 1 and the worked examples."""

import numpy as np
from scipy import stats

from sparseprior.api.distances import distance
from sparseprior.report.reproduce.study import Claim, Study
from sparseprior.theory import bounds, priors

_POINTS_SHOWN = 4000


def figure_one(study: Study) -> list[Claim]:
    (axes,) = study.panels(
        "A Gaussian and a small perturbation of it", xlabel="x", ylabel="density"
    )
    x = np.linspace(-4, 4, 2001)
    plain = stats.norm.pdf(x)
    perturbed = plain * (1 + 0.08 * np.sin(8 * x))
    axes.plot(x, plain, label="standard Gaussian")
    axes.plot(x, perturbed, label="perturbed")
    tv = np.trapezoid(abs(plain - perturbed), x) / 2
    affinity = np.trapezoid(np.sqrt(plain * perturbed), x) / np.trapezoid(plain, x)
    # Le Cam: with n rows any test errs at least (1 - sqrt(1 - affinity^2n)) / 2 of the time.
    rows = np.log(1 - 0.9**2) / (2 * np.log(affinity))
    measured = f"TV {tv:.3f}; a test that is right 95% of the time needs {rows:,.0f} rows or more"
    return [Claim("Figure 1", "The two give much the same samples", measured, bool(rows > 1000))]


def gaussian_means(study: Study) -> list[Claim]:
    titles = "Example 3.3: distances between unit Gaussians", "Example 5.3: likelihood ratio, k = 3"
    apart, ratio = study.panels(*titles)
    gaps = np.linspace(0.01, 2, 50)
    shifted = [stats.norm(gap) for gap in gaps]
    w1, tv = (np.asarray(distance(stats.norm(), shifted, metric)) for metric in ("w1", "tv"))
    apart.plot(gaps, w1, label="W1")
    apart.plot(gaps, tv, label="TV")
    apart.set(xlabel="distance between the means")

    rows = np.geomspace(1e2, 1e16)
    mended = np.array([bounds.gaussian_ratio(3, n) for n in rows])
    ratio.loglog(rows, mended / rows, label="mended set")
    ratio.axhline(1, c="k", ls="--", label="printed set, radius (log n) / 2")
    ratio.set(xlabel="rows n", ylabel="largest ratio, over n")
    least, most = (tv / w1).min(), (tv / w1).max()
    missed = stats.ncx2.sf((np.log(1e6) / 2) ** 2, 100, 1)
    return [
        _dimension("Example 3.3", study.dimension(priors.gaussian_location(3, 100)), 3),
        Claim(
            "Example 5.3",
            "TV / W1 stays between 0.3413 and 1",
            f"{least:.4f} to {most:.4f}",
            bool(least >= 0.3413 and most <= 1),
        ),
        Claim(
            "Example 5.3, as printed",
            "The ball of radius (log n) / 2 holds nearly all the mass",
            f"it misses {missed:.4%} at d = 100, n = 1e6",
            bool(missed < 0.01),
        ),
        Claim(
            "Example 5.3, mended",
            "The likelihood ratio is o(n)",
            f"ratio / n falls from {mended[0] / rows[0]:.2g} at n = 100 to "
            f"{mended[-1] / rows[-1]:.2g} at 1e16",
            bool((np.diff(mended / rows) < 0).all() and mended[-1] < rows[-1]),
        ),
    ]


def perturbations(study: Study) -> list[Claim]:
    member, growth = study.panels(
        "Example 3.4: one member, 16 bumps", "No dimension serves for all"
    )
    law = priors.perturbation(16).estimate("medoid", candidates=1, rng=study.rng)
    x = np.linspace(0, 1, 1000)
    member.plot(x, law.pdf(x))
    member.set(xlabel="x", ylabel="density", ylim=0)
    bumps = [12, 16, 32, 64]
    found = [study.dimension(priors.perturbation(count)) for count in bumps]
    growth.plot(bumps, found, "o-")
    growth.set(xlabel="bumps", ylabel="estimated sparse dimension", ylim=0)
    measured = ", ".join(f"{k:.1f} at {count}" for k, count in zip(found, bumps, strict=True))
    claim = "The dimension grows with the number of bumps"
    return [Claim("Example 3.4", claim, measured, bool((np.diff(found) > 0).all()))]


def clusters(study: Study) -> list[Claim]:
    titles = "Section 3: nested clusters", "Example 3.5: haloes", "Example 3.6: Cantor laws"
    nested, haloes, cantor = study.panels(*titles, xlabel="mean")
    for axes, prior in ((nested, priors.nested_clusters()), (haloes, priors.haloes())):
        means = prior.model.centres(_POINTS_SHOWN, study.rng)[0].mean()
        seen = means + 0.35 * means[:, 2:] if means.shape[1] > 2 else means  # an oblique view
        axes.plot(seen[:, 0], seen[:, 1], ".", markersize=1.5)
        axes.set(aspect="equal", ylabel="mean")
    claims = [_dimension("Example 3.5", study.dimension(priors.haloes()), 1.2)]
    for parts in (3, 4):
        prior = priors.cantor(1 / parts)
        cantor.ecdf(prior.model.centres(_POINTS_SHOWN, study.rng)[0].mean(), label=f"a = 1/{parts}")
        expected = bounds.cantor_sparsity(1 / parts).k
        claims.append(_dimension(f"Example 3.6, a = 1/{parts}", study.dimension(prior), expected))
    cantor.set(ylabel="prior cdf")
    return claims


def _dimension(result: str, found: float, expected: float) -> Claim:
    claim = f"Sparse dimension {expected:.3g}, within 6%"
    return Claim(result, claim, f"{found:.3f}", abs(found / expected - 1) < 0.06)
