"""JSON: one record a line, or a whole table in any of the shapes that pandas writes."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl

from sparseprior.core.errors import InputError
from sparseprior.data.files.layout import Layout
from sparseprior.data.files.piece import ROW, Piece

_BARE_CONSTANT = re.compile(rb'":(?<!\\":) ?(NaN|-?Infinity)(?=[,}])')  # Python writes these


def read_lines(head: list[str], chunks: Iterable[bytes], layout: Layout) -> Iterator[Piece]:
    return _read([json.loads(line) for line in head if line.strip()], chunks, layout)


def read_document(content: str, layout: Layout) -> Iterator[Piece]:
    records = _records(json.loads(content), layout)
    return _read(records, ["\n".join(map(json.dumps, records)).encode()], layout)


def _read(head: list[Any], chunks: Iterable[bytes], layout: Layout) -> Iterator[Piece]:
    keys = list({key: None for record in head if isinstance(record, dict) for key in record})
    names = {keys[position]: name for name, position in layout.positions(keys).items()}
    first_row = 1
    for chunk in chunks:
        valid = _BARE_CONSTANT.sub(rb'":"\1"', chunk)
        cells, stored = (
            pl.read_ndjson(
                valid, schema=dict.fromkeys(names, kind), ignore_errors=kind != pl.String
            )
            .rename(names)
            .with_row_index(ROW, first_row)
            for kind in (pl.String, pl.Float64)
        )
        yield Piece(cells, stored=stored)
        first_row += len(cells)


def _records(table: Any, layout: Layout) -> list[Any]:
    if isinstance(table, list):
        if not all(isinstance(row, dict) for row in table):
            raise InputError("This JSON has rows without the names of their columns.")
        return table
    if isinstance(table.get("columns"), list) and _is_list_of(table.get("data"), list):
        return [dict(zip(table["columns"], row, strict=False)) for row in table["data"]]
    if len(inside := [part for part in table.values() if _is_list_of(part, dict)]) == 1:
        return list(inside[0])
    if not all(isinstance(part, list | dict) for part in table.values()):
        return [table]
    parts = {
        key: dict(enumerate(own)) if isinstance(own, list) else own for key, own in table.items()
    }
    inner = list({key: None for part in parts.values() for key in part})
    if layout.names and layout.header_among([list(map(str, inner))]) is not None:
        return list(parts.values())
    return [{name: column.get(row) for name, column in parts.items()} for row in inner]


def _is_list_of(part: object, kind: type) -> bool:
    return isinstance(part, list) and bool(part) and all(isinstance(one, kind) for one in part)
