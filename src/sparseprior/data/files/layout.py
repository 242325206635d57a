"""Which columns of a file are wanted, and finding the row that names them."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from sparseprior.core.errors import InputError
from sparseprior.data.forms import Censoring

HEAD_ROWS = 200  # the header is first looked for among this many

Cells = Sequence[str]


@dataclass(frozen=True)
class Layout:
    """In a `wide` table each column is a group; `values`, if any are named, picks among them."""

    values: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    count: str | None = None
    wide: bool = False
    sheet: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    missing: tuple[str, ...] = ()  # the user's codes for a missing value
    features: tuple[str, ...] = ()
    details: Mapping[str, str] = field(default_factory=dict)  # by their role in a `Form`
    censoring: Censoring = "right"
    order: tuple[str, ...] = ()
    numeric: bool = False  # whether the values are known to be numbers

    def __post_init__(self) -> None:
        named = {"group": self.groups, "count": self.count, "features": self.features}
        for role, names in {**named, **self.details}.items():
            if self.wide and names:
                raise InputError(f"With --wide each column is a group: leave out --{role}.")
        for name in set(self.features) & set(self.values):
            raise InputError(f"{name!r} is the value itself, so it cannot be a feature.")
        for name in self.names:
            if self.names.count(name) > 1:
                raise InputError(f"The column {name!r} is asked for twice.")

    @property
    def names(self) -> tuple[str, ...]:
        count = [self.count] if self.count else []
        return (*self.groups, *self.values, *count, *self.details.values(), *self.further)

    @property
    def amounts(self) -> tuple[str, ...]:
        """The columns of trials, exposures and weights."""
        return tuple(name for role, name in self.details.items() if role != "censored")

    @property
    def further(self) -> tuple[str, ...]:
        """The features that are not read anyway."""
        return tuple(name for name in self.features if name not in (*self.groups, *self.amounts))

    def header_among(self, rows: Sequence[Cells]) -> int | None:
        """The position of the header, below any titles and empty rows."""
        if not self.names:
            return first_full_row(rows)
        return next((index for index, row in enumerate(rows) if self.is_header(row)), None)

    def is_header(self, row: Cells) -> bool:
        return len(row) >= len(self.names) and set(map(_folded, self.names)) <= set(
            map(_folded, row)
        )

    def positions(self, header: Cells) -> dict[str, int]:
        """Where each wanted column stands. Case and spaces count only to settle a tie."""
        exact: dict[str, list[int]] = {}
        loose: dict[str, list[int]] = {}
        for position, cell in enumerate(header):
            exact.setdefault(cell.strip(), []).append(position)
            loose.setdefault(_folded(cell), []).append(position)
        found = {}
        for name in self.names or filter(None, exact):
            matches = exact.get(name) or loose.get(_folded(name))
            if not matches:
                listed = ", ".join(repr(cell[:40]) for cell in list(filter(None, exact))[:30])
                raise InputError(f"There is no column {name!r}; the columns are {listed}.")
            if len(matches) > 1:
                raise InputError(f"{len(matches)} columns are called {name!r}; rename the others.")
            found[name] = matches[0]
        return found

    def locate(self, rows: Sequence[Cells]) -> tuple[int, dict[str, int]]:
        """The position of the header, and those of the wanted columns in it."""
        header = self.header_among(rows)
        header = first_full_row(rows) if header is None else header
        if header is None:
            raise InputError("There are no rows.")
        return header, self.positions(rows[header])


def first_full_row(rows: Sequence[Cells]) -> int | None:
    """The first row that fills over half as many cells as the fullest, which no title does."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    fullest = max(filled, default=0)
    return next((i for i, count in enumerate(filled) if 2 * count > fullest), None)


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
