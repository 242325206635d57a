import io
import json
import zipfile
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from uuid import UUID

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sparseprior as sp
from sparseprior.core import limits
from sparseprior.data.labels import as_array
from sparseprior.storage.archive import MANIFEST

RNG = np.random.default_rng(0)
GROUPS = np.arange(240) % 20
NUMBERS = RNG.normal(GROUPS / 5).round(1)
COLUMNS = {
    "numbers": NUMBERS,
    "categories": np.array(list("abcdef"))[RNG.binomial(5, GROUPS / 20)],
    "vectors": np.column_stack([NUMBERS, RNG.normal(NUMBERS)]),
}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("saved") / "file"


@pytest.fixture(scope="module")
def exact():
    return sp.Prior.from_masses([[0.2, 0.8], [0.7, 0.3]])


@pytest.fixture(scope="module")
def content(exact, path):
    exact.update([0, 1, 1, 0], ["a", "a", "b", "c"]).save(path)
    return path.read_bytes()


def members_of(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_members(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, member in members.items():
            archive.writestr(name, member)


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


@pytest.mark.parametrize("values", COLUMNS.values(), ids=COLUMNS)
def test_a_loaded_posterior_goes_on_as_if_never_saved(path, values):
    prior = sp.learn(values, GROUPS, rng=0)
    prior.save(path)
    first, loaded = path.read_bytes(), sp.load(path)
    assert repr(loaded) == repr(prior)
    loaded.save(path)
    assert path.read_bytes() == first

    loaded.update(values[:100], GROUPS[:100]).save(path)
    later = sp.load(path).update(values[100:], GROUPS[100:])
    at_once, points = prior.update(values, GROUPS), values[:5, None]
    assert np.array_equal(later.estimate().logpdf(points), at_once.estimate().logpdf(points))


@pytest.mark.parametrize(
    "labels",
    [
        ["007", "7", "é\0\n"],
        [-(2**70), 3],
        [1, "2", 1.5, float("inf")],
        [False, True],
        [("a", 1), ("a", (2, date(2024, 1, 1)))],
        [date(2024, 2, 29), datetime(2024, 2, 29, 1), datetime(2024, 2, 29, 2, tzinfo=UTC)],
        [time(1, 2), timedelta(days=3, microseconds=1), Decimal("1.10"), UUID(int=5), b"\xff"],
        np.array(["2024-01-01", "2025-01-01"], "M8[ns]"),
    ],
)
def test_labels_come_back_equal(path, exact, labels):
    groups = labels if isinstance(labels, np.ndarray) else as_array(labels)
    posterior = exact.update([0] * len(labels), groups)
    posterior.save(path)
    assert list(map(repr, sp.load(path))) == list(map(repr, posterior))


def test_only_listed_classes_are_saved(path, exact):
    @dataclass(frozen=True)
    class Tally:
        x: int = 0

    path.write_text("earlier")
    for label in (Fraction(1, 3), Tally()):
        with pytest.raises(sp.InputError, match=f"{type(label).__name__} cannot be saved"):
            exact.update([0], as_array([label])).save(path)
    assert path.read_text() == "earlier"


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b'"version": 3', b'"version": 4', "version 4.*Upgrade"),
        (b'"part": "tally"', b'"part": "Popen"', "'Popen'.*does not know"),
        (b'"left_out": 0', b'"left_out": "0"', "damaged.*left_out"),
        (b'"a", "b", "c"', b'"a", "b"', "damaged.*labels"),
    ],
)
def test_an_edited_manifest_is_refused(path, content, old, new, cause):
    members = members_of(content)
    write_members(path, members | {MANIFEST: members[MANIFEST].replace(old, new)})
    with pytest.raises(sp.InputError, match=cause):
        sp.load(path)


@pytest.mark.parametrize(
    ("field", "array"),
    [
        ("offsets", np.array([0, 9, 3, 4])),
        ("values", np.array([0.0, 1, 1, 7])),
        ("counts", np.array([1.0, 1, 1, -1])),
        ("values", np.array([0.0, 1, 1, np.nan])),
        ("counts", np.array([1, 1, 1, print], object)),
    ],
)
def test_inconsistent_or_pickled_arrays_are_refused(path, content, field, array):
    members = members_of(content)
    rows = json.loads(members[MANIFEST])["content"]["fields"]["rows"]["fields"]
    write_members(path, members | {rows["tally"]["fields"][field]["array"]: npy(array)})
    with pytest.raises(sp.InputError, match="damaged"):
        sp.load(path)


@pytest.mark.parametrize(
    ("limit", "cause"), [("UNPACKED_BYTES", "unpacked"), ("CATEGORIES", "categories")]
)
def test_an_oversized_file_is_refused(path, content, monkeypatch, limit, cause):
    path.write_bytes(content)
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(sp.InputError, match=f"{cause} are more than the limit"):
        sp.load(path)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.data())
def test_damaged_bytes_never_give_another_answer(path, content, data):
    start = data.draw(st.integers(0, len(content)))
    lost = data.draw(st.sampled_from([0, 1, 4, len(content)]))
    path.write_bytes(content)
    expected = sp.load(path).estimate().pmf(0)
    path.write_bytes(content[:start] + data.draw(st.binary(max_size=4)) + content[start + lost :])
    try:
        loaded = sp.load(path)
    except sp.InputError as error:
        assert str(path) in str(error)
    else:
        assert list(loaded) == ["a", "b", "c"]
        assert np.array_equal(loaded.estimate().pmf(0), expected)


NODES = st.recursive(
    st.none() | st.integers() | st.floats() | st.sampled_from(["0.npy", "3.npy", "prior", "x"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["array", "labels", "date", "part", "fields"]), inner)
    ),
    max_leaves=3,
)


def places(node):
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    for key in keys:
        yield node, key
        yield from places(node[key])


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.data())
def test_any_manifest_gives_a_sound_posterior_or_a_clear_error(path, content, data):
    members = members_of(content)
    manifest = json.loads(members[MANIFEST])
    spots = list(places(manifest))
    parent, key = spots[data.draw(st.integers(0, len(spots) - 1))]
    parent[key] = data.draw(NODES)
    write_members(path, members | {MANIFEST: json.dumps(manifest)})
    try:
        loaded = sp.load(path)
    except sp.InputError as error:
        assert str(path) in str(error)
    else:
        assert len(loaded.groups) == len(loaded.rows) == 3
