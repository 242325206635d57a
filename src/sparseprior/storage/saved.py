"""The saved file of a prior or a posterior."""

import os
import zipfile
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from sparseprior.core import limits
from sparseprior.core.errors import InputError
from sparseprior.data.files.atomic import replacing
from sparseprior.data.matrix import FIRST_FEATURE, VALUE
from sparseprior.data.rows import Rows
from sparseprior.data.tally import Tally
from sparseprior.storage import archive, version_1, version_2
from sparseprior.storage.archive import Part
from sparseprior.storage.schema import SCHEMA

VERSION = 3

_TAGS = {f"sparseprior.{entry.home}": tag for tag, entry in SCHEMA.items()}


def save(content: object, path: str | os.PathLike[str]) -> None:
    with replacing(path) as stream:
        archive.Writer().write(stream, VERSION, _parts(content))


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
            version, tree = archive.Reader(zipfile.ZipFile(stream)).read(VERSION)
            tree = version_1.upgraded(tree) if version == 1 else tree
            tree = version_2.upgraded(tree) if version <= 2 else tree
            if not isinstance(tree, Part) or tree.tag not in ("prior", "posterior"):
                raise ValueError("it holds neither")
            content = _built(tree)
        except InputError as error:
            raise InputError(f"Cannot load {path}. {error}") from None
        except Exception as error:  # zip, zlib, JSON and NumPy each fail in many ways of their own
            raise InputError(
                f"{path} is damaged, or is not a saved prior or posterior ({error})."
            ) from error
    return content


def _parts(value: Any) -> Any:
    tag = _TAGS.get(f"{type(value).__module__}.{type(value).__name__}")
    if tag is None:
        return tuple(map(_parts, value)) if isinstance(value, tuple) else value
    _, fields, attributes = SCHEMA[tag]
    return Part(tag, {name: _parts(getattr(value, attributes.get(name, name))) for name in fields})


def _built(value: Any) -> Any:
    if not isinstance(value, Part):
        return tuple(map(_built, value)) if isinstance(value, tuple) else value
    tag, given = value
    if tag not in SCHEMA:
        raise InputError(f"It holds a {tag!r}, which this sparseprior does not know.")
    home, types, attributes = SCHEMA[tag]
    built = {attributes.get(name, name): _built(field) for name, field in given.items()}
    for name in sorted(types.keys() | given.keys()):
        if name not in types or name not in given or not types[name](given[name]):
            raise ValueError(f"the {name} of its {tag} is not as the format says")
    module, _, kind = home.rpartition(".")
    made = getattr(import_module(f"sparseprior.{module}"), kind)(**built)
    if tag == "tally":
        _check_tally(made)
    elif tag == "rows":
        _check_rows(made)
    elif tag == "atoms":
        limits.refuse_past(limits.ATOMS, len(made), "atoms")
    elif tag == "posterior":
        _check_kind(made.prior.kind, made._counted.plain.tally)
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
        limits.refuse_past(limits.COLUMNS + FIRST_FEATURE, values.shape[1], "columns")
    if tally.levels is not None:
        limits.refuse_past(limits.CATEGORIES, len(tally.levels), "categories")
        codes = values if values.ndim == 1 else values[:, VALUE]
        if not ((codes >= 0) & (codes < len(tally.levels))).all():
            raise ValueError("it counts a category that it does not name")


def _check_rows(rows: Rows) -> None:
    if (len(rows.tally),) != ((1,) if rows.groups is None else rows.groups.shape):
        raise ValueError("its labels do not match its groups")


def _check_kind(kind: str, tally: Tally) -> None:
    found = (tally.levels is not None, tally.values.ndim == 2)
    if len(tally.values) and found != (kind == "categorical", kind == "vector"):
        raise ValueError(f"its rows are not {kind}, as its prior is")
