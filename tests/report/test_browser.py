import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.report.conftest import HOSTILE

BROWSER = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not BROWSER, reason="needs Chromium on PATH, or named in CHROMIUM")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=BROWSER, args=quiet)


@pytest.fixture
def visit(browser, tmp_path):
    """Open a page, and afterwards check that it made no noise and asked for nothing."""
    page, events = browser.new_page(), []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda message: events.append(message))
    page.on(
        "request",
        lambda r: r.url.startswith("data:") or r.url == page_path.as_uri() or events.append(r),
    )
    page_path = tmp_path / "page.html"

    def open_page(text, width=1200):
        page_path.write_text(text, encoding="utf-8")
        page.set_viewport_size({"width": width, "height": 900})
        page.goto(page_path.as_uri())
        return page

    yield open_page
    page.close()
    assert events == []


def hover_over_a_row(page):
    canvas = page.locator("#space")
    box = canvas.bounding_box()
    for step in range(1, 400):
        canvas.hover(
            position={
                "x": box["width"] * (step * 0.618 % 1),
                "y": box["height"] * (step * 0.414 % 1),
            }
        )
        if page.locator("#tip").is_visible():
            return page.locator("#tip")
    raise AssertionError("No row answered.")


def test_sorting(visit, report):
    page = visit(report.html)
    for expected in (["68", "123", "153"], ["153", "123", "68"]):
        page.locator("#classes th", has_text="Rows").first.click()
        assert page.locator("#classes td:nth-child(2)").all_inner_texts() == expected
    assert set(page.locator("#classes td:first-child").all_inner_texts()) == set(HOSTILE.values())


def test_hovering_and_colouring(visit, report):
    page = visit(report.html)
    pictures = set()
    for choice in ("tier", "hardness", "forest", "class"):
        page.select_option("#colour", choice)
        pictures.add(page.evaluate("document.getElementById('space').toDataURL()"))
    assert len(pictures) == 4
    assert set(page.locator("#legend span").all_inner_texts()) == set(HOSTILE.values())
    label, row, *cells = hover_over_a_row(page).inner_text().splitlines()
    assert label == report.samples.loc[int(row.split()[1].rstrip(",")), "class"]
    assert any(cell.startswith("<img src=x>:") for cell in cells)


def test_images_on_a_narrow_screen(visit, image_report):
    page = visit(image_report.html, width=360)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
    assert hover_over_a_row(page).locator(".thumb").is_visible()


def test_inline_in_a_notebook(visit, report):
    frame = visit(report._repr_html_()).frame_locator("iframe")
    assert frame.locator("#legend span").first.inner_text() == "easy"
