"""Output that is cut short, too large to hold, or aimed at the wrong place."""

import errno
import os
import subprocess
import sys
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

import click
import polars as pl
import pytest

import sparseprior as sp
from sparseprior.cli import console, main, sample

FIT = "fit shops.csv --group shop --value sales"


@pytest.fixture(autouse=True)
def _files(run, shops):
    shops.write_csv("shops.csv")


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_output_that_is_cut_short_is_an_error(unbuffered):
    resource = pytest.importorskip("resource")
    sp.priors.dirichlet([1, 1]).update([0, 1], ["a", "b"]).save("saved")
    with Path("out.csv").open("wb") as out:
        done = subprocess.run(
            [sys.executable, "-m", "sparseprior", "sample", "saved", "--rows", "1000000"],
            stdout=out,
            stderr=subprocess.PIPE,
            env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2**22, 2**22)),
        )
    assert done.returncode != 0
    assert b"too large" in done.stderr and b"Traceback" not in done.stderr


def test_a_pipe_closed_on_windows_is_a_closed_pipe(monkeypatch):
    monkeypatch.setattr(console, "sys", SimpleNamespace(platform="win32", stdout=sys.stdout))
    with pytest.raises(BrokenPipeError), console.whole_output():
        raise OSError(errno.EINVAL, "Invalid argument")


def test_windows_leaves_a_columns_name_alone(shops, monkeypatch, capsys):
    shops.rename({"sales": "*"}).write_csv("star.csv")
    monkeypatch.setattr(click.core, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr(
        sys, "argv", ["sparseprior", *["fit", "star.csv", "--group", "shop", "--value", "*"]]
    )
    main(standalone_mode=False)
    assert "Read 64 rows" in capsys.readouterr().err


def test_bad_destinations_are_refused_before_any_work(run):
    Path("loop.csv").symlink_to("loop.csv")
    Path("kept.csv").touch(0o444)
    for options, cause in {
        "--out loop.csv": "symbolic links",
        "--out kept.csv": "write-protected",
        "--out Result.csv --save result.CSV": "two outputs",
    }.items():
        assert "Read" not in run(f"{FIT} {options}", fails=cause).stderr


@pytest.mark.parametrize("at_once", [7, 50])
def test_samples_come_in_batches(run, shops, monkeypatch, at_once):
    monkeypatch.setattr(sample, "CELLS_AT_ONCE", at_once)
    run("sample shops.csv --group shop --value sales --rows 20 --out drawn.parquet")
    drawn = pl.read_parquet("drawn.parquet")
    assert drawn["shop"].to_list() == sorted(shops["shop"].unique().to_list() * 20)
    assert drawn["sales"].n_unique() > 150
    run("sample - --wide --rows 30 --out wide.csv", "a,b\n" + "1.5,20.5\n2.25,30\n3,25\n" * 2)
    assert pl.read_csv("wide.csv").shape == (30, 2)


def test_samples_of_durations_are_durations(run, shops):
    spans = (shops["sales"].abs() * 100).round().cast(int) * timedelta(milliseconds=10)
    shops.with_columns(sales=spans).write_parquet("spans.parquet")
    run("sample spans.parquet --group shop --value sales --rows 99 --out drawn.parquet")
    assert 0.7 < pl.read_parquet("drawn.parquet")["sales"].median() / spans.median() < 1.4
