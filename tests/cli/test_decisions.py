"""The commands that decide give what the methods give."""

import polars as pl
import pytest
from worlds import surveyed

import sparseprior as sp

TABLE = surveyed(20).with_columns(half=pl.int_range(pl.len()) % 2)
NAMED = "t.csv --group group --value days"


def read(result):
    return pl.read_csv(result.stdout.encode())


@pytest.fixture
def posterior(run):
    TABLE.write_csv("t.csv")
    run(f"fit {NAMED} --save prior --save-posterior saved")
    return sp.fit("days", "group", data=TABLE, rng=0)


def test_compare_rank_and_flag(run, posterior):
    found = read(run("compare saved --first g1 --second g2 --statistic q0.9"))
    assert found.row(0) == ("g1", "g2", *posterior.compare("g1", "g2", "q0.9"))
    ranks = posterior.rank("above_100", 3, lowest=True).sort("rank")
    assert read(run(f"rank {NAMED} --statistic above_100 --top 3 --lowest")).equals(ranks)
    flags = read(run("flag prior t.csv --below 120 --fdr 0.1"))
    assert flags["chance"].is_sorted(descending=True)
    assert flags.sort("group").equals(posterior.flag(below=120, fdr=0.1))
    pair = "compare t.csv --group group,half --value days --first g1,0 --second g1,1"
    assert 0 < read(run(pair))["chance"][0] < 1


def test_drift_lists_the_changed_first_and_the_new_last(run, posterior):
    later = "group,days\n" + "g1,50\ng1,90\nnew,5\n" + "g2,2000\n" * 5
    found = read(run("drift saved -", later))
    assert found["group"].to_list() == ["g2", "g1", "new"]
    expected = posterior.drift("days", "group", data=pl.read_csv(later.encode()))
    assert found.sort("group").equals(expected.fill_nan(None))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("compare saved --first G1 --second g2", "the nearest are 'g1'"),
        ("rank saved --statistic p95", "no statistic 'p95'"),
        ("flag saved", "one limit"),
        ("flag saved --above high", "must be a number"),
        ("drift prior t.csv", "no group's past"),
        ("drift saved", "needs a TABLE"),
    ],
)
def test_slips_are_named(run, posterior, line, cause):
    run(line, fails=cause)
