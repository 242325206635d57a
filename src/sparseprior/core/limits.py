"""Sizes past which input is refused at once."""

from sparseprior.core.errors import InputError

COLUMNS = 2_000
CATEGORIES = 1_000_000
ATOMS = 200_000
UNPACKED_BYTES = 16 * 2**30


def refuse_past(limit: int, size: int, what: str) -> None:
    if size > limit:
        raise InputError(f"{size:,} {what} are more than the limit of {limit:,}.")
