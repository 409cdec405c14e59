"""The page as a reader meets it, in headless Chromium."""

import shutil

import pytest

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
ROWS = "#annotator-table tr[data-grid]:visible"


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("there is no chromium on PATH")
    with playwright.sync_playwright() as driver:
        launched = driver.chromium.launch(executable_path=chromium, args=FLAGS)
        yield launched
        launched.close()


@pytest.fixture
def page(browser, markup_page):
    """The open page. Any request beyond the file, or any console message, fails the test."""
    opened, requests, messages = browser.new_page(offline=True), [], []
    opened.on("request", lambda request: requests.append(request.url))
    opened.on("console", lambda message: messages.append(message.text))
    opened.on("pageerror", lambda error: messages.append(error.message))
    opened.goto(markup_page.as_uri())
    yield opened
    opened.close()
    assert (requests, messages) == ([markup_page.as_uri()], [])


def column(page, selector):
    return page.locator(f"{ROWS} {selector}").all_text_contents()


def test_markup_stays_text_in_tables_matrices_and_plots(page, markup):
    assert sorted(column(page, ".id")) == sorted(markup)
    page.locator(ROWS).first.click()
    assert page.locator(".detail th[scope=row]").count() == 3
    assert markup[0] in page.locator("#regions").inner_text()
    assert markup[2] in page.locator(".curve").inner_text()
    assert page.locator("img, #injected").count() == 0
    assert page.locator("script").count() == 2
    assert page.evaluate("window.hit") is None


def test_sorting_and_searching(page, markup):
    for descending in (False, True):
        page.get_by_role("button", name="Accuracy").click()
        accuracies = [int(text.split("%")[0]) for text in column(page, ".accuracy")]
        assert len(set(accuracies)) == 4
        assert accuracies == sorted(accuracies, reverse=descending)
    page.get_by_role("searchbox").fill("ONERROR")
    assert column(page, ".id") == [markup[1]]
    page.get_by_role("searchbox").fill("reliable")
    assert column(page, ".verdict") == ["reliable"] * 3


def test_a_phone_needs_no_sideways_scrolling(page):
    page.set_viewport_size({"width": 375, "height": 700})
    page.locator(f"{ROWS} button").first.click()
    assert page.evaluate("document.documentElement.scrollWidth") == 375
