"""The report in a real browser, at desk and phone widths and on paper."""

import re
import shutil

import pytest
from report.test_lead import three_columns
from report.test_report import (
    ODD_NAMES,
    audit_html,
    audit_without_decisions,
    large_audit,
    small_audit,
    with_failed_check,
)

playwright = pytest.importorskip("playwright.sync_api")
CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium on PATH")

REPORTS = {
    "2 groups, 5 columns": lambda: audit_html(large_audit(2, 5)),
    "12 groups, 40 columns": lambda: audit_html(large_audit()),
    "large numbers": lambda: audit_html(audit_without_decisions()),
    "odd names": lambda: audit_html(large_audit(names=ODD_NAMES), [dict(zip(ODD_NAMES, ODD_NAMES, strict=True))]),
}
SMALLEST_TEXT = """() => Math.min(...[...document.querySelectorAll("main *")]
    .filter(each => each.textContent.trim()).map(each => parseFloat(getComputedStyle(each).fontSize)))"""
COLLISIONS = """() => [...document.querySelectorAll(".ticks, .graph")].flatMap(chart =>
    [...chart.querySelectorAll("span, .node")].map(each => each.getBoundingClientRect()).filter(box => box.width)
    .filter((box, n, all) => n && all[n - 1].right > box.left && all[n - 1].bottom > box.top)).length"""
UNFOLD = """() => document.querySelectorAll("details").forEach(each => each.open = true)"""
SPILLS = """() => [...document.querySelectorAll("main, td, th, .node, .label, .tile, figure")]
    .filter(each => each.scrollWidth > each.clientWidth + 1).map(each => each.textContent.slice(0, 60))"""


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser):
    with browser.new_context(offline=True) as context:
        yield context.new_page()


@pytest.mark.parametrize("name", REPORTS)
def test_it_fits_and_needs_nothing_else(page, name):
    events = []
    for event in ("request", "console", "pageerror"):
        page.on(event, lambda happened: events.append(happened))
    page.set_content(REPORTS[name]())
    page.evaluate(UNFOLD)
    for width in (1280, 768, 375):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate(SPILLS) == []
        assert page.evaluate(COLLISIONS) == 0
        assert page.evaluate(SMALLEST_TEXT) >= 12
    assert page.title().startswith("Audit of")
    assert events == []


def test_the_verdict_and_a_failed_check_are_on_the_first_screen_and_the_rest_is_folded(page):
    page.set_content(audit_html(with_failed_check(three_columns())))
    assert len(page.inner_text("main").split()) < 200
    assert page.locator("figure:visible").count() == 1
    for width, selector in ((1280, "#verdict"), (375, ".fault")):
        page.set_viewport_size({"width": width, "height": 800})
        box = page.locator(selector).bounding_box()
        assert box["y"] + box["height"] <= 800


def test_bars_are_drawn_to_scale(page):
    page.set_content(audit_html(large_audit(2, 5)))
    page.evaluate(UNFOLD)
    first, second = (
        page.locator("#split .bar", has_text=f"column_{n}").locator(".fill").bounding_box() for n in (0, 1)
    )
    zero = page.locator("#split .zero").first.bounding_box()["x"]
    assert first["x"] + first["width"] == pytest.approx(zero, abs=1)
    assert second["x"] == pytest.approx(zero, abs=1)
    assert second["width"] / first["width"] == pytest.approx(0.7, abs=0.01)


def test_what_is_folded_prints_on_a_few_a4_pages(page):
    page.set_content(audit_html(small_audit()))
    sizes = re.findall(rb"/MediaBox \[0 0 ([\d.]+) ([\d.]+)\]", page.pdf(prefer_css_page_size=True))
    assert 4 <= len(sizes) <= 8
    assert [float(side) for side in sizes[0]] == pytest.approx([595, 842], abs=2)
