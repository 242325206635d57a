"""The paper's claims, each measured and drawn."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from sparseprior.core.progress import ticker
from sparseprior.data.files.atomic import replacing
from sparseprior.report.reproduce import examples, rates
from sparseprior.report.reproduce.study import Claim, Study

TABLE = "claims.md"

_UNDER_THE_AXES: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.16)}
_EXPERIMENTS = {
    "figure_1": examples.figure_one,
    "risk_against_n": rates.against_n,
    "risk_against_k": rates.against_k,
    "risk_against_d": rates.against_d,
    "contraction": rates.contraction_curve,
    "gaussian_means": examples.gaussian_means,
    "perturbations": examples.perturbations,
    "clusters": examples.clusters,
}


def reproduce(folder: Path, *, quick: bool = False, seed: int = 0) -> list[Claim]:
    """Write a figure for each experiment, and the table of their claims."""
    folder.mkdir(parents=True, exist_ok=True)
    streams = np.random.default_rng(seed).spawn(len(_EXPERIMENTS))
    claims, tick = [], ticker("Reproducing", len(_EXPERIMENTS))
    for (name, experiment), rng in zip(_EXPERIMENTS.items(), streams, strict=True):
        figure = Figure(layout="constrained")
        claims += experiment(Study(figure, quick, rng))
        for axes in figure.axes:
            if axes.get_legend_handles_labels()[0]:
                axes.legend(**_UNDER_THE_AXES, ncols=2, frameon=False, fontsize="small")
        with replacing(folder / f"{name}.png") as stream:
            figure.savefig(stream, format="png", dpi=60 if quick else 130)
        tick()
    with replacing(folder / TABLE) as stream:
        stream.write(as_markdown(claims).encode())
    return claims


def as_markdown(claims: list[Claim]) -> str:
    rows = [("Result", "Claim", "Measured", "Holds"), ("---",) * 4]
    rows += [(*claim[:3], "yes" if claim.holds else "NO") for claim in claims]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)
