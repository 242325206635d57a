"""Reading tables: what a cell means, and what is refused rather than guessed."""

import csv
import gzip
import io
import re
import warnings
from contextlib import nullcontext
from datetime import UTC, date, datetime, timedelta
from functools import partial

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from sparseprior import InputError
from sparseprior.data.files import text, typed, writing
from sparseprior.data.files.atomic import replacing
from sparseprior.data.files.layout import Layout
from sparseprior.data.files.table import TableFile
from sparseprior.data.gathering import gather
from sparseprior.data.pooling import pooled


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    """Each group's values in a file with this content."""
    path = tmp_path_factory.mktemp("files") / "table [1].dat"

    def read(content, kind=None, label_types=None, **layout):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        named = {} if layout.get("wide") else {"groups": ("g",), "values": ("v",)}
        table = TableFile(path, "table", Layout(**named | layout), kind, label_types or {})
        rows = pooled(list(table.batches()))
        tally, found = rows.tally, {}
        values = tally.values if tally.levels is None else tally.levels[tally.values.astype(int)]
        for g, label in enumerate(rows.groups.tolist()):
            own = slice(*tally.offsets[g : g + 2])
            found[label] = values[own].repeat(tally.counts[own].astype(int), axis=0).tolist()
        return found

    return read


def column(*cells, separator=";"):
    return f"g{separator}v\n" + "".join(f'a{separator}"{cell}"\n' for cell in cells)


def workbook(**sheets):
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return stream.getvalue()


def parquet(**columns):
    stream = io.BytesIO()
    pl.DataFrame(columns).write_parquet(stream)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,5", "1.234,5"], [1.5, 1234.5]),
        (["1.5", "1,234"], [1.5, 1234]),
        (["1,5", "1.234"], [1.5, 1234]),
        (["0.125", "1.234"], [0.125, 1.234]),
        (["1 234,5", "1\u202f235", "1'236"], [1234.5, 1235, 1236]),
        (["1,23,456.5"], [123456.5]),
        (["\u22122", "+3", "1,5E+03", ",5"], [-2, 0.5, 3, 1500]),
        (["-$1.50", "$ 2"], [-1.5, 2]),
        (["NA", "#N/A", "-", "", "null", "2"], [2]),
    ],
)
def test_numbers_as_people_write_them(read, cells, expected):
    assert read(column(*cells)) == {"a": expected}


def test_an_ambiguous_mark_is_settled_by_the_option(read):
    content = column("1.234", "987")
    assert read(content, decimal=",") == {"a": [987, 1234]}
    assert read(content, decimal=".") == {"a": [1.234, 987]}
    assert read(column("1.234", "987", separator=",")) == {"a": [1.234, 987]}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (column("987", "1.234"), "Row 3.*'1.234'.*--decimal"),
        (column("1,234", separator=","), "Row 2.*--decimal"),
        (column("1.5", "2.5", "3,5"), "Row 4.*'3,5'.*decimal mark '.'"),
        (column("1", "2", "two"), "Row 4.*'two' is not a number"),
        (column("1.5", "2.5", *["unknown"] * 5), "'unknown' is not a number"),
        (column("12 kg", "13 kg", "900 g"), "'900 g' is not a number in the unit"),
        (column("5%", "6%", "0.07"), "'0.07' is not a number in the unit"),
        (column("$5", "€6"), "'€6' is not a number"),
        (column("1", "2", "-inf"), "Row 4.*infinite"),
        (column("1", "1e999"), "Row 3.*infinite"),
        (parquet(g=["a", "b"], v=[1.0, np.inf]), "Row 2.*infinite"),
        (parquet(g=["a"], v=[[1]]), "not single values"),
        ("title\n\ng,v\na,1\nb,1,5\n", "Row 5 has more cells"),
        ('g,v\n"a",1\n5" pipe,2\nb,3\n', "Row 3.*quote"),
        ("g,v,v\na,1,2\n", "2 columns are called 'v'"),
        ("Sales\nshop;sales\na;1\n", "no column 'g'; the columns are 'shop', 'sales'"),
        ("g,v\n", "no rows"),
        ("g v\na 1\nNew York 2\nb 3\n", "Row 3 has not the header's 2 cells"),
        ("g,v\na,1,5\nb,2,5\nc,3,5\n", "Row 2 has more cells"),
        ("g,v\na,<LOD\nb,1\nb,2\n", "Row 2.*'<LOD' is not a number"),
        ("g,v\na,1\na,2\nb,oops\n", "Row 4.*'oops' is not a number"),
        ("g,v\na,oops\na,1\na,2\n", "Row 2.*'oops' is not a number"),
        (column("2,5", *["1.234"] * 10), "Row 2.*'2,5' alone suggests.*--decimal"),
        (column("12:30", "13:45"), "'12:30' is not a number"),
        (column(*(f"2024-01-{day:02}T10:00:00" for day in range(1, 29))), "not a number"),
        (column(*(f"{day} March 2024" for day in range(1, 29))), "not a number"),
        (parquet(g=["a"], v=[date(2024, 1, 1)]), "dates"),
        (workbook(a=[["g", "v"], ["a", 0.05], ["a", "6%"]]), "'6%' is not a number"),
        (column(*["£12.50"] * 99).encode("cp1252"), "--encoding"),
        (gzip.compress(parquet(g=["a"], v=[1])), "Parquet file inside"),
        (b"\x28\xb5\x2f\xfd", "Zstandard"),
        (b"%PDF-1.7", "a PDF"),
        ("<html><table>", "HTML"),
        ("[[1, 2]]", "without the names"),
        (b"<stata_dta> and no more", "damaged"),
        ("", "no rows"),
        ('{"g": "a", "v": 1}\n{"g": \n', "not valid JSON"),
        (gzip.compress(b"g,v\n" + b"a,1\n" * 99)[:-9], "damaged"),
        (parquet(g=["a"], v=[1])[:-9], "damaged"),
        (b"PK\x03\x04 and no more", "damaged"),
        (workbook(a=[["g", "v"], ["a", 1]], b=[["g", "v"], ["a", 2]]), "--sheet"),
    ],
    ids=lambda value: value if isinstance(value, str) else "bytes",
)
def test_refusals_name_the_cause(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


def test_labels_stay_as_typed(read):
    found = read('g,v\n007,1\n7,2\nNA,3\n7.0,4\n"a\nb",5\n,6\nTotal,7\nTotal,8\n')
    assert found == {"007": [1], "7": [2], "NA": [3], "7.0": [4], "a\nb": [5], "Total": [7, 8]}


def test_words_are_categories_and_numbers_can_be(read):
    assert read(column("red", "None", "NA", "red")) == {"a": ["None", "red", "red"]}
    assert read(column("007", "7"), kind="categorical") == {"a": ["007", "7"]}


def test_groups_counts_and_vectors(read):
    content = "g,h,v,w,n\na,x,1,5,2\na,y,2,6,1\na,y,,,\n"
    found = read(content, groups=("g", "h"), values=("v", "w"), count="n")
    assert found == {("a", "x"): [[1, 5], [1, 5]], ("a", "y"): [[2, 6]]}
    with pytest.raises(InputError, match=r"Row 3, column 'n': '0.5' is not a count"):
        read("g,v,n\na,1,2\na,2,0.5\n", count="n")


def test_wide_tables(read):
    content = "Weights;;\n;a;007\n0;1,5;3\n1;2,5;\n"
    assert read(content, wide=True) == {"a": [1.5, 2.5], "007": [3]}
    assert read(content, wide=True, values=("A",)) == {"A": [1.5, 2.5]}
    assert read(parquet(value=[1, 2], b=[0.5, None]), wide=True) == {"value": [1, 2], "b": [0.5]}
    with pytest.raises(InputError, match="--value"):
        read(parquet(day=["mon"], a=[1]), wide=True)


def test_workbooks_keep_every_digit_and_find_their_sheet(read):
    rows = [["G", "V"], ["007", 1e-12], [7, 0.123456789012]]
    assert read(workbook(notes=[["hello"]], empty=[], data=rows)) == {
        "007": [1e-12],
        "7": [0.123456789012],
    }
    assert read(workbook(a=rows, b=[["g", "v"], ["b", 2]]), sheet="b") == {"b": [2]}


def test_a_number_that_is_stored_as_one_is_not_read_as_text(read):
    book = workbook(a=[["g", "v"], ["a", 1.234], ["a", "2,5"], ["a", 7]])
    lines = "".join(f'{{"g": "a", "v": {cell}}}\n' for cell in (1.234, '"2,5"', 7))
    for content in (book, lines):
        assert read(content) == read(content, decimal=",") == {"a": [1.234, 2.5, 7]}


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (["0 days 00:00:48.230000", "2 days 01:00:00"], [48.23, 176_400]),
        (["-1 days +23:59:00", "1 day, 0:00:01"], [-60, 86_401]),
        (["-0:00:30", "1:02:03,5", "30:00:00"], [-30, 3723.5, 108_000]),
        (["1:23.45", "0:59.90"], [59.9, 83.45]),
        (["PT1H30M", "-PT0.5S", "P2D", "P1DT1S"], [-0.5, 5400, 86_401, 172_800]),
        (["1h 30m", "45 s", "2 min", "250ms"], [0.25, 45, 120, 5400]),
    ],
)
def test_durations_are_read_as_seconds(read, cells, seconds):
    assert read(column(*cells * 6)) == {"a": np.repeat(seconds, 6).tolist()}


def test_durations_of_typed_files_too(read):
    spans = [timedelta(seconds=48.25), timedelta(hours=30)]
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream, {"default_date_format": "[h]:mm:ss"}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([("g", "v"), *(("a", span) for span in spans)]):
            sheet.write_row(number, 0, row)
    expected = {"a": [48.25, 108_000]}
    assert read(stream.getvalue()) == read(parquet(g=["a", "a"], v=spans)) == expected


def test_rows_that_only_look_like_margins_stay(read):
    rows = "g,v\nx^1,1\nTotal Wine,2\nb,3\nb,4\n#12,5\nc,5\nc,20\nNew York,\nMax,7\n"
    kept = {"x^1": [1], "Total Wine": [2], "b": [3, 4], "#12": [5], "c": [5, 20], "Max": [7]}
    assert read(rows) == kept | {"New York": []}
    assert read("#,g,v\n#1,a,5\n#2,a,6\n") == {"a": [5, 6]}
    assert read(column("x", "", "x")) == {"a": ["x", "x"]}
    assert read(column("1st class", "2nd class")) == {"a": ["1st class", "2nd class"]}


@pytest.mark.parametrize(
    ("code", "others", "stops"),
    [
        (-9999, np.linspace(-50, 50, 30), True),
        (-9.99, np.linspace(0, 80, 30), True),
        (999.9, np.linspace(10, 40, 30), True),
        (99, [1, 2, 3, 4, 5], True),
        (1e20, np.linspace(10, 40, 30), True),
        (99, [9, 19, 29], False),
        (-9, np.linspace(-8, 8, 30), False),
        (5000, [1, 2, 3], False),
    ],
)
def test_only_a_plain_code_for_missing_is_refused(read, code, others, stops):
    content = column(*others, code, code, separator=",")
    with pytest.raises(InputError, match="--missing") if stops else nullcontext():
        read(content)
    assert read(content, missing=(str(code),)) == {"a": list(others)}
    with (
        pytest.warns(UserWarning, match="code for")
        if stops
        else warnings.catch_warnings(action="error")
    ):
        gather(np.float32([*others, code, code]), kind=None).warn()


def test_json_as_python_writes_it(read):
    assert read('{"g": "a", "v": NaN}\n{"v": 1.234, "g": 7}\n') == {"a": [], "7": [1.234]}


@pytest.mark.parametrize(
    ("cell", "label"),
    [
        ("7", 7),
        ("2.5", 2.5),
        ("TRUE", True),
        ("2024-03-01", date(2024, 3, 1)),
        ("2024-03-01 12:30:00", datetime(2024, 3, 1, 12, 30)),
        ("2024-03-01T12:30:00+01:00", datetime(2024, 3, 1, 11, 30, tzinfo=UTC)),
    ],
)
def test_labels_take_the_type_of_saved_ones(read, cell, label):
    known = {"g": pl.Series([label]).dtype}
    assert read(f"g,v\n{cell},1\n", label_types=known) == {label: [1]}
    with pytest.raises(InputError, match="unlike the saved labels"):
        read(f"g,v\n{'007' if label == 7 else '01/03/2024'},1\n", label_types=known)


def test_batches_hold_one_decimal_mark_and_count_rows_on(read, monkeypatch):
    monkeypatch.setattr(text, "HEAD_ROWS", 2)
    monkeypatch.setattr(text, "BATCH_CHARACTERS", 1)
    assert read(column(1, 2, "2,5", 3, "1.234")) == {"a": [1, 2, 2.5, 3, 1234]}
    with pytest.raises(InputError, match=r"Row 6.*decimal mark ','"):
        read(column(1, 2, "2,5", 3, "1.5"))
    with pytest.raises(InputError, match=r"Row 6.*not a number"):
        read(column(1, 2, 3, 4, "five"))


LABELS = st.text('ab,;"\n\t=0é', min_size=1, max_size=5).filter(lambda s: s == s.strip())
TABLES = st.lists(
    st.tuples(LABELS, st.floats(-1e100, 1e100).filter(lambda x: not 0 < abs(x) < 1e-100)),
    min_size=1,
    max_size=12,
)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(TABLES, st.sampled_from(["write_csv", "write_ndjson", "write_parquet"]))
def test_any_table_comes_back_whatever_the_batches(read, rows, writer):
    stream = io.BytesIO()
    getattr(pl.DataFrame(rows, ["g", "v"], orient="row"), writer)(stream)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "HEAD_ROWS", 2)
        patch.setattr(text, "BATCH_CHARACTERS", 20)
        patch.setattr(typed, "BATCH_ROWS", 3)
        found = read(stream.getvalue(), encoding="utf-8")
    assert found == {g: sorted(v for label, v in rows if label == g) for g, _ in rows}


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.sampled_from([b"", b"g,v\n", b'{"g":', b"PAR1", b"\x1f\x8b"]), st.binary(max_size=40))
def test_any_bytes_are_read_or_refused(read, start, rest):
    try:
        assert isinstance(read(start + rest), dict)
    except InputError as error:
        assert str(error).startswith("table: ")


def encoded(batches, file_format):
    writing.write(batches, stream := io.BytesIO(), file_format)
    return stream.getvalue()


def test_only_csv_escapes_formulas():
    labels = ["=1+1", "+a", "-a", "@a", "\t=a", "-5", "a=b"]
    table = pl.DataFrame({"=g": labels, "v": -1.5})
    written = {name: encoded([table], name) for name in writing.FORMATS}
    escaped = pl.read_csv(written["csv"])
    assert escaped["'=g"].to_list() == ["'=1+1", "'+a", "'-a", "'@a", "'\t'=a", "-5", "a=b"]
    assert escaped["v"].equals(table["v"])
    assert pl.read_json(written["json"]).equals(table)
    assert pl.read_parquet(written["parquet"]).equals(table)


@settings(derandomize=True, deadline=None)
@given(st.text('a1=+-@\uff1d\uff20,;|\t\n" ', min_size=1, max_size=6), st.sampled_from(",;|\t"))
def test_no_separator_turns_a_label_into_a_formula(label, separator):
    content = encoded([pl.DataFrame({"n": 1, "g": [label]})], "csv").decode()
    for row in csv.reader(io.StringIO(content), delimiter=separator):
        for cell in row:
            assert not re.match(r"[=@\uff1d\uff20]|[+-](?!1+([,;|]|$))", cell.lstrip()), content


@pytest.mark.parametrize("file_format", writing.FORMATS)
def test_batches_make_one_file(file_format):
    batches = [pl.DataFrame({"g": ["(-5, -3]"], "v": [value]}) for value in (1, 2.5, 3)]
    read = {"jsonl": pl.read_ndjson, "tsv": partial(pl.read_csv, separator="\t")}.get(file_format)
    found = (read or getattr(pl, f"read_{file_format}"))(encoded(batches, file_format))
    assert found.rows() == [("(-5, -3]", value) for value in (1, 2.5, 3)]


def test_a_protected_file_is_not_replaced(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("earlier")
    path.chmod(0o444)
    with pytest.raises(PermissionError, match="write-protected"), replacing(path) as stream:
        stream.write(b"new")
    assert path.read_text() == "earlier"


@pytest.mark.parametrize("mishap", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_failed_write_leaves_the_earlier_file_whole(tmp_path, mishap):
    path = tmp_path / "out.csv"
    path.write_text("earlier")
    with pytest.raises(type(mishap)), replacing(path) as stream:
        stream.write(b"half")
        raise mishap
    assert path.read_text() == "earlier"
    assert list(tmp_path.iterdir()) == [path]


def test_a_replaced_file_stays_private(tmp_path):
    path = tmp_path / "out.csv"
    path.touch(mode=0o600)
    before = path.stat().st_mode
    with replacing(path) as stream:
        stream.write(b"new")
    assert (path.read_text(), path.stat().st_mode) == ("new", before)
