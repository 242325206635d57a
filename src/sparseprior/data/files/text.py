"""Bytes as text, and text as JSON or as cells set apart by a separator."""

import io
import re
import warnings
from collections.abc import Iterator
from itertools import islice
from typing import IO

import chardet

from sparseprior.core.errors import InputError
from sparseprior.data.files import records
from sparseprior.data.files.delimited import read_rows
from sparseprior.data.files.header import find_header
from sparseprior.data.files.layout import HEAD_ROWS, Layout
from sparseprior.data.files.piece import Piece

BATCH_CHARACTERS = 2**24

_SAMPLE = 2**22
# A table holds little language, so chardet is never sure of a code page. Where it names the one
# that most such files have, less will do.
_LEAST_CONFIDENCE = {"Windows-1252": 0.01}
_MOST_HEAD_LINES = 25_000
_LONGEST_CELL = 10_000  # lines


def read_text(stream: IO[bytes], layout: Layout) -> Iterator[Piece]:
    try:
        text = io.TextIOWrapper(stream, layout.encoding or _encoding_of(stream))
    except LookupError:
        raise InputError(f"There is no encoding called {layout.encoding!r}.") from None
    head = list(islice(text, HEAD_ROWS))
    if head:
        head[0] = head[0].removeprefix("\ufeff")
    opening = "".join(head)
    if re.match(r'\s*\{\s*".*\}[ \t]*\n\s*\{', opening):
        yield from records.read_lines(head, _chunks(opening, text, quoted=False), layout)
    elif re.match(r'\s*(\[\s*[{[]|\{\s*")', opening):
        yield from records.read_document(opening + text.read(), layout)
    elif re.match(r'(```|//|#).*\n\s*(\[\s*)?\{\s*"', opening):
        raise InputError("This JSON begins with a comment or a code fence; take that out.")
    else:
        while not (header := find_header(head, layout)).is_certain:
            if len(head) > _MOST_HEAD_LINES or not (more := list(islice(text, 4 * len(head)))):
                break
            head += more
        yield from read_rows(
            header, _chunks("".join(head[header.lines :]), text, quoted=True), layout
        )
    text.detach()


def _encoding_of(stream: IO[bytes]) -> str:
    guess = chardet.detect(
        stream.read(_SAMPLE) or b" ",
        max_bytes=_SAMPLE,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        prefer_superset=False,
    )
    stream.seek(0)
    name = guess["encoding"]
    if name is None:
        raise InputError("This is not a table in any format that sparseprior reads.")
    if guess["confidence"] < _LEAST_CONFIDENCE.get(name, chardet.MINIMUM_THRESHOLD):
        raise InputError(
            f"Its text is not UTF-8, and its encoding is in doubt (perhaps {name}). Pass "
            "--encoding; Excel in Western Europe and the Americas writes cp1252."
        )
    if guess["confidence"] < chardet.MINIMUM_THRESHOLD:
        warnings.warn(
            f"The text is read as {name}; if labels look wrong, pass --encoding.", stacklevel=1
        )
    return "utf-8" if name == "ascii" else name


def _chunks(start: str, text: IO[str], *, quoted: bool) -> Iterator[bytes]:
    """The text in pieces that end with a line and, if cells are `quoted`, outside a quote."""
    while chunk := start + text.read(BATCH_CHARACTERS) + text.readline():
        lines, open_quote = [chunk], quoted and chunk.count('"') % 2 == 1
        while open_quote and len(lines) < _LONGEST_CELL and (line := text.readline()):
            lines.append(line)
            open_quote = line.count('"') % 2 == 0
        start = ""
        yield "".join(lines).encode()
