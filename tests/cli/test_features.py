"""Features through the commands."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from worlds import schools

import sparseprior as sp
from sparseprior.data.files import text

FEATURES = ["district", "background", "day", "band", "boarder"]
FIT = f"fit pupils.csv --group school --value score --features {','.join(FEATURES)}"


@pytest.fixture
def table(run):
    table = schools(0, count=40).table
    turn = np.arange(len(table))
    table = table.with_columns(
        pl.col("school").cast(str),
        pl.when(pl.Series(turn % 19 > 0)).then(pl.col("background").round(2)),
        score=(pl.col("score") + turn % 3 + turn % 2).round(2),
        day=pl.Series([date(2024, 1, 1) + timedelta(int(day)) for day in turn % 50]),
        band=pl.Series(np.array(["11-12", "13-14", "15+"])[turn % 3]),
        boarder=pl.Series(turn % 2 == 1).cast(str),
    )
    table.write_csv("pupils.csv")
    return table


def read(result):
    return pl.read_csv(
        result.stdout.encode(), schema_overrides={"group": pl.String, "school": pl.String}
    )


def test_fit_is_the_function_however_the_file_is_saved(run, table, monkeypatch):
    posterior = sp.fit("score", "school", data=table, features=FEATURES, rng=0)
    assert read(run(FIT)).equals(posterior.summary())
    assert read(run(f"{FIT} --adjusted")).equals(posterior.adjusted().summary())
    table.write_excel("pupils.xlsx")
    table.write_csv("german.csv", separator=";", decimal_comma=True, null_value="NA")
    monkeypatch.setattr(text, "BATCH_CHARACTERS", 2_000)
    for name in ("pupils.xlsx", "german.csv"):
        assert read(run(FIT.replace("pupils.csv", name))).equals(posterior.summary())
    assert "The features cut" in run(FIT.replace("fit", "backtest")).stderr


def test_each_row_gets_its_own_figures(run, table):
    typed = table.with_columns(pl.col("boarder") == "true")
    posterior = sp.fit("score", "school", data=typed, features=FEATURES, rng=0)
    posterior.save("saved")
    posterior.prior.save("prior")
    rows = typed.drop("score")[::50].with_columns(pl.col("school").replace("0", "new"))
    rows.write_csv("rows.csv")
    found = read(run("predict saved rows.csv --each-row --quantiles 0.9 --above 2"))
    assert found.columns == ["row", "school", *FEATURES, "mean", "sd", "q0.9", "above_2"]
    assert found["row"].to_list() == list(range(2, 2 + len(rows)))
    np.testing.assert_allclose(found["above_2"], posterior.predict(rows).ccdf(2))
    strangers = posterior.predict(rows.with_columns(school=pl.lit("new")))
    np.testing.assert_allclose(
        read(run("predict prior rows.csv --each-row"))["mean"], strangers.mean()
    )
    assert read(run("predict saved pupils.csv"))["rows"].sum() == 2 * len(table)
    run("predict saved rows.csv --each-row --level 0.9", fails="--each-row takes only")
    run("predict saved - --each-row", rows.drop("band").write_csv(), fails="no column 'band'")
    spoiled = rows.with_columns(background=pl.lit("high")).write_csv()
    run(
        "predict saved - --each-row",
        spoiled,
        fails="Row 2, column 'background': 'high' is not a number",
    )


def test_features_that_cannot_be_read_are_named(run, table):
    run(FIT.replace("band", "score"), fails="the value itself")
    table.with_columns(pl.col("day").dt.strftime("%d/%m/%Y")).write_csv("pupils.csv")
    run(FIT, fails="column 'day'")
