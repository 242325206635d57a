"""What every format's reader gives: some rows of the wanted columns."""

from typing import NamedTuple

import polars as pl

# A reader's own columns. No name in a file starts like these.
ROW = "\0row"  # as a spreadsheet numbers it
LEAD = "\0lead"  # the row's first cell, wanted or not
FAULT = "\0fault"  # why the row's cells do not fit the header, if they do not
SIGNS = "\0signs"  # for each value column, the < or > that stood before its number

WANTED = pl.exclude(ROW, LEAD, FAULT, SIGNS)


class Piece(NamedTuple):
    cells: pl.DataFrame
    share_read: float = 1.0
    typed: bool = False  # whether the cells keep their types, or are text
    favours_point: bool = True  # whether the text 1.234 can be taken at its word
    stored: pl.DataFrame | None = None  # by ROW, the text cells that the file holds as numbers
