"""A tree of parts in a zip of one JSON manifest and NumPy arrays. Reading runs no code."""

import json
import math
import zipfile
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from sparseprior.core import limits
from sparseprior.core.errors import InputError
from sparseprior.core.types import Array
from sparseprior.data import identity
from sparseprior.storage import scalars

MANIFEST = "sparseprior.json"


class Part(NamedTuple):
    tag: str
    fields: dict[str, Any]


class Writer:
    def __init__(self) -> None:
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
            value = identity.as_python(value)
        if value is None or isinstance(value, str | int):
            return value
        if isinstance(value, float) and math.isfinite(value):
            return value
        if isinstance(value, Part):
            fields = {name: self._encoded(field) for name, field in value.fields.items()}
            return {"part": value.tag, "fields": fields}
        if isinstance(value, tuple):
            return [self._encoded(item) for item in value]
        if isinstance(value, np.ndarray):
            if value.dtype.kind in "OT":
                return {"labels": [self._encoded(label) for label in value.tolist()]}
            entry = self._arrays.setdefault(id(value), (f"{len(self._arrays)}.npy", value))
            return {"array": entry[0]}
        tag, form = scalars.tagged(value)
        return {tag: self._encoded(form)}


class Reader:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        size = sum(member.file_size for member in archive.infolist())
        limits.refuse_past(limits.UNPACKED_BYTES, size, "bytes once unpacked")
        self._archive = archive
        self._arrays: dict[str, Array] = {}

    def read(self, newest: int) -> tuple[int, Any]:
        """The version and the content."""
        with self._archive.open(MANIFEST) as member:
            manifest = json.loads(member.read(self._archive.getinfo(MANIFEST).file_size))
        if manifest["version"] > newest:
            raise InputError(
                f"Its format is version {manifest['version']}, and this sparseprior reads up to "
                f"version {newest}. Upgrade sparseprior."
            )
        return manifest["version"], self._decoded(manifest["content"])

    def _decoded(self, node: Any) -> Any:
        if isinstance(node, list):
            return tuple(map(self._decoded, node))
        if not isinstance(node, dict):
            return node
        if "fields" in node:
            fields = {name: self._decoded(field) for name, field in node["fields"].items()}
            key = "part" if "part" in node else "class"  # as version 1 called it
            return Part(node[key], fields)
        ((tag, content),) = node.items()
        if tag == "array":
            return self._array(content)
        if tag == "labels":
            return np.fromiter(map(self._decoded, content), object, len(content))
        return scalars.untagged(tag, self._decoded(content))

    def _array(self, name: str) -> Array:
        if name not in self._arrays:
            with self._archive.open(name) as member:
                self._arrays[name] = np.lib.format.read_array(member, allow_pickle=False)
                if member.read(1):  # the checksum is tested only at a member's end
                    raise ValueError(f"{name} is longer than its shape")
        return self._arrays[name]
