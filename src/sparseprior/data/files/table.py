"""A table in a file, read as counted rows, a batch at a time and as often as needed."""

import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import chain, pairwise
from pathlib import Path

import polars as pl

from sparseprior.core import progress
from sparseprior.core.errors import InputError
from sparseprior.core.types import Kind
from sparseprior.data.files import cells, formats
from sparseprior.data.files.cells import column, put_back
from sparseprior.data.files.layout import Layout
from sparseprior.data.files.margins import Margins
from sparseprior.data.files.numbers import NumberReader, holds_numbers
from sparseprior.data.files.piece import FAULT, LEAD, ROW, WANTED, Piece
from sparseprior.data.missing_codes import plain_code
from sparseprior.data.rows import Rows, gather

STANDARD_INPUT = "-"

_NO_CODES = "none"
_ROWS_NAMED = 5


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

    def __post_init__(self) -> None:
        self.layout = replace(self.layout, numeric=self.kind not in (None, "categorical"))
        self._margins = Margins(self.layout.groups)
        self._numbers = NumberReader(self.layout.decimal)

    def batches(self) -> Iterator[Rows]:
        tick, ticked = progress.ticker(f"Reading {self.name}", 100), 0
        self._numbers, empty = NumberReader(self.layout.decimal), True
        try:
            for piece, following in pairwise(chain(formats.read(self.path, self.layout), [None])):
                assert piece is not None
                frame = self._cells(piece, first=empty, last=following is None)
                if len(frame):
                    yield self._counted(frame)
                    empty = False
                while ticked < int(100 * piece.share_read):
                    tick()
                    ticked += 1
            if empty:
                raise InputError("There are no rows.")
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None

    def remarks(self) -> Iterator[str]:
        """What a person should know of how the file was read."""
        for name, unit in self._numbers.units.items():
            if unit:
                yield f"The unit of column {name.strip()!r} is {unit!r}."
        for what in dict.fromkeys(self._margins.left_out.values()):
            rows = sorted(row for row, held in self._margins.left_out.items() if held == what)
            listed = ", ".join(map(str, rows[:_ROWS_NAMED])) + ", ..." * (len(rows) > _ROWS_NAMED)
            yield f"Left out row{'s' * (len(rows) > 1)} {listed}, with {what}."

    def _cells(self, piece: Piece, *, first: bool, last: bool) -> pl.DataFrame:
        """The observations in a piece, each column in its type."""
        frame, layout = piece.cells, self.layout
        values = layout.values or tuple(frame.select(WANTED).columns)
        counts = (layout.count,) if layout.count else ()

        def without_codes(frame: pl.DataFrame) -> pl.DataFrame:
            return put_back(
                frame, (cells.without_codes(column(frame, name), layout.missing) for name in values)
            )

        try:
            if not piece.typed:
                frame = without_codes(_tidied(frame))
                if not len(frame):
                    return frame
                self._decide_kind(frame, values)
                numeric = (*values * (self.kind != "categorical"), *counts)
                frame = self._margins.without_text(frame, numeric, first=first, last=last)
                for row, fault in frame.select(ROW, FAULT).drop_nulls().head(1).rows():
                    raise InputError(f"Row {row:,} has {fault}")
                frame = put_back(frame, self._parsed(piece._replace(cells=frame), numeric))
                if self.kind == "categorical":
                    frame = put_back(
                        frame, (cells.categories(column(frame, name)) for name in values)
                    )
                frame = self._margins.without_sums(frame, counts or numeric)
            frame = without_codes(frame)
            for name in values:
                cells.refuse_infinite(column(frame, name))
            for name in counts:
                frame = put_back(
                    frame, [cells.counts(column(frame, name), column(frame, values[0]))]
                )
            for name, known in self.label_types.items():
                frame = put_back(frame, [cells.labels_like(column(frame, name), known)])
        except cells.BadCellError as error:
            raise InputError(f"Row {frame[ROW][error.position]:,}, {error}") from None
        return frame.select(WANTED)

    def _decide_kind(self, frame: pl.DataFrame, values: Sequence[str]) -> None:
        undecided = self.kind is None and not self.types and (self.layout.wide or len(values) == 1)
        if undecided and not holds_numbers(pl.concat(column(frame, name) for name in values)):
            self.kind = "categorical"

    def _parsed(self, piece: Piece, names: Sequence[str]) -> list[pl.Series]:
        """A number that the file stores as one is never read from its text."""
        texts = [column(piece.cells, name) for name in names]
        if piece.stored is None:
            return self._numbers.read(texts, favours_point=piece.favours_point)
        rows = piece.stored[piece.cells[ROW] - piece.stored[ROW][0]]
        stored = [cells.whole_if_all_are(column(rows, name)) for name in names]
        typed = [text.set(own.is_not_null(), None) for text, own in zip(texts, stored, strict=True)]
        self._numbers.units.update((own.name, None) for own in stored if own.count())
        read = self._numbers.read(typed, favours_point=piece.favours_point)
        return [one.fill_null(own) for one, own in zip(read, stored, strict=True)]

    def _counted(self, frame: pl.DataFrame) -> Rows:
        layout = self.layout
        for name, dtype in frame.schema.items():
            if dtype.is_nested():
                raise InputError(f"The column {name!r} holds {dtype}, not single values.")
            if self.types.get(name) != pl.Float64:
                self.types[name] = dtype
        if layout.wide and len(units := set(self._numbers.units.values())) > 1:
            raise InputError(f"The columns are in different units: {sorted(map(str, units))}.")
        if layout.wide:
            rows = gather("value", "group", data=_stacked(frame), kind=self.kind)
        else:
            columns = {name: column(frame, name) for name in layout.names}
            rows = gather(
                layout.values, layout.groups, data=columns, counts=layout.count, kind=self.kind
            )
        if _NO_CODES not in layout.missing and (code := plain_code(rows.tally)):
            raise InputError(
                f"{code.describe(() if layout.wide else layout.values)}. "
                f"Pass --missing {code.value} if it is one, and --missing {_NO_CODES} if not."
            )
        return rows


def _tidied(frame: pl.DataFrame) -> pl.DataFrame:
    """Without stray spaces, empty rows, or the header again where files were joined."""
    names = frame.select(WANTED).columns
    absent = (pl.lit(None, pl.String).alias(name) for name in (LEAD, FAULT) if name not in frame)
    stripped = pl.exclude(ROW, FAULT).str.strip_chars_end("\0\x1a").str.strip_chars()
    frame = frame.with_columns(absent).with_columns(stripped.replace("", None))
    empty = pl.all_horizontal(pl.exclude(ROW, LEAD).is_null())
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
