"""Labels keep their value and their type, from the table to the summary and the saved file."""

import tracemalloc
import warnings
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import sparseprior as sp
from sparseprior.cli import main
from sparseprior.data.gathering import gather

PRIOR = sp.priors.dirichlet([1, 1])
YORK = ZoneInfo("America/New_York")
# The clocks go back at 06:00 UTC, so the first two are both 01:30.
NIGHT = [datetime(2024, 11, 3, hour, 30, tzinfo=UTC).astimezone(YORK) for hour in (5, 6, 7)]
TICKS = np.datetime64("2024-03-01", "ns") + np.arange(3)
LONG = [10**18 + offset for offset in range(3)]
UNSIGNED = [1, 2**64 - 2, 2**64 - 1]

POLARS = {
    "decimal": pl.Series(list(map(Decimal, LONG)), dtype=pl.Decimal(38, 0)),
    "cents": pl.Series([Decimal("0.10"), Decimal("0.20"), Decimal("3.00")], dtype=pl.Decimal(9, 2)),
    "128 bits": pl.Series([2**100 + offset for offset in range(3)], dtype=pl.Int128),
    "unsigned 128 bits": pl.Series([1, 2**128 - 2, 2**128 - 1], dtype=pl.UInt128),
    "unsigned": pl.Series(UNSIGNED, dtype=pl.UInt64),
    "bytes": pl.Series([1, 2, 3], dtype=pl.Int8),
    "single": pl.Series([0.1, 0.2, 0.3], dtype=pl.Float32),
    "zoned": pl.Series(NIGHT),
    "ticks": pl.Series(TICKS),
    "zoned ticks": pl.Series(TICKS).dt.replace_time_zone("Asia/Tokyo"),
    "milliseconds": pl.Series(NIGHT).cast(pl.Datetime("ms")),
    "spans": pl.Series(TICKS - TICKS[0]),
    "dates": pl.Series([date(2024, 1, day) for day in (1, 2, 3)]),
    "enum": pl.Series(["a", "b", "c"], dtype=pl.Enum(["z", "a", "b", "c"])),
    "categorical": pl.Series(["a", "b", "c"], dtype=pl.Categorical),
}
PANDAS = {
    "nullable": pd.Series(LONG, dtype="Int64"),
    "unsigned": pd.Series(UNSIGNED, dtype="UInt64"),
    "decimal": pd.Series(list(map(Decimal, LONG))),
    "128 bits": pd.Series([2**100 + offset for offset in range(3)]),
    "uuid": pd.Series([UUID(int=number) for number in range(3)]),
    "zoned": pd.Series(NIGHT),
    "ticks": pd.Series(TICKS),
    "zoned ticks": pd.Series(TICKS).dt.tz_localize("Asia/Tokyo"),
    "months": pd.Series(pd.period_range("2024-01", periods=3, freq="M")),
    "quarters": pd.Series(pd.period_range("2024Q1", periods=3, freq="Q-MAR")),
    "intervals": pd.Series(pd.interval_range(0.5, 3.5)),
    "days": pd.Series(pd.interval_range(pd.Timestamp("2024-01-01"), periods=3, closed="left")),
    "cut": pd.Series(pd.cut([1, 5, 9], [0, 3, 6, 10, 20])),
    "ordered": pd.Series(pd.Categorical([1, 2, 3], [1, 2, 3, 4], ordered=True)),
}
ARROW = {
    name: pa.chunked_array([POLARS[name].to_arrow()])
    for name in ("decimal", "unsigned", "zoned", "ticks", "zoned ticks", "dates")
}
COLUMNS = [
    pytest.param(table, column, id=f"{table.__module__.partition('.')[0]} {name}")
    for table, columns in ((pl.DataFrame, POLARS), (pd.DataFrame, PANDAS), (pa.table, ARROW))
    for name, column in columns.items()
]


def taken(column, positions):
    """None makes a missing label."""
    if isinstance(column, pd.Series):
        return column.reindex([-1 if at is None else at for at in positions]).reset_index(drop=True)
    return column.gather(positions) if isinstance(column, pl.Series) else column.take(positions)


def assert_same(found, expected):
    if isinstance(expected, pd.Series):
        pd.testing.assert_series_equal(found, expected, check_names=False)
    elif isinstance(expected, pl.Series):
        assert found.equals(expected, check_dtypes=True)
    else:
        assert found.equals(expected)


@pytest.mark.filterwarnings("ignore::sparseprior.MissingRowsWarning")
@pytest.mark.parametrize("keys", ["g", ["g", "h"]])
@pytest.mark.parametrize(("table", "column"), COLUMNS)
def test_labels_survive_saving_and_later_rows(table, column, keys, tmp_path):
    def rows(*positions):
        return table({"g": taken(column, list(positions)), "h": ["x"] * 4, "v": [0, 1, 0, 1]})

    PRIOR.update("v", keys, data=rows(2, 0, None, 2)).save(tmp_path / "saved")
    summary = sp.load(tmp_path / "saved").update("v", keys, data=rows(1, 2, 1, 2)).summary()
    assert np.asarray(summary["rows"]).tolist() == [1, 2, 4]
    assert_same(summary["group" if keys == "g" else "g"], column)


@pytest.mark.parametrize(
    "labels",
    [
        [*LONG, np.nan],
        [*UNSIGNED, None],
        [*LONG[:2], 0.5],
        [-1, *UNSIGNED[1:]],
        [(one, 0.5) for one in LONG],
        NIGHT,
        pd.Index([*LONG, None], dtype="Int64"),
        pd.array([*LONG, None]),
        pa.array([*LONG, None]),
    ],
    ids=lambda labels: type(labels).__name__,
)
def test_no_container_merges_labels(labels):
    assert len(gather(np.zeros(len(labels)), labels, kind=None).groups) == 3


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(-(2**70), 2**70) | st.integers(2**63 - 2, 2**63 + 2), min_size=1))
def test_any_integers_come_back_exactly(labels):
    first = PRIOR.update([0] * len(labels), labels)
    assert list(first.update([1], [0])) == sorted({0, *labels})


def test_each_of_the_two_half_past_ones_finds_its_group():
    posterior = PRIOR.update([0, 1, 1], pl.Series([NIGHT[0], NIGHT[1], NIGHT[1]]))
    assert [posterior[moment].rows for moment in NIGHT[:2]] == [1, 2]
    assert posterior[NIGHT[1].astimezone(UTC)].rows == posterior[pd.Timestamp(NIGHT[1])].rows == 2


def test_long_decimals_stay_apart_as_categories():
    rows = gather(POLARS["decimal"], [0, 0, 0], kind="categorical")
    assert rows.tally.levels.tolist() == LONG


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        (7, "7"),
        ("007", 7),
        (7.0, "7"),
        (True, "true"),
        (date(2024, 1, 2), "2024-01-02"),
        (date(2024, 1, 2), datetime(2024, 1, 2)),
        (datetime(2024, 1, 2, 3), datetime(2024, 1, 2, 3, tzinfo=UTC)),
        (("a", 7), ("a", "7")),
        (b"a", "a"),
    ],
)
def test_labels_that_differ_only_in_type_are_refused(earlier, later):
    with pytest.raises(sp.InputError, match="differ only in type"):
        PRIOR.update([0], [earlier]).update([1], [later])
    with pytest.raises(sp.InputError, match="differ only in type"):
        PRIOR.update([0, 1], [earlier, later])


def test_other_mixtures_of_labels_are_fine():
    posterior = PRIOR.update([0], [7]).update([1], [7.0]).update([1, 1], ["new", "New"])
    assert (len(posterior), posterior[7].rows) == (3, 2)


def test_groups_come_in_the_order_asked_and_still_take_rows(tmp_path):
    posterior = PRIOR.update([0, 1, 1, 0, 0, 0], list("abbccc"))
    picked = posterior[["c", "a", "b"]]
    assert picked.summary()["group"].to_list() == list(posterior[pd.Series(list("cab"))])
    assert (list(picked), picked.rows.tolist()) == (["c", "a", "b"], [3, 1, 2])
    np.testing.assert_allclose(picked.estimate().pmf(1), [1 / 5, 1 / 3, 3 / 4])
    picked.save(tmp_path / "saved")
    later = sp.load(tmp_path / "saved").update([1, 1, 1], list("abc"))
    np.testing.assert_allclose(later.estimate().pmf(1), [2 / 4, 4 / 5, 2 / 6])


def test_columns_are_matched_by_name():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=200), "y": rng.normal(100, 1, 200)})
    table = table.assign(g=np.arange(200) % 5, h=np.arange(200) % 2)
    posterior = sp.fit(["x", "y"], ["g", "h"], data=table, rng=0)
    straight = posterior.update(["x", "y"], ["g", "h"], data=table).summary()
    assert posterior.update(table[["y", "x"]], table[["h", "g"]]).summary().equals(straight)
    fresh = posterior.prior.update(["y", "x"], ["g", "h"], data=table)
    assert fresh.summary().equals(posterior.summary())
    law = posterior.prior.estimate()
    np.testing.assert_array_equal(law.logpdf(table[["y", "x"]]), law.logpdf(table.values[:, :2]))
    with pytest.raises(sp.InputError, match="do not match the earlier"):
        posterior.update(["y", "h"], ["g", "h"], data=table)


def test_series_with_different_indexes_are_refused():
    table = pd.DataFrame({"v": [1, 0, 1], "g": list("abc")}, index=[5, 6, 7])
    shuffled = table["v"].sort_values()
    for values, groups, data in [
        (shuffled, table["g"], None),
        (shuffled, "g", table),
        ("v", "g", {"v": shuffled, "g": table["g"]}),
    ]:
        with pytest.raises(sp.InputError, match="different indexes"):
            PRIOR.update(values, groups, data=data)
    assert len(PRIOR.update(table["v"], pd.Index(table["g"]))) == 3


def test_a_subclass_of_a_pandas_table_is_one():
    class Places(pd.DataFrame):
        @property
        def _constructor(self):
            return Places

        @property
        def _constructor_sliced(self):
            return type("Column", (pd.Series,), {})

    table = Places({"v": [0, 1], "g": ["a", "b"]})
    for posterior in (PRIOR.update("v", "g", data=table), PRIOR.update(table["v"], table["g"])):
        assert posterior.summary()["group"].tolist() == ["a", "b"]


def test_a_long_label_costs_only_its_length():
    labels = ["x" * 100_000, *map(str, range(2_000))]
    gather([0], ["a"], kind=None)
    tracemalloc.start()
    gather(np.zeros(len(labels)), labels, kind=None)
    gather(np.zeros(len(labels)), [(label, 1) for label in labels], kind=None)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**7


def test_a_category_that_no_row_has_is_named():
    posterior = sp.fit(["good", "poor"] * 20, np.arange(40) // 5, rng=0)
    with pytest.raises(sp.InputError, match="no category 'Good'; did you mean 'good'"):
        posterior.summary(categories=["Good"])
    with pytest.warns(UserWarning, match="'god'.*nearest known are 'good'"):
        posterior.pmf_interval("god")
    with warnings.catch_warnings(action="error"):
        posterior.update(["fair"], [0]).summary(categories=["fair"])
    with pytest.raises(sp.InputError, match="only in type"):
        PRIOR.estimate().pmf("1")


def test_durations_are_seconds_everywhere():
    seconds = np.random.default_rng(0).gamma(9, 5, 120).round(2)
    groups, spans = np.arange(120) // 6, pd.to_timedelta(seconds * 100, unit="ms").round("ms") * 10
    expected = sp.fit(seconds, groups, rng=0).summary(above=[60])
    for values in (spans, spans.to_numpy(), pl.Series(spans), list(spans.to_pytimedelta())):
        posterior = sp.fit(values, groups, rng=0)
        found = posterior.summary(above=[timedelta(minutes=1)])
        assert pl.DataFrame(found).equals(expected)
    law = posterior.estimate()
    np.testing.assert_array_equal(law.cdf(np.timedelta64(1, "m")), law.cdf(60))
    hour = timedelta(hours=1)
    bounded = sp.learn(spans, groups, support=(None, hour), step=hour / 360_000, rng=0)
    assert bounded.estimate().cdf(3600) == 1


DAYS = [date(2024, 1, 1) + timedelta(day) for day in range(60)]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (DAYS, "dates or times"),
        (pl.Series(DAYS), "dates or times"),
        (pd.Series(pd.to_datetime(DAYS, utc=True)), "dates or times"),
        (pd.period_range("2020", periods=60, freq="M"), "dates or times"),
        (list(map(str, DAYS)), "written as text"),
        ([day.strftime("%b %d, %Y") for day in DAYS], "written as text"),
        ([f"{number / 4} mg/dL" for number in range(60)], "written as text"),
        ([f"${number}" for number in range(60)], "written as text"),
        ([f"{number / 4}" for number in range(60)], "written as text"),
        ([f"0:{number:02}:30" for number in range(60)], "written as text"),
    ],
    ids=lambda given: given if isinstance(given, str) else str(given[1]),
)
def test_measurements_are_not_taken_for_categories(values, cause):
    with pytest.raises(sp.InputError, match=cause):
        gather(values, np.arange(60) // 6, kind=None)
    assert len(gather(values, np.arange(60) // 6, kind="categorical").tally.levels) == 60


@pytest.mark.parametrize(
    "pattern", ["{:05}", "SKU-{}", "E11.{}", "737-{}00", "#{}", "{0} Road {0}", "May{}x", "PT{}-A"]
)
def test_labels_with_digits_are_still_categories(pattern):
    values = [pattern.format(number) for number in range(60)]
    assert len(gather(values, np.arange(60) // 6, kind=None).tally.levels) == 60
    doses = gather(["0.5 mg", "1 mg"] * 30, np.arange(60) // 6, kind=None)
    assert len(doses.tally.levels) == 2


@pytest.mark.parametrize(("table", "column"), COLUMNS)
def test_the_commands_find_saved_labels_in_a_text_file(table, column, tmp_path):
    def run(*line):
        result = CliRunner().invoke(main, list(map(str, line)), catch_exceptions=False)
        assert not result.exit_code, result.stderr
        return result.stdout

    PRIOR.update("v", "g", data=table({"g": column, "v": [0, 1, 0]})).save(saved := tmp_path / "s")
    run("sample", saved, "--rows", 2, "--out", later := tmp_path / "later.csv")
    summary = pl.read_csv(run("predict", saved, later).encode(), columns="rows")
    assert summary["rows"].to_list() == [3, 3, 3]
