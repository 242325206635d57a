"""Formats whose columns have types: Parquet, Arrow, and those of Stata, SPSS and SAS."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from sparseprior.core.errors import InputError
from sparseprior.data.files.cells import whole_if_all_are
from sparseprior.data.files.layout import Layout
from sparseprior.data.files.piece import ROW, Piece

BATCH_ROWS = 1_000_000


def read_parquet(path: Path, layout: Layout) -> Iterator[Piece]:
    return _in_slices(pl.scan_parquet(path, glob=False, hive_partitioning=False), layout)


def read_arrow(path: Path, layout: Layout) -> Iterator[Piece]:
    return _in_slices(pl.scan_ipc(path, glob=False, hive_partitioning=False), layout)


def by_readstat(ending: str) -> Callable[[Path, Layout], Iterator[Piece]]:
    return partial(_read_statistical, ending)


def _in_slices(scan: pl.LazyFrame, layout: Layout) -> Iterator[Piece]:
    positions = layout.positions(scan.collect_schema().names())
    total = scan.select(pl.len()).collect().item()
    wanted = scan.select(pl.nth(at).alias(name) for name, at in positions.items())
    size = max(BATCH_ROWS // (1 + len(positions) // 4), 1)
    # Slices, because Polars' own batches read ahead by hundreds of megabytes.
    for done in range(0, total, size):
        cells = wanted.slice(done, size).collect()
        yield Piece(cells.with_row_index(ROW, done + 1), (done + len(cells)) / total, typed=True)


def _read_statistical(ending: str, path: Path, layout: Layout) -> Iterator[Piece]:
    import pyreadstat

    read = partial(getattr(pyreadstat, f"read_{ending}"), str(path), output_format="polars")
    try:
        names = read(metadataonly=True)[1].column_names
        spelled = {name: names[at] for name, at in layout.positions(names).items()}
        table, about = read(usecols=list(spelled.values()), encoding=layout.encoding)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise InputError(f"The file is damaged, or needs --encoding ({error}).") from None
    columns = {}
    for name, own in spelled.items():
        as_labels = (
            name in layout.groups
            or name in layout.features
            or (name in layout.values and not layout.numeric)
        )
        columns[name] = _decoded(
            table[own], about.variable_value_labels.get(own) if as_labels else None
        )
    return _in_slices(pl.LazyFrame(columns), layout)


def _decoded(cells: pl.Series, meanings: dict[Any, str] | None) -> pl.Series:
    """These formats hold whole numbers as floats, and labels as codes with their meanings."""
    if cells.dtype == pl.String:
        return cells.replace("", None)
    codes = cells.drop_nulls().unique().to_list()
    if meanings and len({meanings.get(code) for code in codes} - {None}) == len(codes):
        return cells.replace_strict({code: meanings[code] for code in codes}, default=None)
    return whole_if_all_are(cells)
