"""The page, in real Chromium."""

import os
import shutil
from base64 import b64decode

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import sparseprior as sp
from sparseprior.report.page import content

OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
NAMES = "tr.group td:first-child"


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if chromium is None and not os.environ.get("CI"):
        pytest.skip("Chromium is not installed.")
    assert chromium, "CI needs Chromium."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def opened(browser, tmp_path):
    """Write and open a report. It must raise no error, and ask for no other file."""
    page, path, trouble = browser.new_page(), tmp_path / "report.html", []
    page.on("pageerror", trouble.append)
    page.on("console", trouble.append)
    page.on("request", lambda request: request.url == path.as_uri() or trouble.append(request))

    def open_report(posterior, backtest=None):
        sp.write_report(posterior, path, backtest)
        page.goto(path.as_uri())
        return page

    yield open_report
    text = page.inner_html("main")
    page.close()
    assert not trouble
    assert "NaN" not in text and "undefined" not in text


@pytest.mark.parametrize("kind", ["numbers", "rounded", "categories", "vectors"])
def test_each_kind_is_drawn_and_its_names_stay_text(opened, posteriors, awkward, kind):
    posterior = posteriors[kind]
    page = opened(posterior)
    assert page.title() == f"{', '.join(posterior.prior.value_names)} by name"
    assert page.locator(NAMES).all_text_contents()[:5] == sorted(awkward)
    for name in awkward:
        page.locator(NAMES).get_by_text(name, exact=True).click()
        assert page.text_content("#chosen .finding") == f"{name}: 12 rows"
    assert page.evaluate("[window.ran, document.images.length]") == [None, 0]
    for part in ("#curve", "#directions", "#chosen", "tr.group"):
        assert page.locator(f"{part} svg .band").count() or kind in ("rounded", "categories")
        expect(page.locator(f"{part} svg").first).to_be_visible()


def test_the_findings_and_the_map(opened, posteriors, backtest):
    page = opened(posteriors["numbers"], backtest)
    assert page.text_content("#backtest .finding") == backtest.verdict
    shown = page.text_content("#scores tbody td:nth-child(3)").split(" ± ")
    expected = backtest.scores["sparseprior"]["quantile_loss"]
    assert list(map(float, shown)) == pytest.approx(expected, abs=1e-3)
    assert "lower" in page.text_content("figcaption .low")
    canvas = page.locator("canvas")
    canvas.click(position={"x": canvas.bounding_box()["width"] - 2, "y": 90})
    assert page.text_content("#chosen .finding").startswith("g3")


def test_five_thousand_groups_can_be_searched_sorted_and_scrolled(opened, posteriors, tmp_path):
    rng, groups = np.random.default_rng(1), np.arange(5000).repeat(4)
    values = rng.normal(rng.uniform(1, 7, 5000)[groups]) + 40 * (groups == 1234)
    page = opened(posteriors["numbers"].prior.update(values, groups))
    assert (tmp_path / "report.html").stat().st_size < 1_500_000
    assert page.locator("tr.group").count() < 30
    page.evaluate("document.querySelector('#scroller').scrollTop = 1e9")
    expect(page.locator(NAMES).last).to_have_text("4999")
    for _ in range(2):
        page.get_by_role("button", name="median").click()
    expect(page.locator(NAMES).first).to_have_text("1234")
    assert float(page.locator("tr.group").first.locator(".high").inner_text()) < 1e-6
    page.get_by_role("searchbox").fill("777")
    assert sorted(page.locator(NAMES).all_text_contents()) == [*(f"{k}777" for k in "1234"), "777"]
    expect(page.locator("#matches")).to_have_text("5 of 5,000")
    expect(page.locator("#cap")).to_be_hidden()


def test_the_cap_is_stated(opened, posteriors, monkeypatch):
    monkeypatch.setattr(content, "MOST_GROUPS", 7)
    page = opened(posteriors["numbers"])
    expect(page.locator("#cap")).to_contain_text("a random 7 of the 40 groups")
    assert page.locator("tr.group").count() == 7


def test_one_group_under_an_exact_prior(opened):
    page = opened(sp.Prior.from_masses([[1, 3], [3, 1]]).update([0, 0], ["only"] * 2))
    assert page.locator("tr.group td").all_text_contents()[:4] == ["only", "2", "0", "70%"]


def test_the_packed_heights_are_the_estimates(posteriors):
    posterior = posteriors["numbers"]
    (picture,) = content.content_of(posterior, None)["pictures"]
    heights = np.frombuffer(b64decode(picture["heights"]), np.uint8).reshape(40, 4, -1)
    masses, low, high, _ = (heights.swapaxes(0, 1) / 255) ** 2 * np.c_[picture["peaks"]]
    edges = picture["start"] + np.arange(picture["size"] + 1)[:, None] * picture["width"]
    np.testing.assert_allclose(
        masses.T, np.diff(posterior.estimate().cdf(edges), axis=0), atol=3e-3
    )
    assert ((low < masses) & (masses < high))[masses > 0.05].all()


def test_a_report_needs_groups(posteriors, tmp_path):
    for wrong in (posteriors["numbers"]["g10"], posteriors["numbers"].prior):
        with pytest.raises(sp.InputError, match="posterior of groups"):
            sp.write_report(wrong, tmp_path / "report.html")
    assert not list(tmp_path.iterdir())
