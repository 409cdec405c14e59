import html
import json
import re
import warnings

import numpy as np
import polars as pl
import pytest
from scipy import sparse

import crowdfit
from crowdfit import Annotations, DawidSkene, InputError, audit, simulate, write_report
from crowdfit._audit.classes.review import REASONS
from crowdfit._audit.numbers.findings import REASONS as NUMBER_REASONS
from crowdfit._audit.ordinal import GRADE_REASONS
from crowdfit._audit.sets.review import REASONS as SET_REASONS
from crowdfit._columns.wording import percent
from crowdfit._report.reasons import MEANINGS

TRUTH = np.arange(300) % 3


@pytest.fixture
def read(tmp_path):
    """Writes a report and returns the text that a reader sees."""

    def write(y, model=None, X=None, **summary):
        with warnings.catch_warnings(action="ignore", category=crowdfit.CrowdfitWarning):
            result = audit(model or DawidSkene().fit(y), y, X)
        write_report(result, tmp_path / "report.html", summary=summary or None)
        page = (tmp_path / "report.html").read_text("utf-8")
        visible = re.sub(r"<(script|style|nav).*?</\1>|<[^>]+>", " ", page, flags=re.DOTALL)
        return " ".join(html.unescape(visible).split())

    return write


@pytest.fixture(scope="module")
def y():
    return simulate.confusion_annotators(TRUTH, [0.9, 0.9, 0.85, 1 / 3], random_state=0)


def test_findings_come_first_and_state_the_figures(read, y):
    text, model = read(y), DawidSkene().fit(y)
    findings = text[text.index("Findings") : text.index("What was read")]
    assert f"alpha is {crowdfit.krippendorff_alpha(y):.2f}" in findings
    assert f"in doubt on {np.sum(model.proba_.max(axis=1) < 0.9)} items" in findings
    assert "3 of 4 annotators are rated reliable" in findings
    assert "Cannot be told from guessing: '3'" in findings
    assert "simulated" not in text


def test_the_summary_supplies_the_run(read, y):
    text = read(y, method="my-method", simulated=True, output_format="parquet", warnings=["Mind."])
    for expected in ("my-method", "labels are simulated", "review.parquet", "Warning: Mind."):
        assert expected in text


def test_without_a_summary_the_labels_own_log_is_used(read, y):
    text = read(Annotations.from_frame(pl.concat([y.to_frame(), y.to_frame()[:7]])))
    for expected in ("Rows read 1,207", "Dropped: exact repeat 7", "DawidSkene", "audit.review"):
        assert expected in text


def test_a_large_crowd_with_many_classes_keeps_the_page_small(read, tmp_path):
    accuracies = np.r_[1 / 30, np.linspace(0.7, 0.95, 999)]
    truth = np.arange(8000) % 30
    y = simulate.confusion_annotators(truth, accuracies, labels_per_item=4, random_state=0)
    read(y, output_format="csv")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert len(json.loads(re.search('"annotator-data">(.*?)</script>', page)[1])["ids"]) == 1000
    assert "guessing would give" in page
    assert len(page) < 500_000


def test_a_busy_poor_annotator_does_more_harm_than_a_worse_idle_one(read):
    y = simulate.confusion_annotators(TRUTH, [0.9, 0.9, 0.9, 0.1, 0.5], random_state=0)
    votes = y.to_frame().filter(pl.col("item") < 290 - 260 * (pl.col("annotator") == 3))
    votes = pl.concat([votes, y.to_frame().filter(pl.col("item") >= 290, annotator=4)])
    text = read(Annotations.from_frame(votes))
    assert "Annotators '4' and '3' do the most harm." in text
    right = re.search(
        r"'4' gave 300 labels, more than anyone else, and is right on about (\d+)", text
    )
    assert int(right[1]) == pytest.approx(50, abs=7)


def test_near_copies_are_shown_as_groups(read):
    y = simulate.confusion_annotators(np.arange(600) % 3, [0.8] * 5 + [0.55] * 2, random_state=0)
    votes = y.to_frame()
    copies = [
        votes.filter(annotator=source).with_columns(pl.col("annotator") + step)
        for source, step in ((5, 10), (5, 20), (6, 10))
    ]
    y = Annotations.from_frame(pl.concat([votes, *copies]))
    text = read(y, crowdfit.AutoAggregator().fit(y))
    assert "5 annotators form 2 groups of near-copies." in text
    groups = re.search(r"Expected ([\d ]+) 3 30% 100% \d+% ([\d ]+) 2 20% 100%", text).groups()
    assert [set(group.split()) for group in groups] == [{"5", "15", "25"}, {"6", "16"}]


def test_the_consensus_is_never_folded_into_the_other_votes(read):
    votes = list("aabbccddef")
    table = [[label] * 10 for label in "abcdef"] + [votes]
    y = Annotations.from_wide(table)
    model = DawidSkene().fit(y)
    model.proba_[-1] = [0.1, 0.1, 0.1, 0.1, 0.1, 0.5]
    assert "a *2 b *2 c *2 f *1 +3 for others" in read(y, model).replace("\xd7", "*")


def test_every_reason_is_explained(reports):
    reasons = {
        *REASONS,
        *GRADE_REASONS,
        *NUMBER_REASONS,
        *SET_REASONS,
        *reports["pairs"].audit.review["reason"],
    }
    assert reasons <= set(MEANINGS)


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ([["a", None], [None, "b"]], "no item has two labels to compare"),
        ([["a"], ["b"]], "2 labels on 2 items from 1 annotator,"),
        ([["a", "b"]], "The vote is tied on 1 item."),
        ([["a", "a"], ["b", "b"], [None, None]], "Items without a label 1"),
        ([["a", "a"], ["b", "b"]] * 20, "Two annotators cannot show which of them is right."),
        ([[True, True, False], [False] * 3], "True"),
        ([["a\u202e\x00", "b", "b"]], "a\\u202e\\x00"),
    ],
)
def test_tiny_and_odd_inputs_give_a_page(read, table, expected):
    text = read(Annotations.from_wide(table))
    assert expected in text
    assert not re.search(r"\b(nan|inf)\b", text)


def test_gold_for_every_item_leaves_no_queue(read, y):
    text = read(y.with_gold(dict(enumerate(TRUTH))))
    assert "Gold settles every item." in text
    assert "On gold" in text


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, lambda X: X[:, :1]])
def test_only_maps_that_show_something_are_drawn(read, y, form):
    X = form(np.eye(3)[TRUTH] + np.random.default_rng(0).normal(0, 0.1, (300, 3)))
    model = crowdfit.MALFC().fit(X, y)
    flat, speckled = np.full(300, 0.9), np.random.default_rng(0).random(300)
    model.predict_reliability = lambda _: np.c_[flat, speckled, flat, 0.2 + 0.7 * (TRUTH == 0)]
    text = read(y, model, X)
    assert "the same 300 items on the first two principal components" in text
    assert re.findall(r"Component 2 Annotator (\d)", text) == ["3"]
    assert f"classifier is right on about {percent(model.held_out_['accuracy'])} of new" in text
    model.predict_reliability = lambda _: np.c_[flat, speckled, flat, flat]
    assert "Component 1" not in read(y, model, X)


def test_a_queued_item_shows_its_text_from_a_list_of_strings(read, y):
    texts = [f"{('dull plot', 'fine acting', 'odd film')[label]} indeed" for label in TRUTH]
    assert "fine acting indeed" in read(y, crowdfit.MALFC(cv=0).fit(texts, y), texts)


def test_the_harm_of_a_rater_of_numbers_is_given_in_their_unit(read):
    values = 10 * TRUTH[:, None] + np.random.default_rng(0).normal(0, [1, 1, 1, 4], (300, 4))
    y = Annotations.from_wide(values + np.array([0, 0, 0, 3]), kind="numeric")
    text = read(y, crowdfit.NumericAggregator().fit(y))
    off = re.search(r"'3' gave 300 labels and is typically off by ([\d.]+)\.", text)
    assert float(off[1]) == pytest.approx(5, abs=0.6)


def test_an_empty_answer_is_shown_in_words(read):
    y = Annotations.from_wide([["a", "[]", "a|b"], ["b", "b", "b"]] * 9, kind="multi-label")
    text = read(y, crowdfit.MultiLabelAggregator().fit(y))
    assert "no class \N{MULTIPLICATION SIGN}1" in text
    assert "[]" not in text


def test_other_columns_of_an_export_stay_out(run, tmp_path, y):
    y.to_frame().with_columns(email=pl.lit("someone@example.org")).write_csv(tmp_path / "in.csv")
    run("aggregate", tmp_path / "in.csv", "--out", tmp_path, "--method", "majority")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "in.csv" in page
    assert "example.org" not in page
    assert str(tmp_path) not in page


def test_markup_is_escaped_and_folders_are_left_out(markup_page, markup):
    page = markup_page.read_text("utf-8")
    assert not any(text in page for text in markup)
    assert "someone" not in page


def test_a_model_in_place_of_an_audit_is_refused(y, tmp_path):
    with pytest.raises(InputError, match=r"crowdfit\.audit"):
        write_report(DawidSkene().fit(y), tmp_path / "report.html")
