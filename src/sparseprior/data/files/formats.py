"""Any supported file as batches of its wanted columns. Its first bytes tell the format."""

import bz2
import csv
import gzip
import json
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO, Any

import polars as pl

from sparseprior.core.errors import InputError
from sparseprior.data.files import typed
from sparseprior.data.files.layout import Layout
from sparseprior.data.files.piece import Piece
from sparseprior.data.files.text import read_text
from sparseprior.data.files.workbook import read_workbook

Reader = Callable[[Path, Layout], Iterator[Piece]]

_ZIP = rb"PK\x03\x04"
_WORKBOOK_PARTS = ("xl/", "META-INF/manifest.xml")
# Each format's first bytes, its name, and its reader if it has one.
_FORMATS: list[tuple[bytes, str, Reader | None]] = [
    (rb"PAR1", "a Parquet file", typed.read_parquet),
    (rb"ARROW1", "an Arrow file", typed.read_arrow),
    (_ZIP + rb"|\xd0\xcf\x11\xe0", "a workbook", read_workbook),
    (rb"<stata_dta>|[h-s][\x01\x02]\x01[\x00\x01]", "a Stata file", typed.by_readstat("dta")),
    (rb"\$FL[23]", "an SPSS file", typed.by_readstat("sav")),
    (rb"\x00{12}\xc2\xea\x81\x60", "a SAS file", typed.by_readstat("sas7bdat")),
    (rb"HEADER RECORD\*{7}LIB", "a SAS transport file", typed.by_readstat("xport")),
    (rb"\x28\xb5\x2f\xfd", "a Zstandard archive", None),
    (rb"7z\xbc\xaf|Rar!\x1a|.{257}ustar[\x00 ]", "a 7-Zip, RAR or tar archive", None),
    (rb"RD[AX][23]\n|X\n\x00\x00", "a file of R's own", None),
    (rb"\x80[\x02-\x05]|\x93NUMPY", "a pickle or a NumPy file", None),
    (rb"\x89HDF|CDF[\x01\x02\x05]|MATLAB \d", "an HDF5, NetCDF or MATLAB file", None),
    (rb"SQLite format 3|.{8}DUCK.\x00", "a database", None),
    (rb"%PDF-", "a PDF", None),
    (rb"(?i:(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table))", "an HTML or XML file", None),
]
_DAMAGE = (csv.Error, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError)


def read(path: Path, layout: Layout) -> Iterator[Piece]:
    try:
        yield from _read(path, layout)
    except UnicodeError as error:
        raise InputError(f"Its text cannot be decoded ({error}); pass --encoding.") from None
    except json.JSONDecodeError as error:
        raise InputError(f"This is not valid JSON ({error.msg}): {error.doc[:60]!r}.") from None
    except (pl.exceptions.PolarsError, OSError, *_DAMAGE) as error:
        if getattr(error, "errno", None):
            raise
        cause = str(error).partition("\n")[0]
        raise InputError(f"The file is damaged, or is not a table ({cause}).") from None


def _read(path: Path, layout: Layout) -> Iterator[Piece]:
    size = max(path.stat().st_size, 1)
    with path.open("rb") as raw:
        start = raw.peek(512)
        unpack = next((one for mark, one in _PACKINGS.items() if re.match(mark, start)), None)
        stream = unpack(raw) if unpack else raw
        stream.seek(0)
        start = stream.read(512)
        stream.seek(0)
        for mark, name, reader in _FORMATS:
            if re.match(mark, start, re.DOTALL):
                if reader is None:
                    raise InputError(f"This is {name}. Unpack it, or save its table as CSV.")
                if stream is not raw:
                    raise InputError(f"This is {name} inside a zip or other archive; unpack it.")
                yield from reader(path, layout)
                return
        for piece in read_text(stream, layout):
            yield piece._replace(share_read=raw.tell() / size)


def _from_zip(raw: IO[bytes]) -> IO[bytes]:
    """The one file in it. A workbook is a zip too, and is left whole."""
    archive = zipfile.ZipFile(raw)
    if any(name.startswith(_WORKBOOK_PARTS) for name in archive.namelist()):
        return raw
    files = [one.filename for one in archive.infolist() if not one.is_dir()]
    names = [name for name in files if not PurePosixPath(name).name.startswith(".")]
    if len(names) != 1:
        raise InputError(f"This zip holds {len(names)} files, {names[:5]}; unpack the table.")
    try:
        return archive.open(names[0])
    except RuntimeError as error:  # it has a password, or a rare compression
        raise InputError(f"This zip must be unpacked first ({error}).") from None


_PACKINGS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    _ZIP: _from_zip,
}
