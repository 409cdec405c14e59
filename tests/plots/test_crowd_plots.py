import io
import re

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import cohen_kappa_score, confusion_matrix

import crowdfit
from crowdfit import Annotations, InputError, simulate
from crowdfit.plots import plot_accuracy, plot_agreement, plot_confusion

TRUTH = np.arange(200) % 3
NAMES = ["$\\broken{$", "_ann", "cy", "di"]


@pytest.fixture(scope="module")
def votes():
    frame = simulate.confusion_annotators(TRUTH, [0.4, 0.9, 0.7, 0.8], random_state=0).to_frame()
    return frame.with_columns(annotator=pl.Series(NAMES).gather(frame["annotator"]))


@pytest.fixture(scope="module")
def audit(votes):
    """With gold on every item, the estimates are plain counts."""
    y = Annotations.from_frame(votes).with_gold(dict(enumerate(TRUTH)))
    return crowdfit.audit(crowdfit.DawidSkene().fit(y), y)


def labels_of(votes, annotator):
    return votes.filter(annotator=annotator).sort("item")["label"]


def test_long_ids_that_differ_only_in_the_middle_are_told_apart(votes, tmp_path):
    address = pl.format("the.same.first.name.{}@a-long-company.example.org", "annotator")
    y = Annotations.from_frame(votes.with_columns(annotator=address))
    result = crowdfit.audit(crowdfit.DawidSkene().fit(y), y)
    for axes in (plot_accuracy(result).axes[0], plot_agreement(result.agreement).axes[1]):
        assert len({label.get_text() for label in axes.get_yticklabels()}) == 4
    crowdfit.write_report(result, tmp_path / "report.html")
    grid = (tmp_path / "report.html").read_text("utf-8").partition("<h3>Cohen's kappa")[2]
    assert len(set(re.findall('scope="row">(.*?)<', grid.partition("</table>")[0]))) == 4


def test_confusion_is_true_class_by_label_given(audit, votes):
    for name in (NAMES[0], "cy"):
        figure = plot_confusion(audit, name)
        expected = confusion_matrix(TRUTH, labels_of(votes, name), normalize="true")
        assert np.allclose(figure.axes[0].images[0].get_array(), expected, atol=1e-4)
    pooled = confusion_matrix(TRUTH[votes["item"]], votes["label"], normalize="true")
    assert np.allclose(plot_confusion(audit).axes[0].images[0].get_array(), pooled, atol=1e-4)


def test_accuracy_draws_each_annotators_interval_on_their_own_line(audit):
    figure = plot_accuracy(audit)
    axes, table = figure.axes[0], audit.annotators
    bars = {low[1]: (low[0], high[0]) for c in axes.collections for low, high in c.get_segments()}
    assert [bars[at] for at in range(4)] == table["accuracy_low", "accuracy_high"].rows()
    dots = {place: value for line in axes.lines for value, place in line.get_xydata()}
    assert [dots[at] for at in range(4)] == table["accuracy"].to_list()
    figure.savefig(io.BytesIO(), format="svg")
    ticks = plot_accuracy(audit, annotators=["cy", "_ann"]).axes[0].get_yticklabels()
    assert [tick.get_text() for tick in ticks] == ["_ann (200)", "cy (200)"]


def test_agreement_draws_alpha_and_each_pairs_kappa(audit, votes):
    figures, pairs, _ = plot_agreement(audit.agreement).axes
    assert figures.lines[0].get_xdata()[0] == audit.agreement.headline.value
    names = [tick.get_text() for tick in pairs.get_yticklabels()]
    drawn = pairs.images[0].get_array()[names.index("cy"), names.index("di")]
    assert drawn == pytest.approx(cohen_kappa_score(labels_of(votes, "cy"), labels_of(votes, "di")))


@pytest.mark.parametrize(
    ("table", "kind", "n_axes"),
    [
        ([["a", None], [None, "b"]], "nominal", 1),
        ([["a|b", "a"], ["b", "b"]] * 10, "multi-label", 1),
        (np.arange(60.0).reshape(30, 2), "numeric", 3),
    ],
)
def test_agreement_of_other_kinds_and_of_nothing_to_compare(table, kind, n_axes):
    figure = plot_agreement(crowdfit.agreement(Annotations.from_wide(table, kind=kind)))
    assert len(figure.axes) == n_axes


def test_mistakes_are_named(audit):
    with pytest.raises(InputError, match="nobody"):
        plot_confusion(audit, "nobody")
    with pytest.raises(InputError, match=r"crowdfit\.audit\(model, y\).*DawidSkene"):
        plot_accuracy(crowdfit.DawidSkene())
    with pytest.raises(InputError, match=r"audit's \.agreement"):
        plot_agreement(audit)


def test_a_notebook_can_show_a_figure_without_pyplot(audit):
    assert plot_accuracy(audit)._repr_png_().startswith(b"\x89PNG")
