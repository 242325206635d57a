import datetime
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sparseprior as sp
from sparseprior.data.gathering import gather


def entries(rows):
    tally = rows.tally
    values = tally.values if tally.levels is None else tally.levels[tally.values.astype(int)]
    pairs = zip(rows.groups[tally.group].tolist(), values.tolist(), strict=True)
    return dict(zip(pairs, tally.counts, strict=True))


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(["a", "b", "007", "7"]), st.integers(-3, 3)), min_size=1))
def test_rows_are_counted_as_a_counter_would(pairs):
    groups, values = zip(*pairs, strict=True)
    assert entries(gather(values, np.array(groups), kind=None)) == Counter(pairs)


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table, dict])
@pytest.mark.parametrize(
    "labels",
    [
        ("x", "y"),
        (3, 10**12),
        (0.5, 2.5),
        (False, True),
        (datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)),
    ],
)
def test_every_kind_of_table_and_label_with_gaps(table, labels):
    first, second = labels
    data = table({"g": [second, first, None, first, second], "v": [1.0, 2.0, 3.0, None, 1.0]})
    rows = gather("v", "g", data=data, kind=None)
    assert entries(rows) == {(first, 2.0): 1, (second, 1.0): 2}
    assert rows.left_out == 2


@pytest.mark.parametrize(
    "column",
    [
        pd.Series(["b", None, "a"], dtype="category"),
        pl.Series(["b", None, "a"], dtype=pl.Categorical),
        pl.Series(["b", None, "a"], dtype=pl.Enum(["z", "b", "a"])),
        pa.chunked_array([["b", None], ["a"]]).dictionary_encode(),
        ["b", np.nan, "a"],
    ],
)
def test_categories_from_any_source(column):
    assert entries(gather(column, [0, 0, 1], kind=None)) == {(0, "b"): 1, (1, "a"): 1}


def test_several_group_columns_give_tuples():
    data = pl.DataFrame({"a": ["x", "x", "y", None], "b": [2, 1, 1, 1], "v": [1.0, 2, 3, 4]})
    assert gather("v", ["a", "b"], data=data, kind=None).groups.tolist() == [
        ("x", 1),
        ("x", 2),
        ("y", 1),
    ]


def test_a_split_is_a_fair_draw_without_replacement():
    tally = gather([1.0, 2.0, 1.0, 2.0], [0, 0, 1, 1], counts=[3, 1, 3_000, 1_000], kind=None).tally
    many = tally.take(np.tile([0, 1], 1_000))
    drawn, rest = many.split(2, np.random.default_rng(0))
    assert (drawn.rows == 2).all()
    np.testing.assert_array_equal(drawn.plus(rest).counts, many.counts)
    twos = drawn.sums(drawn.counts * (drawn.values == 2)).reshape(-1, 2)
    np.testing.assert_allclose(twos.mean(axis=0), 0.5, atol=0.06)


TABLE = pd.DataFrame(
    {"g": [0, 0, 1, 1], "v": [1.0, 2, 3, 4], "t": pd.date_range("2024", periods=4)}
)


@pytest.mark.parametrize(
    ("values", "groups", "options", "message"),
    [
        ([], [], {}, "no rows"),
        ([np.nan, np.nan], [0, 1], {}, "all 2 have a missing"),
        ([1, 2, 3], [0, 1], {}, "values has 3, groups has 2"),
        ([1, np.inf, 2, 3], TABLE.g, {}, "infinite value in values, at row 1"),
        ([1.5, "oops", 2, 3], TABLE.g, {}, "text in values.*'oops'"),
        (["1.5", "oops", "2.5", "3"], TABLE.g, {}, "text in values.*'oops'"),
        ([1, 2, 3], [0, 0, 0], {}, "only one group"),
        ([1, 2, 3], [0, 1, 2], {}, "Every group has one row"),
        ("w", "g", {"data": TABLE}, "no column 'w'; the columns are 'g', 'v'"),
        ("t", "g", {"data": TABLE}, "dates or times in column 't'"),
        ("v", "g", {}, "pass its table as data="),
        (TABLE.v, TABLE.g, {"counts": [1, -1, 1, 1]}, "whole and not negative; row 1"),
        (TABLE.v, TABLE.g, {"kind": "numbers"}, "kind must be one of"),
        (TABLE.v, TABLE.g, {"support": (3, 1)}, "low end below"),
        (TABLE.v, TABLE.g, {"step": -1}, "step must be"),
    ],
)
def test_bad_input_names_its_cause(values, groups, options, message):
    with pytest.raises(sp.InputError, match=message):
        sp.learn(values, groups, **options)


def test_a_row_of_totals_is_pointed_out():
    values = np.random.default_rng(0).normal(50, 5, 12).round(2)
    rows = gather([*values, values.sum()], [*"aabbccddeeff", "All"], kind=None)
    with pytest.warns(UserWarning, match="'All' adds up all others"):
        rows.warn()
