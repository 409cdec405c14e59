"""The page as a reader meets it, in headless Chromium."""

import shutil

import polars as pl
import pytest

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
ROWS = "#annotator-table > tbody > tr:not(.detail)"
KINDS = ["crowd", "grades", "numbers", "sets", "pairs"]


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


@pytest.fixture(scope="module")
def tab(browser):
    """The one tab, with its requests and its console."""
    opened, requests, messages = browser.new_page(offline=True), [], []
    opened.on("request", lambda request: requests.append(request.url))
    opened.on("console", lambda message: messages.append(message.text))
    opened.on("pageerror", lambda error: messages.append(error.message))
    return opened, requests, messages


@pytest.fixture
def visit(tab, reports, markup_page):
    """Opens a report afresh. Any request beyond the file, or console message, fails the test."""
    page, requests, messages = tab
    paths = {name: report.path for name, report in reports.items()} | {"markup": markup_page}
    requests.clear()
    messages.clear()

    def open_report(name):
        page.set_viewport_size({"width": 1200, "height": 800})
        page.emulate_media(color_scheme="light")
        page.goto(paths[name].as_uri())
        return page

    yield open_report
    assert (len(requests), messages) == (1, [])


def column(page, title):
    return page.locator(f'{ROWS} > [data-title="{title}"]').all_text_contents()


def ids(table):
    return table["annotator"].cast(str).to_list()


def sort_by(page, title):
    page.locator("#annotator-table > thead").get_by_text(title, exact=True).click()


def test_markup_stays_text_in_tables_matrices_and_plots(visit, markup):
    page = visit("markup")
    assert sorted(column(page, "Annotator")) == sorted(markup)
    page.locator(ROWS).first.click()
    assert page.locator(".detail th[scope=row]").count() == 3
    assert markup[0] in page.locator("#regions").inner_text()
    assert markup[2] in page.locator(".curve").inner_text()
    queued = page.locator("#review-table button").first
    queued.click()
    item = queued.text_content().removesuffix(markup[1])
    assert page.locator("blockquote").first.inner_text() == f"{' '.join(markup)} of item {item}."
    page.locator("#search").fill("ONERROR")
    assert column(page, "Annotator") == [markup[1]]
    assert page.locator("img, #injected").count() == 0
    assert page.locator("script").count() == 2
    assert page.evaluate("window.hit") is None
    assert page.locator("h1 + #warnings").is_visible()


def test_anyone_of_10_000_is_found_and_the_exact_id_comes_first(visit, reports):
    page, people = visit("crowd"), reports["crowd"].audit.annotators
    assert reports["crowd"].path.stat().st_size < 700_000
    for wanted in ("637", "0", ids(people)[-1]):
        page.locator("#search").fill(wanted)
        found = column(page, "Annotator")
        assert found[0] == wanted
        expected = [one for one in ids(people) if wanted in one]
        assert set(found) <= set(expected)
        assert len(found) == min(len(expected), 100)
        assert page.locator("#matches").text_content() == f"{len(expected):,} of 10,000"


def test_the_table_filters_by_verdict_and_number_of_labels(visit, reports):
    page, people = visit("crowd"), reports["crowd"].audit.annotators
    page.locator("#verdict-filter").select_option("too-few-labels")
    page.locator("#fewest-labels").fill("4")
    page.locator("#most-labels").fill("5")
    expected = ids(people.filter(pl.col("labels").is_between(4, 5), verdict="too-few-labels"))
    assert page.locator("#matches").text_content() == f"{len(expected):,} of 10,000"
    assert column(page, "Annotator") == expected[:100]
    page.locator("#more").click()
    assert column(page, "Annotator") == expected[:200]
    page.locator("#most-labels").fill("")
    page.locator("#verdict-filter").select_option("random")
    assert column(page, "Annotator") == ids(people.filter(verdict="random"))


def test_sorting_covers_every_row_and_returns_to_the_top(visit, reports):
    page, people = visit("crowd"), reports["crowd"].audit.annotators
    box = page.locator("#annotator-view .scroll")
    for descending in (False, True):
        assert box.evaluate("box => { box.scrollTop = 900; return box.scrollTop }") == 900
        sort_by(page, "Labels")
        assert box.evaluate("box => box.scrollTop") == 0
        expected = people.sort("labels", descending=descending, maintain_order=True)
        assert column(page, "Annotator") == ids(expected)[:100]
    assert "A high spammer score is good" in page.locator("#annotators").inner_text()


@pytest.mark.parametrize(
    ("kind", "title"), [("grades", "Bias"), ("numbers", "Bias"), ("pairs", "Reliability")]
)
def test_every_kind_sorts_by_value_and_searches(visit, reports, kind, title):
    page, people = visit(kind), reports[kind].audit.annotators
    sort_by(page, title)
    shown = [float(text.split()[0]) for text in column(page, title)]
    assert shown == pytest.approx(sorted(people[title.lower()]), abs=0.006)
    page.locator("#search").fill("reliable")
    assert set(column(page, "Annotator")) == set(ids(people.filter(verdict="reliable")))


@pytest.mark.parametrize("kind", KINDS)
def test_a_queued_entry_opens_to_who_voted_what(visit, reports, kind):
    page, report = visit(kind), reports[kind]
    first, votes = report.audit.review.row(0, named=True), report.y.to_frame()
    if kind == "pairs":
        pair = [first["left"], first["right"]]
        votes = votes.filter(pl.col("left").is_in(pair), pl.col("right").is_in(pair))
    else:
        votes = votes.filter(item=first["item"])
    detail = page.locator("#review-table .detail").first
    assert not detail.is_visible()
    page.locator("#review-table button").first.press("Enter")
    shown = detail.locator(".voter").evaluate_all(
        """voters => voters.map(voter => [
            +voter.text, voter.closest("dd").previousElementSibling.firstChild.textContent])"""
    )
    expected = sorted(
        (who, f"{label:.12g}" if kind == "numbers" else str(label))
        for who, label in votes["annotator", "label"].rows()
    )
    assert expected
    assert sorted(shown) == [list(vote) for vote in expected]
    assert f"{first['reason'].capitalize()}. " in detail.inner_text()
    detail.locator(".voter").first.click()
    assert column(page, "Annotator")[0] == str(shown[0][0])


@pytest.mark.parametrize("kind", ["markup", *KINDS])
def test_contents_and_phone_width(visit, kind):
    page = visit(kind)
    listed = page.eval_on_selector_all("nav a", "links => links.map(a => [a.hash, a.text])")
    assert listed == page.eval_on_selector_all(
        "section", "all => all.map(one => ['#' + one.id, one.querySelector('h2').textContent])"
    )
    page.set_viewport_size({"width": 375, "height": 700})
    for table in ("annotator-table", "review-table"):
        page.evaluate(f"document.querySelector('#{table} .opens')?.click()")
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    lost = page.eval_on_selector_all(
        "[data-title], .ranking td",
        """cells => cells.filter(cell => !cell.offsetWidth
            || cell.getBoundingClientRect().right > innerWidth).map(cell => cell.outerHTML)""",
    )
    assert lost == []


def test_the_keyboard_can_skip_a_table(visit):
    page = visit("grades")
    page.locator("#most-labels").press("Tab")
    assert page.evaluate("document.activeElement.text") == "Skip this table"
    page.keyboard.press("Enter")
    page.keyboard.press("Tab")
    assert page.evaluate("document.activeElement.closest('section').id") in ("similarity", "review")


def test_the_theme_follows_the_system_until_it_is_switched(visit):
    page = visit("grades")

    def brightness():
        colours = page.evaluate(
            "['backgroundColor', 'color'].map(key => getComputedStyle(document.body)[key])"
        )
        return ["light" if int(colour[4:].split(",")[0]) > 128 else "dark" for colour in colours]

    assert brightness() == ["light", "dark"]
    page.emulate_media(color_scheme="dark")
    assert brightness() == ["dark", "light"]
    page.wait_for_selector("#theme[aria-pressed=true]")
    page.locator("#theme").click()
    assert brightness() == ["light", "dark"]


def test_grids_name_their_axes_and_have_a_colour_scale(visit):
    page = visit("grades")
    page.locator(ROWS).first.click()
    for place in ("#classes", "#annotator-table .detail"):
        assert page.locator(f"{place} .axis-name").all_inner_texts() == [
            "Label given",
            "True class",
        ]
        assert page.locator(f"{place} .scale").is_visible()
    assert page.locator("#similarity .scale").is_visible()
