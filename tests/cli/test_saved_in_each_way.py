"""One table, saved in each of the ways that people, Windows and spreadsheets save it."""

import csv
import gzip
import io

import numpy as np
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
