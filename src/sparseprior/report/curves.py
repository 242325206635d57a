"""The plots of results, each of which is a curve."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from sparseprior.geometry.dimension import SparseDimension
from sparseprior.learning.backtest.result import Backtest
from sparseprior.posterior.effects import Effects, as_text
from sparseprior.posterior.planning import LearningCurve

_GUIDE: dict[str, Any] = {"color": "grey", "linewidth": 0.8}


def learning_curve(curve: LearningCurve, ax: Axes, **style: Any) -> None:
    checked = int((curve.rows <= curve.checked_rows).sum())
    (line,) = ax.plot(curve.rows[:checked], curve.values[:checked], ".-", **style)
    if checked < len(curve.rows):
        beyond = curve.rows[checked - 1 :], curve.values[checked - 1 :]
        ax.plot(*beyond, "--", color=line.get_color(), label="extrapolated")
        ax.legend(frameon=False)
    ax.set_xscale("symlog", linthresh=1, linscale=0.3)
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.set(xlabel="rows in a group", ylabel=literal(str(curve.measure)), xlim=0, ylim=0)


def backtest(result: Backtest, ax: Axes, **style: Any) -> None:
    sizes = list(result.gain_over_alone)
    gains, errors = np.transpose(list(result.gain_over_alone.values()))
    style.setdefault("label", "a group alone")
    ax.errorbar(sizes, -gains, 2 * errors, fmt="o-", **style)
    ax.axhline(0, color="black", linewidth=1, label=f"sparseprior, from {result.rows:,}")
    if not result.worth_is_lower_bound:
        ax.axvline(result.worth, linestyle=":", **_GUIDE)
    ax.set(xscale="log", xlabel="rows", ylabel=f"behind or ahead, in {result.measure}")
    ax.set_xticks(sizes, map(str, sizes))
    ax.minorticks_off()
    ax.set_title(result.verdict, fontsize="medium", wrap=True)
    ax.legend(frameon=False, loc="lower right")


def sparse_dimension(found: SparseDimension, ax: Axes, **style: Any) -> None:
    style.setdefault("label", "at each distance")
    ax.plot(*found.profile, "o-", **style)
    ax.axhspan(*found.interval, alpha=0.15, **_GUIDE)
    ax.axhline(found.k, label=f"k = {found.k:.1f}", **_GUIDE)
    scale = "log" if len(found.profile.scales) else "linear"
    ax.set(xscale=scale, xlabel="distance", ylabel="dimension", ylim=0)
    ax.legend(frameon=False)


def literal(text: str) -> str:
    """Matplotlib would read what lies between dollar signs as a formula."""
    return text.replace("$", r"\$")


def effects(found: Effects, ax: Axes, *, feature: str | None = None, **style: Any) -> None:
    """One feature's effect at each of its values; or every feature's, on a line of its own."""
    if feature is None:
        for place, one in enumerate(found.by_feature.values()):
            ax.plot(
                one.effect,
                np.full(len(one.effect), place),
                **{"marker": "o", "color": "C0", "alpha": 0.6, **style},
            )
        names = [*found.by_feature, *found.unused]
        ax.set_yticks(range(len(names)), map(literal, names))
        ax.set(xlabel="effect at each value", ylim=(len(names) - 0.5, -0.5))
        ax.axvline(0, color="grey", linewidth=0.8)
        return
    one = found[feature]
    ordered = one.values.dtype.kind == "f"
    x = one.values if ordered else [literal(as_text(value)) for value in one.values]
    (line,) = ax.plot(
        x, one.effect, **{"marker": "o", "linestyle": "-" if ordered else "", **style}
    )
    ax.vlines(x, one.low, one.high, line.get_color(), alpha=0.4)
    ax.axhline(0, color="grey", linewidth=0.8)
    ax.set(xlabel=literal(feature), ylabel="effect")
