"""The page, in real Chromium."""

import os
import re
import shutil

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from playwright.sync_api import expect, sync_playwright
from polars.testing import assert_frame_equal
from worlds import FEATURES, schools, surveyed

import sparseprior as sp
from sparseprior.cli import main
from sparseprior.report.page import content

OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
NAMES, CHOSEN = "#groups tbody .name", "#chosen .finding"
KINDS = ["numbers", "rounded", "zeros", "rates", "categories", "ordered", "vectors"]
ASKED = {
    "numbers": {"above": [4], "quantiles": [0.1, 0.95], "level": 0.8},
    "zeros": {"above": [0]},
    "categories": {"categories": ["$title São"]},
    "ordered": {"above": ["neutral"], "categories": ["never"]},
}
ROWS = """() => [...document.querySelectorAll('#groups tbody tr')].map((row) => [
    row.querySelector('.name').textContent,
    [...row.querySelectorAll('[data-figure]')].map(
        (cell) => [cell.dataset.figure, ...[...cell.children].map((part) => part.textContent)]),
])"""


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

    def open_report(posterior, backtest=None, **options):
        if posterior is not None:
            sp.write_report(posterior, path, backtest, **options)
        page.goto(path.as_uri())
        return page

    yield open_report
    text = page.inner_html("main")
    page.close()
    assert not trouble
    assert "NaN" not in text and "undefined" not in text


def agrees(text, value):
    """Whether the text is the value, rounded at its last digit."""
    if isinstance(value, str):
        return text == value
    digits = text.replace("\u2212", "-").replace(",", "").removesuffix("%")
    scaled = value * (100 if text.endswith("%") else 1)
    return abs(float(digits) - scaled) <= 0.501 * 10.0 ** -len(
        digits.partition(".")[2]
    ) + 1e-4 * abs(scaled)


def type_in(page, box, text):
    """Key by key, since `page.fill` would pass by the page's handlers of keys."""
    page.click(box)
    page.keyboard.press("ControlOrMeta+A")
    page.keyboard.press("Backspace")
    page.keyboard.type(text)
    expect(page.locator(box)).to_have_value(text)


def pick(page, name):
    type_in(page, "#search", name)
    page.press("#search", "Enter")
    expect(page.locator(CHOSEN)).to_have_text(name)


def tips(page, within="#pictures"):
    return page.locator(f"{within} [data-tip]").evaluate_all(
        "all => all.map(one => one.dataset.tip)"
    )


@pytest.mark.parametrize("kind", KINDS)
def test_every_figure_is_the_summarys(opened, posteriors, kind, tmp_path):
    posterior, asked = posteriors[kind], {"level": 0.9, **ASKED.get(kind, {})}
    page, summary = opened(posterior, **asked), posterior.summary(**asked)
    expected, seen = {row["group"]: row for row in summary.to_dicts()}, set()
    for option in (0, page.locator("#figure option").count() - 1):
        page.select_option("#figure", index=option)
        page.press("#groups table", "Home")
        for _ in range(-(-len(posterior) // 14)):
            for group, cells in page.evaluate(ROWS):
                for name, value, *ends in cells:
                    ends = (
                        zip(("_low", "_high"), ends[0].split(" to "), strict=True)
                        if any(ends)
                        else ()
                    )
                    for suffix, text in [("", value), *ends]:
                        assert agrees(text, expected[group][name + suffix]), (group, name, text)
                        seen.add((group, name + suffix))
            page.press("#groups table", "PageDown")
    left_out = r"group|radius|p_unseen" + "|sd|q0.*" * (kind == "rates")
    shown = [name for name in summary.columns if not re.fullmatch(left_out, name)]
    assert seen == {(group, name) for group in expected for name in shown}
    own = expected[page.text_content(CHOSEN)]
    for line in page.locator("#chosen tbody tr").all():
        assert agrees(
            line.locator("td").first.text_content(), own[line.get_attribute("data-figure")]
        )
    with page.expect_download() as waiting:
        page.click("#download")
    saved = pl.read_csv(waiting.value.path())
    assert_frame_equal(saved[shown], summary[shown], check_dtypes=False, abs_tol=1e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_nothing_is_cut_off_on_a_phone_or_on_paper(opened, posteriors, backtest, kind):
    page = opened(posteriors[kind], backtest)
    faults = """() => {
        const boxes = (selector) => [...document.querySelectorAll(selector)]
            .map((node) => [node, node.getBoundingClientRect()]).filter(([, box]) => box.width);
        const outside = boxes('section :is(td, th, svg, li, canvas, .finding)').filter(
            ([node, box]) => box.right > node.closest('section').getBoundingClientRect().right);
        const cut = boxes('section, th').filter(
            ([node]) => node.scrollWidth > node.clientWidth + 1);
        const covered = boxes('section').filter(([one, a]) => boxes('section').some(([other, b]) =>
            one !== other && a.left < b.right && b.left < a.right
            && a.top < b.bottom && b.top < a.bottom));
        return [...outside, ...cut, ...covered].map(([node]) => node.outerHTML.slice(0, 80));
    }"""
    for media, width in [("print", 688), ("screen", 390)]:
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 900})
        page.wait_for_function("() => new Promise((done) => requestAnimationFrame(done))")
        assert page.evaluate(faults) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width


@pytest.mark.parametrize("kind", ["numbers", "categories", "vectors"])
def test_names_stay_text(opened, posteriors, awkward, kind):
    page = opened(posteriors[kind])
    assert page.title() == f"{', '.join(posteriors[kind].prior.value_names)} by name"
    for name in awkward:
        pick(page, name)
    assert page.evaluate("[window.ran, document.images.length]") == [None, 0]


def test_the_chosen_group_has_its_rank_its_needs_and_its_rivals(opened, posteriors):
    posterior = posteriors["numbers"]
    page, ranks = opened(posterior), posterior.rank().filter(group="g20").row(0, named=True)
    pick(page, "g21")
    page.click("#keep")
    pick(page, "g20")
    rank, _, low, high = map(int, re.findall(r"\d+", page.text_content("#rank")))
    assert rank == ranks["rank"]
    assert [low, high] == pytest.approx([ranks["rank_low"], ranks["rank_high"]], abs=1)
    more = posterior.rows_needed(0.05).additional[list(posterior).index("g20")]
    assert f"about {more:,.0f} more" in page.text_content("#needed")
    chance = float(page.text_content(".chance").removesuffix("%")) / 100
    assert chance == pytest.approx(posterior.compare("g20", "g21").chance, abs=0.04)
    assert page.locator("#pictures path.line.kept0").count() == 1
    link = page.get_attribute("#link", "href")
    page.goto(page.url.partition("#")[0])
    expect(page.locator(".chance")).to_have_count(0)
    page.goto(page.url + link)
    expect(page.locator(CHOSEN)).to_have_text("g20")
    expect(page.locator("#comparisons")).to_contain_text("g21")


def test_charts_give_true_chances_on_hover(opened, posteriors):
    page = opened(posteriors["zeros"])
    pick(page, "g10")
    estimate, (zero, *bins) = posteriors["zeros"]["g10"].estimate(), tips(page)
    assert agrees(re.search(r"exactly zero: (\S+)", zero)[1], estimate.pmf(0))
    for tip in bins[:5]:
        low, high, chance = re.match(r"g10, ([\d.]+)(?: to ([\d.]+))?: (\S+)", tip).groups()
        assert float(low) > 0
        assert agrees(chance, np.ptp(estimate.cdf([float(low) - 0.05, float(high or low)])))
    page.locator("#pictures .spot").nth(2).hover()
    expect(page.locator("#tip")).to_have_text(bins[2])


def test_all_groups_together_are_drawn_at_their_true_height(opened, posteriors):
    posterior = posteriors["numbers"].prior.update(np.linspace(-30, 40, 200), ["wide"] * 200)
    page = opened(posterior)
    areas = []
    for name in ("chosen", "together"):
        path = page.get_attribute(f"#pictures .line.{name}", "d")
        x, y = np.array(re.findall(r"([\d.]+),([\d.]+)", path), float).T
        areas.append(np.trapezoid(158 - y, x))  # the axis is at 158
    assert areas[1] == pytest.approx(areas[0], rel=0.06)


def test_a_group_is_drawn_with_its_own_likeliest_categories(opened):
    rng, group = np.random.default_rng(0), np.arange(60).repeat(12)
    places = np.where(group == 0, 99, rng.integers(40, size=len(group))).astype(str)
    page = opened(sp.fit(places, group, rng=0))
    pick(page, "0")
    assert tips(page)[0].startswith("0, 99: ")


@pytest.fixture(scope="module")
def crowd(posteriors):
    rng, groups = np.random.default_rng(1), np.arange(3000).repeat(4)
    values = (
        rng.normal(rng.uniform(1, 7, 3000)[groups]) + 400 * (groups == 1234) + 9 * (groups == 77)
    )
    return posteriors["numbers"].prior.update(values, np.char.add("AB-", groups.astype(str)))


def test_thousands_of_groups_are_searched_sorted_and_walked(opened, crowd, tmp_path):
    page = opened(crowd)
    assert (tmp_path / "report.html").stat().st_size < 3_000_000
    assert page.locator("#unusual li").first.inner_text().split()[:2] == ["AB-1234", "higher"]
    expect(page.locator(CHOSEN)).to_have_text("AB-1234")
    expect(page.locator("#pictures")).to_contain_text("All groups together lie off this chart")
    assert page.locator("#groups .off").count() >= 1
    assert page.locator("#groups tbody :is(button, a, input, [tabindex])").count() == 0
    page.press("#groups table", "ArrowDown")
    expect(page.locator(CHOSEN)).to_have_text("AB-77")
    page.press("#groups table", "End")
    expect(page.locator("#matches")).to_contain_text("to 3,000 of 3,000")
    page.click("#by-group")
    expect(page.locator(NAMES).nth(10)).to_have_text("AB-10")
    type_in(page, "#search", "ab 277")
    expect(page.locator("#matches")).to_have_text("1 to 11 of 11")
    page.press("#search", "Enter")
    expect(page.locator(CHOSEN)).to_have_text("AB-277")
    type_in(page, "#least", "5")
    expect(page.locator("#matches")).to_have_text("No group here matches.")


def test_past_the_cap_extreme_groups_stay_and_a_search_says_why(opened, crowd, monkeypatch):
    monkeypatch.setattr(content, "MOST_GROUPS", 200)
    page, table = opened(crowd), crowd.summary().sort("mean")
    expect(page.locator("#notice")).to_contain_text("lists 200 of the groups")
    assert page.locator("#highest a").all_text_contents() == table["group"][::-1][:5].to_list()
    assert page.locator("#lowest a").all_text_contents() == table["group"][:5].to_list()
    pick(page, table["group"][0])
    expect(page.locator("#rank")).to_contain_text("Rank 3,000 of 3,000")
    expect(page.locator("#left-out")).to_be_hidden()
    type_in(page, "#search", table["group"][1_500])
    expect(page.locator("#left-out")).to_contain_text("2,800 that were left out")


def test_the_search_box_takes_keys_and_tab_leaves_it(opened, posteriors):
    page = opened(posteriors["numbers"])
    type_in(page, "#search", "g17")
    expect(page.locator(NAMES)).to_have_text(["g17"])
    page.keyboard.press("Tab")
    expect(page.locator("#search")).not_to_be_focused()


def test_the_findings_agree_with_one_another(opened, posteriors, backtest):
    page = opened(posteriors["numbers"], backtest)
    assert page.text_content("#lead .finding").startswith("Yes. The mean runs from")
    assert page.text_content("#backtest .finding").endswith(backtest.against_alone)
    shown = page.text_content("#scores tbody td:nth-child(3)").split(" ± ")
    assert all(map(agrees, shown, backtest.scores["sparseprior"]["quantile_loss"]))
    assert re.search(r"with 32 \(extrapolated\)", page.text_content("#curve .finding"))
    canvas = page.locator("canvas")
    canvas.click(position={"x": canvas.bounding_box()["width"] - 4, "y": 120})
    assert page.text_content(CHOSEN).startswith("g3")
    assert page.text_content('tr[aria-selected="true"] .name') == page.text_content(CHOSEN)
    alike = sp.fit(np.random.default_rng(0).normal(size=900), np.arange(900) % 60, rng=0)
    assert opened(alike).text_content("#lead .finding").startswith("Not clearly.")
    expect(page.locator("#ways")).to_be_hidden()


def test_features_are_shown(opened):
    posterior = sp.fit("score", "school", data=schools(0, 60).table, features=FEATURES, rng=0)
    page, effect = opened(posterior.adjusted()), posterior.prior.effects()["background"]
    expect(page.locator("#effects .finding")).to_contain_text("Yes, background most of all.")
    expect(page.locator("#notice")).to_contain_text("like for like")
    shown = [tip.split()[1] for tip in tips(page, "#effects svg")]
    assert len(shown) == len(effect.effect)
    assert all(map(agrees, shown, effect.effect))


def test_the_command_passes_its_questions_on(opened, tmp_path):
    surveyed().write_csv(tmp_path / "t.csv")
    options = "--group group --value days --censored open --above 60 --level 0.8 --seed 3"
    files = [str(tmp_path / "t.csv"), "--report", str(tmp_path / "report.html")]
    summary = pl.read_csv(
        CliRunner().invoke(main, ["fit", *options.split(), *files]).stdout.encode()
    )
    page, top = opened(None), summary.sort("above_60").row(-1, named=True)
    expect(page.locator("#lead .finding")).to_contain_text("share above 60")
    expect(page.locator("#notice")).to_contain_text("extrapolated")
    low = page.text_content("#highest small").split(" to ")[0]
    assert agrees(low, top["above_60_low"])


def test_one_group_under_an_exact_prior(opened):
    page = opened(sp.Prior.from_masses([[1, 3], [3, 1]]).update([0, 0], ["only"] * 2))
    assert page.locator("#groups td span").all_text_contents()[:3] == ["2", "0", "70%"]


def test_a_report_needs_groups(posteriors, tmp_path):
    for wrong in (posteriors["numbers"]["g10"], posteriors["numbers"].prior):
        with pytest.raises(sp.InputError, match="posterior of groups"):
            sp.write_report(wrong, tmp_path / "report.html")
    assert not list(tmp_path.iterdir())
