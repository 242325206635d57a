"""The saved file of a prior or a posterior."""

import os
import typing
import zipfile
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from sparseprior.core import limits
from sparseprior.core.errors import InputError
from sparseprior.data.files.atomic import replacing
from sparseprior.data.rows import Rows
from sparseprior.data.tally import Tally
from sparseprior.storage import archive

VERSION = 1

# The only classes that a file may hold, each with its module, which is imported when needed.
_CLASSES = {
    "Atoms": "models.atoms",
    "CategoricalModel": "models.column.categories",
    "Cells": "models.column.cells",
    "Columns": "models.vectors.scores",
    "Dictionary": "models.vectors.experts",
    "Dirichlet": "theory.dirichlet",
    "Experts": "models.vectors.model",
    "Families": "models.column.families",
    "Finite": "models.exact.finite",
    "FiniteMasses": "models.exact.finite",
    "Fractal": "theory.fractal",
    "FramePrior": "models.vectors.frames",
    "Gate": "models.schedule",
    "GaussianLocation": "theory.location",
    "Hypercube": "theory.signs",
    "LocationScale": "models.column.location_scale",
    "Masses": "distributions.masses",
    "Mixture": "models.exact.mixture",
    "Normal": "distributions.normal",
    "NumericModel": "models.column.numeric",
    "Perturbation": "theory.signs",
    "Posterior": "posterior.posterior",
    "Prior": "posterior.prior",
    "Ranking": "distributions.ranked",
    "Recording": "distributions.vectors.recording",
    "Rows": "data.rows",
    "Scale": "models.column.cells",
    "Schedule": "models.schedule",
    "Shape": "models.vectors.experts",
    "Surface": "models.surface",
    "Tally": "data.tally",
    "VectorModel": "models.vectors.model",
    "Warp": "distributions.vectors.warp",
}


def save(content: object, path: str | os.PathLike[str]) -> None:
    with replacing(path) as stream:
        archive.Writer(_name_of).write(stream, VERSION, content)


def is_saved(path: str | os.PathLike[str]) -> bool:
    """Whether a file begins as a saved one does: with the zip header of the manifest."""
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as stream:
        return stream.read(64)[30:].startswith(archive.MANIFEST.encode())


def load(path: str | os.PathLike[str]) -> Any:
    """The Prior or the Posterior that was saved at `path`. No code in the file is run."""
    with Path(path).open("rb") as stream:
        try:
            content = archive.Reader(zipfile.ZipFile(stream), _build).read(VERSION)
            if not isinstance(content, _class("Prior") | _class("Posterior")):
                raise ValueError("it holds neither")
        except InputError as error:
            raise InputError(f"Cannot load {path}. {error}") from None
        except Exception as error:  # zip, zlib, JSON and NumPy each fail in many ways of their own
            raise InputError(
                f"{path} is damaged, or is not a saved prior or posterior ({error})."
            ) from error
    return content


def _name_of(kind: type) -> str:
    name = kind.__name__
    if name not in _CLASSES or _class(name) is not kind:
        raise InputError(
            f"A {name} cannot be saved. Labels may be text, numbers, dates and tuples."
        )
    return name


def _class(name: str) -> Any:
    if name not in _CLASSES:
        raise InputError(f"It holds a {name!r}, which this sparseprior does not know.")
    return getattr(import_module(f"sparseprior.{_CLASSES[name]}"), name)


def _build(name: str, fields: dict[str, Any]) -> Any:
    kind = _class(name)
    hints = typing.get_type_hints(kind, localns={"Prior": _class("Prior")})
    for field, value in fields.items():
        if not archive.has_type(value, hints[field]):
            raise ValueError(f"the {field} of a {name} cannot be a {type(value).__name__}")
        if isinstance(value, np.ndarray) and value.dtype.kind == "f" and np.isnan(value).any():
            raise ValueError(f"the {field} of a {name} is not all numbers")
    made = kind(**fields)
    if name == "Tally":
        _check_tally(made)
    elif name == "Rows":
        _check_rows(made)
    elif name == "Atoms":
        limits.refuse_past(limits.ATOMS, len(made), "atoms")
    elif name == "Posterior":
        _check_kind(made.prior.kind, made.counted.tally)
    return made


def _check_tally(tally: Tally) -> None:
    """Kernels trust a tally's offsets and codes, so one from a file is checked in full."""
    offsets, values, counts = tally.offsets, tally.values, tally.counts
    types: object = (offsets.dtype, values.dtype, counts.dtype, tally.depth.dtype)
    if not (
        types == (np.int64, np.float64, np.float64, np.int8)
        and offsets.ndim == 1
        and values.ndim in (1, 2)
        and tally.depth.shape == (len(tally),)
        and counts.shape == (len(values),) == (offsets[-1],)
        and offsets[0] == 0
        and (offsets[1:] >= offsets[:-1]).all()
        and np.isfinite(values).all()
        and ((counts > 0) & (counts < np.inf)).all()
    ):
        raise ValueError("its counts are inconsistent")
    if values.ndim == 2:
        limits.refuse_past(limits.COLUMNS, values.shape[1], "columns")
    if tally.levels is not None:
        limits.refuse_past(limits.CATEGORIES, len(tally.levels), "categories")
        if not ((values >= 0) & (values < len(tally.levels))).all():
            raise ValueError("it counts a category that it does not name")


def _check_rows(rows: Rows) -> None:
    if (len(rows.tally),) != ((1,) if rows.groups is None else rows.groups.shape):
        raise ValueError("its labels do not match its groups")


def _check_kind(kind: str, tally: Tally) -> None:
    found = (tally.levels is not None, tally.values.ndim == 2)
    if len(tally.values) and found != (kind == "categorical", kind == "vector"):
        raise ValueError(f"its rows are not {kind}, as its prior is")
