import io
import subprocess
import sys
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import sparseprior as sp
from sparseprior.cli import console, main
from sparseprior.core import progress
from sparseprior.data import excerpt
from sparseprior.data.files import typed

COLUMNS = "--group shop --value sales"


@pytest.fixture
def saved_shops(run, shops):
    shops.write_csv("shops.csv")
    shops.write_parquet("shops.parquet")


def table_of(result):
    return pl.read_parquet(io.BytesIO(result.stdout_bytes))


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "sparseprior", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "predict" in done.stdout
    assert not {"numpy", "polars", "rich"} & set(done.stderr.split())


def test_every_listed_command_has_help(run):
    for name in main.list_commands(None):
        assert f"{name} [OPTIONS]" in run(f"{name} --help").stdout


def test_demo_shows_estimates_and_credits_its_data(run):
    result = run("demo")
    assert "327,346 rows in 5,706 groups" in result.stderr
    assert "Bureau of Transportation Statistics" in result.stderr
    assert result.stdout.count("% to ") == 10


def test_fit_is_learn_update_and_summary(run, shops, saved_shops):
    options = "--quantiles 0.1 --above 0,500 --level 0.8 --support -5000,inf --step 0.01 --seed 4"
    result = run(f"fit shops.csv {COLUMNS} {options} --format parquet")
    prior = sp.learn("sales", "shop", data=shops, support=(-5000, None), step=0.01, rng=4)
    posterior = prior.update("sales", "shop", data=shops)
    expected = posterior.summary(quantiles=[0.1], above=[0, 500], level=0.8, rng=4)
    assert table_of(result).equals(expected)
    assert "64 rows in 8 groups" in result.stderr


def test_a_table_too_large_to_hold_is_read_twice(run, shops, saved_shops, monkeypatch):
    monkeypatch.setattr(typed, "BATCH_ROWS", 10)
    monkeypatch.setattr(excerpt, "MOST_HELD", 20)
    monkeypatch.setattr(excerpt, "SAMPLED_GROUPS", 5)
    result = run(f"fit - {COLUMNS} --save p --format parquet", Path("shops.parquet").read_bytes())
    assert table_of(result).equals(sp.load("p").update("sales", "shop", data=shops).summary())


def test_tomorrows_rows_give_the_result_of_all_rows_at_once(run, shops):
    numbered = shops.with_columns(
        shop=np.arange(64) % 8 + np.arange(64) // 60 * 9, region=pl.lit("=N")
    )
    numbered[:40].write_parquet("monday.parquet")
    numbered[40:].write_csv("tuesday.csv")
    numbered.write_parquet("both.parquet")
    first = run(
        "fit monday.parquet --group region,shop --value sales --save p --save-posterior mon"
    )
    assert run("predict mon").stdout == first.stdout
    later = run("predict mon tuesday.csv --save-posterior tue").stdout
    assert later == run("predict p both.parquet").stdout == run("predict tue").stdout
    assert later.splitlines()[1].startswith("'=N,0,8,")


def test_a_posterior_made_from_pandas_is_read(run, shops):
    frame = shops.to_pandas()
    sp.learn("sales", "shop", data=frame, rng=0).update("sales", "shop", data=frame).save("p")
    run("predict p --out summary.json")
    assert pl.read_json("summary.json")["rows"].to_list() == [8] * 8


def test_categories_learned_as_numbers_are_found_in_text(run, shops):
    rated = shops.with_columns(sales=(pl.col("sales") // 800).cast(int))
    rated.write_parquet("rated.parquet")
    rated.write_csv("rated.csv")
    fitted = run(f"fit rated.parquet {COLUMNS} --kind categorical --categories 1 --save p")
    assert run("predict p rated.csv --categories 1").stdout == fitted.stdout


@pytest.mark.parametrize("values", ["units", "size", "sales,units"])
def test_samples_have_the_inputs_columns_and_types(run, shops, values):
    table = shops.with_columns(
        pl.col("sales").cast(pl.Float32),
        day=date(2024, 1, 1),
        units=(pl.col("sales") / 100).cast(pl.Int16),
        size=pl.when(pl.col("sales") > 900).then(pl.lit("L")).otherwise(pl.lit("S")),
    ).cast({"size": pl.Enum(["S", "L"])})
    table.write_parquet("t.parquet")
    line = f"sample t.parquet --group shop,day --value {values} --rows 200 --format parquet"
    drawn = table_of(run(line))
    assert drawn.schema == table.select("shop", "day", *values.split(",")).schema
    assert drawn["shop"].value_counts()["count"].to_list() == [200] * 8
    last = pl.col(values.split(",")[-1]).to_physical()
    means = dict(drawn.group_by("shop").agg(last.mean()).rows())
    assert means["Besançon"] > means["007"]


def test_samples_follow_the_seed_and_a_wide_layout(run):
    wide = "a,b,c\n1,10,20\n2,11,22\n3,12,\n"
    first, again, other = (run(f"sample - --wide --seed {s}", wide).stdout for s in (0, 0, 1))
    assert first == again != other
    assert pl.read_csv(first.encode()).schema == dict.fromkeys("abc", pl.Int64)


def test_samples_of_a_saved_posterior_alone(run):
    prior = sp.Prior.from_masses([[1.0, 0.0], [0.0, 1.0]])
    prior.update([1]).save("one")
    prior.update([1, 0], ["a", "b"]).save("two")
    assert run("sample one --rows 2").stdout.split() == ["value", "1", "1"]
    assert run("sample two --rows 1").stdout.split() == ["group,value", "a,1", "b,0"]


def test_dimension_of_a_saved_prior(run):
    sp.priors.gaussian_location(k=2, d=5).save("p")
    assert table_of(run("dimension p --format parquet"))["k"][0] == pytest.approx(2, abs=0.4)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"fit absent.csv {COLUMNS}", "absent.csv: No such file"),
        (f"fit . {COLUMNS}", "directory"),
        ("fit shops.csv --group shop", "--value"),
        ("fit shops.csv --group shop --value shop", "asked for twice"),
        ("fit shops.parquet --group store --value sales", "no column 'store'"),
        (f"fit shops.csv {COLUMNS} --support 0", "two numbers"),
        (f"fit shops.csv {COLUMNS} --support 0,1", "support"),
        (f"fit shops.csv {COLUMNS} --quantiles 50", "between 0 and 1"),
        (f"fit shops.csv {COLUMNS} --above many", "list of numbers"),
        (f"fit shops.csv {COLUMNS} --encoding klingon", "no encoding"),
        (f"fit shops.csv {COLUMNS} --encoding ascii", "--encoding"),
        (f"fit shops.csv {COLUMNS} --out a.xlsx", "Cannot write .xlsx"),
        (f"fit shops.csv {COLUMNS} --out nowhere/a.csv", "no folder"),
        (f"fit shops.csv {COLUMNS} --out a.csv --save a.csv", "two outputs"),
        (f"fit shops.csv {COLUMNS} --out ./shops.csv", "would be overwritten"),
        (f"sample shops.csv {COLUMNS} --out link.csv", "would be overwritten"),
        ("predict shops.csv shops.parquet", "not a saved prior"),
        ("predict p", "add a TABLE"),
        ("sample p shops.csv --step 1", "already"),
        (f"fit p {COLUMNS}", "where a table is expected"),
    ],
)
def test_mistakes_get_a_message_and_change_nothing(run, saved_shops, line, cause):
    sp.Prior.from_masses([[0.5, 0.5]]).save("p")
    Path("link.csv").hardlink_to("shops.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    run(line, fails=cause)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_terminal_sees_progress(monkeypatch):
    terminal = io.StringIO()
    monkeypatch.setattr(terminal, "isatty", lambda: True, raising=False)
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setenv("TERM", "xterm")
    with console.progress_bars():
        progress.ticker("Counting sheep", 2)()
    assert "Counting sheep" in terminal.getvalue()
    assert "50%" in terminal.getvalue()


@pytest.mark.parametrize("ending", ["csv", "parquet", "jsonl"])
@pytest.mark.parametrize(
    "command",
    [
        "fit {table} --group {g},{h} --value {v} --count {n}",
        "sample {table} --group {g} --value {v}",
        "sample {table} --group {g} --value {h}",
        "sample {table} --wide --value {v},{n}",
    ],
)
def test_a_column_may_be_named_like_a_pattern(run, shops, ending, command):
    table = shops.select(g="shop", h=pl.lit("x"), v="sales", n=pl.int_range(pl.len()) % 3 + 1)
    write = {"csv": "write_csv", "parquet": "write_parquet", "jsonl": "write_ndjson"}[ending]

    def result(spelling):
        names = {name: spelling.format(name) for name in table.columns}
        getattr(table.rename(names), write)(f"table.{ending}")
        return run(command.format(table=f"table.{ending}", **names)).stdout

    assert result("^{}$").replace("^", "").replace("$", "") == result("{}")
