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
from sparseprior.data.features import Feature
from sparseprior.data.files import cells, censored_cells, feature_cells, formats
from sparseprior.data.files.cells import column, put_back
from sparseprior.data.files.counting import counted
from sparseprior.data.files.layout import Layout
from sparseprior.data.files.margins import Margins
from sparseprior.data.files.numbers import NumberReader, holds_numbers
from sparseprior.data.files.piece import FAULT, LEAD, ROW, SIGNS, WANTED, Piece
from sparseprior.data.rows import Rows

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
    features: tuple[Feature, ...] = ()  # as a saved prior knows them
    types: dict[str, pl.DataType] = field(default_factory=dict, init=False)  # of what was read

    def __post_init__(self) -> None:
        if self.kind is None and self.layout.order:
            self.kind = "categorical"
        self.layout = replace(self.layout, numeric=self.kind not in (None, "categorical"))
        self._kinds = {feature.name: feature.kind for feature in self.features}
        self._margins, self._signed = Margins(self.layout.groups), False
        self._numbers = NumberReader(self.layout.decimal)

    def batches(self) -> Iterator[Rows]:
        with self._named():
            yield from map(self._counted, self._frames())

    def frames(self) -> Iterator[pl.DataFrame]:
        """The rows as they are, uncounted, with their numbers in `ROW`."""
        with self._named():
            yield from self._frames()

    @contextmanager
    def _named(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None

    def _frames(self) -> Iterator[pl.DataFrame]:
        tick, ticked = progress.ticker(f"Reading {self.name}", 100), 0
        self._numbers, empty = NumberReader(self.layout.decimal), True
        for piece, following in pairwise(chain(formats.read(self.path, self.layout), [None])):
            assert piece is not None
            frame = self._cells(piece, first=empty, last=following is None)
            if len(frame):
                yield frame
                empty = False
            while ticked < int(100 * piece.share_read):
                tick()
                ticked += 1
        if empty:
            raise InputError("There are no rows.")

    def remarks(self) -> Iterator[str]:
        """What a person should know of how the file was read."""
        for name, unit in self._numbers.units.items():
            if unit:
                yield f"The unit of column {name.strip()!r} is {unit!r}."
        if self._signed:
            yield "Values after < or > are taken as censored."
        for what in dict.fromkeys(self._margins.left_out.values()):
            rows = sorted(row for row, held in self._margins.left_out.items() if held == what)
            listed = ", ".join(map(str, rows[:_ROWS_NAMED])) + ", ..." * (len(rows) > _ROWS_NAMED)
            yield f"Left out row{'s' * (len(rows) > 1)} {listed}, with {what}."

    def _cells(self, piece: Piece, *, first: bool, last: bool) -> pl.DataFrame:
        """The observations in a piece, each column in its type."""
        frame, layout = piece.cells, self.layout
        values = layout.values or tuple(frame.select(WANTED).columns) * layout.wide
        try:
            if not piece.typed:
                frame = self._without_codes(_tidied(frame), values)
                if not len(frame):
                    return frame
                self._decide_kinds(frame, values)
                counts = (layout.count,) if layout.count else ()
                numeric = (*values * (self.kind != "categorical"), *counts, *layout.amounts)
                frame = self._margins.without_text(frame, numeric, first=first, last=last)
                for row, fault in frame.select(ROW, FAULT).drop_nulls().head(1).rows():
                    raise InputError(f"Row {row:,} has {fault}")
                frame = self._unsigned(frame, values)
                frame = put_back(
                    frame, self._from_text(piece._replace(cells=frame), values, numeric)
                )
                frame = self._margins.without_sums(frame, counts or numeric)
            frame = self._without_codes(frame, values)
            for name in (*values, *layout.amounts, *layout.further):
                cells.refuse_infinite(column(frame, name))
            if flagged := layout.details.get("censored"):
                frame = put_back(frame, [censored_cells.flags(column(frame, flagged))])
            if layout.count:
                frame = put_back(
                    frame, [cells.counts(column(frame, layout.count), column(frame, values[0]))]
                )
            for name, known in self.label_types.items():
                frame = put_back(frame, [cells.labels_like(column(frame, name), known)])
        except cells.BadCellError as error:
            raise InputError(f"Row {frame[ROW][error.position]:,}, {error}") from None
        return frame.drop(LEAD, FAULT, strict=False)

    def _unsigned(self, frame: pl.DataFrame, values: Sequence[str]) -> pl.DataFrame:
        """With the signs of censored values in `SIGNS`, where values can be censored."""
        is_one_number = self.kind != "categorical" and (self.layout.wide or len(values) == 1)
        if not is_one_number or "trials" in self.layout.details:
            return frame
        signs = [censored_cells.signs(column(frame, name)) for name in values]
        if not any(own.count() for own in signs):
            return frame
        self._signed = True
        frame = put_back(frame, (censored_cells.unsigned(column(frame, name)) for name in values))
        return frame.with_columns(pl.DataFrame(signs).to_struct(SIGNS))

    def _without_codes(self, frame: pl.DataFrame, values: Sequence[str]) -> pl.DataFrame:
        names = (*values, *self.layout.details.values(), *self.layout.further)
        columns = (column(frame, name) for name in names)
        return put_back(frame, (cells.without_codes(one, self.layout.missing) for one in columns))

    def _decide_kinds(self, frame: pl.DataFrame, values: Sequence[str]) -> None:
        undecided = self.kind is None and not self.types and (self.layout.wide or len(values) == 1)
        undecided &= self.layout.details.keys() <= {"weights"}
        if undecided and not holds_numbers(pl.concat(column(frame, name) for name in values)):
            self.kind = "categorical"
        for name in self.layout.further:
            if self._kinds.get(name, "nothing") == "nothing":
                self._kinds[name] = feature_cells.kind_of(column(frame, name))

    def _from_text(
        self, piece: Piece, values: Sequence[str], numeric: Sequence[str]
    ) -> Iterator[pl.Series]:
        kinds = {name: self._kinds[name] for name in self.layout.further}
        yield from self._parsed(
            piece, [*numeric, *(name for name in kinds if kinds[name] == "numbers")]
        )
        for name in (*values, *kinds):
            if name not in numeric and kinds.get(name) != "numbers":
                read = feature_cells.dates if kinds.get(name) == "dates" else cells.categories
                yield read(column(piece.cells, name))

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
        for name, dtype in frame.select(WANTED).schema.items():
            if dtype.is_nested():
                raise InputError(f"The column {name!r} holds {dtype}, not single values.")
            if self.types.get(name) != pl.Float64:
                self.types[name] = dtype
        if layout.wide and len(units := set(self._numbers.units.values())) > 1:
            raise InputError(f"The columns are in different units: {sorted(map(str, units))}.")
        rows = counted(frame, layout, self.kind, self.features or layout.features)
        if _NO_CODES not in layout.missing and (code := rows.missing_code()):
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
