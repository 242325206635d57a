"""A table in a file, read as counted rows, a batch at a time and as often as needed."""

import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from sparseprior.core import progress
from sparseprior.core.errors import InputError
from sparseprior.core.types import Kind
from sparseprior.data.files import cells, formats
from sparseprior.data.files.cells import column, put_back
from sparseprior.data.files.layout import ROW, Layout
from sparseprior.data.files.text import Piece
from sparseprior.data.rows import Rows, gather

STANDARD_INPUT = "-"

_TOTALS = ("total", "totals", "grand total", "sum")


@contextmanager
def rereadable(source: str) -> Iterator[Path]:
    """The file itself; or, for standard input and pipes, a temporary copy."""
    if source != STANDARD_INPUT and Path(source).is_file():
        yield Path(source)
        return
    with tempfile.TemporaryDirectory(prefix="sparseprior-") as folder:
        copy = Path(folder, "input")
        with copy.open("wb") as sink:
            if source == STANDARD_INPUT:
                shutil.copyfileobj(sys.stdin.buffer, sink)
            else:
                with Path(source).open("rb") as pipe:
                    shutil.copyfileobj(pipe, sink)
        yield copy


@dataclass
class TableFile:
    """With no `kind`, the values decide. `label_types` are those that saved labels already have."""

    path: Path
    name: str
    layout: Layout
    kind: Kind | None = None
    label_types: Mapping[str, pl.DataType] = field(default_factory=dict)
    types: dict[str, pl.DataType] = field(default_factory=dict, init=False)  # of what was read
    total_row: int | None = field(default=None, init=False)  # a row of totals that was left out

    def batches(self) -> Iterator[Rows]:
        tick, ticked = progress.ticker(f"Reading {self.name}", 100), 0
        numbers, typed = cells.NumberReader(self.layout.decimal), formats.is_parquet(self.path)
        empty = True
        try:
            for piece in formats.read(self.path, self.layout):
                frame = piece.cells if typed else self._without_total(_tidied(piece.cells))
                if len(frame):
                    yield self._counted(piece._replace(cells=frame), None if typed else numbers)
                    empty = False
                while ticked < int(100 * piece.share_read):
                    tick()
                    ticked += 1
            if empty:
                raise InputError("There are no rows.")
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None

    def _without_total(self, frame: pl.DataFrame) -> pl.DataFrame:
        """A last row that alone is labelled "Total" is the spreadsheet's sum, and no group."""
        if len(frame) < 2 or not self.layout.groups:
            return frame
        label = column(frame, self.layout.groups[0])
        if str(label[-1]).lower().rstrip(":") not in _TOTALS or (label == label[-1]).sum() > 1:
            return frame
        self.total_row = frame[ROW][-1]
        return frame[:-1]

    def _counted(self, piece: Piece, numbers: cells.NumberReader | None) -> Rows:
        frame, layout = piece.cells, self.layout
        values = layout.values or tuple(frame.drop(ROW).columns)
        try:
            if numbers is not None:
                frame = put_back(frame, self._interpreted(piece, values, numbers))
            for name in values:
                cells.refuse_infinite(column(frame, name))
            if layout.count:
                counts = cells.counts(column(frame, layout.count), column(frame, values[0]))
                frame = put_back(frame, [counts])
            for name, known in self.label_types.items():
                frame = put_back(frame, [cells.labels_like(column(frame, name), known)])
        except cells.BadCellError as error:
            raise InputError(f"Row {frame[ROW][error.position]:,}, {error}") from None
        for name, dtype in frame.drop(ROW).schema.items():
            if dtype.is_nested():
                raise InputError(f"The column {name!r} holds {dtype}, not single values.")
            if dtype == pl.Duration and name in values and self.kind != "categorical":
                raise InputError(f"The column {name!r} holds durations; convert them to numbers.")
            if self.types.get(name) != pl.Float64:
                self.types[name] = dtype
        if layout.wide:
            return gather("value", "group", data=_stacked(frame.drop(ROW)), kind=self.kind)
        columns = {name: column(frame, name) for name in layout.names}
        return gather(values, layout.groups, data=columns, counts=layout.count, kind=self.kind)

    def _interpreted(
        self, piece: Piece, values: tuple[str, ...], numbers: cells.NumberReader
    ) -> list[pl.Series]:
        columns = [column(piece.cells, name) for name in values]
        undecided = self.kind is None and not self.types and (self.layout.wide or len(values) == 1)
        if undecided and not cells.holds_numbers(pl.concat(columns)):
            self.kind = "categorical"
        counts = [column(piece.cells, self.layout.count)] if self.layout.count else []
        if self.kind == "categorical":
            counts = numbers.read(counts, favours_point=piece.favours_point)
            return [*map(cells.categories, columns), *counts]
        return numbers.read(columns + counts, favours_point=piece.favours_point)


def _tidied(frame: pl.DataFrame) -> pl.DataFrame:
    """Without stray spaces, empty rows, or the header again where files were joined."""
    names = frame.drop(ROW).columns
    stripped = pl.exclude(ROW).str.strip_chars_end("\0").str.strip_chars()
    frame = frame.with_columns(stripped.replace("", None))
    empty = pl.all_horizontal(pl.exclude(ROW).is_null())
    header = pl.all_horizontal(
        column(frame, name).str.to_lowercase().eq_missing(name.lower()) for name in names
    )
    return frame.filter(~empty & ~header)


def _stacked(wide: pl.DataFrame) -> pl.DataFrame:
    """One row per filled cell. Groups differ in length, so an empty cell is not a missing row."""
    if len({dtype.is_numeric() for dtype in wide.dtypes if dtype != pl.Null}) > 1:
        raise InputError("Only some columns hold numbers; name the groups' columns with --value.")
    stacked = wide.unpivot(variable_name="\0group", value_name="\0value")
    return stacked.rename({"\0group": "group", "\0value": "value"}).drop_nulls()
