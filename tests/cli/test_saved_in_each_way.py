"""One table, saved in each of the ways that people, Windows and spreadsheets save it."""

import bz2
import csv
import gzip
import io
import json
import lzma
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pyreadstat
import pytest
import xlsxwriter
from click.testing import CliRunner

from sparseprior.cli import main

FIT = "fit - --group shop --value sales"


def text(table, number=str, header=("shop", "sales"), before=(), after=(), **dialect):
    stream = io.StringIO()
    rows = [(shop, number(sales)) for shop, sales in table.rows()]
    csv.writer(stream, **{"lineterminator": "\n"} | dialect).writerows(
        [*before, header, *rows, *after]
    )
    return stream.getvalue()


def written(table, method):
    stream = io.BytesIO()
    getattr(table, method)(stream)
    return stream.getvalue()


def workbook(table):
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream) as book:
        book.add_worksheet("Notes").write(0, 0, "Quarterly sales")
        sheet = book.add_worksheet("Data")
        for number, row in enumerate([("Sales",), (), ("Shop", "Sales"), *table.rows()]):
            sheet.write_row(number, 1, row)
    return stream.getvalue()


def zipped(content):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("export/shops.csv", content)
        archive.writestr("__MACOSX/export/._shops.csv", "")
    return stream.getvalue()


def by_readstat(table, writer, coded=False):
    options = {}
    if coded:
        codes = table["shop"].rank("dense").cast(float)
        options = {"variable_value_labels": {"shop": dict(zip(codes, table["shop"], strict=True))}}
        table = table.with_columns(codes)
    with tempfile.TemporaryDirectory() as folder:
        getattr(pyreadstat, writer)(table.to_pandas(), path := Path(folder, "shops"), **options)
        return path.read_bytes()


def by_r(table, separator):
    rows = [(str(number + 1), *row) for number, row in enumerate(table.rows())]
    stream = io.StringIO()
    writer = csv.writer(stream, delimiter=separator, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([table.columns, *rows])
    return stream.getvalue()


def with_subtotals(table, label):
    rows = []
    for (shop,), own in table.group_by("shop", maintain_order=True):
        rows += [*own.rows(), (label.format(shop), round(own["sales"].sum(), 2))]
    return text(table[:0], after=[*rows, ("Grand Total", round(table["sales"].sum(), 2))])


def german(number):
    return f"{number:,.2f}".translate(str.maketrans(",.", ".,"))


WAYS = {
    "tabs": lambda t: text(t, delimiter="\t"),
    "crlf": lambda t: text(t, lineterminator="\r\n"),
    "cr": lambda t: text(t, lineterminator="\r"),
    "quoted": lambda t: text(t, quoting=csv.QUOTE_ALL),
    "thousands": lambda t: text(t, "{:,}".format),
    "dollars": lambda t: text(t, "${:,.2f}".format),
    "quoted decimal commas": lambda t: text(t, german),
    "german excel": lambda t: ("sep=;\n" + text(t, german, delimiter=";")).encode("cp1252"),
    "byte-order mark": lambda t: text(t).encode("utf-8-sig"),
    "unicode text": lambda t: text(t, delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "titles": lambda t: text(t, before=[("Sales by shop", ""), ("As of", "May"), ()]),
    "empty rows": lambda t: text(t).replace("\n7,", "\n\n,\n7,"),
    "stray spaces": lambda t: text(t, " {} ".format, (" shop ", " sales")).replace("\n7", "\n 7 "),
    "capitals": lambda t: text(t, header=("SHOP", "Sales")),
    "trailing commas": lambda t: text(t, lineterminator=",\n"),
    "missing values": lambda t: text(t, after=[("7", "NA"), ("7", "#N/A"), ("NA", ""), ("", 1)]),
    "total": lambda t: text(t, after=[("Total", t["sales"].sum())]),
    "joined files": lambda t: text(t[30:]) + text(t[:30]),
    "gzip": lambda t: gzip.compress(text(t).encode()),
    "parquet": lambda t: written(t, "write_parquet"),
    "json lines": lambda t: written(t, "write_ndjson"),
    "json": lambda t: written(t, "write_json"),
    "xlsx": workbook,
    "arrow": lambda t: written(t, "write_ipc"),
    "zip": lambda t: zipped(text(t)),
    "bzip2": lambda t: bz2.compress(text(t).encode()),
    "xz": lambda t: lzma.compress(text(t).encode()),
    "stata": lambda t: by_readstat(t, "write_dta"),
    "spss": lambda t: by_readstat(t, "write_sav"),
    "spss with value labels": lambda t: by_readstat(t, "write_sav", coded=True),
    "sas": lambda t: by_readstat(t, "write_xport"),
    "json of lists": lambda t: json.dumps(t.to_dict(as_series=False), indent=2),
    **{
        f"json by {orient}": lambda t, orient=orient: t.to_pandas().to_json(orient=orient)
        for orient in ("columns", "index", "split", "table")
    },
    "spaces": lambda t: text(t, delimiter=" "),
    "aligned": lambda t: "".join(
        f"  {json.dumps(a, ensure_ascii=False):14}\t {b:>9} \n" for a, b in [t.columns, *t.rows()]
    ),
    "R": lambda t: by_r(t, " "),
    "R with tabs": lambda t: by_r(t, "\t"),
    "R with commas": lambda t: by_r(t, ","),
    "markdown": lambda t: (
        "```\n" + text(t, delimiter="|").replace("sales\n", "sales\n:--:|---\n") + "```\n"
    ),
    "numpy": lambda t: "# Sales of each shop, in all\n# " + text(t, delimiter=" "),
    "long comments": lambda t: '# shop,sales, and a 5" pipe\n' * 700 + text(t),
    "long titles": lambda t: "Provisional figures\n" * 700 + text(t),
    "units": lambda t: text(t).replace("sales\n", "sales\nname,EUR/m2\n"),
    "widths": lambda t: text(t, delimiter="\t").replace("sales\n", "sales\n15s\t14n\n"),
    "unit in each cell": lambda t: text(t, "{} mg/dL".format),
    "percent signs": lambda t: text(t, "{} %".format),
    "official marks": lambda t: text(t, after=[("7", mark) for mark in (":", "..", "(D)", "[x]")]),
    "note": lambda t: text(t, after=[(), ("Prepared by Ann",), ("Unaudited",)]),
    "note with commas": lambda t: (
        text(t) + "Source: field survey, 2024\nAll in euros, net, rounded\n"
    ),
    "statistics": lambda t: text(t, after=[("Max", 9), ("Average", 5), ("Total:", "64 rows")]),
    "total in Polish": lambda t: text(t, after=[("Razem", round(t["sales"].sum(), 2))]),
    "total on top": lambda t: text(t).replace("sales\n", "sales\nTotal,1\n"),
    "subtotals": lambda t: with_subtotals(t, "{} Total"),
    "subtotals of one name": lambda t: with_subtotals(t, "Total"),
}


@pytest.fixture(scope="module")
def clean(shops):
    result = CliRunner().invoke(main, FIT.split(), text(shops))
    assert len(result.stdout.splitlines()) == 9
    return result.stdout


@pytest.mark.parametrize("way", WAYS)
def test_fit_gives_the_clean_files_result(run, shops, clean, way):
    assert run(FIT, WAYS[way](shops)).stdout == clean


def test_wide_and_counted_tables_too(run, shops, clean):
    doubled = shops.vstack(shops)
    counted = doubled.group_by("shop", "sales").len()
    assert run(f"{FIT} --count len", counted.write_csv()).stdout == run(FIT, text(doubled)).stdout

    wide = shops.with_columns(day=np.arange(64) // 8).pivot("shop", index="day")
    wide.drop("day").write_csv("wide.csv")
    assert run("fit wide.csv --wide").stdout == clean
    sums = wide.drop("day").vstack(wide.drop("day").sum())
    result = run("fit - --wide", sums.write_csv())
    assert result.stdout == clean
    assert "Left out row 10, with totals." in result.stderr


def test_a_code_for_missing_stops_the_command_until_it_is_named(run, shops, clean):
    coded = text(shops, after=[("7", "-99999"), ("NA", "-99999.0")])
    run(FIT, coded, fails="Pass --missing -99999 if it is one")
    assert run(f"{FIT} --missing -99999", coded).stdout == clean
    assert "Read 66 rows" in run(f"{FIT} --missing none", coded).stderr
    with_gap = shops.vstack(shops[:1].with_columns(sales=-9.99))
    assert run(f"{FIT} --missing=-9.99,lost", written(with_gap, "write_parquet")).stdout == clean
    assert run(f"{FIT} --missing lost", text(shops, after=[("7", "lost")])).stdout == clean
