"""`predict --each-row`: a summary of each row's own distribution."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from sparseprior.cli.inputs import Inputs
from sparseprior.cli.summaries import Questions
from sparseprior.data import frames
from sparseprior.data.files.cells import column
from sparseprior.data.files.piece import ROW
from sparseprior.posterior.summary import of_each_member


def summaries(inputs: Inputs, questions: Questions) -> Iterator[pl.DataFrame]:
    """Each row's number in the file, its group and its features, and then the figures."""
    posterior, layout = inputs.saved_groups, inputs.table.layout
    request = posterior._request(**questions.asked(inputs))
    for frame in inputs.table.frames():
        given = {name: column(frame, name) for name in layout.names}
        groups = list(layout.groups) if not posterior.single else None
        laws = posterior.predict(given, groups, exposure=layout.details.get("exposure"))
        figures = frames.build(of_each_member(request, posterior.prior.model, laws), "polars")
        taken = {"row", *figures.columns} & set(frame.columns)
        kept = frame.drop(ROW).rename({name: f"{name}_given" for name in taken})
        yield pl.DataFrame({"row": np.asarray(frame[ROW])}).hstack(kept).hstack(figures)
