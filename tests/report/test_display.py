"""Results in a notebook, and as text."""

from dataclasses import replace
from xml.etree import ElementTree

import polars as pl
import pytest

import crowdfit
from crowdfit import Agreement, Annotations, Audit, Comparison


def texts(result):
    """What a notebook shows, which must be made of plain elements only."""
    root = ElementTree.fromstring(result._repr_html_())
    plain = {"div", "p", "table", "thead", "tbody", "tr", "th", "td"}
    assert {one.tag for one in root.iter()} <= plain
    return list(root.itertext())


@pytest.mark.parametrize("kind", ["crowd", "grades", "numbers", "sets", "pairs"])
def test_every_audit_is_short_and_leads_with_its_warnings(reports, kind, markup):
    result = replace(reports[kind].audit, warnings=[f"{markup[0]}\x1b"])
    assert isinstance(result, Audit)
    warning, lines, shown = f"Warning: {markup[0]}\\x1b", repr(result).splitlines(), texts(result)
    assert (lines[1].strip(), shown[0]) == (warning, warning)
    assert f"  Annotators: {result.overview['Annotators']}" in lines
    assert len(lines) < 12
    assert {result.annotators["reason"][0], result.review["reason"][0]} <= set(shown)
    if kind != "pairs":
        assert len(repr(result.agreement)) < 600
        assert f"{result.agreement.headline.value:.3f}" in texts(result.agreement)


def test_agreement_keeps_classes_as_text(markup):
    measured = crowdfit.agreement(Annotations.from_wide([[markup[0]] * 2, ["b", "b"]]))
    assert isinstance(measured, Agreement)
    assert markup[0] in texts(measured)
    assert repr(measured).startswith("Agreement on 2 items\n  Krippendorff's alpha, nominal: 1.000")


def test_a_comparison_shows_its_scores_and_its_failures(markup):
    runs = {
        "method": [markup[0]] * 2 + ["broken"] * 2,
        "split": [0, 1] * 2,
        "accuracy": [0.5, 0.7, None, None],
        "seconds": [1.0] * 4,
        "error": [None, None, markup[1], markup[1]],
    }
    result = Comparison(pl.DataFrame(runs), "accuracy")
    assert {markup[0], "0.600", f"broken failed: {markup[1]}"} <= set(texts(result))
    assert repr(result).startswith("Comparison by accuracy on gold (higher is better)")
