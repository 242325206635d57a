"""Frozen dataclasses in a zip of one JSON manifest and NumPy arrays. Reading runs no code."""

import base64
import dataclasses
import json
import math
import types
import typing
import zipfile
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, BinaryIO
from uuid import UUID

import numpy as np

from sparseprior.core import limits
from sparseprior.core.errors import InputError
from sparseprior.core.types import Array
from sparseprior.data import labels

MANIFEST = "sparseprior.json"

_MICROSECOND = timedelta(microseconds=1)
# What JSON lacks: each tag's type, and the ways to text and back. A datetime is also a date.
_SCALARS: dict[str, tuple[type, Callable[[Any], str], Callable[[str], object]]] = {
    "float": (float, repr, float),
    "datetime": (datetime, datetime.isoformat, datetime.fromisoformat),
    "date": (date, date.isoformat, date.fromisoformat),
    "time": (time, time.isoformat, time.fromisoformat),
    "microseconds": (timedelta, lambda t: str(t // _MICROSECOND), lambda n: int(n) * _MICROSECOND),
    "decimal": (Decimal, str, Decimal),
    "uuid": (UUID, str, UUID),
    "base64": (bytes, lambda raw: base64.b64encode(raw).decode(), base64.b64decode),
}


class Writer:
    """`name_of` gives the name under which a class is stored, or refuses it."""

    def __init__(self, name_of: Callable[[type], str]) -> None:
        self._name_of = name_of
        self._arrays: dict[int, tuple[str, Array]] = {}

    def write(self, stream: BinaryIO, version: int, content: object) -> None:
        manifest = json.dumps({"version": version, "content": self._encoded(content)})
        size = len(manifest) + sum(array.nbytes for _, array in self._arrays.values())
        limits.refuse_past(limits.UNPACKED_BYTES, size, "bytes to save")
        with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            with archive.open(MANIFEST, "w", force_zip64=True) as member:
                member.write(manifest.encode())
            for name, array in self._arrays.values():
                with archive.open(name, "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, array, allow_pickle=False)

    def _encoded(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = labels.plain(np.array([value]))[0]
        if value is None or isinstance(value, str | int):
            return value
        if isinstance(value, float) and math.isfinite(value):
            return value
        if isinstance(value, tuple):
            return [self._encoded(item) for item in value]
        if isinstance(value, np.ndarray):
            if value.dtype.kind in "OT":
                return {"labels": [self._encoded(label) for label in value.tolist()]}
            entry = self._arrays.setdefault(id(value), (f"{len(self._arrays)}.npy", value))
            return {"array": entry[0]}
        for tag, (kind, to_text, _) in _SCALARS.items():
            if isinstance(value, kind):
                return {tag: to_text(value)}
        name = self._name_of(type(value))
        fields = [field.name for field in dataclasses.fields(value) if field.init]
        return {"class": name, "fields": {f: self._encoded(getattr(value, f)) for f in fields}}


class Reader:
    """`build` makes an object from a stored class name and fields, or refuses it."""

    def __init__(self, archive: zipfile.ZipFile, build: Callable[[str, dict[str, Any]], Any]):
        size = sum(member.file_size for member in archive.infolist())
        limits.refuse_past(limits.UNPACKED_BYTES, size, "bytes once unpacked")
        self._archive, self._build = archive, build
        self._arrays: dict[str, Array] = {}

    def read(self, newest: int) -> Any:
        with self._archive.open(MANIFEST) as member:
            manifest = json.loads(member.read(self._archive.getinfo(MANIFEST).file_size))
        if manifest["version"] > newest:
            raise InputError(
                f"Its format is version {manifest['version']}, and this sparseprior reads up to "
                f"version {newest}. Upgrade sparseprior."
            )
        return self._decoded(manifest["content"])

    def _decoded(self, node: Any) -> Any:
        if isinstance(node, list):
            return tuple(map(self._decoded, node))
        if not isinstance(node, dict):
            return node
        if "class" in node:
            fields = {name: self._decoded(field) for name, field in node["fields"].items()}
            return self._build(node["class"], fields)
        ((tag, content),) = node.items()
        if tag == "array":
            return self._array(content)
        if tag == "labels":
            return np.fromiter(map(self._decoded, content), object, len(content))
        return _SCALARS[tag][2](content)

    def _array(self, name: str) -> Array:
        if name not in self._arrays:
            with self._archive.open(name) as member:
                self._arrays[name] = np.lib.format.read_array(member, allow_pickle=False)
                if member.read(1):  # the checksum is tested only at a member's end
                    raise ValueError(f"{name} is longer than its shape")
        return self._arrays[name]


def has_type(value: object, hint: Any) -> bool:
    """Whether a value fits the annotation of a dataclass field."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Union, types.UnionType):
        return any(has_type(value, option) for option in arguments)
    if origin is typing.Literal:
        return isinstance(value, str) and value in arguments
    if origin is tuple:
        if not isinstance(value, tuple):
            return False
        hints = arguments[:1] * len(value) if arguments[-1] is ... else arguments
        return len(hints) == len(value) and all(map(has_type, value, hints))
    if hint is float:
        return isinstance(value, int | float)
    kind = origin or hint
    return hint is Any or not isinstance(kind, type) or isinstance(value, kind)
