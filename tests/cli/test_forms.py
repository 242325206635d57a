"""Trials, exposure, weights, censoring and ordered labels through the commands."""

import numpy as np
import polars as pl
import pytest
from worlds import FORMS, surveyed

import sparseprior as sp
from sparseprior.data.files import text

TABLE = surveyed()
DAYS = "fit - --group group --value days"


def read(result):
    return pl.read_csv(result.stdout.encode())


def flags(options):
    return " ".join(f"--{name} {','.join(np.ravel(given))}" for name, given in options.items())


def signed(sign):
    return pl.when("open").then(sign + pl.col("days").cast(str)).otherwise("days").alias("days")


@pytest.mark.parametrize("form", FORMS)
def test_each_command_takes_each_form(run, form, monkeypatch):
    value, options = FORMS[form]
    options = {**options, "weights": "weight"}
    posterior = sp.fit(value, "group", data=TABLE, **options, rng=0)
    asked, named = posterior.summary(), f"--group group --value {value} {flags(options)}"
    TABLE.write_parquet("t.parquet")
    TABLE.write_excel("t.xlsx")
    spoken = TABLE.with_columns(pl.col("open").replace_strict({True: "Yes", False: "no"}))
    spoken.write_csv("t.csv", separator=";", decimal_comma=True)
    monkeypatch.setattr(text, "BATCH_CHARACTERS", 20_000)
    for name in ("t.parquet", "t.xlsx", "t.csv"):
        assert read(run(f"fit {name} {named} --save prior --save-posterior saved")).equals(asked)
    assert read(run("predict prior t.csv --report page.html")).equals(asked)
    assert len(read(run("sample saved --rows 3"))) == 180
    assert len(read(run("plan saved --budget 100"))) == 60
    assert "sparseprior" in run(f"backtest t.csv {named}").stdout
    each, laws = read(run("predict saved t.csv --each-row")), posterior.predict(TABLE)
    assert each["q0.5"].to_list() == laws.icdf(0.5).tolist()


def test_a_sign_before_a_value_censors_it(run, monkeypatch):
    monkeypatch.setattr(text, "BATCH_CHARACTERS", 2_000)
    table = TABLE.select("group", "days", "open").sort("open")  # the first batches have no sign
    for sign, side in [(">", "right"), ("< ", "left")]:
        expected = read(run(f"{DAYS} --censored open --censoring {side}", table.write_csv()))
        result = run(DAYS, table.with_columns(signed(sign)).write_csv())
        assert read(result).equals(expected)
        assert "taken as censored" in result.stderr
    lower = table.with_columns(pl.col("days") - pl.col("open")).with_columns(signed("≤"))
    assert read(run(DAYS, lower.write_csv())).equals(expected)
    wide = lower.sort("group").with_columns(turn=pl.int_range(len(table)) % 14)
    wide = wide.pivot("group", index="turn", values="days").drop("turn")
    assert read(run("fit - --wide", wide.write_csv())).equals(expected)


def test_suppressed_counts_may_have_an_exposure(run):
    rng, group = np.random.default_rng(0), np.arange(30).repeat(4)
    years = rng.uniform(1, 4, 120).round(1)
    cases = rng.poisson(rng.gamma(6, 0.5, 30)[group] * years)
    table = pl.DataFrame({"group": group, "years": years, "cases": cases.clip(min=5)})
    table = table.with_columns(small=cases < 5)
    line = "fit - --group group --value cases --exposure years"
    expected = read(run(f"{line} --censored small --censoring left", table.write_csv()))
    typed = pl.when("small").then(pl.lit("<5")).otherwise("cases").alias("cases")
    assert read(run(line, table.with_columns(typed).write_csv())).equals(expected)
    assert expected["mean"].mean() == pytest.approx(cases.sum() / years.sum(), rel=0.1)


def test_ordered_labels_have_a_chance_above(run):
    value, options = FORMS["order"]
    line = f"fit - --group group --value {value} {flags(options)} --above neutral --level 0.9"
    posterior = sp.fit(value, "group", data=TABLE, **options, rng=0)
    assert read(run(line, TABLE.write_csv())).equals(posterior.summary(above="neutral", level=0.9))
    run(line.replace("--above neutral", "--above Neutral"), TABLE.write_csv(), "'Neutral'")


@pytest.mark.parametrize(
    ("options", "rows", "cause"),
    [
        ("--trials n", "a,1,5\n\nb,7,5", "more hits than trials; row 5 has 7 and 5"),
        ("--trials n", "a,<5,9\nb,7,9", "'<5' is not a number"),
        ("--exposure n", "a,1,5\nb,7,long", "Row 4, column 'n': 'long' is not a number"),
        ("--censored n", "a,1,no\nb,7,dead", "Row 4, column 'n': 'dead' does not say"),
        ("--censoring left", "a,1,5\nb,7,5", "goes with --censored"),
        ("--order 1,2", "a,1,5\na,1,5\nb,7,5", "'7' is not among"),
    ],
)
def test_faults_are_named_with_their_row(run, options, rows, cause):
    run(f"fit - --group g --value v {options}", f"A title\ng,v,n\n{rows}\n", cause)
