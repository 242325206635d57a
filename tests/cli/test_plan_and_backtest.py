import io
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import sparseprior as sp

COLUMNS = "--group shop --value sales"


@pytest.fixture(scope="module")
def posterior(shops):
    return sp.learn("sales", "shop", data=shops, rng=0).update("sales", "shop", data=shops)


@pytest.fixture(autouse=True)
def files(run, shops, posterior):
    shops.write_csv("shops.csv")
    posterior.save("shops.posterior")
    posterior.prior.save("shops.prior")


def table_of(result):
    return pl.read_parquet(io.BytesIO(result.stdout_bytes))


def test_backtest_is_the_function(run, shops):
    result = run(f"backtest shops.csv {COLUMNS} --rows 3 --seed 2 --format parquet")
    expected = sp.backtest("sales", "shop", data=shops, rows=3, rng=2)
    assert_frame_equal(table_of(result), expected.table())
    assert expected.verdict in result.stderr


def test_a_prior_gives_its_curve_and_the_rows_of_a_new_group(run, posterior):
    result = run("plan shops.prior --tv 0.05 --format parquet")
    assert table_of(result)["tv"].to_list() == list(posterior.prior.learning_curve().values)
    assert f"about {posterior.prior.rows_needed(0.05).total:,} rows" in result.stderr
    assert "That is extrapolated" in result.stderr


@pytest.mark.parametrize(
    ("options", "target"),
    [
        ("--width 0.2 --at 500", {"width": 0.2, "at": 500}),
        ("--width 300 --quantile 0.9 --level 0.8", {"width": 300, "quantile": 0.9, "level": 0.8}),
    ],
)
def test_groups_get_the_rows_that_they_need(run, posterior, options, target):
    table = table_of(run(f"plan shops.posterior {options} --format parquet"))
    assert table["additional"].to_list() == list(posterior.rows_needed(**target).additional)


def test_a_target_out_of_reach_is_said_to_be(run):
    result = run("plan shops.posterior --tv 0.00001 --format parquet")
    assert "For 8 the target is out of reach" in result.stderr
    assert table_of(result)["total"].null_count() == 8


def test_a_budget_is_spent_in_full(run):
    table = table_of(run(f"plan shops.csv {COLUMNS} --budget 101 --format parquet"))
    assert table["new_rows"].sum() == 101
    assert (table["after"] < table["now"]).all()


def test_an_interval_may_be_for_a_category(run):
    sp.priors.dirichlet([1, 1]).save("coin.prior")
    table = table_of(run("plan coin.prior --at 1 --format parquet"))
    assert table["width"][0] == pytest.approx(0.9, abs=0.05)


def test_fit_reports_with_a_backtest_and_predict_without(run):
    run(f"fit shops.csv {COLUMNS} --report fit.html")
    run("predict shops.posterior --report predict.html")
    assert '"finding":' in Path("fit.html").read_text(encoding="utf-8")
    assert '"backtest":null' in Path("predict.html").read_text(encoding="utf-8")


def test_two_groups_get_a_report_but_no_backtest(run, shops):
    shops.filter(pl.col("shop").is_in(["7", "007"])).write_csv("two.csv")
    assert "needs three groups" in run(f"fit two.csv {COLUMNS} --report two.html").stderr
    assert "<title>sales by shop</title>" in Path("two.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("plan shops.prior --tv 0.1 --budget 5", "only one of"),
        ("plan shops.prior --width 0.1", "--at VALUE or --quantile P"),
        ("plan shops.prior --tv 0.1 --at 3", "go with --width"),
        ("plan shops.prior --at late", "must be a number"),
        ("plan shops.prior --budget 5", "add a TABLE"),
        (f"plan shops.csv {COLUMNS} --out shops.csv", "is an input"),
        (f"backtest shops.csv {COLUMNS} --out shops.csv", "is an input"),
        (f"fit shops.csv {COLUMNS} --report shops.csv", "is an input"),
        ("predict shops.posterior --report shops.posterior", "is an input"),
        ("demo --report nowhere/demo.html", "no folder"),
    ],
)
def test_mistakes_are_named(run, line, message):
    run(line, fails=message)
